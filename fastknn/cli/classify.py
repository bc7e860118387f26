"""Classify time series by their neighbours under DTW."""

import argparse
import ast
import contextlib
import re
import shlex
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import fastknn as fk

if TYPE_CHECKING:
    import numpy as np

    from ..datasets.dataset import Dataset

Labels: TypeAlias = "np.ndarray | list[str]"

_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARGUMENT = re.compile(
    rf"(?<=\s)(id|time|labels|channels|missing|encoding)=({_TEXT}|\[(?:(?:{_TEXT})(?:, )?)+\]|NAMES?)?"
)


def _as_option(argument: re.Match[str]) -> str:
    """The option for one of the library's arguments, such as ``--channels ax,ay``."""
    name, value = argument.groups()
    if argument[0] == "labels='none'":
        return "--unlabelled"
    if value is None or value.startswith("NAME"):
        return f"--{name} {value or ''}".strip()
    columns = ast.literal_eval(value)
    return f"--{name} {shlex.quote(columns if isinstance(columns, str) else ','.join(columns))}"


@contextlib.contextmanager
def _about(path: Path | None) -> Iterator[None]:
    """Name the file that an error is about, and the options that the library calls by other names."""
    try:
        yield
    except ValueError as error:
        advice = _ARGUMENT.sub(_as_option, str(error))
        raise ValueError(f"{path}: {advice}" if path else advice) from None


def _load(options: argparse.Namespace) -> tuple["Dataset", "Dataset"]:
    """Both files. The options that name columns are for whichever of them are tables."""
    from ..datasets.dataset import Request
    from ..datasets.loading import SeriesFile

    request = Request(options.id, options.time, options.labels, options.channels)
    with _about(None):  # the loader names the file itself
        files = [SeriesFile(path, options.encoding) for path in (options.train, options.test)]
        if options.unlabelled and not files[1].is_table:
            raise ValueError(f"{options.test} declares whether it has labels; leave out --unlabelled")
        requests = [request, request._replace(labels="none") if options.unlabelled else request]
        if files[0].is_table != files[1].is_table:
            requests[1 if files[0].is_table else 0] = Request()
        train, test = (file.read(own, options.missing) for file, own in zip(files, requests, strict=True))
    for file, dataset in zip(files, (train, test), strict=True):
        if dataset.y is not None and dataset.y.dtype.kind == "f" and not file.is_table:
            raise ValueError(f"{file.path} holds regression targets, not classes; use fastknn.DTWRegressor")
    if train.y is not None and train.y.dtype.kind == "f" and 2 * len(set(train.y)) > len(train.y):
        raise ValueError(f"{options.train} holds regression targets, not classes; use fastknn.DTWRegressor")
    return train, _with_channels_of(train, test, options.test)


def _with_channels_of(train: "Dataset", test: "Dataset", path: Path) -> "Dataset":
    """Match channels by name, where both files name them."""
    from ..datasets.names import key

    wanted, found = ([key(name) for name in dataset.channels or ()] for dataset in (train, test))
    if wanted == found or not wanted or not found or len(wanted) == len(found) == 1:
        return test
    if sorted(wanted) != sorted(set(found)):
        raise ValueError(f"{path} has the channels {test.channels}, but TRAIN has {train.channels}")
    order = [found.index(name) for name in wanted]
    return test._replace(X=[series[order] for series in test.X])


def _classes(labels: "np.ndarray | None") -> "Labels | None":
    """Fractions become text. Systems spell an accent in one of two ways, which are made the same."""
    if labels is None or labels.dtype.kind == "i":
        return labels
    return [unicodedata.normalize("NFC", str(label)) for label in labels]


def _spelled_alike(*groups: Labels) -> list[list[str]]:
    """Labels load as numbers only if all in their file are, so one file's 1 may be another's "1.0"."""
    from ..datasets.parsing import class_key, is_number

    def plain(label: str) -> str:
        fraction = isinstance(class_key(label), str) and is_number(label) and "." in label
        return str(float(label) if fraction else class_key(label))

    return [[plain(str(label)) for label in group] for group in groups]


def _report(truth: Labels, predictions: Labels) -> None:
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
    known, new = _load(options)
    train, labels, test, truth = known.X, _classes(known.y), new.X, _classes(new.y)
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
    model = fk.DTWClassifier(options.k, layout="channels_first", progress=sys.stderr.isatty(), **settings)
    start = time.perf_counter()
    with _about(options.train):
        model.fit(train, labels)
    with _about(options.test):
        predictions: Labels = model.predict(test)
    seconds = time.perf_counter() - start

    if output:
        output.write_text("".join(f"{label}\n" for label in predictions), "utf-8")
    if options.window == "learn":
        print(f"Learned window: {model.window_:.0%}")
    if truth is not None:
        if known.y is not None and new.y is not None and known.y.dtype.kind != new.y.dtype.kind:
            labels, truth, predictions = _spelled_alike(labels, truth, predictions)
        _report(truth, predictions)
        if unseen := sorted(set(map(str, truth)) - set(map(str, labels))):
            print(f"Classes that {options.train} lacks, which count as wrong: {', '.join(map(repr, unseen))}")
    print(f"Time: {seconds:.3f} s, including any loading or compiling of kernels")
    if options.plots:
        notes = {"labels": labels, "truth": truth, "predictions": predictions}
        saved = pictures.save(options.plots, model, train, test, **notes)
        print("Pictures:", ", ".join(map(str, saved)))


def _window(text: str) -> float | str:
    if text == "learn":
        return text
    with contextlib.suppress(ValueError):
        fraction = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= fraction <= 1 and text != "1":  # as in the library, a bare 1 may mean one sample
            return fraction
    raise argparse.ArgumentTypeError(f"{text!r} is not like 0.1, 10% or learn; for samples, use --band")


def _names(text: str) -> list[str]:
    return text.split(",")


def _at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return count


def add_options(parser: argparse.ArgumentParser) -> None:
    add, add_limit = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("train", type=Path, metavar="TRAIN", help="labelled series: .ts, ARFF or delimited text")
    add("test", type=Path, metavar="TEST", help="the series to classify")
    add_limit("--window", type=_window, help="0.1 or 10%% of the length, say, or learn (default: all)")
    add_limit("--band", type=_at_least(0), help="the window in samples; 0 is Euclidean")
    add("-k", type=_at_least(1), default=1, help="the number of neighbours (default: 1)")
    add("--normalize", action="store_true", help="z-normalise each channel of each series")
    add("--missing", choices=["keep", "interpolate"], default="keep", help="gaps are an error unless filled")
    add("--id", type=_names, metavar="COLUMNS", help="in a table: the columns that identify a series")
    add("--time", metavar="COLUMN", help="in a long table: the times; or rows, or none for a wide table")
    add("--labels", default="auto", metavar="COLUMN", help="in a table: a column's name, first or last")
    add("--channels", type=_names, metavar="COLUMNS", help="in a table: the values, like ax,ay or t0..t99")
    add("--encoding", default="utf-8", help="of both files (default: utf-8)")
    add("--unlabelled", action="store_true", help="TEST is a table with no column of labels")
    add("--output", type=Path, metavar="FILE", help="write the predicted labels, one to a line")
    add("--plots", type=Path, metavar="FOLDER", help="save pictures of mistakes, warping and windows")
    add("--jobs", type=_at_least(1), dest="n_jobs", metavar="N", help="threads (default: every core)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
