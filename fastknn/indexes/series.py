"""Turning users' time series into a collection that kernels may trust, or into a clear error."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ..kernels.dtw.series import SPARE, Series, normalise
from ..runtime.memory import frozen
from . import checks
from .storage import Rows


@dataclasses.dataclass(frozen=True)
class Collection:
    """Finite series, without padding, end to end."""

    values: Rows
    starts: Rows
    lengths: Rows
    channels: int
    shortest: int
    longest: int

    def __len__(self) -> int:
        return len(self.lengths)

    @functools.cached_property
    def series(self) -> Series:
        return Series(self.values.array, self.starts.array, self.lengths.array, self.channels)

    @functools.cached_property
    def can_underflow(self) -> bool:
        """Whether two values could differ by so little that the square of their gap is lost."""
        values = self.values.array
        return values.dtype == np.float64 and bool(
            ((values > -(2.0**-400)) & (values < 2.0**-400) & (values != 0)).any()
        )

    def one(self, i: int) -> np.ndarray:
        """Series i, as (channels, length)."""
        start, length = self.series.starts[i], self.series.lengths[i]
        return self.series.values[start : start + length * self.channels].reshape(self.channels, length)

    def part(self, span: slice) -> "Collection":
        """A run of the series, in float64."""
        lengths, start = self.series.lengths[span], self.series.starts[span.start]
        return pack(
            self.series.values[start : start + lengths.sum() * self.channels],
            lengths,
            self.channels,
            np.float64,
        )

    def normalised(self) -> "Collection":
        values, starts, lengths, channels = self.series
        runs = (starts[:, None] + lengths[:, None] * np.arange(channels)).ravel()
        return normalised_runs(values, runs, lengths, channels)

    def extended(self, more: "Collection") -> "Collection":
        used = len(self.values) - SPARE
        return Collection(
            Rows(self.values.array[:used], self.values.buffer).extended(more.values.array),
            self.starts.extended(more.starts.array + used),
            self.lengths.extended(more.lengths.array),
            self.channels,
            min(self.shortest, more.shortest),
            max(self.longest, more.longest),
        )


def _around(values: np.ndarray, lengths: np.ndarray, channels: int) -> Collection:
    starts = (np.cumsum(lengths) - lengths) * channels
    extremes = (int(lengths.min()), int(lengths.max())) if lengths.size else (1, 1)
    return Collection(Rows(frozen(values)), Rows(frozen(starts)), Rows(frozen(lengths)), channels, *extremes)


def pack(values: np.ndarray, lengths: np.ndarray, channels: int, dtype: Any) -> Collection:
    """A collection with its own copy of `values`, which hold the series in order."""
    packed = np.empty(values.size + SPARE, dtype)
    packed[: values.size].reshape(values.shape)[...], packed[values.size :] = values, 0
    return _around(packed, lengths, channels)


def normalised_runs(values: np.ndarray, runs: np.ndarray, lengths: np.ndarray, channels: int) -> Collection:
    """A z-normalised collection whose channels start at `runs` in `values`."""
    out = np.empty(lengths.sum() * channels + SPARE)
    out[-SPARE:] = 0
    normalise(values, runs, np.repeat(lengths, channels), out)
    return _around(out, lengths, channels)


def _trimmed(block: np.ndarray, where: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values and lengths of (series, channels, length), less trailing NaN. `where(i)` names series i."""
    count, channels, length = block.shape
    if channels > 1 and length == 1:
        raise ValueError(
            f"{where(0)} has {channels} channels of length 1; time goes last, so pass X.transpose(0, 2, 1), "
            "or x.T for one series"
        )
    if count and not channels * length:
        raise ValueError(f"{where(0)} is empty")
    if block.dtype.kind != "f":
        return block, np.full(count, length)
    if block.itemsize > 8:
        with np.errstate(over="ignore"):
            block = block.astype(np.float64)
    if np.isfinite(block).all():
        return block, np.full(count, length)
    present = ~np.isnan(block).all(axis=1)
    lengths = length - present[:, ::-1].argmax(axis=1)
    if not present.any(axis=1).all():
        raise ValueError(f"{where(present.any(axis=1).argmin())} is all NaN")
    kept = np.broadcast_to((np.arange(length) < lengths[:, None])[:, None], block.shape)
    if (bad := kept & ~np.isfinite(block)).any():
        i, channel, time = np.unravel_index(bad.argmax(), block.shape)
        place = f"position {time}" + f" of channel {channel}" * (channels > 1)
        if np.isinf(block[i, channel, time]):
            raise ValueError(f"{where(i)} contains infinity at {place}")
        raise ValueError(
            f"{where(i)} contains NaN at {place}; only trailing NaN is padding, so fill the gap, "
            "or load the file with missing='interpolate'"
        )
    return block[kept], lengths


def _as_block(values: Any, name: str) -> np.ndarray:
    array = checks.real_array(values, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (length,) or (channels, length), not {array.shape}")
    return array[None] if array.ndim == 2 else array[None, None]


def single(values: Any, name: str) -> np.ndarray:
    """One series, as (channels, length) in float64."""
    block = _as_block(values, name)
    return _trimmed(block, lambda _: name)[0].reshape(block.shape[1], -1).astype(np.float64)


def _is_list_of_series(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return len(values) > 0 and np.ndim(values[0]) > 0
    return (
        getattr(values, "dtype", None) == np.dtype(object)
        and values.ndim == 1
        and _is_list_of_series(list(values))
    )


def collection(values: Any, name: str, *, channels: int | None = None, normalize: Any = False) -> Collection:
    """Check a collection of series. Without a number of `channels` to match, there must be some."""
    if not isinstance(normalize, bool | np.bool_):
        raise TypeError(f"normalize must be True or False, not {normalize!r}")
    if isinstance(values, Collection):
        return values
    if _is_list_of_series(values):
        blocks = [_as_block(one, f"series {i} of {name}") for i, one in enumerate(values)]
        if len({block.shape for block in blocks}) == 1:
            blocks = [np.concatenate(blocks)]
    else:
        array = checks.real_array(values, name)
        if array.shape == (0,):
            array = array.reshape(0, channels or 1, 0)
        if array.ndim not in (2, 3):
            hint = f"; use [{name}] for one series" if array.ndim == 1 else ""
            raise ValueError(
                f"{name} must have shape (series, length) or (series, channels, length), not {array.shape}{hint}"
            )
        blocks = [array if array.ndim == 3 else array[:, None]]
    if channels is None and not len(blocks[0]):
        raise ValueError(f"{name} has no series")

    channels, parts = channels or blocks[0].shape[1], []
    for first, block in enumerate(blocks):
        parts.append(_trimmed(block, lambda i, first=first: f"series {first + i} of {name}"))
        if block.shape[1] != channels:
            raise ValueError(
                f"series {first} of {name} has {block.shape[1]} channels, but the others have {channels}"
            )
    flat, lengths = (
        parts[0]
        if len(parts) == 1
        else (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    )
    packed = pack(flat, lengths, channels, checks.storage_type(flat))
    return packed.normalised() if normalize else packed
