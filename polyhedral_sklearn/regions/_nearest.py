"""The least change that brings a row inside a region."""

import warnings
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from .._core.arrays import Floats, Indices, Mask
from .._model.table import column_names
from ..inspection._constraint import warn_if_most_are_dropped
from ..inspection._pipeline import Parts
from ._columns import Columns
from ._demands import (
    check_margin,
    check_time_limit,
    read_constraints,
    read_hull,
    read_integrality,
    read_limits,
    refuse_text,
    require_names,
)
from ._formulation import Problem, free_problem, refuse_curves
from ._optimum import UNCONFIRMED, optima
from ._program import FAILED, INFEASIBLE
from ._reading import columns_of, region_of, two_class_parts
from ._region import Region
from ._tables import in_order, in_precision, take

_LISTED = 10  # rows named in a warning; the result marks them all
_ROWS_PER_LIMIT = 1000


def nearest_inside(
    model: Any,
    X: Any,
    *,
    fixed: Any = (),
    bounds: Any = None,
    scale: Any = None,
    within: Any = None,
    constraints: Any = (),
    integrality: Any = None,
    margin: float = 0,
    direction: Any = None,
    inside_class: Any = None,
    time_limit: float | None = 60,
) -> Any:
    """Move each row inside a model's region by the least change.

    The size of a change is ``sum(abs(new - old) / scale)``, in which another category
    counts as a difference of 1. This tends to alter few columns. Missing cells, and
    codes that stand for them, stay as they are.

    Parameters
    ----------
    model : estimator
        A fitted two-class polyhedral classifier without a kernel, bare or in a
        pipeline, a search or a wrapper such as the result of
        :func:`limit_false_accepts`. It may have categories, caps and steps.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The rows. Those that the model accepts stay as they are, whatever else is asked.
    fixed : list of names or positions, or a boolean mask, default=()
        The columns that may not change.
    bounds : (low, high), dict of such pairs or scipy.optimize.Bounds, default=None
        The ranges that the other columns of a moved row must lie in. Each side is a
        number, or one for each column in any form that `scale` takes. In a dict, a text
        column takes a list of the categories allowed.
    scale : float, array-like of shape (n_features,), dict or Series, default=None
        A change in each column that counts as 1, such as its standard deviation. For
        columns that are not named, and by default, it is 1 in the column's own unit,
        and a day for dates. With 0.5 for a text column, another category counts as 2.
    within : {array-like, sparse matrix, data frame}, default=None
        Rows known to be good. A moved row is a mixture of those that the model accepts,
        which makes it far likelier to be truly good.
    constraints : LinearConstraint, (A, low, high) or a list of them, default=()
        Limits ``low <= A @ x <= high`` on a moved row, as in :func:`minimize`. One that
        involves a missing cell does not apply.
    integrality : array-like of shape (n_features,), dict or Series, default=None
        1 for a column that must be a whole number, and 0 for any other.
    margin : float, default=0
        How far a moved row stays from every face, as in :func:`minimize`.
    direction : array-like of shape (n_features,), dict or Series, default=None
        1 for a column that may only rise, -1 for one that may only fall, and else 0.
    inside_class : label, default=None
        The class wanted; by default the model's `inside_class_`. It may be the other
        class only if the model has a single face.
    time_limit : float or None, default=60
        The seconds after which the search gives up, for each 1,000 rows to be moved.

    Returns
    -------
    moved : ndarray or data frame of shape (n_samples, n_features)
        A frame if X is one, with its index, order of columns and types. A column of
        integers that changes becomes float64 unless `integrality` names it. A row that
        cannot be moved inside is missing in every column.

    Warns
    -----
    UserWarning
        If some rows cannot be moved inside, naming them by position, and if the model
        rejects most rows of `within`.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> regions.nearest_inside(model, [[0], [20], [40]], bounds=(14, 26)).tolist()
    [[14.0], [20.0], [26.0]]
    """
    seconds, margin = check_time_limit(time_limit), check_margin(margin)
    parts = two_class_parts(model)
    columns, given_order = columns_of(parts, X, within), column_names(X)
    X = columns.table(X, "X")
    tables = [X] if within is None else [X, columns.table(within, "within")]
    fixed = [fixed] if isinstance(fixed, str) or not np.iterable(fixed) else list(fixed)
    if given_order not in (None, columns.names):
        require_names(fixed, [scale, integrality, direction], bounds, constraints)
    held = _read_fixed(fixed, columns)
    region = region_of(
        model, columns, tables, inside_class, np.flatnonzero(held).tolist()
    )
    outside = np.flatnonzero(~region.accepts(X, "X"))
    rows = take(X, outside)
    problem = replace(
        _problem(region, parts, rows, held, bounds, _read_direction(region, direction)),
        prices=_read_prices(columns, scale, held),
        whole=read_integrality(region, integrality),
        constraints=read_constraints(region, constraints),
        hull=None if within is None else read_hull(region, tables[1]),
        margin=margin,
    )
    refuse_curves(problem, "Put it in fixed.")
    if problem.hull:
        warn_if_most_are_dropped(
            len(problem.hull.rows), tables[1].shape[0], region.label
        )
    status, x = _fixes(problem, rows, seconds)
    _warn_of_stuck_rows(status, outside, X.shape[0], region.label)
    moved = region.rewritten(X, outside, problem.start, x, problem.whole)
    return in_order(moved, given_order)


def _problem(
    region: Region, parts: Parts, X: Any, held: Mask, bounds: Any, direction: Floats
) -> Problem:
    """Return the problem of moving some rows, with only the limits on their cells."""
    values, missing = region.read(X)
    missing |= np.isinf(values)
    start = np.where(missing, 0, values)
    floor, ceiling, levels, _ = read_limits(region, bounds)
    stays = missing | held
    low = np.where(direction > 0, np.maximum(floor, start), floor)
    high = np.where(direction < 0, np.minimum(ceiling, start), ceiling)
    offset = np.zeros((len(start), len(region.intercept)))
    if len(start):
        scores = parts.model.face_scores(region.as_input(in_precision(X, "float64")))
        flipped = parts.model.classes[parts.model.inside] != region.label
        offset = (-scores if flipped else scores) / region.unit - region.depths(start)
    return replace(
        free_problem(region),
        start=start,
        low=np.where(stays, start, low),
        high=np.where(stays, start, high),
        missing=missing,
        offset=offset,
        levels=levels,
        by_distance=True,
    )


def _fixes(problem: Problem, X: Any, seconds: float) -> tuple[Any, Floats]:
    status, x = np.full(len(problem), INFEASIBLE), np.full(problem.start.shape, np.nan)
    if problem.hull and not len(problem.hull.rows):
        return status, x
    for start in range(0, len(problem), _ROWS_PER_LIMIT):
        part = np.arange(start, min(start + _ROWS_PER_LIMIT, len(problem)))

        def write(rows: Indices, x: Floats, part: Indices = part) -> Any:
            chosen = part[rows]
            old, table = problem.start[chosen], take(X, chosen)
            return problem.region.rewritten(
                table, np.arange(len(x)), old, x, problem.whole
            )

        status[part], x[part] = optima(problem[part], write, monotonic() + seconds)
    return status, x


def _read_fixed(fixed: list[Any], columns: Columns) -> Mask:
    if fixed and all(isinstance(entry, (bool, np.bool_)) for entry in fixed):
        return columns.vector(fixed, "A mask for fixed", 0) == 1
    return np.isin(np.arange(columns.size), columns.positions(fixed, "fixed"))


def _read_prices(columns: Columns, scale: Any, held: Mask) -> Floats:
    steps = columns.vector(scale, "scale", 1)
    if (bad := ~held & ~((steps > 0) & np.isfinite(steps))).any():
        raise ValueError(
            f"scale must be positive and finite, but is not for {columns.label(bad)}. "
            "To keep a column as it is, put it in fixed."
        )
    return np.divide(1, steps, out=np.zeros_like(steps), where=~held)


def _read_direction(region: Region, direction: Any) -> Floats:
    signs = region.columns.vector(direction, "direction", 0)
    if not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"direction must be 1, -1 or 0 for each column. Got {direction!r}."
        )
    if not np.isscalar(direction):
        refuse_text(region, signs != 0, "direction", "List those allowed in bounds.")
    return np.where(region.text, 0, signs)


_CAUSES = {
    INFEASIBLE: "no point of that class keeps their fixed and missing cells and meets "
    "the other demands",
    FAILED: "the solver failed, or ran out of time_limit",
    UNCONFIRMED: "the region is too thin for the precision of the columns",
}


def _warn_of_stuck_rows(status: Any, rows: Indices, total: int, label: Any) -> None:
    for kind, cause in _CAUSES.items():
        if len(stuck := rows[status == kind]):
            warnings.warn(
                f"{len(stuck)} of {total} rows cannot be moved inside the class "
                f"{label!r}, and are returned as NaN: {cause}. Positions: "
                f"{stuck[:_LISTED].tolist()}"
                + (" and more." if len(stuck) > _LISTED else "."),
                stacklevel=3,
            )
