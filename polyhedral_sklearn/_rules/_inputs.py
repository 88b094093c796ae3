"""A raw training table as one matrix, with what each of its columns holds."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices, Matrix, dense, take
from .._table import Cells, RawColumn, Table, TableLike, is_frame, short_decimals
from .._table.codes import DeclaredCodes, take_codes, with_gaps
from .._table.describe import FLAG, NUMBER, KnownRows, describe
from .._table.table import collected, first_time_column, numpy_kinds
from .._validation.rows import as_numbers


@dataclass(frozen=True)
class TrainingTable:
    """A table whose cells are numbers, as in `Cells`."""

    values: Matrix
    columns: list[RawColumn]
    _restored: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_plain(self) -> bool:
        """Whether every cell is a finite number, and the user has named no code."""
        return all(
            raw.codes == raw.found_codes and raw.without_codes() in (NUMBER, FLAG)
            for raw in set(self.columns)
        )

    def as_measurements(self) -> "TrainingTable":
        """Return the table with its booleans as the numbers 0 and 1."""
        return replace(self, columns=[NUMBER if c == FLAG else c for c in self.columns])

    def take(self, rows: Indices) -> "TrainingTable":
        """Return some of the rows, laid out for reading by column."""
        values = take(self.values, rows)
        by_column = sparse.csc_matrix if sparse.issparse(values) else np.asfortranarray
        return replace(self, values=by_column(values, dtype=np.float64))

    def cells(self, column: int) -> Cells:
        """Return one column as terms read it, with float32 twins put back."""
        raw = self.columns[column]
        if column in self._restored:
            return Cells(raw.kind, self._restored[column])
        values = dense(self.values[:, column]).ravel().astype(np.float64, copy=False)
        if raw.kind != "number":
            return Cells(raw.kind, values, raw.levels if raw.kind == "text" else ())
        restored = short_decimals(values)
        for code in raw.codes:
            if (twin := raw.twin(code)) != code:
                restored = np.where(values == twin, code, restored)
        if restored is not values:
            self._restored[column] = restored
        return Cells("number", restored)


def take_table(X: TableLike) -> TableLike:
    """Check that X is a table with some cells, and return it as `read_rows` takes it.

    An array or a list whose every cell reads as a number, such as "1.5", holds numbers.
    """
    X = collected(X)
    if not (is_frame(X) or sparse.issparse(X) or np.ma.isMaskedArray(X)):
        array = np.asarray(X)
        if array.dtype.kind not in "OUS":
            X = array
        elif not first_time_column(X):
            with suppress(TypeError, ValueError):
                X = array.astype(np.float64)
    if 0 in (shape := Table(X).shape):
        as_numbers(np.empty(shape))  # for scikit-learn's message
    return X


def read_rows(
    X: TableLike,
    missing_values: object,
    names: list[str] | None,
    known: KnownRows | None = None,
) -> TrainingTable:
    """Return a training table, with the codes that `missing_values` gives it."""
    table = Table(X := take_table(X))
    n_rows, n_columns = table.shape
    known = known or KnownRows(np.zeros(n_rows, np.intp), np.ones(n_rows))
    declared = take_codes(missing_values, names, n_columns)
    kinds = numpy_kinds(X)
    if set(kinds) <= set("biufc") and not np.ma.is_masked(X):
        values = as_numbers(X, check_finite=False)
        columns = [FLAG if kind == "b" else NUMBER for kind in kinds]
        columns *= n_columns // len(columns)
        for j, codes in declared.items():
            columns[j] = codes.given_to(columns[j], table.name(j))
            if 0 in columns[j].codes and sparse.issparse(values):
                raise ValueError(
                    "missing_values cannot be 0 for sparse X. Pass X dense."
                )
    else:
        values, columns = np.empty(table.shape, order="F"), [NUMBER] * n_columns
        for j in range(n_columns):
            codes = declared.get(j, DeclaredCodes())
            columns[j], values[:, j] = describe(table, j, codes, known)
    return TrainingTable(values, with_gaps(columns, values, known.weight > 0, table))


def take_signs(
    given: object, rows: TrainingTable, names: list[str] | None, n_classes: int
) -> Floats:
    """Return `monotonic_cst` as one sign for each column."""
    size, listed = len(rows.columns), given
    if given is None:
        return np.zeros(size)
    if isinstance(given, Mapping):
        if names is None:
            raise ValueError(
                "monotonic_cst is a dict, but X has no column names. Pass a data "
                "frame, or give one value for each column."
            )
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, which are not in X.")
        listed = [given.get(name, 0) for name in names]
    signs = np.asarray(listed, dtype=object)
    if signs.shape != (size,) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            "The 'monotonic_cst' parameter must give -1, 0 or 1 for each of the "
            f"{size} columns of X. Got {given!r}."
        )
    if n_classes > 2 and signs.any():
        raise ValueError(f"monotonic_cst needs two classes, but y has {n_classes}.")
    for j in np.flatnonzero(signs).tolist():
        if rows.columns[j].kind == "text" and not rows.columns[j].order:
            raise ValueError(
                f"monotonic_cst constrains the column {names[j] if names else j!r}, "
                "whose categories have no order. Make it an ordered categorical."
            )
    return signs.astype(np.float64)
