"""The cheapest point of a region."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from .._core.arrays import Floats
from .._validation import is_integer
from ..inspection._constraint import warn_if_most_are_dropped
from ._columns import numbers
from ._demands import (
    Hull,
    check_margin,
    check_time_limit,
    read_constraints,
    read_hull,
    read_integrality,
    read_limits,
    refuse_text,
)
from ._formulation import Problem, free_problem, refuse_curves
from ._optimum import UNCONFIRMED, clearances, optima, search
from ._program import FAILED, INFEASIBLE, SOLVED, UNBOUNDED
from ._reading import columns_of, region_of, two_class_parts, with_precision_of
from ._region import IMPRECISE, Region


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
    inside_class: Any = None,
    time_limit: float | None = 60,
) -> OptimizeResult:
    """Find the point of least linear cost that a model predicts inside.

    The optimum over the faces alone is a corner, where the model is most often wrong.
    Pass rows known to be good as `within`, and ``min_rows=4`` if some may be
    mislabelled. With `within` and no other demand, the optimum is one of its rows.

    Parameters
    ----------
    model : estimator
        A fitted two-class polyhedral classifier without a kernel, bare or in a
        pipeline, a search or a wrapper such as the result of
        :func:`limit_false_accepts`. It may have categories, caps and steps.
    cost : array-like of shape (n_features,), dict or Series
        The cost of a unit of each column, and for a text column a dict with the cost
        of each category. Whatever is not named costs nothing. Negate it to maximise.
    within : {array-like, sparse matrix, data frame}, default=None
        Rows known to be good. The point is a mixture of those that the model accepts,
        that have no missing cell and that share its categories.
    bounds : (low, high), dict of such pairs or scipy.optimize.Bounds, default=None
        Each side is a number, or one for each column in any form that `cost` takes.
        In a dict, a text column takes a list of the categories allowed, and a column
        between False and True is one of the two. Unlike in
        :func:`~scipy.optimize.milp`, columns may be negative by default.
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
    inside_class : label, default=None
        The class wanted; by default the model's `inside_class_`. It may be the other
        class only if the model has a single face.
    time_limit : float or None, default=60
        The seconds after which the search gives up.

    Returns
    -------
    result : scipy.optimize.OptimizeResult
        With `x`, `fun`, `success`, `status` and `message`. `x` is labelled if `cost`
        is. `status` is 0 for an optimum, 2 if there is no point, 3 if the cost is
        unbounded and 4 if the solver failed or ran out of time. Unless it is 0, `x`
        and `fun` are ``None`` and `message` names the cause.

    Warns
    -----
    UserWarning
        If the model rejects most rows of `within`, as when the wrong class is inside.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> regions.minimize(model, [1], integrality=1).x.tolist()
    [13.0]
    >>> regions.minimize(model, [1], within=X).x.tolist()
    [15.0]
    """
    deadline, margin = monotonic() + check_time_limit(time_limit), check_margin(margin)
    if not is_integer(min_rows, 1):
        raise ValueError(f"min_rows must be an integer >= 1. Got {min_rows!r}.")
    if min_rows > 1 and within is None:
        raise ValueError("min_rows counts rows of within, which was not given.")
    columns = columns_of(two_class_parts(model), within)
    tables = [] if within is None else [columns.table(within, "within")]
    region = with_precision_of(region_of(model, columns, tables, inside_class), bounds)
    prices, level_prices = _read_cost(region, cost)
    limits = read_limits(region, bounds)
    problem = replace(
        free_problem(region, limits),
        prices=prices,
        level_prices=level_prices,
        constraints=read_constraints(region, constraints),
        whole=read_integrality(region, integrality) | limits.flags,
        margin=margin,
    )
    refuse_curves(problem, "Give it equal bounds.")
    if tables:
        hull = read_hull(region, tables[0], int(min_rows))
        if len(hull.rows) >= min_rows:  # or else the result says so
            warn_if_most_are_dropped(len(hull.rows), tables[0].shape[0], region.label)
        problem = _within(problem, hull)
    status, x = _optimum(problem, deadline)
    solved = status == SOLVED
    return OptimizeResult(
        x=columns.like(region.cells(x)[0], cost) if solved else None,
        fun=float(_total(problem, x)[0]) if solved else None,
        success=solved,
        status=min(status, FAILED),
        message=_message(problem, status, deadline),
    )


def _read_cost(region: Region, cost: Any) -> tuple[Floats, dict[int, Floats]]:
    entries, level_prices = region.columns.entries(cost, "cost"), {}
    for j in np.flatnonzero(region.text).tolist():
        axis = region.axes[j]
        if isinstance(entries[j], Mapping):
            places = [int(axis.place(level, "cost")) for level in entries[j]]
            level_prices[j] = np.zeros(len(axis.levels))
            level_prices[j][places] = numbers([*entries[j].values()], "cost", 0)
        if j in level_prices or np.isscalar(cost):
            entries[j] = None
    prices = numbers(entries, "cost", 0)
    if not np.isfinite(np.concatenate([prices, *level_prices.values()])).all():
        raise ValueError("cost must be finite.")
    refuse_text(region, prices != 0, "cost", "Give a dict with the cost of each.")
    return prices, level_prices


def _total(problem: Problem, x: Floats) -> Floats:
    levels = (p[x[:, j].astype(np.intp)] for j, p in problem.level_prices.items())
    return sum(levels, start=x @ problem.prices)


def _within(problem: Problem, hull: Hull) -> Problem:
    """Return the problem over the hull's full rows, counted from one of them."""
    tied = hull.tied.copy()
    tied[[*problem.levels, *problem.level_prices]] = True
    rows = hull.rows[~np.isnan(hull.rows[:, tied]).any(axis=1)]
    start = np.where(tied, rows[:1], problem.start) if len(rows) else problem.start
    return replace(problem, start=start, hull=hull._replace(rows=rows, tied=tied))


def _optimum(problem: Problem, deadline: float) -> tuple[int, Floats]:
    """Solve the problem, trying first the cheapest mixture of all, which often does."""

    def attempt(problem: Problem) -> tuple[int, Floats]:
        status, x = optima(problem, lambda _, x: problem.region.cells(x), deadline)
        return int(status[0]), x

    if hull := problem.hull:
        if len(hull.rows) < hull.min_rows:
            return INFEASIBLE, problem.start
        order = np.argsort(_total(problem, np.nan_to_num(hull.rows - _origin(problem))))
        few = hull._replace(rows=hull.rows[order[: hull.min_rows]])
        if (found := attempt(replace(problem, hull=few)))[0] == SOLVED:
            return found
    return attempt(problem)


def _origin(problem: Problem) -> Floats:
    return np.where(problem.region.text, 0, problem.start)


def _message(problem: Problem, status: int, deadline: float) -> str:
    label = problem.region.label
    if status == INFEASIBLE:
        cause = _obstacle(problem, deadline)
        return f"The problem is infeasible for the class {label!r}. {cause}"
    if status == FAILED and monotonic() > deadline:
        return "The solver failed to prove an answer within time_limit."
    return {
        SOLVED: f"The optimum was found, and is predicted to be {label!r}.",
        UNBOUNDED: f"The cost is unbounded in the class {label!r}. Give bounds.",
        FAILED: "The solver failed, for numerical reasons. Give tighter bounds.",
        UNCONFIRMED: f"The solver failed. {IMPRECISE}",
    }[status]


def _obstacle(problem: Problem, deadline: float) -> str:
    """Name the first demand that, with those before it, leaves no point."""
    if (hull := problem.hull) and len(hull.rows) < hull.min_rows:
        return (
            f"The model accepts {len(hull.rows)} rows of within that have no missing "
            f"cell, fewer than {hull.min_rows}."
        )
    clearance = clearances(problem)[0]
    for fewer, obstacle in _growing_demands(problem):
        status = search(fewer, fewer.margin + clearance, deadline).status[0]
        if status != SOLVED:
            return obstacle if status == INFEASIBLE else "Its cause was not found."
    return "No point that is otherwise allowed is whole where integrality asks."


def _growing_demands(problem: Problem) -> Iterator[tuple[Problem, str]]:
    fewer = replace(free_problem(problem.region), start=problem.start)
    if not problem.region.mask("is_curved").any():
        yield fewer, "The model's region is empty."
        fewer = replace(fewer, margin=problem.margin)
        yield fewer, "No point of the region is as far as margin from every face."
    fewer = replace(
        fewer,
        margin=problem.margin,
        low=problem.low,
        high=problem.high,
        levels=problem.levels,
    )
    yield fewer, "No point of the region lies within bounds."
    fewer = replace(fewer, hull=problem.hull)
    yield fewer, "No mixture of the accepted rows of within keeps to margin and bounds."
    fewer = replace(fewer, constraints=problem.constraints)
    yield fewer, "No point that is otherwise allowed meets the constraints."
