"""The ladder of screens: that each rung runs, rules rows out, is left when it fails, and is never wrong."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given

import fastknn as fk
from fastknn.indexes.metric import Metric
from fastknn.indexes.scan import gathering, glancing, kept, ladder, planner, scanning, screening
from fastknn.runtime import work
from fastknn.searching.results import Nearest
from tests import hard
from tests.indexes.support import check_nearest, check_within, eager_screens, table
from tests.kernels.support import each_rung, rungs


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@contextlib.contextmanager
def watched():
    """Records the screen and the segment of each scan, and the number of pairs measured."""
    seen, scan, measure = (
        mock.Mock(screens=[], segments=set(), measured=[]),
        screening.kernel.scan,
        Metric.measure,
    )

    def scanned(screen, codes, first, *others):
        seen.screens.append(type(screen))
        seen.segments.add(first)
        return scan(screen, codes, first, *others)

    def measured(metric, queries, rows, indices, counts, out=None):
        seen.measured.append(counts.sum())
        return measure(metric, queries, rows, indices, counts, out)

    with mock.patch.object(screening.kernel, "scan", scanned), mock.patch.object(Metric, "measure", measured):
        yield seen


@contextlib.contextmanager
def only(kind):
    """Send every search through one screen, to the last row, however little it rules out."""
    with (
        eager_screens(),
        mock.patch.object(planner, "ladder", lambda metric, rows: [ladder.Rung(kind, metric, rows)]),
        mock.patch.object(planner, "shortlist_cost", lambda metric, k: 0),
        mock.patch.object(screening, "finalist_cost", lambda metric: 1e-9),
        watched() as seen,
    ):
        yield seen
    assert set(seen.screens) == {kind}


@each_rung
@given(name=hard.names, seed=hard.seeds, width=hard.widths)
def test_a_screen_loses_no_neighbour(kind, options, name, seed, width):
    rng = np.random.default_rng(seed)
    data, queries = hard.draw(name, seed, rng.integers(100, 2500), width, rng.integers(7, 40))
    options, k = hard.weighted(options, seed, width), rng.choice([1, 3, 10, 40])
    mask = None if rng.random() < 0.6 else rng.permutation(len(data)) < rng.integers(80, len(data))
    distances = table(queries, data, options)
    assume(distances is not None)
    index = fk.BruteForce(data, **options)
    with only(kind):
        check_nearest(index, queries, distances, k, mask)
    with only(kind):
        check_within(index, queries, distances, np.sort(distances)[:, k], mask)


@each_rung
def test_a_screen_rules_out_most_rows_over_several_segments(kind, options):
    data, queries = hard.draw("pixels" if options["metric"] == "hamming" else "gaussian", 0, 6000, 16, 50)
    distances = table(queries, data, options)
    with only(kind) as seen:
        check_nearest(fk.BruteForce(data, n_jobs=1, **options), queries, distances, 3)
    assert len(seen.segments) > 2
    assert sum(seen.measured) < distances.size / 10


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev", "p=3"])
@pytest.mark.parametrize("name", ["gaussian", "offset", "one_outlier", "constant_columns"])
def test_an_ordinary_search_stays_on_the_first_rung(metric, name):
    if (metric, name) in [("cosine", "offset"), ("cosine", "constant_columns")]:
        pytest.skip("these rows are parallel to within the referee's own rounding")
    (data, queries), options = hard.draw(name, 0, 20_000, 32, 200), hard.METRICS[metric]
    with watched() as seen:
        fk.search(data, queries, 3, algorithm="brute", **options)
    assert set(seen.screens) == {rungs(options, data)[0].kind}
    assert sum(seen.measured) < len(queries) * len(data) / 50


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_a_screen_that_fails_hands_over_to_the_next(metric):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((30_000, 64)) + rng.choice([-1e3, 1e3], (30_000, 1))  # too fine for bytes
    queries, options = data[:60] + 0.1, {"metric": metric}
    kinds, distances = [rung.kind for rung in rungs(options, data)], table(queries, data, options)
    with (
        mock.patch.object(Metric, "cost", 100),
        mock.patch.object(glancing, "_named", lambda *_: None),
        watched() as seen,
    ):
        check_nearest(fk.BruteForce(data, metric, n_jobs=1), queries, distances, 3)
    assert list(dict.fromkeys(seen.screens)) == kinds
    assert sum(seen.measured) < distances.size / 4


def test_the_direct_scan_takes_over_where_no_screen_helps():
    data, queries = hard.draw("gaussian", 0, 30_000, 32, 200)
    queries += 1e30  # every row is then at the same distance
    with spy(scanning.Scan, "directly") as directly, watched() as seen:
        assert (fk.search(data, queries, 3, n_jobs=1)[1] == [0, 1, 2]).all()
    _, _, start, stop, _ = directly.call_args.args
    assert seen.screens
    assert 0 < start < stop / 3


@pytest.mark.parametrize("name", ["all_equal", "one_hot"])
@pytest.mark.parametrize("width", [1, 5, 37])
@pytest.mark.parametrize("masked", [False, True])
def test_surplus_copies_are_not_measured(name, width, masked):
    data, queries = hard.draw(name, 0, 9000, width, 40)
    data[-1, -1] = not data[-1, -1]
    mask = np.arange(9000) % 7 > 2 if masked else None
    queries[0] = data[-1]
    distances = table(queries, data, {})
    with mock.patch.object(glancing, "AT_ONCE", 0), work.counted() as counts:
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
    with spy(kept.Kept, "_encode") as encode:
        index.query(queries[:1])
        assert encode.call_count == 0
        index.query(queries)
        index.add(data[-7:])
        with watched() as seen:
            assert index.query(data[-20:])[1].ravel().tolist() == list(range(39_980, 40_000))
    assert seen.screens
    assert encode.call_count == 1


def test_twins_that_add_different_rows_keep_their_own_codes():
    data, more = hard.draw("float32", 0, 400, 16, 900)
    with eager_screens():
        index = fk.BruteForce(data)
        index.query(data)
        twins = [index.with_rows(more[:300]), index.with_rows(more[300:600]), index.add(more[600:])]
        for twin, own in zip(twins, np.split(more, 3), strict=True):
            check_nearest(twin, own, table(own, np.concatenate([data, own]), {}), 2)


@pytest.mark.parametrize("name", ["float32", "ties"])
@pytest.mark.parametrize("own", [False, True])
def test_the_rows_that_a_sparse_mask_allows_are_gathered(name, own, monkeypatch):
    data, queries = hard.draw(name, 0, 1500, 12, 500)
    mask, distances = np.arange(1500) % 9 == 4, table(data if own else queries, data, {})
    monkeypatch.setattr(gathering, "PIECE_BYTES", 2**11)
    monkeypatch.setattr(gathering, "BATCH", 400)
    with eager_screens(), spy(planner, "gathered") as gathered:
        for k in (1, 60):
            check_nearest(fk.BruteForce(data), None if own else queries, distances, k, mask)
        assert gathered.call_count == 2
        data[0, 0] = 99
        with pytest.raises(ValueError, match="NaN in row 0"):
            fk.search(np.where(data == 99, np.nan, data), queries, mask=mask, algorithm="brute")


def test_the_referee_takes_a_sparse_masks_rows_together():
    data, queries = hard.draw("float32", 0, 50_000, 3, 100)
    mask = np.arange(50_000) % 2000 == 7
    with watched() as seen:
        counts = fk.BruteForce(data, n_jobs=1).query_radius(queries, np.inf, count_only=True, mask=mask)
    assert counts.tolist() == [25] * 100
    assert seen.measured == [2500]


@pytest.mark.parametrize("setting", [contextlib.nullcontext, eager_screens])
def test_a_block_with_fewer_rows_than_k_is_merged_at_once(setting):
    data, queries = hard.draw("float32", 0, 20_000, 4, 1)
    index, found = fk.BruteForce(data, n_jobs=1), Nearest(1, 50_000)
    with setting(), spy(Nearest, "take") as take:
        index._plan(index._stored, queries, found.k, None).run(lambda _: found, lambda *_: None)
    assert take.call_count == 1
    assert found.indices[0, :20_000].tolist() == table(queries, data, {})[0].argsort(kind="stable").tolist()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_rows_are_neither_widened_nor_copied_against_the_callers_wish(dtype, tmp_path):
    data = np.ones((5, 3), dtype)
    np.save(tmp_path / "rows.npy", data)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert fk.BruteForce(data).data.dtype == dtype
    assert np.shares_memory(fk.BruteForce(data, copy=False).data, data)
    assert np.shares_memory(fk.BruteForce(mapped, copy=False).data, mapped)
    assert data.flags.writeable
