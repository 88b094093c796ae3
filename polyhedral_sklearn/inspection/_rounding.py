"""Faces as inequalities, with as few digits as keep them right."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from .._core.arrays import Floats, Indices
from .._model.term import Term
from .._model.term_model import TermModel

_MARGIN_SHARE = 0.01  # of the margin, by which rounding may move a face
_LOG_ODDS = 1e-4  # the same for short rules: no probability moves by 0.01 points
_SCALED_DIAMETER = 10.0  # taken for scaled data if the fit did not measure it
_SHORT = 12  # a number of so few digits was chosen, and did not come from arithmetic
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


def write_rules(model: TermModel, X: Any = None, *, exact: bool = False) -> Rules:
    """Return each face with its largest terms first, rounded unless `exact`."""
    tolerance, shift = _allowance(model, X)
    tolerance = 0 * tolerance if exact else tolerance
    terms, left = _rounded_fills(model, tolerance)
    extent = _extent(model, X)
    inequalities = [
        _inequality(model, coef, intercept, room, extent)
        for coef, intercept, room in zip(
            model.coef, model.intercept + shift, left, strict=True
        )
    ]
    return Rules(terms, inequalities, tolerance)


def _allowance(model: TermModel, X: Any) -> tuple[Floats, Floats]:
    """Return by how much rounding may change each score, and a shift to add first."""
    unmoved = np.zeros_like(model.intercept)
    tolerance = unmoved + _LOG_ODDS
    if model.gamma is not None:
        tolerance = model.margin_scores(_MARGIN_SHARE * model.gamma)
    if X is None:
        return tolerance, unmoved
    lead = model.decision(X)
    if lead.ndim == 2:
        lead = np.diff(np.sort(lead, axis=1)[:, -2:], axis=1)
        return np.minimum(tolerance, lead.min() / 2), unmoved
    # A threshold is often some row's own score. Rounding cannot be trusted to leave
    # that row on the boundary, so the faces step aside for it.
    may_move = model.has_margin or bool(model.level)
    tied = may_move & (np.abs(lead) <= model.noise().max())
    tolerance = np.minimum(tolerance, np.abs(lead).min(where=~tied, initial=np.inf) / 2)
    if not tied.any():
        return tolerance, unmoved
    return tolerance / 2, tolerance / 2 * (1 if model.closed else -1)


def _extent(model: TermModel, X: Any) -> _Extent:
    """Locate the data: training rows are within a diameter of any point among them."""
    unit, centre, reach = np.reshape([o[:3] for o in model.origins], (-1, 3)).T
    spread = unit
    if X is not None and len(unit):
        centre, reach, spread = _extent_of_rows(model.values(X))
    diameter = _SCALED_DIAMETER if model.radius is None else 2 * model.radius
    is_number = np.array([not term.is_condition for term in model.terms], bool)
    return _Extent(
        np.where(is_number, centre, 0),
        np.where(is_number, reach + diameter * unit, 1),
        np.where(is_number, spread, np.minimum(spread, _CONDITION_SPREAD)),
    )


def _extent_of_rows(rows: Any) -> _Extent:
    low, high = min_max_axis(rows, axis=0)
    variance = mean_variance_axis(rows, axis=0)[1]
    return _Extent((low + high) / 2, (high - low) / 2, np.sqrt(variance))


def _rounded_fills(model: TermModel, tolerance: Floats) -> tuple[list[Term], Floats]:
    """Spend half the tolerance on long fills, such as means, and return the rest."""
    terms = list(model.terms)
    long = [
        k
        for k in np.flatnonzero(model.coef.any(axis=0))
        if terms[k].shape == "linear"
        and not all(_is_short(x) for _, x in terms[k].fills)
    ]
    for k in long:
        used = model.coef[:, k] != 0
        allowed = np.min(tolerance[used] / np.abs(model.coef[used, k])) / 2 / len(long)
        fills = tuple((cell, _rounded(x, allowed)) for cell, x in terms[k].fills)
        terms[k] = replace(terms[k], fills=fills)
    return terms, tolerance / 2 if long else tolerance


def _inequality(
    model: TermModel, coef: Floats, intercept: float, tolerance: float, extent: _Extent
) -> Inequality:
    order = np.argsort(-np.abs(coef) * extent.spread, kind="stable")
    order = order[coef[order] != 0]
    if not len(order):
        return Inequality(order, coef[order], -intercept, 1.0)
    keep_short = not model.has_margin
    if keep_short:  # lead with a term that leaves the bound positive, if there is one
        lead = np.argmax(coef[order] * intercept <= 0)
        order = np.r_[order[lead], np.delete(order, lead)]
    # Dividing would change the slack, by which three or more classes are compared.
    normalise = model.binary and not keep_short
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
