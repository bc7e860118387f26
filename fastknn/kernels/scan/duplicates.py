"""Finding rows that repeat so often that they cannot be among the nearest k."""

import numpy as np

from ...runtime.jit import inline, jit
from ...runtime.memory import load_some
from ...runtime.simd import bits, fold_sum, full, lane, ramp, view

BYTES = 32
SLOT_BITS = 14  # the table of recent rows stays in the second-level cache
_MIXER = 0x2545F4914F6CDD1D


@inline
def _slot(row: np.ndarray) -> int:
    state = ramp(full(0, 1, 4)) * _MIXER
    for j in range(0, row.size, BYTES):
        state = (state ^ view(load_some(row, j, row.size - j, BYTES), np.int64)) * _MIXER
        state = state ^ (state >> 32)
    return (lane(fold_sum(state * _MIXER), 0) >> (64 - SLOT_BITS)) & ((1 << SLOT_BITS) - 1)


@inline
def _same(a: np.ndarray, b: np.ndarray) -> bool:
    equal = (1 << BYTES) - 1
    for j in range(0, a.size, BYTES):
        equal &= bits(load_some(a, j, a.size - j, BYTES) == load_some(b, j, a.size - j, BYTES))
    return equal == (1 << BYTES) - 1


@jit
def mask_duplicates(
    rows: np.ndarray, start: int, stop: int, k: int, allowed: np.ndarray, table: np.ndarray
) -> None:
    """Clear allowed[i], for i in [start, stop), where k allowed rows before row i have the same bytes.

    Those k tie with it for every query, and win by index. A slot of `table`, zero at first, holds a row and
    its count of copies. Another row that lands there takes it over, which only lets more copies stay.
    """
    for i in range(start, stop):
        if allowed[i]:
            slot = _slot(rows[i])
            if _same(rows[i], rows[table[slot, 0]]):
                table[slot, 1] += 1
            else:
                table[slot, 0], table[slot, 1] = i, 1
            allowed[i] = table[slot, 1] <= k
