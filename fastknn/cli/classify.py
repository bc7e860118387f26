"""Classify time series by their neighbours under DTW."""

import argparse
import contextlib
import sys
import time
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import fastknn as fk

_OPTIONS = {
    "missing='interpolate'": "--missing interpolate",
    "labels='first'": "--labels first",
    "labels='last'": "--labels last",
    "labels='none'": "--unlabelled",
    "labels=NAME": "--labels NAME",
}


@contextlib.contextmanager
def _about(path: Path | None) -> Iterator[None]:
    """Name the file that an error is about, and the options that the library calls by other names."""
    try:
        yield
    except ValueError as error:
        advice = str(error)
        for keyword, option in _OPTIONS.items():
            advice = advice.replace(keyword, option)
        raise ValueError(f"{path}: {advice}" if path else advice) from None


def _load(path: Path, column: str, missing: Any) -> tuple[Any, Any]:
    """Series and their classes. Systems spell an accent in one of two ways, which are made the same."""
    with _about(None):  # the loader names the file itself
        series, labels = fk.load_series(path, labels=column, missing=missing)
    if labels is not None and labels.dtype.kind == "f":
        raise ValueError(f"{path} holds regression targets, not classes; use fastknn.DTWRegressor")
    if labels is not None and labels.dtype.kind == "U":
        return series, [unicodedata.normalize("NFC", label) for label in labels]
    return series, labels


def _spelled_alike(*groups: Any) -> Sequence[Any]:
    """Labels load as integers only if all in their file are whole, so one file's 1 may be another's "1.0"."""
    from ..datasets.parsing import class_key

    if len({isinstance(group[0], str) for group in groups}) == 1:
        return groups
    return [[str(class_key(str(label))) for label in group] for group in groups]


def _report(truth: Any, predictions: Any) -> None:
    """Print the error rate and the confusion matrix."""
    import numpy as np

    labels, codes = np.unique(np.concatenate([truth, predictions]), return_inverse=True)
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    wrong = len(truth) - counts.trace()
    print(f"Error rate: {wrong / len(truth):.4f} ({wrong} of {len(truth)} wrong)")
    print("Confusion matrix, with a row for each true class and a column for each predicted one:")
    table = [["", *labels], *([label, *row] for label, row in zip(labels, counts, strict=True))]
    width = max(len(str(cell)) for row in table for cell in row)
    for row in table:
        print("", *(str(cell).rjust(width) for cell in row))


def run(options: argparse.Namespace) -> None:
    files, output = (options.train, options.test), options.output
    train, labels = _load(options.train, options.labels, options.missing)
    test, truth = _load(options.test, "none" if options.unlabelled else options.labels, options.missing)
    for path in files:
        if output and output.exists() and output.samefile(path):
            raise ValueError(f"--output would overwrite {path}")
    if labels is None:
        raise ValueError(f"{options.train} has no labels to learn from")
    if truth is None and not output:
        raise ValueError(f"{options.test} has no labels to score against; pass --output for the predictions")
    if output and not output.parent.is_dir():
        raise ValueError(f"--output is in {output.parent}, which is not a folder")
    if options.k > len(train):
        raise ValueError(f"k is {options.k}, but {options.train} has only {len(train)} series")
    if options.plots:
        from . import pictures  # so a missing Matplotlib is reported before the work

        options.plots.mkdir(parents=True, exist_ok=True)

    settings = {name: getattr(options, name) for name in ("window", "band", "normalize", "n_jobs", "device")}
    model = fk.DTWClassifier(options.k, progress=sys.stderr.isatty(), **settings)
    start = time.perf_counter()
    with _about(options.train):
        model.fit(train, labels)
    with _about(options.test):
        predictions = model.predict(test)
    seconds = time.perf_counter() - start

    if output:
        output.write_text("".join(f"{label}\n" for label in predictions), "utf-8")
    if options.window == "learn":
        print(f"Learned window: {model.window_:.0%}")
    if truth is not None:
        labels, truth, predictions = _spelled_alike(labels, truth, predictions)
        _report(truth, predictions)
        if unseen := sorted(set(map(str, truth)) - set(map(str, labels))):
            print(f"Classes that {options.train} lacks, which count as wrong: {', '.join(map(repr, unseen))}")
    print(f"Time: {seconds:.3f} s, including any loading or compiling of kernels")
    if options.plots:
        saved = pictures.save(options.plots, model, train, labels, test, truth, predictions)
        print("Pictures:", ", ".join(map(str, saved)))


def _window(text: str) -> float | str:
    if text == "learn":
        return text
    with contextlib.suppress(ValueError):
        fraction = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= fraction <= 1 and text != "1":  # as in the library, a bare 1 may mean one sample
            return fraction
    raise argparse.ArgumentTypeError(f"{text!r} is not like 0.1, 10% or learn; for samples, use --band")


def _at_least(least: int) -> Any:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return count


def add_options(parser: argparse.ArgumentParser) -> None:
    add, add_limit = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("train", type=Path, metavar="TRAIN", help="labelled series: .ts, ARFF or delimited text")
    add("test", type=Path, metavar="TEST", help="the series to classify")
    add_limit(
        "--window", type=_window, help="a share of the length, like 0.1 or 10%%, or learn (default: all)"
    )
    add_limit("--band", type=_at_least(0), help="the window in samples; 0 is Euclidean")
    add("-k", type=_at_least(1), default=1, help="the number of neighbours (default: 1)")
    add("--normalize", action="store_true", help="z-normalise each channel of each series")
    add("--missing", choices=["keep", "interpolate"], default="keep", help="gaps are an error unless filled")
    add(
        "--labels", default="auto", metavar="COLUMN", help="in delimited text: first, last or a header's name"
    )
    add("--unlabelled", action="store_true", help="TEST is delimited text with no column of labels")
    add("--output", type=Path, metavar="FILE", help="write the predicted labels, one to a line")
    add("--plots", type=Path, metavar="FOLDER", help="save pictures of mistakes, warping and windows")
    add("--jobs", type=_at_least(1), dest="n_jobs", metavar="N", help="threads (default: every core)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
