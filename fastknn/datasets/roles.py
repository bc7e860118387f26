"""The one rule that says which columns of a table are its ids, times, labels and samples.

A column has the role that the caller names it for. Any other role is filled only where the header leaves no
doubt. Otherwise the error shows the columns, and the arguments that would settle it.
"""

import re
from collections.abc import Callable
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from . import names as vocabulary
from .dataset import Name, Request, listed
from .names import OUTCOME_NAMES, ROW_NUMBER_NAMES, Run, key
from .parsing import LABEL_NAMES, class_key, is_decoded, is_number
from .table import Coded, Table

_MOST_SHOWN = 12
_MOST_KEY_COLUMNS = 8  # How many of the first columns may hold ids and times under unknown names.


class Roles(NamedTuple):
    """How to read a table: a series to a row (wide), a row to each time (long), or a series to a column."""

    layout: Literal["wide", "long", "columns"]
    ids: Coded | None
    time: int | None  # Outside a wide table, None means that the rows are in time order.
    label: int | Literal["header"] | None
    channels: list[list[int]]  # The columns of each channel. Only a wide table has more than one to each.

    @property
    def columns(self) -> list[int]:
        """Those of all the channels."""
        return [column for channel in self.channels for column in channel]


def assign(table: Table, request: Request) -> Roles:
    """Give the columns their roles, or raise an error that says what to pass."""
    return _Assignment(table, request).roles()


class _Assignment:
    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request, self.names = table, request, table.names
        self.keys = [key(name) for name in table.names] if table.has_header else []
        self.positions: dict[str, list[int]] = {}
        for column, word in enumerate(self.keys):
            self.positions.setdefault(word, []).append(column)

        self.id = [self._find(name, "id") for name in listed(request.id) if not self._is_word(name, "none")]
        timeless = request.time is None or self._is_word(request.time, "none", "rows")
        self.time = None if timeless else self._find(request.time, "time")
        self.channels = self._named_channels()
        self.channel_columns = [column for group in self.channels for column in group]
        self.label = self._named_label()
        taken = [column for column in (*self.id, self.time, *self.channel_columns) if column is not None]
        if self.label is not None and self.label not in self.id:  # An id may serve as the label.
            taken.append(self.label)
        if len(set(taken)) < len(taken):
            twice = int(np.bincount(taken).argmax())
            raise table.error(f"{table.describe(twice)} is named twice among id, time, labels and channels")
        self.taken: set[int | None] = set(taken)
        self.free = [column for column in range(len(self.names)) if column not in self.taken]
        self.runs = vocabulary.find_runs(self.names, self.free) if table.has_header else []
        numbered = {column for run in self.runs for column in run.columns}
        self.unnumbered = [column for column in self.free if column not in numbered]

    def roles(self) -> Roles:
        if not self.table.has_header:
            return self._without_header()
        found_ids = [] if self.request.id is not None else self._called(vocabulary.is_id)
        if self.request.id is None and not found_ids and self.label is not None and self._has_times():
            found_ids = [self.label] if vocabulary.is_id(self.names[self.label]) else []
        ids = self._ids(self.id or found_ids)
        if not self._is_long(self.id or found_ids, ids):
            return self._wide(ids, found_ids)
        if self.request.id is None and not found_ids:
            return self._down_the_columns()
        if len(found_ids) > 1:
            raise self._doubt("several columns may hold the ids", *self._choices("id", found_ids, joint=True))
        self._take(*found_ids)
        return self._long(ids or Coded.alike(len(self.table)))

    # What the caller names.

    def _is_word(self, name: Name | None, *words: str) -> bool:
        """Whether an argument is one of its special words. A column of that name comes first."""
        return name in words and name not in self.positions

    def _find(self, name: Name | None, argument: str) -> int:
        if not self.table.has_header:
            raise self.table.error(f"no header names a column {name!r}, which was given as {argument}")
        found = self.positions.get(key(name), [])
        if len(found) > 1:
            found = [column for column in found if self.names[column] == str(name)] or found
        if len(found) == 1:
            return found[0]
        cause = "several columns are named" if found else "no header names a column"
        remedy = "" if is_decoded("".join(self.names)) else "; give the file's encoding=, such as 'cp1252'"
        raise self.table.error(f"{cause} {name!r}, which was given as {argument}; {self._shown()}{remedy}")

    def _named_channels(self) -> list[list[int]]:
        groups = []
        for name in listed(self.request.channels):
            first, dots, last = str(name).partition("..")
            if dots and key(name) not in self.positions:
                start, stop = self._find(first, "channels"), self._find(last, "channels")
                step = 1 if start <= stop else -1
                groups.append(list(range(start, stop + step, step)))
            else:
                groups.append([self._find(name, "channels")])
        return groups

    def _named_label(self) -> int | None:
        labels = self.request.labels
        if labels == "first":
            numbering = self.table.has_header and self.keys[0] in {"id", *ROW_NUMBER_NAMES}
            return int(numbering and len(self.names) > 1)
        if labels == "last":
            return len(self.names) - 1
        if labels in ("auto", "none") or self._is_word(labels, "header"):
            return None
        return self._find(labels, "labels")

    # What the header says.

    def _called(self, test: Callable[[str], bool]) -> list[int]:
        return [column for column in self.unnumbered if column not in self.taken and test(self.names[column])]

    def _row_numbers(self) -> list[int]:
        return self._called(lambda name: key(name) in ROW_NUMBER_NAMES)

    def _called_labels(self) -> list[int]:
        return self._called(lambda name: key(name) in LABEL_NAMES - {"y"})

    def _take(self, *columns: int | None) -> None:
        self.taken.update(columns)
        self.free = [column for column in self.free if column not in self.taken]

    def _ids(self, columns: list[int]) -> Coded | None:
        """The ids that some columns make together. A wide table needs none, so found ones may have gaps."""
        parts = [self.table.keys(column, "id") for column in columns if self._is_complete_id(column)]
        if len(parts) < 2:
            return parts[0] if parts else None
        codes = parts[0].codes
        for part in parts[1:]:
            _, rows, codes = np.unique(codes * len(part.values) + part.codes, True, True)
        values = zip(*(part.values[part.codes[rows]].tolist() for part in parts), strict=True)
        return Coded(codes, np.fromiter(values, object, len(rows)))

    def _is_complete_id(self, column: int) -> bool:
        return bool(self.id) or self._has_times() or not self.table.column(column).hasnans

    def _has_times(self) -> bool:
        if self.request.time is None:
            return bool(self._called(vocabulary.is_time))
        return not self._is_word(self.request.time, "none")

    def _label_by_name(self, ids: Coded | None = None) -> int | None:
        """The caller's label, or the one column called so. `ids` are those of a long table."""
        if self.request.labels != "auto":
            return self.label
        found = self._called_labels()
        if not found and not self._called(lambda name: key(name) == "x"):
            found = self._called(lambda name: key(name) == "y")
            found = [column for column in found if ids is None or self._is_constant(column, ids)]
        if len(found) > 1:
            raise self._unclear_labels(found)
        self._take(*found)
        return found[0] if found else None

    def _is_long(self, id_columns: list[int], ids: Coded | None) -> bool:
        """Whether time runs down the rows. If so, this settles its column."""
        if self.request.time is not None:
            return not self._is_word(self.request.time, "none")
        times = self._called(vocabulary.is_time)
        run = self.runs[0] if self.runs else None
        if self.channels:
            run = next(iter(vocabulary.find_runs(self.names, self.channel_columns)), None)
        counted = run is not None and run.counts_time
        dated = run is not None and all("date" in self.keys[column] for column in times)
        wide = "time='none' if each row is a series"
        if ids is not None and len(ids.values) < len(self.table):
            if len(times) == 1 and not (counted or dated):
                self.time = times[0]
                self._take(self.time)
                return True
            if run is not None and counted and (not times or (run.is_long and (dated or run.stem == "t"))):
                return False
            options = self._choices("time", times)
            raise self._doubt(
                f"{self.table.describe(id_columns[0])} repeats, so a series may take several rows",
                *(options or ["time=NAME for the column of times"]),
                "time='rows' if the rows are in time order",
                wide,
            )
        if ids is not None or not times:
            return False
        labelled = self.label is not None or len(self.free) - len(run.columns if run else ()) > len(times)
        if labelled and (counted or dated):
            return False
        time = f"time={self.names[times[0]]!r}"
        if self.label is not None or self._called_labels():
            raise self._doubt("no column is known to hold ids", f"id=NAME and {time} for a long table", wide)
        raise self._doubt(
            "the series seem to run down the columns",
            f"{time} to load each other column as a series",
            f"id=NAME and {time} if a column holds ids",
            f"id='none' and {time} for one series of several channels",
            wide,
        )

    # The layouts.

    def _without_header(self) -> Roles:
        if self.request.time == "rows":
            return self._down_the_columns()
        label = self._first_column_as_label() if self.request.labels == "auto" else self.label
        self._refuse_header_labels()
        return Roles("wide", None, None, label, [self.free])

    def _first_column_as_label(self) -> int:
        """As in the UCR archive. Differing fractions there suggest that the labels are last, or absent."""
        labels = map(str, self.table.keys(0, "label").values.tolist())
        values = [value.replace(",", ".") for value in labels if is_number(value)]
        if 2 * sum(isinstance(class_key(value), str) for value in values) > len(self.table):
            raise self.table.error(
                "the first column looks like samples, not labels; say where they are with labels='first',"
                " labels='last' or labels='none'",
                0,
            )
        self._take(0)
        return 0

    def _refuse_header_labels(self) -> None:
        if self._is_word(self.request.labels, "header"):
            raise self.table.error("labels='header' is only for series that run down named columns")

    def _wide(self, ids: Coded | None, found_ids: list[int]) -> Roles:
        self._refuse_header_labels()
        label = self._label_by_name()
        if label is None and self.request.labels == "auto":
            label = self._unnamed_wide_label(ids, found_ids)
        self._take(label, *found_ids, *self._row_numbers())
        if not self.channels:
            samples = self._samples()
            if not (self.runs or self.id or self.request.time):
                self._refuse_long_rows(label)
            return Roles("wide", ids, None, label, [samples])
        if min(map(len, self.channels)) == 1:
            return Roles("wide", ids, None, label, [self.channel_columns])
        if len(set(map(len, self.channels))) > 1:
            raise self.table.error("each range in channels is a channel, so they must have the same length")
        return Roles("wide", ids, None, label, self.channels)

    def _refuse_long_rows(self, label: int | None) -> None:
        """Where no name shows the layout, the values may still show a long table.

        Its ids repeat, and either the label is constant for each, or ids and times fill most of a grid.
        """
        rows, repeating = len(self.table), {}
        for column in self.free[:_MOST_KEY_COLUMNS]:
            codes, values = self.table.column(column).factorize(use_na_sentinel=False)
            if 2 <= len(values) <= rows / 2:
                repeating[column] = Coded(codes, np.asarray(values))
        suspects = []
        if label is not None and self.table.column(label).nunique() > 1:
            suspects = [column for column, ids in repeating.items() if self._is_constant(label, ids)]
        for (column, one), (_, other) in combinations(repeating.items(), 2):
            cells = one.codes * len(other.values) + other.codes
            if len(one.values) * len(other.values) <= 2 * rows and np.bincount(cells).max() == 1:
                suspects.append(column)
        if suspects:
            raise self._doubt(
                f"{self.table.describe(suspects[0])} repeats as ids do, so a series may take several rows",
                f"id={self.names[suspects[0]]!r} and time=NAME for a long table",
                "time='none' if each row is a series",
            )

    def _unnamed_wide_label(self, ids: Coded | None, found_ids: list[int]) -> int | None:
        """Where no column is called a label, only a first column that alone is no sample can be one."""
        others = self._called(lambda name: key(name) not in ROW_NUMBER_NAMES and not vocabulary.is_time(name))
        settled = bool(self.runs or self.channels)
        if not settled:
            others = [c for c in others if vocabulary.is_known(self.names[c]) or self.table.is_text(c)]
        candidates = [column for column in others if column not in found_ids]
        if self.table.is_file and 0 in self.free:
            repeats = ids is not None and len(ids.values) < len(self.table)
            if others == [0] and not candidates:  # Only a column of ids, which may be the classes.
                if repeats == self.keys[0].endswith("id"):  # Such as a repeated "id", or a unique "name".
                    raise self._unclear_labels([0])
                candidates = [0] if repeats else []
            if others == candidates == [0]:
                return self._first_column_as_label()
            if not others and (vocabulary.is_placeholder(self.names[0]) or self._is_text_in_a_run(0)):
                return self._first_column_as_label()
        if len(candidates) == 1 and self.keys[candidates[0]] in OUTCOME_NAMES:
            return candidates[0]
        starts_with_sample = 0 in self.free and 0 not in self.unnumbered
        if not candidates and (not self.table.is_file or (settled and not starts_with_sample)):
            return None
        raise self._unclear_labels([c for c in candidates if settled or self.table.is_text(c)])

    def _is_text_in_a_run(self, column: int) -> bool:
        return column not in self.unnumbered and self.table.is_text(column)

    def _samples(self) -> list[int]:
        """The run of numbered columns, or without one every column of numbers."""
        runs = [Run(stem, sorted(set(columns) & set(self.free))) for stem, columns in self.runs]
        others = self._called(lambda _: True)
        if not runs:
            samples = [c for c in others if not self._is_wordy(c) and self.keys[c] not in LABEL_NAMES - {"y"}]
            if known := [column for column in samples if vocabulary.is_known(self.names[column])]:
                rest = [column for column in samples if column not in known]
                raise self._unclear_samples(known[0], rest, samples)
            return samples
        if len(runs) > 1:
            ranges = [self._span(run.columns) for run in runs[:_MOST_SHOWN]]
            options = [f"channels={ranges[0]!r}"]
            if all(isinstance(span, str) for span in ranges) and len({len(run.columns) for run in runs}) == 1:
                options.append(f"channels={ranges!r} for a channel from each")
            raise self._doubt("there are several runs of numbered columns", *options)
        for column in others:
            if not (vocabulary.is_known(self.names[column]) or self.table.is_text(column)):
                raise self._unclear_samples(column, runs[0].columns, sorted([*runs[0].columns, column]))
        return self._in_order(runs[0])

    def _is_wordy(self, column: int) -> bool:
        """Whether a column is text that cannot be samples with a unit, such as ``5 kg``."""
        if not self.table.is_text(column):
            return False
        first = str(self.table.column(column).dropna().iloc[0])
        return vocabulary.is_known(self.names[column]) or not re.match(r"\W*\d", first)

    def _in_order(self, run: Run) -> list[int]:
        """Order ``t1, t10, t2`` by number. Columns that count down stay so, as lags or wavenumbers do."""
        columns = run.columns
        found = [re.fullmatch(r"([^\d-]*)(-?\d+\.?\d*)(\D*)", self.keys[column]) for column in columns]
        parts = [match for match in found if match]
        if len(parts) < len(columns) or len({(match[1], match[3]) for match in parts}) > 1:
            return columns
        numbers = np.array([float(match[2]) for match in parts])
        descents = int((np.diff(numbers) < 0).sum())
        if descents == 0 or len(set(numbers)) < len(numbers):
            return columns
        ordered = [columns[i] for i in numbers.argsort()]
        if descents == len(columns) - 1:
            return ordered if run.counts_time and numbers[-1] in (0, 1) else columns
        # Hours may run 22, 23, 0, 1, and a hyphen may be no minus sign.
        if (descents == 1 and numbers[-1] < numbers[0]) or (run.stem and numbers.min() < 0):
            options = (f"channels={self._span(order)!r}" for order in (columns, ordered))
            raise self._doubt("the numbered columns' order is unclear", *options)
        return ordered

    def _long(self, ids: Coded) -> Roles:
        self._refuse_header_labels()
        label = self._label_by_name(ids)
        self._take(*self._row_numbers())
        constant = [column for column in self.free if self._is_constant(column, ids)]
        if label is None and self.request.labels == "auto":
            candidates = [c for c in self.free if c in constant or self.keys[c] in OUTCOME_NAMES]
            if len(candidates) == 1 and self.keys[candidates[0]] in OUTCOME_NAMES:
                label = candidates[0]
                self._take(label)
            elif candidates and (len(self.free) > 1 or self.channels):
                raise self._unclear_labels(candidates)
        channels = self.channel_columns or self._channels(constant)
        return Roles("long", ids, self.time, label, [[column] for column in channels])

    def _channels(self, constant: list[int]) -> list[int]:
        """The columns that vary within a series. Leaving one out takes two signs that it is no channel."""
        channels: list[int] = []
        unclear: list[int] = []
        for column in self.free:
            known = vocabulary.is_known(self.names[column])
            signs = known + (column in constant) + self.table.is_text(column)
            if signs < 2:
                (unclear if signs else channels).append(column)
        if unclear and (channels or len(unclear) > 1):
            raise self._unclear_samples(unclear[0], channels, sorted(channels + unclear), "a channel")
        return channels or unclear

    def _is_constant(self, column: int, ids: Coded) -> bool:
        """Whether a column has one value throughout each series, though some series has several rows."""
        cells = self.table.column(column)
        if len(ids.values) == len(cells):
            return False
        for rows in (slice(4096), slice(None)):  # The first rows settle most columns.
            part = cells.iloc[rows]
            values = part.to_numpy() if part.dtype == np.float64 else part.factorize()[0]
            each = np.empty(len(ids.values), values.dtype)
            each[ids.codes[rows]] = values
            if not np.array_equal(each[ids.codes[rows]], values, equal_nan=True):
                return False
        return True

    def _down_the_columns(self) -> Roles:
        labels = self._called_labels()
        if self.label is not None or (labels and not self.channels):
            raise self._doubt(
                "no column is known to hold ids", "id=NAME for their column", "id='none' for a single series"
            )
        if self.table.has_header:
            self._take(*self._row_numbers())
        else:
            self._refuse_header_labels()
        columns = self.channel_columns or self.free
        by_header = self._is_word(self.request.labels, "header")
        return Roles("columns", None, self.time, "header" if by_header else None, [[c] for c in columns])

    # Errors.

    def _shown(self) -> str:
        shown = [repr(name[:40]) for name in self.names]
        if len(shown) > _MOST_SHOWN:
            shown[_MOST_SHOWN - 4 : -4] = ["..."]
        return f"the columns are {', '.join(shown)}"

    def _choices(self, argument: str, columns: list[int], joint: bool = False) -> list[str]:
        names = [self.names[column] for column in columns[:_MOST_SHOWN]]
        return [f"{argument}={name!r}" for name in names] + [f"{argument}={names!r}"] * joint

    def _span(self, columns: list[int]) -> str | list[str]:
        """The shortest value of `channels` that names these columns."""
        if len(columns) > 1 and columns == list(range(columns[0], columns[-1] + 1)):
            return f"{self.names[columns[0]]}..{self.names[columns[-1]]}"
        names = [self.names[column] for column in columns]
        return names if len(names) <= _MOST_SHOWN else [*names[:3], "...", names[-1]]

    def _unclear_labels(self, candidates: list[int]) -> ValueError:
        options = self._choices("labels", candidates) or ["labels=NAME"]
        return self._doubt("the labels' column is unclear", *options, "labels='none'")

    def _unclear_samples(
        self, column: int, without: list[int], including: list[int], role: str = "a sample"
    ) -> ValueError:
        options = [f"channels={self._span(without)!r} to leave it out"] * bool(without)
        if not self.table.is_text(column):
            options.append(f"channels={self._span(including)!r} to keep it")
        cause = f"{self.table.describe(column)} may or may not be {role}"
        return self._doubt(cause, *(options or ["channels=NAMES"]))

    def _doubt(self, cause: str, *options: str) -> ValueError:
        return self.table.error(f"{cause}; {self._shown()}; pass {', or '.join(options)}")
