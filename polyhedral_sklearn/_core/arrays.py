"""Array types and the few array helpers that every layer uses."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[Any]  # float64, or float32 where a value is `rough`
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a dense array or a CSR matrix
Label: TypeAlias = Any  # a class or a group, of the user's own type
Labels: TypeAlias = NDArray[Label]

EPS = float(np.finfo(np.float64).eps)
EPS32 = float(np.finfo(np.float32).eps)
PIECE = 2**18  # entries that are worked on at once: two megabytes of float64
_LONG_COPY = 2**25  # larger copies go in pieces, so that Ctrl-C is heard


def dense(matrix: Matrix) -> Floats:
    """Return a small result as an array, whichever form its operands had."""
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def take(matrix: Matrix, rows: Indices) -> Matrix:
    """Return a copy of the given rows."""
    if sparse.issparse(matrix):
        return matrix[rows]
    width = matrix.size // max(len(matrix), 1)
    # NumPy's `take` would first copy the whole of an array in any other layout.
    if len(rows) * width <= _LONG_COPY and matrix.flags.c_contiguous:
        return matrix.take(rows, axis=0)
    taken = np.empty((len(rows), *matrix.shape[1:]), matrix.dtype)
    for span in chunks(len(rows), PIECE // width):
        taken[span] = matrix[rows[span]]
    return taken


def squared_norms(matrix: Matrix) -> Floats:
    """Return the squared length of each row."""
    if sparse.issparse(matrix):
        return matrix.power(2) @ np.ones(matrix.shape[1])
    return np.einsum("ij,ij->i", matrix, matrix)


def chunks(total: int, size: int) -> Iterator[slice]:
    """Cut ``range(total)`` into slices of at most `size`."""
    size = max(size, 1)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def spread(total: int, count: int) -> Indices:
    """Return at most `count` evenly spaced indices below `total`."""
    if total <= count:
        return np.arange(total)
    ticks = 2 * np.arange(count, dtype=np.int64) + 1
    return (ticks * total // (2 * count)).astype(np.intp)


def draw(weight: Floats, count: int) -> tuple[Indices, Floats]:
    """Draw at most `count` positions at even steps of weight, the heavy ones surely.

    Also return the weight that each stands for.
    """
    if len(weight) <= count:
        return np.arange(len(weight)), weight
    edges = np.cumsum(weight)
    step = edges[-1] / count
    # An irrational offset keeps the steps off the edges, where rounding would decide.
    hits = np.searchsorted(edges, (np.arange(count) + 0.381966011) * step)
    drawn, times = np.unique(hits, return_counts=True)
    return drawn, times * step


def largest(values: Floats, count: int) -> Indices:
    """Return the positions of the `count` largest values, largest first.

    Values are compared in single precision and ties go to the earlier position, so
    that rounding noise does not decide between rows that symmetry makes equal.
    """
    single = values.clip(-1e38, 1e38).astype(np.float32)
    if count == 1:
        return np.array([single.argmax()])
    if count >= len(single):
        return np.argsort(-single, kind="stable")
    (top,) = (single >= np.partition(single, -count)[-count]).nonzero()
    return top[(-single[top]).argsort(kind="stable")[:count]]


def coarse(values: Floats) -> Floats:
    """Round to a few digits, so that values equal but for rounding become equal."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 4093) / 4093, exponent)  # odd: no exact ties
