"""The types of the estimators' arguments and results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import BaseCrossValidator

Sparse: TypeAlias = sparray | spmatrix
Data: TypeAlias = ArrayLike | Sparse | Sequence[ArrayLike]  # X as given: rows, distances or series
Samples: TypeAlias = np.ndarray | Sparse | list[np.ndarray]  # X once it is checked

Metric: TypeAlias = str | Callable[..., float] | DistanceMetric
MetricParams: TypeAlias = dict[str, Any]  # each metric has its own
Weighting: TypeAlias = str | Callable[[np.ndarray], ArrayLike] | None
ClassRule: TypeAlias = str | Mapping[Any, float]  # "balanced", or a weight for each label
ClassWeight: TypeAlias = ClassRule | list[ClassRule] | None
Splits: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
Scorer: TypeAlias = Callable[..., float]

Neighbors: TypeAlias = tuple[np.ndarray, np.ndarray]  # distances and indices
# An array, or a list with one for each output. `Any` spares callers with one output from narrowing a union.
PerOutput: TypeAlias = np.ndarray | Any
