"""The experiments that would tell a model most about its boundary."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from .._core.arrays import Floats, Mask
from .._model.term_model import TermModel
from .._table import (
    TableLike,
    as_frame,
    column_names,
    take_rows,
    with_column_order,
    without_index,
)
from .._unwrap import Parts
from .._validation.parameters import check_integer
from ._problem.problem import RegionProblem
from ._problem.sampling import draw, repaired
from ._request.columns import BoundsLike, PerColumn
from ._request.demands import ConstraintsLike
from ._request.request import read_request

_CANDIDATES, _CANDIDATES_PER_RUN = 8000, 200  # whichever gives more
_NEAR = 0.03  # the share of them that counts as near the boundary
_COVERED = 500  # of those, how many to measure the distance to a run from


def next_runs(
    model: BaseEstimator,
    X: TableLike,
    bounds: BoundsLike,
    *,
    n: int = 1,
    constraints: ConstraintsLike = (),
    integrality: PerColumn = None,
    random_state: int | np.random.RandomState | None = 0,
    time_limit: float | None = 60,
) -> TableLike:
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
    time_limit : float or None, default=60
        The seconds after which the solver gives up. Only `constraints` need it.

    Returns
    -------
    runs : ndarray or data frame of shape (n, n_features)
        A frame if X is one, with its order of columns. No cell is a code for a missing
        value.

    Raises
    ------
    ValueError
        If fewer than `n` settings are left that have not been run.
    RuntimeError
        If the solver runs out of `time_limit`.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01, inside="works").fit(X, y)
    >>> regions.next_runs(model, X, (0, 20), n=2, integrality=1).shape
    (2, 1)
    """
    check_integer("n", n, 1)
    request = read_request(
        model,
        bounds=bounds,
        time_limit=time_limit,
        X=X,
        constraints=constraints,
        integrality=integrality,
        with_faces=False,
    )
    problem, made = request.problem, request.rows["X"]
    seed = check_random_state(random_state).randint(2**31)
    rng = np.random.default_rng([seed, len(made.values)])
    count = max(_CANDIDATES, _CANDIDATES_PER_RUN * n)
    points = draw(problem, count, rng, request.deadline)
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
    table = _as_table(problem, made.X, points, _columns_read(request.parts))
    scores = request.parts.model.decision(problem.region.as_input(table))
    order = np.argsort(np.abs(scores), kind="stable")
    runs = _choose(problem, points[order], made.values, int(n), request.deadline)
    return with_column_order(_as_table(problem, made.X, runs), column_names(X))


def _columns_read(parts: Parts) -> Mask | bool:
    """Return the columns that a score depends on. Steps and kernels may read any."""
    if parts.steps or not isinstance(card := parts.inner, TermModel):
        return True
    columns = [term.column for term in card.used_terms()]
    return np.isin(np.arange(card.n_features), columns)


def _as_table(
    problem: RegionProblem, X: TableLike, points: Floats, written: Mask | bool = True
) -> TableLike:
    """Return points as a table like X, by writing over copies of its first row."""
    region, rows = problem.region, np.arange(len(points))
    if not X.shape[0]:
        cells, names = region.cells(points), column_names(X)
        return as_frame(cells, names, example=X) if names else cells
    X = without_index(take_rows(X, 0 * rows))
    old = np.where(written, np.nan, points)  # NaN differs from every new value
    return region.rewritten(X, rows, old, points, problem.whole)


def _choose(
    problem: RegionProblem, points: Floats, made: Floats, n: int, deadline: float
) -> Floats:
    """Choose runs among the first points, or among more if these have been run."""
    span = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    made = np.where(np.isnan(made), points.mean(axis=0), made)
    measured = problem.region.measured

    def squared_distances(these: Floats, those: Floats) -> Floats:
        numbers = ((x / span)[:, measured] for x in (these, those))
        changes = (these[:, [j]] != those[:, j] for j in np.flatnonzero(~measured))
        return sum(changes, start=cdist(*numbers, "sqeuclidean"))

    count = max(round(_NEAR * len(points)), n)
    while True:
        near = repaired(problem, points[:count], span, deadline)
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
    points: Floats, made: Floats, n: int, distances: Callable[[Floats, Floats], Floats]
) -> Floats:
    """Pick up to n new points, each to most reduce all points' distance to a run."""
    # Each point's distance to its nearest run. No column adds more than 1 to it.
    room = distances(points, made).min(axis=1, initial=points.shape[1])
    between, chosen = distances(points, points[:_COVERED]), list[int]()
    while len(chosen) < n and room.any():
        left = np.minimum(between, room[:_COVERED]).sum(axis=1)
        # Of the points not yet run, take that which leaves least, or has most room.
        chosen.append(np.lexsort((-room, left, room == 0))[0])
        room = np.minimum(room, distances(points, points[chosen[-1:]])[:, 0])
    return points[chosen]
