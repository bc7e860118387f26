"""A pytest plugin that puts fastknn's estimators in the place of scikit-learn's, for its own tests."""

import pytest
import sklearn.neighbors

import fastknn as fk

NAMES = [
    "KNeighborsClassifier", "KNeighborsRegressor", "KNeighborsTransformer", "LocalOutlierFactor",
    "NearestNeighbors", "RadiusNeighborsClassifier", "RadiusNeighborsRegressor", "RadiusNeighborsTransformer",
    "kneighbors_graph", "radius_neighbors_graph", "sort_graph_by_row_values",
]  # fmt: skip

# Parts of test names. docs/scikit-learn.md gives each reason in full.
OVERRULED = {
    "test_k_and_radius_neighbors_duplicates": "of equal distances, the lowest index wins",
    "test_neighbors_validate_parameters": "haversine on three columns fails in fit, not later",
    "test_auto_algorithm": "'auto' follows fastknn's own timings",
}


def pytest_configure():
    for name in NAMES:
        setattr(sklearn.neighbors, name, getattr(fk, name))


def pytest_collection_modifyitems(items):
    for item in items:
        for part, reason in OVERRULED.items():
            if part in item.name:
                item.add_marker(pytest.mark.xfail(reason=reason))
