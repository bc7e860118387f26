"""Classification and regression of time series under DTW."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np

from ..indexes.series.windows import nearest_by_window
from ..inputs.layouts import Layout
from ..metrics.elastic import DTW
from .aliases import MetricParams, Samples
from .constructors import with_constructor
from .inputs import take_rows
from .kneighbors import KNeighborsClassifier, KNeighborsPredictor, KNeighborsRegressor
from .parameters import SERIES_RULES
from .weighting import summable


@with_constructor
class SeriesPredictor(KNeighborsPredictor):
    n_neighbors: int = 1
    _: KW_ONLY
    window: float | str | None = None
    band: int | None = None
    normalize: bool = False
    layout: Layout = None

    # These are fixed, and so no parameters.
    metric: ClassVar[str] = DTW.name  # type: ignore[misc]
    metric_params: ClassVar[None] = None  # type: ignore[misc]
    p: ClassVar[float] = 2  # type: ignore[misc]
    algorithm: ClassVar[str] = "auto"  # type: ignore[misc]
    leaf_size: ClassVar[int] = 30  # type: ignore[misc]

    _needs_fit = "window", "band", "normalize", "layout"
    _rules = SERIES_RULES

    def _metric(self, X: Samples) -> tuple[str, MetricParams]:
        self.__dict__.pop("window_scores_", None)
        self.window_ = self.window
        if self.window == "learn":
            if self.band is not None:
                raise ValueError("window='learn' chooses the band, so band must be None")
            self.window_scores_ = self._score_windows(X)
            self.window_ = int(self.window_scores_.argmax()) / 100
        options = {"window": self.window_, "band": self.band, "normalize": self.normalize}
        return self.metric, options if self.layout is None else {**options, "layout": self.layout}

    def _score_windows(self, X: Samples) -> np.ndarray:
        """The leave-one-out score at each window from 0 to 100%. Series of weight zero take no part."""
        rows = np.arange(len(X)) if self._mask is None else np.flatnonzero(self._mask)
        if len(rows) <= self.n_neighbors:
            raise ValueError(
                f"window='learn' needs more series than n_neighbors = {self.n_neighbors}, "
                f"but n_samples = {len(rows)}"
            )
        distances, indices = nearest_by_window(
            X if self._mask is None else take_rows(X, rows),
            self.n_neighbors,
            normalize=self.normalize,
            layout=self.layout,
            n_jobs=self.n_jobs,
            device=self.device,
            progress=self.progress,
        )
        truth, given = self._y.reshape(len(X), -1)[rows], self._sample_weight
        weights = None if given is None else summable(given[rows])
        distances, indices = (part.reshape(-1, self.n_neighbors) for part in (distances, rows[indices]))
        predicted = self._aggregate(self._first_k(distances, indices)).reshape(-1, *truth.shape)
        return self._window_scores(predicted, truth, weights)


@with_constructor
class DTWClassifier(SeriesPredictor, KNeighborsClassifier):
    """Classify time series by their nearest training series under dynamic time warping.

    X is a collection of series, as for `DTWIndex`. Lengths may differ, and trailing NaN is padding.

    Parameters
    ----------
    n_neighbors : int
        How many training series vote.
    window : float, "learn" or None
        The Sakoe-Chiba radius, as a fraction of the longer series. "learn" takes the smallest of 0, 1%, ...
        100% with the best leave-one-out accuracy; `partial_fit` keeps it. With no window or band, warping is
        free.
    band : int, optional
        The radius in samples, in place of `window`.
    normalize : bool
        Z-normalise each channel of each series.
    layout : {"channels_first", "channels_last"}, optional
        As for `dtw`.
    weights, tie_break, class_weight, n_jobs, device, progress
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    window_ : float or None
        The window in use.
    window_scores_ : ndarray of shape (101,)
        With ``window="learn"``, the leave-one-out accuracy at each percentage.

    Examples
    --------
    >>> import fastknn as fk
    >>> X = [[0, 1, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, -1, 0]]
    >>> model = fk.DTWClassifier(window="learn").fit(X, ["up", "up", "down", "down"])
    >>> model.predict([[0, 0, 0, 0, 1, 0]]).tolist(), model.window_
    (['up'], 0.01)
    """

    __module__ = "fastknn"

    @staticmethod
    def _window_scores(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.average((predicted == truth).all(axis=2), axis=1, weights=weights)


@with_constructor
class DTWRegressor(SeriesPredictor, KNeighborsRegressor):
    """Predict the weighted mean target of the nearest training series under dynamic time warping.

    Its parameters and attributes are those of `DTWClassifier`. ``window="learn"`` minimises the leave-one-out
    root mean squared error, and `window_scores_` holds its negative.

    Examples
    --------
    >>> import fastknn as fk
    >>> fk.DTWRegressor(band=1).fit([[0, 5, 0, 0], [0, 1, 1, 0]], [5, 1]).predict([[0, 0, 5, 0]])
    array([5.])
    """

    __module__ = "fastknn"

    @staticmethod
    def _window_scores(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        errors = predicted / 2 - truth / 2  # halved and then scaled, so that nothing overflows
        exponent = np.frexp(np.abs(errors).max())[1]
        squares = np.average((np.ldexp(errors, -exponent) ** 2).mean(axis=2), axis=1, weights=weights)
        return -np.ldexp(np.sqrt(squares), exponent + 1)
