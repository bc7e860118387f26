"""The .ts format of aeon and sktime: a header, then ``channel:channel:label`` on each line."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from .dataset import padded
from .parsing import (
    Line,
    LineError,
    Record,
    class_key,
    is_number,
    parse_class,
    parse_numbers,
    parse_target,
    show,
    split_at_data,
    unquote,
)

_READING = re.compile(r"\(([^(),]*),([^(),]*)\)")
_COLON_OUTSIDE_READING = re.compile(r"(?<=\))[\s,]*:")

# Skipped positions become gaps. This cap keeps memory in proportion to the file.
_MOST_POSITIONS_PER_READING = 1000


class _Header:
    """What the keywords promise about the series."""

    def __init__(self, entries: list[tuple[int, str, str]]) -> None:
        self.flags: dict[str, bool] = {}
        self.sizes: dict[str, int] = {}
        self.classes: set[int | str] = set()
        for line, keyword, argument in entries:
            first, *rest = [unquote(word) for word in re.findall(r'"[^"]*"|[^\s,]+', argument)] or [""]
            if keyword in ("timestamps", "univariate", "equallength", "classlabel", "targetlabel"):
                if first.lower() not in ("true", "false"):
                    raise LineError(line, f"@{keyword} must be true or false, not {show(first)}")
                self.flags[keyword] = first.lower() == "true"
            if keyword in ("dimensions", "serieslength"):
                if not re.fullmatch(r"-?\d{1,18}", first):
                    raise LineError(line, f"@{keyword} must be a whole number, not {show(first)}")
                self.sizes[keyword] = max(int(first), 0)  # Writers put -1 or 0 for "unknown".
            if keyword == "classlabel":
                self.classes = {class_key(word) for word in rest}
        if "classlabel" not in self.flags and "targetlabel" not in self.flags:
            last = entries[-1][0] if entries else 1
            raise LineError(last, "the header needs @classLabel or @targetLabel, true or false")


def read_ts(lines: list[Line]) -> Iterator[Record]:
    """Yield the series of a .ts file, checking each against the header."""
    entries, data = split_at_data(lines)
    header = _Header(entries)
    channels = 1 if header.flags.get("univariate") else header.sizes.get("dimensions")
    length = header.sizes.get("serieslength")
    for line, text in data:
        text = unquote(text).rstrip(":,; \t")
        if not text or text[0] in "#%":
            continue
        text, label = _split_label(text, line, header)
        if header.flags.get("timestamps"):
            series = _stamped_channels(text, line)
        else:
            series = [parse_numbers(part.rstrip(", ").split(","), line) for part in text.split(":")]

        channels = channels or len(series)
        if len(series) != channels:
            raise LineError(line, f"expected {channels} channel(s), but found {len(series)}")
        length = length or len(series[0])
        # Stamped series of equal length may still skip different positions.
        if header.flags.get("equallength") and not header.flags.get("timestamps"):
            for count in map(len, series):
                if count != length:
                    raise LineError(line, f"expected {length} values (@equalLength), but found {count}")
        yield Record(line, padded(series), label)


def _split_label(text: str, line: int, header: _Header) -> tuple[str, str | float | None]:
    if not (header.flags.get("classlabel") or header.flags.get("targetlabel")):
        return text, None
    text, colon, label = text.rpartition(":")
    if not colon or "," in label:
        raise LineError(line, "the label is missing; it belongs after the last colon")
    if header.flags.get("targetlabel"):
        return text, parse_target(unquote(label), line)
    return text, parse_class(unquote(label), line, header.classes)


def _stamped_channels(text: str, line: int) -> list[np.ndarray]:
    """Line up the channels' (time, value) readings on one axis of time."""
    channels = []
    for part in _COLON_OUTSIDE_READING.split(text):
        stray = _READING.sub("", part).strip(", \t")
        if stray or not (readings := _READING.findall(part)):
            raise LineError(line, f"expected (time,value) pairs, but found {show(stray)}")
        times = np.array([_parse_time(unquote(stamp), line) for stamp, _ in readings])
        if len(np.unique(times)) < len(times):
            raise LineError(line, "a channel has two readings with the same time stamp")
        channels.append((times, parse_numbers([value for _, value in readings], line)))

    axis = np.unique(np.concatenate([times for times, _ in channels]))
    if is_number(readings[0][0]):
        axis = _with_skipped_positions(axis, line)
    series = np.full((len(channels), len(axis)), np.nan)
    for row, (times, values) in zip(series, channels, strict=True):
        row[np.searchsorted(axis, times)] = values
    return list(series)


def _parse_time(stamp: str, line: int) -> float:
    if is_number(stamp):
        return float(parse_numbers([stamp], line)[0])
    try:
        time = datetime.fromisoformat(stamp)
    except ValueError:
        raise LineError(line, f"the time stamp {show(stamp)} is not a number or an ISO 8601 date") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _with_skipped_positions(axis: np.ndarray, line: int) -> np.ndarray:
    """Whole-number stamps are positions on a regular grid, of which a sparse series lists only some."""
    if len(axis) == 1 or (axis % 1).any() or np.abs(axis).max() >= 2**53:
        return axis
    positions = axis.astype(np.int64)
    step = np.gcd.reduce(np.diff(positions))
    count = (positions[-1] - positions[0]) // step + 1
    if count > _MOST_POSITIONS_PER_READING * len(axis):
        raise LineError(line, f"{len(axis)} time stamps span {count} positions; resample the series")
    return positions[0] + step * np.arange(count)
