"""What the file formats share: numbered lines, numbers, labels and errors."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "none"})
LABEL_NAMES = frozenset({"label", "labels", "class", "classes", "class_label", "category", "target", "y"})

NO_SERIES = "the file holds no series; expected lines of a label and numbers"
UNDECODED = "this cannot be decoded; unless the file is UTF-8, give its encoding=, such as 'cp1252'"

_NUMBER = re.compile(r"[+-]?(\d++([.,]\d++|\.)?|\.\d++)([eE][+-]?\d{1,3})?", re.ASCII)


class Line(NamedTuple):
    """A line that is not blank, with its number in the file."""

    number: int
    text: str


class Record(NamedTuple):
    """One series of shape (channels, length), with its class, its numeric target or neither."""

    line: int
    values: np.ndarray
    label: str | float | None


class LineError(ValueError):
    """A fault in a file, to which `load_series` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause = cause


def numbered_lines(content: bytes) -> Iterator[Line]:
    """The lines of UTF-8 text that are not blank. Bytes that do not decode are harmless in a comment."""
    for number, raw in enumerate(io.BytesIO(content), 1):
        if (text := raw.decode(errors="surrogateescape").removesuffix("\n")).strip():
            yield Line(number, text)


def is_decoded(text: str) -> bool:
    """Whether text is free of the surrogates that stand for bytes which did not decode."""
    return text.isascii() or re.search("[\udc80-\udcff]", text) is None


def show(text: str) -> str:
    """Quote a piece of the file, cut to fit in a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def is_number(text: str) -> bool:
    """Whether the text is a decimal number, written with a point or a comma."""
    return _NUMBER.fullmatch(text.strip()) is not None


def is_prose(text: str) -> bool:
    """Whether a line is mostly words, and so cannot be a series, even a damaged one."""
    tokens = re.findall(r"""[^\s,;|:()"']+""", re.sub(r"\d+:\d\d(:\d\d)?(?= |$)", "time", text))
    values = [is_number(token) or token.lower() in GAPS for token in tokens]
    return not any(values[:1]) and 2 * sum(values) < len(values)


def parse_numbers(cells: list[str], line: int) -> np.ndarray:
    """Convert cells to float64, with NaN for a gap."""
    values = _to_floats(cells)
    if values is None:
        cells = ["nan" if cell.strip().lower() in GAPS else cell for cell in cells]
        values = _to_floats(cells)
    if values is None:
        position = next(i for i, cell in enumerate(cells) if _to_floats([cell]) is None)
        raise LineError(line, f"value {position + 1} is {show(cells[position])}, not a finite number")
    for position in np.flatnonzero(may_be_rounded(values)).tolist():
        text = cells[position].strip()
        if text.lstrip("+-").isdigit() and int(text) != int(values[position]):
            cause = (
                "an integer that float64 would round; subtract an origin, or write it with a decimal point"
            )
            raise LineError(line, f"value {position + 1} is {show(text)}, {cause}")
    return values


def may_be_rounded(values: np.ndarray) -> np.ndarray:
    """Which floats lie where 64-bit integers, such as time stamps, are closer together than floats."""
    sizes = np.abs(values)
    return (sizes >= 2.0**53) & (sizes <= 2.0**64)


def _to_floats(cells: list[str]) -> np.ndarray | None:
    try:
        values = np.array(cells, dtype=np.float64)
    except ValueError:
        return None
    # NumPy follows Python in reading 1_5 as 15.
    return None if np.isinf(values).any() or "_" in "".join(cells) else values


def parse_target(text: str, line: int) -> float:
    """Convert a regression target."""
    values = _to_floats([text])
    if values is None or np.isnan(values[0]):
        raise LineError(line, f"the target is {show(text)}, not a finite number")
    return float(values[0])


def class_key(label: str) -> int | str:
    """The integer that a label spells, if int64 holds it, or else the label."""
    if is_number(label) and "," not in label:
        number = Decimal(label)  # A float would merge labels above 2**53.
        if abs(number) < 2**63 and number == int(number):
            return int(number)
    return label


def as_labels(texts: Sequence[str]) -> np.ndarray:
    """Classes as int64 if all are whole numbers, and otherwise as they are written."""
    keys = {text: class_key(text) for text in set(texts)}
    if all(isinstance(key, int) for key in keys.values()):
        return np.array([keys[text] for text in texts], dtype=np.int64)
    return np.array(texts)


def is_missing_label(label: str) -> bool:
    """Fewer words than for a gap, since "none" and "NA" are classes that people use."""
    return label.lower() in ("", "?", "nan", "#n/a")


def parse_class(label: str, line: int, declared: Collection[int | str] = ()) -> str:
    """Check a label against the keys of the classes that the header declares, if it declares any."""
    if not is_decoded(label):
        raise LineError(line, f"the label {show(label)}: {UNDECODED}")
    if label in declared:
        return label
    if is_missing_label(label):
        raise LineError(line, "the label is missing")
    if declared and class_key(label) not in declared:
        raise LineError(line, f"the label {show(label)} is not among the classes that the header declares")
    return label


def unquote(text: str) -> str:
    """Remove the spaces and the pair of quotes around a word."""
    text = text.strip()
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if quoted else text


def split_at_data(lines: list[Line]) -> tuple[list[tuple[int, str, str]], list[Line]]:
    """Split a .ts or ARFF file into its (line, lower-case keyword, argument) entries and its data."""
    entries = []
    for position, (number, text) in enumerate(lines):
        text = text.strip()
        if entry := re.fullmatch(r"@(\w+)\s*(.*)", text):
            keyword, argument = entry[1].lower().replace("_", ""), entry[2].rstrip(",;")
            if keyword != "data":
                entries.append((number, keyword, argument))
            elif argument and argument[0] not in "#%":
                raise LineError(number, "the series must start on the line after @data")
            else:
                return entries, lines[position + 1 :]
        elif text[0] not in "#%" and (entries or not is_prose(text)):
            raise LineError(number, f"expected a keyword such as @data, but found {show(text)}")
    raise LineError(lines[-1].number, "the file ends without an @data line")
