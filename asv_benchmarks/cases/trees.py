"""Trees on narrow rows, beside the C++ ones. A search's time leaves out building its tree."""

import functools
from functools import partial

import numpy as np

import fastknn as fk
from fastknn.runtime import threads

from .. import data
from ..registry import Case, Peer, share_close

CORES = threads.count(None, 1e12)


class Indexed:
    """Rows, with each library's tree over them. The untimed first call builds it."""

    def __init__(self, rows, queries):
        self.rows, self._queries = rows, queries
        self.tree = functools.cache(lambda build, **options: build(rows, **options))

    @functools.cached_property
    def radius(self):
        """It gives the median query 30 rows, and lies between the distances of a grid."""
        return 1.0001 * np.median(self.tree(fk.KDTree).query(self._queries[:200], 30)[0][:, -1])


def indexed(load):
    rows, queries = load()
    return Indexed(rows, queries), queries


def _scipy(rows):
    from scipy.spatial import KDTree

    return KDTree(rows, balanced_tree=False)  # its faster build


def _pykdtree(rows):
    from pykdtree.kdtree import KDTree

    return KDTree(rows)


def _napf(rows):
    from napf import KDT

    return KDT(rows, nthread=CORES)


def _scikit_learn(rows, metric):
    from sklearn.neighbors import BallTree

    return BallTree(rows, metric=metric)


GENERATED = {
    **{f"uniform {width}": partial(data.uniform, width) for width in (2, 3, 8)},
    "clustered 3": partial(data.clustered, 3),
}
REAL = {"bunny": data.bunny, "Skin": data.skin, "pendigits": data.pendigits, "cities": data.cities}
SETS = {**GENERATED, **REAL}
WITH_LARGE = {**SETS, "uniform 3, 10 million": partial(data.uniform, 3, 10**7)}
RADIUS_SETS = {
    **{label: SETS[label] for label in ("uniform 3", "bunny", "Skin", "cities")},
    "clustered 3": partial(data.clustered, 3, queries=1000),  # many of them find a whole cluster
}


def group(name, sets, run, peers, target, right=share_close):
    return [
        Case(name, label, partial(indexed, load), run, peers, target, right) for label, load in sets.items()
    ]


def nearest(k):
    def right(stored, queries, ours, theirs):
        return share_close(stored, queries, ours, theirs.reshape(-1, k))

    def ours(stored, queries):
        return stored.tree(fk.KDTree).query(queries, k)[0]

    peers = {
        "pykdtree": Peer(lambda stored, queries: stored.tree(_pykdtree).query(queries, k)[0]),
        "napf": Peer(lambda stored, queries: np.sqrt(stored.tree(_napf).knn_search(queries, k)[0])),
        "SciPy": Peer(lambda stored, queries: stored.tree(_scipy).query(queries, k, workers=CORES)[0]),
    }
    return group(f"kd k={k}", WITH_LARGE, ours, peers, 3, right)


def building():
    def timed(build):
        return lambda stored, _: build(stored.rows)

    peers = {"pykdtree": Peer(timed(_pykdtree)), "napf": Peer(timed(_napf)), "SciPy": Peer(timed(_scipy))}
    return group("kd build", WITH_LARGE, timed(fk.KDTree), peers, 1.5, lambda *_: 1)


def within(count_only):
    """Every library puts lists in order of index, except napf, which cannot."""

    def ours(stored, queries):
        return stored.tree(fk.KDTree).query_radius(queries, stored.radius, count_only=count_only)

    def scipy(stored, queries):
        tree = stored.tree(_scipy)
        return tree.query_ball_point(queries, stored.radius, workers=CORES, return_length=count_only)

    def napf(stored, queries):
        return stored.tree(_napf).query_ball_point(queries, stored.radius**2, False)

    def right(stored, queries, *answers):
        counts = [[own if np.isscalar(own) else len(own) for own in lists] for lists in answers]
        return np.equal(*counts).mean()

    name = "kd count" if count_only else "kd radius"
    return group(name, RADIUS_SETS, ours, {"napf": Peer(napf), "SciPy": Peer(scipy)}, 3, right)


def balls(metric, sets):
    def search(build, stored, queries):
        return stored.tree(build, metric=metric).query(queries, 10)[0]

    peers = {"scikit-learn": Peer(partial(search, _scikit_learn), share=0.05)}
    return group(f"ball {metric}", sets, partial(search, fk.BallTree), peers, 10)


def singly():
    def search(build, stored, queries):
        tree = stored.tree(build)
        return np.concatenate([tree.query(query, 10)[0] for query in queries[:2000, None]])

    sets = {label: SETS[label] for label in ("uniform 3", "bunny")}
    return group(
        "kd 2,000 single queries",
        sets,
        partial(search, fk.KDTree),
        {"SciPy": Peer(partial(search, _scipy))},
        2,
    )


def _alternate(rows, queries):
    tree = fk.KDTree(rows[:1])
    for row, query in zip(rows[:, None], queries[:, None], strict=True):
        tree.add(row).query(query)


CASES = [
    *nearest(1),
    *nearest(10),
    *building(),
    *within(count_only=False),
    *within(count_only=True),
    *balls(
        "euclidean",
        {label: SETS[label] for label in ("uniform 3", "clustered 3", "bunny", "Skin", "pendigits")},
    ),
    *balls("haversine", {"cities": data.cities}),
    *singly(),
    Case("kd add", "100,000 turns of add and query", partial(data.uniform, 3, 100_000), _alternate, {}),
]
