"""Writing cells into a copy of a table, each in the form that its column has."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta, timezone
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    is_pandas_dataframe,
    is_pandas_series,
    is_pyarrow_chunked_array,
)

from .._core.arrays import Floats, Mask
from .cells import (
    EXACT_INTEGERS,
    Series,
    column_type,
    date_text,
    has_numpy_numbers,
    is_period,
    kind_of_cell,
    plain,
    whole_if_possible,
)
from .frames import cells_of, declared_levels, number_type
from .table import Table, TableLike, is_frame

# By column: some rows, and a new cell for each. That is a float (days for a duration),
# a bool, a level, a datetime in UTC, or None for a missing one.
Changes = Mapping[int, tuple[Sequence[int], Sequence[Any]]]


def with_cells(X: TableLike, changes: Changes, whole: Mask) -> TableLike:
    """Return a copy of a frame or a dense array with some cells replaced.

    A column keeps its type if that holds them. Integers stay so only if `whole`.
    """
    table = Table(X)
    if not is_frame(X):
        X = X.astype(np.float64 if X.dtype.kind in "biuf" else object)
    columns = []
    for j, (rows, cells) in changes.items():
        column = table.raw(j)
        values = cells_of(column)
        new = dict(zip(rows, _in_form_of(column, values, cells), strict=True))
        if is_frame(X):
            changed = _changed(column, values, new, whole[j])
            columns.append(
                nw.from_native(changed, series_only=True).alias(table.name(j))
            )
        else:
            X[list(new), j] = [np.nan if x is None else x for x in new.values()]
    if not is_frame(X):
        return X
    frame = nw.from_native(X, eager_only=True).clone()
    return (frame.with_columns(*columns) if columns else frame).to_native()


def in_precision(X: TableLike, dtype: str) -> TableLike:
    """Return a table with its floats cast to "float32" or "float64"."""
    if not is_frame(X):
        return X if X.dtype == object else X.astype(dtype)
    if is_pandas_dataframe(X) and set(X.dtypes) <= {np.dtype("f4"), np.dtype("f8")}:
        return X.astype(dtype)  # block by block, which a wide frame needs
    frame = nw.from_native(X, eager_only=True)
    narrow, wide = nw.Float32, nw.Float64
    old, new = (wide, narrow) if dtype == "float32" else (narrow, wide)
    names = [name for name, own in frame.schema.items() if own == old]
    cast = (frame.get_column(name).cast(new) for name in names)
    return frame.with_columns(*cast).to_native() if names else X


def _in_form_of(column: Series, values: list[Any], cells: Sequence[Any]) -> list[Any]:
    """Return new cells as objects like the `values` that their column holds."""
    if number_type(column) is not None:
        return list(cells)
    present = [x for x in (*declared_levels(column), *values) if kind_of_cell(x)]
    # In a column that mixes them, text stands for the missing cells.
    example = next((x for x in present if not isinstance(x, str)), None)
    if example is None and (present or column_type(column) == nw.String):
        return [x if x is None else _as_text(x) for x in cells]
    if kind_of_cell(example) == "text":  # objects, such as intervals, known by text
        objects = {plain(x): x for x in present}
        cells = [objects.get(x, x) for x in cells]
    return [x if x is None else _like(example, x) for x in cells]


def _as_text(cell: object) -> str:
    if isinstance(cell, date):
        return date_text(plain(cell))
    return str(whole_if_possible(plain(cell)))


def _like(example: Any, cell: Any) -> object:
    if isinstance(example, (timedelta, np.timedelta64)):
        return cell if isinstance(cell, timedelta) else timedelta(days=cell)
    if not isinstance(cell, datetime):
        return cell
    if is_period(example):
        return type(example)(cell, example.freq)
    if zone := getattr(example, "tzinfo", None):
        return cell.replace(tzinfo=timezone.utc).astimezone(zone)
    return cell.date() if type(example) is date else cell


def _changed(
    column: Series, values: list[Any], new: dict[int, Any], whole: bool
) -> Series:
    """Return a column with new cells, in the least wide type that holds them."""
    if (own := number_type(column)) is None:
        dtype = _wider_type(column, list(new.values()))
    else:
        numbers = np.array(list(new.values()), float)
        dtype = None if own.kind == "f" else _integer_type(column, own, numbers, whole)
        is_float = own.kind == "f" or dtype == "float64"
        gap, cast = (np.nan, float) if is_float else (None, int)
        new = {row: gap if x is None else cast(x) for row, x in new.items()}
    for row, cell in new.items():
        values[row] = cell
    return _series(column, values, dtype)


def _integer_type(
    column: Series, own: np.dtype[Any], new: Floats, whole: bool
) -> str | None:
    """Return the type that a column of integers needs, or None to keep its own."""
    present = new[~np.isnan(new)]
    if len(present) and not whole:
        return "float64"
    if len(present) < len(new) and isinstance(getattr(column, "dtype", None), np.dtype):
        # NumPy's integers have no missing value.
        would_round = (np.abs(column.astype(float)) > EXACT_INTEGERS).any()
        return "object" if would_round else "float64"
    limits = np.iinfo(own)
    fits = (limits.min <= present) & (present <= limits.max)
    return None if fits.all() else "int64"


def _wider_type(column: Series, new: list[Any]) -> Any:
    """Return a type that also holds the new cells, or None if the column's own does."""
    dtype, known = column_type(column), declared_levels(column)
    added = list(dict.fromkeys(x for x in new if x is not None and x not in known))
    if known and added:
        ordered = [column.dtype.ordered] if is_pandas_series(column) else []
        return type(column.dtype)(known + added, *ordered)
    if is_pandas_series(column) and column.dtype == bool and None in new:
        return "boolean"
    return "float64" if dtype == nw.Decimal else None


def _series(like: Series, values: list[Any], dtype: Any) -> Series:
    """Return a column of the same library, and of the same type if `dtype` is None."""
    if has_numpy_numbers(like) and (dtype is None or dtype == "float64"):
        return type(like)(np.array(values, dtype or like.dtype), like.index)
    library = nw.get_native_namespace(nw.from_native(like, series_only=True))
    if is_pyarrow_chunked_array(like):
        return library.chunked_array([library.array(values, dtype or like.type)])
    if not is_pandas_series(like):
        dtype = getattr(library, dtype.title()) if isinstance(dtype, str) else dtype
        return library.Series(like.name, values, dtype or like.dtype, strict=False)
    if isinstance(dtype, str) and dtype != "object":
        values = [np.nan if x is library.NA else x for x in values]
    return library.Series(values, like.index, like.dtype if dtype is None else dtype)
