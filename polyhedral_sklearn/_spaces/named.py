"""The named kernels that scikit-learn evaluates."""

from math import frexp, ldexp, sqrt
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel, pairwise_kernels

from .._core.arrays import EPS, Floats, Indices, Matrix, dense, squared_norms
from .kernel import Kernel, KernelName, Params, entries, scale_error, used_columns


class _Named(Kernel):
    """A kernel of `pairwise_kernels`, kept within the range of float64.

    `order` is the power of the rows' unit that the width multiplies. Where it is set,
    rows absorb the width as a power of two, which is exact. Their products then cannot
    underflow before a large width has acted on them.
    """

    order: ClassVar[int] = 0
    takes_sparse: ClassVar[bool] = True

    def adapt(self, X: Matrix, index: Indices) -> None:
        self.error = (X.shape[1] + 64) * EPS * self.params.get("degree", 1)
        self._power = frexp(self.params["gamma"])[1] // self.order if self.order else 0

    def prepare(self, X: Matrix) -> Matrix:
        rows = X.astype(np.float64)
        values = entries(rows)
        with np.errstate(over="ignore"):
            np.ldexp(values, self._power, out=values)
        if not np.isfinite(values).all():
            raise ValueError(scale_error("X times the kernel's width"))
        return rows

    def values(self, A: Matrix, B: Matrix, rough: bool = False) -> Floats:
        if not self.takes_sparse or sparse.issparse(A) != sparse.issparse(B):
            A, B = used_columns(A, B)
        params = dict(self.params)
        if self._power:
            params["gamma"] = ldexp(params["gamma"], -self.order * self._power)
        with np.errstate(all="ignore"):
            values = pairwise_kernels(A, B, metric=self.name, **params)
        if not np.isfinite(values).all():
            raise ValueError(scale_error(f"A value of the {self.name!r} kernel"))
        return np.asarray(values)


class Laplacian(_Named):
    parameters = ("gamma",)

    def distances(self, A: Floats, B: Floats) -> Floats:
        return cdist(A, B, "cityblock")

    def spacing(self, X: Matrix, allowed: float) -> float:
        # It has no Lipschitz constant, but |φ(a) − φ(b)|² ≤ 2g·|a − b|₁.
        return float(allowed**2 / (self.params["gamma"] * X.shape[1]))


class AdditiveChi2(_Named):
    definite: bool | None = None
    positive_only, takes_sparse = True, False


class Chi2(AdditiveChi2):
    parameters, order, definite = ("gamma",), 1, True

    def distances(self, A: Floats, B: Floats) -> Floats:
        power = int(np.frexp(max(A.max(), B.max()))[1])  # keeps the squares in range
        return np.ldexp(
            -additive_chi2_kernel(np.ldexp(A, -power), np.ldexp(B, -power)), power
        )


class Sigmoid(_Named):
    parameters, order, definite = ("gamma", "coef0"), 2, False


class Polynomial(_Named):
    parameters, order = ("gamma", "degree", "coef0"), 2

    def __init__(self, name: KernelName, params: Params) -> None:
        super().__init__("poly", params)
        self.definite = True if params["coef0"] >= 0 else None

    def spacing(self, X: Matrix, allowed: float) -> float | None:
        if not self.definite:
            return None
        reach = sqrt(squared_norms(X).max())
        if not reach:
            return 1.0  # every row is the origin, which any lattice holds
        # The constant must hold out to the snapped rows, which may be longer.
        shift = allowed / self._lipschitz(reach)
        shift = allowed / self._lipschitz(reach + min(shift, reach))
        return 2 * min(shift, reach) / sqrt(X.shape[1])

    def _lipschitz(self, reach: float) -> float:
        """Return the feature map's Lipschitz constant on the ball of radius `reach`."""
        g, c, p = self.params["gamma"], self.params["coef0"], self.params["degree"]
        inner = np.float64(g * reach**2)
        with np.errstate(all="ignore"):
            power = (inner + c) ** (p / 2 - 1)
            return float(np.sqrt(p * g) * power * np.sqrt(p * inner + c))


class Cosine(_Named):
    def prepare(self, X: Matrix) -> Matrix:
        """Scale each row to a largest entry near 1, to keep its squares in range."""
        rows = X.astype(np.float64)
        power = np.frexp(dense(abs(rows).max(axis=1)).ravel())[1]
        if not sparse.issparse(rows):
            return np.ldexp(rows, -power[:, None], out=rows)
        np.ldexp(rows.data, -np.repeat(power, np.diff(rows.indptr)), out=rows.data)
        return rows
