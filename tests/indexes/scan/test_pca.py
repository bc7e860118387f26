"""The PCA filter: its bound, when it is chosen, and that it loses no neighbour."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings

import fastknn as fk
from fastknn.indexes.scan import pca, routes
from fastknn.indexes.scan.quantiser import Quantiser
from fastknn.kernels.scan.quantised import TILE
from fastknn.runtime import work
from fastknn.runtime.buffers import frozen
from tests import hard
from tests.indexes.support import check_nearest, check_within, table
from tests.kernels.scan.test_filters import as_kernels_take, check_quantiser
from tests.kernels.support import metric_of

each_metric = pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])


def near_a_subspace(rng, rows, width, rank=12, noise=0.05):
    flat = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, width))
    return (flat + noise * rng.standard_normal((rows, width))).astype(np.float32)


def fit(rows, options):
    metric = metric_of(options, rows.shape[1])
    with np.errstate(all="ignore"):
        return pca.fit(Quantiser.fit(routes.quantised_filters(metric)[0], metric, rows), rows, 1)


def check_bound(data, queries, options):
    """On small samples, and however the rows spread."""
    distances = table(queries, data, options)
    assume(distances is not None)
    rows, queries = as_kernels_take(data.astype(np.float64), queries)
    with mock.patch.multiple(pca, SAMPLE=96, PROBES=12, PIECE_BYTES=0, _dimension=lambda sample: 0):
        check_quantiser(fit(rows, options).quantiser(32), rows, queries, distances)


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
def test_it_is_chosen_for_rows_near_a_subspace_and_loses_nothing(metric, masked):
    rng = np.random.default_rng(0)
    rows = near_a_subspace(rng, 7100, 400)
    rows[::500] += 30 * rng.standard_normal((15, 400))
    rows[40:50] = rows[300]
    data, queries, mask = rows[:7000], rows[np.r_[7000:7100, 300]], rng.random(7000) < 0.7 if masked else None
    distances, index = table(queries, data, {"metric": metric}), fk.BruteForce(data[:-99], metric)
    for _ in range(8):  # until the projection has paid for itself
        index.query(data, 3)
    index.add(data[-99:])
    assert index.explain(queries, 3, mask=mask).stages[0].components
    with work.counted() as counts:
        check_nearest(index, queries, distances, 3, mask)
    check_nearest(index, queries, distances, 300, mask)
    check_within(index, queries, distances, np.sort(distances)[:, 20], mask)
    assert counts["exact distances"] < distances.size / 15


def test_noise_is_turned_down_before_any_directions_are_sought():
    data = frozen(np.random.default_rng(0).standard_normal((7000, 128), np.float32))
    with mock.patch.object(pca.projection, "orthonormalise", side_effect=AssertionError):
        assert fit(data, {}) is None
