"""The forms that X takes, and scikit-learn's checks on its shape and feature names.

Those checks take longer than a small search, so input that would pass them goes around them. Values are left
to the index.
"""

from typing import Any, TypeVar, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..inputs import arrays, checks, frames, layouts
from .aliases import Data, Samples, Sparse
from .metrics import is_elastic, is_precomputed

T = TypeVar("T", bound=Samples | None)


def count_rows(X: Samples) -> int:
    return len(X) if isinstance(X, list) else X.shape[0]


def take_rows(X: T, picks: np.ndarray | list[int]) -> T:
    if isinstance(X, list):
        return cast(T, [X[pick] for pick in picks])
    return cast(T, None if X is None else X[picks])


def stored_rows(holder: object) -> Samples:
    """The rows of a fitted estimator, an index or one of scikit-learn's trees."""
    if isinstance(holder, BaseEstimator):
        check_is_fitted(holder)
    rows = getattr(holder, "_fit_X" if isinstance(holder, BaseEstimator) else "data", None)
    if rows is None:
        raise TypeError(f"X is a {type(holder).__name__} that does not give its rows back; pass the rows")
    return rows


def checked_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Samples:
    """X as an array, a sparse matrix or a list of series. `reset` records its width and feature names."""
    known, metric = vars(estimator), estimator.metric
    array, names = X, None
    if type(X) is not np.ndarray or X.dtype.kind not in "buif" or not X.flags.forc:
        if issparse(X):
            return _checked_sparse(estimator, X, reset)
        if is_elastic(metric) and (series := _listed_series(X)):
            if reset:
                known.pop("n_features_in_", None)
                known.pop("feature_names_in_", None)
            return series
        array, names = arrays.real_array(X, "X", missing=True), frames.column_names(X, "X")

    if not (array.size and (array.ndim == 2 or (array.ndim == 3 and is_elastic(metric)))):
        with checks.blaming("X"):
            check_array(array, allow_nd=is_elastic(metric), ensure_all_finite=False, estimator=estimator)
    expected = tuple(known["feature_names_in_"]) if "feature_names_in_" in known else None
    same_width = array.shape[1] == known.get("n_features_in_")
    table = frames.is_frame(X) or hasattr(X, "column_names")  # the second is Arrow's
    if reset and names is None and not table:
        known.pop("feature_names_in_", None)
        known["n_features_in_"] = array.shape[1]
    elif reset or (names != expected if same_width else not is_elastic(metric)):  # a series has any length
        if is_precomputed(metric):  # scikit-learn reports NaN ahead of a wrong width
            check_array(array, input_name="X")
        if not (reset or table):
            frames.check_same(names, expected, "X")
        validate_data(estimator, X if table else array, reset=reset, skip_check_array=True)
    return array


def _checked_sparse(estimator: BaseEstimator, X: Sparse, reset: bool) -> Sparse:
    with checks.blaming("X"):
        if is_precomputed(estimator.metric):  # converting it here could lose explicit zeros
            return validate_data(estimator, X, reset=reset, skip_check_array=True)
        accepted = not is_elastic(estimator.metric) and "csr"
        return validate_data(estimator, X, reset=reset, accept_sparse=accepted, ensure_all_finite=False)


def _listed_series(X: Data) -> list[Any] | None:
    """The series one by one, if an array would lose their lengths or their labels."""
    series = layouts.as_list(X, "X")
    if not series or isinstance(series[0], layouts.Oriented) or frames.is_frame(series[0]):
        return series
    with checks.blaming("X"):
        return series if len({np.shape(one) for one in series}) > 1 else None
