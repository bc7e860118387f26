import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

import fastknn as fk

FRAME = pd.DataFrame({"a": [0.0, 1, 5], "b": [0, 1, 5]})


def test_feature_names_are_kept_and_checked():
    model = fk.KNeighborsRegressor(1).fit(FRAME, [1, 2, 3])
    assert_array_equal(model.feature_names_in_, np.array(["a", "b"], object), strict=True)
    assert_array_equal(model.predict(FRAME), [1, 2, 3])
    assert_array_equal(model.predict(FRAME.astype("Int64")), [1, 2, 3])
    with pytest.raises(ValueError, match="same order"):
        model.predict(FRAME[["b", "a"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict([[0, 0]])
    assert not hasattr(model.fit(FRAME.to_numpy(), [1, 2, 3]), "feature_names_in_")
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.predict(FRAME)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", lambda a, b: -a @ b])
def test_sparse_queries_to_dense_rows_get_the_dense_answers(metric):
    X, queries = np.split(sparse.random(100, 10, 0.4, random_state=0).toarray(), [40])
    model, radii = fk.NearestNeighbors(metric=metric).fit(X), np.linspace(0, 1, len(queries))
    assert_equal(model.kneighbors(sparse.csr_array(queries)), model.kneighbors(queries))
    found, expected = (model.radius_neighbors(each, radii) for each in (sparse.csr_array(queries), queries))
    assert_equal([list(part) for part in found], [list(part) for part in expected])
    queries[57, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in row 57, column 3"):
        model.kneighbors(sparse.csr_array(queries))


def test_sparse_queries_to_dense_rows_are_never_all_dense():
    X, queries = np.eye(2, 5000), sparse.eye(4000, 5000, format="csr")
    model = fk.KNeighborsClassifier(1, n_jobs=1).fit(X, ["a", "b"])
    model.predict(queries[:300])
    tracemalloc.start()
    predicted, peak = model.predict(queries), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predicted.tolist() == ["a", "b", *"a" * 3998]
    assert peak < 3 * 4000 * 5000


def test_the_columns_of_an_arrow_table_are_checked():
    table = pytest.importorskip("pyarrow").table({"lat": [1.0, 5], "lon": [5.0, 1]})
    model = fk.KNeighborsRegressor(1).fit(table, [0, 1])
    assert model.predict(table).tolist() == [0, 1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.select(["lon", "lat"]))


def test_dates_in_nanoseconds_are_not_taken_for_integers():
    dates = np.array(["2020", "2021"], "datetime64[ns]")
    assert fk.KNeighborsClassifier(1).fit([[0], [1]], dates).predict([[0]]).dtype == dates.dtype
    with pytest.raises(ValueError, match="y must hold real numbers, not datetime64"):
        fk.KNeighborsRegressor(1).fit([[0], [1]], dates)
