import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fastknn as fk


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (fk.KNeighborsClassifier(1, class_weight="balanced", tie_break="nearest"), "predict"),
        (fk.KNeighborsClassifier(2), "predict_proba"),
        (fk.KNeighborsRegressor(2, algorithm="kd_tree"), "predict"),
        (fk.RadiusNeighborsRegressor(1e3), "predict"),
        (fk.DTWClassifier(), "predict"),
    ],
)
def test_a_query_sees_the_model_between_two_calls_of_partial_fit(model, method):
    """Each row is nearer the query than the last, and its class sorts before all the others."""
    X, y, weights = np.arange(150.0)[::-1, None], -np.arange(150), (np.arange(150) + 1) % 5

    def grow(model):
        for row in range(2, len(X)):
            yield model.partial_fit(X[[row]], y[[row]], sample_weight=weights[row])

    def answer(model):
        return getattr(model, method)([[0.0]]).tobytes()

    alone, shared = (clone(model).fit(X[:2], y[:2], weights[:2]) for _ in range(2))
    answers = {answer(alone), *map(answer, grow(alone))}

    def watch():
        while not growing.done():
            assert answer(shared) in answers

    with ThreadPoolExecutor(3) as pool:
        growing = pool.submit(list, grow(shared))
        for task in [pool.submit(watch), pool.submit(watch), growing]:
            task.result()
    assert answer(shared) == answer(alone)


def test_partial_fit_from_many_threads_loses_no_row():
    model, rows = fk.KNeighborsClassifier(1), np.arange(200)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: model.partial_fit([[row]], [row]), rows))
    assert_array_equal(model.predict(rows[:, None]), rows)
