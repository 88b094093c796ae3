"""Upper bounds on a witness's distance, for kernels that are known by their formula.

The points are float64, dense or CSR, or else a dense array of Fractions. They are
shifted and scaled before anything is rounded, so the magnitude of the data is harmless.
"""

from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .data import (
    Array,
    Csr,
    Floats,
    Points,
    Scalar,
    UserData,
    exact,
    points,
    used_columns,
)
from .proof import ClaimedWitness

EPS = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).smallest_subnormal)  # bounds an underflow's error
BLOCK = 256  # rows of kernel values that are held at a time
_ROOM = 1022  # the sum of two numbers under 2**1022 does not overflow
_NO_MAGNITUDE = -20_000  # the exponent of zero: under that of any number that is read
_DENSE_ENOUGH = 8  # with a non-zero in every 8 cells, an array is quicker than CSR

Metric = Callable[[Points, Points], Floats]


def distances(
    name: str,
    params: Mapping[str, Scalar],
    X: UserData,
    witnesses: list[ClaimedWitness],
) -> list[Decimal]:
    """Bound the distance between the two means of each witness."""
    if name not in _KERNELS:
        raise ValueError(f"{name!r} is not a kernel that is positive semi-definite")
    bound, keys = _KERNELS[name]
    values = _parameters(params, keys)
    used = np.unique(np.concatenate([witness.rows for witness in witnesses]))
    table = points(X, used)
    if name == "chi2" and table.min() < 0:
        raise ValueError("'chi2' is not positive semi-definite on negative values")
    return [
        bound(_compact(table[np.searchsorted(used, rows)]), coef, **values)
        for rows, coef in witnesses
    ]


def _parameters(params: Mapping[str, Scalar], keys: set[str]) -> dict[str, Fraction]:
    if set(params) != keys:
        raise ValueError(f"'kernel_params' must hold exactly {sorted(keys)}")
    values = {key: exact(value) for key, value in params.items()}
    for key, value in values.items():
        if not (value >= 0 if key == "coef0" else value > 0) or (
            key == "degree" and value.denominator != 1
        ):
            raise ValueError(
                f"it is not positive semi-definite with {key}={params[key]}"
            )
    return values


def _linear(P: Points, coef: Floats) -> Decimal:
    P = _from_first(P)
    exponent = _exponent(abs(P).max())
    P, rounding = _scaled(P, -exponent), _rounding(P)
    error = rounding * (np.abs(coef) @ abs(P)) + 4 * len(coef) * TINY
    length = np.hypot.reduce(np.abs(coef @ P) + error) * (1 + rounding)
    return Decimal(length) * Decimal(2) ** exponent


def _cosine(P: Points, coef: Floats) -> Decimal:
    P = _scaled(_divide_rows(P, _dense(abs(P).max(axis=1))), 0)
    P = _divide_rows(P, np.sqrt(_squared_norms(P)))
    return Decimal(np.linalg.norm(coef @ P) + 4 * _rounding(P))


def _poly(
    P: Points, coef: Floats, gamma: Fraction, degree: Fraction, coef0: Fraction
) -> Decimal:
    """Work with the kernel divided by its largest value, ``top**degree``."""
    exponent = _exponent(abs(P).max())
    P, power = _scaled(P, -exponent), int(degree)
    gamma *= Fraction(4) ** exponent
    top = gamma * Fraction(_squared_norms(P).max()) + coef0 or Fraction(1)
    slope, constant = float(gamma / top), float(coef0 / top)

    def values(span: slice) -> Floats:
        return (slope * _dense(P[span] @ P.T) + constant) ** power

    squared, _ = _quadratic_form(values, coef, BLOCK)
    error = 4 * np.expm1(power * _rounding(P))
    unit = (Decimal(top.numerator) / top.denominator) ** power
    return (Decimal(abs(squared) + error) * unit).sqrt()


def _exponential(
    metric: Metric,
    order: int,
    shiftable: bool,
    P: Points,
    coef: Floats,
    gamma: Fraction,
) -> Decimal:
    """Handle exp(−gamma · metric), where scaling by s scales `metric` by s**order.

    The coefficients sum to 0, so 1 may be subtracted from the kernel. That keeps the
    precision of one that is nearly constant.
    """
    inexact = P.dtype == object
    P = _from_first(P) if inexact and shiftable else P
    # The rate is then 1 or more, so where the metric overflows the kernel is 0.
    shift = min((_exponent(gamma) - 2) // order, _ROOM - _exponent(abs(P).max()))
    P, rate = _scaled(P, shift), float(gamma / Fraction(2) ** (order * shift))
    underflow = 8 * sum(P.shape) * TINY * rate
    between = partial(_sparse_metric, metric, order) if sparse.issparse(P) else metric

    def values(span: slice) -> Floats:
        return np.expm1(-rate * between(P[span], P))

    squared, size = _quadratic_form(values, coef, 1 if sparse.issparse(P) else BLOCK)
    distance = np.sqrt(abs(squared) + _rounding(P) * size + 4 * underflow)
    if inexact:  # rounding moved each point, by less than to the next float
        steps = [metric(p, p + np.spacing(p)).item() for p in P[:, None]]
        distance += np.abs(coef) @ np.sqrt(2 * (rate * np.array(steps) + underflow))
    return Decimal(distance)


def _chi2_metric(A: Points, B: Points) -> Floats:
    """Return Σ (a − b)² / (a + b), in an order in which no square underflows."""
    return np.array([((a - B) / np.maximum(a + B, TINY) * (a - B)).sum(1) for a in A])


def _sparse_metric(metric: Metric, order: int, row: Csr, B: Csr) -> Floats:
    """Add the metric on the columns of one row to that on the others, where it is 0."""
    elsewhere = np.ones(B.shape[1])
    elsewhere[row.indices] = 0
    rest = B.copy()
    rest.data = np.abs(B.data * elsewhere[B.indices]) ** order
    return metric(row.data[None], B[:, row.indices].toarray()) + rest @ elsewhere


def _quadratic_form(
    values: Callable[[slice], Floats], coef: Floats, height: int
) -> tuple[float, float]:
    """Return ``coef @ K @ coef``, and the same sum with every term made positive."""
    squared = size = 0.0
    for start in range(0, len(coef), height):
        span = slice(start, start + height)
        block = values(span)
        squared += float(coef[span] @ block @ coef)
        size += float(np.abs(coef[span]) @ np.abs(block) @ np.abs(coef))
    return squared, size


def _rounding(P: Points) -> float:
    """Bound the relative error of the coefficients and of sums along either axis."""
    return float(2 * P.shape[0] + P.shape[1] + 64) * EPS


def _exponent(number: Scalar) -> int:
    """Return an e with 2**(e − 2) < number < 2**e."""
    top, bottom = number.as_integer_ratio()
    return int(top.bit_length() - bottom.bit_length() + 1) if top else _NO_MAGNITUDE


def _scaled(P: Points, exponent: int) -> Points:
    """Return P · 2**exponent in float64."""
    if P.dtype == object:
        return (P * Fraction(2) ** exponent).astype(np.float64)
    if sparse.issparse(P):
        return _with_data(P, np.ldexp(P.data, exponent))
    return np.ldexp(P, exponent)


def _from_first(P: Points) -> Points:
    """Subtract the first row; from a sparse matrix, only where no row has a zero."""
    if not sparse.issparse(P):
        return P - P[0]
    full = P.getnnz(axis=0) == P.shape[0]
    return _with_data(P, P.data - (P[0].toarray()[0] * full)[P.indices])


def _divide_rows(P: Points, by: Array) -> Points:
    by = np.where(by == 0, 1, by).ravel()
    if sparse.issparse(P):
        return _with_data(P, P.data / np.repeat(by, np.diff(P.indptr)))
    return P / by[:, None]


def _squared_norms(P: Points) -> Floats:
    return (P.power(2) if sparse.issparse(P) else P**2) @ np.ones(P.shape[1])


def _compact(P: Points) -> Points:
    if not sparse.issparse(P):
        return P
    P = used_columns(P)
    return P.toarray() if P.shape[0] * P.shape[1] <= _DENSE_ENOUGH * P.nnz else P


def _with_data(P: Csr, data: Floats) -> Csr:
    return sparse.csr_matrix((data, P.indices, P.indptr), P.shape)


def _dense(values: Points) -> Array:
    return values.toarray() if sparse.issparse(values) else values


_KERNELS: dict[str, tuple[Callable[..., Decimal], set[str]]] = {
    "linear": (_linear, set()),
    "cosine": (_cosine, set()),
    "poly": (_poly, {"gamma", "degree", "coef0"}),
    "rbf": (
        partial(_exponential, partial(cdist, metric="sqeuclidean"), 2, True),
        {"gamma"},
    ),
    "laplacian": (
        partial(_exponential, partial(cdist, metric="cityblock"), 1, True),
        {"gamma"},
    ),
    "chi2": (partial(_exponential, _chi2_metric, 1, False), {"gamma"}),
}
