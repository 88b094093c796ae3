"""Calling `milp` in units that suit HiGHS, the solver behind it.

HiGHS has absolute tolerances near 1e-7 and takes coefficients below 1e-9 for zero. So
it is given z, where ``x = origin + unit * z``, with each row scaled by its largest
term. A call takes ten times as long as a small linear program does, so these are
stacked into one.
"""

from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import milp

from .._core.arrays import EPS, Floats, Mask
from ._program import FAILED, FAR, INFEASIBLE, SOLVED, UNBOUNDED, Programs

_ZOOM = 1e3  # which makes the tolerance 1e-10 of a unit
_LEAST_ENTRY = 1e-8
_NEGLIGIBLE = 1e-13  # as a share of the largest term in a row
COST_RANGE = 1e7  # rounding in larger costs would pass the tolerance
# HiGHS returns false optima if one step of a whole variable is near its tolerances.
_WIDEST_WHOLE = 1e4
_LARGEST = 1e19  # HiGHS takes anything from 1e20 for infinite
_STACK = 10_000  # variables; the simplex method slows down on more
_CLEAR_VIOLATION = 1e-4


class Solutions(NamedTuple):
    """A status for each program, and its point, which is NaN if there is none."""

    status: Any
    x: Floats

    @classmethod
    def without_points(cls, programs: Programs, status: int) -> "Solutions":
        return cls(np.full(len(programs), status), np.full(programs.low.shape, np.nan))

    def update(self, chosen: Any, other: "Solutions") -> None:
        self.status[chosen], self.x[chosen] = other


def relax(programs: Programs, deadline: float, narrow: bool = False) -> Solutions:
    """Solve the programs without their switches' effect, and with all variables real.

    With `narrow`, those variables stay whole that HiGHS can be trusted with. An
    unbounded program comes with any one of its points.
    """
    origin = np.clip(0, programs.low, programs.high)
    found, far = _solve_near(programs, origin, narrow, deadline)
    if far.any():
        found.update(far, _solve_far(programs[far], origin[far], deadline))
    if (endless := found.status == UNBOUNDED).any():
        aimless = replace(programs, cost=0 * programs.cost)[endless]
        status, x = relax(aimless, deadline, narrow)
        status[status == SOLVED] = UNBOUNDED
        found.update(endless, Solutions(status, x))
    return found


def _solve_near(
    programs: Programs, origin: Floats, narrow: bool, deadline: float
) -> tuple[Solutions, Mask]:
    """Solve without the bounds far from `origin`, and say where that was not enough.

    HiGHS fails on such bounds, and may never return if a whole variable has one.
    """
    low, high, far = programs.low, programs.high, FAR * programs.unit
    near = replace(
        programs,
        low=np.where(origin - low > far, -np.inf, low),
        high=np.where(high - origin > far, np.inf, high),
    )
    close = _distances(programs, origin) <= FAR
    found = Solutions.without_points(programs, FAILED)
    whole = narrow & programs.whole & (programs.unit <= _WIDEST_WHOLE)
    if close.any():
        real = np.zeros_like(whole[close])
        found.update(close, _solve(near[close], origin[close], real, deadline))
    # HiGHS's own search may call a point optimal where the relaxation is unbounded.
    if (mixed := whole.any(axis=1) & (found.status == SOLVED)).any():
        found.update(mixed, _solve(near[mixed], origin[mixed], whole[mixed], deadline))
    dropped = ((near.low < low) | (near.high > high)).any(axis=1)
    passed = ((found.x < low) | (found.x > high)).any(axis=1)
    return found, ~close | passed | (dropped & (found.status == UNBOUNDED))


def _solve_far(programs: Programs, origin: Floats, deadline: float) -> Solutions:
    """Find an answer that is far away roughly, in larger units, and then exactly."""
    ends = np.abs([programs.low - origin, programs.high - origin]) / programs.unit
    extent = ends.max(axis=(0, 2), where=np.isfinite(ends), initial=FAR)
    factor = np.maximum(extent, _distances(programs, origin))[:, None] / _ZOOM
    span = np.maximum(programs.high - programs.low, programs.unit)
    coarse = replace(programs, unit=np.minimum(factor * programs.unit, span))
    real = np.zeros(origin.shape, bool)
    found = _solve(coarse, origin, real, deadline)
    if (solved := found.status == SOLVED).any():
        fine, x = programs[solved], found.x[solved]
        ends = np.clip([fine.low, fine.high], x - FAR * fine.unit, x + FAR * fine.unit)
        exact = _solve(
            replace(fine, low=ends[0], high=ends[1]), x, real[solved], deadline
        )
        blurred = (EPS * np.abs(x) > fine.unit).any(axis=1)
        exact.status[blurred & (exact.status != SOLVED)] = FAILED
        found.update(solved, exact)
    return found


def _distances(programs: Programs, x: Floats) -> Floats:
    """Return by how many units each point misses its worst row."""
    sums = programs.product(x)
    terms = np.abs(programs.entries) * programs.unit[:, programs.columns]
    largest = programs.by_row(np.maximum, terms)
    missed = np.abs(np.clip(sums, programs.lower, programs.upper) - sums)
    return (missed / np.where(largest > 0, largest, np.inf)).max(axis=1)


def _solve(
    programs: Programs, origin: Floats, whole: Mask, deadline: float
) -> Solutions:
    low, high = programs.low, programs.high
    unit = np.where(whole, 1, programs.unit / _ZOOM)
    size, shift = _row_sizes(programs) / _ZOOM, programs.product(origin)
    entries = programs.entries * unit[:, programs.columns] / size[:, programs.rows]
    scaled = replace(
        programs,
        cost=_scaled_cost(programs.cost * unit * (low < high)),
        low=(low - origin) / unit,
        high=(high - origin) / unit,
        lower=(programs.lower - shift) / size,
        upper=(programs.upper - shift) / size,
        entries=entries,
    )
    found = Solutions.without_points(programs, INFEASIBLE)
    possible = np.flatnonzero(_may_be_feasible(scaled))
    count = 1 if whole.any() else _STACK // max((low < high).sum(axis=1).max(), 1) + 1
    for start in range(0, len(possible), count):
        part = possible[start : start + count]
        found.update(part, _solve_stack(scaled[part], whole[part], deadline))
    sides = np.abs(np.hstack([scaled.low, scaled.high, scaled.lower, scaled.upper]))
    misread = ((sides > _LARGEST) & (sides < np.inf)).any(axis=1)
    found.status[misread & (found.status != SOLVED)] = FAILED
    z = np.where(whole, np.round(found.x), found.x)
    return Solutions(found.status, np.clip(origin + unit * z, low, high))


def _row_sizes(programs: Programs) -> Floats:
    """Return each row's largest term, or less if its least one would then vanish."""
    terms = np.abs(programs.entries) * programs.unit[:, programs.columns]
    largest = programs.by_row(np.maximum, terms)
    counts = terms > _NEGLIGIBLE * largest[:, programs.rows]
    least = programs.by_row(np.minimum, np.where(counts, terms, np.inf))
    return np.where(largest > 0, np.minimum(largest, least / _LEAST_ENTRY), 1)


def _scaled_cost(cost: Floats) -> Floats:
    """Make the least cost 1, as far as `COST_RANGE` allows."""
    sizes = np.abs(cost)
    least = sizes.min(axis=1, where=sizes > 0, initial=np.inf)
    return cost / np.maximum(least, sizes.max(axis=1) / COST_RANGE)[:, None]


def _may_be_feasible(programs: Programs) -> Any:
    """Return for which programs each row, taken alone, can be met."""
    entries = programs.entries
    low, high = programs.low[:, programs.columns], programs.high[:, programs.columns]
    best = np.where(entries > 0, high, np.where(entries < 0, low, 0))
    most = programs.by_row(np.add, entries * best)
    return (most > programs.lower - _CLEAR_VIOLATION).all(axis=1)


def _solve_stack(programs: Programs, whole: Any, deadline: float) -> Solutions:
    """Solve programs in one call, and in smaller stacks if any has no optimum."""
    status, x = _milp(programs, whole, deadline)
    if status == FAILED and len(programs) == 1 and _has_ray(programs, deadline):
        status = UNBOUNDED
    found = Solutions(np.full(len(programs), status), x)
    if status == SOLVED or len(programs) == 1 or monotonic() > deadline:
        return found
    rest = np.arange(len(programs))
    if status == INFEASIBLE:
        rest = rest[~(_violations(programs, deadline) > _CLEAR_VIOLATION)]
    for part in np.array_split(rest, 1 if len(rest) < len(programs) else 2):
        if len(part):
            found.update(part, _solve_stack(programs[part], whole[part], deadline))
    return found


def _has_ray(program: Programs, deadline: float) -> bool:
    """Return whether the cost falls in an open direction, which HiGHS may not see."""
    cone = replace(
        program,
        low=np.where(np.isinf(program.low), -_ZOOM, 0),
        high=np.where(np.isinf(program.high), _ZOOM, 0),
        lower=np.where(np.isinf(program.lower), -np.inf, 0),
        upper=np.where(np.isinf(program.upper), np.inf, 0),
    )
    terms = program.cost * _milp(cone, False, deadline)[1]
    return bool(terms.sum() < -_CLEAR_VIOLATION * np.abs(program.cost).sum())


def _violations(programs: Programs, deadline: float) -> Floats:
    """Return how far each program is from feasible, on the way from its origin."""
    gaps = np.clip(0, programs.lower, programs.upper)
    size = np.abs(gaps).max(axis=1, keepdims=True)
    (count, n), m = programs.low.shape, gaps.shape[1]
    elastic = replace(
        programs,
        cost=np.c_[np.zeros((count, n)), np.full(count, COST_RANGE / _ZOOM)],
        low=np.c_[programs.low, np.zeros(count)],
        high=np.c_[programs.high, size],
        entries=np.c_[programs.entries, gaps / np.where(size > 0, size, 1)],
        rows=np.r_[programs.rows, np.arange(m)],
        columns=np.r_[programs.columns, np.full(m, n)],
    )
    return _milp(elastic, False, deadline)[1][:, -1]


def _milp(programs: Programs, whole: Any, deadline: float) -> tuple[int, Floats]:
    """Call `milp` on the programs side by side. Held variables must be held at 0."""
    x = np.full(programs.low.shape, np.nan)
    if (seconds := deadline - monotonic()) <= 0:
        return FAILED, x
    free = programs.low < programs.high
    free[0, 0] = True  # milp needs a variable
    used = free[:, programs.columns] & (programs.entries != 0)
    owners, places = np.nonzero(used)
    rows = owners * programs.lower.shape[1] + programs.rows[places]
    columns = (free.cumsum().reshape(free.shape) - 1)[owners, programs.columns[places]]
    A = sparse.csc_array(
        (programs.entries[used], (rows.astype(np.int32), columns.astype(np.int32))),
        shape=(programs.lower.size, free.sum()),
    )
    result = milp(
        programs.cost[free],
        constraints=(A, programs.lower.ravel(), programs.upper.ravel()),
        bounds=(programs.low[free], programs.high[free]),
        integrality=(whole & free)[free],
        # Presolve takes time as the square of the variables, and is what prints.
        options={"presolve": False, "mip_rel_gap": 0, "time_limit": seconds},
    )
    if result.status == SOLVED:
        x[~free], x[free] = 0, result.x
        return SOLVED, x
    if result.status == UNBOUNDED or "unbounded or infeasible" in result.message:
        return UNBOUNDED if programs.cost.any() else INFEASIBLE, x
    # SciPy gives a model that HiGHS refuses to read the status of an infeasible one.
    return INFEASIBLE if "is infeasible" in result.message else FAILED, x
