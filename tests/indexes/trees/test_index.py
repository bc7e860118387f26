"""What only trees can get wrong: their shape, their bounds at the limits of float64, and their growth."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastknn as fk
from fastknn.indexes.trees import forest
from fastknn.indexes.trees import tree as built
from fastknn.kernels.trees import walk
from fastknn.runtime import work
from fastknn.searching import searches
from fastknn.searching.results import Nearest
from tests import hard
from tests.indexes.support import assert_same, check_nearest, check_within, on_the_host, requesting, table

each_tree = pytest.mark.parametrize("tree", [fk.KDTree, fk.BallTree])
rng = np.random.default_rng(0)
SHAPES = {
    "grid": np.indices((13, 13, 13)).reshape(3, -1).T * 0.1,
    "collinear": rng.random((2000, 1)) * [1, -3, 0.1],
    "sorted": np.sort(rng.random((2000, 3)), axis=0),
    "copies": rng.random((9, 3))[rng.geometric(0.5, 2000) % 9],
    "nested clusters": rng.normal(size=(2000, 3)) * 1e-30 ** rng.integers(-4, 5, (2000, 1)),
}


@pytest.fixture
def widened():
    with on_the_host():
        yield


@pytest.fixture(autouse=True)
def only_on_the_host():
    on_the_host()


@each_tree
@pytest.mark.parametrize("data", SHAPES.values(), ids=SHAPES)
def test_shapes(tree, data):
    between, far = (data[:40] + data[-40:]) / 2, np.outer([1e3, -1e9, 1e17, 1e200], [1, 0, -1])
    queries = np.concatenate([data[::50], between, far])
    index, distances = tree(data, n_jobs=3), table(queries, data, {})
    for mask in (None, np.arange(len(data)) > 1500):  # the first copies of a row are not allowed
        for k in (1, 8, 40):
            check_nearest(index, queries, distances, k, mask)
        check_within(index, queries, distances, np.sort(distances)[:, 6], mask)
    check_nearest(index, None, table(data, data, {}), 2)


@pytest.mark.usefixtures("widened")
@pytest.mark.parametrize(
    ("tree", "metric"),
    [
        *itertools.product([fk.KDTree], ["sqeuclidean", "manhattan", "chebyshev"]),
        *itertools.product([fk.BallTree], ["hamming", "manhattan", "chebyshev"]),
    ],
)
def test_the_metrics_that_the_shared_tests_leave_out(tree, metric):
    for seed, (name, width) in enumerate(itertools.product(hard.GENERATORS, (2, 11))):
        data, queries = hard.draw(name, seed, 333, width, 7)
        options = hard.weighted({"metric": metric}, seed, width)
        if (distances := table(queries, data, options)) is not None:
            check_nearest(tree(data, **options), queries, distances, 1 + seed % 5)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(("scale", "weight"), [(1, 1e-100), (1e-322, 1), (1, 1e-65)])
def test_distances_that_underflow_into_ties_though_their_totals_differ(scale, weight, k):
    data, queries = (part * scale for part in hard.draw("gaussian", 0, 500, 2, 30))
    options = {"metric": "minkowski", "p": 0.2, "w": [weight] * 2}
    index, distances = fk.KDTree(data, **options), table(queries, data, options)
    check_nearest(index, queries, distances, k)
    check_within(index, queries, distances, np.sort(distances)[:, k])


@each_tree
@pytest.mark.parametrize("p", [1e4, 1e13, 1e19])
def test_enormous_p(tree, p):
    data, queries = hard.draw("gaussian", 0, 300, 3, 9)
    options = {"metric": "minkowski", "p": p}
    check_nearest(tree(data, **options), queries, table(queries, data, options), 3)


def test_rows_of_changing_types_are_added_between_queries(monkeypatch):
    monkeypatch.setattr(forest, "TAIL", 40)
    draws = np.random.default_rng(0).random((3000, 3)) * 9
    parts = np.split(draws, np.cumsum([600, 1, 50, 39, 1, 45, 7, 200, 41, 41, 900, 3]))
    types = itertools.cycle([np.uint8] * 3 + [np.float32] * 3 + [np.float64])
    parts = [part.astype(dtype) for part, dtype in zip(parts, types, strict=False)]
    index, data, queries = fk.KDTree(parts[0]), parts[0], draws[::70].round()
    for part in parts[1:]:
        data = np.concatenate([data, part])
        assert_array_equal(index.add(part).data, data, strict=True)
        distances, mask = table(queries, data, {}), np.arange(len(data)) % 3 > 0
        check_nearest(index, queries[:1], distances[:1], 1)
        check_nearest(pickle.loads(pickle.dumps(index)), queries, distances, 9, mask)


@pytest.mark.usefixtures("widened")
def test_adding_one_row_at_a_time_rebuilds_each_a_few_times(monkeypatch):
    monkeypatch.setattr(forest, "TAIL", 4)
    build, sizes = built.build, []
    monkeypatch.setattr(built, "build", lambda *args: sizes.append(len(args[1])) or build(*args))
    index = fk.KDTree([[0.5]])
    for row in range(4000):
        index.add([[row + 0.5]])
    assert sum(sizes) < 2 * np.log2(4000) * 4000
    assert index.count_reads([[0]]) < 30


@each_tree
def test_copies_are_not_all_read(tree):
    index = tree(np.append(np.full(200_000, 3.0), 8)[:, None])
    assert index.count_reads([[7], [3]], 2) < 30


@pytest.mark.parametrize("options", [{}, {"w": [1, 0, 1]}, {"metric": "sqeuclidean"}])
def test_the_first_rows_at_distance_zero_are_found_whether_or_not_they_are_copies(options):
    data = np.random.default_rng(0).integers(5, size=(4000, 3)) * [1, 1e-170, 1]
    index, distances = fk.KDTree(data, **options), table(data[:200], data, options)
    for k, mask in itertools.product((1, 16), (None, np.arange(4000) % 3 == 0)):
        check_nearest(index, data[:200], distances, k, mask)


@each_tree
def test_a_single_query_of_any_layout_and_its_errors(tree):
    data, queries = hard.draw("gaussian", 0, 500, 3, 9)
    index = tree(data)
    for query in [*queries[:, None], queries[:1].astype(">f4"), np.asfortranarray(queries)[:1]]:
        assert_same(index.query(query, 16), index.query(query.tolist(), 16))
    with pytest.raises(ValueError, match="NaN in row 0, column 1"):
        index.query(np.array([[0, np.nan, 0]]))
    with pytest.raises(ValueError, match="too large for float64"):
        index.query(np.full((1, 3), 1.7e308))


def test_a_walk_hands_control_back_so_that_ctrl_c_is_answered():
    data, reads = np.random.default_rng(0).random((20_000, 40)), []
    plan = fk.KDTree(data).snapshot.plan(data[:64] + 0.5, 1, None, 1)
    plan.task(plan.queries, plan.rows, Nearest(64, 1), lambda pairs: reads.append(pairs / 32))
    assert len(reads) > 1
    assert max(reads) < walk.BUDGET / 40 + 1000


@each_tree
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_a_few_queries_get_the_answers_of_a_batch(tree, dtype):
    data, queries = hard.draw("ties", 0, 3000, 3, 12)
    queries, index, scan = np.asfortranarray(queries, dtype), tree(data), fk.BruteForce(data)
    for k in (1, 16, 17, 3000):
        assert_same(index.query(queries, k), scan.query(queries.tolist(), k))
    for count, r in itertools.product((1, 12), (0.0, 1.0, 1e9)):
        found, expected = (own.query_radius(queries[:count], r, True) for own in (index, scan))
        for ours, theirs in zip(itertools.chain(*found), itertools.chain(*expected), strict=True):
            assert_array_equal(ours, theirs, strict=True)


def test_long_radius_lists_are_found_a_few_queries_at_a_time():
    data = np.random.default_rng(0).random((3000, 2))
    sizes = fk.KDTree(data).map_radius(lambda _, indices, __: len(indices), data, 2)
    assert sum(sizes) == 3000**2
    assert max(sizes) <= searches.CHUNK_ROWS[1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory(dtype):
    data = np.random.default_rng(0).random((100_000, 2), dtype)
    fk.KDTree(data)  # compiling allocates too
    tracemalloc.start()
    index, kept = fk.KDTree(data), tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert index.data.dtype == dtype
    assert kept < 2.5 * data.nbytes


@pytest.mark.parametrize(
    ("tree", "options", "message"),
    [
        *[(fk.KDTree, {"metric": name}, "use BallTree") for name in ("cosine", "hamming", "haversine")],
        (fk.BallTree, {"metric": "sqeuclidean"}, "use KDTree"),
        (fk.BallTree, {"metric": "minkowski", "p": 0.5}, "p=0.5; use KDTree"),
        (fk.BallTree, {"metric": "dtw"}, "DTWIndex"),
        (fk.KDTree, {"metric": max}, "FunctionIndex"),
        (fk.KDTree, {"data": sparse.eye(2)}, "SparseIndex"),
    ],
)
def test_a_refusal_names_an_index_that_serves(tree, options, message):
    with pytest.raises(ValueError, match=message):
        tree(**{"data": [[0, 1]], **options})


@each_tree
def test_the_skin_set_with_its_many_copies(tree, data_folder):
    data = np.loadtxt(data_folder / "vectors" / "Skin_NonSkin.txt")[:, :3]
    queries, index, scan = data[::499], tree(data), fk.BruteForce(data)
    for k in (1, 10, 50):
        assert_same(index.query(queries, k), scan.query(queries, k))
    assert_array_equal(*(each.query_radius(queries, 3, count_only=True) for each in (index, scan)))


@each_tree
@pytest.mark.parametrize("data", SHAPES.values(), ids=SHAPES)
def test_a_mask_that_is_summarised_for_the_nodes(tree, data):
    index, queries = requesting(tree(data), patience=0), data[::40] * 1.01
    distances, places = table(queries, data, {}), np.arange(len(data))
    for mask in (places > 1500, places % 50 == 7, data[:, 0] >= np.median(data[:, 0])):
        for k in (1, 35):
            check_nearest(index, queries, distances, k, mask)
        check_within(index, queries, distances, np.sort(distances)[:, 300], mask)


@pytest.mark.parametrize("copies", [False, True])
def test_what_a_mask_excludes_is_not_read_for_long(copies):
    data, queries = np.split(np.random.default_rng(0).random((102_000, 2)), [100_000])
    mask, queries = data[:, 0] > 0.5, queries * [0.5, 1]
    data = data[:4][np.arange(len(data)) % 4] if copies else data
    with work.counted() as counts:
        found = fk.KDTree(data, n_jobs=1).query(queries, 3, mask=mask)
    assert_same(found, fk.BruteForce(data).query(queries, 3, mask=mask))
    assert counts["tree nodes"] < len(queries) * len(data) / 32 / 8


@pytest.mark.parametrize("masked", [False, True])
def test_queries_of_zeros_do_not_read_a_cosine_tree(masked):
    data, queries = hard.draw("gaussian", 0, 9000, 3, 30)
    queries[::2], mask = 0, np.arange(9000) % 5 > 1 if masked else None
    index = fk.BallTree(data[:7000], "cosine").add(data[7000:8500]).add(data[8500:])
    with work.counted() as counts:
        check_nearest(index, queries, table(queries, data, {"metric": "cosine"}), 4, mask)
    assert counts["tree nodes"] < 30 * 40
    check_nearest(index, queries[:1], np.ones((1, 9000)), 4, mask)


def test_single_queries_follow_a_mask_that_changes_between_them():
    data, queries = hard.draw("gaussian", 0, 9000, 3, 4)
    index, mask = fk.KDTree(data), np.ones(9000, bool)
    for query in queries[:, None]:
        check_nearest(index, query, table(query, data, {}), 3, mask)
        mask[: -len(mask) // 3 if mask[0] else -3] = False
    mask[-1] = False
    with pytest.raises(ValueError, match="only 2 rows allowed by the mask"):
        index.query(queries[:1], 3, mask=mask)
