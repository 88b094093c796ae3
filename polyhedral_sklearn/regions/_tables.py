"""Writing cells into arrays, and into frames of the library that they came from."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timezone
from importlib import import_module
from typing import Any

import numpy as np

from .._core.arrays import Indices
from .._model.table import column_names, kind_of_cell

_EXACT = 2**53  # float64 holds every whole number up to this


def is_frame(X: Any) -> bool:
    return column_names(X) is not None


def _library(X: Any) -> str:
    if hasattr(type(X), "iloc"):
        return "pandas"
    return "pyarrow" if hasattr(type(X), "to_pylist") else "polars"


def in_order(X: Any, names: list[Any] | None) -> Any:
    """Return a frame with its columns in the order of `names`; anything else as is."""
    given = column_names(X)
    if names is None or given is None or given == names:
        return X
    if len(given) != len(names) or set(given) != set(names):
        raise ValueError(f"The model's columns are {names}, but the frame has {given}.")
    return X[names] if _library(X) == "pandas" else X.select(names)


def take(X: Any, rows: Indices) -> Any:
    """Return a copy of some rows."""
    return X.take(rows) if is_frame(X) and _library(X) != "polars" else X[rows]


def number_type(column: Any) -> Any:
    """Return the NumPy type of a column's numbers, or None if it has no such type."""
    name = str(column.dtype if hasattr(column, "dtype") else column.type).lower()
    name = re.sub(r"^float\b", "float32", name).replace("double", "float64")  # pyarrow
    found = re.match(r"(u?int|float)(8|16|32|64)", name)
    return np.dtype(found[0]) if found else None


def cells_of(column: Any) -> list[Any]:
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def declared_levels(column: Any) -> list[Any]:
    """Return the categories that a column's type lists, whether or not they occur."""
    dtype = getattr(column, "dtype", None)
    listed = hasattr(type(column), "iloc") or str(dtype).startswith("Enum")
    return list(getattr(dtype, "categories", ())) if listed else []


def dates_like(column: Any, moments: list[datetime | None]) -> list[Any]:
    """Return moments in UTC as dates of the kind that a column holds."""
    example = next((x for x in cells_of(column) if kind_of_cell(x)), None)
    if zone := getattr(example, "tzinfo", None):
        return [x and x.replace(tzinfo=timezone.utc).astimezone(zone) for x in moments]
    return [x and x.date() for x in moments] if type(example) is date else moments


def with_cells(X: Any, name: Any, cells: Mapping[int, Any], whole: bool) -> Any:
    """Return a frame with some cells of a column replaced; None is a missing one.

    The column keeps its type if that holds them. Integers stay so only if `whole`.
    """
    column = X[name]
    values, kind = cells_of(column), number_type(column)
    for row, cell in cells.items():
        values[row] = cell
    if kind is None:
        return _with_column(X, name, values, _wider_type(column, [*cells.values()]))
    new = np.array(list(cells.values()), np.float64)
    if kind.kind == "f":
        return _with_column(X, name, _with_nan(values, cells), None)
    nullable = not isinstance(getattr(column, "dtype", None), np.dtype)
    has_gaps, present = np.isnan(new).any(), new[~np.isnan(new)]
    exact = not (np.abs(np.asarray(column, np.float64)) > _EXACT).any()
    if (len(present) and not whole) or (has_gaps and not nullable and exact):
        return _with_column(X, name, _with_nan(values, cells), "float64")
    for row, cell in cells.items():
        values[row] = None if cell is None else int(cell)
    if has_gaps and not nullable:
        return _with_column(X, name, values, "object")
    fits = ((np.iinfo(kind).min <= present) & (present <= np.iinfo(kind).max)).all()
    return _with_column(X, name, values, None if fits else "int64")


def _with_nan(values: list[Any], cells: Mapping[int, Any]) -> list[Any]:
    return [np.nan if x is None and i in cells else x for i, x in enumerate(values)]


def _wider_type(column: Any, new: list[Any]) -> Any:
    """Return a type that also holds the new cells, or None if the column's own does."""
    dtype: Any = getattr(column, "dtype", None)
    known = declared_levels(column)
    added = list(dict.fromkeys(x for x in new if x is not None and x not in known))
    if known and added:
        if hasattr(dtype, "ordered"):
            return type(dtype)(known + added, dtype.ordered)
        return type(dtype)(known + added)
    if str(dtype) == "bool" and any(x is None for x in new):
        return "boolean"
    return "float64" if str(dtype).lower().startswith("decimal") else None


def _with_column(X: Any, name: Any, values: list[Any], dtype: Any) -> Any:
    """Return a frame with a new column, of the old one's type if `dtype` is None."""
    library = _library(X)
    module = import_module(library)
    if library == "pyarrow":
        array = module.array(values, dtype or X[name].type)
        return X.set_column(X.column_names.index(name), name, array)
    if library == "polars":
        dtype = getattr(module, dtype.title()) if isinstance(dtype, str) else dtype
        series = module.Series(name, values, dtype or X[name].dtype, strict=False)
        return X.with_columns(series)
    if isinstance(dtype, str) and dtype != "object":
        values = [np.nan if x is module.NA else x for x in values]
    X = X.copy(deep=False)
    X[name] = module.Series(values, X.index, X[name].dtype if dtype is None else dtype)
    return X


def in_precision(X: Any, dtype: str) -> Any:
    """Return a table with its floats cast to "float32" or "float64"."""
    if not is_frame(X):
        return X if X.dtype == object else X.astype(dtype)
    for name in column_names(X) or ():
        if (kind := number_type(X[name])) is not None and kind.kind == "f":
            X = X if kind == dtype else _with_column(X, name, cells_of(X[name]), dtype)
    return X
