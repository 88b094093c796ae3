"""A linear model's polyhedron as a constraint for SciPy's optimisers."""

from numbers import Real

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

from ..._core.arrays import Floats
from ..._model.hull import RowHull
from ..._model.term_model import TermModel
from ..._table import TableLike
from ..._unwrap import facing, take_apart, wanted_class, warn_if_most_are_dropped
from .._inputs import measurements

# HiGHS, the solver behind milp, silently takes coefficients below 1e-9 for zero.
_SMALLEST = 1e-7
# A margin needs columns on one scale, where this share of the largest term is noise.
_NEGLIGIBLE = 1e-6


def to_linear_constraint(
    model: object,
    *,
    inside_class: object = None,
    margin: float = 0.0,
    within: TableLike = None,
) -> LinearConstraint:
    """Return the inside of a linear model's polyhedron, in the units of X.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute and select columns. The constraint is
        on rows with no missing value.
    inside_class : label, default=None
        The class that you want. It is needed unless the fit named it with ``inside=``.
        Of two classes, a single face serves either. With three or more, polyhedra may
        overlap or leave gaps, and `predict` takes the deepest.
    margin : float, default=0.0
        How far to move every face inwards, in the units of `gamma`. An optimum tends
        to lie on a face, which `predict` counts as outside. A positive margin keeps
        it inside. For `PolyhedralRuleClassifier` it is in the units of the scores.
    within : {array-like, sparse matrix, data frame}, default=None
        Rows known to be good. The constraint is then on x followed by a weight for each
        of these rows, and also says that x is their weighted mean. A row has no weight
        if the model rejects it, or if it has a missing cell.

    Returns
    -------
    constraint : scipy.optimize.LinearConstraint
        ``A @ x >= lb``, with a row for each face, for :func:`scipy.optimize.milp` and
        :func:`scipy.optimize.minimize`. The region may be unbounded or empty. Note
        that ``milp`` also assumes ``x >= 0`` unless it is given `bounds`. With
        `within`, A is sparse, the constraint is ``lb <= A @ [*x, *weights] <= ub``,
        and the faces are its first rows.

    Warns
    -----
    UserWarning
        If the model rejects most rows of `within`, as when the wrong class is inside.

    Examples
    --------
    >>> from scipy.optimize import milp
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import to_linear_constraint
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01, inside="works").fit(X, y)
    >>> largest = milp([-1], constraints=to_linear_constraint(model), integrality=1)
    >>> largest.x.tolist()
    [27.0]
    """
    if not (isinstance(margin, Real) and np.isfinite(margin)):
        raise ValueError(f"margin must be a finite number. Got {margin!r}.")
    parts = take_apart(model)
    fitted, label = parts.read(), wanted_class(parts, inside_class)
    fitted = facing(fitted, label) if fitted.binary else fitted
    coef, intercept = fitted.affine()
    faces = fitted.faces_of(label)
    lower = fitted.margin_scores(float(margin)) - intercept
    # Only the sign of a constant face matters, and solvers refuse a bound of 1e30.
    lower = np.where(coef.any(axis=1), lower, np.where(lower < 0, -1.0, 1.0))
    factor = _lift(coef, fitted)
    region = LinearConstraint((coef * factor[:, None])[faces], (lower * factor)[faces])
    if within is None:
        return region
    accepted = fitted.predict(within) == label
    warn_if_most_are_dropped(int(accepted.sum()), len(accepted), label)
    rows = measurements(fitted.schema, fitted.prepare(within))
    rows[~(accepted & np.isfinite(rows).all(axis=1))] = np.nan  # these get no weight
    return _with_hull(region, RowHull(rows, np.ones(rows.shape[1], bool)))


def _with_hull(region: LinearConstraint, hull: RowHull) -> LinearConstraint:
    """Add a weight for each row, and tie x to the rows' weighted mean."""
    n, spread = len(hull.rows), np.abs(hull.offsets).max(axis=1, initial=0)
    # Each column's equation is scaled to about 1, as the solvers' tolerances expect.
    factor = np.maximum(1 / np.where(spread > 0, spread, 1), _SMALLEST)
    A = sparse.block_array(
        [
            [sparse.coo_array(region.A), None],
            [sparse.diags_array(factor), hull.offsets * factor[:, None]],
            [None, np.ones((1, n))],
            [None, sparse.eye_array(n)],
        ],
        format="csr",
    )
    sums, most = (
        np.r_[np.nan_to_num(hull.centre) * factor, 1],
        hull.most_weights(hull.tied),
    )
    return LinearConstraint(
        A, np.r_[region.lb, sums, np.zeros(n)], np.r_[region.ub, sums, most]
    )


def _lift(coef: Floats, model: TermModel) -> Floats:
    """Return factors that keep each row's terms, bar the negligible, from vanishing."""
    effect = np.abs(coef) * np.nan_to_num(model.units(), posinf=0.0)
    share = _NEGLIGIBLE if model.has_margin else 0.0
    matters = (coef != 0) & (effect > share * effect.max(axis=1, keepdims=True))
    least = np.abs(coef).min(axis=1, where=matters, initial=_SMALLEST)
    return _SMALLEST / least
