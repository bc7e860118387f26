"""What a pickle of an estimator holds.

Parameters, fitted attributes and whatever a user or a subclass added keep their names. Private attributes are
stored under the keys below, which never change, so that the attributes can be renamed.
"""

from collections.abc import Collection, Mapping
from typing import Any

from ..indexes.base import FORMAT, check_format
from .parameters import owned, same

State = dict[str, Any]

# The key for each private attribute.
KEYS = {
    "_fitted_on_sparse": "_fit_sparse",
    "_labels": "_labels",  # for each output, the sorted classes and the rows' class numbers
    "_y": "_y",  # regression targets, in float64
    "_float32_targets": "_single",
    "_sample_weight": "_sample_weight",
    "_kth_distances": "_kth_distances",
    "_densities": "_densities",
    # Early pickles lack these, and the class has the default.
    "_fitted_in_parts": "_fitted_in_parts",
    "_epsilon": "_epsilon",
    "_distance_unit": "_distance_unit",
}
_ATTRIBUTES = {key: attribute for attribute, key in KEYS.items()}
# Computed again on first use. Early pickles may hold some.
CACHES = "_append_buffers", "_scaled_weights", "_row_weights", "_mask", "_sizes", "_outputs"
# Copies of the parameters. A pickle holds only the entries that differ from the parameters, which is rare.
COPIES = "_own_params", "_checked_params"
_FITTED_ARRAYS = (
    "classes_", "cv_results_", "effective_metric_params_", "negative_outlier_factor_", "outlier_label_",
    "window_scores_",
)  # fmt: skip


def dump(attributes: Mapping[str, Any]) -> State:
    state = {KEYS.get(name, name): attributes[name] for name in attributes if name not in CACHES + COPIES}
    for key in COPIES:
        values = attributes.get(key, {})
        if differing := {name: value for name, value in values.items() if not same(value, state.get(name))}:
            state[key] = differing
    return {**state, "format": FORMAT}


def load(state: State, parameters: Collection[str]) -> State:
    """The attributes for a state. Arrays are copied, since they may be mapped from a file that can change."""
    check_format(state["format"], "estimator")
    attributes: State = {}
    for key, value in state.items():
        if key in _ATTRIBUTES or key in _FITTED_ARRAYS or key in parameters:
            attributes[_ATTRIBUTES.get(key, key)] = owned(value)
        elif key not in ("format", *CACHES):
            attributes[key] = value
    if "index_" in state:
        given = {name: state[name] for name in parameters if name in state}
        attributes |= {key: owned(given | state.get(key, {})) for key in COPIES}
    return attributes
