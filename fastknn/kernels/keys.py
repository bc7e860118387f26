"""Selection keys for values of either sign."""

import numpy as np

from ..runtime.jit import jit
from ..runtime.memory import load_some, store_some
from ..runtime.simd import bits, cast, view
from .selection import LANES, LAST


@jit
def to_keys(values: np.ndarray, keys: np.ndarray) -> bool:
    """Write int64 keys that order as the floats do, both zeros alike. Returns whether all are finite."""
    finite = (1 << LANES) - 1
    for i in range(0, values.size, LANES):
        some = cast(load_some(values, i, values.size - i, LANES), np.float64) + 0.0
        finite &= bits(abs(some) < np.inf)
        word = view(some, np.int64)
        store_some(keys, i, word ^ ((word >> 63) & LAST), values.size - i)
    return finite == (1 << LANES) - 1
