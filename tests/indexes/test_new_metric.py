"""A vector metric is one class and one line in the registry, and then reaches every interface."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn import metrics
from fastknn.metrics.vector import VectorMetric
from fastknn.runtime.simd import minimum
from tests import naive
from tests.indexes.support import assert_same, check_nearest, check_within


class Clipped(VectorMetric):
    """sum(w * min(|a - b|, 1))"""

    name, trees = "clipped", ("kd_tree", "ball_tree")

    def add(self, total, a, b, weight):
        return total + weight * minimum(abs(a - b), 1.0)


@pytest.fixture(autouse=True, scope="module")
def registered():
    tables = metrics.KINDS, metrics.VALID_METRICS
    before = copy.deepcopy(tables)
    metrics.register(Clipped)
    yield
    for table, entries in zip(tables, before, strict=True):
        table.clear()
        table.update(entries)


def draw(rows, width, count, w=1):
    data, queries = np.split(np.random.default_rng(0).integers(200, size=(rows + count, width)) / 4, [rows])
    return data, queries, (w * np.minimum(abs(queries[:, None] - data), 1)).sum(axis=2)


@pytest.mark.parametrize("build", [fk.BruteForce, fk.KDTree, fk.BallTree, fk.build_index])
@pytest.mark.parametrize("shape", [(50, 3, 2), (20_000, 2, 200), (5000, 16, 100)])
def test_every_index(build, shape):
    data, queries, distances = draw(*shape)
    check_nearest(pickle.loads(pickle.dumps(build(data, "clipped"))), queries, distances, 3)


def test_radii_tables_and_weights():
    w = np.array([2, 0, 0.5])
    data, queries, distances = draw(500, 3, 20, w)
    check_within(fk.BruteForce(data, "clipped", w=w), queries, distances, 1.5)
    assert_array_equal(fk.pairwise_distances(queries, data, "clipped", w=w), distances)


def test_estimators():
    data, queries, distances = draw(500, 3, 20)
    assert all("clipped" in names for names in fk.VALID_METRICS.values())
    model = fk.NearestNeighbors(n_neighbors=3, metric="clipped", algorithm="kd_tree").fit(data)
    assert type(model.index_) is fk.KDTree
    assert_same(model.kneighbors(queries), naive.nearest(distances, 3))


def test_dask():
    arrays = pytest.importorskip("dask.array")
    data, queries, distances = draw(500, 3, 20)
    found = fk.distributed.search(arrays.from_array(data, (200, 3)), queries, 3, metric="clipped")
    assert_same([np.asarray(part) for part in found], naive.nearest(distances, 3))
