"""Turning lists of neighbours into labels, probabilities and means.

Every kernel serves queries [first, last), and sums each query's votes in the order of its list.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline, jit
from ..runtime.simd import full, greatest, lane, least, view

NO_LABEL = -1  # the prediction where no neighbour has any weight
_EXPONENT = 0x7FF << 52
_SMALLEST_NORMAL = 2.0**-1022


class NeighborLists(NamedTuple):
    """Query q's neighbours are the first `k` of entries starts[q] to starts[q + 1] in the flat arrays."""

    distances: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    k: int
    by_distance: bool
    entry_weights: np.ndarray  # one for each entry, or empty
    row_weights: np.ndarray  # one for each stored row, or empty


@inline
def _span(lists: NeighborLists, q: int) -> tuple[int, int, float]:
    """The range of a query's entries, and the numerator of its distance weights, which is 0 if a distance is.

    Otherwise it is a power of two near the least distance. So the weights have the ratios of 1 / distance,
    bit for bit, and cannot overflow.
    """
    start = lists.starts[q]
    stop, nearest = least(lists.starts[q + 1], start + lists.k), np.inf
    if lists.by_distance:
        for entry in range(start, stop):
            nearest = least(abs(lists.distances[entry]), nearest)
    power = lane(view(view(full(nearest, 1, 1), np.int64) & _EXPONENT, np.float64), 0)
    return start, stop, greatest(power, _SMALLEST_NORMAL) if nearest else 0.0


@inline
def _weight(lists: NeighborLists, entry: int, numerator: float) -> float:
    weight = lists.entry_weights[entry] if lists.entry_weights.size else 1.0
    if lists.by_distance:
        distance = lists.distances[entry]
        weight = numerator / abs(distance) if abs(distance) > 0 else 1.0 if distance == 0 else 0.0
    return weight * lists.row_weights[lists.indices[entry]] if lists.row_weights.size else weight


@inline
def _candidate(lists: NeighborLists, start: int, stop: int, i: int, labels: np.ndarray, classes: int) -> int:
    """The i-th label that could win: of all the classes or of the list, whichever is shorter. May repeat."""
    return i if classes <= stop - start else labels[lists.indices[start + i]]


@inline
def _sum_votes(
    lists: NeighborLists, start: int, stop: int, numerator: float, labels: np.ndarray, sums: np.ndarray
) -> float:
    """Set `sums` to the weight of each label that could win, and return the total."""
    for i in range(least(stop - start, sums.size)):
        sums[_candidate(lists, start, stop, i, labels, sums.size)] = 0.0
    total = 0.0
    for entry in range(start, stop):
        weight = _weight(lists, entry, numerator)
        sums[labels[lists.indices[entry]]] += weight
        total += weight
    return total


@inline
def _break_tie(
    lists: NeighborLists, q: int, labels: np.ndarray, sizes: np.ndarray, sums: np.ndarray, winner: int
) -> int:
    """Of the labels with the winner's weight, that of the nearest member, then that of the largest class."""
    (start, stop, numerator), nearest = _span(lists, q), np.inf
    for entry in range(start, stop):
        label, distance = labels[lists.indices[entry]], lists.distances[entry]
        if sums[label] == sums[winner] and _weight(lists, entry, numerator) != 0:
            larger = sizes[label] > sizes[winner] or (sizes[label] == sizes[winner] and label < winner)
            if distance < nearest or (distance == nearest and larger):
                winner, nearest = label, distance
    return winner


@jit
def top_labels(
    lists: NeighborLists,
    first: int,
    last: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The label with the most weight. `sums` is a workspace, with an element for each class.

    A tie goes to the lowest label. If the `sizes` of the classes are given, it first goes to the nearest
    member and then to the larger class.
    """
    for q in range(first, last):
        start, stop, numerator = _span(lists, q)
        _sum_votes(lists, start, stop, numerator, labels, sums)
        winner, most = NO_LABEL, -np.inf
        for i in range(least(stop - start, sums.size)):
            label = _candidate(lists, start, stop, i, labels, sums.size)
            weight = sums[label] if sums[label] else -np.inf
            wins = (weight > most) | (weight == most) & (label < winner)
            winner, most = label if wins else winner, greatest(weight, most)
        out[q] = (
            _break_tie(lists, q, labels, sizes, sums, winner) if sizes.size and winner != NO_LABEL else winner
        )


@jit
def probabilities(
    lists: NeighborLists,
    first: int,
    last: int,
    labels: np.ndarray,
    left: int,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each label's fraction of the weight, into zeros from column `left`. NaN there if there is none."""
    for q in range(first, last):
        start, stop, numerator = _span(lists, q)
        total = _sum_votes(lists, start, stop, numerator, labels, sums)
        if total == 0:
            out[q, left] = np.nan
            continue
        for i in range(least(stop - start, sums.size)):
            label = _candidate(lists, start, stop, i, labels, sums.size)
            out[q, left + label] = sums[label] / total


@jit
def weighted_means(lists: NeighborLists, first: int, last: int, targets: np.ndarray, out: np.ndarray) -> None:
    """The weighted mean of each column of targets, into a table of zeros. NaN where there is no weight."""
    for q in range(first, last):
        start, stop, numerator = _span(lists, q)
        means, total, leading = out[q], 0.0, 0.0  # the first column, often the only one, sums in a register
        for entry in range(start, stop):
            weight, row = _weight(lists, entry, numerator), targets[lists.indices[entry]]
            total, leading = total + weight, leading + weight * row[0]
            if means.size > 1:
                for column in range(means.size):
                    means[column] += weight * row[column]
        means[0] = leading
        for column in range(means.size):
            means[column] /= total
            if abs(means[column]) == np.inf:  # the sum overflowed, which the mean need not
                means[column] = 0.0
                for entry in range(start, stop):
                    part = _weight(lists, entry, numerator) / total
                    means[column] += part * targets[lists.indices[entry], column]
