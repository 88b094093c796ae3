"""Solving a problem so that the model's own `predict` accepts the answer.

An optimum lies on a face or at a step, where rounding decides its class. So once its
pieces and whole numbers are known, its real columns are solved for again, a little
further in: far enough to survive a cast to float32, if that costs next to nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import EPS, Floats, Indices, Mask
from ._branch import solve
from ._formulation import Formulation, Problem
from ._program import FAILED, INFEASIBLE, SOLVED
from ._tables import in_precision

UNCONFIRMED = 5  # a status besides those of a program
# A solver's tolerance may leave a point outside. These depths are asked for in turn.
# HiGHS fails if a face passes a whole point by about 1e-6.
CLEARANCES = (1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2)
_SINGLE = float(np.finfo(np.float32).eps)
_CHEAP = 1e-4  # a depth, or a share of a step, that is worth giving up for float32
_CONSTRAINT_TOLERANCE = 1e-6
_MOST_ENTRIES = 1_000_000  # in the matrices of the programs that are searched together

# Returns the table in which the user gets some of the problem's rows, at new values.
Writer = Callable[[Indices, Floats], Any]


class Points(NamedTuple):
    """A status and a point for each row, and the ends of each cell's piece."""

    status: Any
    x: Floats
    low: Floats
    high: Floats


def search(problem: Problem, depth: Any, deadline: float) -> Points:
    """Return the optima at a depth on each face, as the solver leaves them."""
    depth = np.broadcast_to(depth, problem.offset.shape)
    found = Points(
        np.full(len(problem), FAILED), *np.full((3, *problem.low.shape), np.nan)
    )
    count = max(_MOST_ENTRIES // _size(problem), 1)
    for start in range(0, len(problem), count):
        rows = np.arange(start, min(start + count, len(problem)))
        if monotonic() < deadline:
            formulation = Formulation(problem[rows], depth[rows])
            found.status[rows], x = solve(formulation.programs, deadline)
            points = formulation.points(np.nan_to_num(x))
            for whole, part in zip(found[1:], points, strict=True):
                whole[rows] = part
    return found


def _size(problem: Problem) -> int:
    """Return about how many entries a row's matrix has."""
    pieces = sum(len(axis.pieces.low) for axis in problem.region.axes)
    rows = problem.offset.shape[1] + len(problem.constraints.A) + 3
    return 3 * pieces * rows + (problem.hull.rows.size if problem.hull else 0)


def optima(problem: Problem, write: Writer, deadline: float) -> tuple[Any, Floats]:
    """Return a status for each row, and its point, which is NaN unless it is SOLVED."""
    status, x = np.full(len(problem), UNCONFIRMED), np.full(problem.low.shape, np.nan)
    pending, seconds = np.arange(len(problem)), deadline - monotonic()
    has_point = np.zeros(len(problem), bool)  # by more than the solver's tolerance
    for clearance in clearances(problem):
        found = search(problem[pending], problem.margin + clearance, deadline)
        solved = found.status == SOLVED
        decided = ~solved & ((found.status != INFEASIBLE) | ~has_point[pending])
        status[pending[decided]] = found.status[decided]
        pending, found = pending[solved], Points(*(part[solved] for part in found))
        inside = (problem[pending].depths(found.x) > 0).all(axis=1)
        has_point[pending] |= (
            inside | problem.region.closed | (clearance > CLEARANCES[0])
        )
        # A row that used up the time must not cost the others their answers.
        x[pending] = _settle(problem, pending, found, write, monotonic() + seconds)
        confirmed = ~np.isnan(x[pending, 0])
        status[pending[confirmed]], pending = SOLVED, pending[~confirmed]
        if not len(pending):
            break
    return status, x


def clearances(problem: Problem) -> tuple[float, ...]:
    return (0.0, *CLEARANCES) if problem.region.closed else CLEARANCES


def _settle(
    problem: Problem, rows: Indices, found: Points, write: Writer, deadline: float
) -> Floats:
    """Return for each of some rows a point near `found` that is confirmed, or NaN."""
    problem, region = problem[rows], problem.region
    result = np.full(found.x.shape, np.nan)
    for wanted, x, depth, single in _candidates(problem, found, result, deadline):
        good = (problem[wanted].depths(x) >= depth).all(axis=1)
        known = np.where(problem.missing[wanted], np.nan, x)
        good &= problem.constraints.hold(known, _CONSTRAINT_TOLERANCE)
        if good.any():
            wanted, x = wanted[good], x[good]
            table = region.as_input(write(rows[wanted], x))
            good = region.accepts(table)
            if single:
                good &= region.accepts(in_precision(table, "float32"))
            result[wanted[good]] = x[good]
        if not np.isnan(result).any():
            break
    return result


def _candidates(
    problem: Problem, found: Points, result: Floats, deadline: float
) -> Iterator[tuple[Indices, Floats, Any, bool]]:
    """Yield points for the rows that `result` still lacks, the most robust first.

    Each comes with the depths that it must have, and whether to try it in float32.
    """
    axes = problem.region.axes
    own = np.array([axis.eps for axis in axes])
    real = (found.low < found.high) & ~problem.whole
    if problem.by_distance:  # a cell that stays may be far dearer than those that move
        real &= found.x != problem.start
    slopes = np.abs(
        [axis.slopes(x, x) for axis, x in zip(axes, found.x.T, strict=True)]
    )
    sizes = slopes * np.abs(found.x.T)[..., None]
    loose = (slopes * real.T[..., None]).sum(axis=0) > 0  # faces with a real column
    rounding = 2 * EPS * sizes.sum(axis=0)
    least = -np.inf * np.ones_like(rounding) if problem.region.closed else rounding
    for eps in np.maximum(own, _SINGLE), own:
        blur = np.maximum(np.tensordot(eps, sizes, 1), 2 * rounding + CLEARANCES[0])
        optional = eps > own
        cheap = (np.tensordot(eps * optional, sizes, 1) < _CHEAP).all(axis=1)
        for factor in 0, 1, 4:
            if not len(rows := np.flatnonzero(np.isnan(result[:, 0]) & cheap)):
                break
            x, depth = found.x[rows], np.where(loose, blur * max(factor, 1), 0)[rows]
            if factor:
                ends = _inner_ends(problem, found, factor * eps, optional)
                low, high = (np.where(real, end, found.x)[rows] for end in ends)
                linear = replace(problem[rows], low=low, high=high)
                again = search(linear, np.maximum(depth, problem.margin), deadline)
                solved = again.status == SOLVED
                rows, x, depth = rows[solved], again.x[solved], depth[solved]
            needed = np.where(loose[rows], 0.75 * depth, least[rows])
            yield rows, x, needed, bool((eps >= _SINGLE).all())
    rows = np.flatnonzero(np.isnan(result[:, 0]))
    yield rows, found.x[rows], least[rows], bool((own >= _SINGLE).all())


def _inner_ends(
    problem: Problem, found: Points, eps: Floats, optional: Mask
) -> Iterator[Floats]:
    """Yield the low and the high ends of the pieces, moved away from any knot."""
    centres = np.array([axis.centre for axis in problem.region.axes])
    for end, bound, sign in (found.low, problem.low, 1), (found.high, problem.high, -1):
        knot = np.where(np.isfinite(end) & (end != bound), end, np.nan)
        width, step = found.high - found.low, np.abs(knot - problem.start)
        most = np.where(optional, _CHEAP * np.minimum(width, step), width / 2)
        pad = np.minimum(eps * (np.abs(knot) + centres), most)
        yield end + sign * np.nan_to_num(pad)
