"""The ``fastknn`` command."""

import argparse
import time
from collections.abc import Sequence
from typing import Any

import fastknn as fk


def _timed(model: Any, train: Any, labels: Any, test: Any) -> tuple[Any, float]:
    """The predictions, and the seconds that fitting and predicting took."""
    start = time.perf_counter()
    predictions = model.fit(train, labels).predict(test)
    return predictions, time.perf_counter() - start


def _race(models: dict[str, Any], train: Any, test: Any, labels: Any, truth: Any) -> None:
    """Print each model's accuracy and best time, and what its first run took beyond that."""
    print(f"  {'':<20}{'accuracy':>9}{'fit + predict':>16}{'first run, extra':>19}")
    for name, model in models.items():
        predictions, first = _timed(model, train, labels, test)
        best = min(first, *(_timed(model, train, labels, test)[1] for _ in range(10)))
        print(
            f"  {name:<20}{(predictions == truth).mean():>9.2%}{best * 1e3:>13.2f} ms{first - best:>17.2f} s"
        )


def _demo(_: argparse.Namespace) -> None:
    from sklearn import datasets, model_selection, neighbors

    X, y = datasets.load_digits(return_X_y=True)
    split = model_selection.train_test_split(X, y, test_size=0.5, random_state=0, stratify=y)
    print(f"Handwritten digits: {len(split[0])} training and {len(split[1])} test images, k = 3")
    _race({"fastknn": fk.KNeighborsClassifier(3), "scikit-learn": neighbors.KNeighborsClassifier(3)}, *split)
    print("\nfastknn's first run compiles its kernels, or loads them if they have been compiled before.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fastknn", description="Fast, exact nearest neighbours.")
    parser.add_argument("--version", action="version", version=f"fastknn {fk.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("demo", help="classify bundled data, beside scikit-learn").set_defaults(run=_demo)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    options.run(options)
    return 0
