"""The narrow interface through which every solver sees the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from math import inf

import numpy as np
from scipy import sparse

from .arrays import EPS, Floats, Indices, Matrix, chunks, dense, squared_norms, take
from .cache import Cache

# Up to this many rows, exact answers cost milliseconds. Every form of a kernel then
# gives the same model to rounding, and not just within the gap.
EXACT_ROWS = 1024
# These are fixed, so that the size of the cache cannot change the model.
TILE = 512  # a float32 tile of this side stays near the processor's cache
TILED_ROWS = 11_000  # the tiles of this many rows about fill the default cache
HELD_VALUES = 2**24  # in any dense array of work space

Operator = Callable[[Floats], Floats]
View = Callable[[Floats, Indices], Floats]
Values = Callable[[Indices, Indices, bool], Floats]


class Gram(ABC):
    """The matrix G of inner products between the training rows.

    Attributes
    ----------
    diagonal : ndarray of shape (m,)
    error : float
        A bound on the error of a float64 entry, as a share of its rows' diagonal.
    rough_error : float
        The typical error of an entry asked for with ``rough=True``; 0 if those are
        exact too.
    dimension : int or inf
        The number of `coordinates`; infinite if there are none.
    entries_per_row : float
        How many of a row's coordinates are stored, on average.
    """

    diagonal: Floats
    error: float
    rough_error: float = 0.0
    dimension: float = inf
    entries_per_row: float = inf

    def __len__(self) -> int:
        return len(self.diagonal)

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, rough: bool = False) -> Floats:
        """Return ``G[rows][:, columns]`` as a new array."""

    @abstractmethod
    def combine(
        self,
        coef: Floats,
        support: Indices,
        rows: Indices | None = None,
        rough: bool = False,
    ) -> Floats:
        """Return ``coef @ G[support][:, rows]``; `rows` defaults to all."""

    @abstractmethod
    def operator(self, rows: Indices, rough: bool = False) -> Operator:
        """Return ``v -> G[rows][:, rows] @ v``, prepared for many calls."""

    @abstractmethod
    def view(self, rows: Indices) -> View:
        """Return `combine` restricted to `rows`, prepared for many small supports."""

    def row(self, index: int) -> Floats:
        """Return ``G[index]``."""
        return self.combine(np.ones(1), np.array([index]))

    def holds(self, count: int) -> bool:
        """Return whether what is prepared for `count` rows can be kept in memory."""
        return True

    def streams(self, count: int) -> bool:
        """Return whether there are coordinates, but too dear for `count` rows."""
        return self.dimension < inf and not self.holds(count)

    def coordinates(self, rows: Indices) -> Matrix:
        """Return Z with ``G[rows][:, rows] = Z Zᵀ``, if `dimension` is finite."""
        raise NotImplementedError

    def expand(self, normal: Floats) -> tuple[Indices, Floats] | None:
        """Return rows and coefficients for a normal, if the Gram has its own basis."""
        return None

    def compact(self, coef: Floats, support: Indices) -> tuple[Indices, Floats]:
        """Return a combination in the Gram's own basis, or as it is."""
        return support, coef

    def coarse(self) -> "Gram":
        """Return a cheaper Gram whose faces are faces of this one, if there is one."""
        return self

    @property
    def unprojected(self) -> "Gram":
        """The Gram of the kernel itself, which proofs are about."""
        return self

    def noise(self, rows: Indices) -> float:
        """Bound the error of an entry among `rows`."""
        return self.error * float(self.diagonal[rows].max(initial=0))

    def doubt(self, coef: Floats, support: Indices) -> float:
        """Return how far off ``combine(coef, support, rough=True)`` may be."""
        # The errors of entries add up like noise, and this is eight times the typical.
        return 8 * self.rough_error * float(np.linalg.norm(coef))

    def squared_lengths(self, coef: Floats, support: Indices) -> Floats:
        """Return the squared length of each combination ``coef @ φ(support)``."""
        return np.sum(coef * self.combine(coef, support, support), axis=-1)

    def longest(self, coef: Floats, support: Indices) -> float:
        """Bound from above the distance between two convex combinations.

        As Σ |coef| = 2, rounding moves its square by at most 4 times the error of an
        entry and of its summation. The rest of the 16 leaves room for the verifier's.
        """
        error = (self.error + len(support) * EPS) * self.diagonal[support].max()
        squared = float(self.squared_lengths(coef, support))
        return float(np.sqrt(max(squared, 0) + 16 * error))

    def divide(self, radius: float) -> None:
        """Divide every length by `radius`, once, before anything is solved."""
        self.diagonal = self.diagonal / radius**2
        self.rough_error /= radius**2


class FactorGram(Gram):
    """G = Z Zᵀ for a dense or CSR matrix Z, which it owns and keeps in that form."""

    def __init__(self, features: Matrix) -> None:
        self.features = features
        self.diagonal = squared_norms(features)
        self.dimension = widest = features.shape[1]
        self.entries_per_row = features.size / features.shape[0]
        if sparse.issparse(features):
            widest = int(np.diff(features.indptr).max())
        # One rounding for each term of a product, and a few for centring and scaling.
        self.error = (widest + 8) * EPS
        self._whole: Floats | None = None

    def block(self, rows: Indices, columns: Indices, rough: bool = False) -> Floats:
        if self._whole is not None:
            return self._whole.take(rows, axis=0).take(columns, axis=1)
        left = self.coordinates(rows)
        return dense(left @ (left if columns is rows else self.coordinates(columns)).T)

    def combine(
        self,
        coef: Floats,
        support: Indices,
        rows: Indices | None = None,
        rough: bool = False,
    ) -> Floats:
        if rows is not None and (self._whole is not None or 4 * len(rows) < len(self)):
            return self.view(rows)(coef, support)
        scores = self.normals(coef, support) @ self.features.T  # cheaper than a copy
        return scores if rows is None else scores.take(rows, axis=-1)

    def operator(self, rows: Indices, rough: bool = False) -> Operator:
        features = self.coordinates(rows)
        transposed = features.T
        return lambda vector: features @ (transposed @ vector)

    def view(self, rows: Indices) -> View:
        if (whole := self._whole) is not None:
            return lambda coef, support: (coef @ whole[support]).take(rows, axis=-1)
        targets = self.coordinates(rows).T
        return lambda coef, support: self.normals(coef, support) @ targets

    def coordinates(self, rows: Indices) -> Matrix:
        if len(rows) == len(self) and (np.diff(rows) == 1).all():
            return self.features
        return take(self.features, rows)

    def normals(self, coef: Floats, support: Indices) -> Floats:
        """Return the combinations ``coef @ Z[support]`` themselves."""
        if coef.ndim == 1 and 4 * len(support) > len(self):
            return np.bincount(support, coef, len(self)) @ self.features
        return coef @ self.coordinates(support)

    def squared_lengths(self, coef: Floats, support: Indices) -> Floats:
        return np.sum(self.normals(coef, support) ** 2, axis=-1)

    def longest(self, coef: Floats, support: Indices) -> float:
        # With coordinates nothing cancels in the square: the error is in the length.
        error = (len(support) + self.dimension + 64) * EPS
        reach = np.abs(coef) @ np.sqrt(self.diagonal[support]) + 1
        return float(np.sqrt(self.squared_lengths(coef, support)) + 16 * error * reach)

    def divide(self, radius: float) -> None:
        super().divide(radius)
        values = self.features.data if sparse.issparse(self.features) else self.features
        values /= radius
        if sparse.issparse(self.features) and len(self) <= EXACT_ROWS:
            # A sparse product has a large overhead, and these take a few megabytes.
            self._whole = dense(self.features @ self.features.T)


class KernelGram(Gram):
    """G from a function `values(rows, columns, rough)`, cached within `cache_bytes`.

    What is cached never alters what is computed, so the size of the cache changes
    the time of a fit and nothing else.
    """

    def __init__(
        self,
        values: Values,
        diagonal: Floats,
        error: float,
        rough_error: float = 0.0,
        cache_bytes: float = 0,
    ) -> None:
        self._values, self._scale, self.cache = values, 1.0, Cache(cache_bytes)
        self._everything = np.arange(len(diagonal))
        self.diagonal, self.error, self.rough_error = diagonal, error + EPS, rough_error

    def block(self, rows: Indices, columns: Indices, rough: bool = False) -> Floats:
        values = self._values(rows, columns, rough)
        if self._scale != 1:
            values *= self._scale
        return values

    def combine(
        self,
        coef: Floats,
        support: Indices,
        rows: Indices | None = None,
        rough: bool = False,
    ) -> Floats:
        rows = self._everything if rows is None else rows
        total = np.zeros((*coef.shape[:-1], len(rows)))
        # With few support rows, a tile takes more columns to stay about as large.
        width = TILE**2 // 2 // max(min(len(support), TILE), 32)
        for part in chunks(len(support), TILE):
            for span in chunks(len(rows), width):
                tile = self._values(support[part], rows[span], rough)
                total[..., span] += coef[..., part].astype(tile.dtype) @ tile
        return total * self._scale

    def operator(self, rows: Indices, rough: bool = False) -> Operator:
        spans, name = list(chunks(len(rows), TILE)), (rough, rows.tobytes())
        self.cache.retain(lambda key: key[0] == name)

        def multiply(vector: Floats) -> Floats:
            product = np.zeros(len(rows))
            for j, i in combinations_with_replacement(spans, 2):  # one triangle
                if (tile := self.cache.get(key := (name, i.start, j.start))) is None:
                    tile = self._values(rows[i], rows[j], rough)
                    self.cache.put(key, tile, evict=False)
                vector = vector.astype(tile.dtype, copy=False)
                product[i] += tile @ vector[j]
                if i != j:
                    product[j] += vector[i] @ tile
            return product * self._scale

        return multiply

    def view(self, rows: Indices) -> View:
        return partial(self._combine_cached, rows.tobytes(), rows)

    def row(self, index: int) -> Floats:
        return self._combine_cached(
            b"", self._everything, np.ones(1), np.array([index])
        )

    def holds(self, count: int) -> bool:
        return count <= TILED_ROWS

    def divide(self, radius: float) -> None:
        super().divide(radius)
        self._scale /= radius**2

    def _combine_cached(
        self, name: bytes, rows: Indices, coef: Floats, support: Indices
    ) -> Floats:
        total = np.zeros(len(rows))
        for span in chunks(len(support), max(2**20 // len(rows), 32)):
            keys = [(name, index) for index in support[span].tolist()]
            found = [self.cache.get(key) for key in keys]
            if missing := [place for place, row in enumerate(found) if row is None]:
                block = self._values(support[span][missing], rows, False)
                for place, row in zip(missing, block, strict=True):
                    found[place] = self.cache.put(keys[place], row.copy())
            total += coef[span] @ np.array(found)
        return total * self._scale
