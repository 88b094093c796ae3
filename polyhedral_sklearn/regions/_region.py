"""A model's inside as a sum over its columns, and the model's own word on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Floats, Indices, Mask
from .._model.table import Table, column_names
from ._axis import Axis
from ._columns import Columns, as_frame
from ._tables import dates_like, is_frame, with_cells

IMPRECISE = (
    "No answer could be confirmed by the model's predict. The region is too thin for "
    "the precision of the columns."
)


@dataclass(frozen=True, eq=False)
class Region:
    """The points where `intercept` and the axes' scores sum to over 0 on every face.

    These depths are in the units of margins: the faces' scores, divided by `unit`.
    """

    estimator: Any
    label: Any  # of the class inside
    columns: Columns
    named: bool  # whether the estimator has to be given a frame
    axes: tuple[Axis, ...]
    intercept: Floats
    unit: Floats
    closed: bool = False  # whether a point on a face is inside

    def depths(self, values: Floats) -> Floats:
        """Return the depths of rows without missing cells, on each face."""
        parts = (axis.scores(values[:, j]) for j, axis in enumerate(self.axes))
        return sum(parts, start=self.intercept)

    def mask(self, attribute: str) -> Mask:
        """Return for which axes an attribute is true."""
        return np.array([bool(getattr(axis, attribute)) for axis in self.axes])

    @property
    def text(self) -> Mask:
        return np.array([axis.kind == "text" for axis in self.axes])

    def read(self, X: Any) -> tuple[Floats, Mask]:
        """Return the values in one of the region's tables, and which are missing."""
        table = Table(X)
        values = [axis.read(table, j) for j, axis in enumerate(self.axes)]
        missing = [
            axis.is_missing(x) for axis, x in zip(self.axes, values, strict=True)
        ]
        return np.transpose(values), np.transpose(missing)

    def cells(self, values: Floats) -> Any:
        """Return rows as an array, of objects if there is text or a date."""
        if all(axis.kind in ("number", "boolean") for axis in self.axes):
            return values
        cells = [list(map(Axis.cell, self.axes, row)) for row in values]
        return np.array(cells, dtype=object).reshape(values.shape)

    def rewritten(
        self, X: Any, rows: Indices, old: Floats, new: Floats, whole: Mask
    ) -> Any:
        """Return a copy of X in which the values of some rows have changed."""
        table, names = Table(X), column_names(X)
        if names is None:
            X = X.astype(object if X.dtype == object else np.float64)
        elif hasattr(type(X), "copy"):
            X = X.copy()
        for j in np.flatnonzero((new != old).any(axis=0)).tolist():
            axis, changed = self.axes[j], new[:, j] != old[:, j]
            places, cells = (
                rows[changed].tolist(),
                list(map(axis.cell, new[changed, j])),
            )
            if axis.kind == "date":
                cells = dates_like(table.raw(j), cells)
            if names is None:
                X[places, j] = [np.nan if cell is None else cell for cell in cells]
            else:
                by_row = dict(zip(places, cells, strict=True))
                X = with_cells(X, names[j], by_row, whole[j] or not axis.is_measured)
        return X

    def as_input(self, X: Any) -> Any:
        """Return a copy of a table, with names if the estimator was fitted with any."""
        if not self.named:
            return np.array(X)
        if not is_frame(X):
            return as_frame(X.copy(), self.columns.names or [])
        return X.copy() if hasattr(type(X), "copy") else X  # a step may work in place

    def accepts(self, X: Any, what: str | None = None) -> Mask:
        """Return which rows are predicted inside; `what` names them in an error."""
        if not X.shape[0]:
            return np.zeros(0, dtype=bool)
        try:
            return self.estimator.predict(self.as_input(X)) == self.label
        except (TypeError, ValueError) as error:
            if what is None:
                raise
            raise ValueError(f"{what} is not usable as rows: {error}") from error
