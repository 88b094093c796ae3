"""Coordinates in which the variation that healthy rows share counts for little."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Mask

# A wild cell lies this many times its column's usual range beyond that range, and a
# wild residual is this many times as long as the median one.
_FENCE = 3
_LEAST_VARIANCE = 1e-6  # of standardised columns; the controls may all be alike


class Standardised(NamedTuple):
    """``rows = (X[:, columns] - centre) / scale``, but for the wild cells of X."""

    rows: Floats
    columns: Mask
    centre: Floats
    scale: Floats


def standardise(X: Floats, weight: Floats, control: Mask) -> Standardised:
    """Clip wild cells, drop constant columns, and centre the rest on the controls."""
    # The usual range is that of the middle nine tenths, which wild cells cannot move.
    low, high = np.quantile(X, [0.05, 0.95], axis=0)
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    X = X.clip(low - reach, high + reach)
    columns = np.ptp(X, axis=0) > 0
    if not columns.any():
        raise ValueError("Every column of X is constant, so there are no subtypes.")
    X = X[:, columns]
    centre = np.average(X[control], axis=0, weights=weight[control])
    extent = np.ptp(X, axis=0)  # dividing by it first keeps the squares finite
    rows = (X - centre) / extent
    mean = np.average(rows, axis=0, weights=weight)
    deviation = np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weight))
    return Standardised(rows / deviation, columns, centre, extent * deviation)


class Whitener(NamedTuple):
    """A symmetric linear map: it shrinks along `axes` by `factors`, then divides."""

    axes: Floats
    factors: Floats
    deviation: float

    def __call__(self, rows: Floats) -> Floats:
        change = (rows @ self.axes.T * (self.factors - 1)) @ self.axes
        return (rows + change) / self.deviation


def whitener(residuals: Floats, weight: Floats) -> Whitener:
    """Return the map that flattens the axes of more than median variance to that.

    The narrower axes are left alone: their variances are the least well known, and
    stretching them would stretch noise.
    """
    residuals, share = shortened(residuals), weight / weight.sum()
    _, singular, axes = np.linalg.svd(
        residuals * np.sqrt(share)[:, None], full_matrices=False
    )
    variances = np.pad(singular**2, (0, residuals.shape[1] - len(singular)))
    variances = _shrunk(variances, np.sum(residuals**2, axis=1), share)
    median = max(float(np.median(variances)), _LEAST_VARIANCE)
    wide = np.count_nonzero(variances > median)
    return Whitener(axes[:wide], np.sqrt(median / variances[:wide]), median**0.5)


def shortened(residuals: Floats) -> Floats:
    """Return residuals of which none is long enough to rule their variance."""
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-300
    return residuals * (np.minimum(lengths, _FENCE * np.median(lengths)) / lengths)


def _shrunk(variances: Floats, squared_lengths: Floats, share: Floats) -> Floats:
    """Return the eigenvalues of Ledoit and Wolf's estimate of a covariance.

    Unlike scikit-learn's, this takes weights and needs no matrix of columns × columns.
    """
    spread = np.sum((variances - variances.mean()) ** 2)
    noise = (share @ squared_lengths**2 - variances @ variances) * (share @ share)
    shrinkage = np.clip(noise / spread, 0, 1) if spread else 0
    return variances + shrinkage * (variances.mean() - variances)
