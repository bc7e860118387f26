"""Looking for NaN and infinity in one pass, without the temporary array that NumPy needs."""

import numpy as np

from ..runtime.jit import jit, piece
from ..runtime.memory import load_some
from ..runtime.simd import bits

LANES = 32


@piece
def is_finite(values: np.ndarray) -> bool:
    finite = everything = (1 << LANES) - 1
    for i in range(0, values.size, LANES):
        some = load_some(values, i, values.size - i, LANES)
        finite &= bits(some - some == 0)
    return finite == everything


@jit
def all_finite(values: np.ndarray) -> bool:
    return is_finite(values)
