"""The RBF kernel, as one matrix product and one exponential."""

from math import sqrt

import numpy as np
from scipy import sparse

from .._core.arrays import EPS, EPS32, Floats, Indices, Matrix, dense, squared_norms
from .kernel import Kernel, entries, middle, pieces, shifted, used_columns

_CHEAP_COLUMNS = 64  # up to here, computing a value is as quick as fetching one
_MOST_ERROR = 1e-9  # beyond this, exponents are computed from differences of rows
_SINGLE_REACH = 1e5  # float32 knows an exponent this large only to a hundredth


class RBF(Kernel):
    """Rows are centred and scaled to u, so that a value is exp(−|u − v|²/2).

    A prepared row is (u, −|u|²/2, 1). With the last two entries of one side swapped,
    the product of two rows is the whole exponent.
    """

    parameters = ("gamma",)

    def adapt(self, X: Matrix, index: Indices) -> None:
        self._centre = middle(X, index)
        parts = map(self._scaled, pieces(X, index))
        squares = np.concatenate([squared_norms(part) for part in parts])
        is_sparse = sparse.issparse(X)
        width = int(np.diff(X.indptr).max()) if is_sparse else X.shape[1]
        # Only pairs that are close matter, and then neither is much longer than these.
        reach, unit = 1 + 2 * float(squares.max()), (width + 8) * EPS
        self._cancels = unit * reach > _MOST_ERROR
        self.error = unit * (sqrt(reach) if self._cancels else reach)
        self.cheap = not is_sparse and width <= _CHEAP_COLUMNS
        single = not is_sparse and reach < _SINGLE_REACH
        self.rough_error = EPS32 * (1 + float(squares.mean()) / 2) if single else 0.0

    def prepare(self, X: Matrix) -> Matrix:
        rows = self._scaled(X)
        tail = np.column_stack([squared_norms(rows) / -2, np.ones(rows.shape[0])])
        if sparse.issparse(rows):
            return sparse.hstack([rows, tail], "csr")
        return np.hstack([rows, tail])

    def values(self, A: Matrix, B: Matrix, rough: bool = False) -> Floats:
        if self._cancels:  # the rows lie far apart, compared with the kernel's width
            return np.exp(self.distances(*used_columns(A[:, :-2], B[:, :-2])) / -2)
        if sparse.issparse(A):
            exponent = dense(A[:, :-2] @ B[:, :-2].T)
            exponent += dense(A[:, -2:-1]) + dense(B[:, -2:-1]).T
            return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)
        lowest = 2 * (A[:, -2].min() + B[:, -2].min())
        single = rough and self.rough_error > 0 and lowest > -_SINGLE_REACH
        left = A.astype(np.float32 if single else float)
        left[:, -2:] = A[:, :-3:-1]
        exponent = left @ B.astype(left.dtype, copy=False).T
        floor = -50 if single else -600  # subnormal values slow every product
        if lowest < floor:
            np.clip(exponent, floor, 0, out=exponent)
        return np.exp(exponent, out=exponent)

    def diagonal(self, A: Matrix) -> Floats:
        return np.ones(A.shape[0])

    def spacing(self, X: Matrix, allowed: float) -> float:
        return 2 * allowed / sqrt(2 * self.params["gamma"]) / sqrt(X.shape[1])

    def _scaled(self, X: Matrix) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            rows = shifted(X, self._centre)
            values = entries(rows)
            values *= sqrt(2) * sqrt(self.params["gamma"])
        np.clip(values, -1e140, 1e140, out=values)  # keeps squares finite
        return rows
