"""Warping one pair along its anti-diagonals, whose cells do not depend on each other.

A strip of ROWS rows stays in registers. At step s its row r is in column s - r, so each cell needs only the
last two steps. The rows are dealt out to the registers in turn, in a striped layout. So the cells above
one register's are in the register before, and a step shifts only one.

Series are flat arrays, [channel][time]. `work` holds a, and b reversed, both dealt out likewise, and then the
row above the strip. Each has ROWS places to spare on both sides.
"""

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit
from ...runtime.memory import alias, load, load_some, local, store, store_rows, store_some
from ...runtime.simd import (
    bits,
    flat,
    full,
    greatest,
    height_of,
    lane,
    least,
    like,
    lowest_bit,
    map_rows,
    maximum,
    minimum,
    ramp,
    rolled,
    where,
)
from ...runtime.vector import Lanes
from .recurrence import Recurrence, best_move

_LANES, _TALL, _SHORT = cpu.DOUBLES, 4, 8 // cpu.DOUBLES  # four registers hide the latency of a step
ROWS = _TALL * _LANES
_BYTES = ROWS // 8
_STACK = 8192  # elements of space that a short pair finds on the stack


@inline
def _band(n: int, m: int, radius: int) -> tuple[int, int]:
    """The range of j - i. It widens by the difference in length, on the longer side."""
    return least(0, m - n) - radius, greatest(0, m - n) + radius


@inline
def _padded(length: int) -> int:
    """So that every channel is dealt out from the first pile."""
    return (length + _TALL - 1) & -_TALL


@inline
def _sizes(n: int, m: int, channels: int, radius: int) -> tuple[int, int]:
    """The size of `work`, and the bytes of `steps` for each strip."""
    low, high = _band(n, m, radius)
    diagonals = least(m, high - low + ROWS) + ROWS
    return (_padded(n) + _padded(m)) * channels + m + 6 * ROWS, 2 * _BYTES * diagonals


@inline
def _dealt(u: int, size: int, far: Lanes) -> int:
    """Where the u-th of `size` values stands, once they are dealt out to a pile for each register."""
    height = height_of(far)
    return (u & height - 1) * (size // height) + (u >> lowest_bit(height))


@inline
def _deal(
    series: np.ndarray, at: int, step: int, count: int, work: np.ndarray, u: int, size: int, far: Lanes
) -> None:
    """Deal out `count` values, from series[at] on, as the u-th and the following ones."""
    height = height_of(far)
    for pile in range(height):
        place = _dealt(u + pile, size, far)
        for i in range(pile, count, height):
            store(work, place, load(series, at + i * step, 1))
            place += 1


@inline
def _begin(
    a: np.ndarray, b: np.ndarray, n: int, m: int, channels: int, work: np.ndarray, values: int, far: Lanes
) -> None:
    for i in range(0, values, ROWS):
        store(work, i, full(0.0, 1, ROWS))
    for i in range(0, m + 2 * ROWS, ROWS):
        store_some(work, values + i, full(np.inf, 1, ROWS), m + 2 * ROWS - i)
    for c in range(channels):
        _deal(a, c * n, 1, n, work, ROWS + c * _padded(n), values, far)
        _deal(b, c * m + m - 1, -1, m, work, values - ROWS - c * _padded(m) - m, values, far)
    store(work, values + ROWS - 1, full(0.0, 1, 1))  # the corner before the first cell


@inline
def _place(_: Lanes, r: int, u: int, values: int, far: Lanes) -> Lanes:
    return full(_dealt(u + r, values, far), 1, 1)


@inline
def _register(place: Lanes, r: int, work: np.ndarray) -> Lanes:
    return load(work, lane(place, 0), _LANES)


@inline
def _read(work: np.ndarray, places: Lanes) -> Lanes:
    return map_rows(_register, places, (work,))


@inline
def _numbered(row: Lanes, r: int, height: int) -> Lanes:
    return ramp(row) * height + r


@inline
def _position(row: int, far: Lanes) -> int:
    """Where a row of the strip is, in `flat` of it."""
    return row % height_of(far) * _LANES + row // height_of(far)


@inline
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
    """A strip has the shape of `far`, a vector of infinities."""
    n, m, strip = a.size // channels, b.size // channels, height_of(far) * _LANES
    (low, high), (size, pitch) = _band(n, m, radius), _sizes(n, m, channels, radius)
    values = size - m - 2 * ROWS
    above, lanes, totals, zero = values + ROWS, map_rows(_numbered, far, (height_of(far),)), far, like(far, 0)
    longer = like(far, greatest(n, m))
    if start == 0:
        _begin(a, b, n, m, channels, work, values, far)
    for i in range(start * strip, least(stop * strip, n), strip):
        height, first, at = least(strip, n - i), greatest(0, i + low), i // strip * pitch
        opens = maximum(lanes + (i + low), 0.0) + lanes
        closes = minimum(lanes + (i + high + 1), m) + lanes
        own = map_rows(_place, far, (ROWS + i, values, far))
        above_own = map_rows(_place, far, (ROWS + i - 1, values, far))
        rows, rows_before = _read(work, own), _read(work, above_own)
        all_open = greatest(0, i + height - 1 + low) + height - 1
        some_closed = least(m, i + high + 1)
        totals, corner = far, rolled(far, load(work, above + first - 1, 1))
        places = map_rows(_place, far, (values - ROWS - first, values, far))
        for s in range(first, least(m, i + height + high) + height - 1):
            mask = zero if all_open <= s < some_closed else where((opens <= s) & (closes > s), zero, far)
            before, places = places, rolled(places, full(lane(flat(places), height_of(far) - 1) - 1, 1, 1))
            x, y, y_before = rows, _read(work, places), _read(work, before)
            cost = metric.local_cost(mask, (x - y) * scale, x, y, rows_before, y_before)
            for c in range(1, channels):
                u, v = c * (_padded(n) // height_of(far)), c * (_padded(m) // height_of(far))
                x, x_before = _read(work, own + u), _read(work, above_own + u)
                y, y_before = _read(work, places - v), _read(work, before - v)
                cost = metric.join(cost, metric.local_cost(zero, (x - y) * scale, x, y, x_before, y_before))
            up = rolled(totals, load(work, above + s, 1))
            shared, by_both, by_a, by_b = metric.moves(cost, corner, up, totals, lanes + i, s - lanes, longer)
            if strip == ROWS and steps.size:
                store_rows(steps, at, flat(by_both <= minimum(by_a, by_b)), 0)
                store_rows(steps, at + _BYTES, flat(by_a <= by_b), 0)
                at += 2 * _BYTES
            totals, corner = best_move(shared, by_both, by_b, by_a), up  # the rolled total is ready last
            store(work, above + s - (strip - 1), full(lane(flat(totals), strip - 1), 1, 1))
    return lane(flat(totals), _position((n - 1) % strip, far))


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
        bit = _position(row, full(0.0, _TALL, _LANES))
        at = i // ROWS * pitch + (j + row - greatest(0, i - row + low)) * 2 * _BYTES + bit // 8
        both, up = (steps[at] >> bit % 8) & 1, (steps[at + _BYTES] >> bit % 8) & 1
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
    n, m, far = a.size // channels, b.size // channels, full(np.inf, _TALL, _LANES)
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
        return _sweep(metric, a, b, channels, radius, scale, 0, n, space, steps, full(np.inf, _SHORT, _LANES))
    if channels == 1 and scale == 1 and not path.size:  # constants, which compile to a leaner loop
        return _sweep(metric, a, b, 1, radius, 1.0, start, stop, space, alias(space, 0, 0, np.uint8), far)
    total = _sweep(metric, a, b, channels, radius, scale, start, stop, space, steps, far)
    if path.size and stop >= strips and total < np.inf:
        _trace(steps, n, m, radius, pitch, path)
    return total
