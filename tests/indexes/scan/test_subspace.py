"""The screen on the main directions: its bound, when it is chosen, and that it loses no neighbour."""

import contextlib
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings

import fastknn as fk
from fastknn.indexes.metric import resolve
from fastknn.indexes.scan import ladder, planner, subspace
from fastknn.inputs import checks
from fastknn.kernels.scan.filters import TILE
from fastknn.runtime import work
from fastknn.runtime.buffers import frozen
from tests import hard
from tests.indexes.support import check_nearest, check_within, eager_screens, table
from tests.kernels.scan.test_screens import scores

each_metric = pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])


def near_a_subspace(rng, rows, width, rank=12, noise=0.05):
    flat = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, width))
    return (flat + noise * rng.standard_normal((rows, width))).astype(np.float32)


@contextlib.contextmanager
def small_samples():
    """Take any rows for a subspace, however they spread."""
    with mock.patch.multiple(subspace, SAMPLE=96, PROBES=12, PIECE_BYTES=0, _spread=lambda sample: 0):
        yield


def check_bound(data, queries, options):
    distances = table(queries, data, options)
    assume(distances is not None)
    data, queries = frozen(checks.vectors(data, "data")), frozen(checks.vectors(queries, "queries"))
    with small_samples():
        found = subspace.study(ladder.ladder(resolve(width=data.shape[1], **options), data)[0], 1)
        rung = subspace.Projected(found.whole, found.frame, found.directions[:32], found.remainders[32])
        (screen, frame, in_frame), rows, asked = rung.fitted, rung.encode(data), rung.encode(queries, True)
    approximate = np.sqrt(scores(screen, rows, asked)[:, : len(data)].clip(0), dtype=np.float64)
    slacks = asked.slacks[:, None].astype(np.float64) + rows.slacks[: len(data)]
    with np.errstate(over="ignore"):
        assert (approximate <= frame.margin * in_frame(distances) + slacks).all()
    assert np.isnan(rows.slacks[len(data) :]).all()


@each_metric
@given(name=hard.names, strangers=hard.names, seed=hard.seeds)
def test_the_bound_on_hard_data(metric, name, strangers, seed):
    data, queries = hard.draw(name, seed, 450, 101, TILE)
    queries = np.concatenate([queries[2:], hard.draw(strangers, seed, 1, 101, 2)[1]])
    check_bound(data, queries, hard.weighted({"metric": metric}, seed, 101))


@each_metric
@given(seed=hard.seeds)
@settings(max_examples=15)
def test_the_bound_where_it_is_tight(metric, seed):
    """In the subspace, and straight out of it, projecting shortens nothing."""
    rng = np.random.default_rng(seed)
    data = near_a_subspace(rng, 450, 101, rng.integers(1, 40), 0)
    data[:20] = data[20] + rng.standard_normal(101) * np.logspace(-2, 3, 20)[:, None]
    check_bound(data, data[[3, 10, 15, 19, 20, 21]], {"metric": metric})


@each_metric
@pytest.mark.parametrize("masked", [False, True])
def test_it_is_chosen_for_rows_near_a_subspace_and_loses_nothing(metric, masked, monkeypatch):
    rng = np.random.default_rng(0)
    rows = near_a_subspace(rng, 7100, 400)
    rows[::500] += 30 * rng.standard_normal((15, 400))
    rows[40:50] = rows[300]
    data, queries, mask = rows[:7000], rows[np.r_[7000:7100, 300]], rng.random(7000) < 0.7 if masked else None
    distances, index = table(queries, data, {"metric": metric}), fk.BruteForce(data[:-99], metric)
    fill = mock.patch.object(subspace.Projected, "fill", autospec=True, side_effect=subspace.Projected.fill)
    monkeypatch.setattr(subspace, "study_cost", lambda whole: 0)
    monkeypatch.setattr(planner, "finalist_cost", lambda metric: 0)
    with eager_screens(), fill as filled:
        for _ in range(30):  # until the projection has paid for itself
            index.query(queries, 3)
        filled.reset_mock()
        index.add(data[-99:])
        with work.counted() as counts:
            check_nearest(index, queries, distances, 3, mask)
        assert filled.called
        check_nearest(index, queries, distances, 300, mask)
        check_within(index, queries, distances, np.sort(distances)[:, 20], mask)
    assert counts["exact distances"] < distances.size / 15


def test_noise_is_turned_down_before_any_directions_are_sought():
    data = frozen(np.random.default_rng(0).standard_normal((7000, 128), np.float32))
    with mock.patch.object(subspace.projection, "orthonormalise", side_effect=AssertionError):
        assert subspace.study(ladder.ladder(resolve("euclidean", 128), data)[0], 1) is None
