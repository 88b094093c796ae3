"""The RBF kernel, as one matrix product and one exponential."""

from math import sqrt
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .._core.arrays import (
    EPS,
    EPS32,
    Floats,
    Indices,
    Matrix,
    chunks,
    dense,
    squared_norms,
    take,
)
from .kernel import Kernel, middle, rows_per_chunk, shifted, used_columns

_CHEAP_COLUMNS = 64


class RBF(Kernel):
    """Rows are centred and scaled to u, so that a value is exp(−|u − v|²/2).

    A prepared row is (u, −|u|²/2, 1). With the last two entries of one side swapped,
    the product of two rows is the whole exponent.
    """

    parameters = ("gamma",)

    def adapt(self, X: Any, index: Indices) -> None:
        self._centre = middle(X, index)
        parts = (index[span] for span in chunks(len(index), rows_per_chunk(X)))
        squares = np.concatenate(
            [squared_norms(self._scaled(take(X, p))) for p in parts]
        )
        is_sparse = sparse.issparse(X)
        width = int(np.diff(X.indptr).max()) if is_sparse else X.shape[1]
        # Only pairs that are close matter, and then neither is much longer than these.
        reach, unit = 1 + 2 * float(squares.max()), (width + 8) * EPS
        self._cancels = unit * reach > 1e-9
        self.error = unit * (sqrt(reach) if self._cancels else reach)
        self.cheap = not is_sparse and width <= _CHEAP_COLUMNS
        single = not is_sparse and reach < 1e5
        self.rough_error = EPS32 * (1 + float(squares.mean()) / 2) if single else 0.0

    def prepare(self, X: Any) -> Any:
        rows = self._scaled(X)
        tail = np.column_stack([squared_norms(rows) / -2, np.ones(rows.shape[0])])
        if sparse.issparse(rows):
            return sparse.hstack([rows, tail], "csr")
        return np.hstack([rows, tail])

    def values(self, A: Any, B: Any, rough: bool = False) -> Floats:
        if self._cancels:  # the rows lie far apart, compared with the kernel's width
            return np.exp(self.distances(*used_columns(A[:, :-2], B[:, :-2])) / -2)
        if sparse.issparse(A):
            exponent = dense(A[:, :-2] @ B[:, :-2].T)
            exponent += dense(A[:, -2:-1]) + dense(B[:, -2:-1]).T
            return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)
        lowest = 2 * (A[:, -2].min() + B[:, -2].min())
        single = rough and self.rough_error > 0 and lowest > -1e5
        left = A.astype(np.float32 if single else float)
        left[:, -2:] = A[:, :-3:-1]
        exponent = left @ B.astype(left.dtype, copy=False).T
        floor = -50 if single else -600  # subnormal values slow every product
        if lowest < floor:
            np.clip(exponent, floor, 0, out=exponent)
        return np.exp(exponent, out=exponent)

    def diagonal(self, A: Any) -> Floats:
        return np.ones(A.shape[0])

    def distances(self, A: Floats, B: Floats) -> Floats:
        return cdist(A, B, "sqeuclidean")

    def spacing(self, X: Matrix, allowed: float) -> float:
        return 2 * allowed / sqrt(2 * self.params["gamma"]) / sqrt(X.shape[1])

    def _scaled(self, X: Matrix) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            rows = shifted(X, self._centre)
            values = rows.data if sparse.issparse(rows) else rows
            values *= sqrt(2) * sqrt(self.params["gamma"])
        np.clip(values, -1e140, 1e140, out=values)  # keeps squares finite
        return rows
