"""The cheapest point of a region."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult
from sklearn.base import BaseEstimator

from .._core.arrays import Floats
from .._model.hull import RowHull
from .._table import TableLike
from .._validation.parameters import check_integer
from ._problem.optimum import clearances, optima, search
from ._problem.presolve import presolve
from ._problem.problem import Constraints, RegionProblem
from ._request.columns import BoundsLike, PerColumn, numbers
from ._request.demands import ConstraintsLike, level_values, refuse_text
from ._request.request import read_request
from ._solver import FAILURES, Status


def minimize(
    model: BaseEstimator,
    cost: PerColumn,
    *,
    within: TableLike = None,
    bounds: BoundsLike = None,
    constraints: ConstraintsLike = (),
    integrality: PerColumn = None,
    margin: float = 0,
    min_rows: int = 1,
    inside_class: object = None,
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
        The class wanted. It is needed unless the model was fitted with `inside`, and
        may differ from `inside_class_` only if the model has a single face.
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
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01, inside="works").fit(X, y)
    >>> regions.minimize(model, [1], integrality=1).x.tolist()
    [13.0]
    >>> regions.minimize(model, [1], within=X).x.tolist()
    [15.0]
    """
    check_integer("min_rows", min_rows, 1)
    if min_rows > 1 and within is None:
        raise ValueError("min_rows counts rows of within, which was not given.")
    request = read_request(
        model,
        bounds=bounds,
        time_limit=time_limit,
        within=within,
        constraints=constraints,
        integrality=integrality,
        margin=margin,
        inside_class=inside_class,
        cost=cost,
    )
    entries = request.demands.entries["cost"]
    problem = _with_cost(request.problem, entries, one_for_all=np.isscalar(cost))
    problem.refuse_curves("Give it equal bounds.")
    if hull := problem.hull:
        if len(hull.rows) >= min_rows:  # or else the result says so
            request.check_within()
        problem = _over_full_rows(problem, hull, int(min_rows))
    status, x = _optimum(problem, request.deadline)
    solved = status == Status.SOLVED
    return OptimizeResult(
        x=request.columns.like(problem.region.cells(x)[0], cost) if solved else None,
        fun=float(_total(problem, x)[0]) if solved else None,
        success=solved,
        status=int(min(status, Status.FAILED)),
        message=_message(problem, status, request.deadline),
    )


def _with_cost(
    problem: RegionProblem, entries: list[Any], one_for_all: bool
) -> RegionProblem:
    """Return the problem with a price for each number, and for the levels named."""
    region, level_prices = problem.region, {}
    for j in np.flatnonzero(region.text).tolist():
        if isinstance(given := entries[j], Mapping):
            places = level_values(region.axes[j], list(given), "cost").astype(np.intp)
            level_prices[j] = np.zeros(max(len(region.axes[j].levels), 1))
            level_prices[j][places] = numbers(list(given.values()), "cost", 0)
        if j in level_prices or one_for_all:
            entries[j] = None
    prices = numbers(entries, "cost", 0)
    if not np.isfinite(np.concatenate([prices, *level_prices.values()])).all():
        raise ValueError("cost must be finite.")
    refuse_text(region, prices != 0, "cost", "Give a dict with the cost of each.")
    return replace(problem, prices=prices, level_prices=level_prices)


def _total(problem: RegionProblem, x: Floats) -> Floats:
    levels = (p[x[:, j].astype(np.intp)] for j, p in problem.level_prices.items())
    return sum(levels, start=x @ problem.prices)


def _over_full_rows(
    problem: RegionProblem, hull: RowHull, min_rows: int
) -> RegionProblem:
    """Return the problem over the hull's full rows, counted from one of them."""
    tied = hull.tied.copy()
    tied[[*problem.levels, *problem.level_prices]] = True
    rows = hull.rows[~np.isnan(hull.rows[:, tied]).any(axis=1)]
    start = np.where(tied, rows[:1], problem.start) if len(rows) else problem.start
    return replace(problem, start=start, hull=RowHull(rows, tied, min_rows))


def _optimum(problem: RegionProblem, deadline: float) -> tuple[Status, Floats]:
    """Solve the problem, trying first the cheapest mixture of all, which often does."""

    def attempt(problem: RegionProblem) -> tuple[Status, Floats]:
        status, x = optima(problem, lambda _, x: problem.region.cells(x), deadline)
        return Status(status[0]), x

    if hull := problem.hull:
        if len(hull.rows) < hull.min_rows:
            return Status.INFEASIBLE, problem.start
        # Counting from the start keeps large values from drowning the differences.
        origin = np.where(problem.region.text, 0, problem.start)
        order = np.argsort(_total(problem, np.nan_to_num(hull.rows - origin)))
        few = replace(hull, rows=hull.rows[order[: hull.min_rows]])
        if (found := attempt(replace(problem, hull=few)))[0] == Status.SOLVED:
            return found
    return attempt(problem)


def _message(problem: RegionProblem, status: Status, deadline: float) -> str:
    label = problem.region.label
    if status == Status.INFEASIBLE:
        cause = _obstacle(problem, deadline)
        return f"The problem is infeasible for the class {label!r}. {cause}"
    if status == Status.UNBOUNDED:
        return f"The cost is unbounded in the class {label!r}. Give bounds."
    if status == Status.SOLVED:
        return f"The optimum was found, and is predicted to be {label!r}."
    return f"The search failed: {FAILURES[status]}."


def _obstacle(problem: RegionProblem, deadline: float) -> str:
    """Name the first demand that, with those before it, leaves no point."""
    if (hull := problem.hull) and len(hull.rows) < hull.min_rows:
        return (
            f"The model accepts {len(hull.rows)} rows of within that have no missing "
            f"cell, fewer than {hull.min_rows}."
        )
    clearance = clearances(problem)[0]
    for fewer, obstacle in _growing_demands(problem):
        status = search(presolve(fewer), fewer.margin + clearance, deadline).status[0]
        if status == Status.INFEASIBLE:
            return obstacle
        if status != Status.SOLVED:
            return "Its cause was not found."
    return "No point that is otherwise allowed is whole where integrality asks."


def _growing_demands(problem: RegionProblem) -> list[tuple[RegionProblem, str]]:
    """Return the problem with ever more demands, and what to say if it has no point."""
    size = len(problem.prices)
    real = replace(
        problem, whole=np.zeros(size, bool), prices=np.zeros(size), level_prices={}
    )
    mixed = replace(real, constraints=Constraints.none(size))
    bounded = replace(mixed, hull=None)
    endless = np.full((1, size), np.inf)
    free = replace(bounded, low=-endless, high=endless, levels={})
    steps = [
        (replace(free, margin=0), "The model's region is empty."),
        (free, "No point of the region is as far as margin from every face."),
        (bounded, "No point of the region lies within bounds."),
        (mixed, "No mixture of within's accepted rows keeps to margin and bounds."),
        (real, "No point that is otherwise allowed meets the constraints."),
    ]
    # A curved column can be solved for only while its bounds hold it at one value.
    return steps[2:] if any(axis.is_curved for axis in problem.region.axes) else steps
