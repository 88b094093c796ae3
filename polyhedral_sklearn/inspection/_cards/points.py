"""The lines of a points card and their totals, for its print, reasons and SQL alike."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import ceil, floor, inf, nextafter
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats
from ..._model.term import Term, in_order
from ..._model.term_model import TermModel
from ..._table import Cell
from .bounds import Inequality

_MOST_TOTALS = 20_000  # beyond this many, risks are given for evenly spaced totals

Lines = list[tuple[Term, float]]  # conditions and their points


class PointsCard(NamedTuple):
    """Each face's starting points and lines, and the least total that is inside."""

    starts: list[float]
    lines: list[Lines]
    needed: int


def points_card(model: TermModel) -> PointsCard | None:
    """Return how a model's points add up, or None if it has no line with points."""
    if (totals := points_model(model)) is None or not model.coef.any():
        return None
    lines = [
        [
            line
            for places in _by_column(model, coef)
            for line in _regrouped(
                _as_ranges([(model.terms[k], coef[k]) for k in places])
            )
        ]
        for coef in model.coef
    ]
    return PointsCard(totals.intercept.tolist(), lines, total_needed(model))


def exact_faces(model: TermModel) -> list[Inequality]:
    """Return the faces of a points card as inequalities, in the order of its lines."""
    faces = []
    for coef, intercept in zip(model.coef, model.intercept, strict=True):
        order = np.array([k for each in _by_column(model, coef) for k in each], np.intp)
        terms = [model.terms[k] for k in order]
        faces.append(Inequality(order, terms, coef[order], -intercept, 1, model.closed))
    return faces


def _by_column(model: TermModel, coef: Floats) -> list[list[int]]:
    """Return each column's terms by rising cut, the column with most points first."""

    def cut(k: int) -> float:
        term = model.terms[k]
        return term.high if term.low == -inf else term.low

    columns: dict[int, list[int]] = {}
    for k in sorted(np.flatnonzero(coef).tolist(), key=cut):
        columns.setdefault(model.terms[k].column, []).append(k)
    return sorted(columns.values(), key=lambda places: -np.abs(coef[places]).sum())


def _as_ranges(lines: Lines) -> Lines:
    """Return a column's lines, as separate ranges if some x > a overlaps an x <= b."""
    steps = [(term, coef) for term, coef in lines if term.shape == "interval"]
    forms = {replace(term, low=-inf, high=inf) for term, _ in steps}
    if len(forms) != 1 or any(dict((form := forms.pop()).levels).values()):
        return lines
    lows = [term.low for term, _ in steps if term.low > -inf]
    highs = [term.high for term, _ in steps if term.high < inf]
    if min(lows, default=inf) >= max(highs, default=-inf):
        return lines
    ranges = [
        (replace(form, low=a, high=b), points)
        for a, b in pairwise([-inf, *sorted({*lows, *highs}), inf])
        if (points := sum(c for term, c in steps if term.low <= a and b <= term.high))
    ]
    return ranges + [line for line in lines if line not in steps]


def _regrouped(lines: Lines) -> Lines:
    """Return a column's lines, with no category in two sets."""
    sets = [(t, coef) for t, coef in lines if t.shape == "constant" and not t.default]
    points: dict[Cell, float] = {}
    listed = [(x, coef) for term, coef in sets for x, value in term.levels if value]
    for cell, coef in listed:
        points[cell] = points.get(cell, 0.0) + coef
    forms = {replace(term, levels=()) for term, _ in sets}
    if len(forms) != 1 or len(points) == len(listed):
        return lines
    form, cells = forms.pop(), in_order(points)
    groups = [
        (replace(form, levels=tuple((x, 1.0) for x in cells if points[x] == own)), own)
        for own in sorted(set(points.values()) - {0}, reverse=True)
    ]
    return [line for line in lines if line not in sets] + groups


def reachable_totals(model: TermModel, card: PointsCard) -> list[int]:
    """Return each lowest total that some cells give, or if too many, a fine grid."""
    starts, gains = np.array(card.starts), list(_gains(model))
    reached = starts[None]
    for gain in gains:
        reached = np.unique(np.vstack([reached + each for each in gain]), axis=0)
        if len(reached) > _MOST_TOTALS:
            ends = starts + sum(np.sort(each, axis=0)[[0, -1]] for each in gains)
            low, high = ends.min(axis=1).astype(int).tolist()
            spaced = range(low, high, 1 + (high - low) // _MOST_TOTALS)
            return sorted(x for x in {*spaced, high, card.needed} if low <= x <= high)
    return sorted(set(reached.min(axis=1).astype(int).tolist()))


def _gains(model: TermModel) -> Iterator[Floats]:
    """Yield what each column can add to the faces, with a row for each way."""
    for places in _by_column(model, abs(model.coef).sum(axis=0)):
        terms = [model.terms[k] for k in places]
        values = [[term.at(cell) for term in terms] for cell in _probes(terms)]
        sums = values @ model.coef[:, places].T
        yield np.unique(sums[~np.isnan(sums).any(axis=1)], axis=0)


def _probes(terms: list[Term]) -> set[Cell]:
    """Return a cell of every kind that the conditions of one column tell apart."""
    cuts = {x for term in terms for x in (term.low, term.high) if abs(x) < inf}
    beside: set[Cell] = {nextafter(x, side) for x in cuts for side in (-inf, inf)}
    # Without cuts, infinity stands for any category that no condition names.
    return {cell for term in terms for cell in term.cases} | (beside or {inf})


def points_model(model: TermModel) -> TermModel | None:
    """Return the model whose face scores are a card's totals, or None if it has none.

    Its intercepts are the points that each face starts with. A moved cut-off does not
    change them, but only the total that is needed.
    """
    whole = (model.coef == model.coef.round()).all()
    conditions = all(term.is_condition for term in model.used_terms())
    decided = abs(model.level or 0.0) == inf  # a wrapper gives all rows one class
    if not (model.points_per_logit and whole and conditions) or decided:
        return None
    # Rounding clears what the sum of two fractions leaves of a whole number.
    return replace(model, intercept=np.round(model.intercept + total_at_zero(model), 9))


def total_at_zero(model: TermModel) -> float:
    """Return the total of a face whose score is 0, so that it is on the cut-off."""
    if model.score_offset is not None:
        return model.score_offset + (model.level or 0.0)
    if model.binary:  # the first face needs no line for its starting points
        return -float(model.intercept[0])
    # All intercepts end in the same fraction, but that of a class that had no weight.
    return -float(min(model.intercept, key=abs) % 1)


def total_needed(model: TermModel) -> int:
    """Return the least total that is inside."""
    cut_off = total_at_zero(model)
    return ceil(cut_off) if model.closed else floor(cut_off) + 1
