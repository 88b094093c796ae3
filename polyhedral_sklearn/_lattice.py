"""The lattice of the discretised solver, and the space of rows snapped to it."""

from math import isfinite, sqrt
from typing import Any

import numpy as np
from scipy import sparse

from ._core.arrays import Indices, Matrix, squared_norms, take
from ._core.gram import FactorGram, KernelGram
from ._core.paper.lp import SNAP
from ._core.problem import Face
from ._entries import TrainingKernel
from ._kernel import Kernel, is_definite, scale_error
from ._space import Space, Weights

_KERNELS = ("linear", "rbf", "poly", "laplacian")


def spacing(kernel: Kernel, X: Matrix, radius: float, gamma: float) -> float:
    """Return a β for which snapping moves no row's feature by more than γ·radius/4.

    Rounding s coordinates to multiples of β moves a row by at most β·√s/2.
    """
    name, params, width = kernel["name"], kernel["params"], X.shape[1]
    allowed = SNAP * gamma * radius
    if name == "laplacian":
        # It has no Lipschitz constant, but |φ(a) − φ(b)|² ≤ 2g·|a − b|₁.
        return float(allowed**2 / (params["gamma"] * width))
    if name == "linear":
        shift = allowed
    elif name == "rbf":
        shift = allowed / sqrt(2 * params["gamma"])
    else:
        reach = sqrt(squared_norms(X).max())
        if not reach:
            return 1.0  # every row is the origin, which any lattice holds
        # The constant must hold out to the snapped rows, which may be longer.
        shift = allowed / _polynomial_lipschitz(params, reach)
        shift = allowed / _polynomial_lipschitz(params, reach + min(shift, reach))
        shift = min(shift, reach)
    return 2 * shift / sqrt(width)


def _polynomial_lipschitz(params: dict[str, Any], reach: float) -> float:
    """Return the feature map's Lipschitz constant on the ball of radius `reach`."""
    g, c, p = params["gamma"], params["coef0"], params["degree"]
    inner = np.float64(g * reach**2)
    with np.errstate(all="ignore"):
        power = (inner + c) ** (p / 2 - 1)
        return float(np.sqrt(p * g) * power * np.sqrt(p * inner + c))


def snap(X: Matrix, beta: float) -> Matrix:
    """Return X with each entry at the nearest multiple of β. Zeros stay zero."""
    snapped = X.copy()
    values = snapped.data if sparse.issparse(snapped) else snapped
    # Beyond this, floats are further apart than the lattice.
    coarse = np.abs(values) < beta * 2**52
    values[coarse] = np.round(values[coarse] / beta) * beta
    return snapped


class SnappedSpace(Space):
    """The m rows of `plain`, followed by their m snapped copies, at the same scale."""

    def __init__(
        self, plain: Space, kernel: Kernel, X: Any, gamma: float, cache_bytes: float
    ) -> None:
        _require_lattice(kernel)
        X = take(X, plain.rows.index).astype(np.float64, copy=False)
        self.spacing = spacing(kernel, X, plain.radius, gamma)
        if not (isfinite(self.spacing) and self.spacing > 0):
            raise ValueError(scale_error("The spacing of the lattice"))
        both = [X, snap(X, self.spacing)]
        self._X = sparse.vstack(both, "csr") if sparse.issparse(X) else np.vstack(both)
        self.rows = plain.rows.reordered(np.tile(np.arange(X.shape[0]), 2))
        self.radius, self._linear = plain.radius, kernel["name"] == "linear"
        self.gram = (
            FactorGram(self._X / self.radius)
            if self._linear
            else KernelGram(TrainingKernel(kernel, self._X), self.radius, cache_bytes)
        )

    def export(self, faces: list[Face]) -> Weights:
        weights = super().export(faces)
        if not self._linear:
            return weights
        return weights._replace(coef=weights.dual_coef @ self.vectors(weights.support))

    def vectors(self, support: Indices) -> Matrix:
        """Return the rows at these positions, in the user's units."""
        return take(self._X, support)


def _require_lattice(kernel: Kernel) -> None:
    name = kernel["name"]
    if not (isinstance(name, str) and name in _KERNELS and is_definite(kernel)):
        raise ValueError(
            "solver='discretized' snaps the rows to a lattice, whose spacing is known "
            "for kernel='linear', 'rbf', 'laplacian', and 'poly' with coef0 >= 0. Got "
            f"kernel={name!r}; use solver='von_neumann' with it."
        )
