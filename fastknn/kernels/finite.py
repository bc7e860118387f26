"""Looking for NaN and infinity in one pass, without the temporary array that NumPy needs."""

import numpy as np

from ..runtime.jit import jit
from ..runtime.memory import load_some
from ..runtime.simd import bits

LANES = 32


@jit
def all_finite(values: np.ndarray) -> bool:
    finite = everything = (1 << LANES) - 1
    for i in range(0, values.size, LANES):
        finite &= bits(abs(load_some(values, i, values.size - i, LANES)) < np.inf)
    return finite == everything
