"""Classify digits and series, beside scikit-learn."""

import argparse
import time
from typing import TYPE_CHECKING

import fastknn as fk

if TYPE_CHECKING:
    import numpy as np
    from sklearn.base import BaseEstimator


def _race(models: dict[str, "BaseEstimator"], *split: "np.ndarray") -> None:
    """Print each model's accuracy and best time, and what its first run took beyond that."""
    train, test, labels, truth = split
    print(f"  {'':<24}{'accuracy':>9}{'fit + predict':>16}{'first run, extra':>19}")
    for name, model in models.items():
        times = []
        for _ in range(5):
            start = time.perf_counter()
            predictions = model.fit(train, labels).predict(test)
            times.append(time.perf_counter() - start)
        accuracy, best = (predictions == truth).mean(), min(times)
        print(f"  {name:<24}{accuracy:>9.2%}{best * 1e3:>13.2f} ms{times[0] - best:>17.2f} s")


def run(_: argparse.Namespace) -> None:
    from sklearn import datasets, model_selection, neighbors

    from ..datasets import cylinder_bell_funnel

    X, y = datasets.load_digits(return_X_y=True)
    split = model_selection.train_test_split(X, y, test_size=0.5, random_state=0, stratify=y)
    print(f"Handwritten digits: {len(split[0])} training and {len(split[1])} test images, k = 3")
    models = {"fastknn": fk.KNeighborsClassifier(3), "scikit-learn": neighbors.KNeighborsClassifier(3)}
    _race(models, *split)

    X, y = datasets.make_classification(52_000, 64, n_informative=16, n_classes=4, random_state=0)
    print("\nA larger, generated set: 50,000 training and 2,000 test rows of 64 columns, k = 3")
    _race(models, X[2000:], X[:2000], y[2000:], y[:2000])

    X, y = cylinder_bell_funnel(930)
    print(f"\nCylinders, bells and funnels: 30 training and 900 test series of {X.shape[1]} samples, k = 1")
    models = {
        "fastknn, DTW": fk.DTWClassifier(window=0.1),
        "scikit-learn, Euclidean": neighbors.KNeighborsClassifier(1),
    }
    _race(models, X[:30], X[30:], y[:30], y[30:])
    print("\nfastknn's first run compiles its kernels, or loads them if they have been compiled before.")
