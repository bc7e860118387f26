"""A block of the table of distances, with a row to each lane, which spares folding the partial sums."""

import numpy as np

from ..runtime.jit import jit
from ..runtime.memory import store_some, to_line
from ..runtime.simd import full, least, max_lanes, maximum, minimum, ramp
from .distance import GROUP, Distance, totals_across

SIDE = 4 * GROUP


@jit
def tabulate(
    metric: Distance,
    queries: np.ndarray,
    rows: np.ndarray,
    block: int,
    transposed: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> bool:
    """Set out[q * stride + i] to the distance from query q to row i. Returns whether every one is finite.

    `transposed` has space for `block` rows in float64, and for SIDE and 8 more.
    """
    (count, width), zeros = rows.shape, full(0.0, 1, SIDE)
    largest, transposed = zeros, transposed[to_line(transposed) :]
    for first in range(0, count, block):
        stop = least(first + block, count)
        for at in range(first, stop, SIDE):
            for i in range(SIDE):
                row = rows[least(at + i, stop - 1)]
                for j in range(width):
                    transposed[np.uintp((at - first) * width + j * SIDE + i)] = row[j]
        for q in range(len(queries)):
            for at in range(first, stop, SIDE):
                starts = minimum(ramp(full(0, 1, SIDE)) + at, stop - 1) * width
                totals = totals_across(metric, queries[q], transposed, (at - first) * width, zeros)
                distances = metric.from_totals(totals, queries[q], rows, starts)
                store_some(out, q * stride + at, distances, stop - at)
                largest = maximum(largest, distances)
    return max_lanes(largest) < np.inf
