"""Turning users' time series into a collection that kernels may trust, or into a clear error."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import checks
from .collection import Collection, pack


def _trimmed(
    block: np.ndarray, where: Callable[[int], str], wanted: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The values and lengths of (series, channels, length), less trailing NaN. `where(i)` names series i."""
    count, channels, length = block.shape
    if channels > 1 and length == 1:
        raise ValueError(
            f"{where(0)} has {channels} channels of length 1; time goes last, so pass X.transpose(0, 2, 1), "
            "or x.T for one series"
        )
    if count and not channels * length:
        raise ValueError(f"{where(0)} is empty")
    if wanted not in (None, channels):
        raise ValueError(f"{where(0)} has {channels} channels, but the others have {wanted}")
    if block.dtype.kind != "f":
        return block, np.full(count, length)
    if block.itemsize > 8:
        with np.errstate(over="ignore"):
            block = block.astype(np.float64)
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


def _as_block(values: Any, name: str) -> np.ndarray:
    array = checks.real_array(values, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (length,) or (channels, length), not {array.shape}")
    return array[None] if array.ndim == 2 else array[None, None]


def single(values: Any, name: str, normalize: Any = False) -> np.ndarray:
    """One series, as (channels, length) in float64."""
    block = _as_block(values, name)
    flat, lengths = _trimmed(block, lambda _: name)
    if _checked_flag(normalize):
        return pack(flat, lengths, block.shape[1], np.float64).normalised().one(0)
    return flat.reshape(block.shape[1], -1).astype(np.float64, copy=False)


def is_list_of_series(values: Any) -> bool:
    objects = getattr(values, "dtype", None) == np.dtype(object) and values.ndim == 1
    if not (objects or isinstance(values, list | tuple)):
        return False
    first = next(iter(values), 0)
    return isinstance(first, list | tuple) or np.ndim(first) > 0


def _from_list(values: Any, name: str, channels: int | None) -> tuple[np.ndarray, np.ndarray, int]:
    """The values, lengths and channels of a list of series."""
    blocks = [_as_block(one, f"series {i} of {name}") for i, one in enumerate(values)]
    channels = channels or blocks[0].shape[1]
    flat, lengths = np.concatenate(blocks, axis=None), np.array([block.shape[2] for block in blocks])
    fitting = lengths.min() > 1 and all(block.shape[1] == channels for block in blocks)
    if not (fitting and flat.itemsize <= 8 and np.isfinite(flat).all()):  # only then look at each in turn
        parts = [_trimmed(block, _namer(name, i), channels) for i, block in enumerate(blocks)]
        flat, lengths = (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    return flat, lengths, channels


def _from_array(values: Any, name: str, channels: int | None) -> tuple[np.ndarray, np.ndarray, int]:
    array = checks.real_array(values, name)
    if array.shape == (0,):
        array = array.reshape(0, channels or 1, 0)
    if array.ndim not in (2, 3):
        shapes = "(series, length) or (series, channels, length)"
        hint = f"; use [{name}] for one series" if array.ndim == 1 else ""
        raise ValueError(f"{name} must have shape {shapes}, not {array.shape}{hint}")
    if channels is None and not len(array):
        raise ValueError(f"{name} has no series")
    block = array if array.ndim == 3 else array[:, None]
    return *_trimmed(block, _namer(name, 0), channels), block.shape[1]


def _namer(name: str, first: int) -> Callable[[int], str]:
    return lambda i: f"series {first + i} of {name}"


def _checked_flag(normalize: Any) -> bool:
    if not isinstance(normalize, bool | np.bool_):
        raise TypeError(f"normalize must be True or False, not {normalize!r}")
    return bool(normalize)


def collection(
    values: Any, name: str, *, channels: int | None = None, normalize: Any = False, n_jobs: int | None = 1
) -> Collection:
    """Check a collection of series. Without a number of `channels` to match, there must be some.

    A `Collection` is taken as it is, without normalising.
    """
    normalize = _checked_flag(normalize)
    if isinstance(values, Collection):
        return values
    flat, lengths, channels = (_from_list if is_list_of_series(values) else _from_array)(
        values, name, channels
    )
    packed = pack(flat, lengths, channels, checks.storage_type(flat), n_jobs)
    return packed.normalised() if normalize else packed
