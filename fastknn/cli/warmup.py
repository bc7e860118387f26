"""``fastknn warmup``: compile kernels ahead of their first use, by running small searches of every kind."""

import argparse
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import fastknn as fk

METRICS = "euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev", "minkowski", "hamming", "haversine"
DTYPES = "float32", "float64", "uint8"
_SPARSE = "euclidean", "sqeuclidean", "cosine", "manhattan"


def _rows(width: int, dtype: str, count: int = 4096) -> Any:
    import numpy as np

    values = np.random.default_rng(0).random((count, width))
    return (values * 256 if dtype == "uint8" and width > 2 else values).astype(dtype)


def _ask(index: Any, queries: Any) -> None:
    """Every collector: few neighbours, many, and a radius in either order."""
    import numpy as np

    index.query(queries[:1])
    index.query(queries, 5)
    if isinstance(index, fk.BruteForce | fk.DTWIndex):  # a list is float64 unless the rows' type holds it
        index.query((queries / 3.0001 + np.float64(1e-9)).tolist(), 5)
    radius = index.query(queries, 20)[0][0, -1]
    index.query_radius(queries, radius)
    index.query_radius(queries, radius, return_distance=True, sort_results=True)


def _scan(dtype: str, **metric: Any) -> None:
    """Narrow and wide rows start on different screens. Ties and copies defeat each screen in turn."""
    import numpy as np

    tied, copies = np.tile(np.eye(256, dtype=dtype), (16, 1)), np.tile(_rows(16, dtype, 8), (512, 1))
    shapes = [_rows(3, dtype), _rows(64, dtype), tied, copies]
    for rows in [_rows(2, dtype)] if metric["metric"] == "haversine" else shapes:
        _ask(fk.BruteForce(rows, **metric), rows[:500])
        fk.pairwise_distances(rows[:100], rows[:100], **metric)
    if metric["metric"] in ("euclidean", "sqeuclidean", "cosine"):  # these rows lie near a subspace
        fk.BruteForce(np.tile(_rows(16, dtype, 8192), 24), **metric).query()


def _tree(dtype: str, **metric: Any) -> None:
    """The kind of tree that `build_index` would choose."""
    kind = fk.BallTree if metric["metric"] in ("cosine", "hamming", "haversine") else fk.KDTree
    rows = _rows(2 if metric["metric"] == "haversine" else 3, dtype)
    _ask(kind(rows, **metric), rows[:100])


def _sparse(dtype: str, **metric: Any) -> None:
    from scipy import sparse

    rows = sparse.csr_array(_rows(8, dtype, 100))
    _ask(fk.SparseIndex(rows, **metric), rows)


def _series(dtype: str) -> None:
    """Large searches go through the cascade, and small ones straight to the referee."""
    series = _rows(32, dtype, 500)
    for normalize in False, True:
        _ask(fk.DTWIndex(series, window=0.1, normalize=normalize), series)
        for band in 0, 1:
            fk.dtw_matrix(series[:9], band=band, normalize=normalize)
        fk.dtw(series[0], series[1], normalize=normalize)
        fk.dtw_path(series[0], series[1], normalize=normalize)
        fk.search_subsequences(series.ravel(), series[0], normalize=normalize)


def _answers(dtypes: list[str]) -> None:
    """What does not depend on the metric. A precomputed table reaches it without compiling a search."""
    import numpy as np

    for dtype in dtypes:
        fk.smallest_k(_rows(2000, dtype, 1000), 5)
    table, labels = _rows(50, "float64", 50), np.arange(50) % 3
    classifier = fk.KNeighborsClassifier(metric="precomputed").fit(table, labels)
    classifier.predict(table)
    classifier.predict_proba(table)
    fk.KNeighborsRegressor(metric="precomputed").fit(table, labels).predict(table)


def steps(metrics: list[str], dtypes: list[str], sparse: bool) -> Iterator[tuple[str, Callable[[], None]]]:
    for metric in dict.fromkeys(metrics):
        options = {"metric": metric, "p": 3 if metric == "minkowski" else None}
        for dtype in dict.fromkeys(dtypes):
            if metric == "dtw":
                yield f"dtw, {dtype}", functools.partial(_series, dtype)
                continue
            yield f"{metric}, {dtype}: scan", functools.partial(_scan, dtype, **options)
            yield f"{metric}, {dtype}: tree", functools.partial(_tree, dtype, **options)
            if sparse and metric in _SPARSE:
                yield f"{metric}, {dtype}: sparse rows", functools.partial(_sparse, dtype, **options)
    yield "votes and partial sorts", functools.partial(_answers, dtypes)


def run(options: argparse.Namespace) -> None:
    from ..runtime import cache

    def refusal(error: OSError) -> OSError:
        advice = "set NUMBA_CACHE_DIR to a folder that can be written"
        return OSError(f"cannot keep kernels in {cache.folder()}: {error.strerror}; {advice}")

    try:
        cache.check_writable()
    except OSError as error:
        raise refusal(error) from None
    for name, step in steps(options.metric, options.dtype, options.sparse):
        start, before = time.perf_counter(), len(cache.saves)
        step()
        saves = cache.saves[before:]
        if failure := next(filter(None, saves), None):
            raise refusal(failure)
        print(f"{name:<36}{len(saves):>3} compiled{time.perf_counter() - start:>7.1f} s", flush=True)
    print(f"The cache is {cache.folder()} ({cache.summary()}).")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        nargs="+",
        choices=[*METRICS, "dtw"],
        default=["euclidean", "cosine", "dtw"],
        metavar="NAME",
        help=f"any of {', '.join(METRICS)}, dtw (default: euclidean cosine dtw)",
    )
    parser.add_argument(
        "--dtype",
        nargs="+",
        choices=DTYPES,
        default=["float32", "float64"],
        metavar="TYPE",
        help=f"any of {', '.join(DTYPES)} (default: float32 float64)",
    )
    parser.add_argument("--sparse", action="store_true", help="also for sparse rows")
