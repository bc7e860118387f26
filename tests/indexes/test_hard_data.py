"""Every index, under every metric, against the full table on data chosen to mislead it."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests import hard, naive
from tests.indexes.support import check_nearest, check_within, each_metric, table


@each_metric
def test_every_generator(build, options):
    for seed, (name, width) in enumerate(itertools.product(hard.GENERATORS, (3, 19))):
        data, queries = hard.draw(name, seed, 333, width, 7)
        if (distances := table(queries, data, options)) is not None:
            index = build(data, **options)
            check_nearest(index, queries, distances, 5)
            check_within(index, queries, distances, np.sort(distances)[:, 4])


@each_metric
@given(name=hard.names, seed=hard.seeds, width=hard.widths, n_jobs=st.integers(1, 3))
def test_any_shape_weights_mask_and_history(build, options, name, seed, width, n_jobs):
    rng = np.random.default_rng(seed)
    rows, own = rng.integers(2, rng.choice([20, 150, 700])), rng.random() < 0.15
    data, queries = hard.draw(name, seed, rows // 4 + 2 if own else rows, width, rng.integers(1, 15))
    options = hard.weighted(options, seed, width)
    distances = table(data if own else queries, data, options)
    assume(distances is not None)
    queries = None if own else queries

    stops = np.unique([*rng.integers(2, len(data) + 1, rng.integers(3)), len(data)])
    index = build(data[: stops[0]], n_jobs=n_jobs, **options)
    for stop in stops:
        index.add(data[len(index) : stop])
        known = distances[: stop if own else None, :stop]
        mask = None if rng.random() < 0.5 else rng.permutation(stop) < rng.integers(2, stop + 1)
        most = (stop if mask is None else mask.sum()) - own
        k = min(most, rng.choice([1, 2, 5, 17, 70, most]))
        check_nearest(index, queries, known, k, mask)
        check_within(index, queries, known, naive.nearest(known, k)[0][:, -1], mask)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev", "p=3"])
@pytest.mark.parametrize("name", ["gaussian", "pixels", "shell"])
def test_very_wide_rows(build, metric, name):
    data, queries = hard.draw(name, 0, 150, 5000, 5)
    options = hard.METRICS[metric]
    check_nearest(build(data, **options), queries, table(queries, data, options), 3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
@pytest.mark.parametrize("name", ["float32", "ties", "distant_clusters", "farthest_first"])
def test_many_rows(build, metric, name):
    data, queries = hard.draw(name, 1, 9001, 10, 61)
    index, distances = build(data, metric), table(queries, data, {"metric": metric})
    for k in (1, 100, 1500):
        check_nearest(index, queries, distances, k)
    check_within(index, queries, distances, np.sort(distances)[:, 700])
