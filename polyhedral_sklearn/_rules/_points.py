"""From exact coefficients to whole points, on one scale for all faces."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky

from .._core.arrays import Floats, largest
from ._rounding import Polyhedron

# The points of the largest coefficient before rounding, as shares of the most allowed.
# Over 1, that coefficient gives way so that the others are finer.
SCALES = np.geomspace(0.4, 2, 200)
MAX_DIGITS = 12  # so that sums of points are exact


def to_points(
    polyhedra: list[Polyhedron], digits: int
) -> tuple[list[Polyhedron], float]:
    """Return the polyhedra in points, and the points that a unit of log-odds has.

    Intercepts end in a half, so that no total lies on a face.
    """
    most = 10.0 ** min(digits, MAX_DIGITS) - 1
    top = max(abs(each.coef).max(initial=0) for each in polyhedra) or 1.0
    scales = SCALES * most / top
    rounded = [_round(each, scales, most) for each in polyhedra]
    best = largest(-np.sum([costs for _, costs in rounded], axis=0), 1)[0]
    result = []
    for each, (points, _) in zip(polyhedra, rounded, strict=True):
        coef = np.zeros_like(each.coef)
        coef[each.coef != 0] = points[best, : -len(coef)]
        result.append(each._replace(coef=coef, intercept=points[best, -len(coef) :]))
    return result, float(scales[best])


def _round(
    polyhedron: Polyhedron, scales: Floats, most: float
) -> tuple[Floats, Floats]:
    """Return the terms' and intercepts' points at each scale, and their rise in loss.

    They are rounded in turn, and the later ones make up for each error (Babai 1986).
    """
    coef, hessian = polyhedron.coef[polyhedron.coef != 0], polyhedron.hessian
    exact = np.append(coef, polyhedron.intercept)
    inverse = cho_solve(cho_factor(hessian), np.eye(len(exact)))
    pulls = cholesky(inverse)
    points = np.outer(scales, exact)
    for k, pull in enumerate(pulls):
        if k < len(coef):
            sign = np.sign(coef[k])
            whole = sign * np.clip(np.rint(sign * points[:, k]), 1, most)
        else:
            whole = np.floor(points[:, k]) + 0.5
        points += np.outer(whole - points[:, k], pull / pull[k])
        points[:, k] = whole
    errors = points / scales[:, None] - exact
    return points, ((errors @ hessian) * errors).sum(axis=1)
