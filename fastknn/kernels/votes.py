"""Turning lists of neighbours into labels, probabilities and means.

Every kernel serves queries [first, last), and sums each query's votes in the order of its list.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline, jit
from ..runtime.simd import full, greatest, lane, least, view

NOBODY = -1  # elected where no neighbour has any weight
_EXPONENT = 0x7FF << 52
_SMALLEST_NORMAL = 2.0**-1022


class Ballots(NamedTuple):
    """Query q's neighbours are the first `k` of places starts[q] to starts[q + 1] in the flat arrays."""

    place_distances: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    k: int
    by_distance: bool
    place_weights: np.ndarray  # one for each place, or empty
    row_weights: np.ndarray  # one for each stored row, or empty


@inline
def _open(ballots: Ballots, q: int) -> tuple[int, int, float]:
    """The places of a query, and the numerator of its distance weights, which is 0 if a distance is.

    Otherwise it is a power of two near the least distance. So the weights have the ratios of 1 / distance,
    bit for bit, and cannot overflow.
    """
    start = ballots.starts[q]
    stop, nearest = least(ballots.starts[q + 1], start + ballots.k), np.inf
    if ballots.by_distance:
        for place in range(start, stop):
            nearest = least(abs(ballots.place_distances[place]), nearest)
    power = lane(view(view(full(nearest, 1, 1), np.int64) & _EXPONENT, np.float64), 0)
    return start, stop, greatest(power, _SMALLEST_NORMAL) if nearest else 0.0


@inline
def _weight(ballots: Ballots, place: int, numerator: float) -> float:
    weight = ballots.place_weights[place] if ballots.place_weights.size else 1.0
    if ballots.by_distance:
        distance = ballots.place_distances[place]
        weight = numerator / abs(distance) if abs(distance) > 0 else 1.0 if distance == 0 else 0.0
    return weight * ballots.row_weights[ballots.indices[place]] if ballots.row_weights.size else weight


@inline
def _candidate(ballots: Ballots, start: int, stop: int, turn: int, labels: np.ndarray, classes: int) -> int:
    """The candidates are the classes or the labels on the ballot, whichever are fewer. Labels may repeat."""
    return turn if classes <= stop - start else labels[ballots.indices[start + turn]]


@inline
def _add_up(
    ballots: Ballots, start: int, stop: int, numerator: float, labels: np.ndarray, sums: np.ndarray
) -> float:
    """The weight of each candidate, and the total."""
    for turn in range(least(stop - start, sums.size)):
        sums[_candidate(ballots, start, stop, turn, labels, sums.size)] = 0.0
    total = 0.0
    for place in range(start, stop):
        weight = _weight(ballots, place, numerator)
        sums[labels[ballots.indices[place]]] += weight
        total += weight
    return total


@inline
def _break_tie(
    ballots: Ballots, q: int, labels: np.ndarray, sizes: np.ndarray, sums: np.ndarray, winner: int
) -> int:
    """Of the labels with the winner's weight, that of the nearest member, then that of the largest class."""
    (start, stop, numerator), nearest = _open(ballots, q), np.inf
    for place in range(start, stop):
        label, distance = labels[ballots.indices[place]], ballots.place_distances[place]
        if sums[label] == sums[winner] and _weight(ballots, place, numerator) != 0:
            larger = sizes[label] > sizes[winner] or (sizes[label] == sizes[winner] and label < winner)
            if distance < nearest or (distance == nearest and larger):
                winner, nearest = label, distance
    return winner


@jit
def elect(
    ballots: Ballots,
    first: int,
    last: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The label with the most weight. `sums` is work space, with a place for each class.

    A tie goes to the lowest label. If the `sizes` of the classes are given, it first goes to the nearest
    member and then to the larger class.
    """
    for q in range(first, last):
        start, stop, numerator = _open(ballots, q)
        _add_up(ballots, start, stop, numerator, labels, sums)
        winner, most = NOBODY, -np.inf
        for turn in range(least(stop - start, sums.size)):
            label = _candidate(ballots, start, stop, turn, labels, sums.size)
            weight = sums[label] if sums[label] else -np.inf
            wins = (weight > most) | (weight == most) & (label < winner)
            winner, most = label if wins else winner, greatest(weight, most)
        out[q] = (
            _break_tie(ballots, q, labels, sizes, sums, winner) if sizes.size and winner != NOBODY else winner
        )


@jit
def share(
    ballots: Ballots, first: int, last: int, labels: np.ndarray, left: int, out: np.ndarray, sums: np.ndarray
) -> None:
    """Each label's share of the weight, into zeros from column `left`. NaN there if there is no weight."""
    for q in range(first, last):
        start, stop, numerator = _open(ballots, q)
        total = _add_up(ballots, start, stop, numerator, labels, sums)
        if total == 0:
            out[q, left] = np.nan
            continue
        for turn in range(least(stop - start, sums.size)):
            label = _candidate(ballots, start, stop, turn, labels, sums.size)
            out[q, left + label] = sums[label] / total


@jit
def average(ballots: Ballots, first: int, last: int, targets: np.ndarray, out: np.ndarray) -> None:
    """The weighted mean of each column of targets, into a table of zeros. NaN where there is no weight."""
    for q in range(first, last):
        start, stop, numerator = _open(ballots, q)
        means, total, leading = out[q], 0.0, 0.0  # the first column, often the only one, sums in a register
        for place in range(start, stop):
            weight, row = _weight(ballots, place, numerator), targets[ballots.indices[place]]
            total, leading = total + weight, leading + weight * row[0]
            if means.size > 1:
                for column in range(means.size):
                    means[column] += weight * row[column]
        means[0] = leading
        for column in range(means.size):
            means[column] /= total
            if abs(means[column]) == np.inf:  # the sum overflowed, which the mean need not
                means[column] = 0.0
                for place in range(start, stop):
                    part = _weight(ballots, place, numerator) / total
                    means[column] += part * targets[ballots.indices[place], column]
