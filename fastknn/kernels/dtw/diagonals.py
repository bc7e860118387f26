"""Warping one pair along its anti-diagonals, whose cells do not depend on each other.

Diagonal d holds the cells with i + j = d, indexed by i. `work` holds a, then b, each as [channel][time], and
after them the kernel's own space: b reversed, and the last three diagonals.
"""

import numpy as np

from ...runtime.jit import inline, jit
from ...runtime.memory import load, load_some, store, store_rows
from ...runtime.simd import bits, full, greatest, least, minimum, ramp, where

LANES = 8


def work_size(n: int, m: int, channels: int) -> int:
    return (n + 2 * m) * channels + 3 * n + 7 * LANES


@inline
def _rows(d: int, n: int, m: int, radius: int) -> tuple[int, int]:
    """The range of i on a diagonal. The band widens by the difference in length, on the longer side."""
    low, high = least(0, m - n) - radius, greatest(0, m - n) + radius  # of j - i
    return greatest(greatest(0, d - m + 1), (d - high + 1) >> 1), least(least(n - 1, d), (d - low) >> 1) + 1


@inline
def _begin(work: np.ndarray, n: int, m: int, channels: int) -> bool:
    """Reverse b and clear the diagonals. Returns whether the series are finite."""
    given, finite = (n + m) * channels, True
    for i in range(0, given, LANES):
        finite &= bits(abs(load_some(work, i, given - i, LANES)) < np.inf) == 255
    for i in range(m * channels):
        store(work, given + i, load(work, given - 1 - i, 1))
    for i in range(given + m * channels, work.size - LANES, LANES):
        store(work, i, full(np.inf, 1, LANES))
    return finite


@inline
def _sweep(
    work: np.ndarray,
    n: int,
    m: int,
    channels: int,
    radius: int,
    scale: float,
    start: int,
    stop: int,
    steps: np.ndarray | None,
    at: int,
) -> tuple[float, int]:
    if start == 0 and not _begin(work, n, m, channels):
        return np.nan, at
    reverse, size, far = (n + m) * channels, n + 2 * LANES, full(np.inf, 1, 1)
    base = reverse + m * channels + LANES
    new, last, older = base + start % 3 * size, base + (start + 2) % 3 * size, base + (start + 1) % 3 * size
    if start == 0:
        work[older - 1] = 0
    for d in range(start, stop):
        first, end = _rows(d, n, m, radius)
        for i in range(first, end, LANES):
            b = reverse + channels * m - 1 - d + i
            gap = (load(work, i, LANES) - load(work, b, LANES)) * scale
            cost = gap * gap
            for channel in range(1, channels):
                gap = (load(work, channel * n + i, LANES) - load(work, b - channel * m, LANES)) * scale
                cost = cost + gap * gap
            both = load(work, older + i - 1, LANES)
            up, left = load(work, last + i - 1, LANES), load(work, last + i, LANES)
            single = minimum(up, left)
            store(work, new + i, where(ramp(cost) < end - i, cost + minimum(both, single), np.inf))
            if steps is not None:
                store_rows(steps, at, both <= single, 0)
                store_rows(steps, at + 1, up <= left, 0)
                at += 2
        store(work, new + first - 1, far)
        store(work, new + end, far)
        new, last, older = older, new, last
    return work[last + n - 1], at


@jit
def sweep(
    work: np.ndarray, n: int, m: int, channels: int, radius: int, scale: float, start: int, stop: int
) -> float:
    """Compute diagonals [start, stop) with every gap times `scale`.

    After the last, n + m - 2, the result is the squared distance. It is NaN if a value is not finite.
    """
    return _sweep(work, n, m, channels, radius, scale, start, stop, None, 0)[0]


@jit
def sweep_whole(a: np.ndarray, b: np.ndarray, radius: int, work: np.ndarray) -> float:
    """Fill `work` from series of one channel and `sweep` it all, which spares a short pair Python's time."""
    n, m = a.size, b.size
    for i in range(0, n, LANES):
        store(work, i, load_some(a, i, n - i, LANES))
    for i in range(0, m, LANES):
        store(work, n + i, load_some(b, i, m - i, LANES))
    return _sweep(work, n, m, 1, radius, 1.0, 0, n + m - 1, None, 0)[0]


@jit
def sweep_recording(
    work: np.ndarray,
    n: int,
    m: int,
    channels: int,
    radius: int,
    scale: float,
    start: int,
    stop: int,
    steps: np.ndarray,
    at: int,
) -> tuple[float, int]:
    """`sweep`, writing two bits for each cell to steps[at:]. Also returns where the next diagonal's go."""
    return _sweep(work, n, m, channels, radius, scale, start, stop, steps, at)


@jit
def trace(steps: np.ndarray, at: int, n: int, m: int, radius: int, path: np.ndarray) -> int:
    """Follow the recorded steps back, filling `path` from its end. Returns where the path starts.

    Among equal totals a step in both series is preferred, and then one in the first.
    """
    i, j, place = n - 1, m - 1, path.shape[0]
    for d in range(n + m - 2, -1, -1):
        first, end = _rows(d, n, m, radius)
        at -= 2 * ((end - first + LANES - 1) // LANES)
        if d == i + j:
            place -= 1
            path[place, 0], path[place, 1] = i, j
            byte, bit = at + 2 * ((i - first) // LANES), (i - first) % LANES
            both, up = (steps[byte] >> bit) & 1, (steps[byte + 1] >> bit) & 1
            i, j = i - (both | up), j - (both | (1 - up))
    return place
