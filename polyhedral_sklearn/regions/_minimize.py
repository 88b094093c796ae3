"""The cheapest point of a region."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, OptimizeResult

from .._core.arrays import Floats, dense
from .._validation import is_integer
from ._columns import Columns, is_frame
from ._program import FAILED, INFEASIBLE, SOLVED, UNBOUNDED, Program
from ._region import IMPRECISE, INTEGER_CLEARANCE, Region, region_of


def minimize(
    model: Any,
    cost: Any,
    *,
    within: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    integrality: Any = None,
    margin: float = 0,
    min_rows: int = 1,
) -> OptimizeResult:
    """Find the point of least linear cost that a model predicts inside.

    The optimum over the faces alone is a corner, where the model is most often wrong.
    Pass rows known to be good as `within`, and ``min_rows=4`` if some may be
    mislabelled.

    Parameters
    ----------
    model : estimator
        A fitted two-class linear polyhedral classifier, bare or in a pipeline, a search
        or a wrapper such as the result of :func:`limit_false_accepts`.
    cost : array-like of shape (n_features,), dict or Series
        The cost of a unit of each column. Columns that are not named cost nothing.
        Negate it to maximise.
    within : {array-like, sparse matrix, data frame}, default=None
        Rows known to be good. The point is a mixture of those that the model accepts.
    bounds : (low, high), dict of such pairs or scipy.optimize.Bounds, default=None
        Each side is a number, or one for each column in any form that `cost` takes.
        Unlike in :func:`~scipy.optimize.milp`, columns may be negative by default.
    constraints : LinearConstraint, (A, low, high) or a list of them, default=()
        Further limits ``low <= A @ x <= high``. In a tuple, ``A`` may name its columns.
    integrality : array-like of shape (n_features,), dict or Series, default=None
        1 for a column that must be a whole number, and 0 for any other.
    margin : float, default=0
        How far to stay from every face, in the units of `gamma`. For a rule classifier
        it is in the units of `decision_function`.
    min_rows : int, default=1
        No row of `within` has more than ``1 / min_rows`` of the mixture, so that no
        single wrong label decides the result.

    Returns
    -------
    result : scipy.optimize.OptimizeResult
        With `x`, `fun`, `success`, `status` and `message`. `x` is labelled if `cost`
        is. `status` is 0 for an optimum, 2 if there is no point, 3 if the cost is
        unbounded and 4 for numerical trouble. Unless it is 0, `x` and `fun` are
        ``None`` and `message` names the cause.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> regions.minimize(model, [1], integrality=1).x.tolist()
    [13.0]
    >>> regions.minimize(model, [1], within=X).x.round(6).tolist()
    [15.0]
    """
    if not (isinstance(margin, Real) and 0 <= margin < np.inf):
        raise ValueError(f"margin must be a finite number >= 0. Got {margin!r}.")
    if not is_integer(min_rows, 1):
        raise ValueError(f"min_rows must be an integer >= 1. Got {min_rows!r}.")
    if min_rows > 1 and within is None:
        raise ValueError("min_rows counts rows of within, which was not given.")
    region = region_of(model, list(within.columns) if is_frame(within) else None)
    columns = region.columns
    rows = None if within is None else columns.table(within, "within")
    prices = _finite(columns.vector(cost, "cost", 0), "cost")
    demands = _Demands(
        float(margin),
        columns.limits(bounds),
        None if rows is None else (rows[region.accepts(rows)], int(min_rows)),
        _read_constraints(constraints, columns),
        _read_integrality(integrality, columns),
    )
    status, message, x = _optimum(region, prices, demands)
    return OptimizeResult(
        x=None if x is None else columns.like(x, cost),
        fun=None if x is None else float(prices @ x),
        success=status == SOLVED,
        status=status,
        message=message,
    )


class _Demands(NamedTuple):
    """What the point must meet besides being inside. The defaults ask for nothing."""

    margin: float = 0.0
    bounds: tuple[Any, Any] = (-np.inf, np.inf)
    within: tuple[Floats, int] | None = None  # the accepted rows, and `min_rows`
    constraints: tuple[LinearConstraint, ...] = ()
    integrality: Any = False


_OBSTACLES = (
    "The model's region is empty.",
    "No point of the region is as far as margin from every face.",
    "No point of the region lies within bounds.",
    "No mixture of the accepted rows of within keeps to margin and bounds.",
    "No point that is otherwise allowed meets the constraints.",
    "No point that is otherwise allowed has the whole numbers that integrality asks.",
)


def _optimum(
    region: Region, cost: Floats, demands: _Demands
) -> tuple[int, str, Floats | None]:
    """Return the status, the message and the point."""
    if demands.within and len(demands.within[0]) < demands.within[1]:
        rows, needed = demands.within
        message = f"The model accepts {len(rows)} rows of within, fewer than {needed}."
        return INFEASIBLE, f"The problem is infeasible. {message}", None
    low, high = demands.bounds
    least = INTEGER_CLEARANCE if demands.integrality.any() else 0
    for clearance in region.clearances(~demands.integrality & (low < high), least):
        result = _solve(region, cost, demands, clearance)
        if result.status == INFEASIBLE:
            cause = _obstacle(region, demands, clearance)
            return INFEASIBLE, f"The problem is infeasible. {cause}", None
        if result.status == UNBOUNDED:
            return UNBOUNDED, "The cost is unbounded. Give bounds or within.", None
        if result.status == SOLVED:
            x = result.x[: len(cost)].copy()
            if region.confirms(x[None], clearance)[0]:
                return SOLVED, "The optimum was found, and is predicted inside.", x
    return FAILED, IMPRECISE if result.status == SOLVED else result.message, None


def _solve(
    region: Region, cost: Floats, demands: _Demands, clearance: Floats
) -> OptimizeResult:
    """Solve the program, trying first the cheapest mixture of all, which often does."""
    if demands.within:
        rows, count = demands.within
        cheapest = rows[np.argsort((rows - rows[0]) @ cost)[:count]]
        few = demands._replace(within=(cheapest, count))
        if (result := _program(region, cost, few, clearance).solve()).status == SOLVED:
            return result
    return _program(region, cost, demands, clearance).solve()


def _obstacle(region: Region, demands: _Demands, clearance: Floats) -> str:
    """Name the first demand that, with those before it, leaves no point."""
    free = np.zeros(region.columns.size)
    for count, obstacle in enumerate(_OBSTACLES[:-1]):
        fewer = _Demands._make([*demands[:count], *_Demands()[count:]])
        if _program(region, free, fewer, clearance).solve().status == INFEASIBLE:
            return obstacle
    return _OBSTACLES[-1]


def _program(
    region: Region, cost: Floats, demands: _Demands, clearance: Floats
) -> Program:
    faces = LinearConstraint(region.coef, demands.margin + clearance - region.intercept)
    limits = (faces, *demands.constraints)
    low, high, integer = (
        np.broadcast_to(v, len(cost)) for v in (*demands.bounds, demands.integrality)
    )
    program = Program(
        cost,
        np.vstack([limit.A for limit in limits]),
        np.concatenate([limit.lb for limit in limits]),
        np.concatenate([limit.ub for limit in limits]),
        low,
        high,
        region.reach,
        integer,
        presolve=bool(integer.any()),  # it tames whole numbers in the billions
    )
    return _as_mixture(program, *demands.within) if demands.within else program


def _as_mixture(program: Program, rows: Floats, min_rows: int) -> Program:
    """Add a weight for each row, and tie the point to the rows' weighted mean."""
    n, d = rows.shape
    least, most = rows.min(axis=0), rows.max(axis=0)
    centre = least + (most - least) / 2  # keeps a large offset out of the matrix
    A = np.block(
        [
            [program.A, np.zeros((len(program.A), n))],
            [np.eye(d), (centre - rows).T],
            [np.zeros(d), np.ones(n)],
        ]
    )
    return Program(
        np.r_[program.cost, np.zeros(n)],
        A,
        np.r_[program.lower, centre, 1],
        np.r_[program.upper, centre, 1],
        np.r_[np.maximum(program.low, least), np.zeros(n)],
        np.r_[np.minimum(program.high, most), np.full(n, 1 / min_rows)],
        np.r_[program.reach, np.ones(n)],
        np.r_[program.integer, np.zeros(n, dtype=bool)],
        presolve=False,  # its time grows as the square of the rows
    )


def _read_constraints(given: Any, columns: Columns) -> tuple[LinearConstraint, ...]:
    limits = []
    for A, *sides in _each_constraint(given):
        if hasattr(A, "items") and not is_frame(A):
            A = columns.vector(A, "A constraint", 0)
        elif is_frame(A) and columns.names:
            terms = np.zeros((len(A), columns.size))
            terms[:, columns.positions(A.columns, "A constraint")] = np.asarray(A)
            A = terms
        limit = LinearConstraint(dense(A), *sides)
        _finite(limit.A, "The matrix of a constraint")
        if not ((limit.lb < np.inf) & (limit.ub > -np.inf)).all():
            raise ValueError("A side of a constraint is NaN, or the wrong infinity.")
        if limit.A.shape[1] != columns.size:
            raise ValueError(
                f"A constraint has {limit.A.shape[1]} columns, but the model has "
                f"{columns.size}."
            )
        limits.append(limit)
    return tuple(limits)


def _each_constraint(given: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the arguments of a `LinearConstraint` for each constraint given."""
    if isinstance(given, LinearConstraint):
        yield given.A, given.lb, given.ub
    elif isinstance(given, (list, tuple)):
        if all(isinstance(item, (LinearConstraint, tuple)) for item in given):
            for item in given:
                yield from _each_constraint(item)
        else:
            yield tuple(given)
    elif given is not None:
        raise ValueError(
            "constraints must be a LinearConstraint, a tuple (A, low, high) or a list "
            f"of them. Got {type(given).__name__}."
        )


def _read_integrality(integrality: Any, columns: Columns) -> Any:
    kinds = columns.vector(integrality, "integrality", 0)
    if not np.isin(kinds, (0, 1)).all():
        raise ValueError(
            f"integrality must be 0 or 1 for each column. Got {integrality!r}."
        )
    return kinds == 1


def _finite(values: Floats, what: str) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError(f"{what} must be finite.")
    return values
