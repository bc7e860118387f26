"""Scanning cluster by cluster: it loses no neighbour whatever the centres, and is not taken in vain."""

import contextlib
import threading
import time
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given

import fastknn as fk
from fastknn.indexes.metric import resolve
from fastknn.indexes.scan import clusters, gathering, planner
from fastknn.indexes.scan.scanning import Scan
from fastknn.inputs import checks
from fastknn.runtime import threads
from fastknn.runtime.buffers import frozen
from tests import hard
from tests.indexes.support import check_nearest, each_metric, table


@contextlib.contextmanager
def around(count, strays):
    """Send every search through clusters about the first rows, whether or not the rows have any."""

    def plan(self, rows, queries, k, mask, n_jobs, check=None):
        found = clusters.Clusters.around(self._metric, rows, rows[:count], strays, n_jobs)
        return found.plan(lambda *parts: self._plan_part(k, *parts), queries, mask, n_jobs)

    with (
        mock.patch.object(planner.Planner, "plan", plan),
        mock.patch.object(fk.BruteForce, "_nearest_at_once", lambda *_: None),
        mock.patch.object(gathering, "PIECE_BYTES", 2**14),
        mock.patch.object(clusters, "BATCH", 13),
    ):
        yield


@each_metric
@given(name=hard.names, seed=hard.seeds, width=hard.widths)
def test_no_neighbour_is_lost_whatever_the_centres(options, name, seed, width):
    rng = np.random.default_rng(seed)
    data, queries = hard.draw(name, seed, 200, width if rng.random() < 0.5 else 2, 20)
    options, own = hard.weighted(options, seed, data.shape[1]), rng.random() < 0.1
    mask = None if rng.random() < 0.6 else rng.permutation(200) < 90
    distances = table(data if own else queries, data, options)
    assume(distances is not None)
    with around(rng.integers(1, 15), rng.choice([np.inf, 1.0])):
        index = fk.BruteForce(data, **options)
        check_nearest(index, None if own else queries, distances, rng.choice([1, 4, 60]), mask)


def test_visits_together_keep_to_n_jobs(monkeypatch):
    threads.each(lambda _: None, range(4), 4)  # the pool now has more threads than the search may use
    working, peaks, start = set(), [], Scan.__init__

    def slowly(*args):
        working.add(threading.get_ident())
        time.sleep(0.005)
        peaks.append(len(working))
        working.remove(threading.get_ident())
        start(*args)

    monkeypatch.setattr(threads, "WAKING", 1)
    monkeypatch.setattr(Scan, "__init__", slowly)
    data, queries = hard.draw("gaussian", 0, 200, 2, 26)
    with around(4, np.inf):
        fk.BruteForce(data, n_jobs=2).query(queries)
    assert max(peaks) == 2


def blobs(apart):
    rng = np.random.default_rng(0)
    rows = (
        rng.standard_normal((30_600, 48)) + apart * rng.standard_normal((5, 48))[rng.integers(5, size=30_600)]
    )
    rows[5::3000] *= 50
    return rows[600:].astype(np.float32), rows[:600]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_query_visits_its_own_cluster_and_the_strays(metric, monkeypatch):
    monkeypatch.setattr(clusters, "VISITING", 0)
    monkeypatch.setattr(clusters, "study_cost", lambda metric: 0)
    (data, queries), part = blobs(100), planner.Planner._plan_part
    with mock.patch.object(planner.Planner, "_plan_part", autospec=True, side_effect=part) as parts:
        check_nearest(fk.BruteForce(data, metric), queries, table(queries, data, {"metric": metric}), 3)
    assert (
        0 < sum(len(call.args[2]) * len(call.args[3]) for call in parts.call_args_list) < 0.3 * 600 * 30_000
    )


def test_numpy_error_settings_do_not_matter(monkeypatch):
    monkeypatch.setattr(clusters, "VISITING", 0)
    monkeypatch.setattr(clusters, "study_cost", lambda metric: 0)
    data, queries = (rows[:5000, :8].astype(float) * 1e-320 for rows in blobs(100))
    distances = table(queries, data, {})
    with np.errstate(all="raise"):
        check_nearest(fk.BruteForce(data), queries, distances, 2)
        with around(5, np.inf):
            check_nearest(fk.BruteForce(data), queries[:9], distances[:9], 2)


def test_rows_in_one_cloud_are_turned_down():
    data = frozen(checks.vectors(blobs(0)[0], "data"))
    whole = planner.ladder(resolve("euclidean", 48), data)[0]
    with mock.patch.object(clusters, "_spread_centres", side_effect=AssertionError):
        assert clusters.find(whole, data, 10**6, 3, 1) is None
