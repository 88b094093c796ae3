"""Linear programs in the user's units, restated in units that suit HiGHS.

HiGHS, the solver behind `milp`, has absolute tolerances near 1e-7 and takes
coefficients below 1e-9 for zero. So it is given ``z``, where ``x = origin + unit * z``.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, OptimizeResult, milp

from .._core.arrays import Floats

SOLVED, INFEASIBLE, UNBOUNDED, FAILED = 0, 2, 3, 4  # as in `milp`
# Terms further apart than this can't both count in a sum that is right to 1e-7.
_WIDEST_RATIO = 1e12


class Program(NamedTuple):
    """Minimise ``cost @ x`` over ``lower <= A @ x <= upper`` and ``low <= x <= high``.

    `reach` is a step in each variable that matters, or infinity if none is known.
    """

    cost: Floats
    A: Floats
    lower: Floats
    upper: Floats
    low: Floats
    high: Floats
    reach: Floats
    integer: Any = False
    presolve: bool = False

    def solve(self) -> OptimizeResult:
        """Return `milp`'s status and message, with `x` within its bounds and whole."""
        low = np.where(self.integer, np.ceil(self.low), self.low)
        high = np.where(self.integer, np.floor(self.high), self.high)
        if (low > high).any():
            return OptimizeResult(x=None, status=INFEASIBLE, message="Crossed bounds.")
        origin, free = np.clip(0, low, high), low < high
        lower, upper = np.array([self.lower, self.upper]) - self.A @ origin
        unit = np.where(self.integer | ~free, 1, np.minimum(self.reach, high - low))
        unit = _with_missing_units(unit, self.A * free, lower, upper)
        A, cost = self.A * (unit * free), self.cost * (unit * free)
        size = _typical(A)
        result = _milp(
            cost / _typical(cost),
            constraints=LinearConstraint(A / size[:, None], lower / size, upper / size),
            bounds=((low - origin) / unit, (high - origin) / unit),
            integrality=self.integer,
            options={"presolve": self.presolve, "mip_rel_gap": 0},
        )
        x = None
        if result.status == SOLVED:
            z = np.where(self.integer, np.round(result.x), result.x)
            x = np.clip(origin + unit * z, low, high)
        return OptimizeResult(x=x, status=result.status, message=result.message)


def _with_missing_units(
    unit: Floats, A: Floats, lower: Floats, upper: Floats
) -> Floats:
    """Replace each infinite unit by the least step that matters in some row."""
    missing = np.isinf(unit)
    if not missing.any():
        return unit
    known = np.abs(A * np.where(missing, 0, unit)).max(axis=1)
    sizes = np.abs([known, lower, upper, upper - lower])
    size = sizes.min(axis=0, where=sizes > 0, initial=np.inf)
    with np.errstate(divide="ignore"):
        steps = (size[:, None] / np.abs(A)).min(axis=0, initial=np.inf)
    return np.where(missing, np.where(np.isinf(steps), 1, steps), unit)


def _typical(terms: Floats) -> Floats:
    """Return the geometric mean of the largest and the least term of each row."""
    sizes = np.abs(terms)
    largest = sizes.max(axis=-1)
    largest = np.where(largest > 0, largest, 1)
    shares = sizes / largest[..., None]
    least = shares.min(axis=-1, where=shares > 1 / _WIDEST_RATIO, initial=1)
    return largest * np.sqrt(least)


def _milp(cost: Floats, **problem: Any) -> OptimizeResult:
    """Call `milp`, and tell an unbounded problem from an infeasible one."""
    result = milp(cost, **problem)
    if result.status == FAILED and "unbounded or infeasible" in result.message:
        any_point = milp(np.zeros_like(cost), **problem)
        result.status = UNBOUNDED if any_point.success else any_point.status
    return result
