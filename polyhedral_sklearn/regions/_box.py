"""The axis-parallel box of most volume inside a region.

A box is stated as one vector: its low corner, then its widths.
"""

import warnings
from typing import Any

import numpy as np
from scipy import optimize

from .._core.arrays import Floats
from ._columns import sides
from ._program import INFEASIBLE, SOLVED, UNBOUNDED, Program
from ._region import IMPRECISE, Region, region_of

_LOG_VOLUME_TOLERANCE = 1e-12  # the sides are right to about its square root
_NOISE = 1e-10  # in an end, as a share of its width; below the least clearance
# SLSQP often reports a failed line search at the optimum, so its answer is judged by a
# bound instead: it has all but this share of the most volume.
_MOST_SHORTFALL = 1e-3
_STEPS_PER_COLUMN = 100  # SLSQP takes under ten


def largest_box(model: Any, bounds: Any) -> tuple[Any, Any]:
    """Find a range for each column such that every combination is predicted inside.

    The ranges make the axis-parallel box of most volume in the region, which does not
    depend on the columns' units. It takes a linear program for each column that the
    faces use, and one concave maximisation.

    Parameters
    ----------
    model : estimator
        A fitted two-class linear polyhedral classifier, bare or in a pipeline, a search
        or a wrapper such as the result of :func:`limit_false_accepts`.
    bounds : (low, high), dict of such pairs or scipy.optimize.Bounds
        The ranges to stay in, such as ``(X.min(axis=0), X.max(axis=0))``. Each side is
        a number, or one for each column as an array, a dict, a Series or a frame of one
        row. A column with equal bounds is held there, and the volume is of the others.

    Returns
    -------
    low, high : ndarray of shape (n_features,)
        The ends of the ranges, labelled if `bounds` is.

    Raises
    ------
    ValueError
        If no point of the region is within `bounds`, or a range has no end.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> low, high = regions.largest_box(model, (14, 100))
    >>> low.tolist(), bool(25 < high[0] < 30)
    ([14.0], True)
    """
    region = region_of(model)
    columns = region.columns
    floor, ceiling = columns.limits(bounds)
    used = region.coef.any(axis=0) & (floor < ceiling)
    if (endless := ~used & np.isinf(ceiling - floor)).any():
        raise _unbounded(columns.label(endless))
    for clearance in region.clearances(used):
        low, high = floor.copy(), ceiling.copy()
        program = _boxes(region, used, floor, ceiling, clearance)
        if used.any():
            box = _most_volume(program, _widest_boxes(program, columns.label(used)))
            low[used], high[used] = _ends(box, floor[used], ceiling[used])
        elif (program.lower > 0).any():
            raise _empty()
        # Every corner is inside a face if the one that scores least on it is.
        corners = np.vstack([np.where(region.coef > 0, low, high), low, high])
        if region.confirms(corners, clearance).all():
            example = next(filter(np.iterable, sides(bounds)), None)
            return columns.like(low, example), columns.like(high, example)
    raise RuntimeError(IMPRECISE)


def _boxes(
    region: Region, used: Any, floor: Floats, ceiling: Floats, clearance: Floats
) -> Program:
    """Return the conditions for a box over the `used` columns to fit."""
    coef, eye = region.coef[:, used], np.eye(used.sum())
    depth = region.intercept + region.coef[:, ~used] @ floor[~used]
    floor, ceiling = floor[used], ceiling[used]
    capped = np.isfinite(ceiling)
    A = np.block([[coef, np.minimum(coef, 0)], [-eye[capped], -eye[capped]]])
    return Program(
        cost=np.zeros(A.shape[1]),
        A=A,
        lower=np.r_[clearance - depth, -ceiling[capped]],
        upper=np.full(len(A), np.inf),
        low=np.r_[floor, np.zeros_like(floor)],
        high=np.r_[ceiling, ceiling - floor],
        reach=np.tile(region.reach[used], 2),
    )


def _widest_boxes(program: Program, labels: list[Any]) -> Floats:
    """Return, for each column, a box that is as wide in it as can be."""
    widths = np.eye(2 * len(labels))[len(labels) :]
    results = [program._replace(cost=-width).solve() for width in widths]
    statuses = [result.status for result in results]
    if INFEASIBLE in statuses:
        raise _empty()
    if UNBOUNDED in statuses:
        raise _unbounded([labels[j] for j, s in enumerate(statuses) if s == UNBOUNDED])
    for result in results:
        if result.status != SOLVED:
            raise RuntimeError(f"The solver failed: {result.message}")
    return np.array([result.x for result in results])


def _most_volume(program: Program, widest: Floats) -> Floats:
    """Maximise the sum of the logarithms of the widths.

    As a share of its widest, every best width lies between 1 / d and 1, for d columns.
    So does every width of the mean of the widest boxes. These are the units and the
    start, whatever the columns' own scales.
    """
    d = len(widest)
    start, unit = widest.mean(axis=0), np.tile(widest[:, d:].diagonal(), 2)
    if not unit.all():
        raise _empty()
    origin = np.r_[start[:d], np.zeros(d)]
    A = program.A * unit
    size = np.abs(A).max(axis=1)
    rows = size > 0
    lower = program.lower - program.A @ origin
    with warnings.catch_warnings():
        # SciPy 1.15 warns when a step passes a bound by rounding, and then mends it.
        warnings.filterwarnings("ignore", "Values in x were outside", RuntimeWarning)
        result = optimize.minimize(
            lambda z: (-np.log(z[d:]).sum(), np.r_[np.zeros(d), -1 / z[d:]]),
            (start - origin) / unit,
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(
                np.r_[((program.low - origin) / unit)[:d], np.full(d, 0.5 / d)]
            ),
            constraints=optimize.LinearConstraint(
                A[rows] / size[rows, None], lower[rows] / size[rows]
            ),
            options={"ftol": _LOG_VOLUME_TOLERANCE, "maxiter": _STEPS_PER_COLUMN * d},
        )
    box = origin + unit * result.x
    if not _shortfall(program, box) < _MOST_SHORTFALL:
        raise RuntimeError(f"The solver stopped short of the optimum: {result.message}")
    return box


def _shortfall(program: Program, box: Floats) -> float:
    """Return a bound on the log volume that `box` lacks, from the tangent at it."""
    d = len(box) // 2
    gradient = np.r_[np.zeros(d), 1 / box[d:]]
    best = program._replace(cost=-gradient).solve()
    return float(gradient @ (best.x - box)) if best.status == SOLVED else np.inf


def _ends(box: Floats, floor: Floats, ceiling: Floats) -> tuple[Floats, Floats]:
    """Return the low and the high ends, exactly at the bounds that they reach."""
    low, width = np.split(box, 2)
    high, noise = low + width, _NOISE * width
    return (
        np.where(low < floor + noise, floor, low),
        np.where(high > ceiling - noise, ceiling, high),
    )


def _empty() -> ValueError:
    return ValueError("The region is empty within bounds, so no box fits in it.")


def _unbounded(labels: list[Any]) -> ValueError:
    return ValueError(
        f"The box is unbounded in columns {labels}. Give them finite bounds."
    )
