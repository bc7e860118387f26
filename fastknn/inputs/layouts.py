"""Which axis of users' series is time: as they state it, as a frame's labels show it, or else the last."""

import dataclasses
import re
from typing import Any, Literal, cast

import numpy as np

from . import arrays, frames

Layout = Literal["channels_first", "channels_last"] | None
ADVICE = "if a series has shape (length, channels), pass layout='channels_last'"

_NOT_SAMPLES = re.compile(
    r"(?i:(.*[_ .-])?(id|time|timestamp|date)|datetime|time[_ ]\D+|labels?|class|target|outcome"
    r"|subject|patient|participant|index|unnamed: 0)|.*[a-z]I[Dd]"
)


@dataclasses.dataclass(slots=True)
class Oriented:
    """One series as (channels, length), with its padding."""

    samples: np.ndarray
    names: frames.Names | None = None  # of the channels
    certain: bool = False  # whether its source left no doubt about which axis is time


def checked(layout: Any) -> Layout:
    if layout is not None and not (isinstance(layout, str) and layout in ("channels_first", "channels_last")):
        raise ValueError(f"layout must be 'channels_first', 'channels_last' or None, not {layout!r}")
    return cast(Layout, layout)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse (channels, length) with more channels than samples, which is usually the other way round."""
    if shape[0] > shape[1] > 0:
        raise ValueError(
            f"{name} would have {shape[0]} channels of length {shape[1]}, since time goes last; {ADVICE}, "
            "and otherwise layout='channels_first'"
        )


def check_shapes(series: list[Oriented], name: str) -> None:
    """`check_shape`, unless the lengths differ, which shows that they are lengths."""
    if not series[0].certain and len({one.samples.shape for one in series}) == 1:
        check_shape(series[0].samples.shape, name)


def oriented(values: Any, name: str, layout: Layout) -> Oriented:
    if isinstance(values, Oriented):
        return values
    runs_down, names = layout == "channels_last", None
    framed = type(values) is not np.ndarray and frames.is_frame(values)
    if framed and (runs_down or (layout is None and _runs_down(values))):
        _check_only_samples(values, name)
        runs_down, names = True, _channel_names(values)
    elif framed and len(values) > 1:
        names = frames.text_labels(getattr(values, "index", ()))
    array = arrays.real_array(values, name, missing=True)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (length,) or (channels, length), not {array.shape}")
    samples = array[None] if array.ndim == 1 else array.T if runs_down else array
    return Oriented(samples, names, layout is not None)


def as_list(values: Any, name: str) -> list[Any] | None:
    """The series of a collection that holds them one by one. None for an array or a table of them."""
    if frames.is_frame(values):
        _check_only_samples(values, name)
        return from_frame(values, name)
    if not (isinstance(values, list | tuple) or len(getattr(values, "shape", ())) == 1):
        return None
    first = next(iter(values), 0)
    return list(values) if isinstance(first, list | tuple | Oriented) or np.ndim(first) else None


def from_frame(frame: frames.Frame, name: str) -> list[Oriented] | None:
    """The series in either of sktime's frames. None for a frame with a series in each row."""
    if _is_nested(frame):
        return _from_nested(frame, name)
    return _from_long(frame, name) if getattr(getattr(frame, "index", None), "nlevels", 1) > 1 else None


def _is_time(labels: Any) -> bool:
    return labels.dtype.kind in "mM" or labels.dtype.name.startswith("period")


def _runs_down(frame: frames.Frame) -> bool:
    """Whether the labels of one series' frame show that each row is a time."""
    index = getattr(frame, "index", None)  # polars has none
    if index is not None and _is_time(index):
        return True
    return frames.text_labels(frame.columns) is not None and (index is None or index.dtype.kind != "O")


def _channel_names(frame: frames.Frame) -> frames.Names | None:
    """A lone column is often named after its series, so only several count as names of channels."""
    return frames.text_labels(frame.columns) if frame.shape[1] > 1 else None


def _check_only_samples(frame: frames.Frame, name: str) -> None:
    for label in frame.columns:
        if isinstance(label, str) and _NOT_SAMPLES.fullmatch(label.strip()):
            raise ValueError(
                f"{name} has a column {label!r}, which would be read as samples; drop it, use "
                "series_from_frame to say which columns are ids, times and labels, or pass an array"
            )


def _is_nested(frame: frames.Frame) -> bool:
    """Whether each cell holds one channel of a series, as in sktime's nested frames."""
    if not len(frame) or frames.kinds(frame) != {"O"}:
        return False
    return all(np.ndim(next(iter(column))) for _, column in frames.columns(frame))


def _from_nested(frame: frames.Frame, name: str) -> list[Oriented]:
    rows, names = zip(*(column for _, column in frames.columns(frame)), strict=True), _channel_names(frame)
    return [
        Oriented(arrays.real_array(row, f"series {i} of {name}", missing=True), names, certain=True)
        for i, row in enumerate(rows)
    ]


def _from_long(frame: frames.Frame, name: str) -> list[Oriented]:
    """From an index of (series, time), as in sktime. Series come in order of first appearance, as y does."""
    index, names = frame.index, _channel_names(frame)
    times = index.get_level_values(-1)
    if index.has_duplicates or times.hasnans or not (times.dtype.kind in "iuf" or _is_time(times)):
        fault = "its last level is not each series' distinct times"
    elif frame.shape[1] > 1 and names is None:
        fault = "its columns are not named as channels"
    else:
        series = index.droplevel(-1).factorize(use_na_sentinel=False)[0]
        order = np.lexsort((times.factorize(sort=True)[0], series))
        samples = arrays.real_array(frame, name, missing=True)[order]
        parts = np.split(samples, np.cumsum(np.bincount(series))[:-1])
        return [Oriented(part.T, names, certain=True) for part in parts if len(part)]
    raise ValueError(
        f"{name} has a MultiIndex, which is read as (series, time), but {fault}; if each row is a series, "
        f"pass {name}.to_numpy()"
    )
