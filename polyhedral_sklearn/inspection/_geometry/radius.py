"""Distances within which a prediction cannot change.

A face's score is ⟨w, φ(x)⟩ + b, so by Cauchy–Schwarz it keeps its sign while φ(x) moves
by less than |score| / |w|. A row stays inside while every face keeps its sign, and
stays outside while any face that rejects it does.
"""

from dataclasses import replace
from numbers import Real
from typing import Literal

import numpy as np
from scipy import sparse

from ..._core.arrays import EPS, Floats
from ..._model.kernel_model import KernelModel
from ..._model.model import Model, lengths
from ..._model.term_model import TermModel
from ..._spaces import Kernel
from ..._table import Table, TableLike, is_frame, number_type
from ..._unwrap import Parts, take_apart, unfoldable
from ..._validation.rows import as_numbers

# A generous bound on the relative rounding error of a normal's length.
_SLOPE_ERROR = 1e-9


def certified_radius(
    model: object, X: TableLike, *, space: Literal["input", "feature"] = "input"
) -> Floats:
    """Return, for each row, a distance within which its prediction cannot change.

    The radius is a lower bound on the distance to the other class's region, with an
    allowance for rounding. With the linear kernel it is that distance, except for
    outside rows whose nearest inside point is on an edge or a corner.

    Parameters
    ----------
    model : estimator
        A fitted classifier of two classes. Its kernel must be positive semi-definite.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    space : {"input", "feature"}, default="input"
        ``"input"``: Euclidean distance in the units of X. It needs the linear, RBF or
        Laplacian kernel, after steps that scale, impute or select columns; a missing
        value stays missing. ``"feature"``: distance in the kernel's feature space,
        ``sqrt(k(a, a) - 2 k(a, b) + k(b, b))``, between rows that have been through
        the pipeline's steps. It takes any kernel and any steps.

    Returns
    -------
    radius : ndarray of shape (n_samples,)
        Every point nearer than this to the row is predicted as the row is. It is 0 on
        the boundary, and may be infinite if the prediction is the same everywhere.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import certified_radius
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> certified_radius(model, [[17], [20], [40]]).round(1).tolist()
    [2.0, 5.0, 15.0]
    """
    parts = take_apart(model)
    fitted = parts.model
    _check_request(fitted, space)
    if isinstance(fitted, TermModel):
        if space == "input":
            return _through_raw_terms(parts, X)
        doubt = _sum_error(fitted, X)
        return _radius(fitted.face_scores(X), doubt, fitted.face_lengths())
    assert isinstance(fitted, KernelModel)
    rows = parts.transform(X)
    fitted = replace(fitted, prepare=parts.inner.prepare)
    if space == "feature":
        return _in_feature_space(fitted, rows)
    _refuse_numeric_markers(parts)
    if fitted.kernel.has_coef:
        return _through_flat_faces(parts, fitted, X, rows)
    return _through_radial_kernel(parts, fitted, X, rows)


def _check_request(model: Model, space: str) -> None:
    if space not in ("input", "feature"):
        raise ValueError(f"space must be 'input' or 'feature'. Got {space!r}.")
    if (count := len(model.classes)) != 2:
        raise ValueError(f"certified_radius needs two classes; the model has {count}.")
    if not isinstance(model, KernelModel):
        return
    if not model.has_lengths:
        raise ValueError(
            "No radius can be certified: the kernel is not positive semi-definite, so "
            "it defines no distance."
        )
    name = model.kernel.name
    if space == "input" and name not in ("linear", "rbf", "laplacian"):
        raise ValueError(
            "A radius in the units of X needs the linear, RBF or Laplacian kernel, not "
            f"{name!r}. Pass space='feature' for one in the kernel's feature space."
        )


def _refuse_numeric_markers(parts: Parts) -> None:
    for marker in (code for raw in parts.schema.values() for code in raw.codes):
        if isinstance(marker, Real):
            raise unfoldable(
                f"with missing_values={marker!r}",
                "the prediction jumps at that number, however near it is",
            )


def _sum_error(model: TermModel, X: TableLike) -> Floats:
    """Bound the rounding error of a card's scores."""
    terms = abs(model.values(X)) @ np.abs(model.coef).T + np.abs(model.intercept)
    return (len(model.terms) + 2) * EPS * terms + model.noise()


def _through_raw_terms(parts: Parts, X: TableLike) -> Floats:
    """Return the radius of a card, in the units of the raw table."""
    model, inner, rows = parts.read(), parts.inner, parts.transform(X)
    assert isinstance(inner, TermModel)
    slopes = _steepest(model)
    # Each term passes on the rounding error of its column, at most as it stands.
    share, shifts = _scaling_error(parts, X, rows)
    shifts, weights = shifts[[term.column for term in inner.terms]], np.abs(inner.coef)
    drift = share * (abs(inner.values(rows)) @ weights.T + weights @ shifts)
    doubt = _sum_error(model, X) + drift
    return _radius(model.face_scores(X), doubt, slopes * (1 + share))


def _steepest(model: TermModel) -> Floats:
    """Return each face's steepest slope in X, if no term jumps as a number moves."""
    rising, falling = np.zeros((2, len(model.coef), model.n_features))
    straight = np.zeros_like(rising)
    for k in model.used():
        term, coef = model.terms[k], model.coef[:, k]
        if term.only_missing:
            continue
        if term.shape != "linear" or term.kind != "number" or len(term.cases) > 1:
            name = model.column_name(term.column)
            raise ValueError(
                f"No radius in the units of X can be certified: the column {name!r} "
                "has steps, categories, dates or codes. Pass space='feature' for one "
                "over the terms."
            )
        if term.is_straight:
            straight[:, term.column] += coef
        else:
            rising[:, term.column] += np.maximum(coef, 0)
            falling[:, term.column] += np.minimum(coef, 0)
    return lengths(np.maximum(abs(straight + rising), abs(straight + falling)))


def _radius(scores: Floats, doubt: Floats, slopes: Floats) -> Floats:
    """Return how far rows may move, if scores change by `slopes` per unit at most."""
    # Rounding enters twice: in the row's score, and in that of the point it moves to.
    room = np.maximum(np.abs(scores) - 2 * doubt, 0) * (1 - _SLOPE_ERROR)
    reach = np.divide(room, slopes, out=np.full_like(room, np.inf), where=slopes > 0)
    rejects = scores <= 0
    outside = reach.max(axis=1, where=rejects, initial=0)
    return np.where(rejects.any(axis=1), outside, reach.min(axis=1))


def _in_feature_space(model: KernelModel, rows: TableLike) -> Floats:
    scores = model.face_scores(rows)
    return _radius(scores, _score_error(model, rows), model.face_lengths())


def _through_flat_faces(
    parts: Parts, model: KernelModel, X: TableLike, rows: TableLike
) -> Floats:
    slopes = lengths(model.coef @ parts.slopes())
    scores = model.face_scores(rows)
    share, drift = _drift(parts, X, rows, np.abs(model.coef))
    return _radius(scores, _score_error(model, rows) + drift, slopes * (1 + share))


def _through_radial_kernel(
    parts: Parts, model: KernelModel, X: TableLike, rows: TableLike
) -> Floats:
    matrix = parts.slopes()
    distance, stretch = _invert(model.kernel, _in_feature_space(model, rows), matrix)
    share, drift = _drift(parts, X, rows, np.ones(matrix.shape[0]))
    return np.maximum(distance - 2 * drift, 0) / (stretch * (1 + share))


def _invert(
    kernel: Kernel, radius: Floats, matrix: sparse.csr_array
) -> tuple[Floats, float]:
    """Return `radius` in the kernel's norm, and that norm's most for a unit step in X.

    |φ(a) − φ(b)|² = 2 − 2·exp(−g·d), where d is |a − b|₂² (RBF) or |a − b|₁.
    """
    with np.errstate(divide="ignore"):
        exponent = -np.log1p(-np.minimum(radius**2 / 2, 1))
    distance = exponent / kernel.params["gamma"]
    # Each row of the matrix has one entry, so its columns are orthogonal.
    if kernel.name == "rbf":
        stretch = np.zeros(matrix.shape[1])
        np.hypot.at(stretch, matrix.indices, matrix.data)
        return np.sqrt(distance), float(stretch.max())
    return distance, float(lengths(abs(matrix).sum(axis=0)))


def _score_error(model: KernelModel, X: TableLike) -> Floats:
    """Bound the rounding error of ``face_scores(X)``."""
    rows, constant = model.prepare(X), np.abs(model.intercept)
    coef = np.abs(model.coef)
    if model.kernel.has_coef:
        terms = abs(rows) @ coef.T + constant
        return (rows.shape[1] + 2) * EPS * terms
    if not coef.size:
        return np.zeros_like(constant)
    if model.kernel.form == "gram":
        terms = np.abs(rows[:, model.support]) @ coef.T + constant
        return (coef.shape[1] + 2) * EPS * terms
    support = model.kernel.gram(model.support_vectors)
    largest = float(support.diagonal.max())
    # |K(s, x)| ≤ √(K(s, s)·K(x, x)), and the error of a value grows with that bound.
    own = model.kernel.gram(rows).diagonal
    growth = np.sqrt(np.maximum(own / (largest or 1.0), 1))
    error = (support.error + (coef.shape[1] + 2) * EPS) * largest
    return error * np.outer(growth, coef.sum(axis=1)) + EPS * constant


def _drift(
    parts: Parts, X: TableLike, rows: TableLike, weights: Floats
) -> tuple[float, Floats]:
    """Bound the scalers' rounding: relatively, and summed with `weights`."""
    share, shifts = _scaling_error(parts, X, rows)
    return share, share * (abs(as_numbers(rows)) @ weights.T + weights @ shifts)


def _scaling_error(parts: Parts, X: TableLike, rows: TableLike) -> tuple[float, Floats]:
    """Return (share, shifts): an entry of `rows` errs by share * (|entry| + shift).

    No value on the way to a scaled entry is larger, in the final units, than that entry
    plus every shift.
    """
    # Scalers work in the precision of their input, and one branch may work in less
    # than the joined rows show.
    eps = max(_precision(X), _precision(rows))
    columns = parts.scalings()
    # A step rounds at most twice. This and the shifts are doubled, to be safe.
    share = 4 * max(len(column.arithmetic) for column in columns) * eps
    return share, np.array([2 * abs(x.scale) * x.total_shift for x in columns])


def _precision(X: TableLike) -> float:
    """Return the relative rounding error of a table's coarsest floats."""
    if not is_frame(X):
        types = [(X if sparse.issparse(X) else np.asarray(X)).dtype]
    else:
        table = Table(X)
        columns = map(table.raw, range(table.shape[1]))
        types = [number_type(x) or np.asarray(x).dtype for x in columns]
    return max([EPS, *(float(np.finfo(x).eps) for x in types if x.kind == "f")])
