"""Warping one pair along its anti-diagonals, whose cells do not depend on each other.

A strip of ROWS rows stays in registers. At step s, lane l holds the strip's row l and column s - l, so each
cell needs only the last two steps. Series are flat arrays, [channel][time]. `work` holds b reversed, and
then the row above the strip, each with ROWS places to spare on both sides.
"""

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit, piece
from ...runtime.memory import alias, load, load_some, local, store, store_rows, store_some
from ...runtime.simd import (
    bits,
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
from .recurrence import Recurrence, best_move

ROWS = 4 * cpu.DOUBLES  # four registers hide the latency of a step
_FEW_ROWS = 8
_BYTES = ROWS // 8
_STACK = 6144  # elements of space that a short pair finds on the stack


@inline
def _band(n: int, m: int, radius: int) -> tuple[int, int]:
    """The range of j - i. It widens by the difference in length, on the longer side."""
    return least(0, m - n) - radius, greatest(0, m - n) + radius


@inline
def _sizes(n: int, m: int, channels: int, radius: int) -> tuple[int, int]:
    """The size of `work`, and the bytes of `steps` for each strip."""
    low, high = _band(n, m, radius)
    return m * channels + m + 4 * ROWS, 2 * _BYTES * (least(m, high - low + ROWS) + ROWS)


@inline
def _begin(b: np.ndarray, m: int, work: np.ndarray, size: int) -> None:
    for i in range(0, size, ROWS):
        store_some(work, i, full(np.inf, 1, ROWS), size - i)
    store(work, 0, full(0.0, 1, ROWS))
    store(work, ROWS + b.size, full(0.0, 1, ROWS))
    for i in range(b.size):
        store(work, ROWS + i, load(b, b.size - 1 - i, 1))
    store(work, size - m - ROWS - 1, full(0.0, 1, 1))  # the corner before the first cell


@inline
def _behind(totals: Lanes, first: Lanes) -> Lanes:
    """For each lane, the value in the row above it."""
    return where(ramp(totals) == 0, first, shifted(totals))


@piece
def _sweep(
    metric: Recurrence,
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
    (low, high), (size, pitch) = _band(n, m, radius), _sizes(n, m, channels, radius)
    above, lanes, totals, zero = size - m - ROWS, ramp(far), far, like(far, 0)
    longer = like(far, greatest(n, m))
    if start == 0:
        _begin(b, m, work, size)
    for i in range(start * strip, least(stop * strip, n), strip):
        height, first, at = least(strip, n - i), greatest(0, i + low), i // strip * pitch
        opens = maximum(lanes + (i + low), 0.0) + lanes
        closes = minimum(lanes + (i + high + 1), m) + lanes
        rows, totals = load_some(a, i, height, far), far
        rows_before = _behind(rows, load(a, greatest(i - 1, 0), 1))
        all_open = greatest(0, i + height - 1 + low) + height - 1
        some_closed = least(m, i + high + 1)
        corner = _behind(far, load(work, above + first - 1, 1))
        for s in range(first, least(m, i + height + high) + height - 1):
            mask = zero if all_open <= s < some_closed else where((opens <= s) & (closes > s), zero, far)
            column = ROWS + b.size - 1 - s
            x, y, y_before = rows, load(work, column, far), load(work, column + 1, far)
            cost = metric.local_cost(mask, (x - y) * scale, x, y, rows_before, y_before)
            for c in range(1, channels):
                x, x_before = load_some(a, c * n + i, height, far), load_some(a, c * n + i - 1, height, far)
                y, y_before = load(work, column - c * m, far), load(work, column - c * m + 1, far)
                cost = metric.join(cost, metric.local_cost(zero, (x - y) * scale, x, y, x_before, y_before))
            up = _behind(totals, load(work, above + s, 1))
            shared, by_both, by_a, by_b = metric.moves(cost, corner, up, totals, lanes + i, s - lanes, longer)
            if strip == ROWS and steps.size:
                store_rows(steps, at, by_both <= minimum(by_a, by_b), 0)
                store_rows(steps, at + _BYTES, by_a <= by_b, 0)
                at += 2 * _BYTES
            totals, corner = best_move(shared, by_both, by_b, by_a), up  # the shifted total is ready last
            store(work, above + s - (strip - 1), like(load(work, 0, 1), lane(totals, strip - 1)))
    return lane(totals, (n - 1) % strip)


@inline
def _along_diagonal(metric: Recurrence, a: np.ndarray, b: np.ndarray, scale: float) -> float:
    total = x = y = zero = full(0.0, 1, 1)
    for i in range(a.size):
        x_before, y_before, x, y = x, y, load(a, i, 1), load(b, i, 1)
        cost = metric.local_cost(zero, (x - y) * scale, x, y, x_before, y_before)
        moves = metric.moves(cost, total, zero + np.inf, zero + np.inf, zero + i, zero + i, zero + a.size)
        total = moves[0] + moves[1]
    return lane(total, 0)


@inline
def _trace(steps: np.ndarray, n: int, m: int, radius: int, pitch: int, path: np.ndarray) -> None:
    """Follow the recorded steps back. A tie goes to a step in both series, and then to one in the first."""
    i, j, place, low = n - 1, m - 1, path.shape[1], _band(n, m, radius)[0]
    while i >= 0 and j >= 0:
        place -= 1
        path[0, place], path[1, place] = i, j
        row = i % ROWS
        at = i // ROWS * pitch + (j + row - greatest(0, i - row + low)) * 2 * _BYTES + row // 8
        both, up = (steps[at] >> row % 8) & 1, (steps[at + _BYTES] >> row % 8) & 1
        i, j = i - (both | up), j - (both | (1 - up))
    path[0, 0] = place


@inline
def _is_finite(values: np.ndarray) -> bool:
    """False for no values, too."""
    zeros = full(0.0, 1, ROWS)
    for i in range(0, values.size, ROWS):
        zeros = zeros + load_some(values, i, values.size - i, ROWS) * 0.0
    return values.size > 0 and bits(zeros == 0) == (1 << ROWS) - 1


@jit
def align(
    metric: Recurrence,
    a: np.ndarray,
    b: np.ndarray,
    channels: int,
    radius: int,
    scale: float,
    start: int,
    stop: int,
    space: np.ndarray,
    path: np.ndarray,
) -> float:
    """Compute strips [start, stop), with every gap times `scale`. The last gives the pair's total.

    Returns NaN unless both series are finite. With an empty `space`, it does a short pair whole, and for a
    long one returns minus the size needed. Unless it is empty, path[i, j][place] has n + m places, is filled
    from its end, and says in path[0, 0] where it starts.
    """
    if start == 0 and not (_is_finite(a) and _is_finite(b)):
        return np.nan
    n, m, far = a.size // channels, b.size // channels, full(np.inf, 1, ROWS)
    if radius == 0 and n == m == a.size and not path.size:
        return _along_diagonal(metric, a, b, scale)
    strips, (size, pitch) = -(-n // ROWS), _sizes(n, m, channels, radius)
    step_bytes, short = strips * pitch if path.size else 0, not space.size
    if short:
        if greatest(size + step_bytes // 8, n) >= _STACK:
            return -1.0 - size - step_bytes // 8
        space, start, stop = local(_STACK, np.float64), 0, n
    steps = alias(space, size, step_bytes, np.uint8)
    if short and not path.size and least(2 * radius, n) < ROWS:  # most of a tall strip would be masked
        return _sweep(metric, a, b, channels, radius, scale, 0, n, space, steps, full(np.inf, 1, _FEW_ROWS))
    total = _sweep(metric, a, b, channels, radius, scale, start, stop, space, steps, far)
    if path.size and stop >= strips and total < np.inf:
        _trace(steps, n, m, radius, pitch, path)
    return total
