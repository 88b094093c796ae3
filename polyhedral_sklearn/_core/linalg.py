"""Cholesky factors, built from matrix products.

NumPy's own routine is several times slower. SciPy's is fast, but its wheel brings a
second set of BLAS threads, and alternating between the two stalls for milliseconds per
call. So SciPy is given only blocks too small to wake them.
"""

import numpy as np
from scipy.linalg import blas, lapack

from .arrays import Floats

_BLOCK = 48  # columns at a time: enough for products to do most of the work
_WHOLE = 127  # the most rows that SciPy factorises on one thread


def cholesky(matrix: Floats, jitter: Floats | float = 0.0) -> Floats:
    """Return L with L Lᵀ = matrix + diag(jitter), adding more if rounding asks."""
    # From the rounding of the diagonal up to the largest float.
    for power in range(-15, 300):
        if (lower := try_cholesky(matrix, jitter)) is not None:
            return lower
        jitter = jitter + 10.0**power * (np.abs(matrix.diagonal()) + 1e-100)
    raise ValueError("The kernel has values that are not finite.")


def try_cholesky(matrix: Floats, jitter: Floats | float) -> Floats | None:
    """Return that L, or ``None`` if there is none."""
    size, start = len(matrix), 0
    factorise = lapack.spotrf if matrix.dtype == np.float32 else lapack.dpotrf
    lower, jitter = np.zeros(matrix.shape, matrix.dtype), jitter + np.zeros(size)
    while start < size:
        width = size - start if size - start <= _WHOLE else _BLOCK
        span = slice(start, start + width)
        panel = np.array(matrix[start:, span], order="C")
        if start:
            panel -= lower[start:, :start] @ lower[span, :start].T
        panel.ravel()[: width * width : width + 1] += jitter[span]
        corner, failed = factorise(panel[:width], lower=1)
        if failed:
            return None
        lower[span, span], start = corner, span.stop
        if start < size:
            lower[start:, span] = panel[width:] @ inverse(corner).T
    return lower


def solve(lower: Floats, vector: Floats) -> Floats:
    """Return (L Lᵀ)⁻¹ vector."""
    if not len(vector):
        return vector
    divide = blas.strsv if lower.dtype == np.float32 else blas.dtrsv
    return divide(lower.T, divide(lower.T, vector, trans=1))


def inverse(lower: Floats) -> Floats:
    """Return the inverse of a lower triangular matrix."""
    if len(lower) <= _BLOCK:
        invert = lapack.strtri if lower.dtype == np.float32 else lapack.dtrtri
        return invert(lower, lower=1)[0] if len(lower) else lower
    half, result = len(lower) // 2, np.zeros(lower.shape)
    result[:half, :half] = first = inverse(lower[:half, :half])
    result[half:, half:] = second = inverse(lower[half:, half:])
    result[half:, :half] = -second @ lower[half:, :half] @ first
    return result
