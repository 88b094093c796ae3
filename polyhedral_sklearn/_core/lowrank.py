"""Coordinates for rows, from a pivoted Cholesky factorisation of G."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .arrays import Floats, Indices, chunks, coarse, largest, spread, squared_norms
from .gram import HELD_VALUES, TILE, Gram
from .linalg import inverse

KERNEL_RANK = 128  # this many coordinates cost little more than their kernel values
_UNBLOCKED = 512  # rows; the blocked routine wakes SciPy's threads: see `linalg`


class Span(NamedTuple):
    """The affine hull of a few rows, the `pivots`, with orthonormal axes.

    A row x has the coordinates ``basis @ G[pivots, x] - shift``, so the first pivot is
    the origin. Each axis's coefficients sum to zero, so nothing here depends on where
    the data's own origin is, nor on how it was rotated. `thinnest` is the squared
    length that the last pivot added, as a share of the first's.
    """

    pivots: Indices
    basis: Floats
    shift: Floats
    thinnest: float

    @property
    def rank(self) -> int:
        return len(self.basis)

    def first(self, rank: int) -> "Span":
        """Return the hull of the first pivots, in the same first axes."""
        basis = self.basis[:rank, : rank + 1]
        return Span(self.pivots[: rank + 1], basis, self.shift[:rank], self.thinnest)

    def project(self, gram: Gram, rows: Indices, rough: bool = False) -> Floats:
        """Return the coordinates of `rows`, one row each."""
        # Combining the pivots first is cheaper, if the normals that it makes will fit.
        if gram.dimension * max(self.rank, 1) <= HELD_VALUES:
            return gram.combine(self.basis, self.pivots, rows).T - self.shift
        dtype = np.float32 if rough else np.float64
        coordinates = np.empty((len(rows), self.rank), dtype)
        basis = self.basis.astype(dtype)
        for part in chunks(len(rows), 2 * TILE):
            values = gram.block(self.pivots, rows[part], rough).T
            for axes in chunks(self.rank, TILE // 2):
                used = slice(axes.stop + 1)  # no axis draws on a later pivot
                heights = values[:, used] @ basis[axes, used].T
                coordinates[part, axes] = heights - self.shift[axes]
        return coordinates

    def residual(self, gram: Gram, rows: Indices, coordinates: Floats) -> Floats:
        """Return each row's squared distance from the hull."""
        origin = self.pivots[:1]
        along = gram.combine(np.ones(1), origin, rows)
        distance = gram.diagonal[rows] - 2 * along + gram.diagonal[origin]
        return np.maximum(distance - squared_norms(coordinates), 0)


def span_of(gram: Gram, candidates: Indices, rank: int, floor: float) -> Span:
    """Return the hull of at most `rank` + 1 candidates, the first among them.

    A candidate joins only if it lies more than √floor from the hull of the others.
    """
    block = gram.block(candidates, candidates)
    relative = block - block[0] - block[:, :1] + block[0, 0]
    # A slight tilt settles ties by position, where rounding would settle them by luck.
    tilt = 1 - 1e-6 * np.arange(len(block)) / len(block)
    floor = max(floor, 1e3 * gram.noise(candidates), 1e-300)
    factorise = lapack.dpstf2 if len(block) <= _UNBLOCKED else lapack.dpstrf
    upper, order, found, _ = factorise((relative * tilt * tilt[:, None]).T, floor)
    chosen = order[: min(found, rank) if relative.max() > floor else 0] - 1
    lower = np.triu(upper[: len(chosen), : len(chosen)]).T / tilt[chosen, None]
    axes = inverse(lower)
    basis, used = np.column_stack([-axes.sum(axis=1), axes]), np.append(0, chosen)
    thinnest = (lower[-1, -1] / lower[0, 0]) ** 2 if len(chosen) else 1.0
    return Span(candidates[used], basis, basis @ block[used, 0], float(thinnest))


def sketch(gram: Gram, rows: Indices, rank: int) -> tuple[Span, Floats]:
    """Return a hull of at most `rank` dimensions for `rows`, and their coordinates.

    Pivots come first from evenly spaced rows, which follows the density of the data,
    and then from the rows that those leave farthest away. Nothing is lost if the rows
    span no more than `rank` dimensions.
    """
    # A quarter more candidates, as some will lie in the hull of the others.
    count, floor = rank + rank // 4 + 1, max(1e3 * gram.noise(rows), 1e-11)
    candidates = rows[spread(len(rows), count)]
    # A short pivot magnifies rounding, so the first rounds wait for a longer one.
    for least in 1e-4, 1e-6, 1e-8, 0.0, 0.0:
        span = span_of(gram, candidates, rank, max(floor, least))
        coordinates = span.project(gram, rows)
        residual = span.residual(gram, rows, coordinates)
        farthest = largest(residual, count)
        farthest = farthest[residual[farthest] > 100 * floor]
        if span.rank >= rank or not len(farthest):
            break
        candidates = np.concatenate([span.pivots, rows[farthest]])
    return span, coordinates


def whitening(centred: Floats, gamma: float) -> tuple[Floats, Floats]:
    """Return a matrix that whitens the rows, and the squared length of each column."""
    covariance = centred.T @ centred / len(centred)
    ridge = ridge_of(covariance.diagonal(), gamma)
    # Rounding must not turn the axes, so the covariance goes on a fine grid.
    variance, axes = np.linalg.eigh(on_grid(covariance, ridge / 256))
    variance = np.maximum(variance, 0) + ridge
    return axes / np.sqrt(variance), 1 / variance


def ridge_of(variance: Floats, gamma: float) -> float:
    """Directions much thinner than the margin cannot matter: do not magnify them."""
    typical = variance.sum() / max(len(variance), 1)
    return float(coarse(np.array(max(min(0.05 * typical, gamma**2), 1e-14))))


def on_grid(values: Floats, spacing: float) -> Floats:
    """Round `values` in place to multiples of `spacing`."""
    values *= 1 / spacing
    np.rint(values, out=values)
    values *= spacing
    return values
