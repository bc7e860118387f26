"""Turn a file or a frame into a collection of series and their labels."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from .arff import read_arff
from .dataset import Dataset, Name, Request, Series, check_missing, finish
from .parsing import NO_SERIES, LineError, Record, as_labels, numbered_lines
from .ts import read_ts

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_ARFF_KEYWORD = rb"@(relation|attribute)\s"
_TS_KEYWORD = rb"@(data\s*$|(problem_?name|class_?label|target_?label)\s)"
_KEYWORD = re.compile(rb"^[ \t]*(?:(?P<arff>%b)|%b)" % (_ARFF_KEYWORD, _TS_KEYWORD), re.I | re.M)
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def load_series(
    path: str | os.PathLike[str],
    *,
    id: Name | Sequence[Name] | None = None,
    time: Name | None = None,
    labels: Name | None = "auto",
    channels: Name | Sequence[Name] | None = None,
    missing: Literal["keep", "interpolate"] = "keep",
    encoding: str = "utf-8",
) -> tuple[Series, np.ndarray | None]:
    r"""Read time series and their labels from a ``.ts`` file, an ARFF file or a delimited table.

    A table is wide, with a series on each row, or long, with a row for each time of each series. `id`,
    `time`, `labels` and `channels` name its columns, and are errors for the other formats. One that is left
    out is taken from the header if that leaves no doubt. Otherwise the error says what to pass.

    Parameters
    ----------
    path : str or path-like
        The content decides the format. A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    id : str or list of str, optional
        The column or columns that identify a series, or "none" if all the rows are one series.
    time : str, optional
        The column of times: numbers, or ISO 8601 dates and times. In a table without ids, each other column
        is then a series. "rows" says that the rows are in time order, and "none" that the table is wide.
    labels : str, default "auto"
        The column of labels or targets, or "first", "last" or "none". Without a header, "auto" is the first.
        "header" labels series that run down the columns by their names.
    channels : str or list of str, optional
        The columns of values, in order: a long table's channels, or a wide table's samples. "t0..t99" is a
        range of columns. Other columns are left out.
    missing : {"keep", "interpolate"}, default "keep"
        Keep gaps as NaN, or fill them linearly. Trailing NaN is padding, and stays.
    encoding : str, default "utf-8"
        The file's text encoding.

    Returns
    -------
    X : ndarray or list of ndarray
        float64, of shape (series, length) or (series, channels, length). If the lengths differ, a list of
        arrays of shape (length,) or (channels, length). A long table's series are sorted by id, and all
        others are in the file's order.
    y : ndarray of shape (series,) or None
        Integers if all labels are whole numbers, float64 for regression targets, and otherwise the labels as
        written. None if the file has no labels.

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
    check_missing(missing)
    request = Request.checked(id, time, labels, channels)
    dataset = SeriesFile(path, encoding).read(request, missing)
    return dataset.X, dataset.y


def series_from_frame(
    frame: "pd.DataFrame | pl.DataFrame",
    *,
    id: Name | Sequence[Name] | None = None,
    time: Name | None = None,
    labels: Name | None = "auto",
    channels: Name | Sequence[Name] | None = None,
    missing: Literal["keep", "interpolate"] = "keep",
) -> tuple[Series, np.ndarray | None]:
    """Take time series and their labels from a long or wide frame, or from one of sktime's.

    Parameters
    ----------
    frame : pandas.DataFrame or polars.DataFrame
        Named levels of the index count as columns. An index of several levels is (series, time), as in
        sktime. A frame with a whole series in each cell has a column for each channel.
    id, time, labels, channels, missing
        As for `load_series`.

    Returns
    -------
    X : ndarray or list of ndarray
        As from `load_series`. It shares no memory with the frame.
    y : ndarray of shape (series,) or None
        The labels, in the type that the frame holds them. None if it has none.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame(
    ...     {"who": ["b", "a", "a", "b"], "at": [1, 1, 0, 0], "ax": [4, 2, 1, 3], "move": [7, 5, 5, 7]}
    ... )
    >>> series_from_frame(frame, id="who", time="at", labels="move")
    (array([[1., 2.],
           [3., 4.]]), array([5, 7]))
    """
    from ..runtime import subnormals  # Numba and pandas are slow to import
    from .frames import read_frame

    check_missing(missing)
    dataset = subnormals.kept(read_frame)(frame, Request.checked(id, time, labels, channels), missing)
    return dataset.X, dataset.y


class SeriesFile:
    """A file's content, and its format."""

    def __init__(self, path: str | os.PathLike[str], encoding: str = "utf-8") -> None:
        self.path = os.fspath(path)
        self._content = content = _read_as_utf8(Path(path), encoding)
        keyword = _KEYWORD.search(content) if b"@" in content else None
        self.is_table = keyword is None
        self._is_arff = keyword is not None and keyword["arff"] is not None

    def read(self, request: Request, missing: str) -> Dataset:
        if not self.is_table and (given := request.given()):
            raise ValueError(
                f"{self.path} is in the {'ARFF' if self._is_arff else '.ts'} format, which declares its own"
                f" layout; leave out {' and '.join(f'{name}=' for name in given)}"
            )
        try:
            if self.is_table:
                from .delimited import TextTable  # pandas is slow to import
                from .layouts import read_table

                return read_table(TextTable(self._content, request), request, missing)
            lines = list(numbered_lines(self._content))
            return _collect(list((read_arff if self._is_arff else read_ts)(lines)), missing)
        except LineError as error:
            raise ValueError(f"{self.path}, {error}") from None


def _read_as_utf8(path: Path, encoding: str) -> bytes:
    """A file's text, with line feeds for line ends. It stays in bytes, which is what pandas parses."""
    if not isinstance(encoding, str):
        raise TypeError(f"encoding must be a name such as 'cp1252', not {encoding!r}")
    content = path.read_bytes()
    try:
        content = _DECOMPRESSORS.get(path.suffix.lower(), bytes)(content)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path} is not a whole {path.suffix} file: {error}") from None
    try:
        if encoding != "utf-8":
            content = content.decode(encoding, "surrogateescape").encode(errors="surrogateescape")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read with encoding={encoding!r}: {error}") from None
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, nul) + 1
        raise ValueError(
            f"{path}, line {line}: this is not {encoding.upper()} text; give its encoding=, such as 'utf-16',"
            " save a workbook as CSV, or end a compressed file's name in .gz, .bz2 or .xz"
        )
    return content.removeprefix(codecs.BOM_UTF8)


def _collect(records: list[Record], missing: str) -> Dataset:
    if not records:
        raise LineError(1, NO_SERIES)
    channels = len(records[0].values)
    for line, values, _ in records:
        if len(values) != channels:
            raise LineError(line, f"expected {channels} channel(s), but found {len(values)}")
    series = [record.values for record in records]
    X = finish(series, missing, lambda cause, i: LineError(records[i].line, cause))
    labels = [record.label for record in records]
    if isinstance(labels[0], str):
        return Dataset(X, as_labels(list(map(str, labels))))
    return Dataset(X, None if labels[0] is None else np.array(labels))
