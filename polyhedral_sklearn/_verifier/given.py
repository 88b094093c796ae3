"""Upper bounds on a witness's distance, for a callable or a precomputed kernel.

The values may have been rounded, and so be slightly indefinite. The bounds hold both
for the values as they are and with the ridge added that makes them definite.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from .data import (
    Array,
    Csr,
    Floats,
    Indices,
    Mask,
    UserData,
    cells,
    count,
    rows_for_callable,
    take,
)
from .named import BLOCK, EPS
from .proof import ClaimedWitness

_MOST_CHECKED = 2048  # rows; the check of definiteness is cubic in them
_FEWEST_CHECKED = 64  # rows; a callable may be slow, and noise shows in this many
_COARSEST = 32 * float(np.finfo(np.float32).eps)  # a larger error is not rounding
_LEAST_ERROR = 64 * EPS  # even in float64, a value comes from many operations
_RIDGE_STEP = 16  # trades the number of factorisations against a tight bound


def distances(
    kernel: str | Callable[..., object],
    params: Mapping[str, object],
    X: UserData,
    witnesses: list[ClaimedWitness],
) -> list[Decimal]:
    """Bound the distance between the two means of each witness."""
    if callable(kernel):
        source = partial(_called, partial(kernel, **params), rows_for_callable(X))
        fewest = _FEWEST_CHECKED
    else:
        source, fewest = partial(_stored, X), _MOST_CHECKED
    rows, checked = _rows(witnesses, count(X), fewest)
    coef = _coefficients(witnesses, rows)
    sums = _Sums(coef, checked)
    for these, those, members in _blocks(coef, checked):
        sums.add(these, those, members, source(rows[these], rows[those]))

    lengths = sums.lengths()
    block = sums.block / lengths[checked, None] / lengths[checked]
    error = sums.precision + _asymmetry(block) + 2 * coef.getnnz(axis=1) * EPS
    ridge = _ridge((block + block.T) / 2, sums.precision)
    size = np.maximum(sums.size, (abs(coef) @ lengths) ** 2)
    added = ridge * (coef.multiply(lengths).power(2) @ np.ones(len(rows)))
    return [Decimal(d) for d in np.sqrt(np.abs(sums.squared) + error * size + added)]


def _called(
    kernel: Callable[..., UserData], X: Array | Csr, these: Indices, those: Indices
) -> Array:
    values = kernel(X[these], X[those])
    values = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if values.shape != (len(these), len(those)):
        raise ValueError("kernel(A, B) must have the shape (len(A), len(B))")
    return values


def _stored(K: UserData, these: Indices, those: Indices) -> Array:
    table = take(K, these)
    if not sparse.issparse(table):
        table = cells(table)
    if table.shape[1:] != (count(K),):
        raise ValueError("a precomputed kernel must be a square matrix")
    return table[:, those].toarray() if sparse.issparse(table) else table[:, those]


def _rows(
    witnesses: list[ClaimedWitness], n_rows: int, fewest: int
) -> tuple[Indices, Mask]:
    """Return the rows to read, and a mask of those to check for definiteness."""
    used = np.unique(np.concatenate([witness.rows for witness in witnesses]))
    checked = _spread(used, _MOST_CHECKED)
    others = np.setdiff1d(_spread(np.arange(n_rows), fewest), used)
    checked = np.append(checked, _spread(others, max(fewest - len(checked), 0)))
    rows = np.union1d(used, checked)
    return rows, np.isin(rows, checked)


def _spread(rows: Indices, most: int) -> Indices:
    size = min(most, len(rows))
    return rows[np.arange(size, dtype=np.int64) * len(rows) // max(size, 1)]


def _coefficients(witnesses: list[ClaimedWitness], rows: Indices) -> Csr:
    """Return a CSR matrix with a row for each witness and a column for each row."""
    used, coef = (np.concatenate(part) for part in zip(*witnesses, strict=True))
    owner = np.repeat(np.arange(len(witnesses)), [len(w.rows) for w in witnesses])
    shape = len(witnesses), len(rows)
    return sparse.csr_matrix((coef, (owner, np.searchsorted(rows, used))), shape)


def _blocks(coef: Csr, checked: Mask) -> Iterator[tuple[list[int], Indices, list[int]]]:
    """Yield blocks that hold each needed pair once, and the witnesses that need them.

    Rows that are in the same witnesses have the same partners, and so share a block.
    """
    by_row, alike = coef.tocsc(), defaultdict(list)
    for row, (a, b) in enumerate(pairwise(by_row.indptr)):
        alike[(checked[row], *by_row.indices[a:b].tolist())].append(row)
    for (is_checked, *members), rows in alike.items():
        partners = checked & is_checked
        partners[coef[members].indices] = True
        for start in range(0, len(rows), BLOCK):
            yield rows[start : start + BLOCK], np.flatnonzero(partners), members


class _Sums:
    """What is kept of the kernel's values as they pass by, block after block."""

    def __init__(self, coef: Csr, checked: Mask) -> None:
        self._coef, self._checked, self._place = coef, checked, np.cumsum(checked) - 1
        self.squared = np.zeros(coef.shape[0])  # coef @ K @ coef
        self.size = np.zeros(coef.shape[0])  # the same, with every term made positive
        self.block = np.zeros((checked.sum(), checked.sum()))
        self.precision = _LEAST_ERROR
        self._diagonal = np.zeros(len(checked))
        self._least = 0.0

    def add(
        self, these: list[int], those: Indices, members: list[int], values: Array
    ) -> None:
        values = self._widened(values)
        coef = self._coef[members]
        left, right = coef[:, these].toarray(), coef[:, those].toarray()
        self.squared[members] += (left @ values * right).sum(axis=1)
        self.size[members] += (abs(left) @ abs(values) * abs(right)).sum(axis=1)
        self._diagonal[these] = values[:, np.searchsorted(those, these)].diagonal()
        if self._checked[these[0]]:
            self.block[self._place[these]] = values[:, self._checked[those]]

    def _widened(self, values: Array) -> Floats:
        """Return the values in float64, and note how coarse their own type is."""
        if values.dtype.kind not in "biufO":
            raise ValueError("its values must be real numbers")
        info = np.finfo(values.dtype if values.dtype in ("f2", "f4") else np.float64)
        self.precision = max(self.precision, 4 * float(info.eps))
        self._least = max(self._least, float(info.smallest_normal))
        values = values.astype(np.float64, copy=False)
        if not np.isfinite(values).all():
            raise ValueError("a value is NaN, or is too large for float64")
        return values

    def lengths(self) -> Floats:
        """Return a length for each row, such that errors are relative to their product.

        It is √K(x, x), but no less than is usual, as small values come from
        cancellation, nor so small that they may have underflowed.
        """
        usual = max(np.median(self._diagonal), _COARSEST * self._diagonal.max())
        return np.sqrt(np.maximum(self._diagonal, max(usual, self._least)))


def _asymmetry(block: Floats) -> float:
    gap = float(np.abs(block - block.T).max())
    if not gap <= _COARSEST:
        raise ValueError(f"it is not symmetric, by {gap:.3g} of its size")
    return gap


def _ridge(block: Floats, precision: float) -> float:
    """Return a ridge that makes `block` definite, and that rounding could explain."""
    most = _COARSEST * np.sqrt(len(block))  # the norm of that many random errors
    ridge, diagonal = min(precision, most), block.diagonal().copy()
    while True:
        np.fill_diagonal(block, diagonal + ridge)
        try:
            np.linalg.cholesky(block)
        except np.linalg.LinAlgError:
            if ridge == most:
                raise ValueError("it is not positive semi-definite") from None
            ridge = min(_RIDGE_STEP * ridge, most)
        else:
            return float(ridge)
