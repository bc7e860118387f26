"""The vector primitives whose meaning differs most between instruction sets, against NumPy."""

from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastknn.runtime import cpu, packed
from fastknn.runtime.buffers import aligned
from fastknn.runtime.jit import jit, methods, piece
from fastknn.runtime.memory import load, load_some, store, store_some

LANES, WRAPS = 16, cpu.DOT_WRAPS


@jit
def _copy_some(source, count, loaded, stored):
    store(loaded, 0, load_some(source, 0, count, LANES))
    store_some(stored, 0, load(source, 0, LANES), count)


@pytest.mark.parametrize("count", [0, 1, 15, 16, 2**32 + 1])
def test_partial_loads_and_stores_stop_at_the_count(count):
    source, (loaded, stored) = np.arange(1.0, 17), np.full((2, 17), -1.0)
    _copy_some(source, count, loaded, stored)
    assert_array_equal(loaded, [*np.where(source <= count, source, 0), -1])
    assert_array_equal(stored, [*np.where(source <= count, source, -1), -1])


@jit
def _dot(total, a, b):
    sums = packed.dot(load(total, 0, LANES), load(a, 0, LANES), load(b, 0, LANES))
    store(total, 0, packed.sum_halves(sums) if WRAPS else sums)


@pytest.mark.skipif(cpu.DOT is None, reason="this CPU has no 8-bit dot product")
def test_dot_products_do_not_saturate_at_the_extremes():
    signs = np.random.default_rng(0).choice([-1, 1], (2, LANES, 4))
    signs[:, 0] = 1
    a, b = signs[0] * cpu.DOT_LEVELS + cpu.DOT_OFFSET, signs[1] * cpu.DOT_LEVELS
    total = np.full(LANES, 5, np.int32)
    _dot(total, a.astype(np.int8).view(np.int32), b.astype(np.int8).view(np.int32))
    assert_array_equal(total, 5 + (a * b).sum(axis=1))


def test_aligned_arrays_start_on_a_cache_line():
    assert {aligned((size, 3), np.float32).ctypes.data % 64 for size in range(1, 50)} == {0}


def test_python_cannot_call_a_piece():
    with pytest.raises(TypeError, match="only compiled code"):
        piece(lambda: 0)()


def test_a_compiled_method_hides_no_field_of_another_named_tuple():
    @methods
    class Ours(NamedTuple):
        start: int

        def stride(self):
            return 2 * self.start

    class Theirs(NamedTuple):
        stride: int

    assert numba.njit(lambda ours, theirs: ours.stride() + theirs.stride)(Ours(3), Theirs(1)) == 7
