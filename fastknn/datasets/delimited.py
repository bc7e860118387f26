"""Delimited text as a table.

pandas parses the rows. It pads a short row and knows no line numbers, so where its result shows anything
irregular, the lines are checked and tidied one by one, and parsed again.
"""

import io
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from . import names as vocabulary
from .dataset import Request
from .dialect import Dialect, Row, find_dialect, is_comment, split
from .names import key
from .parsing import (
    GAPS,
    LABEL_NAMES,
    NO_SERIES,
    UNDECODED,
    Line,
    LineError,
    as_labels,
    is_decoded,
    is_missing_label,
    is_number,
    may_be_rounded,
    numbered_lines,
    parse_numbers,
    show,
    unquote,
)
from .table import Coded, Table

_GAP_SPELLINGS = sorted({"NaN", *(case(gap) for gap in GAPS for case in (str.lower, str.upper, str.title))})
# Before 3.1, only this converter of pandas rounds correctly. Since then, all do and the option is deprecated.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_PRECISION = {} if _PANDAS >= (3, 1) else {"float_precision": "round_trip"}
_BLOCK_BYTES_PER_COLUMN = 2**16  # Small blocks stay in the cache, but each has a cost for every column.
_ROWS_AT_A_TIME = 256
_MOST_RARE_CLASSES = 10  # With more values than this that occur once, a column of labels holds targets.


class TextTable(Table):
    """The columns of a delimited file, which is given as UTF-8 with ``\\n`` for line ends."""

    is_file = True

    def __init__(self, content: bytes, request: Request) -> None:
        self._content = content
        self._dialect = dialect = find_dialect(content, frozenset(map(key, request.columns())))
        if not dialect.rows:
            raise LineError(1, NO_SERIES)
        self.has_header = dialect.header is not None
        names = [unquote(cell) for cell in dialect.header.cells] if dialect.header else []
        self._decimal = _likely_decimal_mark(dialect)

        self._body, self._start = content, _offset(content, dialect.rows[0].number)
        self._width = len(dialect.rows[0].cells)
        frame = self._parse_if_regular()
        if frame is None:
            self._tidy()
            frame = self._parse()
        if dialect.header and dialect.header.width < self._width:
            cause = f"the header names {dialect.header.width} columns, but the rows have {self._width}"
            raise LineError(dialect.header.number, cause)
        super().__init__(names[: self._width] or [""] * self._width, frame)
        self._refuse_empty_labels([name for name in names[self._width :] if name], request)

    def _refuse_empty_labels(self, empty: list[str], request: Request) -> None:
        """The last columns are dropped if they are empty, which must not make another one the labels."""
        if request.labels == "auto":
            empty = [name for name in empty if key(name) in LABEL_NAMES - {"y"}]
        elif request.labels != "last":
            empty = [name for name in empty if key(name) == key(request.labels)]
        if empty:
            raise self.error(f"column {show(empty[-1])} has no labels; fill it in, or pass labels='none'")

    def _read(self, **options: object) -> pd.DataFrame:
        """Parse blocks of whole lines. pandas' own chunks can hide a long row, and warn of mixed types."""
        body, start, blocks = self._body, self._start, []
        padded = b'"' in body or any(cell[:1] == " " for row in self._dialect.rows for cell in row.cells[:9])
        options.update(sep=self._dialect.delimiter or r"\s+", skipinitialspace=padded)
        while start < len(body):
            stop = body.find(b"\n", start + _BLOCK_BYTES_PER_COLUMN * max(self._width, 64)) + 1 or len(body)
            if not (text := body[start:stop]).isspace():
                blocks.append(pd.read_csv(io.BytesIO(text), header=None, low_memory=False, **options))
            start = stop
        return pd.concat(blocks, ignore_index=True) if len(blocks) > 1 else blocks[0]

    def _parse(self) -> pd.DataFrame:
        dates = [column for column in _date_columns(self._dialect) if column < self._width]
        return self._read(
            na_values=_GAP_SPELLINGS,
            keep_default_na=False,
            decimal=self._decimal,
            **({"parse_dates": dates, "date_format": "ISO8601"} if dates else {}),
            **_PRECISION,
        )

    def _cells(self, columns: Sequence[int]) -> np.ndarray:
        """Some columns as they are written."""
        return self._read(usecols=columns, dtype=object, na_filter=False)[list(columns)].to_numpy()

    def _parse_if_regular(self) -> pd.DataFrame | None:
        """The parsed rows, unless there may be comments, empty rows or columns, or rows of other widths."""
        body, start, delimiter = self._body, self._start, self._dialect.delimiter
        if body.find(b"#", start) >= 0 and re.compile(rb"\n[ \t]*#").search(body, start):
            return None
        try:
            frame = self._parse()
        except (ValueError, OverflowError):  # pandas' ParserError and UnicodeDecodeError are ValueErrors.
            return None
        if frame.shape[1] != self._width:
            return None
        quoted = body.find(b'"', start) >= 0
        if quoted and len(frame) != body.count(b"\n", start) + (not body.endswith(b"\n")):
            return None
        unfilled = frame.iloc[:, -1].isna()
        if not unfilled.any():
            return frame
        if quoted or not delimiter or unfilled.all() or frame[unfilled].isna().all(axis=1).any():
            return None
        return frame if body.count(delimiter.encode(), start) == len(frame) * (self._width - 1) else None

    def _rows(self) -> Iterator[tuple[Line, Row]]:
        first = self._dialect.rows[0].number
        for line in numbered_lines(self._content):
            if line.number >= first and not is_comment(line):
                row = split(line, self._dialect.delimiter)
                if row.width:
                    yield line, row

    def _tidy(self) -> None:
        """Keep only the rows, without trailing delimiters, and check that they have the same width."""
        delimiter = self._dialect.delimiter
        lines, counts, widths = [], [], []
        for line, row in self._rows():
            if not is_decoded(line.text):
                raise LineError(line.number, UNDECODED)
            lines.append(line)
            counts.append(len(row.cells))
            widths.append(row.width)
        self._width = width = max(widths)
        if short := [i for i, count in enumerate(counts) if count < width]:
            widest = widths.index(width)
            odd, usual = (widest, short[0]) if 2 * len(short) > len(lines) else (short[0], widest)
            raise LineError(
                lines[odd].number,
                f"found {widths[odd]} column(s), but line {lines[usual].number} has {widths[usual]};"
                " pad shorter series with NaN, and start a line of text with '# '",
            )
        texts = (
            line.text.rsplit(delimiter, count - width)[0] if delimiter else " ".join(line.text.split())
            for line, count in zip(lines, counts, strict=True)
        )
        self._body, self._start = "\n".join(texts).encode(), 0

    def _line(self, row: int) -> int:
        return next(islice(self._rows(), row, None))[0].number

    def error(self, cause: str, row: int | None = None) -> ValueError:
        header = self._dialect.header
        return LineError(header.number if header and row is None else self._line(row or 0), cause)

    def describe(self, column: int) -> str:
        return super().describe(column) if self.has_header else f"column {column + 1}"

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        block = self.frame.take(list(columns), axis=1)
        if all(dtype.kind in "iuf" for dtype in block.dtypes) and not self._may_group_thousands():
            values = block.to_numpy(np.float64)
            largest = max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
            if largest < 2**53 or (largest < np.inf and not may_be_rounded(values).any()):
                return values
        cells = self._cells(columns)
        commas = self._has_decimal_commas(cells)

        def convert(texts: np.ndarray) -> np.ndarray:
            flat = [text.replace(",", ".") for text in texts.flat] if commas else list(texts.flat)
            return parse_numbers(flat, 0).reshape(texts.shape)

        values = np.empty(cells.shape)
        for start in range(0, len(cells), _ROWS_AT_A_TIME):
            rows = slice(start, start + _ROWS_AT_A_TIME)
            try:
                values[rows] = convert(cells[rows])
            except LineError:
                for row, texts in enumerate(cells[rows], start):
                    try:
                        convert(texts)
                    except LineError as error:
                        raise self.error(error.cause + self._whereabouts(texts, columns), row) from None
        return values

    def _whereabouts(self, texts: Sequence[str], columns: Sequence[int]) -> str:
        bad = [i for i, text in enumerate(texts) if not is_number(text) and key(text) not in GAPS]
        return f" ({self.describe(columns[bad[0]])})" if self.has_header and bad else ""

    @property
    def _unusual_mark(self) -> str:
        """Where semicolons delimit, the comma is the usual decimal mark. Elsewhere the point is."""
        return "." if self._dialect.delimiter == ";" else ","

    def _may_group_thousands(self) -> bool:
        if self._decimal != self._unusual_mark:
            return False
        cells = [cell for row in self._dialect.rows for cell in row.cells if self._decimal in cell]
        return not any(is_number(cell) and not _is_grouped(cell, self._decimal) for cell in cells)

    def _has_decimal_commas(self, cells: np.ndarray) -> bool:
        """Find the decimal mark, refusing a file in which a mark may separate thousands instead."""
        texts = ["\n".join(row) for row in cells]
        marked = {mark: [row for row, text in enumerate(texts) if mark in text] for mark in ".,"}

        def example(mark: str) -> str:
            return show(next(cell for cell in cells[marked[mark][0]] if mark in cell))

        if all(marked.values()):
            rare, usual = sorted(marked, key=lambda mark: len(marked[mark]))
            raise self.error(
                f"{example(rare)} has {rare!r} but line {self._line(marked[usual][0])} has {usual!r};"
                " use one decimal mark and no thousands separator",
                marked[rare][0],
            )
        mark = self._unusual_mark
        with_mark = (cell for row in marked[mark] for cell in cells[row] if mark in cell)
        if marked[mark] and all(_is_grouped(cell, mark) for cell in with_mark):
            raise self.error(
                f"{mark!r} in {example(mark)} may mark decimals or thousands; save the file with commas"
                " between cells, decimal points and no thousands separator",
                marked[mark][0],
            )
        return bool(marked[","])

    def keys(self, column: int, role: str) -> Coded:
        """Keys are integers or text, so none is rounded. Text is ordered by value if it is all numbers."""
        cells = self.column(column)
        if _is_whole(cells) and (role == "label" or self._starts_with_plain_integers(column)):
            return Coded(*pd.factorize(cells.to_numpy(np.int64), sort=True))
        codes, distinct = pd.factorize(cells)
        if infer_dtype(distinct) != "string" or codes.min() < 0:  # Such as 1.50, or a class called NA.
            codes, distinct = pd.factorize(self._cells([column])[:, 0])
        texts = [unquote(text) for text in distinct.tolist()]
        if absent := [code for code, text in enumerate(texts) if is_missing_label(text)]:
            raise self.error(f"the {role} is missing", int(np.isin(codes, absent).argmax()))
        if self._decimal == "," or self._dialect.delimiter == ";":
            texts = [text.replace(",", ".") if is_number(text) else text for text in texts]
        values = sorted(set(texts))
        if all(is_number(text) and "," not in text for text in values):
            values.sort(key=Decimal)
        places = {text: place for place, text in enumerate(values)}
        return Coded(np.array([places[text] for text in texts])[codes], np.array(values))

    def _starts_with_plain_integers(self, column: int) -> bool:
        """Ids such as 007 are text, and differ from 7."""
        return not any(re.match(r"\s*0\d", row.cells[column]) for row in self._dialect.rows)

    def labels(self, column: int, rows: np.ndarray, keys: Coded) -> np.ndarray:
        """Integers if all are whole. Fractions are targets unless they look like classes, which stay text."""
        codes = keys.codes[rows]
        values = as_labels(list(map(str, keys.values.tolist())))
        if values.dtype.kind == "U" and all(is_number(text) and "," not in text for text in values):
            singles = (np.bincount(codes) == 1).sum()
            called_classes = not self.has_header or key(self.names[column]) in vocabulary.CLASS_NAMES
            targets = values.astype(np.float64)
            exact = (np.abs(targets) < 2**53).all() or not all(text.lstrip("+-").isdigit() for text in values)
            called_targets = self.has_header and key(self.names[column]) in vocabulary.TARGET_NAMES
            like_targets = called_targets or singles > _MOST_RARE_CLASSES * called_classes
            if like_targets and exact and np.isfinite(targets).all():
                values = targets
        return values[codes]

    def times(self, column: int) -> np.ndarray:
        cells = self.column(column)
        if cells.dtype.kind == "O" and not cells.hasnans and is_number(str(cells.iloc[0])):
            return self.numbers([column])[:, 0]  # The decimal mark is unusual, or a cell is damaged.
        return super().times(column)


def _is_whole(cells: pd.Series) -> bool:
    """Whether a column is integers that parsing has not rounded."""
    if cells.dtype.kind == "f":
        return bool(((cells.abs() < 2**53) & (cells % 1 == 0)).all())
    return cells.dtype.kind == "i"


def _offset(content: bytes, line: int) -> int:
    return sum(map(len, islice(io.BytesIO(content), line - 1)))


def _is_grouped(cell: str, mark: str) -> bool:
    return re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+", cell.strip()) is not None


def _likely_decimal_mark(dialect: Dialect) -> str:
    """The mark in the first rows. A column that has the other one parses as text, and is then examined."""
    cells = [cell for row in dialect.rows for cell in row.cells[:50]]

    def uses(mark: str) -> bool:
        return any(mark in cell and is_number(cell) for cell in cells)

    return "," if uses(",") or (dialect.delimiter == ";" and not uses(".")) else "."


def _date_columns(dialect: Dialect) -> list[int]:
    """The columns that start with a local ISO 8601 time. pandas converts them fastest while it parses."""
    local_time = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
    return [column for column, cell in enumerate(dialect.rows[0].cells) if local_time.fullmatch(cell)]
