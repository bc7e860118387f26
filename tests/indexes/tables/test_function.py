import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, nan_euclidean_distances

import fastknn as fk
from fastknn.metrics import functions

rng = np.random.default_rng(0)
DATA, QUERIES = np.split(rng.normal(size=(2600, 9)) * (rng.random((2600, 9)) < 0.7), [2500])
MASK = rng.random(2500) < 0.6
SCIPYS = {kind.name: kind for kind in functions.KINDS if issubclass(kind, functions.SciPyMetric)}


def assert_ranks_as(index, queries, table, k=6):
    """Both kinds of query, under a mask, against a full table."""
    mask = MASK[: len(index)]
    table = np.where(mask, table, np.nan)
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    distances, indices = index.query(queries, k, mask=mask)
    assert_array_equal(indices, order)
    assert_allclose(distances, np.take_along_axis(table, order, 1), atol=1e-9)
    radii = np.maximum(distances[:, -1], 0)
    indices, within = index.query_radius(queries, radii, True, sort_results=True, mask=mask)
    assert_array_equal([row[:k] for row in indices], order)
    assert_array_equal([row[:k] for row in within], distances)


@pytest.mark.parametrize("name", sorted(set(SCIPYS) - {"sokalmichener"}))
def test_scipy_metrics(name):
    options = {"seuclidean": {"V": DATA.var(axis=0)}, "mahalanobis": {"VI": np.eye(9) + 1}}.get(name, {})
    table = cdist(*(part != 0 if SCIPYS[name].boolean else part for part in (QUERIES, DATA)), name, **options)
    assert_ranks_as(fk.build_index(DATA[:9], name, **options).add(DATA[9:]), QUERIES, table)


@pytest.mark.parametrize("name", ["sokalmichener", "canberra"])
def test_distance_metric_objects(name):
    metric = DistanceMetric.get_metric(name)
    for given in (name, metric):
        assert_ranks_as(fk.build_index(DATA, given), QUERIES, metric.pairwise(QUERIES, DATA))


def shifted_gap(a, b, shift=0.0, times=1.0):
    return times * np.abs(a - b).sum() - shift


@pytest.mark.parametrize("metric", [shifted_gap, numba.njit(shifted_gap)])
def test_callables_take_options_and_may_be_negative(metric):
    index = fk.build_index(DATA[:200], metric, shift=6.0)
    assert_ranks_as(index, QUERIES[:20], cdist(QUERIES[:20], DATA[:200], "cityblock") - 6)


def test_a_compiled_callable_is_not_called_from_python():
    class Watched(type(numba.njit(shifted_gap))):
        def __call__(self, *arguments):
            raise AssertionError("called from Python")

    metric = Watched(shifted_gap, targetoptions={"nopython": True})
    assert fk.search([[0], [5]], [[4]], metric=metric) == ([[1]], [[1]])


def test_an_error_in_a_compiled_callable_reaches_the_caller():
    @numba.njit
    def refuses(a, b):
        if a[0] < b[0]:
            raise ValueError("not this pair")
        return 0.0

    with pytest.raises(ValueError, match="not this pair"):
        fk.search([[0], [5]], [[4]], metric=refuses)


def test_a_python_callable_gets_sparse_rows_as_they_are():
    index = fk.build_index(sparse.csr_array(DATA[:20]), lambda a, b: abs(a - b).sum()).add(DATA[20:30])
    assert_ranks_as(index, QUERIES[:3], cdist(QUERIES[:3], DATA[:30], "cityblock"))


def test_nan_euclidean():
    data, queries = (np.where(part == 0, np.nan, part) for part in (DATA, QUERIES))
    assert_ranks_as(fk.build_index(data, "nan_euclidean"), queries, nan_euclidean_distances(queries, data))


def test_an_undefined_distance_ranks_last_and_is_within_no_radius():
    index = fk.build_index([[np.nan, 1], [3, np.nan]], "nan_euclidean")
    assert_array_equal(index.query([[1, np.nan]], 2), ([[8**0.5, np.nan]], [[1, 0]]))
    assert index.query_radius([[1, np.nan]], np.inf)[0].tolist() == [1]


@pytest.mark.parametrize(
    ("data", "metric", "error", "message"),
    [
        ([[1, 2]], "seuclidean", ValueError, "'V' parameter is required"),
        ([[1, 2]], "mahalanobis", ValueError, "'VI' parameter is required"),
        ([[1, 2]], "euclidian", ValueError, "not one of euclidean"),
        ([[1, 2]], 3, TypeError, "metric must be"),
        ([[1, np.nan]], "braycurtis", ValueError, "NaN in row 0, column 1"),
        ([[np.nan, np.inf]], "nan_euclidean", ValueError, "infinity in row 0, column 1"),
    ],
)
def test_bad_input(data, metric, error, message):
    with pytest.raises(error, match=message):
        fk.build_index(data, metric)


@pytest.mark.parametrize("metric", [lambda a, b: None, lambda a, b: a - b])
def test_a_function_must_return_one_number(metric):
    with pytest.raises(TypeError, match="one number"):
        fk.search([[0, 1], [2, 3]], metric=metric)
