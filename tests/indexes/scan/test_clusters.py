"""Scanning cluster by cluster: it loses no neighbour whatever the centres, and is not taken in vain."""

import threading
import time
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given

import fastknn as fk
from fastknn.indexes.scan import clusters
from fastknn.indexes.scan.snapshot import Scan
from fastknn.runtime import threads
from fastknn.runtime.buffers import frozen
from fastknn.searching.storage import Rows
from tests import hard, naive
from tests.indexes.support import assert_same, check_nearest, each_metric, quantised, requesting, table
from tests.kernels.support import metric_of


class Around(Scan):
    """Searches clusters about its first rows, whether or not the rows have any."""

    def plan(self, queries, k, mask, n_jobs):
        rows = self.rows.array
        found = clusters.Clusters.around(self.metric, rows, rows[: self.centres], self.far, n_jobs)
        plan = found.plan(self.gather, queries, k, mask, n_jobs)
        plan.chunk = 13
        return plan

    def gather(self, indices, queries):
        return Scan(self.metric, Rows(frozen(self.rows.array[indices])))


def around(index, centres, far=np.inf):
    index.snapshot = Around(index.snapshot.metric, index.snapshot.rows)
    index.snapshot.centres, index.snapshot.far = centres, far
    return index


@each_metric
@given(name=hard.names, seed=hard.seeds, width=hard.widths)
def test_no_neighbour_is_lost_whatever_the_centres(options, name, seed, width):
    rng = np.random.default_rng(seed)
    data, queries = hard.draw(name, seed, 200, width if rng.random() < 0.5 else 2, 20)
    options, own = hard.weighted(options, seed, data.shape[1]), rng.random() < 0.1
    mask = None if rng.random() < 0.6 else rng.permutation(200) < 90
    distances = table(data if own else queries, data, options)
    assume(distances is not None)
    index = around(fk.BruteForce(data, **options), rng.integers(1, 15), rng.choice([np.inf, 1.0]))
    check_nearest(index, None if own else queries, distances, rng.choice([1, 4, 60]), mask)


def test_visits_together_keep_to_n_jobs():
    threads.each(lambda _: None, range(4), 4)  # the pool now has more threads than the search may use
    data, queries = hard.draw("gaussian", 0, 200, 2, 13)
    index, working, peaks = around(fk.BruteForce(data, n_jobs=2), 4), set(), []

    def slowly(*args):
        working.add(threading.get_ident())
        time.sleep(0.05)
        peaks.append(len(working))
        working.remove(threading.get_ident())
        return Around.gather(index.snapshot, *args)

    index.snapshot.gather = slowly
    index.query(queries)
    assert max(peaks) == 2


def blobs(apart):
    rng = np.random.default_rng(0)
    rows = (
        rng.standard_normal((32_000, 48)) + apart * rng.standard_normal((5, 48))[rng.integers(5, size=32_000)]
    )
    rows[5::3000] *= 50
    return rows[2000:].astype(np.float32), rows[:2000]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_query_visits_its_own_cluster_and_the_outliers(metric):
    data, queries = blobs(100)
    with mock.patch.object(Scan, "_gathered", autospec=True, side_effect=Scan._gathered) as gathered:
        distances, indices = fk.BruteForce(data, metric).query(queries, 3)
    pairs = sum(len(call.args[1]) * call.args[2] for call in gathered.call_args_list)
    assert 0 < pairs < 0.3 * len(queries) * len(data)
    expected = naive.nearest(table(queries[:300], data, {"metric": metric}), 3)
    assert_same((distances[:300], indices[:300]), expected)


def test_numpy_error_settings_do_not_matter():
    data, queries = (rows[:5000, :8].astype(float) * 1e-320 for rows in blobs(100))
    distances = table(queries[:9], data, {})
    with np.errstate(all="raise"):
        check_nearest(requesting(quantised(data), clusters=True), queries[:9], distances, 2)
        check_nearest(around(fk.BruteForce(data), 5), queries[:9], distances, 2)


def test_rows_in_one_cloud_are_turned_down():
    with mock.patch.object(clusters, "_spread_centres", side_effect=AssertionError):
        assert clusters.find(metric_of({}, 48), frozen(blobs(0)[0]), 10**6, 3, 1) is None
