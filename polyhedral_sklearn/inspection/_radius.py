"""Distances within which a prediction cannot change.

A face's score is ⟨w, φ(x)⟩ + b, so by Cauchy–Schwarz it keeps its sign while φ(x) moves
by less than |score| / |w|. A row stays inside while every face keeps its sign, and
stays outside while any face that rejects it does.
"""

from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_array

from .._core.arrays import EPS, Floats
from .._spaces import restored
from .._validation import as_numbers
from ._columns import NAN, unfoldable
from ._geometry import face_lengths, lengths, why_no_lengths
from ._pipeline import Parts, take_apart


def certified_radius(
    model: Any, X: Any, *, space: Literal["input", "feature"] = "input"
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
    classifier = parts.classifier
    _check_request(classifier, space)
    if space == "feature":
        return _in_feature_space(classifier, parts.transform(X))
    _refuse_numeric_markers(parts)
    if hasattr(classifier, "coef_"):
        return _through_flat_faces(parts, X)
    return _through_radial_kernel(parts, X)


def _check_request(classifier: Any, space: str) -> None:
    if space not in ("input", "feature"):
        raise ValueError(f"space must be 'input' or 'feature'. Got {space!r}.")
    if (count := len(classifier.classes_)) != 2:
        raise ValueError(f"certified_radius needs two classes; the model has {count}.")
    if reason := why_no_lengths(classifier):
        raise ValueError(f"No radius can be certified: {reason}.")
    name = classifier._kernel["name"]
    if space == "input" and name not in ("linear", "rbf", "laplacian"):
        raise ValueError(
            "A radius in the units of X needs the linear, RBF or Laplacian kernel, not "
            f"{name!r}. Pass space='feature' for one in the kernel's feature space."
        )


def _refuse_numeric_markers(parts: Parts) -> None:
    for column in parts.columns:
        flagged = (
            column.encoding.known if column.encoding and not column.encoder else ()
        )
        for marker in (*column.fills, *flagged):
            if marker is not NAN and isinstance(marker, Real):
                raise unfoldable(
                    f"with missing_values={marker!r}",
                    "the prediction jumps at that number, however near it is",
                )


def _radius(scores: Floats, doubt: Floats, slopes: Floats) -> Floats:
    """Return how far rows may move, if scores change by `slopes` per unit at most."""
    # Rounding enters twice: in the row's score, and in that of the point it moves to.
    room = np.maximum(np.abs(scores) - 2 * doubt, 0) * (1 - 1e-9)
    reach = np.divide(room, slopes, out=np.full_like(room, np.inf), where=slopes > 0)
    rejects = scores <= 0
    outside = reach.max(axis=1, where=rejects, initial=0)
    return np.where(rejects.any(axis=1), outside, reach.min(axis=1))


def _in_feature_space(classifier: Any, rows: Any) -> Floats:
    scores = classifier.face_scores(rows)
    return _radius(scores, _score_error(classifier, rows), face_lengths(classifier))


def _through_flat_faces(parts: Parts, X: Any) -> Floats:
    classifier, slopes = parts.classifier, lengths(parts.linear_faces()[0])
    rows = parts.transform(X)
    scores = classifier.face_scores(rows)
    share, drift = _scaling_error(parts, X, rows, np.abs(classifier.coef_))
    doubt = _score_error(classifier, rows) + drift
    return _radius(scores, doubt, slopes * (1 + share))


def _through_radial_kernel(parts: Parts, X: Any) -> Floats:
    matrix, rows = parts.affine_map()[0], parts.transform(X)
    radius = _in_feature_space(parts.classifier, rows)
    distance, stretch = _invert(parts.classifier._kernel, radius, matrix)
    share, drift = _scaling_error(parts, X, rows, np.ones(matrix.shape[0]))
    return np.maximum(distance - 2 * drift, 0) / (stretch * (1 + share))


def _invert(
    kernel: dict[str, Any], radius: Floats, matrix: Any
) -> tuple[Floats, float]:
    """Return `radius` in the kernel's norm, and that norm's most for a unit step in X.

    |φ(a) − φ(b)|² = 2 − 2·exp(−g·d), where d is |a − b|₂² (RBF) or |a − b|₁.
    """
    with np.errstate(divide="ignore"):
        exponent = -np.log1p(-np.minimum(radius**2 / 2, 1))
    distance = exponent / kernel["params"]["gamma"]
    # Each row of the matrix has one entry, so its columns are orthogonal.
    if kernel["name"] == "rbf":
        stretch = np.zeros(matrix.shape[1])
        np.hypot.at(stretch, matrix.indices, matrix.data)
        return np.sqrt(distance), float(stretch.max())
    return distance, float(lengths(abs(matrix).sum(axis=0)))


def _score_error(classifier: Any, X: Any) -> Floats:
    """Bound the rounding error of ``face_scores(X)``."""
    rows, constant = classifier._take_rows(X), np.abs(classifier.intercept_)
    if hasattr(classifier, "coef_"):
        terms = abs(rows) @ np.abs(classifier.coef_).T + constant
        return (rows.shape[1] + 2) * EPS * terms
    coef = np.abs(classifier.dual_coef_)
    if not coef.size:
        return np.zeros_like(constant)
    if classifier._kernel["name"] == "precomputed":
        terms = np.abs(rows[:, classifier.support_]) @ coef.T + constant
        return (coef.shape[1] + 2) * EPS * terms
    support = restored(classifier._kernel).gram(classifier.support_vectors_)
    largest = float(support.diagonal.max())
    # |K(s, x)| ≤ √(K(s, s)·K(x, x)), and the error of a value grows with that bound.
    own = restored(classifier._kernel).gram(rows).diagonal
    growth = np.sqrt(np.maximum(own / (largest or 1.0), 1))
    error = (support.error + (coef.shape[1] + 2) * EPS) * largest
    return error * np.outer(growth, coef.sum(axis=1)) + EPS * constant


def _scaling_error(
    parts: Parts, X: Any, rows: Any, weights: Floats
) -> tuple[float, Floats]:
    """Bound the scalers' rounding: relatively, and summed over columns with `weights`.

    Scalers work in the precision of their input. No value on the way to a scaled entry
    is larger, in the final units, than that entry plus every shift.
    """
    precisions = [np.float64, np.float32, np.float16]
    dtype = check_array(rows, accept_sparse="csr", dtype=precisions).dtype
    # One branch may work in less precision than the joined rows show.
    given = {str(kind).lower() for kind in getattr(X, "dtypes", ())}
    eps = max(np.finfo(kind).eps for kind in {dtype} | given & {"float32", "float16"})
    columns = parts.columns
    share = 4 * max(column.scalings for column in columns) * float(eps)
    shifts = np.array([2 * abs(column.scale) * column.travel for column in columns])
    return share, share * (abs(as_numbers(rows)) @ weights.T + weights @ shifts)
