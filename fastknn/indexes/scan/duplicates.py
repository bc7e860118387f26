"""Masking surplus copies of a row, which no filter can tell from the copies that are wanted."""

import numpy as np

from ...kernels.scan.duplicates import SLOT_BITS, mask_duplicates
from ...runtime import threads

SAMPLE = 64


def without_surplus(rows: np.ndarray, mask: np.ndarray | None, k: int) -> np.ndarray | None:
    """A mask that leaves the nearest k of every query the same: `mask` itself, unless copies are common."""
    sample = rows[:: len(rows) // SAMPLE | 1]
    if len({row.tobytes() for row in sample}) > len(sample) - 3:
        return mask
    allowed = np.ones(len(rows), bool) if mask is None else mask.copy()
    table = np.zeros((2**SLOT_BITS, 2), np.int64)
    for part in threads.spans(len(rows), 2**26 // rows[0].nbytes):
        mask_duplicates(rows.view(np.uint8), part.start, part.stop, k, allowed, table)
    return allowed
