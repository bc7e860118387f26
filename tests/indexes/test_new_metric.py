"""The recipe for a new metric in docs/architecture.md: it scans exactly, without borrowed bounds."""

import numpy as np
import pytest

import fastknn as fk
from fastknn.indexes import metric
from fastknn.indexes.special import choose
from fastknn.kernels.distance import Referee
from fastknn.runtime.jit import methods
from fastknn.runtime.simd import minimum
from tests import naive
from tests.indexes.support import assert_same


@methods
class Clipped(Referee):
    def add(self, total, a, b, weight):
        return total + weight * minimum(abs(a - b), 1.0)


@pytest.mark.parametrize(("rows", "width", "count"), [(50, 3, 2), (20_000, 2, 400), (5000, 16, 100)])
def test_a_new_metric_loses_no_neighbour(monkeypatch, rows, width, count):
    monkeypatch.setitem(metric._REFEREES, "clipped", Clipped)
    monkeypatch.setitem(metric._ORDERS, "clipped", 1.0)
    monkeypatch.setattr(choose, "NAMES", (*choose.NAMES, "clipped"))
    data, queries = np.split(np.random.default_rng(0).integers(2000, size=(rows + count, width)) / 4, [rows])
    distances = np.minimum(abs(queries[:, None] - data), 1).sum(axis=2)
    assert_same(fk.search(data, queries, 3, metric="clipped"), naive.nearest(distances, 3))
    with pytest.raises(ValueError, match="clipped"):
        fk.KDTree(data, "clipped")
