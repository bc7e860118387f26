"""What a caller asks of a reader, and what every reader returns."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

Name = str | int
Series = np.ndarray | list[np.ndarray]


class Request(NamedTuple):
    """The columns that the caller names, as `load_series` takes them."""

    id: Name | Sequence[Name] | None = None
    time: Name | None = None
    labels: Name = "auto"
    channels: Name | Sequence[Name] | None = None

    @classmethod
    def checked(cls, id: object, time: object, labels: object, channels: object) -> "Request":
        return cls(
            None if id is None else _names(id, "id"),
            None if time is None else _name(time, "time"),
            "none" if labels is None else _name(labels, "labels"),
            None if channels is None else _names(channels, "channels"),
        )

    def columns(self) -> list[Name]:
        """The names of columns among the arguments."""
        words = ("auto", "first", "last", "none", "rows", "header")
        return [name for value in self for name in listed(value) if name not in words]

    def given(self) -> list[str]:
        """The arguments that differ from their defaults."""
        return [name for name, value in self._asdict().items() if value != self._field_defaults[name]]


def listed(names: Name | Sequence[Name] | None) -> Sequence[Name]:
    return () if names is None else [names] if isinstance(names, str | int) else names


def _name(value: object, argument: str) -> Name:
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise TypeError(f"{argument} must be a column's name, not {type(value).__name__}")
    return value if isinstance(value, str) else int(value)


def _names(value: object, argument: str) -> list[Name]:
    if isinstance(value, set | frozenset):
        raise TypeError(f"{argument} must be a list, since a set has no order")
    items = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    if not (names := [_name(item, argument) for item in items]):
        raise ValueError(f"{argument} is empty; name a column, or leave the argument out")
    return names


class Dataset(NamedTuple):
    """Series with their labels, and for a long table with their ids and the names of their channels."""

    X: Series
    y: np.ndarray | None
    ids: np.ndarray | None = None
    channels: list[str] | None = None


def check_missing(missing: object) -> None:
    if missing not in ("keep", "interpolate"):
        raise ValueError(f"missing must be 'keep' or 'interpolate', not {missing!r}")


def padded(channels: Sequence[np.ndarray]) -> np.ndarray:
    """One series of shape (channels, length), with NaN after the end of a shorter channel."""
    series = np.full((len(channels), max(map(len, channels))), np.nan)
    for row, channel in zip(series, channels, strict=True):
        row[: len(channel)] = channel
    return series


def finish(series: Series, missing: str, error: Callable[[str, int], ValueError]) -> Series:
    """Turn writable series of shape (channels, length) into X. `error(cause, i)` is about series i."""
    suspects: Iterable[int] = range(len(series))
    if isinstance(series, np.ndarray):
        suspects = np.flatnonzero(np.isnan(series).any(axis=(1, 2))).tolist()
    for i in suspects:
        known = ~np.isnan(series[i])
        if not known.any():
            raise error("the series has no values", i)
        if missing == "interpolate":
            if not (filled := known.any(axis=1)).all():
                raise error(f"channel {filled.argmin() + 1} has no values to interpolate from", i)
            _interpolate(series[i], known)
    if isinstance(series, list) and len({values.shape for values in series}) > 1:
        return [values[0] if len(values) == 1 else values for values in series]
    block = np.ascontiguousarray(series)
    return block[:, 0] if block.shape[1] == 1 else block


def _interpolate(series: np.ndarray, known: np.ndarray) -> None:
    """Fill gaps in place, up to the last time at which any channel has a value."""
    times = np.arange(np.flatnonzero(known.any(axis=0))[-1] + 1)
    for values, present in zip(series, known[:, : len(times)], strict=True):
        gaps, samples = times[~present], times[present]
        values[gaps] = np.interp(gaps, samples, values[samples])
