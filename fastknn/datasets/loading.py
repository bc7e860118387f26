"""Turn a file into a collection of series and their labels."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from .arff import read_arff
from .parsing import Line, LineError, Record, class_key
from .table import read_table
from .ts import read_ts

_ARFF_KEYWORD = re.compile(r"\s*@(relation|attribute)\s", re.IGNORECASE)
_TS_KEYWORD = re.compile(r"\s*@(data\s*$|(problemname|classlabel|targetlabel)\s)", re.IGNORECASE)


def load_series(
    path: str | os.PathLike[str], *, labels: str = "auto", missing: Literal["keep", "interpolate"] = "keep"
) -> tuple[np.ndarray | list[np.ndarray], np.ndarray | None]:
    r"""Read time series and their labels from a ``.ts``, ARFF or delimited text file.

    Parameters
    ----------
    path : str or path-like
        A UTF-8 file. Its content decides the format, whatever its name.
    labels : {"auto", "first", "last", "none"} or str, default "auto"
        The column of delimited text that holds the labels, or its name in the header. "auto" takes the one
        that a header calls "label", "class" or the like, and otherwise the first. The other formats declare
        their labels, and ignore this.
    missing : {"keep", "interpolate"}, default "keep"
        Keep gaps as NaN, or fill them linearly. Trailing NaN is padding, and stays.

    Returns
    -------
    X : ndarray or list of ndarray
        float64, of shape (series, length) or (series, channels, length). If the lengths differ, a list of
        arrays of shape (length,) or (channels, length).
    y : ndarray of shape (series,) or None
        Integers if all labels are whole numbers, and otherwise the labels as written. Declared regression
        targets are float64. None if the file has no labels.

    Raises
    ------
    ValueError
        If the file is broken or ambiguous. The message gives its name, the line and the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "moves.csv")
    ...     _ = path.write_text("up,1,?,5\ndown,4,2,0\n")
    ...     X, y = load_series(path, missing="interpolate")
    >>> X
    array([[1., 3., 5.],
           [4., 2., 0.]])
    >>> y.tolist()
    ['up', 'down']
    """
    if missing not in ("keep", "interpolate"):
        raise ValueError(f"missing must be 'keep' or 'interpolate', not {missing!r}")
    if not isinstance(labels, str):
        raise TypeError(f"labels must be 'auto', 'first', 'last', 'none' or a column's name, not {labels!r}")
    try:
        records = list(_read_records(_read_lines(Path(path)), labels))
        _check(records)
        if missing == "interpolate":
            for record in records:
                _interpolate(record)
    except LineError as error:
        raise ValueError(f"{os.fspath(path)}, {error}") from None
    return _collect_series(records), _collect_labels(records)


def _read_lines(path: Path) -> list[Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LineError(line, "this is not UTF-8 text; unpack the file, or save it as UTF-8") from None
    return [Line(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _read_records(lines: list[Line], labels: str) -> Iterator[Record]:
    for _, text in lines:
        if _ARFF_KEYWORD.match(text):
            return read_arff(lines)
        if _TS_KEYWORD.match(text):
            return read_ts(lines)
    return read_table(lines, labels)


def _check(records: list[Record]) -> None:
    if not records:
        raise LineError(1, "the file holds no series; expected lines of a label and numbers")
    channels = len(records[0].values)
    for line, values, _ in records:
        if np.isnan(values).all():
            raise LineError(line, "the series has no values")
        if len(values) != channels:
            raise LineError(line, f"expected {channels} channel(s), but found {len(values)}")


def _interpolate(record: Record) -> None:
    """Fill gaps in place, up to the last time at which any channel has a value."""
    known = ~np.isnan(record.values)
    times = np.arange(np.flatnonzero(known.any(axis=0))[-1] + 1)
    for channel, values in enumerate(record.values):
        present = known[channel, : len(times)]
        if not present.any():
            raise LineError(record.line, f"channel {channel + 1} has no values to interpolate from")
        gaps, samples = times[~present], times[present]
        values[gaps] = np.interp(gaps, samples, values[samples])


def _collect_series(records: list[Record]) -> np.ndarray | list[np.ndarray]:
    series = [values[0] if len(values) == 1 else values for _, values, _ in records]
    return np.array(series) if len({values.shape for values in series}) == 1 else series


def _collect_labels(records: list[Record]) -> np.ndarray | None:
    labels = [record.label for record in records]
    if labels[0] is None:
        return None
    keys = {label: class_key(label) for label in set(labels) if isinstance(label, str)}
    if keys and all(isinstance(key, int) for key in keys.values()):
        return np.array([keys[str(label)] for label in labels], dtype=np.int64)
    return np.array(labels)
