"""Tables of distances under metrics that have no filter."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.jit import jit, uncached


@uncached
def apply(
    function: Callable[..., float], options: Any, queries: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Call a user's compiled function on every pair."""
    for q in range(queries.shape[0]):
        for row in range(rows.shape[0]):
            out[q, row] = function(queries[q], rows[row], *options)


@jit
def nan_euclidean(
    missing: float, squared: bool, queries: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Euclidean over the columns that both rows have, scaled up to the full width. NaN if there are none."""
    width = rows.shape[1]
    for q in range(queries.shape[0]):
        for row in range(rows.shape[0]):
            total, present = 0.0, 0
            for j in range(width):
                a, b = queries[q, j], rows[row, j]
                known = (a == a) & (b == b) & (a != missing) & (b != missing)
                total, present = total + ((a - b) * (a - b) if known else 0.0), present + known
            total *= width / present
            out[q, row] = total if squared else math.sqrt(total)
