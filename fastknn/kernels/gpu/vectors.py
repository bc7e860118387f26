"""The quantised filters, on the device: encoding, a table of scores, and selection from it.

Row r belongs to group r % groups, and group g to rival g % rivals. One pass over the table finds each group's
least lower bound and each rival's least upper bound. The k-th least of those gives a threshold, and only
the groups within it are read again.

`numbers` holds the errors, steps and norms of `encode.Codes` as three rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from ...runtime.gpu import Array, Kernel, function
from ..scan import encode as encoding
from ..scan import quantised
from ..scan.quantised import Quantised
from .scalars import Float32, maximum, minimum, on_device

TILE = 8  # queries that share a thread, and so each load of a row
ROWS = 4  # rows that share a thread in a table of differences
INFINITY = np.float32(np.inf)

_product_error, _error_bound = on_device(quantised.product_error), on_device(encoding.error_bound)


class Kernels(NamedTuple):
    encode: Kernel
    differences: Kernel
    bound_groups: Kernel
    collect: Kernel


_compiled: dict[type, Kernels] = {}


class Limits(NamedTuple):
    """The scalars of `encode.Affine`."""

    unit: bool
    limit: float


@function
def _transformed(value: float, scale: float, centre: float, factor: float) -> Float32:
    return np.float32((np.float64(value) * scale - centre) * factor)


@function
def _scale_and_peak(limits: Limits, vector: Array, centre: Array, factors: Array) -> tuple[float, float]:
    scale, peak = 1.0, np.float32(0)
    if limits.unit:
        total = 0.0
        for j in range(vector.size):
            total += np.float64(vector[j]) * np.float64(vector[j])
        scale = 1 / math.sqrt(total) if encoding.SHORTEST**2 < total < encoding.SHORTEST**-2 else math.nan
    for j in range(vector.size):
        peak = maximum(peak, minimum(abs(_transformed(vector[j], scale, centre[j], factors[j])), INFINITY))
    return scale, np.float64(peak)


@function
def _from_product(entry: int, step: float, norm: float, own_step: float, own_norm: float) -> Float32:
    return np.float32(entry) * step * (np.float32(-2) * own_step) + (norm + own_norm)


@function
def _from_sum(entry: float, step: float, norm: float, own_step: float, own_norm: float) -> Float32:
    return entry


def kernels_for(filter: Quantised) -> Kernels:
    if type(filter) not in _compiled:
        _compiled[type(filter)] = _kernels(type(filter))
    return _compiled[type(filter)]


def _kernels(kind: type[Quantised]) -> Kernels:
    step, finish, root, transform_error = map(
        on_device, (kind.step, kind.finish, kind.root, kind.transform_error)
    )
    products = kind is quantised.Int8Euclidean
    entry_type, score = (np.int32, _from_product) if products else (np.float32, _from_sum)

    @cuda.jit
    def encode(
        filter: Quantised,
        limits: Limits,
        centre: Array,
        factors: Array,
        vectors: Array,
        words: Array,
        numbers: Array,
    ) -> None:
        """`words` is [vector][column] and starts as zeros, as `numbers` does."""
        for i in range(cuda.grid(1), vectors.shape[0], cuda.gridsize(1)):
            scale, peak = _scale_and_peak(limits, vectors[i], centre, factors)
            error = transform_error(filter, peak)
            if peak <= limits.limit:
                unit, squares, errors = np.float32((peak + encoding.TINY) / 127), 0.0, 0.0
                for j in range(vectors.shape[1]):
                    value = _transformed(vectors[i, j], scale, centre[j], factors[j])
                    code = round(value / unit) if products else value
                    words[i, j] = code
                    squares += (np.float64(code) * unit) ** 2
                    errors += (value - np.float64(code) * unit) ** 2
                if products:
                    numbers[1, i], numbers[2, i], error = unit, squares, _product_error(errors, squares)
            numbers[0, i] = _error_bound(filter, peak if peak <= limits.limit else peak * np.inf, error)

    @cuda.jit
    def differences(filter: Quantised, rows: Array, queries: Array, table: Array) -> None:
        """Fill table[query][row] from words laid out as [column][vector]."""
        across = rows.shape[1] // ROWS
        totals, own = cuda.local.array((TILE, ROWS), np.float32), cuda.local.array(ROWS, np.float32)
        for item in range(cuda.grid(1), across * (queries.shape[1] // TILE), cuda.gridsize(1)):
            q, r = item // across * TILE, item % across
            for t in range(TILE):
                for i in range(ROWS):
                    totals[t, i] = 0
            for j in range(rows.shape[0]):
                for i in range(ROWS):
                    own[i] = rows[j, r + i * across]
                for t in range(TILE):
                    for i in range(ROWS):
                        totals[t, i] = step(filter, totals[t, i], queries[j, q + t], own[i])
            for t in range(TILE):
                for i in range(ROWS):
                    table[q + t, r + i * across] = finish(filter, totals[t, i], 0, 0, 0)

    @cuda.jit
    def bound_groups(
        filter: Quantised, table: Array, rows: Array, queries: Array, lowers: Array, uppers: Array
    ) -> None:
        """For each query: the least A - e(row) of each group, and the least A + e(row) of each rival."""
        groups = lowers.shape[1]
        own, least = cuda.local.array((2, TILE), np.float32), cuda.local.array((2, TILE), np.float32)
        entries = cuda.local.array(TILE, entry_type)
        for item in range(cuda.grid(1), groups * (table.shape[0] // TILE), cuda.gridsize(1)):
            q, group = item // groups * TILE, item % groups
            for t in range(TILE):
                own[0, t], own[1, t] = queries[1, q + t], queries[2, q + t]
                least[0, t] = least[1, t] = INFINITY
            for r in range(group, table.shape[1], groups):
                error, row_step, norm = rows[0, r], rows[1, r], rows[2, r]
                for t in range(TILE):
                    entries[t] = table[q + t, r]
                for t in range(TILE):
                    a = root(filter, score(entries[t], row_step, norm, own[0, t], own[1, t]))
                    least[0, t] = minimum(a - error, least[0, t])
                    least[1, t] = minimum(a + error, least[1, t])
            rival = group % uppers.shape[1]
            for t in range(TILE):
                lowers[q + t, group] = least[0, t]
                if least[1, t] < uppers[q + t, rival]:
                    cuda.atomic.min(uppers, (q + t, rival), least[1, t])

    @cuda.jit
    def collect(
        filter: Quantised,
        table: Array,
        rows: Array,
        queries: Array,
        thresholds: Array,
        live: Array,
        passed: Array,
        groups: int,
    ) -> None:
        """For each pair (query, group) in `live`, mark the members of the group that pass."""
        members = passed.shape[1]
        for item in range(cuda.grid(1), passed.size, cuda.gridsize(1)):
            pair, member = item // members, item % members
            q, r = live[pair] // groups, live[pair] % groups + member * groups
            passed[pair, member] = r < table.shape[1] and (
                root(filter, score(table[q, r], rows[1, r], rows[2, r], queries[1, q], queries[2, q]))
                - rows[0, r]
                <= thresholds[q]
            )

    return Kernels(encode, differences, bound_groups, collect)
