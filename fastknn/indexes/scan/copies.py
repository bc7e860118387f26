"""Masking surplus copies of a row, which no screen can tell from the copies that are wanted."""

import numpy as np

from ...kernels.scan.copies import SLOT_BITS, drop_copies
from ...runtime import threads

SAMPLE = 64
LEAST_QUERIES, LEAST_ROWS = 32, 4096  # for fewer, measuring the copies costs little more than finding them


def without_surplus(rows: np.ndarray, mask: np.ndarray | None, queries: int, k: int) -> np.ndarray | None:
    """A mask that leaves the nearest k of every query the same: `mask` itself, unless copies are common."""
    if queries < LEAST_QUERIES or len(rows) < LEAST_ROWS:
        return mask
    sample = rows[:: len(rows) // SAMPLE | 1]
    if len({row.tobytes() for row in sample}) > len(sample) - 3:
        return mask
    allowed = np.ones(len(rows), bool) if mask is None else mask.copy()
    table = np.zeros((2**SLOT_BITS, 2), np.int64)
    for part in threads.spans(len(rows), 2**26 // rows[0].nbytes):
        drop_copies(rows.view(np.uint8), part.start, part.stop, k, allowed, table)
    return allowed
