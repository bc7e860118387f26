"""Queries beside their neighbours, as series or as images."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ..estimators.aliases import Data, Samples
from ..estimators.inputs import count_rows
from ..indexes.series import series
from ..inputs import arrays, checks, frames, layouts
from .canvas import LITERAL, axes_or_new

Panels = np.ndarray | Sequence[Axes] | Sequence[Sequence[Axes]]

MOST_PANELS = 200  # more are unreadable, and take Matplotlib many seconds
ACROSS = 8  # neighbours on one line
LONGEST_LABEL = 16  # characters that fit above a panel


def _column(values: ArrayLike | None, name: str, shape: tuple[int, ...]) -> np.ndarray | None:
    if values is None:
        return None
    if np.shape(values) != shape:
        raise ValueError(f"{name} must have shape {shape}, not {np.shape(values)}")
    return np.asarray(values)


def _positions(values: ArrayLike, name: str, dimensions: int, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != dimensions or not array.size:
        raise ValueError(
            f"{name} must be {dimensions}-dimensional and not empty, but has shape {array.shape}"
        )
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    if not 0 <= array.min() <= array.max() < count:
        raise ValueError(f"{name} must be from 0 to {count - 1}, but spans {array.min()} to {array.max()}")
    return array


def _unframed(values: Any, name: str) -> Samples:
    """A frame's rows, or the series that it holds."""
    if not frames.is_frame(values):
        return values
    return layouts.from_frame(values, name) or arrays.real_array(values, name, missing=True)


def _item(values: Any, i: int, name: str, image_shape: Sequence[int] | None, *reading: Any) -> np.ndarray:
    """Row i, as an image or as (channels, length)."""
    row = values.tocsr()[[i]].toarray()[0] if issparse(values) else getattr(values, "iloc", values)[i]
    if image_shape is None:
        return series.single(row, f"row {i} of {name}", *reading)
    pixels = checks.real_array(row, name).astype(np.float64)
    flat_or_coloured = len(image_shape) == 2 or tuple(image_shape[2:]) == (3,)
    if not flat_or_coloured or pixels.size != math.prod(image_shape):
        raise ValueError(
            f"image_shape must be (height, width) or (height, width, 3), and hold the {pixels.size} values "
            f"of a row of {name}, not {image_shape}"
        )
    return pixels.reshape(image_shape)


def _grid(axes: Panels | None, queries: int, k: int, width: float) -> np.ndarray:
    """Axes of shape (queries, 1 + k). In a new figure, a query's neighbours may take several lines."""
    if axes is not None:
        given = np.array(axes, object)
        if given.size != queries * (1 + k) or not all(isinstance(ax, Axes) for ax in given.flat):
            raise ValueError(f"axes must be {queries} by {1 + k} Matplotlib Axes, one for each panel")
        return given.reshape(queries, 1 + k)
    lines, across = -(-k // ACROSS), min(k, ACROSS)
    figure = plt.figure(figsize=(width * (1 + across), 1.7 * queries * lines), layout="constrained")
    cells = figure.add_gridspec(queries * lines, 1 + across, hspace=0.1)
    places = [(0, 0), *((j // ACROSS, 1 + j % ACROSS) for j in range(k))]
    return np.array(
        [[figure.add_subplot(cells[q * lines + y, x]) for y, x in places] for q in range(queries)]
    )


def _draw_images(images: list[np.ndarray], axes: np.ndarray) -> None:
    """All on one scale of brightness."""
    low, high = np.nanmin(images), np.nanmax(images)
    for image, ax in zip(images, axes, strict=True):
        ax.imshow((image - low) / (high - low or 1), "gray_r", vmin=0, vmax=1)


def _draw_series(items: list[np.ndarray], axes: np.ndarray) -> None:
    """All on the same scales. A query of one channel, the first item, shows faintly behind the others."""
    corners = [(x, y) for item in items for x, y in [(0, item.min()), (item.shape[1] - 1, item.max())]]
    for item, ax in zip(items, axes, strict=True):
        if len(item) == 1 and item is not items[0]:
            ax.plot(items[0].T, color="0.75", linewidth=0.8)
        ax.plot(item.T, linewidth=1)
        ax.update_datalim(corners)
        ax.autoscale_view()


def _short(label: object) -> str:
    text = f"{label:.4g}" if isinstance(label, float | np.floating) else " ".join(str(label).split())
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 6]}…{text[-5:]}"


def _caption(ax: Axes, lines: list[str], wrong: bool) -> None:
    colour = "C3" if wrong else plt.rcParams["text.color"]
    ax.set_title("\n".join(lines), fontsize="small", color=colour, **LITERAL)
    ax.set(xticks=[], yticks=[])


def neighbors(
    data: Data,
    queries: Data,
    indices: ArrayLike,
    *,
    only: ArrayLike | None = None,
    distances: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    predictions: ArrayLike | None = None,
    image_shape: tuple[int, ...] | None = None,
    normalize: bool = False,
    layout: layouts.Layout = None,
    axes: Panels | None = None,
) -> np.ndarray:
    """Draw each query beside its neighbours, nearest first, in at most 200 panels.

    Parameters
    ----------
    data, queries : rows, or collections of series
        What to draw. They need not be what was searched: search scaled rows, say, and draw the raw ones.
    indices : array-like of int, shape (queries, k)
        The neighbours, as a search returns them.
    only : array-like of int, optional
        The queries to draw. The default is all of them.
    distances : array-like, shape (queries, k), optional
        Written above the neighbours.
    labels : array-like, optional
        One for each row of `data`, written above it.
    truth, predictions : array-like, optional
        One for each query, written above it. A neighbour's label or a prediction is red if it is not the
        truth.
    image_shape : (height, width) or (height, width, 3), optional
        Draw each row as an image of this shape, and not as a series.
    normalize, layout
        As for `fastknn.dtw`.
    axes : array-like of Axes, optional
        Where to draw: 1 + k for each query. The default is a new figure.

    Returns
    -------
    ndarray of Axes, shape (queries drawn, 1 + k)

    Examples
    --------
    >>> import fastknn as fk
    >>> data, queries = [[0, 1, 0], [3, 2, 1], [0, 2, 0]], [[0, 3, 0]]
    >>> distances, indices = fk.search(data, queries, k=2)
    >>> [ax.get_title() for ax in fk.plot.neighbors(data, queries, indices, distances=distances)[0]]
    ['query 0', '#2 at 1', '#0 at 2']
    """
    data, queries = _unframed(data, "data"), _unframed(queries, "queries")
    rows, count = count_rows(data), count_rows(queries)
    indices = _positions(indices, "indices", 2, rows)
    if len(indices) != count:
        raise ValueError(f"indices has {len(indices)} rows, but there are {count} queries")
    drawn = range(count) if only is None else _positions(only, "only", 1, count).tolist()
    distances, labels = _column(distances, "distances", indices.shape), _column(labels, "labels", (rows,))
    truth, predictions = _column(truth, "truth", (count,)), _column(predictions, "predictions", (count,))
    if (panels := len(drawn) * (1 + indices.shape[1])) > MOST_PANELS:
        raise ValueError(
            f"that is {panels:,} panels, and the most is {MOST_PANELS}; pick queries, as with only=range(5), "
            "or ask for fewer neighbours"
        )
    items = [
        [_item(queries, q, "queries", image_shape, normalize, layout)]
        + [_item(data, i, "data", image_shape, normalize, layout) for i in indices[q]]
        for q in drawn
    ]

    def is_wrong(q: int, answers: np.ndarray | None, at: int) -> bool:
        return truth is not None and answers is not None and answers[at] != truth[q]

    grid = _grid(axes, len(drawn), indices.shape[1], 1.9 if image_shape is None else 1.3)
    for q, row, line in zip(drawn, items, grid, strict=True):
        (_draw_series if image_shape is None else _draw_images)(row, line)
        verdict = [] if predictions is None else [f"predicted: {_short(predictions[q])}"]
        named = [] if truth is None else [f"true: {_short(truth[q])}"]
        _caption(line[0], [f"query {q}", *named, *verdict], is_wrong(q, predictions, q))
        line[0].spines[:].set_linewidth(2)
        for place, (i, ax) in enumerate(zip(indices[q], line[1:], strict=True)):
            where = f"#{i}" if distances is None else f"#{i} at {distances[q, place]:.3g}"
            _caption(ax, [where] if labels is None else [where, _short(labels[i])], is_wrong(q, labels, i))
    return grid


def mistakes(
    model: BaseEstimator,
    data: Data,
    labels: ArrayLike,
    queries: Data,
    truth: ArrayLike,
    *,
    most: int = 6,
    image_shape: tuple[int, ...] | None = None,
    axes: Panels | None = None,
) -> np.ndarray:
    """Draw the first queries that a classifier gets wrong, each beside the neighbours that voted.

    Parameters
    ----------
    model : fitted k-NN classifier, or a Pipeline that ends in one
    data, labels
        What it was fitted on.
    queries, truth
        What to classify, and the right answers.
    most : int
        The most mistakes to draw. Fewer are drawn if they would take over 200 panels.
    image_shape
        As for `neighbors`.
    axes : array-like of Axes, shape (most, 1 + k), optional
        Where to draw. Those left over are hidden. The default is a new figure.

    Returns
    -------
    ndarray of Axes, shape (mistakes drawn, 1 + k)
        If there are no mistakes, one Axes that says so.

    Examples
    --------
    >>> import fastknn as fk
    >>> X, y = [[0, 1, 0], [0, -1, 0]], ["up", "down"]
    >>> model = fk.DTWClassifier().fit(X, y)
    >>> fk.plot.mistakes(model, X, y, [[1, 0, 0], [0, -2, 1]], ["up", "up"])[0, 0].get_title().splitlines()
    ['query 1', 'true: up', 'predicted: down']
    """
    most, searched = checks.whole_number(most, "most"), queries
    data, queries = _unframed(data, "data"), _unframed(queries, "queries")
    if isinstance(model, Pipeline):
        model, searched = model[-1], model[:-1].transform(searched) if len(model) > 1 else searched
    if not (hasattr(model, "kneighbors") and hasattr(model, "classes_")):
        raise ValueError(f"model must be a fitted k-NN classifier, which this {type(model).__name__} is not")
    if model.n_samples_fit_ != count_rows(data):
        raise ValueError(f"data has {count_rows(data)} rows, but model was fitted on {model.n_samples_fit_}")
    predictions = model.predict(searched)
    wrong = np.flatnonzero(predictions != _column(truth, "truth", (count_rows(queries),)))
    distances, indices = model.kneighbors(searched)
    panels = 1 + indices.shape[1]
    wrong = wrong[: min(most, max(MOST_PANELS // panels, 1))]

    if axes is not None:
        axes = _grid(axes, most, panels - 1, 0)
        for ax in axes[len(wrong) :].flat:
            ax.set_axis_off()
    if not wrong.size:
        ax = axes_or_new(None if axes is None else axes[0, 0], (3, 1))
        ax.text(0.5, 0.5, "No mistakes", ha="center", va="center", transform=ax.transAxes)
        ax.set_axis_off()
        return np.array([[ax]])
    return neighbors(
        data,
        queries,
        indices,
        only=wrong,
        distances=distances,
        labels=labels,
        truth=truth,
        predictions=predictions,
        image_shape=image_shape,
        normalize=model.effective_metric_params_.get("normalize", False),
        layout=model.effective_metric_params_.get("layout"),
        axes=None if axes is None else axes[: len(wrong)],
    )
