"""A linear model's faces as inequalities, with as few digits as keep them right."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from .._core.arrays import Floats
from .._validation import as_numbers
from ._geometry import faces_of, margin_scores
from ._pipeline import Parts, take_apart

_WIDTH = 80
_MARGIN_SHARE = 0.01  # of the margin, by which rounding may move a face


class _Extent(NamedTuple):
    """A box, ``centre ± reach``, that holds the data, and each column's spread."""

    centre: Floats
    reach: Floats
    spread: Floats


def export_text(
    model: Any, feature_names: Iterable[str] | None = None, *, X: Any = None
) -> str:
    """Write a linear model's faces as inequalities in the units of X.

    The largest terms come first: those that move the face's score most as their
    feature varies over its usual spread, whatever its units. The spread is the standard
    deviation in `X` if that is given, and otherwise one unit of the scaled feature.

    Numbers are rounded only as far as moves no face by 1% of the margin anywhere in the
    range of the data, and terms too small to do so are left out. The range comes from
    `X`, or else from the scalers, which are taken to have been fitted on the training
    rows. With neither, every digit is written.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted classifier with the linear kernel, after any affine scalers.
    feature_names : sequence of str, default=None
        The names of the columns. By default those seen in `fit`, or x0, x1, ...
    X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
        Typical rows, such as the training rows. The text has enough digits to give
        each of them the class that the model does.

    Returns
    -------
    text : str
        The rule. Faces are numbered as in `face_scores` and `assign_faces`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import export_text
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> classifier = ProperPolyhedralClassifier(t=2, gamma=0.01)
    >>> model = make_pipeline(StandardScaler(), classifier).fit(X, y)
    >>> text = export_text(model, ["dose"])
    >>> print(text.splitlines()[0])
    Class 'well' if all of these hold, and otherwise 'ill':
    >>> sorted(line.split(": ")[1] for line in text.splitlines()[1:])
    ['dose < 25', 'dose > 15']
    """
    parts = take_apart(model)
    classifier = parts.classifier
    coef, intercept = parts.linear_faces()
    names = _names(parts, feature_names)
    tolerance = _tolerance(parts, X)
    extent = _extent(parts, X)
    binary = len(classifier.classes_) == 2

    lines = [] if binary else [_DEEPEST_WINS]
    for label in dict.fromkeys(classifier.face_class_.tolist()):
        lines.append(_heading(label, classifier.classes_.tolist()))
        for face in faces_of(classifier, label):
            words = _inequality(
                coef[face], intercept[face], tolerance[face], extent, names, binary
            )
            lines += _wrapped(f"  face {face}:", words)
    return "\n".join(lines)


_DEEPEST_WINS = "The class is the one whose tightest inequality has the most slack."


def _heading(label: Any, classes: list[Any]) -> str:
    if len(classes) > 2:
        return f"Class {label!r}:"
    other = classes[1 - classes.index(label)]
    return f"Class {label!r} if all of these hold, and otherwise {other!r}:"


def _names(parts: Parts, given: Iterable[str] | None) -> list[str]:
    size = parts.classifier.n_features_in_
    if given is None:
        return parts.feature_names() or [f"x{column}" for column in range(size)]
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(f"feature_names must be a sequence of names. Got {given!r}.")
    names = [str(name) for name in given]
    if len(names) != size:
        raise ValueError(
            f"feature_names has {len(names)} names, but the model has {size} features."
        )
    return names


def _tolerance(parts: Parts, X: Any) -> Floats:
    """Return by how much rounding may change each face's score."""
    classifier = parts.classifier
    tolerance = margin_scores(classifier, _MARGIN_SHARE * classifier._training["gamma"])
    if X is None:
        return tolerance
    lead = classifier.decision_function(parts.transform(X))
    if lead.ndim == 2:
        lead = np.diff(np.sort(lead, axis=1)[:, -2:], axis=1)
    return np.minimum(tolerance, np.abs(lead).min() / 2)


def _extent(parts: Parts, X: Any) -> _Extent:
    """Locate the data: training rows are within a diameter of any point among them."""
    columns = parts.columns()
    unit = 1 / np.array([column.scale for column in columns])
    diameter = 2 * parts.classifier.radius_ * unit
    if X is not None:
        centre, reach, spread = _extent_of_rows(as_numbers(X).astype(np.float64))
        return _Extent(centre, reach + diameter, spread)
    centre, reach = np.array([column.box or (0, np.inf) for column in columns]).T
    return _Extent(centre, reach + diameter, unit)


def _extent_of_rows(rows: Any) -> _Extent:
    if sparse.issparse(rows):
        low, high = min_max_axis(rows, axis=0)
        variance = mean_variance_axis(rows, axis=0)[1]
    else:
        low, high, variance = rows.min(axis=0), rows.max(axis=0), rows.var(axis=0)
    return _Extent((low + high) / 2, (high - low) / 2, np.sqrt(variance))


def _inequality(
    coef: Floats,
    intercept: float,
    tolerance: float,
    extent: _Extent,
    names: list[str],
    normalise: bool,
) -> list[str]:
    """Return the terms and the bound of ``coef @ x + intercept > 0``.

    The first coefficient is made positive, and with `normalise`, 1. That changes the
    slack, by which three or more classes are compared.
    """
    order = np.argsort(-np.abs(coef) * extent.spread, kind="stable")
    order = order[coef[order] != 0]
    if not len(order):
        return [_constant(intercept, normalise)]
    divisor = coef[order[0]] if normalise else np.sign(coef[order[0]])
    exact, allowed = coef[order] / divisor, tolerance / abs(divisor) / (len(order) + 1)
    short = np.array(list(map(_rounded, exact, allowed / extent.reach[order])))
    # Turning the face about the data's centre, not the origin, keeps it in place
    # however far from the origin the data is.
    bound = (short - exact) @ extent.centre[order] - intercept / divisor
    bound = _rounded(bound, allowed if np.isfinite(extent.reach).all() else 0.0)
    relation = f"{'>' if divisor > 0 else '<'} {_number(bound)}"
    return [*_terms(short, [names[column] for column in order]), relation]


def _constant(intercept: float, sign_only: bool) -> str:
    if sign_only or intercept <= -1e30:
        return "always" if intercept > 0 else "never"
    return f"{_number(intercept)} > 0"


def _rounded(value: float, allowed: float) -> float:
    """Return `value` with the fewest decimals sure to keep it within `allowed`."""
    if allowed == 0:
        return value
    return round(float(value), int(np.ceil(-np.log10(2 * allowed))))


def _terms(coef: Floats, names: list[str]) -> list[str]:
    terms = []
    for value, name in zip(coef, names, strict=True):
        product = name if abs(value) == 1 else f"{_number(abs(value))} * {name}"
        if value:
            terms.append(f"{'+' if value > 0 else '-'} {product}")
    return [terms[0].removeprefix("+ "), *terms[1:]] if terms else ["0"]


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")  # adding 0.0 clears -0.0


def _wrapped(title: str, words: list[str]) -> list[str]:
    """Fill lines without breaking a term, as textwrap would at spaces in names."""
    lines = [f"{title} {words[0]}"]
    for word in words[1:]:
        if len(lines[-1]) + 1 + len(word) > _WIDTH:
            lines.append(" " * len(title))
        lines[-1] += f" {word}"
    return lines
