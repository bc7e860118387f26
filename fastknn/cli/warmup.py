"""``fastknn warmup``: compile kernels ahead of their first use, by running small searches of every kind."""

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import fastknn as fk

if TYPE_CHECKING:
    import numpy as np

    from ..indexes.base import Index
    from ..metrics.vector import VectorMetric

DTYPES = "float32", "float64", "uint8"


def _rows(width: int, dtype: str, count: int = 4096) -> "np.ndarray":
    import numpy as np

    values = np.random.default_rng(0).random((count, width))
    return (values * 256 if dtype == "uint8" and width > 2 else values).astype(dtype)


def _metric_for(name: str, rows: "np.ndarray") -> "VectorMetric | None":
    """None if the metric takes no such rows. Minkowski's gets an order that has no class of its own."""
    from ..metrics import kind_of, minkowski, vector_metric

    try:
        metric = vector_metric(name, rows.shape[1], {"p": 3} if kind_of(name) is minkowski.Minkowski else {})
        metric.check_domain(rows, "data")
    except ValueError:
        return None
    return metric


def _narrow_rows(name: str, dtype: str) -> "np.ndarray":
    return _rows(3 if _metric_for(name, _rows(3, dtype)) else 2, dtype)


def _ask(index: "Index", queries: "np.ndarray") -> None:
    """Every result set: few neighbours, many, and a radius in either order."""
    import numpy as np

    index.query(queries[:1])
    index.query(queries, 5)
    if isinstance(index, fk.BruteForce | fk.DTWIndex):  # a list is float64 unless the rows' type holds it
        index.query((queries / 3.0001 + np.float64(1e-9)).tolist(), 5)
    radius = index.query(queries, 20)[0][0, -1]
    index.query_radius(queries, radius)
    index.query_radius(queries, radius, return_distance=True, sort_results=True)


def _scan(name: str, dtype: str) -> None:
    """Narrow and wide rows start on different filters. Ties and copies defeat each filter in turn."""
    import numpy as np

    from ..indexes.scan.pca import fitting_cost

    tied, copies = np.tile(np.eye(256, dtype=dtype), (16, 1)), np.tile(_rows(16, dtype, 8), (512, 1))
    for rows in _narrow_rows(name, dtype), _rows(64, dtype), tied, copies:
        if metric := _metric_for(name, rows):
            _ask(fk.BruteForce(rows, name, **metric.options), rows[:500])
            fk.pairwise_distances(rows[:100], rows[:100], name, **metric.options)
    rows = np.tile(_rows(16, dtype, 8192), 24)  # PCA suits these
    if (metric := _metric_for(name, rows)) and fitting_cost(metric, len(rows)) < np.inf:
        fk.BruteForce(rows, name, **metric.options).query()


def _tree(name: str, dtype: str) -> None:
    """The kind of tree that `build_index` would choose."""
    rows = _narrow_rows(name, dtype)
    if (metric := _metric_for(name, rows)) and metric.trees:
        kind = fk.KDTree if "kd_tree" in metric.trees else fk.BallTree
        _ask(kind(rows, name, **metric.options), rows[:100])


def _sparse(name: str, dtype: str) -> None:
    from scipy import sparse

    rows = sparse.csr_array(_rows(8, dtype, 100))
    _ask(fk.SparseIndex(rows, name), rows)


def _series(name: str, dtype: str) -> None:
    """Large searches go through the filter cascade, and small ones straight to the exact distance."""
    from ..metrics import elastic, kind_of

    series = _rows(32, dtype, 500)
    for normalize in False, True:
        _ask(fk.build_index(series, name, window=0.1, normalize=normalize), series)
        if kind_of(name) is elastic.DTW:  # which has functions of its own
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


def steps(names: list[str], dtypes: list[str], sparse: bool) -> Iterator[tuple[str, Callable[[], None]]]:
    from ..metrics import elastic, kind_of

    for name, dtype in itertools.product(dict.fromkeys(names), dict.fromkeys(dtypes)):
        if issubclass(kind_of(name), elastic.ElasticMetric):
            yield f"{name}, {dtype}", functools.partial(_series, name, dtype)
            continue
        yield f"{name}, {dtype}: scan", functools.partial(_scan, name, dtype)
        yield f"{name}, {dtype}: tree", functools.partial(_tree, name, dtype)
        if sparse and kind_of(name).takes_sparse:
            yield f"{name}, {dtype}: sparse rows", functools.partial(_sparse, name, dtype)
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


def _compiled_metric(name: str) -> str:
    """The registry imports Numba, so the parser cannot list the choices."""
    from ..metrics import KINDS, VectorMetric, elastic

    names = [name for name, kind in KINDS.items() if issubclass(kind, VectorMetric | elastic.ElasticMetric)]
    if name not in names:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(names)}")
    return name


def add_options(parser: argparse.ArgumentParser) -> None:
    add = functools.partial(parser.add_argument, nargs="+")
    metrics = "any that has kernels, such as manhattan (default: euclidean cosine dtw)"
    add("--metric", type=_compiled_metric, default=["euclidean", "cosine", "dtw"], help=metrics)
    add("--dtype", choices=DTYPES, default=["float32", "float64"], help="default: float32 float64")
    parser.add_argument("--sparse", action="store_true", help="also for sparse rows")
