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
_SCATTER = 0x9E3779B1  # odd, and about 2**32 over the golden ratio: spreads evenly spaced labels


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


@jit
def elect(
    ballots: Ballots,
    first: int,
    last: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    by_nearest: bool,
    slots: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """The label with the most weight. A tie goes to the lowest, or `by_nearest` member and then class size.

    Votes are summed in a hash table, so the work does not grow with the number of classes. `slots` holds its
    labels, and `sums` each one's (weight, least distance). They need four places for each label on a ballot.
    """
    for q in range(first, last):
        start, stop, numerator = _open(ballots, q)
        size = 2
        while size < 2 * least(stop - start, sizes.size):
            size *= 2
        for slot in range(size):
            slots[slot] = NOBODY
        for place in range(start, stop):
            weight, label = _weight(ballots, place, numerator), labels[ballots.indices[place]]
            if weight == 0:
                continue
            slot = (label if sizes.size <= size else (label * _SCATTER & 0xFFFFFFFF) * size >> 32) & size - 1
            while slots[slot] != label and slots[slot] != NOBODY:
                slot = (slot + 1) & size - 1
            if slots[slot] == NOBODY:
                slots[slot], sums[slot, 0], sums[slot, 1] = label, 0.0, np.inf
            sums[slot, 0] += weight
            sums[slot, 1] = least(ballots.place_distances[place], sums[slot, 1])

        winner, best = NOBODY, 0
        for slot in range(size):
            label = slots[slot]
            if label == NOBODY:
                continue
            if winner == NOBODY or sums[slot, 0] != sums[best, 0]:
                wins = winner == NOBODY or sums[slot, 0] > sums[best, 0]
            elif by_nearest and sums[slot, 1] != sums[best, 1]:
                wins = sums[slot, 1] < sums[best, 1]
            elif by_nearest and sizes[label] != sizes[winner]:
                wins = sizes[label] > sizes[winner]
            else:
                wins = label < winner
            if wins:
                winner, best = label, slot
        out[q] = winner


@jit
def share(
    ballots: Ballots, first: int, last: int, labels: np.ndarray, left: int, right: int, out: np.ndarray
) -> None:
    """Each label's share of the weight, into columns [left, right) of a table of zeros, if there is any."""
    for q in range(first, last):
        start, stop, numerator = _open(ballots, q)
        shares, total = out[q, left:right], 0.0
        for place in range(start, stop):
            shares[labels[ballots.indices[place]]] += _weight(ballots, place, numerator)
        for label in range(shares.size):
            total += shares[label]
        if total:
            for label in range(shares.size):
                shares[label] /= total


@jit
def average(ballots: Ballots, first: int, last: int, targets: np.ndarray, out: np.ndarray) -> None:
    """The weighted mean of each column of targets, into a table of zeros. NaN where there is no weight."""
    for q in range(first, last):
        start, stop, numerator = _open(ballots, q)
        total = 0.0
        for place in range(start, stop):
            weight = _weight(ballots, place, numerator)
            total += weight
            for column in range(out.shape[1]):
                out[q, column] += weight * targets[ballots.indices[place], column]
        for column in range(out.shape[1]):
            out[q, column] /= total
