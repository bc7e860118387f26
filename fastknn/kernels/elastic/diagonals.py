"""Warping one pair along its anti-diagonals, whose cells do not depend on each other.

A strip of ROWS rows stays in registers. At step s, lane l holds the strip's row l and column s - l, so each
cell needs only the last two steps. Series are flat arrays, [channel][time]. `work` holds b reversed, and
then the row above the strip, each with ROWS places to spare on both sides.

A value that is not finite leaves none that is in its row or column, so the result is NaN or infinity.
"""

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit, piece
from ...runtime.memory import load, load_some, local, store, store_rows, store_some
from ...runtime.simd import (
    full,
    greatest,
    lane,
    lanes_of,
    least,
    like,
    maximum,
    minimum,
    ramp,
    shifted,
    where,
)
from ...runtime.vector import Lanes

ROWS = 4 * cpu.DOUBLES  # four registers hide the latency of a step
_FEW_ROWS = 8
_BYTES = ROWS // 8
_SHORT_WORK, _SHORT_STEPS = 4096, 16384  # what the stack holds for a short pair


@inline
def _band(n: int, m: int, radius: int) -> tuple[int, int]:
    """The range of j - i. It widens by the difference in length, on the longer side."""
    return least(0, m - n) - radius, greatest(0, m - n) + radius


@jit
def sizes(n: int, m: int, channels: int, radius: int) -> tuple[int, int]:
    """The size of `work`, and the bytes of `steps` for each strip."""
    low, high = _band(n, m, radius)
    return m * channels + m + 4 * ROWS, 2 * _BYTES * (least(m, high - low + ROWS) + ROWS)


@inline
def _begin(b: np.ndarray, m: int, work: np.ndarray, size: int) -> None:
    for i in range(0, size, ROWS):
        store_some(work, i, full(np.inf, 1, ROWS), size - i)
    for i in range(b.size):
        store(work, ROWS + i, load(b, b.size - 1 - i, 1))
    store(work, size - m - ROWS - 1, full(0.0, 1, 1))  # the corner before the first cell


@inline
def _behind(totals: Lanes, first: Lanes) -> Lanes:
    """For each lane, the total of the row above it."""
    return where(ramp(totals) == 0, first, shifted(totals))


@piece
def _sweep(
    a: np.ndarray,
    b: np.ndarray,
    channels: int,
    radius: int,
    scale: float,
    start: int,
    stop: int,
    work: np.ndarray,
    steps: np.ndarray,
    far: Lanes,
) -> float:
    """A strip has as many rows as `far`, a vector of infinities, has lanes."""
    n, m, strip = a.size // channels, b.size // channels, lanes_of(far)
    (low, high), (size, pitch) = _band(n, m, radius), sizes(n, m, channels, radius)
    above, lanes, totals = size - m - ROWS, ramp(far), far
    if start == 0:
        _begin(b, m, work, size)
    for i in range(start * strip, least(stop * strip, n), strip):
        height, first, at = least(strip, n - i), greatest(0, i + low), i // strip * pitch
        opens = maximum(lanes + (i + low), 0.0) + lanes
        closes = minimum(lanes + (i + high + 1), m) + lanes
        rows, totals = load_some(a, i, height, far), far
        all_open = greatest(0, i + height - 1 + low) + height - 1
        some_closed = least(m, i + high + 1)
        corner = _behind(far, load(work, above + first - 1, 1))
        for s in range(first, least(m, i + height + high) + height - 1):
            column = ROWS + b.size - 1 - s
            gap = (rows - load(work, column, far)) * scale
            cost = gap * gap
            for c in range(1, channels):
                gap = (load_some(a, c * n + i, height, far) - load(work, column - c * m, far)) * scale
                cost = cost + gap * gap
            if not all_open <= s < some_closed:
                cost = where((opens <= s) & (closes > s), cost, far)
            up = _behind(totals, load(work, above + s, 1))
            best = minimum(up, minimum(corner, totals))
            if strip == ROWS and steps.size:
                store_rows(steps, at, corner == best, 0)
                store_rows(steps, at + _BYTES, up <= totals, 0)
                at += 2 * _BYTES
            totals, corner = cost + best, up
            store(work, above + s - (strip - 1), like(load(work, 0, 1), lane(totals, strip - 1)))
    return lane(totals, (n - 1) % strip)


@jit
def sweep(
    a: np.ndarray,
    b: np.ndarray,
    channels: int,
    radius: int,
    scale: float,
    start: int,
    stop: int,
    work: np.ndarray,
    steps: np.ndarray,
) -> float:
    """Compute strips [start, stop), with every gap times `scale`. The last gives the squared distance.

    Unless `steps` is empty, it receives two bits for each cell.
    """
    return _sweep(a, b, channels, radius, scale, start, stop, work, steps, full(np.inf, 1, ROWS))


@jit
def trace(steps: np.ndarray, n: int, m: int, radius: int, path: np.ndarray) -> int:
    """Follow the recorded steps back, filling path[i, j][place] from its end. Returns where it starts.

    Among equal totals a step in both series is preferred, and then one in the first.
    """
    i, j, place = n - 1, m - 1, path.shape[1]
    low, pitch = _band(n, m, radius)[0], sizes(n, m, 1, radius)[1]
    while i >= 0 and j >= 0:
        place -= 1
        path[0, place], path[1, place] = i, j
        row = i % ROWS
        at = i // ROWS * pitch + (j + row - greatest(0, i - row + low)) * 2 * _BYTES + row // 8
        both, up = (steps[at] >> row % 8) & 1, (steps[at + _BYTES] >> row % 8) & 1
        i, j = i - (both | up), j - (both | (1 - up))
    return place


@jit
def short_distance(a: np.ndarray, b: np.ndarray, channels: int, radius: int) -> float:
    """A whole `sweep` on the stack, which spares a short pair Python's time. NaN if the pair is not short."""
    n, m = a.size // channels, b.size // channels
    if sizes(n, m, channels, radius)[0] > _SHORT_WORK or n > _SHORT_WORK:
        return np.nan
    if radius == 0 and n == m == a.size:
        total = 0.0
        for i in range(n):
            total += (a[i] - b[i]) * (a[i] - b[i])
        return total
    work, steps = local(_SHORT_WORK, np.float64), local(1, np.uint8)[:0]
    if least(2 * radius, n) < ROWS:  # most of a tall strip would lie outside the band
        return _sweep(a, b, channels, radius, 1.0, 0, n, work, steps, full(np.inf, 1, _FEW_ROWS))
    return _sweep(a, b, channels, radius, 1.0, 0, n, work, steps, full(np.inf, 1, ROWS))


@jit
def short_path(
    a: np.ndarray, b: np.ndarray, channels: int, radius: int, path: np.ndarray
) -> tuple[float, int]:
    """`short_distance`, followed by `trace`."""
    n, m = a.size // channels, b.size // channels
    strips, (size, pitch) = -(-n // ROWS), sizes(n, m, channels, radius)
    if size > _SHORT_WORK or strips * pitch > _SHORT_STEPS:
        return np.nan, 0
    work, steps = local(_SHORT_WORK, np.float64), local(_SHORT_STEPS, np.uint8)
    total = _sweep(a, b, channels, radius, 1.0, 0, strips, work, steps, full(np.inf, 1, ROWS))
    return total, trace(steps, n, m, radius, path) if total < np.inf else 0
