"""Delimited text, as in the UCR archive: a label and then a series on each line.

Once the delimiter is known, a line's cells are kept joined by newlines, which no cell can hold. That takes
a fraction of the memory of a list of strings.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, zip_longest

import numpy as np

from .parsing import (
    GAPS,
    LABEL_NAMES,
    Line,
    LineError,
    Record,
    class_key,
    is_number,
    is_prose,
    parse_class,
    parse_numbers,
    show,
    unquote,
)

_DELIMITERS = ("\t", ";", "|", ",", None)  # In order of preference. None is any run of white space.
_ROW_NUMBER_NAMES = ("", "id", "index", "unnamed: 0")
_PLACES = ("auto", "first", "last", "none")  # where the labels are; any other word names their column
_ADVICE = "say where they are with labels='first', labels='last' or labels='none'"
_FOOTER_NAMES = ("total", "totals", "grand total", "sum", "mean", "average")


def read_table(lines: list[Line], place: str) -> Iterator[Record]:
    """Yield the series of a delimited file. `place` is where its labels are, as `load_series` takes it."""
    wanted = LABEL_NAMES if place in _PLACES else frozenset({place.strip().lower()})
    delimiter = _find_delimiter(lines)
    titles, rows = _split_titles(lines, delimiter)
    if not rows:
        return
    width = _common_width(rows)
    header = _find_header(titles, width, wanted)
    if header is None:
        header = _numbered_header(rows, wanted)
        rows = rows[1:] if header else rows
    if not rows:
        return
    start = int(header is not None and _names(header)[0] in set(_ROW_NUMBER_NAMES) - wanted)
    if place in ("first", "last", "none"):
        column = {"first": start, "last": width - 1, "none": None}[place]
    elif place != "auto" and not (header and wanted.intersection(_names(header))):
        raise LineError((header or rows[0]).number, f"no header names a column {show(place)}")
    else:
        column = _find_labels(header, start, wanted) if header else 0

    labels = []
    for position, (line, text) in enumerate(rows):
        cells = text.split("\n", (column or 0) + 1)
        if column is not None:
            labels.append(unquote(cells.pop(column)))
        rows[position] = Line(line, "\n".join(cells[start:]))
    commas = _has_decimal_commas(rows, delimiter)
    if place == "auto" and not (header and wanted.intersection(_names(header))):
        _refuse_samples_as_labels(labels, rows[0].number)
    if labels:
        _refuse_footer(labels, rows[-1].number)

    for (line, text), label in zip_longest(rows, labels):
        if commas:
            text = text.replace(",", ".")
        if label and is_number(label) and (commas or delimiter == ";"):
            label = label.replace(",", ".")
        values = parse_numbers(text.split("\n")[: width - start - bool(labels)], line)
        yield Record(line, values[np.newaxis], parse_class(label, line) if labels else None)


def _find_delimiter(lines: list[Line]) -> str | None:
    """Let the last lines, which are clear of titles, vote for the delimiter that best yields numbers."""
    votes: Counter[str | None] = Counter()
    for _, text in lines[-9:]:
        shares = {}
        for delimiter in _DELIMITERS:
            cells = [cell.strip("\"' ") for cell in text.split(delimiter, 100)[1:100]]
            numbers = [is_number(cell) for cell in cells if cell.lower() not in GAPS]
            shares[delimiter] = sum(numbers) / max(len(numbers), 1)
        best = max(shares, key=shares.__getitem__)
        votes[best] += shares[best] > 0 and not text.startswith("#")
    return max(_DELIMITERS, key=votes.__getitem__)


def _join_cells(line: Line, delimiter: str | None) -> Line:
    number, text = line
    if '"' not in text:
        return Line(number, text.replace(delimiter, "\n") if delimiter else "\n".join(text.split()))
    text = text.strip(" ") if delimiter else " ".join(text.split())
    try:
        cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise LineError(number, f"a quoted cell is broken ({error})") from None
    return Line(number, "\n".join(cells))


def _split_titles(lines: list[Line], delimiter: str | None) -> tuple[list[Line], list[Line]]:
    """Separate the lines of words above the table from its rows, and drop comments and empty rows."""
    titles: list[Line] = []
    rows: list[Line] = []
    for line in lines:
        text = line.text.lstrip()
        if text.startswith("#"):
            if not (re.match(r"#+(\s|$)", text) or is_prose(text)):
                raise LineError(line.number, "this may be a comment or a series; start a comment with '# '")
            if not rows:  # numpy.savetxt writes its header as a comment.
                titles.append(_join_cells(Line(line.number, text.lstrip("#").replace('"', "")), delimiter))
        elif (row := _join_cells(line, delimiter)).text.strip():
            (rows if rows or not _is_title(row, delimiter) else titles).append(row)

    labels = {_first_cell(row) for row in rows}
    commented = {line.number for line in lines if line.text.lstrip().startswith("#")}
    for title in titles:
        if title.number not in commented and _first_cell(title) in labels - {""}:
            raise LineError(title.number, f"expected numbers after the label {show(_first_cell(title))}")
    return titles, rows


def _is_title(row: Line, delimiter: str | None) -> bool:
    label, *cells = row.text.split("\n")
    if any(map(is_number, cells if delimiter else cells[:1])):
        return False
    if not any(cell.strip() for cell in cells):
        return is_prose(label) or re.fullmatch(r"[^\W\d]\w* \d+", label) is not None  # "Results 2024"
    return is_prose(row.text)


def _first_cell(row: Line) -> str:
    return unquote(row.text.partition("\n")[0])


def _filled_width(row: Line) -> int:
    return row.text.rstrip().count("\n") + 1


def _common_width(rows: list[Line]) -> int:
    """The number of columns, without those that only trailing delimiters make."""
    widest = max(rows, key=_filled_width)
    width = _filled_width(widest)
    if short := [row for row in rows if row.text.count("\n") + 1 < width]:
        odd, usual = (widest, short[0]) if 2 * len(short) > len(rows) else (short[0], widest)
        raise LineError(
            odd.number,
            f"found {_filled_width(odd)} column(s), but line {usual.number} has {_filled_width(usual)};"
            " pad shorter series with NaN, and start a line of text with '# '",
        )
    return width


def _names(header: Line) -> list[str]:
    return [cell.strip().strip("'") for cell in header.text.rstrip().lower().split("\n")]


def _find_header(titles: list[Line], width: int, wanted: frozenset[str]) -> Line | None:
    """The title that names the columns, preferring one that names the label."""
    naming = [title for title in titles if wanted.intersection(_names(title))]
    for title in naming[::-1] + titles[::-1]:
        if _filled_width(title) == width:
            return title
    for title in naming:
        names = _names(title)
        if len(names) > width and names[0] in wanted:  # The last columns are empty.
            return title
        if len(names) == width - 1 > 2:
            raise LineError(title.number, f"the header names {len(names)} columns, but the rows have {width}")
    return None


def _numbered_header(rows: list[Line], wanted: frozenset[str]) -> Line | None:
    """The first row, if it names the columns by number, as in ``label,0,1,2``."""
    names = _names(rows[0])
    numbers = [float(name.strip().replace(",", ".")) for name in names[:100] if is_number(name)]
    words = {name for name in names[:100] + names[-1:] if not is_number(name)}
    labels = [_first_cell(row).lower() for row in rows[1:]]
    ordered = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    steps = [after - before for before, after in pairwise(numbers)]
    counting = len(steps) > 2 and all(step > 0 and math.isclose(step, steps[0]) for step in steps)
    # One series labelled "target" or "y" is likelier than a header, unless the numbers count the columns.
    named = words & (wanted if counting else wanted - {"target", "y"})
    if named and ordered and words - named <= set(_ROW_NUMBER_NAMES) and not named.intersection(labels):
        return rows[0]
    lone_word = len(labels) > 1 and words == {names[0]} - {""} != set() and all(map(is_number, labels))
    if labels and (lone_word or (counting and (not words or names[0] not in labels))):
        raise LineError(
            rows[0].number,
            "this may be a header or a series; for a header, give the name of its labels' column with"
            " labels=NAME, or remove it; for a series, put a header of words above it",
        )
    return None


def _find_labels(header: Line, start: int, wanted: frozenset[str]) -> int:
    """The column of the labels. The `start` columns before the others only number the rows."""
    names = _names(header)
    found = [i for i, name in enumerate(names) if name in wanted]
    if not found and not start:
        return 0
    if len(found) != 1 or found[0] not in (start, len(names) - 1):
        raise LineError(header.number, f"the labels' column is unclear; {_ADVICE}")
    return found[0]


def _refuse_samples_as_labels(labels: list[str], line: int) -> None:
    """A first column of differing fractions suggests that the labels are last, or absent."""
    numbers = {label.replace(",", ".") for label in set(labels) if is_number(label)}
    if 2 * sum(isinstance(class_key(number), str) for number in numbers) > len(labels):
        raise LineError(line, f"the first column looks like samples, not labels; {_ADVICE}")


def _refuse_footer(labels: list[str], line: int) -> None:
    *others, last = labels
    odd_word = len(others) > 2 and not is_number(parse_class(last, line)) and all(map(is_number, others))
    if odd_word or (others and last.lower() in _FOOTER_NAMES and last not in others):
        raise LineError(line, f"{show(last)} looks like a footer; remove it, or move it up if it is a series")


def _has_decimal_commas(rows: list[Line], delimiter: str | None) -> bool:
    """Find the decimal mark, refusing a file in which a mark may separate thousands instead."""
    marked = {mark: [row for row in rows if mark in row.text] for mark in ".,"}
    if all(marked.values()):
        rare, usual = sorted(marked, key=lambda mark: len(marked[mark]))
        raise LineError(
            marked[rare][0].number,
            f"{show(_cell_with(rare, marked[rare][0]))} has {rare!r} but line {marked[usual][0].number} has"
            f" {usual!r}; use one decimal mark and no thousands separator",
        )
    # Where semicolons delimit, the comma is the usual decimal mark. Elsewhere the point is.
    mark = "." if delimiter == ";" else ","
    grouped = re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?![\deE])")
    if marked[mark] and all(mark not in grouped.sub("", row.text) for row in marked[mark]):
        row = marked[mark][0]
        raise LineError(
            row.number,
            f"{mark!r} in {show(_cell_with(mark, row))} may mark decimals or thousands; save the file"
            " with commas between cells, decimal points and no thousands separator",
        )
    return bool(marked[","])


def _cell_with(mark: str, row: Line) -> str:
    return next(cell for cell in row.text.split("\n") if mark in cell)
