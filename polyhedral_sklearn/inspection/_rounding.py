"""Faces as inequalities, with as few digits as keep them right."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from .._core.arrays import EPS, Floats, Indices
from .._validation import as_numbers
from ._geometry import has_margin, margin_scores
from ._pipeline import Parts
from ._terms import Faces, Term

_MARGIN_SHARE = 0.01  # of the margin, by which rounding may move a face
_LOG_ODDS = 1e-4  # the same for short rules: no probability moves by 0.01 points
_SCALED_DIAMETER = 10.0  # taken for scaled data if the fit did not measure it
_SHORT = 12  # a number of so few digits was chosen, and did not come from arithmetic
_NOISE = 256 * EPS  # relative to a face's constants: the error of a sum of its terms
_CONDITION_SPREAD = 0.5  # the most that a term of ones and zeros can have


class Inequality(NamedTuple):
    """``coef @ terms > bound``, or ``<`` if `divisor` is negative.

    It is the face's score divided by `divisor`.
    """

    terms: Indices
    coef: Floats
    bound: float
    divisor: float


class Rules(NamedTuple):
    """An inequality for each face, and how far rounding may have moved its score."""

    terms: list[Term]
    inequalities: list[Inequality]
    tolerance: Floats


class _Extent(NamedTuple):
    """A box, ``centre ± reach``, that holds the data, and each term's spread."""

    centre: Floats
    reach: Floats
    spread: Floats


def write_rules(
    parts: Parts, faces: Faces, X: Any = None, *, exact: bool = False
) -> Rules:
    """Return each face with its largest terms first, rounded unless `exact`."""
    classifier = parts.classifier
    rows = None if X is None else parts.transform(X)
    tolerance, shift = _allowance(parts, faces, rows)
    tolerance = 0 * tolerance if exact else tolerance
    terms, left = _rounded_fills(faces, tolerance)
    extent = _extent(classifier, faces, rows)
    inequalities = [
        _inequality(classifier, coef, intercept, room, extent)
        for coef, intercept, room in zip(
            faces.coef, faces.intercept + shift, left, strict=True
        )
    ]
    return Rules(terms, inequalities, tolerance)


def noise(parts: Parts, faces: Faces) -> Floats:
    """Return how near zero each face's score must be to count as a tie."""
    shifts = np.abs(parts.flat_coef()) @ [abs(c.shift) for c in faces.columns]
    level = parts.boundary.level
    return _NOISE * (np.abs(parts.classifier.intercept_) + shifts + abs(level))


def _allowance(parts: Parts, faces: Faces, rows: Any) -> tuple[Floats, Floats]:
    """Return by how much rounding may change each score, and a shift to add first."""
    classifier, unmoved = parts.classifier, np.zeros_like(faces.intercept)
    tolerance = unmoved + _LOG_ODDS
    if has_margin(classifier):
        gamma = classifier._training["gamma"]
        tolerance = margin_scores(classifier, _MARGIN_SHARE * gamma)
    if rows is None:
        return tolerance, unmoved
    lead = classifier.decision_function(rows)
    if lead.ndim == 2:
        lead = np.diff(np.sort(lead, axis=1)[:, -2:], axis=1)
        return np.minimum(tolerance, lead.min() / 2), unmoved
    # A threshold is often some row's own score. Rounding cannot be trusted to leave
    # that row on the boundary, so the faces step aside for it.
    may_move = has_margin(classifier) or parts.boundary.level != 0
    tied = may_move & (np.abs(lead) <= noise(parts, faces).max())
    tolerance = np.minimum(tolerance, np.abs(lead).min(where=~tied, initial=np.inf) / 2)
    if not tied.any():
        return tolerance, unmoved
    return tolerance / 2, tolerance / 2 * (1 if parts.boundary.closed else -1)


def _extent(classifier: Any, faces: Faces, rows: Any) -> _Extent:
    """Locate the data: training rows are within a diameter of any point among them."""
    columns = [faces.columns[j] for j in faces.origin]
    scale = np.array([column.scale or 1.0 for column in columns])  # 0: never written
    unit = 1 / np.abs(scale)
    if rows is None:
        boxes = [column.box or (0.0, np.inf) for column in columns]
        centre, reach, spread = *np.reshape(boxes, (-1, 2)).T, unit
    else:
        seen = _extent_of_rows(as_numbers(rows).astype(np.float64))
        centre, reach, spread = np.array(seen)[:, faces.origin]
        centre = (centre - [column.shift for column in columns]) / scale
        reach, spread = reach * unit, spread * unit
    diameter = 2 * classifier.radius_ if has_margin(classifier) else _SCALED_DIAMETER
    is_number = np.array([term.values is None for term in faces.terms], bool)
    return _Extent(
        np.where(is_number, centre, 0),
        np.where(is_number, reach + diameter * unit, 1),
        np.where(is_number, spread, np.minimum(spread, _CONDITION_SPREAD)),
    )


def _extent_of_rows(rows: Any) -> _Extent:
    if sparse.issparse(rows):
        low, high = min_max_axis(rows, axis=0)
        variance = mean_variance_axis(rows, axis=0)[1]
    else:
        low, high, variance = rows.min(axis=0), rows.max(axis=0), rows.var(axis=0)
    return _Extent((low + high) / 2, (high - low) / 2, np.sqrt(variance))


def _rounded_fills(faces: Faces, tolerance: Floats) -> tuple[list[Term], Floats]:
    """Spend half the tolerance on long fills, such as means, and return the rest."""
    terms = list(faces.terms)
    long = [
        k
        for k in np.flatnonzero(faces.coef.any(axis=0))
        if terms[k].values is None and not all(_is_short(x) for _, x in terms[k].fills)
    ]
    for k in long:
        used = faces.coef[:, k] != 0
        allowed = np.min(tolerance[used] / np.abs(faces.coef[used, k])) / 2 / len(long)
        fills = tuple((cell, _rounded(x, allowed)) for cell, x in terms[k].fills)
        terms[k] = terms[k]._replace(fills=fills)
    return terms, tolerance / 2 if long else tolerance


def _inequality(
    classifier: Any, coef: Floats, intercept: float, tolerance: float, extent: _Extent
) -> Inequality:
    order = np.argsort(-np.abs(coef) * extent.spread, kind="stable")
    order = order[coef[order] != 0]
    if not len(order):
        return Inequality(order, coef[order], -intercept, 1.0)
    keep_short = not has_margin(classifier)
    if keep_short:  # lead with a term that leaves the bound positive, if there is one
        lead = np.argmax(coef[order] * intercept <= 0)
        order = np.r_[order[lead], np.delete(order, lead)]
    # Dividing would change the slack, by which three or more classes are compared.
    normalise = len(classifier.classes_) == 2 and not keep_short
    divisor = coef[order[0]] if normalise else np.sign(coef[order[0]])

    def rounded(value: float, allowed: float) -> float:
        return value if keep_short and _is_short(value) else _rounded(value, allowed)

    exact, allowed = coef[order] / divisor, tolerance / abs(divisor) / (len(order) + 1)
    short = np.array(list(map(rounded, exact, allowed / extent.reach[order])))
    # Turning the face about the data's centre, not the origin, keeps it in place
    # however far from the origin the data is.
    bound = (short - exact) @ extent.centre[order] - intercept / divisor
    if keep_short and (short == exact).all():
        bound = rounded(bound, allowed)
    elif keep_short or np.isfinite(extent.reach[order]).all():
        bound = _rounded(bound, allowed)
    return Inequality(order[short != 0], short[short != 0], bound, divisor)


def _is_short(value: Any) -> bool:
    return not isinstance(value, float) or float(f"{value:.{_SHORT}g}") == value


def _rounded(value: float, allowed: float) -> float:
    """Return `value` with the fewest decimals sure to keep it within `allowed`."""
    if allowed == 0:
        return value
    return round(float(value), int(np.ceil(-np.log10(2 * allowed))))
