"""A few dense coordinates for each row, and some rows' neighbours in them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import (
    PIECE,
    Floats,
    Indices,
    Mask,
    Matrix,
    chunks,
    dense,
    draw,
    spread,
    squared_norms,
    take,
)
from .._core.gram import Gram
from .._core.lowrank import span_of

_WIDTH = 64  # a random projection on so many keeps distances within about a fifth
_TYPICAL_ROWS = 256  # that set each coordinate's centre and scale
_MOST_LEVELS = 16  # of a column that is taken for categories
_SHORTEST_AXIS = 1e-8  # squared; a shorter one would magnify the kernel's rounding
_FARTHEST = 1e100  # so that squares stay finite

Reader = Callable[[Indices], Floats]
NEIGHBOURS = 32  # of a probe: a set of twins must end within these to be seen
PROBES = 32  # rows; dependence that matters shows in several of so many
_MOST_ROWS = 2**14  # dependence that so many do not show hardly flatters a model


class Coordinates(NamedTuple):
    """Reads rows in standard units, so that no column drowns the others.

    `continuous` marks the coordinates that hold more than a few levels, and `whole`
    those that hold whole numbers. `step` is the least gap between two of their values.
    """

    read: Reader
    centre: Floats
    scale: Floats
    continuous: Mask
    whole: Mask
    step: Floats

    @classmethod
    def of(cls, read: Reader, rows: Indices) -> "Coordinates":
        """Return the coordinates in the units that `rows` have."""
        values = np.sort(read(rows[spread(len(rows), _TYPICAL_ROWS)]), axis=0)
        centre = values[len(values) // 2]
        extent = np.where(values[0] < values[-1], values[-1] - values[0], np.inf)
        share = ((values - centre) / extent).std(axis=0)  # so that no square underflows
        gaps = np.diff(values, axis=0)
        continuous = np.count_nonzero(gaps, axis=0) >= _MOST_LEVELS
        scale = extent * np.where(share > 0, share, 1)
        # A few far cells, such as -9999, would flatten all other rows onto a line.
        middle = np.ptp(np.quantile(values, [0.25, 0.75], axis=0), axis=0)
        scale = np.where(continuous & (middle > 0), np.fmin(scale, 2 * middle), scale)
        step = gaps.min(axis=0, where=gaps > 0, initial=_FARTHEST**3) / scale
        return cls(read, centre, scale, continuous, (values % 1 == 0).all(axis=0), step)

    def __call__(self, rows: Indices) -> Floats:
        with np.errstate(over="ignore"):
            values = self.read(rows) - self.centre
            values /= self.scale
        return np.clip(values, -_FARTHEST, _FARTHEST, out=values)


def read_columns(X: Matrix, rows: Indices) -> Floats:
    """Return rows of X, with 0 for a missing cell. Wide rows are projected."""
    if X.shape[1] <= _WIDTH:
        return _finite(dense(take(X, rows)))
    if sparse.issparse(X):
        cells = sparse.coo_matrix(take(X, rows))
        bucket, sign = _hashed(cells.col)
        places = cells.row.astype(np.intp) * _WIDTH + bucket
        sums = np.bincount(places, _finite(cells.data) * sign, len(rows) * _WIDTH)
        return sums.reshape(-1, _WIDTH)
    columns = np.arange(X.shape[1])
    bucket, sign = _hashed(columns)
    projection = sparse.csr_matrix((sign, (columns, bucket)), (len(columns), _WIDTH))
    spans = chunks(len(rows), PIECE // len(columns))
    return np.vstack([_finite(take(X, rows[span])) @ projection for span in spans])


def kernel_reader(gram: Gram, of_each: Indices) -> Reader:
    """Return what reads rows that have no columns, from their inner products.

    `of_each` has the place in the Gram of each row of X.
    """
    span = span_of(gram, spread(len(gram), _WIDTH + 1), _WIDTH, _SHORTEST_AXIS)
    return lambda rows: span.project(gram, of_each[rows])


def _finite(values: Floats) -> Floats:
    values = values.astype(np.float64, copy=False)
    usable = np.abs(values) < _FARTHEST**3
    return values if usable.all() else np.where(usable, values, 0)


def _hashed(columns: Indices) -> tuple[Indices, Floats]:
    """Return the coordinate that each column is added to, and its sign there.

    A hash needs no table, however many columns there are.
    """
    return columns % _WIDTH, np.where(np.sin(columns + 1.0) * 1e4 % 2 < 1, 1.0, -1.0)


class Neighbourhoods(NamedTuple):
    """Sampled `points`, the positions of the `probes`, and their nearest others."""

    points: Floats
    labels: Indices
    probes: Indices
    nearest: Indices

    @classmethod
    def of(cls, at: Coordinates, rows: Indices, labels: Indices) -> "Neighbourhoods":
        """Probe each class about equally often."""
        few = spread(len(rows), _MOST_ROWS)
        points, labels = at(rows[few]), labels[few]
        probes = draw(1 / np.bincount(labels)[labels], PROBES)[0]
        return cls(points, labels, probes, nearest_to(points, probes))

    def offsets(self) -> Floats:
        """Return the way from each probe to each of its neighbours."""
        return self.points[self.nearest] - self.points[self.probes, None]


def nearest_to(points: Floats, these: Indices) -> Indices:
    """Return the positions of the nearest other points to `these`, in no order."""
    count = min(NEIGHBOURS + 1, len(points) - 1)
    remoteness = (-2 * points[these]) @ points.T
    remoteness += squared_norms(points)
    remoteness[np.arange(len(these)), these] = np.inf
    return np.argpartition(remoteness, count - 1)[:, :count]
