"""Wide rows, through `search`, a built index, `pairwise_distances` and `smallest_k`."""

import functools
from functools import partial

import numpy as np

import fastknn as fk

from .. import peers
from ..cases import tables
from ..data import scaled
from ..registry import Case, Peer
from . import shapes

PAIRS = 4e9  # rows times queries times columns: about as much as a fast peer is given to do


def draw(shape, rows, width, queries, dtype=np.float32):
    rng, rows, queries = np.random.default_rng(1), max(scaled(rows), min(rows, 2000)), scaled(queries)
    both = shape(rng, rows + queries, width)
    if np.dtype(dtype).kind != "f":
        both = both > 0 if dtype is bool else (both * 30 + 128).clip(0, 255)
    asked = np.zeros(len(both), bool)
    asked[rng.choice(len(both), queries, replace=False)] = True
    return both[~asked].astype(dtype, copy=False), both[asked].astype(dtype, copy=False)


def rivals(queries, work, k, **options):
    """Each peer gets the input that fastknn gets. The slow ones see a share of the queries."""
    metric = options["metric"]
    speeds = {
        "euclidean": {"oneDAL": 1, "faiss": 0.3, "scikit-learn": 0.3},
        "cosine": {"oneDAL": 1, "faiss": 0.3, "scikit-learn": 0.3},
        "manhattan": {"oneDAL": 0.1, "faiss": 0.1, "scikit-learn": 0.02},
        "chebyshev": {"faiss": 0.005, "scikit-learn": 0.02},
        "minkowski": {"scikit-learn": 0.001},
    }.get(metric, {"scikit-learn": 0.02})
    shares = {name: min(1, max(PAIRS * speed / work, 12 / queries)) for name, speed in speeds.items()}
    return {
        name: Peer(peer.run, share=peer.share)
        for name, peer in peers.searches(shares, k=k, **options).items()
    }


def search(group, rows, width, queries, k=10, shape=shapes.gaussian, dtype=np.float32, note="", **options):
    options = {"metric": "euclidean", **options}
    return Case(
        f"search, {group}",
        f"{note}{rows:,} x {width:,}, {queries:,} queries, k={k:,}",
        partial(draw, shape, rows, width, queries, dtype),
        partial(fk.search, k=k, **options),
        rivals(queries, rows * queries * (width + 16), k, **options),
        right=partial(_some_nearest, **options),
    )


def _some_nearest(rows, queries, ours, theirs, **options):
    return peers.share_nearest(rows, queries[:100], ours, theirs, **options)


class Built:
    """Rows, with each library's index of them. The untimed first call builds it."""

    def __init__(self, rows, queries):
        self.rows, self._queries = rows, queries
        self.index = functools.cache(lambda build: build(rows))

    @functools.cached_property
    def radius(self):
        return float(np.median(fk.search(self.rows, self._queries[:50], 30)[0][:, -1]))


def _built(*arguments):
    rows, queries = draw(shapes.gaussian, *arguments)
    return Built(rows, queries), queries


def _flat(rows):
    import faiss

    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index


def _one_dal(rows):
    from sklearnex.neighbors import NearestNeighbors

    return NearestNeighbors(algorithm="brute", n_jobs=-1).fit(rows)


def _scikit_learn(rows):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(algorithm="brute", n_jobs=-1).fit(rows)


def query(rows, width, queries, k=10):
    return Case(
        "query",
        f"{rows:,} x {width:,}, {queries:,} queries, k={k}",
        partial(_built, rows, width, queries),
        lambda stored, asked: stored.index(fk.BruteForce).query(asked, k),
        {
            "faiss": Peer(lambda stored, asked: stored.index(_flat).search(asked, k)[1]),
            "oneDAL": Peer(lambda stored, asked: stored.index(_one_dal).kneighbors(asked, k)[1]),
        },
        right=lambda stored, *others: _some_nearest(stored.rows, *others),
    )


def within(rows, width, queries):
    def faiss(stored, asked):
        return np.diff(stored.index(_flat).range_search(asked, stored.radius**2)[0])

    def scikit_learn(stored, asked):
        return list(map(len, stored.index(_scikit_learn).radius_neighbors(asked, stored.radius)[1]))

    return Case(
        "query_radius",
        f"{rows:,} x {width:,}, {queries:,} queries",
        partial(_built, rows, width, queries),
        lambda stored, asked: stored.index(fk.BruteForce).query_radius(asked, stored.radius, True)[0],
        {"faiss": Peer(faiss), "scikit-learn": Peer(scikit_learn)},
        right=lambda stored, asked, ours, theirs: np.equal(list(map(len, ours)), theirs).mean(),
    )


def _in_metric(metric, width, **options):
    note = metric + "".join(
        f", {name}={value}" if name == "p" else ", weighted" for name, value in options.items()
    )
    dtype = bool if metric == "hamming" else np.float32
    return search("metrics", 20_000, width, 500, dtype=dtype, note=f"{note}, ", metric=metric, **options)


CASES = [
    *(search("rows", rows, 32, min(2000, 10**9 // rows)) for rows in 10 ** np.arange(2, 8)),
    *(search("widths", 20_000, width, 1000) for width in (13, 20, 33, 50, 100, 200, 384, 768, 1536, 4096)),
    *(search("k", 30_000, width, 500, k) for width in (24, 200) for k in (1, 4, 30, 100, 300, 1000)),
    search("k", 2000, 64, 2000, 500),
    *(search("batches", 100, 16, queries, 5) for queries in (1, 100, 10**4, 10**6)),
    *(search("batches", 2000, 48, queries, 5) for queries in (1, 10, 100, 10**5)),
    *(search("batches", 200_000, 96, queries) for queries in (1, 3, 10, 30, 100)),
    *(search("batches", 5000, 2048, queries) for queries in (1, 20)),
    *(
        search("types", 30_000, 80, 1000, dtype=dtype, note=f"{np.dtype(dtype)}, ")
        for dtype in (bool, np.uint8, np.int16, np.int32, np.int64, np.float16, np.float32, np.float64)
    ),
    *(
        _in_metric(metric, width, **options)
        for width in (20, 300)
        for metric, options in [
            *((name, {}) for name in ("sqeuclidean", "cosine", "manhattan", "chebyshev", "hamming")),
            *(("minkowski", {"p": p}) for p in (0.2, 0.5, 2.5, 20)),
        ]
    ),
    *(
        search("shapes", 30_000, width, 1000, shape=shape, note=f"{shape.__name__.replace('_', ' ')}, ")
        for shape in shapes.KINDS
        for width in (40, 320)
    ),
    *(
        search(
            "shapes",
            30_000,
            320,
            500,
            shape=shape,
            note=f"{shape.__name__.replace('_', ' ')}, {metric}, ",
            metric=metric,
        )
        for shape in (shapes.tight_clusters, shapes.heavy_tailed, shapes.embeddings)
        for metric in ("cosine", "manhattan")
    ),
    *(
        query(rows, width, queries)
        for rows, width in [(1000, 32), (10**4, 128), (200_000, 96)]
        for queries in (1, 10, 1000)
    ),
    query(20_000, 1024, 1),
    *(within(rows, width, queries) for rows, width in [(2000, 20), (50_000, 128)] for queries in (1, 1000)),
    *(
        tables.pairwise(metric, width, rows, queries)
        for metric in ("euclidean", "cosine", "cityblock")
        for rows, width, queries in [(100, 10, 100), (10**5, 50, 1), (2000, 2, 2000), (500, 4096, 200)]
    ),
    *(
        tables.smallest(count, length, k)
        for count, length, k in [
            (1, 100, 5),
            (10**5, 10, 3),
            (10**4, 1000, 10),
            (100, 10**4, 1000),
            (1, 10**7, 100),
        ]
    ),
]
