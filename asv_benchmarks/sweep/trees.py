"""Narrow rows, through `search` with its building, and through built trees."""

from functools import partial

import numpy as np

import fastknn as fk

from ..cases.trees import CORES, Indexed
from ..data import scaled
from ..registry import Case, Peer

ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "minkowski": 3}


def uniform(rng, n, d):
    return rng.random((n, d))


def clustered(rng, n, d):
    """A hundred clusters, whose sizes span three decades."""
    picks = rng.integers(100, size=n)
    return rng.random((100, d))[picks] + 10 ** rng.uniform(-4, -1, (100, 1))[picks] * rng.normal(size=(n, d))


def heavy_tailed(rng, n, d):
    return rng.standard_cauchy((n, d))


def grid(rng, n, d):
    side = int(n ** (1 / d)) + 1
    return np.stack(np.unravel_index(np.arange(n), (side,) * d), axis=1).astype(float)


def in_order(rng, n, d):
    """A track, such as a vehicle leaves."""
    return rng.normal(size=(n, d)).cumsum(axis=0)


def duplicates(rng, n, d):
    """A thousand distinct rows, a few of which make up most of the data."""
    return rng.random((1000, d))[rng.zipf(1.3, n) % 1000]


def unscaled(rng, n, d):
    return rng.normal(size=(n, d)) * np.logspace(0, 3, d)


def draw(shape, rows, width, queries, dtype):
    """The queries are rows held out, in their order."""
    rng, rows, queries = np.random.default_rng(1), max(scaled(rows), min(rows, 2000)), scaled(queries)
    both = shape(rng, rows + queries, width)
    both = (both if np.dtype(dtype).kind == "f" else both * min(np.iinfo(dtype).max, 10**8)).astype(dtype)
    asked = np.zeros(len(both), bool)
    asked[rng.choice(len(both), queries, replace=False)] = True
    return both[~asked], both[asked]


def _floats(rows):
    return rows if rows.dtype.char in "fd" else rows.astype(np.float32 if rows.itemsize < 4 else float)


def _pykdtree(rows, metric):
    from pykdtree.kdtree import KDTree

    tree = KDTree(_floats(rows))
    return lambda queries, k: tree.query(_floats(queries), k)[0]


def _napf(rows, metric):
    from napf import KDT

    tree = KDT(_floats(rows), metric=ORDERS[metric], nthread=CORES if len(rows) > 10**4 else 1)

    def query(queries, k):
        threads = CORES if len(queries) > 100 else 1
        return tree.knn_search(_floats(queries), k, threads)[0] ** (1 / ORDERS[metric])

    return query


def _scipy(rows, metric):
    from scipy.spatial import KDTree

    tree = KDTree(rows, balanced_tree=False)
    return lambda queries, k: tree.query(
        queries, k, p=ORDERS[metric], workers=CORES if len(queries) > 100 else 1
    )[0]


def _scikit_learn(rows, metric):
    from sklearn.neighbors import BallTree

    if metric == "cosine":  # as its users do: a chord between unit vectors
        tree = BallTree(_unit(rows))
        return lambda queries, k: tree.query(_unit(queries), k)[0] ** 2 / 2
    tree = BallTree(rows, metric=metric, **_options(metric))
    return lambda queries, k: tree.query(queries, k)[0]


def _unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _options(metric):
    return {"p": 3} if metric == "minkowski" else {}


def _builders(metric):
    """Each peer that serves a metric: a function from rows to a function of (queries, k)."""
    if metric not in ORDERS:
        return {"scikit-learn": _scikit_learn}
    fast = {"euclidean": {"pykdtree": _pykdtree, "napf": _napf}, "manhattan": {"napf": _napf}}
    return {**fast.get(metric, {}), "SciPy": _scipy}


def _right(stored, queries, ours, theirs):
    """Peers that are given float32 are held only to its precision."""
    theirs, tolerance = theirs.reshape(-1, ours.shape[1]), 1e-4 if theirs.dtype == np.float32 else 1e-7
    return np.isclose(theirs, ours[: len(theirs)], rtol=tolerance, atol=1e-15).all(axis=1).mean()


def _share(width, queries, k, slowness=1):
    """Of the queries, so that a peer needs a few hundredths of a second for them."""
    return min(1, 10**6 / (queries * slowness * (k + 4) * 1.7**width))


def _label(rows, width, queries, shape, dtype=float, metric="euclidean"):
    notes = [shape.__name__.replace("_", " "), *[np.dtype(dtype).name] * (dtype is not float)]
    return ", ".join(
        [*notes, *[metric] * (metric != "euclidean"), f"{rows:,} x {width}, {queries:,} queries"]
    )


def search(rows, width, queries, k=10, shape=uniform, dtype=float, metric="euclidean"):
    def peer(build, stored, asked):
        return build(stored, metric)(asked, k)

    builders = _builders(metric)
    if rows > 10**6:  # the others take seconds longer to build
        builders = {"pykdtree": _pykdtree}
    return Case(
        "narrow search",
        f"{_label(rows, width, queries, shape, dtype, metric)}, k={k:,}",
        partial(draw, shape, rows, width, queries, dtype),
        lambda stored, asked: fk.search(stored, asked, k, metric=metric, **_options(metric))[0],
        {
            name: Peer(partial(peer, build), share=_share(width, queries, k))
            for name, build in builders.items()
        },
        right=_right,
    )


def _indexed(*arguments):
    rows, queries = draw(*arguments)
    return Indexed(rows, queries), queries


def query(tree, rows, width, queries, k=10, shape=uniform, dtype=float, metric="euclidean"):
    """A built tree. A ball tree's peer is scikit-learn's."""

    def ours(stored, asked):
        return stored.tree(tree, metric=metric, **_options(metric)).query(asked, k)[0]

    def peer(build, stored, asked):
        return stored.tree(build, metric=metric)(asked, k)

    builders, slowness = (
        (_builders(metric), 1) if tree is fk.KDTree else ({"scikit-learn": _scikit_learn}, 30)
    )
    share = _share(width, queries, k, slowness)
    return Case(
        f"{tree.__name__}.query",
        f"{_label(rows, width, queries, shape, dtype, metric)}, k={k:,}",
        partial(_indexed, shape, rows, width, queries, dtype),
        ours,
        {name: Peer(partial(peer, build), share=share) for name, build in builders.items()},
        right=_right,
    )


def within(tree, rows, width, queries, shape=uniform, count_only=False):
    workers = CORES if queries > 100 else 1

    def ours(stored, asked):
        return stored.tree(tree).query_radius(asked, stored.radius, count_only=count_only)

    def napf(stored, asked):
        from napf import KDT

        return stored.tree(KDT).query_ball_point(asked, stored.radius**2, False, workers)

    def scipy(stored, asked):
        from scipy.spatial import KDTree

        return stored.tree(KDTree).query_ball_point(
            asked, stored.radius, workers=workers, return_length=count_only
        )

    def scikit_learn(stored, asked):
        from sklearn import neighbors

        own = stored.tree(getattr(neighbors, tree.__name__))
        return own.query_radius(asked, stored.radius, count_only=count_only)

    def right(stored, asked, *answers):
        mine, theirs = ([own if np.isscalar(own) else len(own) for own in lists] for lists in answers)
        return np.equal(mine[: len(theirs)], theirs).mean()

    share = _share(width, queries, 30, 3)
    peers = {"napf": Peer(napf), "SciPy": Peer(scipy, share=share)} if tree is fk.KDTree else {}
    return Case(
        f"{tree.__name__}.query_radius",
        _label(rows, width, queries, shape) + ", counts" * count_only,
        partial(_indexed, shape, rows, width, queries, float),
        ours,
        {**peers, "scikit-learn": Peer(scikit_learn, share=share)},
        right=right,
    )


SHAPES = clustered, heavy_tailed, grid, in_order, duplicates, unscaled
kd, ball = partial(query, fk.KDTree), partial(query, fk.BallTree)

CASES = [
    *(search(rows, 3, min(rows, 10**5)) for rows in (100, 1000, 10**4, 10**5, 10**6, 10**7)),
    *(search(rows, 2, queries, 1) for rows in (100, 3000, 10**5) for queries in (1, 100, 10**6)),
    *(search(30_000, width, 5000) for width in (1, 2, 4, 6, 8, 12)),
    *(search(30_000, 3, 2000, k) for k in (1, 30, 100, 1000)),
    *(search(50_000, 3, 20_000, dtype=dtype) for dtype in (np.uint8, np.int16, np.int64, np.float32)),
    *(
        search(30_000, 2, 5000, metric=metric)
        for metric in ("manhattan", "chebyshev", "minkowski", "haversine")
    ),
    search(30_000, 3, 5000, metric="cosine"),
    *(search(50_000, width, 10_000, shape=shape) for shape in SHAPES for width in (2, 6)),
    *(
        kd(rows, 3, queries, k)
        for rows in (100, 10**5)
        for queries, k in [(1, 1), (10, 5), (300, 1), (10**5, 1)]
    ),
    kd(10**5, 3, 1, 100),
    *(kd(10**5, width, 10_000, k) for width in (1, 2, 5, 12) for k in (1, 10)),
    *(kd(10**5, 2, 2000, k) for k in (20, 50, 200, 1000)),
    *(kd(10**5, 3, 20_000, dtype=dtype) for dtype in (np.uint8, np.float32)),
    *(kd(10**5, 3, 10_000, metric=metric) for metric in ("manhattan", "chebyshev", "minkowski")),
    *(kd(10**5, 3, 20_000, k, shape) for shape in SHAPES for k in (1, 10)),
    *(ball(30_000, width, queries, k) for width, queries, k in [(2, 1, 1), (2, 5000, 100), (8, 2000, 10)]),
    *(ball(30_000, 3, 5000, shape=shape) for shape in (heavy_tailed, duplicates)),
    *(ball(30_000, 2, queries, 1, metric="haversine") for queries in (1, 10**5)),
    *(ball(30_000, 4, 2000, metric=metric) for metric in ("cosine", "manhattan", "minkowski")),
    ball(10_000, 10, 500, shape=grid, metric="hamming"),
    *(within(fk.KDTree, 10**5, 3, queries) for queries in (1, 100, 10**5)),
    *(within(fk.KDTree, 30_000, width, 10_000) for width in (1, 8)),
    *(within(fk.KDTree, 30_000, 3, 3000, shape, counts) for shape in SHAPES for counts in (False, True)),
    *(within(fk.BallTree, 30_000, 3, queries) for queries in (1, 10_000)),
]
