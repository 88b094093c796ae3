"""Put the training rows in a form that does not depend on how they were listed.

Rows of weight zero are dropped, repeats are merged into weights, and the rest are
sorted by their content. Weighting then equals repeating, and shuffling changes nothing.
"""

import hashlib
import pickle
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._core.arrays import PIECE, Floats, Indices, Mask, Matrix, chunks, take
from .._core.search.folds import FOLDS

Form = Literal["numbers", "objects", "gram"]

_OFTEN = 0.1  # of repeated rows: so many are disputed if one label in 30 is wrong


class DistinctRows(NamedTuple):
    """Distinct rows: their first positions in X, their classes and total weights.

    `of_each` has the distinct row of each row of X, and -1 for a row without weight.
    `disputed` marks those that also occur with another label, if any do.
    """

    ids: Indices
    labels: Indices
    weight: Floats
    of_each: Indices
    disputed: Mask | None = None


def distinct_rows(
    X: Matrix, labels: Indices, weight: Floats, form: Form = "numbers"
) -> DistinctRows:
    """Return the distinct rows that have weight."""
    index, of_each = np.flatnonzero(weight), np.full(len(weight), -1)
    sort = {"numbers": _by_value, "objects": _by_pickle, "gram": _by_products}[form]
    order, repeats = sort(X, index)
    index = index[order]
    if not repeats.any():
        of_each[index] = np.arange(len(index))
        return DistinctRows(index, labels[index], weight[index], of_each)
    identity = np.cumsum(~repeats, dtype=np.int64) * (labels.max() + 1) + labels[index]
    order = np.lexsort((weight[index], identity))  # a fixed order for the sums
    index = index[order]
    is_new = np.diff(identity[order], prepend=-1) > 0
    of_each[index], starts = np.cumsum(is_new) - 1, np.flatnonzero(is_new)
    first = np.minimum.reduceat(index, starts)
    content = identity[order[starts]] // (labels.max() + 1)
    disputed = np.bincount(content)[content] > 1
    total = np.add.reduceat(weight[index], starts)
    return DistinctRows(
        first, labels[first], total, of_each, disputed if disputed.any() else None
    )


def separate_repeats(rows: DistinctRows, groups: Indices | None) -> Indices | None:
    """Return among how many folds each distinct row's repeats may be shared, if any.

    Without groups, repeats may be copies, or just a weight. Those of a disputed row
    cannot be. And if disputes are common, as among texts that recur, then so are true
    repeats. They show in a class whose lightest weight, one row's, is its commonest.
    """
    if groups is not None:
        if len(rows.ids) == len(groups):
            return None
        counted = np.flatnonzero(rows.of_each >= 0)
        pairs = np.unique(rows.of_each[counted] * len(groups) + groups[counted])
        return np.minimum(np.bincount(pairs // len(groups)), FOLDS)
    if rows.disputed is None:
        return None
    repeats = np.where(rows.disputed, rows.weight, 1)
    for label in np.unique(rows.labels):
        own = np.flatnonzero(rows.labels == label)
        weights, counts = np.unique(rows.weight[own], return_counts=True)
        repeated = rows.disputed[own] | (rows.weight[own] > weights[0])
        if counts.argmax() == 0 and rows.disputed[own].sum() > _OFTEN * repeated.sum():
            repeats[own] = np.round(rows.weight[own] / weights[0])
    return np.clip(repeats, 1, FOLDS).astype(np.intp)


def _sorted_runs(key: NDArray[Any]) -> tuple[Indices, Mask]:
    """Return the order of `key`, and which sorted entries equal the one before."""
    order = np.argsort(key)
    key = key[order]
    return order, np.append(False, key[1:] == key[:-1])


def _by_value(X: Matrix, index: Indices) -> tuple[Indices, Mask]:
    """Sort along a fixed direction, an order that shifting and scaling preserve."""
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1]) / (4 * X.shape[1])
    if sparse.issparse(X):
        key = np.nan_to_num(X @ direction)
    else:
        parts = (X[span] for span in chunks(len(X), PIECE // X.shape[1]))
        rows = (np.ascontiguousarray(part, dtype=np.float64) for part in parts)
        key = np.concatenate([_heights(part, direction) for part in rows])
    order, repeats = _sorted_runs(key[index])
    suspects = np.flatnonzero(repeats)
    if not _all_equal(X, index[order[suspects]], index[order[suspects - 1]]):
        tied = np.flatnonzero(repeats | np.append(repeats[1:], False))
        content = np.array([_digest(_row_bytes(X, row)) for row in index[order[tied]]])
        within = np.lexsort((content, np.cumsum(~repeats)[tied]))
        order[tied], content = order[tied[within]], content[within]
        repeats[tied[1:]] &= content[1:] == content[:-1]
    return order, repeats


def _heights(rows: Floats, direction: Floats) -> Floats:
    # Unlike BLAS, einsum rounds a row the same way wherever it stands.
    heights = np.einsum("ij,j->i", rows, direction)
    if np.isfinite(heights).all():
        return heights
    # A missing cell counts as a number that other cells seldom hold.
    return np.einsum("ij,j->i", np.where(np.isfinite(rows), rows, -np.e), direction)


def _all_equal(X: Matrix, these: Indices, those: Indices) -> bool:
    if sparse.issparse(X):
        return not (X[these] != X[those]).sum()
    return all(
        np.array_equal(take(X, these[span]), take(X, those[span]), equal_nan=True)
        for span in chunks(len(these), PIECE // X.shape[1])
    )


def _row_bytes(X: Matrix, row: int) -> bytes:
    if sparse.issparse(X):
        span = slice(X.indptr[row], X.indptr[row + 1])
        columns, values = X.indices[span], X.data[span]
    else:
        columns = np.flatnonzero(X[row])
        values = X[row, columns]
    return bytes(columns.astype(np.int64).tobytes() + values.astype(float).tobytes())


def _digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


def _by_pickle(X: Matrix, index: Indices) -> tuple[Indices, Mask]:
    """Treat objects as the same if they pickle the same, and else as distinct."""
    try:
        return _sorted_runs(np.array([_digest(pickle.dumps(X[i], 4)) for i in index]))
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return _sorted_runs(index)


def _by_products(K: Floats, index: Indices) -> tuple[Indices, Mask]:
    """Merge rows of a Gram matrix that agree to rounding, and sort by row sums."""
    diagonal = K.diagonal()[index].astype(np.float64)
    length = 1e-7 * np.sqrt(np.abs(diagonal))  # a value is as exact as two of these
    twin = np.arange(len(index))
    for span in chunks(len(index), PIECE // len(index)):
        distance = diagonal[span, None] - 2 * K[index[span]][:, index] + diagonal
        twin[span] = (np.abs(distance) <= 4 * length[span, None] * length).argmax(
            axis=1
        )
    for row in np.flatnonzero(twin != np.arange(len(index))):
        gaps = np.abs(K[index[row], index] - K[index[twin[row]], index])
        if (gaps > length[row] * length).any():
            twin[row] = row
    distinct = np.zeros(len(K))
    distinct[index[np.unique(twin)]] = 1 / len(index)
    sums = np.concatenate([K[span] @ distinct for span in chunks(len(K), 256)])
    order = np.lexsort((twin, (diagonal - 2 * sums[index])[twin]))
    return order, np.append(False, np.diff(twin[order]) == 0)
