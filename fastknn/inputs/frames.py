"""What pandas' and polars' frames say about their columns. Neither library is imported."""

from collections.abc import Iterator
from typing import Any

Frame = Any  # a DataFrame of either library
Names = tuple[str, ...]


def is_frame(values: object) -> bool:
    kind = type(values)
    return hasattr(kind, "columns") and hasattr(kind, "to_numpy")


def kinds(frame: Frame) -> set[str]:
    """NumPy's letter for each type among the columns, or "O" for a type that is none of its numbers."""
    return {_polars_kind(dtype) if hasattr(dtype, "is_float") else dtype.kind for dtype in set(frame.dtypes)}


def _polars_kind(dtype: Any) -> str:
    return "f" if dtype.is_float() else "i" if dtype.is_integer() and not _is_128_bits(dtype) else "O"


def _is_128_bits(dtype: object) -> bool:
    """polars cannot give such integers to NumPy."""
    return str(dtype) in ("Int128", "UInt128")


def columns(frame: Frame) -> Iterator[tuple[object, Any]]:
    """Each column, after its label."""
    if hasattr(frame, "items"):
        return frame.items()
    return ((column.name, column.to_list() if _is_128_bits(column.dtype) else column) for column in frame)


def column_names(values: Any, name: str) -> Names | None:
    """The names of a table's columns, if all are text. A list of rows has those that its rows share."""
    if isinstance(values, list | tuple):
        if not values or not hasattr(values[0], "iloc") or is_frame(values[0]):
            return None
        first, *others = (text_labels(row.index) if hasattr(row, "iloc") else None for row in values)
        for number, names in enumerate(others, 1):
            check_same(names, first, f"row {number} of {name}", "row 0")
        return first
    return text_labels(values.columns if is_frame(values) else getattr(values, "column_names", ()))


def text_labels(labels: Any) -> Names | None:
    names = tuple(labels.tolist() if hasattr(labels, "tolist") else labels)
    return names if names and all(isinstance(label, str) for label in names) else None


def check_same(given: Names | None, known: Names | None, name: str, against: str = "the data") -> None:
    """Refuse columns that are named differently. Without names on both sides, position decides."""
    if given is None or known is None or given == known:
        return
    if sorted(given) == sorted(known):
        fault = f"has its columns in the order {_listed(given)}, but {against} has {_listed(known)}"
    else:
        extra, lacking = set(given) - set(known), set(known) - set(given)
        fault = f"has the columns {_listed(given, extra)}, but {against} has {_listed(known, lacking)}"
    raise ValueError(f"{name} {fault}; select the same columns in the same order, or pass an array")


def check_order(values: object, known: Names | None, name: str, against: str = "the data") -> None:
    """`check_same` for a frame of series, whose lengths are free: only the names that both have count."""
    if known and is_frame(values) and (given := column_names(values, name)):
        shared = set(given) & set(known)
        orders = (tuple(dict.fromkeys(filter(shared.__contains__, names))) for names in (given, known))
        check_same(next(orders), next(orders), name, against)


def _listed(names: Names, differing: set[str] | None = None) -> str:
    """The names, or of many only the first few that differ."""
    shown = names if len(names) <= 8 else [name for name in names if not differing or name in differing][:8]
    return f"({', '.join(map(repr, shown))}{', ...' * (len(shown) < len(names))})"
