"""One polyhedron from start to end: sample, search, refit and round."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Mask, Matrix, dense
from ._columns import measure
from ._objective import Faces, Fit, Problem, minimize
from ._rounding import round_faces
from ._search import PROGRESS, price, search

# Terms are chosen on at most this many rows of each side. A term that they cannot
# tell from noise is not worth reading, however many rows there are.
ROWS_PER_SIDE = 10_000

# The search wants a smooth loss that no few rows can steer. Its columns are clipped,
# since a wild cell would swamp the tests that propose terms.
SEARCH = {"temperature": 0.5, "stray": 0.02, "ridge": 0.7}
SEARCH_REACH = 10.0
# Flipped labels are first taken to be all errors, and then those that are weighted by
# these powers of |2p - 1|: there the model itself expects next to none.
SURENESS = (0, 8, 8)
MAX_FLIPS = 0.4  # at 0.5 the labels would say nothing
# The refit moves in steps to the model that predicts: a plain minimum, a logistic
# function, and cells clipped only to keep their squares finite.
REFITS = ((0.25, 0.01), (0.1, 0.003))  # temperature and stray
REFIT_REACH = 1e6
# The refit's ridge is this over the mean squared coefficient. At 1 that is the usual
# estimate of a normal prior; terms chosen for being large need more.
SHRINKAGE = 2.0


class Limits(NamedTuple):
    """What the user allows. `signs` are those of the log-odds of the positive rows."""

    max_terms: int
    max_faces: int
    digits: int
    signs: Floats


class Polyhedron(NamedTuple):
    """Faces in the user's units, and whether the positive rows are inside."""

    coef: Floats
    intercept: Floats
    holds_positive: bool


def fit_polyhedron(
    X: Matrix,
    positive: Mask,
    weight: Floats,
    sides: tuple[bool, ...],
    limits: Limits,
    random: np.random.RandomState,
) -> Polyhedron:
    """Return the best short polyhedron; `sides` says if it may hold each class."""
    weight = _as_counts(positive, weight)
    rows, sample_weight = _sample(positive, weight, random)
    sample = X[rows]
    units = measure(sample, sample_weight)
    table, signs = units.apply(sample, SEARCH_REACH), limits.signs[units.source]
    problems = [
        Problem(
            table,
            positive[rows] == side,
            sample_weight,
            signs * (2 * side - 1),
            **SEARCH,
        )
        for side in sides
    ]
    found = _choose(problems, limits)
    side = bool(found.problem.inside[0] == positive[rows[0]])

    used, faces = _compact(found.faces)
    units = units.only(used)
    whole = replace(
        found.problem,
        table=dense(units.apply(X, REFIT_REACH)),
        inside=positive == side,
        weight=weight,
        signs=found.problem.signs[used],
    )
    fit = _refit(whole, faces)

    coef = np.zeros((fit.faces.n_faces, X.shape[1]))
    coef[:, units.source], intercept = round_faces(fit, units, limits.digits)
    return Polyhedron(coef, intercept, side)


def _as_counts(positive: Mask, weight: Floats) -> Floats:
    """Scale weights to count for at least the rows, and at most those searched."""
    weight = weight / min(weight[weight > 0].mean(), 1)
    return weight / max(np.bincount(positive, weight).min() / ROWS_PER_SIDE, 1)


def _sample(
    positive: Mask, weight: Floats, random: np.random.RandomState
) -> tuple[Indices, Floats]:
    """Return the rows to search on, and weights that make them stand for all."""
    chance = (weight > 0).astype(np.float64)
    for side in (positive, ~positive):
        if chance[side].sum() > ROWS_PER_SIDE:
            share = weight[side] / weight[side].sum()
            chance[side] = np.minimum(ROWS_PER_SIDE * share, 1)
    rows = np.flatnonzero(random.random_sample(len(weight)) < chance)
    return rows, weight[rows] / chance[rows]


def _choose(problems: list[Problem], limits: Limits) -> Fit:
    """Search each problem, and the best again if some labels seem to be flipped.

    Otherwise terms would be spent on keeping the probabilities away from 0 and 1.
    """
    best, *others = (search(p, limits.max_terms, limits.max_faces) for p in problems)
    # A single face serves both sides equally, and then the first is kept.
    best = next((fit for fit in others if price(fit) < price(best) - PROGRESS), best)
    flipped = _with_flips(best)
    if flipped.problem.flips > best.problem.stray and price(flipped) < price(best):
        again = search(flipped.problem, limits.max_terms, limits.max_faces)
        return min(again, flipped, key=price)
    return best


def _with_flips(fit: Fit) -> Fit:
    """Refit in turn with the share of errors among the surest rows as flips."""
    problem = fit.problem
    for power in SURENESS:
        weight = problem.weight * abs(np.tanh(fit.depth / 2)) ** power
        errors = weight @ (fit.depth * problem.wrong_way > 0)
        flips = min(errors / (weight.sum() + 1), MAX_FLIPS)
        fit = minimize(Fit(replace(problem, flips=flips), fit.faces))
    return fit


def _compact(faces: Faces) -> tuple[Indices, Faces]:
    """Return the columns in use, and the faces over those alone."""
    used = np.unique(faces.column[faces.is_term])
    column = np.where(faces.is_term, np.searchsorted(used, faces.column), faces.column)
    return used, faces._replace(column=column)


def _refit(problem: Problem, faces: Faces) -> Fit:
    for temperature, stray in REFITS:
        terms = faces.value[faces.is_term]
        ridge = SHRINKAGE / np.mean(terms**2) if len(terms) else 0.0
        problem = replace(problem, temperature=temperature, stray=stray, ridge=ridge)
        fit = minimize(Fit(problem, faces))
        faces = fit.faces
    return fit
