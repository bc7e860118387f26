"""The indexes under test, and the comparison of their answers with a full table of distances.

The table is `pairwise_distances`, which filters nothing. kernels/test_distance holds it to `naive`.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.indexes.scan import routes
from fastknn.indexes.trees import tree
from fastknn.kernels.scan.filters import WORD
from fastknn.runtime.buffers import frozen
from tests import hard, naive
from tests.gpu.support import on_device

MANY_CYCLES = 1e12  # so that a search takes threads


def requesting(index, **fields):
    """The index, which from now on takes routes with these fields."""
    index.snapshot = index.snapshot.requesting(**fields)
    return index


def short_stage(kind, **fields):
    """One in which a few hundred rows span blocks and segments."""
    return routes.Stage(kind, 2 * WORD, 4 * WORD, cycles=MANY_CYCLES, **fields)


def through(index, *kinds, **fields):
    """The scan, which from now on goes through these quantised filters, and then the one in place."""
    stages = [short_stage(kind, **fields) for kind in kinds]
    return requesting(index, stages=(*stages, short_stage(index.snapshot.metric.in_place)))


def one_type(data, metric):
    """A scan compiles for each stored type, though a filter reads only its codes. One metric tries all."""
    return data if metric == "euclidean" or not isinstance(data, np.ndarray) else data.astype(np.float64)


def quantised(data, metric="euclidean", **options):
    index = fk.BruteForce(one_type(data, metric), metric, **options)
    return through(index, *routes.quantised_filters(index.snapshot.metric), saving=100.0)


def in_place(*arguments, **options):
    return through(fk.BruteForce(*arguments, **options))


def streamed(*arguments, **options):
    return requesting(fk.BruteForce(*arguments, **options), streamed=100)


# A tree's walk compiles for each metric, stored type and kind of query, which takes seconds each time. So by
# default the shared tests use a few metrics and float64 leaves, and trees/ covers the rest.
EVERY_TREE = "FASTKNN_EVERY_TREE" in os.environ


@contextlib.contextmanager
def float64_leaves():
    build = tree.build

    def widened(geometry, rows, *args):
        return build(geometry, rows if EVERY_TREE else frozen(rows.astype(np.float64)), *args)

    with mock.patch.object(tree, "build", widened):
        yield


def on_the_host():
    """A setting for trees, of which only kernels/test_trees runs on other instruction sets."""
    if "NUMBA_CPU_NAME" in os.environ and not EVERY_TREE:
        pytest.skip("kernels/test_trees stands for the trees on this instruction set")
    return float64_leaves()


def boxes_accept(options):
    served = options["metric"] not in ("cosine", "hamming", "haversine")
    return served and (EVERY_TREE or options["metric"] not in ("sqeuclidean", *_UNUSUAL))


def balls_accept(options):
    p = options.get("p")
    served = options["metric"] != "sqeuclidean" and not (isinstance(p, float) and 1e-9 < p < 1)
    return served and (EVERY_TREE or options["metric"] not in ("hamming", *_UNUSUAL))


_UNUSUAL = "manhattan", "cityblock", "chebyshev"


class Kind(NamedTuple):
    """A way to build an index. `accepts` takes a metric's options, and `setting` surrounds each test."""

    build: Callable
    accepts: Callable = lambda options: True
    setting: Callable = contextlib.nullcontext


# One line here puts an index through test_contract and test_hard_data. A `setting` may skip the test.
KINDS = {
    "auto": Kind(fk.build_index, setting=on_the_host),
    "brute": Kind(fk.BruteForce),
    "cuda": Kind(functools.partial(fk.BruteForce, device="cuda"), setting=on_device),
    "quantised": Kind(quantised),
    "in place": Kind(in_place),
    "streamed": Kind(streamed),
    "kd": Kind(fk.KDTree, boxes_accept, on_the_host),
    "ball": Kind(fk.BallTree, balls_accept, on_the_host),
}


def table(queries, data, options):
    """The exact distances, or None if one is too large for float64."""
    try:
        return fk.pairwise_distances(queries, data, **options)
    except ValueError as error:
        assert "too large for float64" in str(error)
        return None


def assert_same(found, expected):
    assert_array_equal(found[1], expected[1], strict=True)
    assert_array_equal(found[0], expected[0], strict=True)


def check_nearest(index, queries, distances, k, mask=None):
    assert_same(index.query(queries, k, mask=mask), naive.nearest(distances, k, mask, queries is None))


def check_within(index, queries, distances, radii, mask=None):
    expected = naive.within(distances, radii, mask, queries is None)
    indices, found = index.query_radius(queries, radii, return_distance=True, mask=mask)
    assert [row.tolist() for row in indices] == [row.tolist() for row in expected]
    for q, row in enumerate(expected):
        assert_array_equal(found[q], distances[q, row])


each_metric = pytest.mark.parametrize("options", hard.METRICS.values(), ids=hard.METRICS)
