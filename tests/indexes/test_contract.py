"""What every index promises. Each test runs on each of `support.KINDS`."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastknn as fk
from fastknn.searching import searches
from tests import hard, naive
from tests.indexes.support import assert_same, check_nearest, check_within, each_metric, table


def column(*values):
    return np.array(values)[:, None]


def minkowski(p):
    return {"metric": "minkowski", "p": p}


KNOWN = {  # data, query, options, indices, distances
    "ties": (column(1, -1, 1, -1, 0), [0], {}, [4, 0, 1], [0, 1, 1]),
    "cancellation": (column(3, 1, 2) + 1e9, [1e9], {}, [1, 2, 0], [1, 2, 3]),
    "two squares, one root": ([(1, 1 + 2**-52), (1, 1)], [0, 0], {}, [0, 1], [2**0.5] * 2),
    "a copy": ([(6.8, 9.4, 6.4)], [6.8, 9.4, 6.4], {}, [0], [0]),
    "a copy by cosine": ([(1, 2)], [1, 2], {"metric": "cosine"}, [0], [0]),
    "duplicates": (column(*[3] * 200_000, 8), [7], {}, [200_000, 0], [1, 4]),
    "unsigned": (column(16, 3).astype(np.uint8), np.zeros(1, np.uint8), {}, [1, 0], [3, 16]),
    "zero vector": ([(0, 0), (1, 0), (-1, 0)], [2, 0], {"metric": "cosine"}, [1, 0, 2], [0, 1, 2]),
    "p below 1": ([(1, 1), (3, 0)], [0, 0], minkowski(0.5), [1, 0], [3, 4]),
    "large p": ([(30, 0), (20, 20)], [0, 0], minkowski(400), [1, 0], [20 * 2 ** (1 / 400), 30]),
    "weights": ([(2, 0), (0, 1)], [0, 0], {"w": [1, 9]}, [0, 1], [2, 3]),
    "euclidean": ([(1, 2)], [4, 6], {"metric": "l2"}, [0], [5]),
    "manhattan": ([(1, 2)], [4, 6], {"metric": "cityblock"}, [0], [7]),
    "hamming": ([(1, 2, 3, 4), (1, 0, 3, 4)], [1, 0, 3, 9], {"metric": "hamming"}, [1, 0], [0.25, 0.5]),
    "a far row that is not wanted": (column(-1e308, 1e308), [1e308], {}, [1], [0]),
}


@pytest.mark.parametrize(("data", "query", "options", "indices", "distances"), KNOWN.values(), ids=KNOWN)
def test_known_answers(build, data, query, options, indices, distances):
    found = build(data, **options).query([query], len(indices))
    assert (found[0].dtype, found[1].dtype) == (np.float64, np.intp)
    assert found[1].tolist() == [indices]
    assert_allclose(found[0], [distances], rtol=4e-16)


def test_a_row_is_left_out_of_its_own_neighbours_by_index(build):
    index = build(column(4, 4, 4, 9))
    assert_array_equal(index.query(), [column(0, 0, 0, 5), column(1, 0, 0, 0)])
    assert [row.tolist() for row in index.query_radius(None, 0)] == [[1, 2], [0, 2], [0, 1], []]


def test_mask(build):
    index = build(column(0, 1, 2, 9))
    assert index.query([[0]], 2, mask=[False, False, True, True], return_distance=False).tolist() == [[2, 3]]
    assert index.query_radius([[0]], np.inf, mask=np.zeros(4, bool))[0].tolist() == []


def test_add_continues_the_indices_and_widens_the_type(build):
    index = build(column(0, 10)).add([[6]])
    assert index.query([[7]], 2)[1].tolist() == [[2, 1]]
    index.add([[-300]]).add([[0.1]]).add(np.empty((0, 1)))
    assert_array_equal(index.query([[0]], len(index)), [[[0, 0.1, 6, 10, 300]], [[0, 4, 2, 1, 3]]])


def test_the_forms_of_a_radius_search(build):
    index, queries = build(column(3, 1, 2, 1, 9)), column(0, 20, 9)
    assert [row.tolist() for row in index.query_radius(queries, 2)] == [[1, 2, 3], [], [4]]
    assert index.query_radius(queries, np.nextafter(2, 0), count_only=True).tolist() == [2, 0, 1]
    indices, distances = index.query_radius(queries, [3, 11, 0], return_distance=True, sort_results=True)
    assert [row.tolist() for row in indices] == [[1, 3, 2, 0], [4], [4]]
    assert [row.tolist() for row in distances] == [[1, 1, 2, 3], [11], [0]]


def test_long_radius_lists_are_sorted_by_distance_then_index(build):
    data, queries = hard.draw("ties", 0, 900, 4, 3)
    indices, distances = build(data).query_radius(queries, np.inf, True, sort_results=True)
    expected = naive.nearest(naive.ordered_table(queries, data, "euclidean"), 900)
    assert_same((np.stack(distances), np.stack(indices)), expected)


def test_zero_queries(build):
    index = build(np.ones((3, 2)))
    for queries in ([], np.empty((0, 2))):
        assert [part.shape for part in index.query(queries, 2)] == [(0, 2)] * 2
        assert index.query_radius(queries, 1).shape == (0,)


def unaligned(array):
    return np.frombuffer(b"x" + array.astype(float).tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "mixed frame": lambda x: pd.DataFrame(x).astype({0: bool, 1: "Int64", 2: np.float32}),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].astype(float)[::-1],
    "read-only": lambda x: np.broadcast_to(x.astype(float), x.shape),
    "unaligned": unaligned,
    "masked": np.ma.array,
    **{
        t: lambda x, t=t: x.astype(t)
        for t in ("?", "i1", "u1", "u8", ">i4", "f2", "f4", ">f4", ">f8", "g", "O")
    },
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_ordinary_input(build, form):
    rows = np.random.default_rng(0).integers(0, 2, (90, 9))
    data, queries = form(rows[:80]), form(rows[80:])
    check_nearest(build(data), queries, naive.ordered_table(rows[80:], rows[:80], "euclidean"), 4)
    assert_array_equal(np.concatenate([np.asarray(data, float), np.asarray(queries, float)]), rows)


@pytest.mark.parametrize("top", [255, 256, -1, 2**24, 2**24 + 1, -(2**53)])
def test_integers_are_stored_without_loss(build, top):
    assert build([[top]]).query([[0]])[0] == abs(top)


def test_editing_the_source_changes_nothing(build):
    array = column(0.0, 5.0)
    frame = pd.DataFrame(array.copy())
    indexes = build(array), build(frame), build([[9.0]]).add(array)
    array[0], frame.iloc[0, 0] = 100, 100
    assert [index.query([[1]])[0].item() for index in indexes] == [1, 1, 1]


def test_a_read_only_file_mapping(build, tmp_path):
    data, queries = hard.draw("float32", 0, 2000, 12, 30)
    np.save(tmp_path / "rows.npy", data)
    index = build(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    check_nearest(index, queries, table(queries, data, {}), 3)
    assert index.add(queries).query(queries[:1])[1] == 2000


BAD_ROWS = {
    "nan": ([[0, 0], [0, np.nan]], ValueError, "NaN in row 1, column 1"),
    "infinity": (np.float32([[0, 0], [0, 0], [-np.inf, 0]]), ValueError, "infinity in row 2, column 0"),
    "flat": ([1, 2], ValueError, "two-dimensional.*reshape"),
    "ragged": ([[1, 2], [3]], ValueError, "equal length"),
    "text": ([["1", "2"]], TypeError, "real numbers, not text"),
    "complex": ([[1j, 2]], TypeError, "real numbers, not complex"),
    "missing": (pd.DataFrame([[1.5, pd.NA]]), TypeError, "none missing"),
    "masked": (np.ma.array([[1, 2]], mask=[[0, 1]]), ValueError, "masked values"),
}


@pytest.mark.parametrize(("rows", "error", "message"), BAD_ROWS.values(), ids=BAD_ROWS)
def test_bad_rows_are_refused_by_name_and_change_nothing(build, rows, error, message):
    index = build([[1, 2]])
    calls = [("data", build), ("queries", index.query), ("rows", index.add)]
    for name, call in [*calls, ("queries", lambda rows: index.query_radius(rows, 1))]:
        with pytest.raises(error, match=f"^{name} .*{message}"):
            call(rows)
    assert len(index) == 1
    assert index.query([[4, 6]])[0] == 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda index: index.query([[0]], 3), ValueError, "k is 3, but there are only 2 rows"),
        (lambda index: index.query(None, 2), ValueError, "only 1 other rows"),
        (lambda index: index.query([[0]], 2, mask=[True, False]), ValueError, "1 rows allowed by the mask"),
        (lambda index: index.query([[0]], 0), ValueError, "k must be at least 1"),
        (lambda index: index.query([[0]], 1.0), TypeError, "k must be an integer"),
        (lambda index: index.query([[0]], True), TypeError, "k must be an integer"),
        (lambda index: index.query([[0, 0]]), ValueError, "2 columns, but the data has 1"),
        (lambda index: index.add([[0, 0]]), ValueError, "2 columns, but the data has 1"),
        (lambda index: index.query([[0]], mask=[0, 1]), TypeError, "mask must hold booleans"),
        (lambda index: index.query([[0]], mask=[True]), ValueError, r"mask must have shape \(2,\)"),
        (lambda index: index.query_radius([[0]], -1), ValueError, "r must be zero or more"),
        (lambda index: index.query_radius([[0]], np.nan), ValueError, "r must be zero or more"),
        (lambda index: index.query_radius([[0]], [1, 2]), ValueError, "one for each of the 1 queries"),
        (lambda index: index.query_radius([[0]], 1, True, True), ValueError, "cannot both"),
        (lambda index: index.query_radius([[0]], 1, sort_results=True), ValueError, "return_distance must"),
        (lambda index: index.query([[-1e308]], 2), ValueError, "query 0 to row 1 is too large"),
        (lambda index: index.query_radius([[0], [-1e308]], np.inf, True), ValueError, "query 1 to row 1 is"),
    ],
)
def test_bad_calls(build, call, error, message):
    with pytest.raises(error, match=message):
        call(build(column(0, 1e308)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"data": np.empty((0, 2))}, ValueError, "data has no rows"),
        ({"data": np.empty((2, 0))}, ValueError, "data has no columns"),
        ({"metric": "euclid"}, ValueError, "not one of .*euclidean"),
        ({"metric": None}, TypeError, "metric must be .*a name"),
        (minkowski(0), ValueError, "p must be above 0"),
        (minkowski(np.nan), ValueError, "p must be above 0"),
        (minkowski(1e-20), ValueError, "too small.*hamming"),
        (minkowski("2"), TypeError, "p must be a number"),
        ({"p": 3}, ValueError, "use metric='minkowski'"),
        ({"w": [1]}, ValueError, r"w must have shape \(2,\)"),
        ({"w": [1, -1]}, ValueError, r"w\[1\] is -1"),
        ({"w": [np.nan, 1]}, ValueError, r"w\[0\] is nan"),
        ({"metric": "cosine", "w": [1, 1]}, ValueError, "w does not apply"),
        ({"n_jobs": 0}, ValueError, "n_jobs cannot be 0"),
        ({"n_jobs": 1.5}, TypeError, "n_jobs must be an integer"),
    ],
)
def test_bad_options(build, options, error, message):
    with pytest.raises(error, match=message):
        build(**{"data": [[1, 2]], **options})


def test_a_result_too_large_for_memory_is_refused(build):
    with pytest.raises(ValueError, match=r"GB.*search in batches"):
        build(np.zeros((10**6, 1), np.uint8)).query(None, 10**6 - 1)


@pytest.mark.parametrize("n_jobs", [1, 2, 5, -1])
@pytest.mark.parametrize("batch", [1, 7, 700])
def test_threads_and_batches_change_no_bit(build, n_jobs, batch):
    data, queries = hard.draw("ties", 0, 3001, 9, batch)
    index, distances = build(data, n_jobs=n_jobs), table(queries, data, {})
    check_nearest(index, queries, distances, 9)
    check_within(index, queries, distances, 2)


@each_metric
def test_numpy_error_settings_do_not_matter(build, options):
    for name in ("gaussian", "subnormal", "row_scales", "huge"):
        data, queries = hard.draw(name, 1, 300, 9, 7)
        expected = fk.search(data, queries, 2, **options)
        with np.errstate(all="raise"):
            index = build(data, **options)
            assert_same(index.query(queries, 2), expected)
            assert index.query_radius(queries, 1e-320, count_only=True)[-1] > 0


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda index: pickle.loads(pickle.dumps(index))])
def test_a_clone_answers_alike_and_grows_apart(build, clone):
    data, queries = hard.draw("gaussian", 0, 300, 9, 7)
    index = build(data[:200], **minkowski(3), w=np.arange(9)).add(data[200:])
    expected, other = index.query(queries, 3), clone(index)
    assert_same(other.query(queries, 3), expected)
    other.add(queries)
    index.add(queries + 100)
    assert_same(index.query(queries, 3), expected)
    assert not other.query(queries)[0].any()


def test_a_pickle_has_a_public_name_and_a_format(build):
    index = build([[1.0]])
    assert type(index).__module__ == "fastknn"
    assert getattr(fk, type(index).__name__) is type(index)
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        index.__setstate__({**index.__getstate__(), "format": 99})


def test_queries_during_adds_see_a_whole_number_of_adds(build):
    data, queries = hard.draw("farthest_first", 0, 3000, 9, 7)
    index, distances, done = build(data[:100]), table(queries, data, {}), threading.Event()

    def read():
        while True:
            last = done.is_set()
            before, found, after = len(index), index.query(queries, 3), len(index)
            seen = found[1][0, 0] + 1  # the newest row is the nearest to the first query
            assert before <= seen <= after and seen % 100 == 0
            assert_same(found, naive.nearest(distances[:, :seen], 3))
            if last:
                return

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(read) for _ in range(8)]
        try:
            for rows in np.split(data[100:], 29):
                index.add(rows).query(queries)
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_adds_from_many_threads_lose_no_row(build):
    index = build([[-1.0]])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(index.add, np.arange(64_000.0).reshape(64, -1, 1)))
    assert_array_equal(index.query([[-1]], len(index))[0][0], np.arange(64_001))


def test_progress(build, capsys):
    index = build(np.arange(600).reshape(-1, 2))
    index.query()
    assert not capsys.readouterr().err
    for call in (index.query, index.query_radius):
        call(None, 1, progress=True)
        assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("own", [False, True])
def test_crowded_chunks_are_searched_again_in_pieces(build, monkeypatch, own):
    monkeypatch.setattr(searches, "CROWDED", 500)
    data, queries = hard.draw("gaussian", 0, 400, 9, 100)
    distances = table(data if own else queries, data, {})
    radii = np.linspace(0, 6, len(distances))
    check_within(build(data, n_jobs=2), None if own else queries, distances, radii)


def test_a_call_like_the_last_is_checked_and_answered_as_that_was(build):
    """Small calls reuse their plan."""
    data, queries = hard.draw("gaussian", 0, 300, 3, 6)
    index, distances = build(data), table(queries, data, {})
    for q in range(6):
        check_nearest(index, queries[q : q + 1], distances[q : q + 1], 1)
    for bad, k, error in [(queries[:1] * np.nan, 1, ValueError), (queries[:1], True, TypeError)]:
        with pytest.raises(error):
            index.query(bad, k)
    check_nearest(index, queries[:1], distances[:1], 1, distances[0] > distances[0].min())
    assert index.add(queries[:1] + 50).query(queries[:1] + 50)[1].item() == 300
    for q, radius in enumerate([1.0, 0.0, 1e9, 0.5]):
        check_within(index, queries[q : q + 1], table(queries[q : q + 1], index.data, {}), radius)
