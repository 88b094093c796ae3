"""The user's names, labels and cells, checked and read as `predict` reads them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import column_or_1d

from .._core.arrays import Floats, Indices
from .._model.model import Model
from .._model.term import Term
from .._model.term_model import TermModel
from .._table import (
    NAN,
    Cell,
    Cells,
    RawColumn,
    Table,
    TableLike,
    cells_of,
    date_text,
    kind_of_cell,
    plain,
    short_decimals,
)


def read_column(schema: Mapping[int, RawColumn], table: Table, column: int) -> Cells:
    """Return a column as the model reads it, or as it stands if it has no entry."""
    return (
        schema[column].read(table, column) if column in schema else table.read(column)
    )


def measurements(schema: Mapping[int, RawColumn], table: Table) -> Floats:
    """Return a table of numbers, with NaN for a missing cell or its code."""
    columns = []
    for j in range(table.shape[1]):
        if (cells := read_column(schema, table, j)).kind == "text":
            raise ValueError(
                f"The rows must be numbers, but the column {table.name(j)!r} is text."
            )
        gaps = schema.get(j, RawColumn()).gaps(cells.values)
        columns.append(np.where(gaps, np.nan, cells.values))
    return np.transpose(columns)


def term_values(
    model: TermModel, terms: Sequence[Term], X: TableLike
) -> sparse.sparray:
    """Return the values of any terms of a model's columns, such as a card's lines."""
    return replace(model, terms=tuple(terms), coef=np.ones((1, len(terms)))).values(X)


class CellReader:
    """Single cells of X. Each column is read once, when it is first asked for."""

    def __init__(self, model: TermModel, X: TableLike) -> None:
        self.table = table = model.prepare(X)
        self._held = cache(lambda column: cells_of(table.raw(column)))
        self._read = cache(
            lambda column: _short(read_column(model.schema, table, column))
        )

    def listed(self, row: int, column: int) -> Cell:
        """Return a cell as terms list it. A missing one is None or `NAN`."""
        if self.table.sparse is not None:  # its columns are too many to keep dense
            return plain(self.table.sparse[row, column])
        cells = self._read(column)
        if (cell := cells.cell(row)) is not None:
            return cell
        return None if cells.nones is not None and cells.nones[row] else NAN

    def reported(self, row: int, column: int) -> object:
        """Return a cell as a Python value, with None for a missing one."""
        if (cell := self.listed(row, column)) is None or cell is NAN:
            return None
        if self.table.sparse is not None:
            return cell
        held = self._held(column)[row]
        if self._read(column).kind == "date" and kind_of_cell(held) != "date":
            return np.datetime64(date_text(float(cell)), "us").item()
        if kind_of_cell(held) == "date":
            return held
        # The table's own cell keeps a whole number whole.
        return plain(held) if plain(held) == cell else cell


def _short(cells: Cells) -> Cells:
    """Return numbers without the digits that float32 has added to them."""
    is_number = cells.kind == "number"
    return cells._replace(values=short_decimals(cells.values)) if is_number else cells


def column_names(model: Model, given: Iterable[str] | None) -> list[str]:
    """Return the names given, or else those seen in `fit`, or else x0, x1, ..."""
    size = model.n_features
    if given is None:
        return model.names or [f"x{column}" for column in range(size)]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"feature_names must be a sequence of names. Got {given!r}.")
    names = [str(name) for name in given]
    if len(names) != size:
        raise ValueError(
            f"feature_names has {len(names)} names, but the model has {size} features."
        )
    return names


def class_positions(model: Model, y: ArrayLike, n_rows: int) -> Indices:
    """Return where the label of each of `n_rows` rows is among the model's classes."""
    labels, classes = column_or_1d(y).tolist(), model.classes.tolist()
    if not n_rows:
        raise ValueError("X has no rows.")
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(labels)} labels.")
    positions = {label: k for k, label in enumerate(classes)}
    if unknown := set(labels) - positions.keys():
        raise ValueError(
            f"y holds {unknown.pop()!r}, which is not among the model's classes, "
            f"{classes}."
        )
    return np.array([positions[label] for label in labels], np.intp)
