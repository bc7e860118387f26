"""A block of the table of distances, with a row to each lane, which spares folding the partial sums."""

import numpy as np

from ..runtime.jit import jit
from ..runtime.memory import store_some
from ..runtime.simd import full, least, max_lanes, maximum, minimum, ramp
from .metrics import GROUP, Referee, totals_across

SIDE = 4 * GROUP


@jit
def tabulate(
    metric: Referee, queries: np.ndarray, rows: np.ndarray, turned: np.ndarray, out: np.ndarray, stride: int
) -> bool:
    """Set out[q * stride + i] to the distance from query q to row i. Returns whether every one is finite.

    `turned` has room for the rows in float64, and for SIDE more.
    """
    (count, width), zeros = rows.shape, full(0.0, 1, SIDE)
    for at in range(0, count, SIDE):
        for i in range(SIDE):
            row = rows[least(at + i, count - 1)]
            for j in range(width):
                turned[np.uintp(at * width + j * SIDE + i)] = row[j]
    largest = zeros
    for q in range(len(queries)):
        for at in range(0, count, SIDE):
            starts = minimum(ramp(full(0, 1, SIDE)) + at, count - 1) * width
            totals = totals_across(metric, queries[q], turned, at * width, zeros)
            distances = metric.settle(totals, queries[q], rows, starts)
            store_some(out, q * stride + at, distances, count - at)
            largest = maximum(largest, distances)
    return max_lanes(largest) < np.inf
