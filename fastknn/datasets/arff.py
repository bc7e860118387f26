"""Weka's ARFF: an attribute for each sample, or one relational attribute whose rows are the channels.

`scipy.io.arff` is not used, because it ignores surplus values and its errors name no line.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .parsing import (
    LABEL_NAMES,
    Line,
    LineError,
    Record,
    class_key,
    parse_class,
    parse_numbers,
    parse_target,
    show,
    split_at_data,
    unquote,
)

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[^\s,%]+")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*(?:\{{(.*)\}}|(\w+))")
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "string": "class", "relational": "bag"}


class _Attribute(NamedTuple):
    line: int
    name: str
    kind: str
    classes: set[int | str]
    members: list["_Attribute"]


def read_arff(lines: list[Line]) -> Iterator[Record]:
    """Yield the series of an ARFF file, checking each against the attributes."""
    entries, data = split_at_data(lines)
    attributes = _parse_attributes(entries)
    if not attributes:
        raise LineError(lines[0].number, "the header has no @attribute")
    width = len(attributes)
    column = _label_column(attributes)
    target = None if column is None else attributes.pop(column)
    length = _bag_length(attributes)

    for line, text in data:
        if not (cells := _tokens(text)):
            continue
        if cells[0].startswith("{"):
            raise LineError(line, "sparse ARFF is not supported; save the file in the dense form")
        if len(cells) != width:
            raise LineError(line, f"expected {width} attribute(s), but found {len(cells)}")
        label: str | float | None = None
        if column is not None and target is not None:
            label = _unescape(cells.pop(column))
            is_class = target.kind == "class"
            label = parse_class(label, line, target.classes) if is_class else parse_target(label, line)

        rows = [_tokens(row) for row in cells[0].split(r"\n") if row.strip()] if length else [cells]
        for row in rows:
            if length and len(row) != length:
                raise LineError(line, f"expected {length} values in each channel, but found {len(row)}")
        yield Record(line, np.array([parse_numbers(row, line) for row in rows]), label)


def _tokens(text: str) -> list[str]:
    """Split at commas and spaces as Weka does, dropping quotes and a closing comment."""
    if not any(mark in text for mark in "'\"%"):
        return text.replace(",", " ").split()
    return [unquote(token) for token in _TOKEN.findall(text) if token[0] != "%"]


def _unescape(text: str) -> str:
    return re.sub(r"""\\(['"%\\])""", r"\1", text)


def _parse_attributes(entries: list[tuple[int, str, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    scope = attributes
    for line, keyword, argument in entries:
        if keyword == "end":
            scope = attributes
        elif keyword == "attribute":
            match = _ATTRIBUTE.match(argument)
            kind = match and ("class" if match[3] is None else _KINDS.get(match[3].lower()))
            if not match or not kind:
                raise LineError(line, f"{show(argument)} is not numeric, nominal, string or relational")
            classes = {class_key(_unescape(token)) for token in _tokens(match[2] or "")}
            scope.append(_Attribute(line, unquote(match[1]).lower(), kind, classes, []))
            if kind == "bag":
                scope = scope[-1].members
    if scope is not attributes:
        raise LineError(attributes[-1].line, "this relational attribute has no @end")
    return attributes


def _label_column(attributes: list[_Attribute]) -> int | None:
    """The last nominal attribute, else one named as a label, else a last one named unlike the rest."""
    classes = [i for i, attribute in enumerate(attributes) if attribute.kind == "class"]
    numbers = [i for i, attribute in enumerate(attributes) if attribute.kind == "number"]
    if found := classes or [i for i in numbers if attributes[i].name in LABEL_NAMES]:
        return found[-1]
    stems = {re.sub(r"\d+", "", attribute.name) for attribute in attributes[-2:]}
    return len(attributes) - 1 if len(stems) == 2 and attributes[-1].kind == "number" else None


def _bag_length(attributes: list[_Attribute]) -> int:
    """Check that the attributes form a series. Return its length if it is relational, or else 0."""
    members = attributes[0].members if len(attributes) == 1 else []
    for attribute in members or attributes:
        if attribute.kind != "number":
            raise LineError(
                attribute.line,
                f"{show(attribute.name)} is not part of a series; besides the label, a file holds"
                " numeric attributes or one relational attribute of them",
            )
    return len(members)
