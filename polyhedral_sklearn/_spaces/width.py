"""From an estimator's parameters to a kernel whose width is a number."""

from copy import deepcopy

import numpy as np
from scipy import sparse

from .._core.arrays import (
    Floats,
    Indices,
    Mask,
    Matrix,
    chunks,
    draw,
    squared_norms,
    take,
)
from .._core.ball import FENCE, USUAL
from . import kind_of
from .kernel import (
    Kernel,
    Params,
    entries,
    middle,
    pieces,
    rows_per_chunk,
    scale_error,
    shifted,
    used_columns,
)

_MEDIAN_ROWS = 512  # their pairs fix a median far better than a width needs
# Wild rows that widen the kernel by more leave the other rows' values to rounding.
_SWAMPED = 1e4


def resolve(params: Params, X: Matrix, index: Indices, weight: Floats) -> Kernel:
    """Return the kernel that an estimator's `params` describe for rows ``X[index]``."""
    name, extra = params["kernel"], dict(params["kernel_params"] or {})
    kind = kind_of(name)
    if callable(name):
        # set_params(kernel__width=...) must not reach a model that is already fitted.
        return kind(deepcopy(name) if hasattr(name, "set_params") else name, extra)
    values = {**params, "gamma": params["kernel_gamma"], **extra}
    kernel = kind(name, {key: np.array(values[key]).item() for key in kind.parameters})
    if rule := width_rule(params):
        with np.errstate(all="ignore"):
            if rule == "median":
                unit = _median_distance(kernel, X, index, weight)
            elif rule == "scale":
                unit = X.shape[1] * _tame_variance(X, index, weight)
            else:
                unit = X.shape[1]
        if not 1e-300 < unit < 1e300:
            raise ValueError(scale_error("The spread of X"))
        kernel.params["gamma"] = 1 / unit
    return kernel


def width_rule(params: Params) -> str | None:
    """Return "scale", "auto" or "median" if one of them sets the kernel's width."""
    width = (params["kernel_params"] or {}).get("gamma", params["kernel_gamma"])
    has_width = "gamma" in kind_of(params["kernel"]).parameters
    return width if has_width and isinstance(width, str) else None


def distances(kernel: Kernel, rows: Matrix) -> Floats:
    """Return the kernel's own distances among a few rows."""
    rows, size = rows.astype(np.float64), rows.shape[0]
    lower = np.zeros((size, size))
    for down in chunks(size, 64):
        for across in chunks(down.stop, 64):
            lower[down, across] = kernel.distances(
                *used_columns(rows[down], rows[across])
            )
    return np.maximum(lower, lower.T)


def _median_distance(
    kernel: Kernel, X: Matrix, index: Indices, weight: Floats
) -> float:
    """Return the weighted median of the distances between unequal rows, or 1."""
    drawn, share = draw(weight / weight.max(), _MEDIAN_ROWS)
    rows = take(X, index[drawn])
    if not (rows[1:] != rows[:-1]).sum():
        return 1.0
    distance = distances(kernel, rows)
    apart = np.tril(distance) > 0
    if not apart.any():
        return 0.0  # every distance has underflowed
    order = np.argsort(distance[apart])
    below = np.cumsum(np.outer(share, share)[apart][order])
    half = np.searchsorted(below, below[-1] * (0.5 - 1e-9))  # ties survive rounding
    return float(distance[apart][order[half]])


def tame(X: Matrix, index: Indices) -> Mask:
    """Return which of the rows ``X[index]`` are not wild in X's own columns."""
    centre = middle(X, index)
    parts = pieces(X, index)
    distance = np.concatenate([squared_norms(shifted(p, centre)) for p in parts])
    usual = np.quantile(distance, USUAL, method="higher")
    return np.asarray(distance <= (FENCE**2 * usual or np.inf))


def _tame_variance(X: Matrix, index: Indices, weight: Floats) -> float:
    """Return the variance, without the wild rows if they swamp all the others."""
    whole, kept = _variance(X, index, weight), tame(X, index)
    rest = whole if kept.all() else _variance(X, index[kept], weight[kept])
    return whole if whole <= _SWAMPED * rest else rest


def _variance(X: Matrix, index: Indices, weight: Floats) -> float:
    """Return the weighted variance of all entries, or 1 if they are all the same."""
    share, width = weight / weight.sum(), X.shape[1]
    spans = list(chunks(len(index), rows_per_chunk(X)))
    # Moments about a cell, then about the mean, do not cancel far from the origin.
    first = float(X[index[0], 0])

    def moments(centre: float) -> Floats:
        """Return the mean and mean square about `centre`, and whether any differ."""
        total = np.zeros(3)
        for span in spans:
            rows, unstored = take(X, index[span]).astype(np.float64), np.zeros(1)
            if sparse.issparse(rows):
                unstored = width - np.diff(rows.indptr)
            values = entries(rows)
            values -= centre
            sums = rows @ np.ones(width) - unstored * centre
            squares = squared_norms(rows) + unstored * centre * centre
            varies = values.any() or (unstored * centre).any()
            total += share[span] @ sums / width, share[span] @ squares / width, varies
        return total

    shift, _, varies = moments(first)
    return float(moments(first + shift)[1]) if varies else 1.0
