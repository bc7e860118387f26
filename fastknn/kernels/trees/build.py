"""Putting rows in a tree's order, and laying out its leaves."""

import numpy as np

from ...runtime.jit import inline, jit, piece
from ...runtime.memory import load, load_some, prefetch, store, store_some
from ...runtime.simd import (
    bits,
    cast,
    compress,
    count_bits,
    full,
    greatest,
    lane,
    least,
    lowest_bit,
    max_lanes,
    maximum,
    minimum,
)
from . import LEAF

LANES = 8
SAMPLE = 24  # rows that choose a node's column


@piece
def _widest(rows: np.ndarray, scales: np.ndarray, order: np.ndarray, step: int) -> int:
    """The column in which every `step`-th row spreads most, or -1 if they do not differ."""
    width, axis, widest = rows.shape[1], -1, 0.0
    for j in range(0, width, LANES):
        low, high = full(np.inf, 1, LANES), full(-np.inf, 1, LANES)
        for i in range(0, order.size, step):
            values = cast(load_some(rows, np.int64(order[i]) * width + j, width - j, LANES), np.float64)
            low, high = minimum(low, values), maximum(high, values)
        spreads = maximum((high - low) * load_some(scales, j, width - j, LANES), 0.0)
        if max_lanes(spreads) > widest:
            widest = max_lanes(spreads)
            axis = j + lowest_bit(bits(spreads == widest))
    return axis


@inline
def _count(values: np.ndarray, count: int, pivot: float) -> tuple[int, int]:
    """How many values are below the pivot, and how many are not above it."""
    below = within = 0
    for i in range(0, count, LANES):
        some, valid = load(values, i, LANES), (1 << least(count - i, LANES)) - 1
        below += count_bits(bits(some < pivot) & valid)
        within += count_bits(bits(some <= pivot) & valid)
    return below, within


@piece
def _select(keys: np.ndarray, count: int, rank: int, spare: np.ndarray) -> tuple[float, int]:
    """The key with that rank, and how many equal keys rank before it. A quickselect without branches."""
    source, seed = keys, count
    while True:
        seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF  # so that no order of rows is a bad one
        a, b, c = source[seed * count >> 31], source[(seed & 0xFFFFF) * count >> 20], source[count >> 1]
        pivot = greatest(least(a, b), least(greatest(a, b), c))
        below, within = _count(source, count, pivot)
        if below <= rank < within:
            return pivot, rank - below
        sign, rank = (1.0, rank) if rank < below else (-1.0, rank - within)
        kept = 0
        for i in range(0, count, LANES):
            some = load(source, i, LANES)
            side = bits(some * sign < pivot * sign) & ((1 << least(count - i, LANES)) - 1)
            store(spare, kept, compress(some, side))
            kept += count_bits(side)
        source, count = spare, kept


@inline
def _split(
    rows: np.ndarray,
    axis: int,
    order: np.ndarray,
    left: int,
    keys: np.ndarray,
    spare: np.ndarray,
    right: np.ndarray,
) -> float:
    """Move the `left` lowest rows along an axis to the front, keeping their order. Returns the next value."""
    for i in range(order.size):
        keys[i] = lane(load(rows, np.int64(order[i]) * rows.shape[1] + axis, 1), 0)
    cut, ties = _select(keys, order.size, left, spare)
    front = back = 0
    for i in range(0, order.size, LANES):
        some, valid = load(keys, i, LANES), (1 << least(order.size - i, LANES)) - 1
        ahead, equal = bits(some < cut) & valid, bits(some == cut) & valid if ties else 0
        while equal and ties:
            ahead, equal, ties = ahead | (equal & -equal), equal & (equal - 1), ties - 1
        indices = load_some(order, i, order.size - i, LANES)
        store_some(order, front, compress(indices, ahead), order.size - front)
        store(right, back, compress(indices, ~ahead))
        front, back = front + count_bits(ahead), back + count_bits(valid & ~ahead)
    for i in range(0, back, LANES):
        store_some(order, left + i, load(right, i, LANES), back - i)
    return cut


@jit
def divide(
    rows: np.ndarray,
    scales: np.ndarray,
    order: np.ndarray,
    axes: np.ndarray,
    cuts: np.ndarray,
    first: int,
    span: int,
    finest: int,
    keys: np.ndarray,
    right: np.ndarray,
) -> None:
    """Halve the `span` leaves from `first`, depth first, down to and including spans of `finest`.

    `axes` and `cuts` record each halving as a binary heap does. Both rows of `keys`, and `right`, have space
    for the rows concerned and LANES more.
    """
    for start in range(first, least(first + span, (order.size + LEAF - 1) // LEAF), finest):
        size = span if start == first else start & -start
        while size >= finest:
            own, left = order[start * LEAF : (start + size) * LEAF], size * LEAF // 2
            if own.size > left:
                axis = _widest(rows, scales, own, own.size // SAMPLE)
                axis = axis if axis >= 0 else greatest(_widest(rows, scales, own, 1), 0)
                node = (cuts.size + start) // size
                axes[node], cuts[node] = axis, _split(rows, axis, own, left, keys[0], keys[1], right)
            size >>= 1


@jit
def fill_leaves(rows: np.ndarray, order: np.ndarray, leaves: np.ndarray, start: int, stop: int) -> None:
    """The last leaf repeats its last row."""
    last = order.size - 1
    for leaf in range(start, stop):
        for slot in range(LEAF):
            prefetch(rows, np.int64(order[least((leaf + 1) * LEAF + slot, last)]) * rows.shape[1])
            row = rows[order[least(leaf * LEAF + slot, last)]]
            for j in range(row.size):
                leaves[leaf, j, slot] = row[j]


@jit
def count_copies(rows: np.ndarray, order: np.ndarray, before: np.ndarray) -> None:
    """For each leaf that holds only copies of one row, count the copies directly before it. Others get 0."""
    run = 0  # copies at the end of the leaves so far, counting whole leaves only
    for leaf in range(before.size):
        start, stop = leaf * LEAF, least((leaf + 1) * LEAF, order.size)
        last, place = rows[order[stop - 1]], stop - 2
        while place >= greatest(start - 1, 0):
            other, same = rows[order[place]], True
            for j in range(last.size):
                same &= other[j] == last[j]
            if not same:
                break
            place -= 1
        before[leaf] = greatest(run, 1) if place < start - 1 else 0
        run = int(before[leaf]) + LEAF if place < start else 0
