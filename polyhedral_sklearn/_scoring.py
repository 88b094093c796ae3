"""Face scores of new rows, computed a chunk at a time."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import get_config

from ._core.arrays import Floats, chunks, dense
from ._kernel import Kernel, scale_error
from ._pairing import pairing
from ._validation import require_finite

_TILE = 2**17  # kernel values per block: a megabyte, to stay in the processor's cache


def polyhedra(n_faces: Any) -> list[slice]:
    """Return the faces of each polyhedron, given how many each has."""
    ends = np.cumsum(n_faces).tolist()
    return [slice(start, end) for start, end in pairwise([0, *ends])]


class Scorer(NamedTuple):
    """What prediction needs of a fitted model. `basis` depends on the kernel.

    Linear: nothing, as `coef` acts on the features. Precomputed: the support's
    positions. Otherwise: the support rows.
    """

    kernel: Kernel
    basis: Any
    coef: Floats
    intercept: Floats

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> "Scorer":
        """Return the scorer for an estimator's fitted attributes."""
        kernel, intercept = state["_kernel"], state["intercept_"]
        if kernel["name"] == "linear":
            return cls(kernel, None, state["coef_"], intercept)
        basis = "support_" if kernel["name"] == "precomputed" else "support_vectors_"
        return cls(kernel, state[basis], state["dual_coef_"], intercept)

    def scores(
        self, X: Any, rough: bool = False
    ) -> Iterator[tuple[slice, Floats, float]]:
        """Yield each chunk's rows, its scores (n_faces, n_rows) and their doubt.

        The doubt is zero unless `rough` allowed float32 kernel values.
        """
        for span in chunks(X.shape[0], self._chunk_rows(X)):
            rows = X if span.stop - span.start == X.shape[0] else X[span]
            with np.errstate(over="ignore", invalid="ignore"):
                scores, doubt = self._products(rows, rough)
                scores += self.intercept[:, None]
                finite = np.isfinite(scores.sum()) or np.isfinite(scores).all()
            if not finite:
                if X.dtype.kind == "f":
                    require_finite(X)
                raise ValueError(scale_error("A score"))
            yield span, scores, doubt

    def _chunk_rows(self, X: Any) -> int:
        """Return how many rows fit well within scikit-learn's `working_memory`."""
        width = len(self.coef)
        if self.kernel["name"] == "precomputed":
            width += len(self.basis)
        elif not sparse.issparse(X):
            width += int(np.prod(X.shape[1:]))
        allowed = int(get_config()["working_memory"] * 2**20) // (64 * width)
        return min(allowed, 2**14, 2**22 // width)

    def _products(self, rows: Any, rough: bool) -> tuple[Floats, float]:
        if self.kernel["name"] == "precomputed":
            rows = rows[:, self.basis]
        if self.kernel["name"] in ("linear", "precomputed"):
            return np.ascontiguousarray(dense(self.coef @ rows.T)), 0.0
        total = np.zeros((len(self.coef), rows.shape[0]))
        if not self.coef.size:
            return total, 0.0
        values = pairing(self.kernel, self.basis, rows)
        rough = rough and values.rough_error > 0
        coef = self.coef.astype(np.float32) if rough else self.coef
        tile = min(_TILE, int(get_config()["working_memory"] * 2**20) // 64)
        for part in chunks(coef.shape[1], 512):
            for span in chunks(rows.shape[0], tile // (part.stop - part.start)):
                total[:, span] += coef[:, part] @ values.block(part, span, rough)
        size = (
            np.linalg.norm(self.coef, axis=1).max()
            + np.abs(self.coef).sum(axis=1).max() / 256
        )
        return total, 16 * values.rough_error * size if rough else 0.0
