"""The Gram of the rows as projected on the hull of a few landmarks.

Every face that a solver finds in it is a combination of those landmarks alone.
"""

from functools import partial

import numpy as np

from .arrays import Floats, Indices, chunks
from .cache import Cache
from .gram import TILE, Gram, Operator, View
from .lowrank import KERNEL_RANK, Span

_HELD_ROWS = 16_384  # whose coordinates are worth computing, at the coarse rank


class SpanGram(Gram):
    """G = Z Zᵀ, where Z = G₀[:, landmarks] @ basisᵀ is computed as it is needed.

    `diagonal` is that of G₀, an upper bound. Witnesses are measured in G₀ too, so that
    a refutation is about the kernel itself.
    """

    def __init__(self, whole: Gram, span: Span, cache_bytes: float) -> None:
        self.whole, self._span = whole, span._replace(shift=np.zeros(span.rank))
        self._landmarks, self._basis = span.pivots, span.basis
        self._cache = Cache(cache_bytes)
        self.diagonal, self.error = whole.diagonal, whole.error
        self.dimension = self.entries_per_row = span.rank

    @property
    def unprojected(self) -> Gram:
        return self.whole

    def block(self, rows: Indices, columns: Indices, rough: bool = False) -> Floats:
        left = self.coordinates(rows)
        return left @ (left if columns is rows else self.coordinates(columns)).T

    def combine(
        self,
        coef: Floats,
        support: Indices,
        rows: Indices | None = None,
        rough: bool = False,
    ) -> Floats:
        support, coef = self.compact(coef, support)
        return self.whole.combine(coef, support, rows, rough)

    def operator(self, rows: Indices, rough: bool = False) -> Operator:
        features = self.coordinates(rows)
        return lambda vector: features @ (vector @ features)

    def view(self, rows: Indices) -> View:
        return partial(self.combine, rows=rows)

    def holds(self, count: int) -> bool:
        # A row's coordinates cost the square of their number, and a sweep does not.
        cheap = _HELD_ROWS * min(KERNEL_RANK / max(self.dimension, 1), 1) ** 2
        return count <= max(cheap, 2 * self.dimension)

    def coarse(self) -> Gram:
        return SpanGram(self.whole, self._span.first(KERNEL_RANK), 0)

    def coordinates(self, rows: Indices, rough: bool = False) -> Floats:
        return self._span.project(self.whole, rows, rough)

    def normals(self, coef: Floats, support: Indices) -> Floats:
        """Return the coordinates of the combinations ``coef @ φ(support)``."""
        return self.whole.combine(coef, support, self._landmarks) @ self._basis.T

    def expand(self, normal: Floats) -> tuple[Indices, Floats]:
        return self._landmarks, normal @ self._basis

    def compact(self, coef: Floats, support: Indices) -> tuple[Indices, Floats]:
        if np.array_equal(support, self._landmarks[: len(support)]):
            return support, coef
        return self.expand(self.normals(coef, support))

    def doubt(self, coef: Floats, support: Indices) -> float:
        support, coef = self.compact(coef, support)
        return self.whole.doubt(coef, support)

    def squared_lengths(self, coef: Floats, support: Indices) -> Floats:
        return np.sum(self.normals(coef, support) ** 2, axis=-1)

    def longest(self, coef: Floats, support: Indices) -> float:
        return self.whole.longest(coef, support)

    def sweep(
        self, rows: Indices, sign: Floats, cost: Floats, face: Floats, rough: bool
    ) -> tuple[Floats, Floats, float]:
        """Return a face's slacks, Σ β·z and Σ β for β = sign · cost · slack₊.

        `face` is the normal and then the intercept. Each tile of kernel values serves
        both the scores and the sum.
        """
        coef, intercept, slack = face[:-1] @ self._basis, face[-1], np.empty(len(rows))
        pull, total = np.zeros(len(coef)), 0.0
        spans = chunks(len(slack), 2 * TILE**2 // len(coef))
        tiles = {(rough, rows[span].tobytes()): span for span in spans}
        self._cache.retain(tiles.__contains__)
        for key, span in tiles.items():
            if (tile := self._cache.get(key)) is None:
                tile = self.whole.block(self._landmarks, rows[span], rough)
                self._cache.put(key, tile, evict=False)
            slack[span] = 1 - sign[span] * (coef.astype(tile.dtype) @ tile + intercept)
            mass = sign[span] * cost[span] * np.maximum(slack[span], 0)
            pull += tile @ mass.astype(tile.dtype)
            total += mass.sum()
        return slack, self._basis @ pull, total
