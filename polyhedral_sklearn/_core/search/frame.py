"""Well-conditioned coordinates for the sampled rows, in which the descent runs.

Under the linear kernel they lose nothing: they are the user's own columns, either
rotated and whitened or, where that would cost too much, only rescaled.

Gradient descent on a non-convex loss magnifies the last bits of its input. Everything
that it is given is therefore rounded to a coarse grid, so that the same data in other
units, or as a precomputed kernel, gives the very same numbers.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from ..arrays import Floats, Indices, Matrix, chunks, coarse, dense, take
from ..gram import Gram
from ..lowrank import KERNEL_RANK, Span, on_grid, ridge_of, sketch, whitening
from ..problem import Face

_WHITENED_COLUMNS = 1024  # decorrelating more would cost more than the descent
_GRID = 2.0**-12  # of a standard deviation: far over rounding, and far under a margin


class Points(NamedTuple):
    """The rows of ``matrix - centre``, in float32. The last column is all ones.

    The centre is kept apart, so that a sparse matrix stays sparse.
    """

    matrix: Matrix
    centre: Floats | None = None

    def batches(self, rows: Indices) -> list["Points"]:
        """Return the points of each line of `rows`."""
        taken = take(self.matrix, rows.ravel())
        spans = chunks(rows.size, rows.shape[1])
        return [Points(taken[span], self.centre) for span in spans]

    def rows(self, rows: Indices) -> Floats:
        """Return a few points as an array of the shape of `rows`, and then columns."""
        points = dense(take(self.matrix, rows.ravel())).reshape(*rows.shape, -1)
        return points if self.centre is None else points - self.centre

    def scores(self, faces: Floats) -> Floats:
        """Return ``faces @ points.T``."""
        flat = faces.reshape(-1, faces.shape[-1])
        scores = flat @ self.matrix.T
        if self.centre is not None:
            scores = np.subtract(scores, (flat @ self.centre)[:, None], order="C")
        return scores.reshape(*faces.shape[:-1], -1)

    def combine(self, shares: Floats) -> Floats:
        """Return ``shares @ points``."""
        flat = shares.reshape(-1, shares.shape[-1]).astype(np.float32, copy=False)
        total = flat @ self.matrix
        if self.centre is not None:
            total = np.subtract(total, flat.sum(1)[:, None] * self.centre, order="C")
        return total.reshape(*shares.shape[:-1], -1)


class Frame(NamedTuple):
    """Points, the weights that turn squared coordinates into |w|², and the way back.

    `face` returns the face whose scores are those of the given coordinates.
    """

    points: Points
    metric: Floats
    face: Callable[[Floats], Face]


def frame_of(gram: Gram, rows: Indices, gamma: float, is_flat: bool) -> Frame:
    """Return the frame for `rows`. A curved space is cut to its first dimensions."""
    rank = KERNEL_RANK
    if gram.unprojected.dimension < np.inf or (is_flat and gram.dimension < np.inf):
        rank = max(int(min(gram.dimension, len(rows))), rank)
    # Whitening fills every column, so it must not multiply the data's size.
    if rank > min(max(8 * gram.entries_per_row, KERNEL_RANK), _WHITENED_COLUMNS):
        return _rescaled(gram, rows, gamma)
    span, coordinates = sketch(gram, rows, rank)
    mean = coordinates.mean(axis=0)
    coordinates -= mean
    transform, metric = whitening(coordinates, gamma)
    points = np.ones((len(rows), span.rank + 1), np.float32)
    points[:, :-1] = on_grid(coordinates @ transform, _GRID)
    face = partial(_from_span, span, mean, transform)
    return Frame(Points(points), np.append(metric, 0.0), face)


def _from_span(span: Span, mean: Floats, transform: Floats, place: Floats) -> Face:
    normal = transform @ place[:-1]
    intercept = float(place[-1]) - (mean + span.shift) @ normal
    return Face(span.pivots, normal @ span.basis, intercept)


def _rescaled(gram: Gram, rows: Indices, gamma: float) -> Frame:
    """Return the Gram's own columns, the large ones scaled down to the typical one."""
    columns = gram.coordinates(rows)
    share = np.full(len(rows), 1 / len(rows))
    mean = share @ columns
    squares = columns.power(2) if sparse.issparse(columns) else columns**2
    variance = np.maximum(share @ squares - mean**2, 0)
    # The ridge is up to a twentieth of the typical variance, so this adds about that.
    scale = coarse(1 / np.sqrt(variance + 20 * ridge_of(variance, gamma)))
    matrix, ones = columns @ sparse.diags(scale), np.ones((len(rows), 1))
    if sparse.issparse(matrix):
        matrix = sparse.hstack([matrix, ones], "csr")
    else:
        matrix = np.hstack([matrix, ones])
    centre = np.append(mean * scale, 0).astype(np.float32)
    points = Points(matrix.astype(np.float32), centre)
    return Frame(points, np.append(scale**2, 0.0), partial(_fitted, gram, rows, scale))


def _fitted(gram: Gram, rows: Indices, scale: Floats, place: Floats) -> Face:
    """Return the combination of `rows` that comes nearest to a normal."""
    columns = gram.coordinates(rows)
    combine = LinearOperator(
        (len(scale), len(rows)),
        lambda coef: scale * ((coef - coef.mean()) @ columns),
        lambda normal: (scores := columns @ (scale * normal)) - scores.mean(),
    )
    # The descent knows the normal no better than this.
    coef = lsqr(combine, place[:-1] * scale**2, atol=1e-4, btol=1e-4)[0]
    coef -= coef.mean()
    return Face(rows, coef, float(place[-1] - gram.combine(coef, rows, rows).mean()))
