"""From standard units to short decimal numbers in the user's units."""

from decimal import Decimal
from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Mask, largest
from ._catalogue import ScaledTerm
from ._inputs import TrainingTable
from ._objective import Fit
from ._prices import price_of_size

# Stretching a face leaves its boundary in place, and some stretches round far better
# than others, which clean data needs. These reach a neighbouring value even of a
# one-digit number.
STRETCHES = np.geomspace(2 / 3, 3 / 2, 201)
# An intercept gets more digits only if it would otherwise add this share to the loss.
INTERCEPT_COST = 0.01
DOUBLE_DIGITS = 17  # more tell no two floats apart
# Short numbers can put rows exactly on a face, where the order of a sum decides their
# class. This many roundings are tried for one that does not, before a longer intercept.
N_ROUNDINGS = 50
TIE = 1e-9  # log-odds; a score that is nearer to zero is rounding
# Counts and ratings span at most this. No whole numbers at all may lie on a face of
# such terms. For amounts that would take long intercepts, to prevent very few ties.
COUNT_SPAN = 100


class CardPolyhedron(NamedTuple):
    """Faces over the terms of `candidates`, in the user's units."""

    candidates: list[ScaledTerm]
    coef: Floats
    intercept: Floats
    hessian: Floats  # by the non-zero coefficients and then the intercepts, for steps
    counts: Mask  # the terms that are small whole numbers
    holds_positive: bool
    # These describe the search, for the fit of all classes together.
    price: float
    n_columns: int
    evidence: float  # the independent rows that it had
    included: list[ScaledTerm]  # the terms that are there because the user asked

    def depth(self, rows: TrainingTable) -> Floats:
        """Return each row's least score."""
        terms = (candidate.term for candidate in self.candidates)
        values = [term(rows.cells(term.column)) for term in terms]
        scores = self.coef @ np.reshape(values, (-1, rows.values.shape[0]))
        return (scores + self.intercept[:, None]).min(axis=0)


def in_user_units(fit: Fit, digits: int | None) -> CardPolyhedron:
    """Return the faces with `digits` significant digits, or for None as they are."""
    faces, problem = fit.faces, fit.problem
    order = np.lexsort((faces.term, faces.face, ~faces.is_term))
    terms, intercepts = np.split(order, [faces.n_terms])
    used, place = np.unique(faces.term[terms], return_inverse=True)
    candidates = [problem.catalogue.candidates[k] for k in used]
    counts = np.array([_is_count(c, problem.catalogue.rows) for c in candidates], bool)
    coef, face = np.zeros((faces.n_faces, len(used))), faces.face[terms]
    hessian = np.zeros((0, 0))
    if digits is None:  # conditions, which are not centred
        scale = np.where(faces.is_term, problem.field("scale", faces), 1)
        value = faces.value / scale
        coef[face, place], intercept = value[terms], value[intercepts]
        hessian = (fit.hessian * np.outer(scale, scale))[np.ix_(order, order)]
    else:
        intercept = np.zeros(faces.n_faces)
        for f, first in enumerate(intercepts):
            own = place[face == f]
            places = np.append(first, terms[face == f])
            roundings = Roundings(fit, places, digits, counts[own].all())
            coef[f, own], intercept[f] = roundings.shortest(digits)
    included = [faces.term[row.argmax()] for row in problem.matches(faces)]
    return CardPolyhedron(
        candidates,
        coef,
        intercept,
        hessian,
        counts,
        problem.holds_positive,
        price_of_size(fit),
        problem.n_columns,
        problem.weight.sum(),
        [problem.catalogue.candidates[k] for k in included],
    )


def _is_count(candidate: ScaledTerm, rows: TrainingTable) -> bool:
    values = candidate.term(rows.cells(candidate.term.column))
    return bool(np.ptp(values) <= COUNT_SPAN and (values == np.rint(values)).all())


class Roundings:
    """One face, rounded at each of the STRETCHES. `own` starts with its intercept."""

    def __init__(self, fit: Fit, own: Indices, digits: int, of_counts: bool) -> None:
        exact, hessian = fit.faces.value[own], fit.hessian[np.ix_(own, own)]
        self._fit, self._own, self._exact, self._hessian = fit, own, exact, hessian
        self._of_counts, self._design = of_counts, fit.design[own]
        centre, scale = (
            fit.problem.field(name, fit.faces)[own[1:]] for name in ("centre", "scale")
        )
        # The intercept is short as a card shows it, with dates counted from an epoch.
        candidates = fit.problem.catalogue.candidates
        self._epochs = [candidates[k].term.epoch for k in fit.faces.term[own[1:]]]
        self._coef = _significant(np.outer(STRETCHES, exact[1:] / scale), digits)
        self._slopes = self._coef * scale
        # Each intercept is refitted to its rounded coefficients. That turns the face
        # about the data, however far that is from the origin.
        level = exact[0] - (self._slopes - exact[1:]) @ hessian[0, 1:] / hessian[0, 0]
        self._offset = self._coef @ (centre - self._epochs)
        self._intercept = level - self._offset

    def shortest(self, digits: int) -> tuple[Floats, float]:
        """Return a face whose intercept has `digits`, or as few more as it needs."""
        longest = self._best(DOUBLE_DIGITS)
        allowed = longest[0] + INTERCEPT_COST * self._fit.loss
        for loss, coef, intercept, clear in map(
            self._best, range(digits, DOUBLE_DIGITS)
        ):
            if loss <= allowed and (clear or not longest[3]):
                return coef, intercept
        return longest[1:3]

    def _best(self, digits: int) -> tuple[float, Floats, float, bool]:
        """Return the loss, coefficients and intercept, and whether no row can tie."""
        intercept = _neighbours(self._intercept, digits).ravel()
        levels = intercept + np.tile(self._offset, 2)
        values = np.column_stack([levels, np.tile(self._slopes, (2, 1))])
        distinct = np.unique(values, axis=0, return_index=True)[1]
        errors = values[distinct] - self._exact
        costs = ((errors @ self._hessian) * errors).sum(axis=1)
        ranked = distinct[largest(-costs, N_ROUNDINGS)]

        def is_clear(at: int) -> bool:
            coef = self._coef[at % len(STRETCHES)]
            if self._of_counts and _can_vanish(coef, intercept[at]):
                return False
            return not len(coef) or abs(values[at] @ self._design).min() > TIE

        clear = next(filter(is_clear, ranked), None)
        choice = ranked[0] if clear is None else clear
        value = self._fit.faces.value.copy()
        value[self._own] = values[choice]
        coef = self._coef[choice % len(STRETCHES)]
        pairs = zip(coef.tolist(), self._epochs, strict=True)
        days = sum(Fraction(repr(x)) * int(epoch) for x, epoch in pairs)
        since_1970 = float(Fraction(repr(float(intercept[choice]))) - days)
        return self._fit.moved(value).loss, coef, since_1970, clear is not None


def _can_vanish(coef: Floats, intercept: float) -> bool:
    """Return whether some whole numbers give the score 0, in decimal arithmetic."""
    numbers = [Fraction(repr(x)) for x in [float(intercept), *coef.tolist()]]
    unit = lcm(*(number.denominator for number in numbers))
    constant, *whole = (int(number * unit) for number in numbers)
    return any(whole) and constant % gcd(*whole) == 0


def without_ties(polyhedra: list[CardPolyhedron]) -> list[CardPolyhedron]:
    """Keep whole numbers from scoring the same in faces of two classes.

    Each class's faces of counts get last digits of their own in the intercept.
    """
    whole = [p.coef.any(axis=1) & ~p.coef[:, ~p.counts].any(axis=1) for p in polyhedra]
    tied = [k for k, faces in enumerate(whole) if faces.any()]
    if len(tied) < 2:
        return polyhedra
    parts = [np.c_[polyhedra[k].coef, polyhedra[k].intercept][whole[k]] for k in tied]
    numbers = np.concatenate(parts, axis=None).tolist()
    last = min(int(Decimal(repr(x)).as_tuple().exponent) for x in numbers)
    places, result = len(str(len(tied) - 1)) - last, list(polyhedra)
    for rank, k in enumerate(tied):
        intercept = polyhedra[k].intercept.copy()
        moved = intercept[whole[k]] + rank * 10.0**-places
        intercept[whole[k]] = [round(x, places) for x in moved.tolist()]
        result[k] = polyhedra[k]._replace(intercept=intercept)
    return result


def _neighbours(values: Floats, digits: int) -> Floats:
    """Round scores down and up, in two rows. Mere rounding error becomes zero."""
    sizes = np.maximum(abs(values), TIE)
    half = 10.0 ** (np.floor(np.log10(sizes)) + 1 - digits) / 2
    rounded = _significant(np.array([values - half, values + half]), digits)
    return np.where(sizes > TIE, rounded, 0.0)


def _significant(values: Floats, digits: int) -> Floats:
    """Round through decimal text, so that each number prints as short as it is."""
    return np.char.mod(f"%.{digits}g", values).astype(np.float64)
