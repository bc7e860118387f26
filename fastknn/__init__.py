"""Fast, exact nearest neighbours for vectors and time series.

Each public name is imported on first use, so importing the package loads neither Numba nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "BallTree": "indexes.trees.index",
    "KDTree": "indexes.trees.index",
    "BruteForce": "indexes.scan.brute",
    "DTWClassifier": "estimators.series",
    "DTWIndex": "indexes.series.index",
    "DTWRegressor": "estimators.series",
    "FunctionIndex": "indexes.tables.function",
    "KNeighborsClassifier": "estimators.kneighbors",
    "KNeighborsClassifierCV": "estimators.tuning",
    "KNeighborsRegressor": "estimators.kneighbors",
    "KNeighborsRegressorCV": "estimators.tuning",
    "KNeighborsTransformer": "estimators.unsupervised",
    "LocalOutlierFactor": "estimators.outliers",
    "NearestNeighbors": "estimators.unsupervised",
    "PrecomputedIndex": "indexes.tables.precomputed",
    "RadiusNeighborsClassifier": "estimators.radius",
    "RadiusNeighborsRegressor": "estimators.radius",
    "RadiusNeighborsTransformer": "estimators.unsupervised",
    "SparseIndex": "indexes.sparse.index",
    "VALID_METRICS": "metrics",
    "VALID_METRICS_SPARSE": "metrics",
    "build_index": "indexes.choose",
    "dtw": "indexes.series.pairs",
    "dtw_matrix": "indexes.series.matrix",
    "dtw_path": "indexes.series.pairs",
    "kneighbors_graph": "estimators.graphs",
    "load": "indexes.saving",
    "load_series": "datasets",
    "pairwise_distances": "indexes.pairwise",
    "radius_neighbors_graph": "estimators.graphs",
    "save": "indexes.saving",
    "search": "indexes.choose",
    "search_subsequences": "indexes.series.subsequences",
    "series_from_frame": "datasets",
    "smallest_k": "indexes.smallest",
    "sort_graph_by_row_values": "estimators.graphs",
}
_MODULES = ("datasets", "distributed", "plot")
__all__ = list(_HOMES)

if TYPE_CHECKING:  # and for tools that freeze a program, which follow these imports too
    from . import datasets as datasets
    from . import distributed as distributed
    from . import plot as plot
    from .datasets import load_series as load_series
    from .datasets import series_from_frame as series_from_frame
    from .estimators.graphs import kneighbors_graph as kneighbors_graph
    from .estimators.graphs import radius_neighbors_graph as radius_neighbors_graph
    from .estimators.graphs import sort_graph_by_row_values as sort_graph_by_row_values
    from .estimators.kneighbors import KNeighborsClassifier as KNeighborsClassifier
    from .estimators.kneighbors import KNeighborsRegressor as KNeighborsRegressor
    from .estimators.outliers import LocalOutlierFactor as LocalOutlierFactor
    from .estimators.radius import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from .estimators.radius import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from .estimators.series import DTWClassifier as DTWClassifier
    from .estimators.series import DTWRegressor as DTWRegressor
    from .estimators.tuning import KNeighborsClassifierCV as KNeighborsClassifierCV
    from .estimators.tuning import KNeighborsRegressorCV as KNeighborsRegressorCV
    from .estimators.unsupervised import KNeighborsTransformer as KNeighborsTransformer
    from .estimators.unsupervised import NearestNeighbors as NearestNeighbors
    from .estimators.unsupervised import RadiusNeighborsTransformer as RadiusNeighborsTransformer
    from .indexes.choose import build_index as build_index
    from .indexes.choose import search as search
    from .indexes.pairwise import pairwise_distances as pairwise_distances
    from .indexes.saving import load as load
    from .indexes.saving import save as save
    from .indexes.scan.brute import BruteForce as BruteForce
    from .indexes.series.index import DTWIndex as DTWIndex
    from .indexes.series.matrix import dtw_matrix as dtw_matrix
    from .indexes.series.pairs import dtw as dtw
    from .indexes.series.pairs import dtw_path as dtw_path
    from .indexes.series.subsequences import search_subsequences as search_subsequences
    from .indexes.smallest import smallest_k as smallest_k
    from .indexes.sparse.index import SparseIndex as SparseIndex
    from .indexes.tables.function import FunctionIndex as FunctionIndex
    from .indexes.tables.precomputed import PrecomputedIndex as PrecomputedIndex
    from .indexes.trees.index import BallTree as BallTree
    from .indexes.trees.index import KDTree as KDTree
    from .metrics import VALID_METRICS as VALID_METRICS
    from .metrics import VALID_METRICS_SPARSE as VALID_METRICS_SPARSE
else:

    def __getattr__(name: str) -> Any:
        from .runtime import shutdown

        shutdown.allow_imports()
        if name in _MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'fastknn' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
