"""The experiments that would tell a model most about its boundary."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils import check_random_state

from .._core.arrays import Floats
from .._model.table import NAN, column_names
from .._model.term_model import RawColumn
from .._validation import is_integer
from ..inspection._pipeline import Parts
from ._branch import solve
from ._demands import read_constraints, read_integrality, read_limits, require_names
from ._formulation import Problem, free_problem
from ._optimum import search
from ._program import INFEASIBLE, SOLVED, UNBOUNDED, Builder
from ._reading import axes_of, columns_of, two_class_parts
from ._region import Region
from ._tables import in_order, take

_CANDIDATES = 8000  # at least
_NEAR = 0.03  # the share of them that counts as near the boundary
_COVERED = 500  # of those, how many to measure the distance to a run from
_SECONDS = 60


def next_runs(
    model: Any,
    X: Any,
    bounds: Any,
    *,
    n: int = 1,
    constraints: Any = (),
    integrality: Any = None,
    random_state: Any = 0,
) -> Any:
    """Propose runs near a model's boundary, apart from each other and from those made.

    Of 8,000 random settings, the 3% nearest to the boundary are kept. Each run is the
    one of these that most reduces their squared distances to the nearest run, so it
    lies amid the largest part of the boundary that is still untried. If the model
    scores all settings alike, the runs simply fill the space.

    Parameters
    ----------
    model : estimator
        A fitted two-class polyhedral classifier with any kernel, bare or in a pipeline,
        a search or a wrapper.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The runs made so far, and any that are under way.
    bounds : (low, high), dict of such pairs or scipy.optimize.Bounds
        The settings that can be run, as in :func:`minimize`. Every number needs finite
        bounds, unless the constraints limit it.
    n : int, default=1
        How many runs to propose.
    constraints : LinearConstraint, (A, low, high) or a list of them, default=()
        Further limits ``low <= A @ x <= high``, such as shares that sum to 1.
    integrality : array-like of shape (n_features,), dict or Series, default=None
        1 for a column that must be a whole number, and 0 for any other.
    random_state : int, RandomState or None, default=0
        Draws the settings. They are drawn anew whenever X has grown.

    Returns
    -------
    runs : ndarray or data frame of shape (n, n_features)
        A frame if X is one, with its order of columns.

    Raises
    ------
    ValueError
        If fewer than `n` settings are left that have not been run.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> regions.next_runs(model, X, (0, 20), n=2, integrality=1).shape
    (2, 1)
    """
    if not is_integer(n, 1):
        raise ValueError(f"n must be an integer >= 1. Got {n!r}.")
    parts = two_class_parts(model)
    columns, given_order = columns_of(parts, X), column_names(X)
    X = columns.table(X, "X")
    if given_order not in (None, columns.names):
        require_names([], [integrality], bounds, constraints)
    axes = axes_of(columns, _schema(parts), [X])
    named, no_faces = parts.model.names is not None, np.zeros(0)
    space = Region(model, None, columns, named, tuple(axes), no_faces, no_faces)
    problem = replace(
        free_problem(space, read_limits(space, bounds)),
        constraints=read_constraints(space, constraints),
        whole=read_integrality(space, integrality),
    )
    seed = check_random_state(random_state).randint(2**31)
    rng = np.random.default_rng([seed, X.shape[0]])
    points = _draw(problem, max(_CANDIDATES, 200 * n), rng)
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    table = space.as_input(_as_table(problem, X, points))
    points = points[np.argsort(np.abs(parts.model.decision(table)), kind="stable")]
    values, missing = space.read(X)
    runs = _choose(problem, points, np.where(missing, np.nan, values), int(n))
    return in_order(_as_table(problem, X, runs), given_order)


def _schema(parts: Parts) -> dict[int, RawColumn]:
    """Return what the model knows of its columns, as far as its steps can be read."""
    schema = {} if parts.steps else dict(getattr(parts.inner, "schema", {}))
    with suppress(ValueError):
        for column in parts.inputs:
            known = column.encoding.known if column.encoding else frozenset()
            levels = known - {None, NAN} - column.codes
            if levels and column.kind == "number":
                schema[column.source] = RawColumn("number", tuple(sorted(levels)))
    return schema


def _as_table(problem: Problem, X: Any, points: Floats) -> Any:
    """Return points as a table like X."""
    rows, unknown = np.arange(len(points)), np.full(points.shape, np.nan)
    X = take(X, 0 * rows) if X.shape[0] else problem.region.cells(points)
    X = X.reset_index(drop=True) if hasattr(type(X), "iloc") else X
    return problem.region.rewritten(X, rows, unknown, points, problem.whole)


def _draw(problem: Problem, count: int, rng: np.random.Generator) -> Floats:
    """Return random settings. Where they were rounded, they may break a constraint."""
    low, high = problem.low[0].copy(), problem.high[0].copy()
    choices = {}
    for j, axis in enumerate(problem.region.axes):
        first, last = problem.ranges(j)
        if not (exists := first <= last).any():
            raise _no_setting()
        low[j], high[j] = first[exists].min(), last[exists].max()
        if not axis.is_measured:
            choices[j] = first[exists]
    constrained = np.count_nonzero(problem.constraints.A, axis=0) > 0
    if (endless := np.isinf(high - low) & ~constrained).any():
        raise _unbounded(problem, endless)
    points = np.empty((count, len(low)))
    half = 0.5 * problem.whole  # the first and last whole number get a full share
    points[:, ~constrained] = rng.uniform(
        (low - half)[~constrained],
        (high + half)[~constrained],
        (count, (~constrained).sum()),
    )
    if len(problem.constraints.A):
        points[:, constrained] = _walk(problem, low, high, count, rng)[:, constrained]
    points = np.clip(np.where(problem.whole, np.round(points), points), low, high)
    for j, levels in choices.items():
        nearest = np.abs(points[:, [j]] - levels).argmin(axis=1)
        points[:, j] = levels[nearest] if constrained[j] else rng.choice(levels, count)
    return points


def _walk(
    problem: Problem, low: Floats, high: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Return points spread over a polytope, by hit-and-run.

    The directions join two of its corners, so they keep to its equations.
    """
    A, lower, upper = problem.constraints
    corners = _corners(problem, low, high, rng)
    A = np.vstack([A, np.eye(len(low))])
    lower, upper = np.r_[lower, low], np.r_[upper, high]
    noise = 1e-9 * np.abs(A) @ np.ptp(corners, axis=0)
    points = np.tile(corners.mean(axis=0), (count, 1))
    for _ in range(20 + 5 * problem.constraints.A.any(axis=0).sum()):
        way = np.subtract(*corners[rng.integers(len(corners), size=(2, count))])
        sums, rates = points @ A.T, way @ A.T
        rates[np.abs(rates) <= noise] = np.nan
        ends = np.array([lower - sums, upper - sums]) / rates
        back = np.fmax.reduce(ends.min(axis=0), axis=1)
        forth = np.fmin.reduce(ends.max(axis=0), axis=1)
        length = np.nan_to_num(back + rng.random(count) * (forth - back))
        points += length[:, None] * way
    return points


def _corners(
    problem: Problem, low: Floats, high: Floats, rng: np.random.Generator
) -> Floats:
    """Return the polytope's least and greatest point in each column, and more."""
    A, lower, upper = problem.constraints
    d, span = len(low), np.where((low < high) & np.isfinite(high - low), high - low, 1)
    ways = np.vstack([np.eye(d), -np.eye(d), rng.normal(size=(2 * d, d))])
    builder = Builder(len(ways))
    x = builder.variables(low, high, ways / span, reach=np.inf)
    builder.add(builder.rows(len(A), lower, upper)[:, None], x, A)
    status, corners = solve(builder.build(), monotonic() + _SECONDS)
    if (status == INFEASIBLE).any():
        raise _no_setting()
    if (endless := (status[: 2 * d] == UNBOUNDED).reshape(2, d).any(axis=0)).any():
        raise _unbounded(problem, endless)
    return corners[status == SOLVED]


def _choose(problem: Problem, points: Floats, made: Floats, n: int) -> Floats:
    """Choose runs among the first points, or among more if these have been run."""
    span = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    made = np.where(np.isnan(made), points.mean(axis=0), made)
    measured = problem.region.mask("is_measured")

    def squared_distances(these: Floats, those: Floats) -> Floats:
        numbers = ((x / span)[:, measured] for x in (these, those))
        changes = (these[:, [j]] != those[:, j] for j in np.flatnonzero(~measured))
        return sum(changes, start=cdist(*numbers, "sqeuclidean"))

    count = max(round(_NEAR * len(points)), n)
    while True:
        near = _repaired(problem, points[:count], span)
        runs = cover(near, made, n, squared_distances)
        if len(runs) == n:
            return runs
        if count >= len(points):
            raise ValueError(
                f"n={n}, but only {len(runs)} settings were found that meet the "
                "demands and have not been run."
            )
        count *= 2


def cover(
    points: Floats, made: Floats, n: int, distances: Callable[..., Any]
) -> Floats:
    """Pick up to n new points, each to most reduce all points' distance to a run."""
    room = distances(points, made).min(axis=1, initial=points.shape[1])
    between, chosen = distances(points, points[:_COVERED]), list[int]()
    while len(chosen) < n and room.any():
        left = np.minimum(between, room[:_COVERED]).sum(axis=1)
        chosen.append(np.lexsort((-room, left, room == 0))[0])
        room = np.minimum(room, distances(points, points[chosen[-1:]])[:, 0])
    return points[chosen]


def _repaired(problem: Problem, points: Floats, span: Floats) -> Floats:
    """Move the points that rounding took off the constraints to the nearest on them."""
    broken = ~problem.constraints.hold(points, 1e-9)
    if not broken.any():
        return points
    each = problem[np.zeros(broken.sum(), np.intp)]
    moves = replace(each, start=points[broken], prices=1 / span, by_distance=True)
    found = search(moves, 0.0, monotonic() + _SECONDS)
    return np.vstack([points[~broken], found.x[found.status == SOLVED]])


def _no_setting() -> ValueError:
    return ValueError("No setting meets bounds, constraints and integrality together.")


def _unbounded(problem: Problem, columns: Any) -> ValueError:
    labels = problem.region.columns.label(columns)
    return ValueError(f"Runs need finite bounds, which the columns {labels} lack.")
