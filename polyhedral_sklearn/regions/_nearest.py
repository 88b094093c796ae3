"""The least change that brings a row inside a region."""

import warnings
from typing import Any

import numpy as np

from .._core.arrays import Floats
from ._columns import Columns, is_frame, sides, with_columns
from ._program import INFEASIBLE, SOLVED, Program
from ._region import Region, region_of

_LISTED = 10  # rows named in the warning; the result marks them all


def nearest_inside(
    model: Any, X: Any, *, fixed: Any = (), bounds: Any = None, scale: Any = None
) -> Any:
    """Move each row inside a model's region by the least change.

    The size of a change is ``sum(abs(new - old) / scale)``, which tends to alter few
    columns. Each outside row takes one small linear program.

    Parameters
    ----------
    model : estimator
        A fitted two-class linear polyhedral classifier, bare or in a pipeline, a search
        or a wrapper such as the result of :func:`limit_false_accepts`.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The rows. Those that the model accepts stay as they are, whatever `bounds` is.
    fixed : list of names or positions, or a boolean mask, default=()
        The columns that may not change.
    bounds : (low, high), dict of such pairs or scipy.optimize.Bounds, default=None
        The ranges that the other columns of a moved row must lie in. Each side is a
        number, or one for each column in any form that `scale` takes.
    scale : float, array-like of shape (n_features,), dict or Series, default=None
        A change in each column that counts as 1, such as its standard deviation. For
        columns that are not named, and by default, it is 1 in the column's own unit.

    Returns
    -------
    moved : ndarray or data frame of shape (n_samples, n_features)
        A frame if X is one, with its index and order of columns. A column that changes,
        or holds floats, is float64. A row that cannot be moved inside is NaN in every
        column.

    Warns
    -----
    UserWarning
        If some rows cannot be moved inside. It names them by position.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> regions.nearest_inside(model, [[0], [20], [40]], bounds=(14, 26)).tolist()
    [[14.0], [20.0], [26.0]]
    """
    region = region_of(model, list(X.columns) if is_frame(X) else None)
    columns = region.columns
    rows = columns.table(X, "X")
    fixed = [fixed] if isinstance(fixed, str) or not np.iterable(fixed) else list(fixed)
    if is_frame(X) and list(X.columns) != columns.names:
        _require_names(fixed, [scale, *sides(bounds)])
    held = _read_fixed(fixed, columns)
    low, high = columns.limits(bounds)
    steps = columns.vector(scale, "scale", 1)
    if (bad := ~held & ~((steps > 0) & np.isfinite(steps))).any():
        raise ValueError(
            f"scale must be positive and finite, but is not for {columns.label(bad)}. "
            "To keep a column as it is, put it in fixed."
        )

    moved = rows.copy()
    outside = np.flatnonzero(~region.accepts(rows))
    moved[outside] = _move_rows(region, rows[outside], held, low, high, steps)
    _warn_of_stuck_rows(moved)
    if not is_frame(X):
        return moved
    # A scaler would round a float32 column, by more than a moved row's clearance.
    changes = {
        name: new
        for name, old, new in zip(columns.names or (), rows.T, moved.T, strict=True)
        if (new != old).any() or np.asarray(X[name]).dtype in (np.float16, np.float32)
    }
    return with_columns(X, changes)


def _move_rows(
    region: Region, rows: Floats, held: Any, low: Floats, high: Floats, scale: Floats
) -> Floats:
    """Return each row's nearest point that the model accepts, or NaN."""
    # Any allowed point is reached by way of the nearest one within the bounds.
    starts = np.where(held, rows, np.clip(rows, low, high))
    loose = ~held & (low < high) & region.coef.any(axis=0)
    price = np.divide(1, scale, out=np.zeros_like(scale), where=loose)
    moved, pending = starts.copy(), np.arange(len(rows))
    for clearance in region.clearances(loose):
        for i in pending:
            limits = np.where(loose, [low, high], starts[i])
            moved[i] = _move(region, starts[i], limits, price, clearance)
        pending = pending[~np.isnan(moved[pending, 0])]
        pending = pending[~region.confirms(moved[pending], clearance)]
    moved[pending] = np.nan
    return moved


def _move(
    region: Region, start: Floats, limits: Floats, price: Floats, clearance: Floats
) -> Floats:
    """Solve for how far each column rises and falls."""
    low, high = limits
    lower = clearance - region.intercept - region.coef @ start
    result = Program(
        cost=np.tile(price, 2),
        A=np.hstack([region.coef, -region.coef]),
        lower=lower,
        upper=np.full_like(lower, np.inf),
        low=np.zeros(2 * len(start)),
        high=np.r_[high - start, start - low],
        reach=np.tile(region.reach, 2),
    ).solve()
    if result.status == INFEASIBLE:
        return np.full_like(start, np.nan)
    if result.status != SOLVED:
        raise RuntimeError(f"The solver failed on a row: {result.message}")
    rise, fall = np.split(result.x, 2)
    return np.clip(start + (rise - fall), low, high)


def _read_fixed(fixed: list[Any], columns: Columns) -> Any:
    if fixed and all(isinstance(entry, (bool, np.bool_)) for entry in fixed):
        return columns.vector(fixed, "A mask for fixed", 0) == 1
    return np.isin(np.arange(columns.size), columns.positions(fixed, "fixed"))


def _require_names(fixed: list[Any], vectors: list[Any]) -> None:
    """Refuse positions where the frame and the model disagree on what they mean."""
    keys = list(fixed)
    for vector in vectors:
        if is_frame(vector):
            keys.extend(vector.columns)
        elif hasattr(vector, "keys"):
            keys.extend(vector.keys())
        elif np.ndim(vector):
            keys.extend(range(len(vector)))
    if not all(isinstance(key, str) for key in keys):
        raise ValueError(
            "The columns of X are not in the model's order, so positions are "
            "ambiguous. Give fixed, bounds and scale by name."
        )


def _warn_of_stuck_rows(moved: Floats) -> None:
    stuck = np.flatnonzero(np.isnan(moved[:, 0]))
    if len(stuck):
        warnings.warn(
            f"{len(stuck)} of {len(moved)} rows cannot be moved inside, and are "
            "returned as NaN: no point of the region has their fixed columns and lies "
            f"within bounds. Positions: {stuck[:_LISTED].tolist()}"
            + (" and more." if len(stuck) > _LISTED else "."),
            stacklevel=3,
        )
