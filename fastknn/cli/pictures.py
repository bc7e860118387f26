"""The pictures that ``fastknn classify --plots`` saves."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import plot  # first, since it says what to install
from ..datasets.dataset import Series
from ..estimators.series import DTWClassifier

# isort: split
import matplotlib.pyplot as plt

QUERIES, NEIGHBORS = 6, 8  # the most that the gallery shows


def save(folder: Path, model: DTWClassifier, train: Series, test: Series, **notes: Any) -> list[Path]:
    """Draw the first mistakes, or the first queries if there are none. Returns the files' paths.

    `notes` are the labels, truth and predictions, as `plot.neighbors` takes them.
    """
    plt.switch_backend("agg")  # files need no display
    wrong = np.flatnonzero(notes["truth"] is not None and np.array(notes["truth"]) != notes["predictions"])
    shown = (wrong if len(wrong) else np.arange(len(test)))[:QUERIES]
    k = min(max(model.n_neighbors, 3), NEIGHBORS, len(train))
    distances, indices = np.zeros((len(test), k)), np.zeros((len(test), k), int)
    distances[shown], indices[shown] = model.kneighbors([test[q] for q in shown], k)
    notes["distances"] = distances
    gallery = plot.neighbors(train, test, indices, only=shown, normalize=model.normalize, **notes)

    query, nearest = shown[0], indices[shown[0], 0]
    pair, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=(7, 4), layout="constrained")
    settings = {"names": (f"query {query}", f"#{nearest}"), **model.effective_metric_params_}
    plot.alignment(test[query], train[nearest], ax=left, **settings)
    plot.warping_path(test[query], train[nearest], ax=right, **settings)

    figures = {"neighbors.png": gallery[0, 0].figure, "alignment.png": pair}
    if model.window == "learn":
        figures["window.png"] = plot.scores(model).figure
    for name, figure in figures.items():
        figure.savefig(folder / name)
        plt.close(figure)
    return [folder / name for name in figures]
