"""Data that breaks careless searches, and the metrics to try on it.

A generator takes (rng, rows, columns). One added here reaches every index, filter and exact distance.
"""

import numpy as np
from hypothesis import strategies as st

GENERATORS = {}


def generator(function):
    GENERATORS[function.__name__] = function
    return function


@generator
def gaussian(rng, n, d):
    return rng.standard_normal((n, d))


@generator
def float32(rng, n, d):
    return rng.standard_normal((n, d), np.float32)


@generator
def pixels(rng, n, d):
    return rng.integers(0, 256, (n, d), np.uint8) * (rng.random((n, d)) < 0.5)


@generator
def ties(rng, n, d):
    return rng.integers(-1, 2, (n, d))


@generator
def one_ulp_apart(rng, n, d):
    copies = gaussian(rng, 5, d)[rng.integers(5, size=n)]
    return copies + np.spacing(copies) * rng.integers(-1, 2, (n, d))


@generator
def shell(rng, n, d):
    """Every row is as far from the first, by any unweighted metric, but for rounding."""
    rows = rng.permuted(np.tile(rng.random(d), (n, 1)), axis=1) * rng.choice([-1, 1], (n, d))
    rows[0] = 0
    return rows + 0.1


@generator
def offset(rng, n, d):
    return gaussian(rng, n, d) + 10.0 ** rng.integers(6, 16)


@generator
def distant_clusters(rng, n, d):
    return gaussian(rng, n, d) + (gaussian(rng, 3, d) * 10.0 ** rng.integers(2, 10))[rng.integers(3, size=n)]


@generator
def one_outlier(rng, n, d):
    rows = gaussian(rng, n, d)
    rows[rng.integers(n), rng.integers(d)] = rng.choice([1e4, 1e11, 1e30, 1e100])
    return rows


@generator
def heavy_tails(rng, n, d):
    return rng.standard_cauchy((n, d)) ** 3


@generator
def column_scales(rng, n, d):
    return gaussian(rng, n, d) * np.logspace(-6, 6, d)


@generator
def row_scales(rng, n, d):
    return gaussian(rng, n, d) * 10.0 ** rng.integers(-200, 100, (n, 1))


@generator
def constant_columns(rng, n, d):
    return np.where(rng.random(d) < 0.7, 7e5, gaussian(rng, n, d))


@generator
def all_equal(rng, n, d):
    return np.tile(gaussian(rng, 1, d), (n, 1))


@generator
def zero_rows(rng, n, d):
    return gaussian(rng, n, d) * (rng.random((n, 1)) < 0.4)


@generator
def one_hot(rng, n, d):
    return rng.integers(d, size=(n, 1)) == np.arange(d)


@generator
def farthest_first(rng, n, d):
    """The first row, which `draw` makes a query, is approached by the others."""
    rows = np.linspace(100, 1, n)[:, None] + gaussian(rng, n, d) * 1e-3
    rows[0] = 0
    return rows


@generator
def tiny(rng, n, d):
    return gaussian(rng, n, d) * rng.choice([1e-42, 1e-161, 1e-300])


@generator
def subnormal(rng, n, d):
    return gaussian(rng, n, d) * rng.choice([1e-310, 1e-322])


@generator
def huge(rng, n, d):
    return gaussian(rng, n, d) * rng.choice([1e19, 1e38, 1e153, 1e290])


def draw(name, seed, rows, columns, queries):
    """(data, queries). The queries come from the same source, and the last is a copy of a row."""
    both = GENERATORS[name](np.random.default_rng(seed), 1 + rows + queries, columns)
    return both[1 : rows + 1], np.concatenate([both[:1], both[rows + 1 :], both[1:2]])[
        [*range(queries - 1), -1]
    ]


METRICS = {
    **{name: {"metric": name} for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev")},
    **{name: {"metric": name} for name in ("cosine", "hamming", "canberra")},
    **{f"p={p}": {"metric": "minkowski", "p": p} for p in (0.2, 0.4, 1.01, 1.5, 3, 12, 13, 400)},
}


def weighted(options, seed, columns):
    """The options, and for most seeds weights too: mild or extreme ones, some of them zero."""
    rng = np.random.default_rng(seed)
    decades = rng.choice([0, 0, 1, 100])
    if options["metric"] in ("cosine", "hamming") or not decades:
        return options
    return {**options, "w": 10.0 ** rng.uniform(-decades, decades, columns) * (rng.random(columns) < 0.8)}


names = st.sampled_from(list(GENERATORS))
seeds = st.integers(0, 2**32)
widths = st.sampled_from([1, 2, 3, 7, 8, 9, 15, 16, 17, 33, 67, 130])
