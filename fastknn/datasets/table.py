"""Named columns, from a frame or a file, and their values as numbers, keys, times or labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype

from .parsing import is_number, show

_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


class Coded(NamedTuple):
    """A column as its distinct values, and each row's place among them."""

    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def alike(cls, rows: int) -> "Coded":
        return cls(np.zeros(rows, np.intp), np.zeros(1, int))


class Table:
    """The columns of a frame. Columns and rows are given by position."""

    has_header = True
    is_file = False

    def __init__(self, names: list[str], frame: pd.DataFrame) -> None:
        self.names = names
        self.frame = frame

    def __len__(self) -> int:
        return len(self.frame)

    def error(self, cause: str, row: int | None = None) -> ValueError:
        """An error about a row, or else about the header."""
        return ValueError(f"frame: {cause}" if row is None else f"frame, row {row}: {cause}")

    def describe(self, column: int) -> str:
        return f"column {show(self.names[column])}"

    def column(self, column: int) -> pd.Series:
        return self.frame.iloc[:, column]

    def is_text(self, column: int) -> bool:
        """Whether a column holds no number at all, so that it cannot be a damaged column of samples."""
        cells = self.column(column)
        if cells.dtype.kind in "iuf" or (cells.dtype.kind == "b" and not self.is_file):
            return False
        if cells.dtype.kind in "mM":
            return True
        values = cells.dropna().unique()
        return len(values) > 0 and not any(is_number(str(value)) for value in values)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Some columns as float64 of shape (rows, columns), with NaN for a gap. It may be a view."""
        block = self.frame.take(list(columns), axis=1)
        for column, dtype in zip(columns, block.dtypes, strict=True):
            if dtype.kind != "f":
                self._check_exact_in_float64(column)
        if any(dtype.kind == "O" for dtype in block.dtypes):
            block = block.astype(object).where(block.notna(), np.nan)
        values = block.to_numpy(np.float64, na_value=np.nan)
        if np.isinf(values).any():
            row, at = np.argwhere(np.isinf(values))[0]
            raise self.error(f"{self.describe(columns[at])} is infinite", row)
        return values

    def _check_exact_in_float64(self, column: int) -> None:
        cells = self.column(column).dropna()
        kind = infer_dtype(cells.astype(object) if cells.dtype.kind == "O" else cells)
        if kind not in _NUMBER_TYPES:
            raise self.error(
                f"{self.describe(column)} holds {kind} values, not numbers; convert it, or name the columns"
                " of samples with channels="
            )
        if "integer" in kind and len(cells) and (cells.max() > 2**53 or cells.min() < -(2**53)):
            raise self.error(
                f"{self.describe(column)} holds integers beyond 2**53, which float64 would round;"
                " subtract an origin from it"
            )

    def keys(self, column: int, role: str) -> Coded:
        """A column of ids or labels, none of them missing. The values are in increasing order."""
        cells = self.column(column)
        codes, distinct = pd.factorize(cells)
        if (codes < 0).any():
            raise self.error(f"the {role} is missing in {self.describe(column)}", int(codes.argmin()))
        items = distinct.tolist()
        if len({isinstance(item, str) for item in items}) > 1:
            raise self.error(f"{self.describe(column)} mixes text and numbers; convert it to one of them")
        values = np.asarray(items if isinstance(items[0], str) else pd.Series(items))
        values, places = np.unique(values, return_inverse=True)
        return Coded(places[codes], values)

    def labels(self, column: int, rows: np.ndarray, keys: Coded) -> np.ndarray:
        """The labels at some rows, given the column's `keys`."""
        return keys.values[keys.codes[rows]]

    def times(self, column: int) -> np.ndarray:
        """A column of times as int64 or float64, on any scale."""
        cells = self.column(column)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = pd.Series(np.asarray(cells))
        if cells.dtype == object:
            cells = cells.infer_objects()
        if (missing := cells.isna().to_numpy()).any():
            raise self.error(f"the time is missing in {self.describe(column)}", int(missing.argmax()))
        if isinstance(cells.dtype, pd.PeriodDtype):
            return cells.array.asi8
        if not is_numeric_dtype(cells) or is_complex_dtype(cells):
            return self._parse_times(cells, column)
        if cells.dtype.kind == "f":
            return self.numbers([column])[:, 0]
        if cells.max() >= 2**63:
            cells = cells - cells.min()
        return _packed_dates(cells.to_numpy(np.int64))

    def _parse_times(self, cells: pd.Series, column: int) -> np.ndarray:
        if cells.dtype.kind == "m":
            return pd.TimedeltaIndex(cells).asi8
        if cells.dtype.kind == "M":
            return pd.DatetimeIndex(cells).asi8
        cells = cells.astype(str).str.strip()
        if is_number(cells.iloc[0]):
            times = pd.to_numeric(cells, errors="coerce")
        elif ":" in cells.iloc[0][:3]:
            times = pd.to_timedelta(cells, errors="coerce")
        else:
            times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce", cache=False)
        if (bad := times.isna().to_numpy()).any():
            row = int(bad.argmax())
            raise self.error(
                f"the time {show(cells.iloc[row])} in {self.describe(column)} cannot be read; write all"
                " times as numbers, or all as in ISO 8601: 2024-01-31, 2024-01-31 13:45:00 or 13:45:00",
                row,
            )
        return times.to_numpy() if is_numeric_dtype(times) else self._parse_times(times, column)


def _packed_dates(times: np.ndarray) -> np.ndarray:
    """Integers as dates if all are such as 20240131, since a month's end would otherwise look like a gap."""
    if times.min() < 1900_01_01 or times.max() > 2100_12_31:
        return times
    codes, distinct = pd.factorize(times)
    dates = pd.DatetimeIndex(pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce"))
    return times if dates.hasnans else dates.asi8[codes]
