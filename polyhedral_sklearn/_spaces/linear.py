"""The linear kernel, whose feature space is the user's own columns."""

from math import sqrt

import numpy as np
from scipy import sparse

from .._core.arrays import (
    EPS,
    Floats,
    Indices,
    Matrix,
    chunks,
    dense,
    spread,
    squared_norms,
    take,
)
from .._core.gram import FactorGram, Gram
from .._core.lowrank import KERNEL_RANK
from .kernel import Attributes, Kernel, middle, rows_per_chunk, shifted


class Linear(Kernel):
    """Rows are centred, so that their products do not cancel far from the origin."""

    has_coef = cheap = True

    def adapt(self, X: Matrix, index: Indices) -> None:
        self._centre = middle(X, index) if self.centred else np.zeros(X.shape[1])
        self.error = (X.shape[1] + 8) * EPS

    def prepare(self, X: Matrix) -> Matrix:
        return shifted(X, self._centre)

    def values(self, A: Matrix, B: Matrix, rough: bool = False) -> Floats:
        return dense(A @ B.T)

    def diagonal(self, A: Matrix) -> Floats:
        return squared_norms(A)

    def spacing(self, X: Matrix, allowed: float) -> float:
        # Rounding s coordinates to multiples of β moves a row by at most β·√s/2.
        return 2 * allowed / sqrt(X.shape[1])

    def gram(
        self, X: Matrix, index: Indices | None = None, cache_bytes: float = 0
    ) -> Gram:
        index = np.arange(X.shape[0]) if index is None else index
        self.adapt(X, index)
        features = take(X, index).astype(np.float64, copy=False)
        if not sparse.issparse(features):
            features -= self._centre
        elif self._centre.any():
            features = self.prepare(features)
        return FactorGram(_compact(features))

    def about_origin(self, X: Matrix, index: Indices, gram: Gram) -> Floats:
        parts = (X[span] for span in chunks(X.shape[0], rows_per_chunk(X)))
        lengths = [squared_norms(part.astype(np.float64, copy=False)) for part in parts]
        return np.concatenate(lengths)[index]

    def keep(self, X: Matrix, support: Indices, dual_coef: Floats) -> Attributes:
        coef = np.zeros((len(dual_coef), X.shape[1]))
        # Each piece costs a dense sum, so very wide sparse rows come in larger ones.
        for span in chunks(len(support), max(rows_per_chunk(X), X.shape[1] // 16)):
            coef += dual_coef[:, span] @ self.prepare(take(X, support[span]))
        return {"coef_": coef, "support_vectors_": np.empty((0, 0))}

    def offset(self, state: Attributes) -> Floats:
        return state["coef_"] @ self._centre

    def score_error(self, gram: Gram, state: Attributes, faces: slice) -> float:
        far = np.abs(state["coef_"][faces]) @ np.abs(self._centre)
        return super().score_error(gram, state, faces) + 16 * gram.error * far.max()

    def products(
        self, state: Attributes, X: Matrix, rough: bool
    ) -> tuple[Floats, float]:
        return np.ascontiguousarray(dense(state["coef_"] @ X.T)), 0.0


def _compact(features: Matrix) -> Matrix:
    """Drop the empty columns, and make mostly empty data sparse.

    Neither padding nor the form of X can then change how a problem is solved.
    """
    if sparse.issparse(features):
        used = np.zeros(features.shape[1], dtype=bool)
        used[features.indices] = True
        if used.all() or not used.any():
            return features
        place = (np.cumsum(used) - 1).astype(features.indices.dtype)
        parts = features.data, place[features.indices], features.indptr
        return sparse.csr_matrix(parts, (features.shape[0], int(used.sum())))
    # A few rows nearly always show that every column is used, and spare a full pass.
    if not features[spread(len(features), 64)].any(axis=0).all():
        used = features.any(axis=0)
        if used.any() and not used.all():
            features = features.compress(used, 1)
    # Sparse products pay off when under an eighth of the entries are stored.
    wide = features.shape[1] > KERNEL_RANK
    if wide and 8 * np.count_nonzero(features) < features.size:
        return sparse.csr_matrix(features)
    return features
