"""Turning users' time series into a collection that kernels may trust, or into a clear error."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...inputs import arrays, checks, frames, layouts
from ...inputs.layouts import Layout, Oriented
from ...metrics.elastic import ElasticMetric
from ...runtime import capacity
from .collection import Collection, pack

FLOAT64 = np.dtype(np.float64)


def _trimmed(
    block: np.ndarray, where: Callable[[int], str], wanted: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The values and lengths of (series, channels, length), less trailing NaN. `where(i)` names series i."""
    count, channels, length = block.shape
    if count and not channels * length:
        raise ValueError(f"{where(0)} is empty")
    if wanted not in (None, channels):
        raise ValueError(
            f"{where(0)} has {channels} channels, but the others have {wanted}; {layouts.ADVICE}"
        )
    if block.dtype.kind != "f":
        return block, np.full(count, length)
    if block.itemsize > 8:
        block = arrays.as_float64(block, where(0))
    if checks.is_finite(block):
        return block, np.full(count, length)
    present = ~np.isnan(block).all(axis=1)
    lengths = length - present[:, ::-1].argmax(axis=1)
    if not present.any(axis=1).all():
        raise ValueError(f"{where(int(present.any(axis=1).argmin()))} is all NaN")
    kept = np.broadcast_to((np.arange(length) < lengths[:, None])[:, None], block.shape)
    if (bad := kept & ~np.isfinite(block)).any():
        i, channel, time = map(int, np.unravel_index(bad.argmax(), block.shape))
        place = f"position {time}" + f" of channel {channel}" * (channels > 1)
        if np.isinf(block[i, channel, time]):
            raise ValueError(f"{where(i)} contains infinity at {place}")
        raise ValueError(
            f"{where(i)} contains NaN at {place}; only trailing NaN is padding, so fill the gap, "
            "or load the file with missing='interpolate'"
        )
    return block[kept], lengths


def single(values: object, name: str, normalize: bool = False, layout: Layout = None) -> np.ndarray:
    """One series, as (channels, length) in float64."""
    block = layouts.oriented(values, name, layouts.checked(layout)).samples[None]
    flat, lengths = _trimmed(block, lambda _: name)
    flat = arrays.as_float64(flat, name)
    if normalize:
        flat = pack(flat, lengths, block.shape[1], np.float64).normalised().flat(0)
    return flat.reshape(block.shape[1], -1)


def pair(a: object, b: object, normalize: bool, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Two series, as `single` gives them, which have the same channels."""
    x, y = layouts.oriented(a, "a", layouts.checked(layout)), layouts.oriented(b, "b", layout)
    layouts.check_shapes([x, y], "a")
    frames.check_same(y.names, x.names, "b", "a")
    a, b = single(x, "a", normalize), single(y, "b", normalize)
    if len(a) != len(b):
        raise ValueError(f"a has {len(a)} channels and b has {len(b)}; {layouts.ADVICE}")
    return a, b


def flat_pair(a: Any, b: Any, metric: ElasticMetric, unread: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """`pair` as kernels take it, and its channels. Arrays that may stay `unread` are only converted."""
    alike = unread and a.ndim == b.ndim
    if not (alike and (a.ndim == 1 or (a.ndim == 2 and 0 < len(a) == len(b) <= a.shape[1]))):
        a, b = pair(a, b, metric.normalize, metric.layout)
    if a.size > capacity.SMALL or b.size > capacity.SMALL:  # either may be a broadcast array
        a, b = _widened(a, "a"), _widened(b, "b")
    x, y = a if a.dtype is FLOAT64 else _widened(a, "a"), b if b.dtype is FLOAT64 else _widened(b, "b")
    return x.ravel(), y.ravel(), len(a) if a.ndim == 2 else 1


def _widened(array: np.ndarray, name: str) -> np.ndarray:
    return arrays.as_float64(arrays.real_array(array, name, missing=True), name)


def _from_list(series: list[Oriented], name: str, channels: int | None) -> tuple[np.ndarray, np.ndarray, int]:
    """The values, lengths and channels of a list of series."""
    if channels is None:
        layouts.check_shapes(series, f"each series of {name}")
    blocks = [one.samples[None] for one in series]
    if len({block.dtype for block in blocks}) > 1:  # joining them converts them
        for i, block in enumerate(blocks):
            arrays.check_exact(block, f"series {i} of {name}")
    channels = channels or blocks[0].shape[1]
    flat, lengths = np.concatenate(blocks, axis=None), np.array([block.shape[2] for block in blocks])
    fitting = lengths.min() > 0 and channels and all(block.shape[1] == channels for block in blocks)
    if not (fitting and flat.itemsize <= 8 and np.isfinite(flat).all()):  # only then look at each in turn
        parts = [_trimmed(block, _namer(name, i), channels) for i, block in enumerate(blocks)]
        flat, lengths = (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    return flat, lengths, channels


def _from_array(
    values: ArrayLike, name: str, channels: int | None, layout: Layout
) -> tuple[np.ndarray, np.ndarray, int]:
    array = arrays.real_array(values, name, missing=True)
    if array.shape == (0,):
        array, layout = array.reshape(0, channels or 1, 0), None
    if array.ndim not in (2, 3):
        shapes = "(series, length) or (series, channels, length)"
        hint = f"; use [{name}] for one series" if array.ndim == 1 else ""
        raise ValueError(f"{name} must have shape {shapes}, not {array.shape}{hint}")
    if channels is None and not len(array):
        raise ValueError(f"{name} has no series")
    block = (
        array[:, None] if array.ndim == 2 else array.swapaxes(1, 2) if layout == "channels_last" else array
    )
    if channels is layout is None:
        layouts.check_shape(block.shape[1:], f"each series of {name}")
    return *_trimmed(block, _namer(name, 0), channels), block.shape[1]


def _namer(name: str, first: int) -> Callable[[int], str]:
    return lambda i: f"series {first + i} of {name}"


def collection(
    values: Any, name: str, metric: ElasticMetric, like: Collection | None = None, n_jobs: int | None = 1
) -> Collection:
    """Check a collection of series. Its channels must be those of `like`; without that, it needs some series.

    A `Collection` is taken as it is, without normalising.
    """
    if isinstance(values, Collection):
        return values
    channels, names, layout = None if like is None else like.channels, None, metric.layout
    if listed := layouts.as_list(values, name):
        series = [layouts.oriented(one, f"series {i} of {name}", layout) for i, one in enumerate(listed)]
        names, against = (series[0].names, "series 0") if like is None else (like.names, "the data")
        for i, one in enumerate(series):
            if one.names != names:
                frames.check_same(one.names, names or series[0].names, f"series {i} of {name}", against)
        flat, lengths, channels = _from_list(series, name, channels)
    else:
        flat, lengths, channels = _from_array(values, name, channels, layout)
    dtype = checks.storage_type(flat, name)
    if like is not None and not (type(values) is np.ndarray and values.dtype == dtype):
        flat = arrays.narrowed(flat, like.series.values.dtype)
        dtype = flat.dtype if flat.dtype == like.series.values.dtype else dtype
    packed = pack(flat, lengths, channels, dtype, n_jobs)
    packed = packed.normalised() if metric.normalize else packed
    packed.names = names
    return packed
