"""Reading the columns of a raw table: a pandas, polars or pyarrow one, or an array."""

import re
from bisect import bisect_left
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Mask

Kind = Literal["number", "text", "boolean", "date"]

NAN = float("nan")  # the one object that stands for every NaN, so that dicts find it
_DAY = 86_400_000_000  # microseconds
_WHOLE_ENDS = re.compile(r"[(\[]-?\d+\.0, -?\d+\.0[)\]]")
_KINDS: dict[str, Kind] = {"b": "boolean", "i": "number", "u": "number", "f": "number"}


class Cells(NamedTuple):
    """One column as float64 `values`, which are NaN where a cell is missing.

    A boolean is 0 or 1, a date is days since 1970 in UTC, and text is a position in the
    sorted `levels`. The array may be a view of the user's table.
    """

    kind: Kind
    values: Floats
    levels: tuple[str, ...] = ()
    categorical: bool = False  # whether the table declares it so, even for numbers
    nones: Mask | None = None  # which missing cells are None rather than NaN

    def cell(self, row: int) -> Any:
        """Return one cell as a term lists it, with None for a missing one."""
        if np.isnan(value := float(self.values[row])):
            return None
        if self.kind == "text":
            return self.levels[int(value)]
        return bool(value) if self.kind == "boolean" else value

    def position(self, cell: Any) -> int:
        """Return where a cell is among the levels, or -1."""
        if cell is None or isinstance(cell, (int, float)):
            return -1
        place = bisect_left(self.levels, str(cell))
        return place if self.levels[place : place + 1] == (str(cell),) else -1


class Table:
    """A table of any library, read one column at a time and never changed.

    Given the `names` seen in `fit`, it finds its columns by name if it has names.
    """

    def __init__(self, X: Any, names: list[Any] | None = None) -> None:
        self.names = column_names(X)
        if sparse.issparse(X):
            X = sparse.csc_array(X)
        elif np.ma.is_masked(X):
            X = np.where(X.mask, None, X.data.astype(object))
        elif self.names is None:
            X = np.asarray(X, None if hasattr(X, "dtype") else object)
        if not hasattr(X, "shape"):
            raise TypeError(f"X is a {type(X).__name__}. Collect its rows first.")
        if len(X.shape) != 2:
            raise ValueError(
                f"Expected a 2D table, got shape {X.shape}. Reshape your data to one "
                "row for each sample."
            )
        self._X, self.shape = X, X.shape
        self.sparse = X if sparse.issparse(X) else None
        self._places = None
        if names and self.names and self.names != names and {*names} & {*self.names}:
            self._places = {name: j for j, name in enumerate(self.names)}
            self.names, self.shape = names, (X.shape[0], len(names))

    def name(self, column: int) -> Any:
        """Return what to call a column in a message."""
        return column if self.names is None else self.names[column]

    def raw(self, column: int) -> Any:
        """Return a column as its library holds it."""
        X = self._X
        if self._places is not None:
            if (name := self.name(column)) not in self._places:
                raise ValueError(f"X lacks the column {name!r}, which the model uses.")
            column = self._places[name]
        if sparse.issparse(X):
            return X[:, [column]].toarray()[:, 0]
        if hasattr(type(X), "iloc"):
            return X.iloc[:, column]
        return X.column(column) if hasattr(type(X), "column") else X[:, column]

    def read(self, column: int, kind: Kind | None = None) -> Cells:
        """Return a column, which must be of `kind` if that is given.

        Booleans pass for numbers, zeros and ones for booleans, and a column of missing
        cells for anything.
        """
        cells = read_column(self.raw(column), self.name(column))
        if kind in (None, cells.kind):
            return cells
        present = cells.values[~np.isnan(cells.values)]
        alike = {kind, cells.kind} == {"number", "boolean"}
        if len(present) and not (alike and np.isin(present, (0, 1)).all()):
            raise ValueError(
                f"The column {self.name(column)!r} had the type {kind} in fit, but now "
                f"has the type {cells.kind}."
            )
        return cells._replace(kind=kind or cells.kind)


def column_names(X: Any) -> list[Any] | None:
    """Return a table's column names, or None for an array."""
    # Asking the type keeps a pandas column of this name from passing for the attribute.
    if hasattr(type(X), "column_names"):
        return list(X.column_names)
    return list(X.columns) if hasattr(X, "columns") else None


def read_column(column: Any, name: Any) -> Cells:
    """Return the cells of a series or a vector. Their values decide their kind."""
    dtype = getattr(column, "dtype", None)
    dtype = getattr(column, "type", None) if dtype is None else dtype
    declared = str(dtype).lower().startswith(("categor", "enum", "dictionary"))
    if declared and hasattr(column, "to_pylist"):  # pyarrow's array would lose nulls
        column = np.fromiter(column.to_pylist(), object)
    elif getattr(dtype, "tz", None) and hasattr(column, "dt"):
        column = column.dt.tz_convert(None)
    array = np.asarray(column)
    if array.ndim != 1 or array.dtype.kind in "cmV":
        problem = "Complex data not supported. " * (array.dtype.kind == "c")
        raise ValueError(problem + _unreadable(name, dtype))
    if array.dtype.kind == "M":
        return Cells("date", to_days(array), categorical=declared)
    if kind := _KINDS.get(array.dtype.kind):
        return Cells(kind, array.astype(np.float64, copy=False), categorical=declared)
    return _read_objects(array.tolist(), name)._replace(categorical=declared)


def _read_objects(objects: list[Any], name: Any) -> Cells:
    places: dict[Any, int] = {}
    try:
        codes = np.array([places.setdefault(x, len(places)) for x in objects], np.intp)
    except TypeError as error:
        raise TypeError(
            f"The column {name!r} cannot be read: each argument must be a string, a "
            f"number, a boolean or a date ({error})."
        ) from error
    if odd := [x for x in places if isinstance(x, (timedelta, np.timedelta64))]:
        raise ValueError(_unreadable(name, type(odd[0]).__name__))
    kinds = {kind_of_cell(x) for x in places} - {None}
    if len(kinds) > 1 and kinds != {"number", "boolean"}:
        mixed = " and ".join(sorted(map(str, kinds)))
        raise ValueError(f"The column {name!r} mixes the types {mixed}. Use one.")
    kind = (kinds.pop() if len(kinds) == 1 else None) or "number"
    cells, levels = [plain(x) for x in places], []
    nones = np.array([x is None for x in cells], bool)[codes]
    if kind == "text":
        levels = sorted({x for x in cells if isinstance(x, str)})
        cells = list(map({x: i for i, x in enumerate(levels)}.get, cells))
    return Cells(kind, np.array(cells, np.float64)[codes], tuple(levels), nones=nones)


def _unreadable(name: Any, dtype: Any) -> str:
    return (
        f"The column {name!r} has the type {dtype}. Convert it to numbers, text, "
        "booleans or dates."
    )


def kind_of_cell(value: Any) -> Kind | None:
    """Return the kind of one value, or None if it is missing."""
    equal = value == value  # pandas' NA compares as NA, which has no truth value
    if value is None or not (equal is True or equal is np.True_):
        return None
    if isinstance(value, (bool, np.bool_)):
        return "boolean"
    if isinstance(value, (date, np.datetime64)):
        return "date"
    return "number" if isinstance(value, (Real, Decimal)) else "text"


def plain(value: Any) -> Any:
    """Return a value as a term lists it: a str, bool, int or float, None or `NAN`.

    A date becomes days since 1970, and any other object, such as an interval, its text.
    """
    kind = kind_of_cell(value)
    if kind is None:
        return None if value is None else NAN
    if kind == "date":
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(timezone.utc).replace(tzinfo=None)
        return float(to_days(np.datetime64(value, "us")))
    if kind == "text":
        # pandas turns an interval's whole ends into floats if a cell is missing.
        whole = hasattr(value, "closed_left") and _WHOLE_ENDS.fullmatch(str(value))
        return str(value).replace(".0", "") if whole else str(value)
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int) else float(value)


def other_spelling(level: Any) -> str | None:
    """Return an interval with whole ends as pandas writes it when they are floats."""
    text = re.sub(r"(?<=\d)(?=[,)\]])", ".0", str(level))
    return text if text != level and _WHOLE_ENDS.fullmatch(text) else None


def to_days(dates: Any) -> Any:
    """Return datetime64 values of any unit as days since 1970, and NaT as NaN."""
    ticks = dates.astype("datetime64[us]").astype(np.int64)
    return np.where(np.isnat(dates), np.nan, ticks / _DAY)


def date_text(days: float) -> str:
    """Return days since 1970 in ISO form, with only as much of the time as it has."""
    whole, share = divmod(days, 1)
    moment = np.datetime64(int(whole) * _DAY + round(share * _DAY), "us")
    return str(np.datetime_as_string(moment, unit="auto"))
