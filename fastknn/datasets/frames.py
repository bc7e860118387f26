"""Frames as tables: polars' columns, pandas' index, and sktime's two layouts."""

import sys
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from . import names as vocabulary
from .dataset import Dataset, Request, finish, listed, padded
from .layouts import read_table
from .names import key
from .parsing import LABEL_NAMES
from .roles import assign
from .table import Table

if TYPE_CHECKING:
    import polars as pl


def read_frame(frame: object, request: Request, missing: str) -> Dataset:
    """The series of a pandas or polars frame."""
    polars = sys.modules.get("polars")
    if polars and isinstance(frame, polars.DataFrame):
        frame = _from_polars(frame)
    if not isinstance(frame, pd.DataFrame):
        hint = "; call its collect() first" if hasattr(frame, "collect") else ""
        raise TypeError(f"frame must be a pandas or polars DataFrame, not {type(frame).__name__}{hint}")
    if frame.empty:
        raise ValueError(f"frame holds no series; its shape is {frame.shape}")
    levels = _index_levels(frame)
    table = Table([*levels, *map(str, frame.columns)], _with_levels(frame, list(levels.values())))
    first_row = table.frame.head(1).to_numpy(object)[0]
    if nested := [column for column, cell in enumerate(first_row) if pd.api.types.is_list_like(cell)]:
        return _nested(table, nested, request, missing)
    if request.time is not None or not _is_series_then_time(list(levels), request):
        return read_table(table, request, missing)

    *ids, time = levels
    dataset = read_table(table, request._replace(id=request.id or ids, time=time), missing)
    return dataset if dataset.y is not None or request.id else _in_frame_order(dataset, frame.index)


def _from_polars(frame: "pl.DataFrame") -> pd.DataFrame:
    """`to_pandas` would need pyarrow. NumPy has no integers beyond 64 bits, or with gaps."""
    columns = {}
    for column in frame.get_columns():
        odd_integers = column.dtype.is_integer() and (column.null_count() or "128" in str(column.dtype))
        by_cell = odd_integers or column.dtype.is_nested()
        columns[column.name] = pd.Series(column.to_list(), dtype=object) if by_cell else column.to_numpy()
    return pd.DataFrame(columns)


def _index_levels(frame: pd.DataFrame) -> dict[str, pd.Index]:
    """The levels that count as columns, by name. A single unnamed level counts only if it holds times."""
    index, levels = frame.index, {}
    taken = {key(name) for name in frame.columns}
    for level, name in enumerate(index.names):
        if name is None and index.nlevels > 1:
            name = f"level_{level}"
        elif name is None and isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
            name = "time"
        if name is not None and key(name) not in taken:
            levels[str(name)] = index.get_level_values(level)
    return levels


def _with_levels(frame: pd.DataFrame, levels: list[pd.Index]) -> pd.DataFrame:
    parts = [*(pd.Series(level) for level in levels), frame.reset_index(drop=True)]
    return pd.concat(parts, axis=1, ignore_index=True)


def _is_series_then_time(levels: list[str], request: Request) -> bool:
    """Whether the index may be sktime's, which it is unless its names or the arguments say otherwise."""
    if len(levels) < 2:
        return False
    *ids, time = levels
    labels = {*LABEL_NAMES, key(request.labels)}
    named_ids = map(key, listed(request.id))
    if key(time) in {*labels, *named_ids} or any(map(vocabulary.is_time, ids)):
        return False
    is_time = vocabulary.is_time(time) or not vocabulary.is_known(time)
    return is_time and not labels.intersection(map(key, ids))


def _in_frame_order(dataset: Dataset, index: pd.MultiIndex) -> Dataset:
    """sktime keeps y apart, in the order of the frame's series. Scattered rows have no such order."""
    appearance, ids = index.droplevel(-1).factorize()
    if (np.diff(appearance) < 0).any():
        return dataset
    assert dataset.ids is not None
    order = pd.Index(dataset.ids.tolist()).get_indexer(ids.tolist())
    X = dataset.X[order] if isinstance(dataset.X, np.ndarray) else [dataset.X[i] for i in order]
    return dataset._replace(X=X, ids=dataset.ids[order])


def _nested(table: Table, nested: list[int], request: Request, missing: str) -> Dataset:
    """A series to a row, with a whole channel in each cell of the `nested` columns."""
    if request.time is not None:
        raise table.error("time does not apply to a frame with a series in each cell; leave it out")
    channels = request.channels or [table.names[column] for column in nested]
    roles = assign(table, request._replace(time="none", channels=channels))
    columns = roles.columns
    cells = table.frame.iloc[:, columns].to_numpy(object)
    series = []
    for row, parts in enumerate(cells):
        samples = [_cell(table, cell, row, column) for cell, column in zip(parts, columns, strict=True)]
        series.append(padded(samples))
    y = None
    if isinstance(roles.label, int):
        y = table.labels(roles.label, np.arange(len(table)), table.keys(roles.label, "label"))
    return Dataset(finish(series, missing, table.error), y, channels=[table.names[i] for i in columns])


def _cell(table: Table, cell: object, row: int, column: int) -> np.ndarray:
    if np.ndim(np.asarray(cell, object)) != 1:
        raise table.error(f"{table.describe(column)} must hold a series of one dimension in each cell", row)
    samples = cell.sort_index(kind="stable") if isinstance(cell, pd.Series) else pd.Series(cell)
    if samples.dtype == np.float64 and not np.isinf(values := samples.to_numpy()).any():
        return values
    try:
        return Table([table.names[column]], samples.to_frame()).numbers([0])[:, 0]
    except ValueError:
        cause = f"{table.describe(column)} holds something other than finite numbers that fit in float64"
        raise table.error(cause, row) from None
