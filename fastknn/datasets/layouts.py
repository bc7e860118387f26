"""Gathering a table's cells into series, once its columns have their roles."""

import numpy as np
import pandas as pd

from .dataset import Dataset, Request, Series, finish
from .parsing import as_labels, is_decoded, is_number
from .roles import Roles, assign
from .table import Coded, Table

_FOOTER_NAMES = ("total", "totals", "grand total", "sum", "mean", "average")
# Skipped times become gaps. Beyond a million samples, this cap keeps memory in proportion to the table.
_MOST_SAMPLES_PER_ROW = 20
# The fraction of a step by which a time may miss the grid, having been rounded when it was written.
_GRID_TOLERANCE = 0.05


def read_table(table: Table, request: Request, missing: str) -> Dataset:
    """The series of a table of any layout."""
    roles = assign(table, request)
    if not roles.channels or not roles.channels[0]:
        raise table.error("no column is left for the samples; a table needs columns of numbers")
    return {"wide": _wide, "long": _long, "columns": _columns}[roles.layout](table, roles, missing)


def _wide(table: Table, roles: Roles, missing: str) -> Dataset:
    values = table.numbers(roles.columns)
    y = None
    if isinstance(roles.label, int):
        keys = table.keys(roles.label, "label")
        _refuse_footer(table, keys, "label")
        y = table.labels(roles.label, np.arange(len(table)), keys)
    if roles.ids is not None:
        _refuse_footer(table, roles.ids, "id")
    series = np.array(values, order="C").reshape(len(table), len(roles.channels), -1)
    return Dataset(finish(series, missing, table.error), y)


def _refuse_footer(table: Table, keys: Coded, role: str) -> None:
    if not table.is_file or keys.values.dtype.kind != "U":
        return
    *others, last = keys.values[keys.codes].tolist()
    odd_word = role == "label" and len(others) > 2 and not is_number(last) and all(map(is_number, others))
    if odd_word or (others and last.lower() in _FOOTER_NAMES and last not in others):
        cause = f"{last!r} looks like a footer; remove it, or move it up if it is a series"
        raise table.error(cause, len(others))


def _columns(table: Table, roles: Roles, missing: str) -> Dataset:
    """Each column is a series. They share the times, as the channels of one series do."""
    names = [table.names[column] for column in roles.columns]
    (series,), _ = _gather(table, roles, Coded.alike(len(table)))
    places = [table.describe(column) for column in roles.columns]
    X = finish(series[:, None], missing, lambda cause, i: table.error(f"{cause} ({places[i]})"))
    if roles.label and not is_decoded("".join(names)):
        raise table.error("the header cannot be decoded; give the file's encoding=, such as 'cp1252'")
    return Dataset(X, as_labels(names) if roles.label else None)


def _long(table: Table, roles: Roles, missing: str) -> Dataset:
    ids = roles.ids
    assert ids is not None
    series, rows = _gather(table, roles, ids)
    y = None
    if isinstance(roles.label, int):
        keys = table.keys(roles.label, "label")
        y = table.labels(roles.label, rows, keys)
        changed = keys.codes != keys.codes[rows][ids.codes]
        if changed.any():  # Two spellings, such as 1 and 1.0, may still be one label.
            each = table.labels(roles.label, np.arange(len(table)), keys)
            changed = each != each[rows][ids.codes]
        if changed.any():
            row = int(changed.argmax())
            i = ids.codes[row]
            raise table.error(
                f"series {ids.values.item(i)!r} is labelled both {each.item(rows[i])!r} and"
                f" {each.item(row)!r}; give each stretch its own id, or list the labels' column in id=",
                row,
            )
    X = finish(series, missing, lambda cause, i: table.error(f"{cause} (id {ids.values.item(i)!r})", rows[i]))
    return Dataset(X, y, ids.values, [table.names[column] for column in roles.columns])


def _gather(table: Table, roles: Roles, ids: Coded) -> tuple[Series, np.ndarray]:
    """The series, each of shape (channels, length) and in time order, and the first row of each."""
    times = np.arange(len(table)) if roles.time is None else table.times(roles.time)
    order = _sorting_order(ids.codes, times)
    lengths = np.bincount(ids.codes)
    starts = lengths.cumsum() - lengths
    values = table.numbers(roles.columns).T
    if order is not None:
        times, values = times.take(order), values.take(order, axis=1)
    rows = np.arange(len(table)) if order is None else order
    steps = None
    if roles.time is not None:
        continues = np.ones(len(table), bool)
        continues[starts] = False
        intervals = np.diff(times)[continues[1:]]
        if not intervals.all():
            at = np.flatnonzero(continues)[intervals.argmin()]
            raise _repeated_time(table, roles, int(max(rows[at - 1 : at + 1])))
        steps = _steps(times, intervals, continues, lengths)

    if steps is not None:
        if steps.sum() > max(_MOST_SAMPLES_PER_ROW * len(table), 10**6):
            raise table.error(
                f"the times skip {int(steps.max()) - 1} steps before this row, too many to hold as gaps;"
                " split the series there, or sort the rows by time and pass time='rows'",
                int(rows[steps.argmax()]),
            )
        steps = steps.astype(np.intp)
        lengths = np.add.reduceat(steps, starts)
        values, readings = np.full((len(values), lengths.sum()), np.nan), values
        values[:, steps.cumsum() - 1] = readings
    if (lengths == lengths[0]).all():
        return values.reshape(len(values), len(lengths), -1).swapaxes(0, 1).copy(), rows[starts]
    return [part.copy() for part in np.split(values, lengths.cumsum()[:-1], axis=1)], rows[starts]


def _sorting_order(ids: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    """The rows by id and then time, or None if they are so. One key sorts far faster than `np.lexsort`."""
    same = ids[1:] == ids[:-1]
    if ((ids[1:] > ids[:-1]) | (same & (times[1:] >= times[:-1]))).all():
        return None
    rows, series = len(ids), int(ids.max()) + 1
    if times.dtype.kind == "f" or (int(times.max()) - int(times.min()) + 1) * series >= 2**63:
        times = pd.factorize(times, sort=True)[0]
    keys = times - times.min()
    span, bits = int(keys.max()) + 1, rows.bit_length()
    keys += ids * span
    if (span * series) << bits >= 2**63:
        return keys.argsort()
    keys <<= bits  # The row number fits in the key, and sorting is faster than argsort.
    keys += np.arange(rows)
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def _steps(
    times: np.ndarray, intervals: np.ndarray, continues: np.ndarray, lengths: np.ndarray
) -> np.ndarray | None:
    """How many samples each sorted row lies after the one before, or None if no series skips a time.

    The axis is the grid of the shortest interval, or failing that the times that the series share.
    It counts only if at least half of the intervals are one step of it. Otherwise times only order the rows.
    `continues` marks the rows that are not first in their series, and `intervals` leads up to each of those.
    """
    if not len(intervals) or intervals.max() < 1.5 * intervals.min():
        return None
    alike = len(lengths) > 1 and (lengths == lengths[0]).all()
    if alike and (times.reshape(len(lengths), -1) == times[: lengths[0]]).all():
        return None
    single = intervals[intervals < 1.5 * intervals.min()]
    ratios = intervals / single.mean()
    counts = np.rint(ratios)
    if (np.abs(ratios - counts) > _GRID_TOLERANCE * counts).any() or 2 * len(single) < len(intervals):
        _, ranks, readings = np.unique(times, return_inverse=True, return_counts=True)
        if 2 * (readings == 1).sum() >= len(times):  # The series do not share their times.
            return None
        counts = np.diff(ranks, prepend=0)[continues]
    if 2 * (counts == 1).sum() < len(counts):
        return None
    steps = np.ones(len(times))
    steps[continues] = counts
    return steps


def _repeated_time(table: Table, roles: Roles, row: int) -> ValueError:
    assert roles.time is not None
    time = table.column(roles.time).iloc[row]
    if roles.ids is None:
        cause = f"the time {time} repeats; pass id=NAME for the column that tells series apart"
        return table.error(cause, row)
    name = roles.ids.values.item(roles.ids.codes[row])
    return table.error(
        f"series {name!r} has two rows at time {time}; remove one, or list in id= all the columns that"
        " identify a series",
        row,
    )
