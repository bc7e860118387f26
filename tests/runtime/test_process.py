"""Importing, and how much gets compiled and allocated."""

import tracemalloc

import numpy as np
import pytest

import fastknn as fk
from fastknn.indexes.scan.routes import quantised_filters
from fastknn.kernels import distance
from fastknn.kernels.scan import encode, task
from tests import hard
from tests.indexes.support import quantised


def test_imports_wait_until_they_are_needed(run):
    code = """
        import sys, fastknn as fk
        print([name for name in ("numpy", "numba", "sklearn") if name in sys.modules])
        fk.search([[1]], [[2]])
        print([name for name in ("sklearn", "tqdm") if name in sys.modules])
    """
    assert run(code) == "[]\n[]"


def test_public_names():
    assert set(fk.__all__) <= set(dir(fk))
    assert all(getattr(fk, name).__doc__ for name in fk.__all__)
    assert not hasattr(fk, "serach")


def test_options_and_array_layouts_compile_nothing_new():
    data = hard.draw("gaussian", 0, 400, 16, 1)[0]
    for dtype in (np.int16, ">f8"):
        for rows in (data.astype(dtype), np.asfortranarray(data, dtype)[::2]):
            index = quantised(rows, w=np.arange(16) + 1, copy=False, n_jobs=2)
            index.query(rows[:1], np.int8(3), mask=np.arange(len(rows)) > 9)
            index.query_radius(None, 1, True, sort_results=True)
            index.add(rows).query()
            fk.pairwise_distances(rows)
    metric = index.snapshot.metric
    kinds = {metric.Compiled, *quantised_filters(metric)}

    def signatures(kernel, count):
        classes = [
            {getattr(kind, "instance_class", None) for kind in own[:count]} for own in kernel.signatures
        ]
        return sum(own <= kinds for own in classes)

    # For three stored types, two filters and two kinds of result set.
    assert signatures(distance.measure, 1) <= 3
    assert 2 <= signatures(encode.encode_rows, 1) <= 3 * 2
    assert 4 <= signatures(task.scan, 2) <= 3 * 2 * 2


@pytest.mark.parametrize("name", ["float32", "pixels", "one_ulp_apart"])
def test_no_table_of_queries_by_rows_is_made(name):
    data, queries = hard.draw(name, 0, 100_000, 16, 1000)
    fk.search(data, queries[:100], 5)  # compiling allocates too
    tracemalloc.start()
    try:
        fk.BruteForce(data, n_jobs=2).query(queries, 5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * data.nbytes + 30e6 < len(data) * len(queries)
