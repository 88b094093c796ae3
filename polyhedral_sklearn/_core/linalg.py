"""Cholesky factors, built from matrix products.

NumPy's own routine is several times slower. SciPy's is fast, but its wheel brings a
second set of BLAS threads, and alternating between the two stalls for milliseconds per
call. So SciPy is given only blocks too small to wake them.
"""

import numpy as np
from scipy.linalg import blas, lapack

from .arrays import Floats, chunks

_BLOCK = 48


def cholesky(matrix: Floats, jitter: Floats | float = 0.0) -> Floats:
    """Return L with L Lᵀ = matrix + diag(jitter), adding more if rounding asks."""
    for power in range(-15, 300):
        if (lower := try_cholesky(matrix, jitter)) is not None:
            return lower
        jitter = jitter + 10.0**power * (np.abs(matrix.diagonal()) + 1e-100)
    raise ValueError("The kernel has values that are not finite.")


def try_cholesky(matrix: Floats, jitter: Floats | float) -> Floats | None:
    """Return that L, or ``None`` if there is none."""
    lower, jitter = np.zeros(matrix.shape), jitter + np.zeros(len(matrix))
    for span in chunks(len(matrix), _BLOCK):
        start, size = span.start, span.stop - span.start
        panel = matrix[start:, span] - lower[start:, :start] @ lower[span, :start].T
        panel.ravel()[: size * size : size + 1] += jitter[span]
        corner, failed = lapack.dpotrf(panel[:size], lower=1)
        if failed:
            return None
        lower[span, span] = corner
        if span.stop < len(matrix):
            lower[span.stop :, span] = panel[size:] @ inverse(corner).T
    return lower


def solve(lower: Floats, vector: Floats) -> Floats:
    """Return (L Lᵀ)⁻¹ vector."""
    if not len(vector):
        return vector
    return blas.dtrsv(lower.T, blas.dtrsv(lower.T, vector, trans=1))


def inverse(lower: Floats) -> Floats:
    """Return the inverse of a lower triangular matrix."""
    if len(lower) <= _BLOCK:
        return lapack.dtrtri(lower, lower=1)[0] if len(lower) else lower
    half, result = len(lower) // 2, np.zeros(lower.shape)
    result[:half, :half] = first = inverse(lower[:half, :half])
    result[half:, half:] = second = inverse(lower[half:, half:])
    result[half:, :half] = -second @ lower[half:, :half] @ first
    return result
