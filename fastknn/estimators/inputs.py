"""The forms that X takes, and scikit-learn's checks on its shape and feature names.

Those checks take longer than a small search, so input that would pass them goes around them. Values are left
to the index.
"""

import contextlib
import sys
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..indexes import checks


def on_host(values: Any, name: str) -> Any:
    """A GPU array or a tensor as NumPy's. Refuses masked values, which scikit-learn would unmask."""
    foreign = type(values).__module__.partition(".")[0] in ("cupy", "torch")
    masked = isinstance(values, np.ma.MaskedArray) and values.mask.any()
    return checks.real_array(values, name) if foreign or masked else values


def count_rows(X: Any) -> int:
    return len(X) if type(X) is np.ndarray or not issparse(X) else X.shape[0]


def take_rows(X: Any, picks: Any) -> Any:
    if isinstance(X, list):
        return [X[pick] for pick in np.arange(len(X))[picks]]
    return None if X is None else X[picks]


def stored_rows(holder: Any) -> Any:
    """The rows of a fitted estimator, an index or one of scikit-learn's trees."""
    if isinstance(holder, BaseEstimator):
        check_is_fitted(holder)
    rows = getattr(holder, "_fit_X" if isinstance(holder, BaseEstimator) else "data", None)
    if rows is None:
        raise TypeError(f"X is a {type(holder).__name__} that does not give its rows back; pass the rows")
    return rows


def _unwrapped(X: Any) -> tuple[Any, list[str] | None]:
    """A list or an ordinary pandas DataFrame as an array, with its feature names. Anything else as it is."""
    if type(X) is list:
        with contextlib.suppress(ValueError):  # rows of unequal length
            return np.asarray(X), None
    elif (pandas := sys.modules.get("pandas")) and type(X) is pandas.DataFrame:
        names = X.columns.tolist()
        named = set(map(type, names)) == {str} and len(set(names)) == len(names)
        if named and all(isinstance(dtype, np.dtype) for dtype in X.dtypes.values):
            return X.to_numpy(), names
    return X, None


def checked_rows(estimator: Any, X: Any, reset: bool) -> Any:
    """X as an array, a sparse matrix or a list of series. `reset` records its width and feature names."""
    known, metric = vars(estimator), estimator.metric
    array, names = (X, None) if type(X) is np.ndarray else _unwrapped(X)
    if (
        type(array) is np.ndarray
        and (array.ndim == 2 or (array.ndim == 3 and metric == "dtw"))
        and array.size
        and array.dtype.kind in "buif"
    ):
        if reset:
            known.pop("feature_names_in_", None)
            known["n_features_in_"] = array.shape[1]
            if names:
                known["feature_names_in_"] = np.array(names, object)
            return array
        expected = known["feature_names_in_"].tolist() if "feature_names_in_" in known else None
        if names == expected and array.shape[1] == known.get("n_features_in_"):
            return array
    X = on_host(X, "X")
    with checks.blaming("X"):
        if metric == "dtw":
            return _checked_series(estimator, X, reset)
        if metric == "precomputed" and issparse(X):  # converting it here could lose explicit zeros
            return validate_data(estimator, X, reset=reset, skip_check_array=True)
        finite = metric == "precomputed"  # scikit-learn then reports NaN ahead of a wrong width
        return validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=finite)


def _is_ragged(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len({np.shape(series) for series in X}) > 1
    return getattr(X, "ndim", None) == 1 and getattr(X, "dtype", None) == np.dtype(object)


def _checked_series(estimator: Any, X: Any, reset: bool) -> Any:
    """The lengths of series are free."""
    known = vars(estimator)
    if _is_ragged(X):
        if reset:
            known.pop("n_features_in_", None)
            known.pop("feature_names_in_", None)
        return list(X)
    series = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=estimator, input_name="X")
    if reset or series.shape[1] == known.get("n_features_in_"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return series
