"""The scores behind a choice of k or of the window."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline

from .canvas import LITERAL, axes_or_new


def _name(choice: object) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", str(choice))


def _against_window(model: BaseEstimator, ax: Axes) -> None:
    ax.plot(model.window_scores_)
    percent = round(100 * model.window_)
    ax.plot(percent, model.window_scores_[percent], "ko", label=f"best: {percent}%")
    merit = "accuracy" if is_classifier(model) else "negative root mean squared error"
    ax.set(xlabel="window, % of the length", ylabel=f"leave-one-out {merit}")


def _against_k(model: BaseEstimator, ax: Axes) -> None:
    results = model.cv_results_
    ks, means, spreads = (results[key] for key in ("param_n_neighbors", "mean_test_score", "std_test_score"))
    for weights in dict.fromkeys(results["param_weights"]):
        own = np.flatnonzero([other == weights for other in results["param_weights"]])
        own = own[ks[own].argsort()]
        (line,) = ax.plot(ks[own], means[own], ".-", label=f"weights: {_name(weights)}")
        low, high = means[own] - spreads[own], means[own] + spreads[own]
        ax.fill_between(ks[own], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    ax.plot(model.n_neighbors_, model.best_score_, "ko", label=f"best: k = {model.n_neighbors_}")
    merit = _name(model.scoring or ("accuracy" if is_classifier(model) else "R²"))
    ax.set_ylabel(f"{'leave-one-out' if model.cv is None else 'cross-validated'} {merit}", **LITERAL)
    ax.set_xlabel("k")
    ax.locator_params("x", integer=True)


def scores(model: BaseEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted model's score against k, or against the window, and mark its choice.

    Against k there is a line for each weighting, shaded by one standard deviation over the splits.

    Parameters
    ----------
    model : estimator, or a Pipeline that ends in one
        A `KNeighborsClassifierCV` or `KNeighborsRegressorCV`, or a `DTWClassifier` or `DTWRegressor` with
        ``window="learn"``.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import fastknn as fk
    >>> X, y = [[0], [1], [2], [3], [4], [10], [11], [12]], [0, 0, 1, 0, 0, 1, 1, 1]
    >>> fk.plot.scores(fk.KNeighborsClassifierCV([1, 3, 7]).fit(X, y)).get_ylabel()
    'leave-one-out accuracy'
    """
    model = model[-1] if isinstance(model, Pipeline) else model
    if not (hasattr(model, "window_scores_") or hasattr(model, "weights_")):
        raise ValueError(
            f"model, a {type(model).__name__}, has no scores to draw; fit a KNeighborsClassifierCV or "
            "KNeighborsRegressorCV, or a DTWClassifier or DTWRegressor with window='learn'"
        )
    ax = axes_or_new(ax, (6, 3.5))
    (_against_window if hasattr(model, "window_scores_") else _against_k)(model, ax)
    for text in ax.legend().get_texts():
        text.set(**LITERAL)
    return ax
