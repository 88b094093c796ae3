"""A linear model's polyhedron as a constraint for SciPy's optimisers."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint

from .._core.arrays import Floats
from .._model.term_model import TermModel
from ._pipeline import read_model

# HiGHS, the solver behind milp, silently takes coefficients below 1e-9 for zero.
_SMALLEST = 1e-7
# A margin needs columns on one scale, where this share of the largest term is noise.
_NEGLIGIBLE = 1e-6


def to_linear_constraint(
    model: Any, *, inside_class: Any = None, margin: float = 0.0
) -> LinearConstraint:
    """Return the inside of a linear model's polyhedron, in the units of X.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute and select columns. The constraint is
        on rows with no missing value.
    inside_class : label, default=None
        Whose polyhedron to return. Needed with three or more classes, where polyhedra
        may overlap or leave gaps, and `predict` takes the deepest.
    margin : float, default=0.0
        How far to move every face inwards, in the units of `gamma`. An optimum tends
        to lie on a face, which `predict` counts as outside. A positive margin keeps
        it inside. For `PolyhedralRuleClassifier` it is in the units of the scores.

    Returns
    -------
    constraint : scipy.optimize.LinearConstraint
        ``A @ x >= lb``, with a row for each face, for :func:`scipy.optimize.milp` and
        :func:`scipy.optimize.minimize`. The region may be unbounded or empty. Note
        that ``milp`` also assumes ``x >= 0`` unless it is given `bounds`.

    Examples
    --------
    >>> from scipy.optimize import milp
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import to_linear_constraint
    >>> X, y = [[10], [15], [25], [30]], ["fails", "works", "works", "fails"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> largest = milp([-1], constraints=to_linear_constraint(model), integrality=1)
    >>> largest.x.tolist()
    [27.0]
    """
    if not (isinstance(margin, Real) and np.isfinite(margin)):
        raise ValueError(f"margin must be a finite number. Got {margin!r}.")
    fitted = read_model(model)
    coef, intercept = fitted.affine()
    faces = fitted.faces_of(inside_class)
    lower = fitted.margin_scores(float(margin)) - intercept
    # Only the sign of a constant face matters, and solvers refuse a bound of 1e30.
    lower = np.where(coef.any(axis=1), lower, np.where(lower < 0, -1.0, 1.0))
    factor = _lift(coef, fitted)
    return LinearConstraint((coef * factor[:, None])[faces], (lower * factor)[faces])


def _lift(coef: Floats, model: TermModel) -> Floats:
    """Return factors that keep each row's terms, bar the negligible, from vanishing."""
    effect = np.abs(coef) * np.nan_to_num(model.units(), posinf=0.0)
    share = _NEGLIGIBLE if model.has_margin else 0.0
    matters = (coef != 0) & (effect > share * effect.max(axis=1, keepdims=True))
    least = np.abs(coef).min(axis=1, where=matters, initial=_SMALLEST)
    return _SMALLEST / least
