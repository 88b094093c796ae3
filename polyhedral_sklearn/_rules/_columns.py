"""Columns in standard units, in which a few wild cells count for little.

A column is centred on its median. That keeps a sparse table sparse: the median is zero
unless half of the column is filled already.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices, Matrix, dense

# Cells count as at most this many typical deviations from the median. For a normal
# column that is eight standard deviations.
REACH = 12.0
# Variation below this share of a column's size is rounding error, which no
# coefficient could use in double precision.
RESOLUTION = 1e-13
# Smaller deviations than this would need coefficients that overflow.
SMALLEST = 1e-300


class Units(NamedTuple):
    """The map ``clip(x - centre, ±reach) / scale`` for the columns `source` of X."""

    source: Indices
    centre: Floats
    reach: Floats
    scale: Floats

    def only(self, columns: Indices) -> "Units":
        """Return the units of some of the columns."""
        return Units(*(field[columns] for field in self))

    def apply(self, X: Matrix) -> Matrix:
        """Return the standard columns as the rows of a matrix, as sparse as X."""
        if sparse.issparse(X):
            table = _centred(sparse.csr_matrix(X[:, self.source].T), self.centre)
            cells, column = table.data, _row_of_cells(table)
        else:
            table = cells = np.subtract(
                X[:, self.source].T, self.centre[:, None], order="C"
            )
            column = np.arange(len(table))[:, None]
        np.clip(cells, -self.reach[column], self.reach[column], out=cells)
        cells /= self.scale[column]
        return table


def measure(X: Matrix, weight: Floats) -> Units:
    """Return the units of the columns that vary. Weights must be positive."""
    table = sparse.csr_matrix(X.T, dtype=np.float64)
    centre = np.zeros(X.shape[1])
    filled = table.astype(bool) @ weight >= weight.sum() / 2
    for column in np.flatnonzero(filled):
        centre[column] = _median(dense(table[column])[0], weight)

    deviations = abs(_centred(table, centre))
    typical = _medians_of_cells(deviations, weight)
    source = np.flatnonzero(typical > np.maximum(RESOLUTION * abs(centre), SMALLEST))
    deviations, typical = deviations[source], typical[source]
    relative = deviations.data / typical[_row_of_cells(deviations)]
    deviations.data = np.minimum(relative, REACH) ** 2
    spread = np.sqrt((deviations @ weight) / (deviations.astype(bool) @ weight))
    return Units(source, centre[source], REACH * typical, spread * typical)


def _median(values: Floats, weight: Floats) -> float:
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


def _medians_of_cells(table: Matrix, weight: Floats) -> Floats:
    """Return the weighted median of each row's stored cells, or zero without any."""
    order = np.lexsort((table.data, _row_of_cells(table)))
    below = np.append(0.0, np.cumsum(weight[table.indices[order]]))
    start, end = table.indptr[:-1], table.indptr[1:]
    middle = np.searchsorted(below, (below[start] + below[end]) / 2) - 1
    cells = np.append(table.data[order], 0.0)
    return np.where(end > start, cells[np.clip(middle, start, end - 1)], 0.0)


def _centred(table: Matrix, centre: Floats) -> Matrix:
    ones = sparse.csr_matrix(np.ones(table.shape[1]))
    return table - sparse.csr_matrix(centre[:, None]) @ ones


def _row_of_cells(table: Matrix) -> Indices:
    return np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
