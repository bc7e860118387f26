"""The filter cascade: each stage runs, rules rows out, is left when it fails, and is never wrong."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given

import fastknn as fk
from fastknn.indexes.scan import routes, stages
from fastknn.indexes.scan.quantiser import Quantiser
from fastknn.runtime import limits, work
from tests import hard
from tests.indexes.support import (
    check_nearest,
    check_within,
    in_place,
    one_type,
    quantised,
    requesting,
    table,
    through,
)
from tests.kernels.support import each_quantised, metric_of


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@contextlib.contextmanager
def watched():
    """Records the rows that each kind of filter was run over, for each chunk of queries."""
    rows, run = {}, stages.Runner.run

    def recorded(runner, *arguments):
        start, stop = arguments[3].start, run(runner, *arguments)
        if stop > start:
            rows.setdefault(type(runner._filter), []).append(range(start, stop))
        return stop

    with mock.patch.object(stages.Runner, "run", recorded):
        yield rows


@each_quantised
@given(name=hard.names, seed=hard.seeds, width=hard.widths)
def test_a_filter_loses_no_neighbour(kind, options, name, seed, width):
    rng = np.random.default_rng(seed)
    data, queries = hard.draw(name, seed, rng.integers(100, 2500), width, rng.integers(7, 40))
    options, k = hard.weighted(options, seed, width), rng.choice([1, 3, 10, 40])
    mask = None if rng.random() < 0.6 else rng.permutation(len(data)) < rng.integers(80, len(data))
    distances = table(queries, data, options)
    assume(distances is not None)
    index = through(fk.BruteForce(one_type(data, options["metric"]), **options), kind)
    with watched() as seen:
        check_nearest(index, queries, distances, k, mask)
        check_within(index, queries, distances, np.sort(distances)[:, k], mask)
    assert list(seen) == [kind]


@each_quantised
def test_a_filter_rules_out_most_rows_over_several_segments(kind, options):
    data, queries = hard.draw("pixels" if options["metric"] == "hamming" else "gaussian", 0, 6000, 16, 50)
    data, distances = data.astype(np.float64), table(queries, data, options)
    with work.counted() as counts:
        check_nearest(through(fk.BruteForce(data, n_jobs=1, **options), kind), queries, distances, 3)
    assert counts["exact distances"] < distances.size / 10


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev", "p=3"])
@pytest.mark.parametrize("name", ["gaussian", "offset", "one_outlier", "constant_columns"])
def test_an_ordinary_search_stays_in_the_first_stage(metric, name):
    if (metric, name) in [("cosine", "offset"), ("cosine", "constant_columns")]:
        pytest.skip("these rows are parallel to within the exact distance's own rounding")
    (data, queries), options = hard.draw(name, 0, 20_000, 32, 200), hard.METRICS[metric]
    with watched() as seen, work.counted() as counts:
        fk.search(data, queries, 3, algorithm="brute", **options)
    assert list(seen) == routes.quantised_filters(metric_of(options, 32))[:1]
    assert counts["exact distances"] < len(queries) * len(data) / 50


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_a_filter_that_fails_hands_over_to_the_next(metric):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((30_000, 64)) + rng.choice([-1e3, 1e3], (30_000, 1))  # too fine for bytes
    queries, index = data[:60] + 0.1, fk.BruteForce(data, metric, n_jobs=1)
    kinds, distances = (
        routes.quantised_filters(index.snapshot.metric),
        table(queries, data, {"metric": metric}),
    )
    with watched() as seen, work.counted() as counts:
        check_nearest(through(index, *kinds, saving=3.0), queries, distances, 3)
    assert list(seen) == kinds
    assert counts["exact distances"] < distances.size / 4


def test_codes_are_given_up_where_they_rule_nothing_out():
    data, queries = hard.draw("gaussian", 0, 30_000, 32, 200)
    queries += 1e30  # every row is then at the same distance
    with watched() as seen:
        assert (fk.search(data, queries, 3, n_jobs=1)[1] == [0, 1, 2]).all()
    assert 0 < seen[metric_of({}, 32).in_place][0].start < len(data) / 3


def test_explaining_gives_the_route_and_runs_nothing():
    data, queries = hard.draw("float32", 0, 50_000, 32, 1000)
    index = fk.BruteForce(data)
    with work.counted() as counts, spy(Quantiser, "encode") as encode:
        route = index.explain(queries, 5)
        assert index.explain(queries, 5, mask=np.arange(len(data)) < 500).gathered
    assert (route.stages[0].kind, route.gathered) == (routes.quantised_filters(index.snapshot.metric)[0], 0)
    assert (counts, encode.call_count) == ({}, 0)


@pytest.mark.parametrize("name", ["all_equal", "one_hot"])
@pytest.mark.parametrize("width", [1, 5, 37])
@pytest.mark.parametrize("masked", [False, True])
def test_surplus_copies_are_not_measured(name, width, masked):
    data, queries = hard.draw(name, 0, 9000, width, 40)
    data[-1, -1] = not data[-1, -1]
    mask = np.arange(9000) % 7 > 2 if masked else None
    queries[0] = data[-1]
    distances = table(queries, data, {})
    with work.counted() as counts:
        check_nearest(fk.BruteForce(data), queries, distances, 3, mask)
    assert counts["exact distances"] < distances.size / 20


def test_surplus_copies_still_find_their_own_neighbours():
    indices = fk.search(np.ones((5000, 2)), None, 2)[1]
    assert indices.tolist() == [[1, 2], [0, 2]] + [[0, 1]] * 4998


def test_sparse_rows_are_refused():
    with pytest.raises(TypeError, match="data is a sparse matrix"):
        fk.BruteForce(scipy.sparse.eye(2))


def test_codes_are_made_once_they_pay_and_outlive_an_add():
    data, queries = hard.draw("float32", 0, 40_000, 128, 100)
    index = fk.BruteForce(data[:-7], n_jobs=1)
    with spy(Quantiser, "encode") as encode:
        index.query(queries[:1])
        assert encode.call_count == 0
        index.query(queries)
        index.add(data[-7:])
        with watched() as seen:
            assert index.query(data[-20:])[1].ravel().tolist() == list(range(39_980, 40_000))
    assert len(seen) == 2
    assert encode.call_count == 1


def test_copies_that_add_different_rows_keep_their_own_codes():
    data, more = hard.draw("float32", 0, 400, 16, 900)
    index = quantised(data)
    index.query(data)
    copies = [index.with_rows(more[:300]), index.with_rows(more[300:600]), index.add(more[600:])]
    for copy, added in zip(copies, np.split(more, 3), strict=True):
        check_nearest(copy, added, table(added, np.concatenate([data, added]), {}), 2)


@pytest.mark.parametrize("name", ["float32", "ties"])
@pytest.mark.parametrize("own", [False, True])
def test_the_rows_that_a_mask_allows_may_be_gathered(name, own):
    data, queries = hard.draw(name, 0, 1500, 12, 500)
    mask, distances = np.arange(1500) % 9 == 4, table(data if own else queries, data, {})
    index, asked = requesting(fk.BruteForce(data), gathered=45), None if own else queries
    for k in (1, 60):  # the second is more than a piece has
        check_nearest(index, asked, distances, k, mask)
    check_within(index, asked, distances, np.sort(distances)[:, 99], mask)


def test_rows_that_are_not_gathered_are_still_checked():
    data, queries = hard.draw("float32", 0, 50_000, 12, 500)
    data[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN in row 0"):
        fk.search(data, queries, mask=np.arange(50_000) % 999 == 4, algorithm="brute")


def test_only_the_rows_that_a_sparse_mask_allows_are_measured():
    data, queries = hard.draw("float32", 0, 50_000, 3, 100)
    mask = np.arange(50_000) % 2000 == 7
    with work.counted() as counts:
        found = fk.BruteForce(data, n_jobs=1).query_radius(queries, np.inf, count_only=True, mask=mask)
    assert found.tolist() == [25] * 100
    assert counts["exact distances"] == 2500


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_rows_are_neither_widened_nor_copied_against_the_callers_wish(dtype, tmp_path):
    data = np.ones((5, 3), dtype)
    np.save(tmp_path / "rows.npy", data)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert fk.BruteForce(data).data.dtype == dtype
    assert np.shares_memory(fk.BruteForce(data, copy=False).data, data)
    assert np.shares_memory(fk.BruteForce(mapped, copy=False).data, mapped)
    assert data.flags.writeable


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_few_queries_settle_on_codes_and_stop_planning(metric, count):
    data, queries = hard.draw("gaussian", 0, 1500, 200, 80 * count)
    index, distances = fk.BruteForce(data, metric), table(queries, data, {"metric": metric})
    mask = np.arange(len(data)) % 4 > 0
    for some, own in zip(np.split(queries, 80), np.split(distances, 80), strict=True):
        check_nearest(index, some, own, 5)
    with spy(type(index.snapshot), "plan") as plan:
        check_nearest(index, queries[:count], distances[:count], 5)
        check_nearest(index, queries[:count], distances[:count], 5, mask)
    assert plan.call_count == 0
    far = queries[:count] + 1e12  # the remembered call gives up
    check_nearest(index, far, table(far, data, {"metric": metric}), 5)
    assert index.add(queries).query(queries[:count], 5)[1][:, 0].tolist() == list(range(1500, 1500 + count))


@pytest.mark.parametrize("build", [quantised, in_place])
@pytest.mark.parametrize("masked", [False, True])
def test_a_query_stops_once_later_rows_could_only_tie(build, masked):
    data, queries = hard.draw("gaussian", 0, 20_000, 16, 4)
    data[100::2], queries[:2], queries[2:] = data[0], 0, data[0]
    distances = table(queries, data, {"metric": "cosine"})
    mask = np.arange(20_000) % 3 > 0 if masked else None
    with work.counted() as counts:
        check_nearest(build(data, "cosine", n_jobs=1), queries, distances, 3, mask)
    assert counts["exact distances"] < distances.size / 10


@pytest.mark.parametrize("masked", [False, True])
def test_a_scan_that_rules_nothing_out_ends_on_the_table(masked):
    data, queries = hard.draw("float32", 0, 30_000, 16, 30)
    queries, mask = queries * 1e7, np.arange(30_000) % 9 > 0 if masked else None
    index, distances = fk.BruteForce(data, n_jobs=1), table(queries, data, {})
    with spy(stages.ExactRunner, "run") as run:
        check_nearest(index, queries, distances, 3, mask)
    assert run.call_args.args[4].start < len(data) / 2
    check_within(index, queries, distances, np.sort(distances)[:, 5], mask)


@pytest.mark.parametrize(("count", "k", "by_rows"), [(1, 10, True), (20, 1, True), (1000, 100, False)])
def test_many_cores_divide_the_rows_only_where_there_is_little_to_merge(monkeypatch, count, k, by_rows):
    monkeypatch.setattr(limits, "default_threads", lambda: 128)
    data, queries = hard.draw("float32", 0, 100_000, 64, count)
    plan = fk.BruteForce(data, n_jobs=1).snapshot.plan(queries, k, None, None)
    assert plan.threads > 1
    assert bool(plan.row_parts) == by_rows
