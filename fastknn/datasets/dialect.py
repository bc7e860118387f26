"""How a delimited file is written: its delimiter, and the titles and the header above its rows."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from . import names as vocabulary
from .names import ROW_NUMBER_NAMES, key
from .parsing import GAPS, LABEL_NAMES, Line, LineError, is_number, is_prose, numbered_lines, show, unquote

_DELIMITERS = ("\t", ";", "|", ",", None)  # In order of preference. None is any run of white space.
_SAMPLE_ROWS = 20
_SAMPLE_CELLS = 100
_SAMPLE_BYTES = 500


class Row(NamedTuple):
    """The cells of a line."""

    number: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, without those that only trailing delimiters make."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1].strip()), 0)


class Dialect(NamedTuple):
    """A file's delimiter and header, and its first rows."""

    delimiter: str | None
    header: Row | None
    rows: list[Row]


def find_dialect(content: bytes, named: frozenset[str]) -> Dialect:
    """Read the start of a file. `named` holds the keys of the columns that the caller names."""
    delimiter = _find_delimiter(content)
    titles, rows = _split_titles(numbered_lines(content), delimiter, named)
    if not rows:
        return Dialect(delimiter, None, [])
    header = _find_header(titles, rows, named)
    if header is None and _is_numbered_header(rows, named):
        return Dialect(delimiter, rows[0], rows[1:])
    return Dialect(delimiter, header, rows)


def split(line: Line, delimiter: str | None) -> Row:
    number, text = line
    if '"' not in text:
        return Row(number, text.split(delimiter))
    text = text.strip(" ") if delimiter else " ".join(text.split())
    try:
        cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise LineError(number, f"a quoted cell is broken ({error})") from None
    return Row(number, cells)


def is_comment(line: Line) -> bool:
    text = line.text.lstrip()
    if not text.startswith("#"):
        return False
    if not (re.match(r"#+(\s|$)", text) or is_prose(text)):
        raise LineError(line.number, "this may be a comment or a series; start a comment with '# '")
    return True


def _find_delimiter(content: bytes) -> str | None:
    """The delimiter that yields numbers on the most of the last lines, which are clear of titles."""
    lines: list[str] = []
    end = len(content)
    while end > 0 and len(lines) < 9:
        start = content.rfind(b"\n", 0, end)
        text = content[start + 1 : end][:_SAMPLE_BYTES].decode(errors="replace").strip(" ")
        if text.strip('\t;|," ') and not text.startswith("#"):
            lines.append(text)
        end = start

    def merit(delimiter: str | None) -> tuple[int, bool]:
        present = delimiter is not None and any(delimiter in text for text in lines)
        return sum(_yields_numbers(text, delimiter) for text in lines), present

    return max(_DELIMITERS, key=merit)


def _yields_numbers(text: str, delimiter: str | None) -> bool:
    cells = [cell.strip("\"' ") for cell in text.split(delimiter)]
    unsplit = any(len(words := cell.split()) > 1 and all(map(is_number, words[:3])) for cell in cells)
    unsplit |= re.search(r"\d[\t;|]-?\d", "\n".join(cells)) is not None
    return any(map(is_number, cells[1:])) and not unsplit


def _split_titles(
    lines: Iterator[Line], delimiter: str | None, named: frozenset[str]
) -> tuple[list[Row], list[Row]]:
    """The lines of words above the table, and its first rows."""
    titles: list[Row] = []
    uncommented: list[Row] = []
    for line in lines:
        if is_comment(line):  # numpy.savetxt writes its header as a comment.
            text = line.text.lstrip().lstrip("#").replace('"', "")
            titles.append(split(Line(line.number, text), delimiter))
        elif (row := split(line, delimiter)).width:
            if not _is_title(row, delimiter) or _is_dated_row(row, uncommented, named):
                break
            titles.append(row)
            uncommented.append(row)
    else:
        return titles, []
    others = (split(line, delimiter) for line in lines if not is_comment(line))
    rows = [row, *islice((other for other in others if other.width), _SAMPLE_ROWS)]
    labels = {unquote(row.cells[0]) for row in rows} - {""}
    for title in uncommented:
        if (first := unquote(title.cells[0])) in labels:
            raise LineError(title.number, f"expected numbers after the label {show(first)}")
    return titles, rows


def _is_title(row: Row, delimiter: str | None) -> bool:
    label, *cells = row.cells
    if any(map(is_number, cells if delimiter else cells[:1])):
        return False
    if row.width == 1:
        return is_prose(label) or re.fullmatch(r"[^\W\d]\w* \d+", label) is not None  # "Results 2024"
    return is_prose("\n".join(row.cells))


def _is_dated_row(row: Row, titles: list[Row], named: frozenset[str]) -> bool:
    """Whether a line without numbers is a row all the same: one under a header, with a time and only gaps."""
    headed = any(len(title.cells) == len(row.cells) and _names_a_role(title, named) for title in titles)
    return headed and len(row.cells) > 1 and any(re.match(r"\s*\d+[-:/.]\d", cell) for cell in row.cells)


def _names_a_role(title: Row, named: frozenset[str]) -> bool:
    words = named | LABEL_NAMES
    return any(key(cell) in words or vocabulary.is_id(cell) for cell in _ends(title.cells))


def _ends(cells: list[str]) -> list[str]:
    return cells if len(cells) <= 2 * _SAMPLE_CELLS else cells[:_SAMPLE_CELLS] + cells[-_SAMPLE_CELLS:]


def _find_header(titles: list[Row], rows: list[Row], named: frozenset[str]) -> Row | None:
    """The title that has a name for each column, preferring one that names a role."""
    filled, cells = max(row.width for row in rows), max(len(row.cells) for row in rows)
    naming = [title for title in titles if _names_a_role(title, named)]
    wordy = [title for title in titles if not any(map(is_number, title.cells))]
    for title in naming[::-1] + wordy[::-1]:
        if filled <= title.width <= cells:
            return title
    for title in naming:
        if title.width > cells and key(title.cells[0]) in named | LABEL_NAMES:  # The last columns are empty.
            return title
        if title.width > 2 and (title.width == filled - 1 or title is titles[-1]) and _is_listing(title):
            raise LineError(
                title.number, f"the header names {title.width} columns, but the rows have {filled}"
            )
    return None


def _is_listing(title: Row) -> bool:
    """Whether a line is a list of names, and no sentence."""
    words = [cell.strip() for cell in title.cells]
    return any(key(word) in LABEL_NAMES or re.search(r"\w\d|_", word) for word in words)


def _is_numbered_header(rows: list[Row], named: frozenset[str]) -> bool:
    """Whether the first row names the columns by number, as in ``label,0,1,2``."""
    first, *below = rows
    cells = _ends(first.cells[: first.width])
    numbers = [float(cell.replace(",", ".")) for cell in cells[:_SAMPLE_CELLS] if is_number(cell)]
    words = {key(cell): cell for cell in cells if not is_number(cell)}
    seen = {key(cell) for row in below for cell in _ends(row.cells)} if words else set()
    ordered = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    steps = [after - before for before, after in pairwise(numbers)]
    counting = len(steps) > 2 and all(step > 0 and math.isclose(step, steps[0]) for step in steps)

    fresh = words.keys() - seen - GAPS
    # One series labelled "target" or "time" is likelier than a header, unless more speaks for a header.
    known = {word for word in fresh - ROW_NUMBER_NAMES if word == "y" or vocabulary.is_known(words[word])}
    if fresh & named or (ordered and fresh & vocabulary.CLASS_NAMES):
        return True
    if ordered and known and (len(fresh) > 1 or (counting and known & LABEL_NAMES)):
        return True
    labels = [unquote(row.cells[0]) for row in below]
    lone_word = len(labels) > 1 and list(words) == [key(cells[0])] != [""] and all(map(is_number, labels))
    if labels and numbers and (lone_word or (counting and (not words or unquote(cells[0]) not in labels))):
        raise LineError(
            first.number,
            "this may be a header or a series; for a header, name one of its columns with labels=NAME,"
            " id=NAME or time=NAME, or remove it; for a series, put a header of words above it",
        )
    return False
