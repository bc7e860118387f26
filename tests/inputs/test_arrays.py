"""Every interface converts its input alike: no mask is dropped, no integer rounded, no column misplaced."""

import decimal
import pickle
from collections import deque

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors

import fastknn as fk
from tests.inputs.support import with_polars

ROWS = np.array([[1.0, 2], [50, 60]])
TAKE_ROWS = {
    "search": lambda rows: fk.search(rows, ROWS),
    "queries": lambda rows: fk.search(ROWS, rows),
    "add": lambda rows: fk.BruteForce(ROWS).add(rows),
    "tree": lambda rows: fk.KDTree(rows),
    "tree queries": lambda rows: fk.KDTree(ROWS).query(rows),
    "radius": lambda rows: fk.BruteForce(ROWS).query_radius(rows, 1.0),
    "function": lambda rows: fk.FunctionIndex(rows, "braycurtis"),
    "nan_euclidean": lambda rows: fk.search(rows, metric="nan_euclidean"),
    "sparse": lambda rows: fk.SparseIndex(sparse.csr_array(ROWS)).query(rows),
    "table": lambda rows: fk.pairwise_distances(rows),
    "series": lambda rows: fk.DTWIndex(rows),
    "fit": lambda rows: fk.KNeighborsRegressor(1).fit(rows, [0, 1]),
    "kneighbors": lambda rows: fk.NearestNeighbors(n_neighbors=1).fit(ROWS).kneighbors(rows),
    "series fit": lambda rows: fk.DTWRegressor().fit(rows, [0, 1]),
}
each_call = pytest.mark.parametrize("call", TAKE_ROWS.values(), ids=TAKE_ROWS)
quiet = pytest.mark.filterwarnings("ignore:X has feature names")


class Wrapper:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


MASKED = np.ma.masked_equal([[1, -999], [50, 60]], -999)


@each_call
@pytest.mark.parametrize(
    "rows",
    [
        MASKED,
        list(MASKED),
        deque(MASKED),
        Wrapper(MASKED),
        [Wrapper(row) for row in MASKED],
        [[1, 2], MASKED[0]],
        da.from_array(MASKED, chunks=1),
        np.array([[1, np.ma.masked], [50, 60]], object),
    ],
)
def test_a_mask_is_never_dropped(call, rows):
    with pytest.raises(ValueError, match="masked values"):
        call(rows)


def test_nor_is_the_mask_of_a_mask_or_of_a_channel():
    with pytest.raises(ValueError, match="mask has masked values"):
        fk.search(ROWS, ROWS, mask=np.ma.array([True, True], mask=[True, False]))
    with pytest.raises(ValueError, match="masked values"):
        fk.DTWIndex([list(MASKED), list(MASKED)])


T = 1_700_000_000_000_000_050
LARGE = {
    "int64": np.array([[T, 1], [0, 1]]),
    "largest int64": np.array([[2**63 - 1, 1], [0, 1]]),
    "uint64": np.array([[2**64 - 1, 1], [0, 1]], np.uint64),
    "first that rounds": [[2**53 + 1, 0.5], [0, 1]],
    "rows of two types": [np.array([T, 1]), np.array([0.5, 1])],
    "beyond 64 bits": [[10**30 + 1, 1], [0, 1]],
    "objects": np.array([[np.int64(T), 0.5], [0, 1]], object),
    "decimal": [[decimal.Decimal(T), 1], [0, 1]],
    "pandas": pd.DataFrame({"a": [T, 0], "b": [0.5, 1]}),
    "nullable": pd.DataFrame({"a": pd.array([T, 0], "Int64"), "b": [0.5, 1]}),
    "polars": with_polars(lambda pl: pl.DataFrame({"a": [T, 0], "b": [0.5, 1]})),
}


@quiet
@each_call
@pytest.mark.parametrize("rows", LARGE.values(), ids=LARGE)
def test_no_integer_is_rounded(call, rows):
    with pytest.raises(ValueError, match="subtract an origin"):
        call(rows)


def test_nor_in_a_series_or_a_sparse_matrix():
    times = T + np.array([0, 50, 100])
    for call in (
        lambda: fk.dtw(times, times[::-1]),
        lambda: fk.dtw_path(times, [0.5]),
        lambda: fk.search_subsequences(times, [1, 2]),
        lambda: fk.SparseIndex(sparse.csr_array(times[:, None])),
    ):
        with pytest.raises(ValueError, match="subtract an origin"):
            call()


def test_large_values_that_float64_holds_are_taken():
    rows = [[2**60, 0.5], [2**60 + 1024, 0.5]]
    for form in (rows, pd.DataFrame(rows), np.array(rows).astype(np.int64)):
        assert fk.search(form)[0].tolist() == [[1024], [1024]]


def test_smallest_k_rounds_nothing():
    assert fk.smallest_k(T + np.array([2, 0, 1]), 2)[1].tolist() == [1, 2]
    close = 1 + np.finfo(np.longdouble).eps * np.array([2, 0, 1], np.longdouble)
    values, indices = fk.smallest_k(close, 2)
    assert indices.tolist() == [1, 2]
    assert_array_equal(values, close[1:], strict=True)


@each_call
@pytest.mark.parametrize("library", [pd, with_polars(lambda pl: pl)])
@pytest.mark.parametrize("values", [np.array([0, 1], "M8[ms]"), np.array([0, 1], "m8[ms]"), ["1", "2"]])
def test_a_column_that_is_no_number_is_named(call, library, values):
    with pytest.raises(TypeError, match="column 'odd' must hold real numbers"):
        call(library.DataFrame({"a": [0.5, 1], "odd": values}))


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"a": [1, 2, 9], "b": pd.array([pd.NA, 5, 5], "Int64")}),
        with_polars(lambda pl: pl.DataFrame({"a": [1, 2, 9], "b": [None, 5, 5]})),
        [[1, None], [2, 5], [9, 5]],
    ],
)
def test_missing_values_of_any_kind_are_nan_where_that_is_allowed(rows):
    expected = fk.search([[1, np.nan], [2, 5], [9, 5]], metric="nan_euclidean")
    assert_array_equal(fk.search(rows, metric="nan_euclidean"), expected)


@pytest.mark.parametrize(
    "rows",
    [
        pd.Series(list(ROWS)),
        pd.Series(ROWS.tolist()),
        with_polars(lambda pl: pl.Series(ROWS.tolist())),
        with_polars(lambda pl: pl.Series(ROWS)),
    ],
)
def test_a_series_of_vectors(rows):
    assert_array_equal(fk.search(rows, rows, 2), fk.search(ROWS, ROWS, 2))
    assert fk.KNeighborsRegressor(1).fit(rows, [3, 4]).predict(rows).tolist() == [3, 4]


BUILDERS = {
    "auto": fk.build_index,
    "brute": fk.BruteForce,
    "tree": fk.KDTree,
    "function": lambda rows: fk.FunctionIndex(rows, "braycurtis"),
    "pickled": lambda rows: pickle.loads(pickle.dumps(fk.BruteForce(rows).add(rows))),
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
@pytest.mark.parametrize("library", [pd, with_polars(lambda pl: pl)])
def test_an_index_remembers_its_columns(build, library):
    places = library.DataFrame({"lat": [1.0, 50], "lon": [50.0, 1]})
    index, swapped = build(places), places[["lon", "lat"]]
    assert index.query(places)[1].tolist() == index.query(places.to_numpy())[1].tolist() == [[0], [1]]
    rows = [pd.Series({"lon": 50.0, "lat": 1.0})]
    for call in (index.query, index.add, lambda queries: index.query_radius(queries, 1)):
        for queries in (swapped, rows):
            with pytest.raises(
                ValueError, match=r"order \('lon', 'lat'\), but the data has \('lat', 'lon'\)"
            ):
                call(queries)
    with pytest.raises(ValueError, match="'height'"):
        index.query(library.DataFrame({"lat": [1.0], "height": [2.0]}))
    for call in (fk.search, fk.pairwise_distances):
        with pytest.raises(ValueError, match="order"):
            call(places, swapped)


@pytest.mark.parametrize(
    "kind", [fk.BruteForce, fk.KDTree, lambda rows: fk.FunctionIndex(rows, "braycurtis")]
)
def test_an_index_widens_only_for_values_that_need_it(kind):
    index = kind(np.float32([[0.5, 1]])).add([[0.25, 3]]).add(np.float64([[7, 8]]))
    assert index.data.dtype == np.float32
    assert index.add([[0.1, 0]]).data[-1].tolist() == [0.1, 0]


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
@pytest.mark.parametrize("call", [*TAKE_ROWS.values(), fk.smallest_k], ids=[*TAKE_ROWS, "smallest_k"])
def test_a_broadcast_array_beyond_memory_is_refused(call, dtype):
    with pytest.raises(ValueError, match="GB"):
        call(np.broadcast_to(np.ones(2, dtype), (10**12, 2)))


@pytest.mark.parametrize("metric", ["euclidean", "dtw", "braycurtis", "precomputed", lambda a, b: 0])
def test_a_wrong_option_is_named_with_the_right_one(metric):
    with pytest.raises(TypeError, match=r"^n_neighbors is not an option .* did you mean k\?"):
        fk.search(ROWS, metric=metric, n_neighbors=2)
    with pytest.raises(TypeError, match=r"did you mean metric\?"):
        fk.search(ROWS, metrics=metric)


@pytest.mark.parametrize("name", ["KDTree", "BallTree"])
@pytest.mark.parametrize(
    ("arguments", "options"), [((), {"p": 1}), ((10, "manhattan"), {}), ((10,), {"metric": "manhattan"})]
)
def test_trees_take_the_arguments_of_scikit_learns(name, arguments, options):
    rows = np.random.default_rng(0).random((50, 3))
    ours, theirs = (getattr(library, name)(rows, *arguments, **options) for library in (fk, neighbors))
    assert_array_equal(ours.query(rows, 2, False), theirs.query(rows, 2, False))
    assert_array_equal(ours.query(X=rows, k=2)[1], theirs.query(X=rows, k=2)[1])
    assert_array_equal(*(tree.query_radius(X=rows, r=0.5, count_only=True) for tree in (ours, theirs)))


def test_hamming_with_weights():
    rng = np.random.default_rng(0)
    rows, w = rng.integers(3, size=(3000, 11)), rng.integers(5, size=11)
    expected = cdist(rows[:300], rows, "hamming", w=w)
    assert_array_equal(fk.pairwise_distances(rows[:300], rows, "hamming", w=w), expected)
    found = fk.search(rows, rows[:300], 5, metric="hamming", w=w)
    assert_array_equal(found[1], expected.argsort(axis=1, kind="stable")[:, :5])


def test_polars_integers_beside_nulls_or_of_128_bits():
    pl = pytest.importorskip("polars")
    with pytest.raises(ValueError, match="subtract an origin"):
        fk.search(pl.DataFrame({"a": [T, None]}), metric="nan_euclidean")
    frame = pl.DataFrame(ROWS, orient="row").cast(pl.Int128)
    assert_array_equal(fk.pairwise_distances(frame), cdist(ROWS, ROWS))
    with pytest.raises(ValueError, match=r"column_0.*subtract an origin"):
        fk.search(frame + 2**60)


def test_long_doubles_among_objects_are_not_rounded():
    values = np.array([1 + np.finfo(np.longdouble).eps, 1.0], object)
    assert fk.smallest_k(values)[1].tolist() == [1]
