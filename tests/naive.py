"""Slow, plain references. Nothing here calls fastknn."""

import decimal
import math
from decimal import Decimal

import numpy as np

ORDERS = {"euclidean": 2, "sqeuclidean": 2, "manhattan": 1, "chebyshev": math.inf}


def distance(a, b, metric="euclidean", p=None, w=None):
    """The distance by its definition, worked to 50 digits with no overflow and then rounded to a float."""
    with decimal.localcontext(prec=50, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN):
        a, b, w = ([Decimal(float(x)) for x in row] for row in (a, b, np.ones(len(a)) if w is None else w))
        pairs = list(zip(a, b, strict=True))
        if metric == "hamming":
            return sum(x != y for x, y in pairs) / len(pairs)
        if metric == "canberra":
            shares = (abs(x - y) / (abs(x) + abs(y)) if x or y else 0 for x, y in pairs)
            return float(sum(weight * share for weight, share in zip(w, shares, strict=True)))
        if metric == "cosine":
            lengths = (sum(x * x for x in a) * sum(y * y for y in b)).sqrt()
            return float(1 - sum(x * y for x, y in pairs) / lengths) if lengths else 1.0
        p = Decimal(ORDERS.get(metric, p))
        gaps = [(weight, abs(x - y)) for weight, (x, y) in zip(w, pairs, strict=True) if weight]
        if p.is_infinite():
            return float(max((gap for _, gap in gaps), default=0))
        total = sum((weight * gap**p for weight, gap in gaps), Decimal(0))
        return float(total if metric == "sqeuclidean" else total ** (1 / p))


def haversine(a, b):
    """The table of angles between places, from the cross and dot products of their unit vectors."""
    u, v = (
        np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=1)
        for north, east in (np.asarray(a, float).T, np.asarray(b, float).T)
    )
    return np.arctan2(np.linalg.norm(np.cross(u[:, None], v[None]), axis=2), u @ v.T)


def ordered_sum(terms):
    """The exact distances' sum along the last axis: eight running sums, joined in pairs."""
    sums = np.zeros((8, *terms.shape[:-1]))
    for j in range(terms.shape[-1]):
        sums[j % 8] += terms[..., j]
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


def ordered_table(queries, rows, metric):
    """The very bits that an exact distance must have on any CPU, for values of moderate size."""
    a, b = np.broadcast_arrays(np.asarray(queries, float)[:, None], np.asarray(rows, float)[None])
    return {
        "euclidean": lambda: np.sqrt(ordered_sum((a - b) ** 2)),
        "sqeuclidean": lambda: ordered_sum((a - b) ** 2),
        "manhattan": lambda: ordered_sum(abs(a - b)),
        "chebyshev": lambda: abs(a - b).max(axis=-1),
        "hamming": lambda: (a != b).mean(axis=-1),
        "cosine": lambda: (1 - ordered_sum(a * b) / np.sqrt(ordered_sum(a * a) * ordered_sum(b * b))).clip(
            0, 2
        ),
    }[metric]()


def _allowed(table, mask, own):
    allowed = np.ones(table.shape, bool) if mask is None else np.tile(mask, (len(table), 1))
    return allowed & ~np.eye(*table.shape, dtype=bool) if own else allowed


def nearest(table, k, mask=None, own=False):
    """The k least of each row of a table, by (value, index). `own` leaves the diagonal out."""
    indices = np.lexsort((table, ~_allowed(table, mask, own)))[:, :k]
    return np.take_along_axis(table, indices, axis=1), indices


def within(table, radii, mask=None, own=False):
    """For each row of a table, the columns whose value is at most its radius."""
    inside = (table <= np.reshape(radii, (-1, 1))) & _allowed(table, mask, own)
    return [np.flatnonzero(row) for row in inside]


def vote_weights(distances, weights):
    """The weight of each of a query's neighbours."""
    if weights == "uniform":
        return np.ones(len(distances))
    return 1 / distances if distances.min() else (distances == 0) * 1.0


def winner(labels, weights, distances, everyone=None):
    """The label with the most weight, then the lowest.

    Given `everyone`'s label, a tie first goes to the nearest member and then to the larger class.
    """
    totals = {label: weights[labels == label].cumsum()[-1] for label in sorted(set(labels.tolist()))}
    tied = [label for label, total in totals.items() if total == max(totals.values())]
    if everyone is None:
        return tied[0]
    return min(tied, key=lambda label: (distances[labels == label].min(), -(everyone == label).sum()))
