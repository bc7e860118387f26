"""Fast, exact nearest neighbours for vectors and time series.

Each public name is imported on first use, so importing the package loads neither Numba nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "BruteForce": "indexes.brute",
    "KNeighborsClassifier": "estimators.kneighbors",
    "KNeighborsRegressor": "estimators.kneighbors",
    "build_index": "indexes.choose",
    "load_series": "datasets",
    "pairwise_distances": "indexes.pairwise",
    "search": "indexes.choose",
    "smallest_k": "indexes.smallest",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from .datasets import load_series as load_series
    from .estimators.kneighbors import KNeighborsClassifier as KNeighborsClassifier
    from .estimators.kneighbors import KNeighborsRegressor as KNeighborsRegressor
    from .indexes.brute import BruteForce as BruteForce
    from .indexes.choose import build_index as build_index
    from .indexes.choose import search as search
    from .indexes.pairwise import pairwise_distances as pairwise_distances
    from .indexes.smallest import smallest_k as smallest_k
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'fastknn' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
