"""Masking surplus copies of a row, which no filter can tell from the copies that are wanted."""

import collections

import numpy as np

from ...kernels.scan.duplicates import SLOT_BITS, mask_duplicates
from ...runtime import threads

SAMPLE = 64


def _sampled_copies(rows: np.ndarray) -> list[int]:
    """How often each distinct row of a sample is in it."""
    return list(collections.Counter(row.tobytes() for row in rows[:: len(rows) // SAMPLE | 1]).values())


def rows_left(rows: np.ndarray, k: int) -> int:
    """Roughly the most that `without_surplus` leaves. The rows seen once stand for those unseen."""
    copies = _sampled_copies(rows)
    return min(len(rows), k * len(copies) + len(rows) * (copies.count(1) + 1) // sum(copies))


def without_surplus(rows: np.ndarray, mask: np.ndarray | None, k: int) -> np.ndarray | None:
    """A mask that leaves the nearest k of every query the same: `mask` itself, unless copies are common."""
    copies = _sampled_copies(rows)
    if len(copies) > sum(copies) - 3:
        return mask
    allowed = np.ones(len(rows), bool) if mask is None else mask.copy()
    table = np.zeros((2**SLOT_BITS, 2), np.int64)
    for part in threads.spans(len(rows), 2**26 // rows[0].nbytes):
        mask_duplicates(rows.view(np.uint8), part.start, part.stop, k, allowed, table)
    return allowed
