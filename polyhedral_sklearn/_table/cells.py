"""The cells of one column as floats, whichever library holds them."""

import re
from bisect import bisect_left
from collections import defaultdict
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_series, is_pyarrow_chunked_array
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices, Mask

Kind = Literal["number", "text", "boolean", "date"]
Series: TypeAlias = Any  # a pandas or polars series, an Arrow column or a vector
Cell: TypeAlias = Any  # a str, bool, int or float, or None, as `plain` returns them

NAN = float("nan")  # the one object that stands for every NaN, so that dicts find it
MICROSECONDS_A_DAY = 86_400_000_000
EXACT_INTEGERS = 2**53  # from here on, several whole numbers round to one float
_WHOLE_ENDS = re.compile(r"[(\[]-?\d+\.0, -?\d+\.0[)\]]")
_KINDS: dict[str, Kind] = {"b": "boolean", "i": "number", "u": "number", "f": "number"}
_DURATIONS = timedelta, np.timedelta64


class Cells(NamedTuple):
    """One column as float64 `values`, which are NaN where a cell is missing.

    A boolean is 0 or 1, a date is days since 1970 in UTC, a duration is a number of
    days, and text is a position in the sorted `levels`. The array may be a view of the
    user's table.
    """

    kind: Kind
    values: Floats
    levels: tuple[str, ...] = ()
    categorical: bool = False  # whether the table declares it so, even for numbers
    nones: Mask | None = None  # which missing cells are None rather than NaN
    durations: bool = False
    zoned: bool = False  # whether the dates had a time zone
    period_starts: Floats | None = None  # for pandas' periods, each level as a date

    def cell(self, row: int) -> Cell:
        """Return one cell as a term lists it, with None for a missing one."""
        if np.isnan(value := float(self.values[row])):
            return None
        if self.kind == "text":
            return self.levels[int(value)]
        return bool(value) if self.kind == "boolean" else value

    def position(self, cell: Cell) -> int:
        """Return where a cell is among the levels, or -1."""
        if cell is None or isinstance(cell, (int, float)):
            return -1
        place = bisect_left(self.levels, str(cell))
        return place if self.levels[place : place + 1] == (str(cell),) else -1

    def by_level(self, numbers: Floats | list[float], missing: float = NAN) -> Floats:
        """Return for each cell of a text column the number given for its level."""
        places = np.fmin(self.values, len(numbers)).astype(np.intp)  # NaN comes last
        return np.append(numbers, missing)[places]


def read_cells(column: Series, name: object) -> Cells:
    """Return a column's cells. Their values decide their kind, and text stays text."""
    if isinstance(column, np.ndarray):
        return _read_array(column, name)
    dtype = column_type(column)
    declared = dtype in (nw.Categorical, nw.Enum)
    if declared or (dtype == nw.String and getattr(column, "dtype", None) != "object"):
        cells = _read_distinct(*_factorized(column), name)
        return cells._replace(categorical=declared)
    if is_pandas_series(column) and getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    cells = _read_array(np.asarray(column), name)
    zoned = cells.zoned or getattr(dtype, "time_zone", None) is not None
    return cells._replace(zoned=zoned)


def column_type(column: Series) -> nw.dtypes.DType:
    """Return the type that a frame declares for a column. NumPy's have `Unknown`."""
    if isinstance(column, np.ndarray) or has_numpy_numbers(column):
        return nw.Unknown()
    return nw.from_native(column, series_only=True).dtype


def _factorized(column: Series) -> tuple[list[object], Indices]:
    """Return a series' distinct cells, and each row's position among them.

    The library finds them, so that each becomes a Python object only once.
    """
    if is_pandas_series(column):
        codes, distinct = column.factorize(use_na_sentinel=False)
        return distinct.tolist(), codes
    if is_pyarrow_chunked_array(column):
        # A dictionary may list cells that no row holds, so it is made afresh.
        cells = column.cast(getattr(column.type, "value_type", column.type))
        encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    polars = nw.dependencies.get_polars()
    distinct = column.drop_nulls().unique().cast(polars.String).to_list()
    codes = column.cast(polars.String).cast(polars.Enum(distinct)).to_physical()
    return [*distinct, None], codes.cast(polars.Int64).fill_null(-1).to_numpy()


def has_numpy_numbers(column: Series) -> bool:
    """Return whether NumPy holds the numbers. Asking narwhals takes far longer."""
    dtype = getattr(column, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _read_array(array: NDArray[Any], name: object) -> Cells:
    if array.ndim != 1 or array.dtype.kind in "cV":
        problem = "Complex data not supported. " * (array.dtype.kind == "c")
        raise ValueError(
            f"{problem}The column {name!r} has the type {array.dtype}. Convert it to "
            "numbers, text, booleans or dates."
        )
    if array.dtype.kind == "M":
        return Cells("date", to_days(array))
    if array.dtype.kind == "m":
        return Cells("number", to_days(array), durations=True)
    if kind := _KINDS.get(array.dtype.kind):
        # A column of a wide array is slow to pass over, so it is gathered just once.
        return Cells(kind, np.ascontiguousarray(array, np.float64))
    objects = array.tolist()
    if all(type(x) is float for x in objects):  # these seldom repeat
        return Cells("number", np.array(objects, np.float64))
    places: dict[object, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, objects), np.intp, len(objects))
    except TypeError as error:
        raise TypeError(
            f"The column {name!r} cannot be read: each argument must be a string, a "
            f"number, a boolean or a date ({error})."
        ) from error
    return _read_distinct(list(places), codes, name)


def _read_distinct(objects: list[Any], codes: Indices, name: object) -> Cells:
    """Return the cells of a column that holds ``objects[codes]``."""
    kinds = [kind_of_cell(x) for x in objects]
    nones = np.array([x is None for x in objects], bool)[codes]
    present = [x for x, kind in zip(objects, kinds, strict=True) if kind]
    if "text" in kinds:
        # A spreadsheet's reader leaves numbers and dates beside a cell such as "?".
        texts = [k and _text(x, k) for x, k in zip(objects, kinds, strict=True)]
        levels = tuple(sorted({str(text) for text in texts if text is not None}))
        places: dict[str | None, int] = dict(zip(levels, count()))
        values = np.array(list(map(places.get, texts)), np.float64)[codes]
        starts = None
        if all(map(is_period, present)):
            starts = np.array([plain(x.start_time) for x in sorted(present, key=str)])
        return Cells("text", values, levels, nones=nones, period_starts=starts)
    types = {
        "duration" if isinstance(x, _DURATIONS) else kind_of_cell(x) for x in present
    }
    if len(types) > 1 and types != {"number", "boolean"}:
        mixed = " and ".join(sorted(map(str, types)))
        raise ValueError(f"The column {name!r} mixes the types {mixed}. Use one.")
    kind = (len(types) == 1 and kind_of_cell(present[0])) or "number"
    values = np.array(list(map(plain, objects)), np.float64)[codes]
    zoned = any(getattr(x, "tzinfo", None) for x in present)
    return Cells(kind, values, nones=nones, durations="duration" in types, zoned=zoned)


def _text(value: object, kind: Kind) -> str:
    """Return any cell as the text that a CSV file would have for it."""
    if isinstance(value, _DURATIONS):
        return str(value)
    cell = plain(value)
    return date_text(cell) if kind == "date" else str(whole_if_possible(cell))


def is_period(value: object) -> bool:
    pandas = nw.dependencies.get_pandas()
    return pandas is not None and isinstance(value, pandas.Period)


def kind_of_cell(value: object) -> Kind | None:
    """Return the kind of one value, or None if it is missing."""
    if isinstance(value, str):
        return "text"
    equal: object = value == value  # pandas' NA compares as NA, which is not True
    if value is None or not (equal is True or equal is np.True_):
        return None
    if isinstance(value, (bool, np.bool_)):
        return "boolean"
    if isinstance(value, (date, np.datetime64)):
        return "date"
    return "number" if isinstance(value, (Real, Decimal, timedelta)) else "text"


def plain(value: Any) -> Cell:
    """Return a value as a term lists it: a str, bool, int or float, None or `NAN`.

    A date becomes days since 1970, a duration days, and any other object, such as an
    interval, its text.
    """
    if type(value) is str:
        return value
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
    if isinstance(value, _DURATIONS):
        return float(to_days(np.timedelta64(value)))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int) else float(value)


def whole_if_possible(cell: Cell) -> Cell:
    """Return a float as an int if it is one, and no other int rounds to it."""
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_INTEGERS
    return int(cell) if whole else cell


def other_spelling(level: Cell) -> str | None:
    """Return an interval with whole ends as pandas writes it when they are floats."""
    text = re.sub(r"(?<=\d)(?=[,)\]])", ".0", str(level))
    return text if text != level and _WHOLE_ENDS.fullmatch(text) else None


def to_days(times: NDArray[Any] | np.datetime64 | np.timedelta64) -> Floats:
    """Return dates as days since 1970, durations as days, and NaT as NaN."""
    ticks = times.astype(f"{times.dtype.kind}8[us]").astype(np.int64)
    return np.where(np.isnat(times), np.nan, ticks / MICROSECONDS_A_DAY)


def date_text(days: float) -> str:
    """Return days since 1970 in ISO form, with only as much of the time as it has."""
    whole, share = divmod(days, 1)
    moment = np.datetime64(
        int(whole) * MICROSECONDS_A_DAY + round(share * MICROSECONDS_A_DAY), "us"
    )
    return str(np.datetime_as_string(moment, unit="auto"))
