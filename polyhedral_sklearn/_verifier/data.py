"""Read rows and labels from any container, without rounding them."""

from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

UserData: TypeAlias = Any  # rows or labels, in any container: a frame, a list, Dask's
Array: TypeAlias = NDArray[Any]  # of numbers of any type, or of objects
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Csr: TypeAlias = sparse.csr_matrix
Points: TypeAlias = Any  # rows: float64, dense or CSR, or a dense array of Fractions
Scalar: TypeAlias = Any  # a number or a label, of Python's or of NumPy's

# Past the range of every float type; a longer number would take long to convert.
_MOST_DIGITS = 5000
_EXACT_INTEGERS = 2**53  # float64 holds every integer up to this one


def exact(number: Scalar) -> Fraction:
    """Return the value of a finite real number of any type, or of its decimal text."""
    number = _plain(number)
    number = Decimal(number) if isinstance(number, str) else number
    if isinstance(number, Decimal) and (
        max(abs(number.adjusted()), len(number.as_tuple().digits)) > _MOST_DIGITS
    ):
        raise ValueError(f"{number:.3g} is out of range")
    try:
        return Fraction(*number.as_integer_ratio())
    except (AttributeError, OverflowError, ValueError):
        raise ValueError(f"{number!r:.40} is not a finite real number") from None


def _plain(value: Scalar) -> Scalar:
    """Unwrap a NumPy scalar, which would round an integer to compare it to a float."""
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


_all_plain = np.frompyfunc(_plain, 1, 1)
_all_exact = np.frompyfunc(exact, 1, 1)


def count(X: UserData) -> int:
    """Return the number of rows."""
    X = _dask_array(X) if hasattr(type(X), "compute") else X
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _dask_array(X: UserData) -> UserData:
    """Return a Dask collection as an array of known length, still lazy and exact."""
    if hasattr(type(X), "to_dask_array"):
        X = _of_one_dtype(X).to_dask_array()
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X


def inside_rows(y: UserData, n_rows: int, rows: Indices, inside_class: Scalar) -> Mask:
    """Return a mask of the inside class that is filled in at `rows` only."""
    if count(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows and y has {count(y)}")
    if rows[-1] >= n_rows:
        raise ValueError(f"the proof uses row {rows[-1]}, and X has {n_rows} rows")
    chosen = take(y, rows)
    labels = np.asarray(chosen, dtype=object if isinstance(chosen, list) else None)
    labels = _all_plain(labels.reshape(len(rows)))
    if any(label is None or label != label for label in labels):
        raise ValueError("a label is missing")
    inside = np.zeros(n_rows, dtype=bool)
    inside[rows] = labels == np.array(_plain(inside_class), dtype=object)
    return inside


def take(X: UserData, rows: Indices) -> UserData:
    """Return some rows, in a container that holds them as exactly as X does."""
    if sparse.issparse(X):
        chosen = sparse.csr_matrix((X if X.format == "csc" else X.tocsr())[rows])
        chosen.sum_duplicates()
        return chosen
    if hasattr(type(X), "compute"):
        return _dask_array(X)[rows].compute()
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "to_pylist"):  # Arrow
        return X.take(rows)
    if not hasattr(X, "__array__"):
        return [X[row] for row in rows.tolist()]
    chosen = (X if hasattr(X, "columns") else np.asanyarray(X))[rows]
    if np.ma.is_masked(chosen):
        raise ValueError("a value is masked")
    return chosen


def cells(table: UserData) -> Array:
    """Return a dense table as an array, of objects where one dtype might round it."""
    if hasattr(table, "iloc"):
        table = _of_one_dtype(table)
    elif hasattr(table, "iter_rows"):  # polars
        table = table.rows()
    elif hasattr(table, "itercolumns"):  # Arrow
        table = list(zip(*(c.to_pylist() for c in table.columns), strict=True))
    array = np.asarray(table, dtype=None if hasattr(table, "__array__") else object)
    return _all_plain(array) if array.dtype == object else array


def _of_one_dtype(frame: UserData) -> UserData:
    dtypes = set(frame.dtypes if frame.ndim == 2 else [frame.dtype])
    plain = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
    return frame if plain else frame.astype(object)


def _as_float64(values: Array) -> Floats | None:
    """Return real numbers as float64 if that changes none of them, and else None."""
    if values.dtype == object:
        kinds = set(map(type, values.flat))
        if not all(issubclass(kind, Real | Decimal) for kind in kinds):
            return None
    elif values.dtype.kind not in "biuf":
        return None
    try:
        floats = values.astype(np.float64, copy=False)
    except OverflowError:
        return None
    if values.dtype.kind in "iu":
        large = np.abs(floats) >= _EXACT_INTEGERS
        same = values[large].astype(object) == floats[large]
    else:
        same = (values == floats) | np.isnan(floats)
    return floats if same.all() else None


def points(X: UserData, rows: Indices) -> Points:
    """Return rows of numbers: in float64 if it holds them, and else as Fractions."""
    table = take(X, rows)
    if sparse.issparse(table):
        if (data := _as_float64(table.data)) is not None and np.isfinite(data).all():
            return table.astype(np.float64)
        table = used_columns(table).toarray()
    table = cells(table)
    if table.ndim != 2:
        raise ValueError("X must be a table of numbers, with rows of one length")
    if (floats := _as_float64(table)) is not None and np.isfinite(floats).all():
        return floats
    return _all_exact(table.astype(np.int64) if table.dtype.kind in "mM" else table)


def used_columns(table: Csr) -> Csr:
    """Return a CSR matrix without its empty columns, but with at least one column."""
    used, indices = np.unique(table.indices, return_inverse=True)
    shape = table.shape[0], max(len(used), 1)
    return sparse.csr_matrix((table.data, indices, table.indptr), shape)


def rows_for_callable(X: UserData) -> Array | Csr:
    """Return X as a callable kernel receives it.

    A table of real numbers is float64 if that is exact. Otherwise an array keeps its
    dtype and shape, and any other sequence becomes a vector of its rows.
    """
    if sparse.issparse(X):
        X = take(X, np.arange(X.shape[0]))
        return X if _as_float64(X.data) is None else X.astype(np.float64)
    if (table := _real_table(X)) is not None:
        if (floats := _as_float64(table)) is not None:
            return floats
        usual = np.asarray(X)
        return usual if (usual.astype(object) == table).all() else table
    if not hasattr(X, "__array__"):
        return np.fromiter(X, dtype=object, count=len(X))
    array = np.asarray(X)
    return array.astype(object) if array.dtype.kind in "US" else array


def _real_table(X: UserData) -> Array | None:
    """Return the cells of X if it is a 2-D table of real numbers, and else None."""
    if not (hasattr(X, "__array__") or all(map(_is_vector, X))):
        return None
    try:
        table = cells(X)
    except ValueError:  # arrays of different shapes
        return None
    if table.dtype == object:
        real = all(isinstance(cell, Real | Decimal) for cell in table.flat)
    else:
        real = table.dtype.kind in "biuf"
    return table if real and table.ndim == 2 else None


def _is_vector(row: object) -> bool:
    return isinstance(row, list | tuple) or len(getattr(row, "shape", ())) == 1
