"""How near each main kernel runs to this CPU's peak, on one thread.

    python -m asv_benchmarks.peak

A peak is measured, not looked up: it is the rate of a loop that does nothing but the kernel's own arithmetic,
on independent registers. A kernel's rate counts only useful work, over the time of the whole call.
"""

import dataclasses
import functools
import time
from collections.abc import Callable

import numpy as np

import fastknn as fk
from fastknn.kernels.scan import projection
from fastknn.kernels.trees import LEAF
from fastknn.runtime import cpu, packed
from fastknn.runtime.buffers import aligned
from fastknn.runtime.jit import inline, uncached
from fastknn.runtime.memory import load, store
from fastknn.runtime.simd import fma, minimum

from . import calls, compare, data, registry, series_data

ITERATIONS, CHAINS = 10**6, 12  # enough registers at once to hide the latency of any instruction here


def seconds(call):
    """The least CPU time of a call, after one that may compile."""
    call()
    times = []
    while len(times) < 3 or sum(times) < 0.2:
        start = time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return min(times)


@functools.cache
def spinning(step, dtype):
    """Lanes a second of `total = step(total, a, b)`, where each chain has a `total` of its own."""
    lanes = cpu.REGISTER_BYTES // np.dtype(dtype).itemsize
    third, step = CHAINS // 3 * lanes, inline(step)

    @uncached
    def spin(values):
        x, y, z = load(values, 0, third), load(values, third, third), load(values, 2 * third, third)
        a, b = load(values, 0, 1), load(values, 1, 1)
        for _ in range(ITERATIONS):
            x, y, z = step(x, a, b), step(y, a, b), step(z, a, b)
        store(values, 0, x), store(values, third, y), store(values, 2 * third, z)

    return ITERATIONS * CHAINS * lanes / seconds(lambda: spin(np.full(3 * third, 0.5).astype(dtype)))


def _dot(total, a, b):
    return packed.dot(total, a, b)


def _gaps(total, a, b):
    return total + packed.sum_gaps(total, a)


def _fused(total, a, b):
    return fma(total, a, b)


def _subtract_and_fuse(total, a, b):
    return fma(total - a, a, b)


def _exact(total, a, b):
    return (total - a) * a * b + b


def _cell(total, a, b):
    return fma(total - a, total - a, b) + minimum(minimum(total, a), b)


def _bytes_multiplied():
    if not cpu.DOT:
        raise registry.Unavailable("this CPU has no 8-bit products")
    return 4 * spinning(_dot, np.int32)


def _byte_gaps():
    if not cpu.HAS_BYTE_GAPS:
        raise registry.Unavailable("this CPU has no sums of byte differences")
    return 8 * spinning(_gaps, np.int64)


def _memory():
    values = np.ones(data.scaled(2**26), np.float32)
    return values.nbytes / seconds(values.view(np.int32).max)


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    unit: str  # what is counted, which also names the resource that bounds the kernel
    peak: Callable  # () -> units a second
    prepare: Callable  # () -> (call, the units of useful work in it)

    def rates(self):
        peak, (call, units) = self.peak(), self.prepare()
        return units / seconds(call), peak


def _scan(width, metric="euclidean"):
    rows, queries = data.gaussian(width, 100_000, 500)
    return functools.partial(fk.BruteForce(rows, metric, n_jobs=1).query, queries, 10), rows.size * len(
        queries
    )


def _in_place(width, rows, count):
    rows, queries = data.gaussian(width, rows, count)
    call = functools.partial(fk.search, rows, queries, 10, algorithm="brute", n_jobs=1)
    return call, rows.nbytes if count == 1 else rows.size * len(queries)


def _table(width):
    rows, queries = data.gaussian(width, 2000, 500, np.float64)
    return functools.partial(fk.pairwise_distances, queries, rows, n_jobs=1), rows.size * len(queries)


def _projection():
    a, b, out = (aligned(shape, np.float32) for shape in [(384, 784), (784, 128), (384, 128)])
    a.fill(1)
    b.fill(1)
    return functools.partial(projection.multiply, a, b, out), a.size * b.shape[1]


def _walk(width):
    """A node counts as a leaf, though it has less arithmetic, so this flatters the walk."""
    rows, queries = data.uniform(width, 100_000, 20_000 // width)
    tree = fk.KDTree(rows, n_jobs=1)
    return functools.partial(tree.query, queries, 10), tree.count_reads(queries, 10) * queries.size * LEAF


def _warped_table(length):
    series = series_data.walks(64, length)
    return functools.partial(fk.dtw_matrix, series, series, n_jobs=1), series.size**2


def _warped_noise():
    """Bounds rule out little of it, and cells that are skipped do not count."""
    rows, queries = data.gaussian(256, 200, 50)
    call = functools.partial(fk.DTWIndex(rows, n_jobs=1).query, queries)
    return call, calls.counted(call)[1]["DTW cells"]


def _warped_pair(length):
    return functools.partial(fk.dtw, *series_data.walks(2, length)), length**2


_FUSED, _SQUARED = (functools.partial(spinning, step, np.float32) for step in (_fused, _subtract_and_fuse))
_EXACT = functools.partial(spinning, _exact, np.float64)
_CELLS, _EXACT_CELLS = (functools.partial(spinning, _cell, dtype) for dtype in (np.float32, np.float64))

KERNELS = [
    *(
        Kernel(
            f"Euclidean 8-bit filter, {width} columns",
            "8-bit products",
            _bytes_multiplied,
            functools.partial(_scan, width),
        )
        for width in (16, 128, 784)
    ),
    Kernel(
        "Manhattan 8-bit filter, 256 columns",
        "8-bit differences",
        _byte_gaps,
        lambda: _scan(256, "manhattan"),
    ),
    Kernel(
        "In-place filter, 32 queries, 128 columns",
        "float32 squared differences",
        _SQUARED,
        lambda: _in_place(128, 5000, 32),
    ),
    Kernel(
        "In-place filter, one query, 256 MB", "bytes from memory", _memory, lambda: _in_place(128, 2**19, 1)
    ),
    Kernel("Projection, 784 columns to 128", "float32 products", _FUSED, _projection),
    Kernel(
        "Exact distances, a table of 64 columns", "float64 squared differences", _EXACT, lambda: _table(64)
    ),
    Kernel(
        "Exact distances, a table of 512 columns", "float64 squared differences", _EXACT, lambda: _table(512)
    ),
    Kernel("Tree walk, 3 columns", "float64 squared differences", _EXACT, lambda: _walk(3)),
    Kernel("Tree walk, 8 columns", "float64 squared differences", _EXACT, lambda: _walk(8)),
    Kernel("DTW cascade, noise of length 256", "float32 cells", _CELLS, _warped_noise),
    Kernel("SIMD DTW, a table of length 128", "float64 cells", _EXACT_CELLS, lambda: _warped_table(128)),
    Kernel(
        "DTW diagonals, a pair of length 2,000", "float64 cells", _EXACT_CELLS, lambda: _warped_pair(2000)
    ),
]

HEAD = "Kernel", "Counted", "Billions a second", "Peak", "Share of peak"


def cells(kernel, rate, peak):
    return (
        kernel.name,
        kernel.unit,
        compare.digits(rate / 1e9),
        compare.digits(peak / 1e9),
        f"{rate / peak:.0%}",
    )


def main():
    compare.print_head(*HEAD)
    for kernel in KERNELS:
        try:
            compare.print_row(*cells(kernel, *kernel.rates()))
        except registry.Unavailable as error:
            compare.print_row(kernel.name, f"not measured: {error}")


if __name__ == "__main__":
    main()
