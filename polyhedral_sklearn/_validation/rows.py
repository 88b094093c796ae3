"""Checks of X: its type, its cells, its column names and its size."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from .._core.arrays import Matrix
from .._spaces import kind_of
from .._table import Table, TableLike, column_names, is_frame
from .._table.table import first_time_column, is_known_to_sklearn
from .._verifier.data import rows_for_callable
from .._warnings import warn

MAX_FEATURES = 2**28  # one dense face of as many takes 2 GB
MAX_COEFFICIENTS = 2**30  # coef_ is dense, whatever X is


def as_objects(X: TableLike, like: Matrix | None = None) -> Matrix:
    """Return X as a callable kernel receives it, with nothing lost.

    New rows take the form of the training rows, `like`, where that loses nothing.
    """
    if not sparse.issparse(X):
        if isinstance(X, (str, bytes, dict, set)) or not hasattr(X, "__len__"):
            raise ValueError(f"X must be a sequence of rows, got {type(X).__name__}.")
        if not len(X):
            raise ValueError("X has no rows.")
    if np.ma.is_masked(X) or (isinstance(X, np.ndarray) and X.dtype == np.float32):
        return X  # floats are widened piece by piece
    if like is None or like.dtype == np.float64:
        return rows_for_callable(X)
    if like.ndim == 1 and isinstance(X, Sequence) and like.dtype == object:
        return np.fromiter(X, dtype=object, count=len(X))
    rows = rows_for_callable(X)
    if rows.dtype != np.float64:
        return rows
    with np.errstate(invalid="ignore"):
        same = rows.astype(like.dtype)
    return rows if (same != rows).sum() else same


def holds_objects(X: TableLike, finite: bool = False) -> bool:
    """Return whether the rows of X are anything but vectors of (`finite`) floats."""
    rows = as_objects(X)
    if rows.ndim != 2 or rows.dtype not in ("f4", "f8") or np.ma.is_masked(rows):
        return True
    values = rows.data if sparse.issparse(rows) else rows
    return (
        finite and not np.isfinite([values.min(initial=0), values.max(initial=0)]).all()
    )


def as_numbers(
    X: TableLike, estimator: BaseEstimator | None = None, check_finite: bool = True
) -> Matrix:
    """Return X as a float array or a canonical CSR matrix, without altering it.

    Dense float32 stays as it is, to be widened piece by piece.
    """
    if sparse.issparse(X) and X.ndim == 2 and X.dtype.kind != "c":
        X = sparse.csr_matrix(X)
        if not X.has_canonical_format or not X.data.all():
            X = X.copy()
            X.sum_duplicates()
            X.eliminate_zeros()
    elif np.ma.is_masked(X):
        raise ValueError("Input X contains masked values, which count as NaN.")
    elif not sparse.issparse(X) and (found := first_time_column(X)):
        raise _not_numbers(*found)  # NumPy would count these, in a unit of its choosing
    try:
        return check_array(
            X,
            accept_sparse="csr",
            dtype=np.float64 if sparse.issparse(X) else [np.float64, np.float32],
            ensure_all_finite=check_finite,
            estimator=estimator,
            input_name="X",
        )
    except (TypeError, ValueError):
        _refuse_text_and_dates(X)
        raise


def _refuse_text_and_dates(X: TableLike) -> None:
    """Name a table's first column that is not numbers, if there is one."""
    found = None
    with suppress(TypeError, ValueError):  # X is no table, as scikit-learn will say
        table = Table(X)
        columns = range(0 if table.is_matrix else table.shape[1])
        kinds = ((table.name(j), table.read(j).kind) for j in columns)
        found = next((each for each in kinds if each[1] in ("text", "date")), None)
    if found is not None:
        raise _not_numbers(*found)


def _not_numbers(name: object, kind: str) -> ValueError:
    return ValueError(
        f"The column {name!r} of X has the type {kind}, and cannot be converted to "
        "float. Encode it, as with OneHotEncoder, or use PolyhedralRuleClassifier, "
        "which takes text and dates."
    )


def take_X(
    estimator: BaseEstimator,
    X: TableLike,
    *,
    objects: bool,
    reset: bool,
    check_finite: bool = True,
) -> Matrix:
    """Clean X, and record or check its feature names and number of features."""
    rows = as_objects(X) if objects else as_numbers(X, estimator, check_finite=False)
    # A vector of objects, for a callable kernel, has no columns to record.
    if is_frame(X) or rows.ndim == 2:
        check_columns(estimator, X if is_frame(X) else rows, reset=reset)
    if check_finite and not objects:
        require_finite(rows, estimator)
    return rows


def check_columns(estimator: BaseEstimator, X: TableLike, *, reset: bool) -> None:
    """Record X's feature names and number of features, or compare them with fit's."""
    if is_known_to_sklearn(X):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return
    # scikit-learn 1.6 finds no names in polars or Arrow frames, and would read them by
    # position. The names of their columns are always strings.
    names = column_names(X) or []
    fitted = list(getattr(estimator, "feature_names_in_", ()))
    if reset:
        estimator.feature_names_in_ = np.array(names, dtype=object)
        estimator.n_features_in_ = len(names)
    elif not fitted:
        name = type(estimator).__name__
        warn(f"X has feature names, but {name} was fitted without feature names")
        validate_data(
            estimator, np.empty((0, len(names))), reset=False, skip_check_array=True
        )
    elif names != fitted:
        new, lacking = set(names) - set(fitted), set(fitted) - set(names)
        raise ValueError(
            "The feature names should match those that were passed during fit. "
            + (
                f"X adds {sorted(new)[:5]} and lacks {sorted(lacking)[:5]}."
                if new or lacking
                else "Feature names must be in the same order as they were in fit."
            )
        )


def refuse_sparse_gram(X: TableLike) -> None:
    if sparse.issparse(X):
        raise ValueError("A sparse precomputed kernel is not supported; pass it dense.")


def require_finite(X: Matrix, estimator: BaseEstimator | None = None) -> None:
    """Raise if X holds NaN or infinity."""
    name = None if estimator is None else type(estimator).__name__
    assert_all_finite(X, estimator_name=name, input_name="X")


def check_width(n_features: int, n_classes: int, kernel: object) -> None:
    """Refuse, before anything is allocated, what would not fit in memory."""
    if n_features > MAX_FEATURES:
        raise ValueError(
            f"X has {n_features:,} columns; the limit is {MAX_FEATURES:,}. Drop the "
            "empty columns, or hash to fewer."
        )
    size = n_features * (n_classes if n_classes > 2 else 1)
    if kind_of(kernel).has_coef and size > MAX_COEFFICIENTS:
        raise ValueError(
            f"coef_ would need at least {size:,} entries for {n_classes:,} classes; "
            f"the limit is {MAX_COEFFICIENTS:,}. Use fewer columns."
        )
