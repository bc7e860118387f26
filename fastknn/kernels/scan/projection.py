"""The linear algebra of PCA: finding the principal components, and projecting rows onto them.

BLAS would run it on threads of its own, which ignore `n_jobs` and keep spinning after the call.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime import cpu
from ...runtime.jit import inline, jit
from ...runtime.memory import load, load_some, store, store_rows
from ...runtime.simd import cast, fma, full, greatest, map_rows, sum_lanes
from ...runtime.vector import Lanes
from .encode import Affine, transform
from .filters import LANES
from .quantised import PANEL, TILE

WIDE = 4 * cpu.FLOATS  # enough sums to hide the time that each addition takes


@inline
def _add_products(total: Lanes, i: int, a: np.ndarray, at: int, depth: int, b: Lanes) -> Lanes:
    return fma(load(a, at + i * depth, 1), b, total)


@inline
def _dot(a: np.ndarray, b: np.ndarray, total: Lanes) -> float:
    """In the type of `total`, which has WIDE lanes."""
    for j in range(0, a.size, WIDE):
        own, other = load_some(a, j, a.size - j, WIDE), load_some(b, j, a.size - j, WIDE)
        total = fma(cast(own, total), cast(other, total), total)
    return sum_lanes(total)


@jit
def transform_all(affine: Affine, vectors: np.ndarray, out: np.ndarray, lengths: np.ndarray) -> None:
    """Fill every row of `out`. A length is infinite beyond the limit, and NaN for padding."""
    for i in range(len(out)):
        peak = transform(affine, vectors, i, out[i])
        square = _dot(out[i], out[i], full(np.float32(0), 1, WIDE))
        lengths[i] = math.sqrt(square) if peak < np.inf else peak


@jit
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out = a @ b, in float32. `a` has whole tiles of rows, and `b` whole panels of columns."""
    depth, columns = b.shape
    for at in range(0, columns, PANEL):
        for i in range(0, len(a), TILE):
            total = full(np.float32(0), TILE, PANEL)
            for j in range(depth):
                total = map_rows(
                    _add_products, total, (a, i * depth + j, depth, load(b, j * columns + at, PANEL))
                )
            store_rows(out, i * columns + at, total, columns)


@jit
def orthonormalise(vectors: np.ndarray, passes: int) -> None:
    """Gram-Schmidt in place, which takes two passes to be accurate. A row that adds nothing becomes zeros."""
    zeros = full(np.float32(0), 1, WIDE)
    for i in range(len(vectors)):
        own = vectors[i]
        before = _dot(own, own, zeros)
        for _ in range(passes):
            for earlier in range(i):
                overlap = _dot(own, vectors[earlier], zeros)
                for j in range(0, own.size, LANES):
                    store(own, j, fma(load(vectors[earlier], j, LANES), -overlap, load(own, j, LANES)))
        after = _dot(own, own, zeros)
        scale = 1 / math.sqrt(after) if after > 1e-11 * before + 1e-30 else 0.0
        for j in range(0, own.size, LANES):
            store(own, j, load(own, j, LANES) * scale)


@jit
def orthogonality_error(vectors: np.ndarray) -> float:
    """How far the rows that are not zeros are from orthonormal.

    By Gershgorin's theorem, the matrix of their products has its eigenvalues within this of 1. So the squares
    of a vector's coordinates sum to within this fraction of the squared length of its part in their span.
    """
    largest = 0.0
    for i in range(len(vectors)):
        total = 0.0
        for j in range(len(vectors)):
            product = _dot(vectors[i], vectors[j], full(0.0, 1, WIDE))
            total += abs(product - 1 if i == j and product else product)
        largest = greatest(largest, total)
    return largest + 2.0**-24


class Residual(NamedTuple):
    """What `complete` needs. Both errors are fractions of a vector's length, or of its square."""

    usual: float  # up to this, the length of the part outside the span counts as 0
    rounding: float  # the error in the coordinates
    square_error: float  # the error in the square of that length


@jit
def complete(residual: Residual, coordinates: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    """Copy the coordinates to `out`, with one more for the rest of the vector. Lengths become errors.

    Outside the span, two vectors are at least as far apart as their lengths there differ, and as the
    amounts by which those exceed `usual` do. That keeps an outlier away from the rows near the subspace.
    """
    for i in range(len(out)):
        own, length = out[i], np.float64(lengths[i])
        for j in range(0, own.size, LANES):
            store(own, j, load(coordinates[i], j, LANES))
        square = greatest(length * length - _dot(own, own, full(np.float32(0), 1, WIDE)), 0.0)
        square_error = residual.square_error * length * length
        low = greatest(math.sqrt(greatest(square - square_error, 0.0)) - residual.usual, 0.0)
        high = greatest(math.sqrt(square + square_error) - residual.usual, 0.0)
        if length < np.inf:
            own[own.size - 1] = (low + high) / 2
            lengths[i] = residual.rounding * length + (high - low) / 2
