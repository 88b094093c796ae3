"""One polyhedron from start to end: sample, search, refit and round."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Mask, Matrix, dense
from ._columns import measure
from ._objective import Problem, minimize
from ._rounding import round_faces
from ._search import price, search

ROWS_PER_SIDE = 10_000
COOLING = (0.25, 0.1)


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
    """Return the best short polyhedron around any of `sides`."""
    rows, sample_weight = _sample(positive, weight, random)
    sample = X[rows]
    units = measure(sample, sample_weight)
    table, signs = units.apply(sample), limits.signs[units.source]
    found = {
        side: search(
            Problem(
                table, positive[rows] == side, sample_weight, signs if side else -signs
            ),
            limits.max_terms,
            limits.max_faces,
        )
        for side in sides
    }
    side = min(sides, key=lambda side: price(found[side]) - 0.5 * side)

    faces = found[side].faces
    used = np.unique(faces.column[faces.is_term])
    column = np.where(faces.is_term, np.searchsorted(used, faces.column), faces.column)
    faces, units = faces._replace(column=column), units.only(used)
    signs = found[side].problem.signs[used]
    problem = Problem(dense(units.apply(X)), positive == side, weight, signs)
    for temperature in COOLING:
        fit = minimize(problem._replace(temperature=temperature), faces)
        faces = fit.faces

    coef = np.zeros((faces.n_faces, X.shape[1]))
    coef[:, units.source], intercept = round_faces(fit, units, limits.digits)
    return Polyhedron(coef, intercept, side)


def _sample(
    positive: Mask, weight: Floats, random: np.random.RandomState
) -> tuple[Indices, Floats]:
    """Return the rows to search on, and weights that make them stand for all."""
    chance = (weight > 0).astype(np.float64)
    kept = []
    for side in (positive, ~positive):
        count = chance[side].sum()
        if count > ROWS_PER_SIDE:
            share = weight[side] / weight[side].sum()
            chance[side] = np.minimum(ROWS_PER_SIDE * share, 1)
        kept.append(chance[side].sum() / count)
    rows = np.flatnonzero(random.random_sample(len(weight)) < chance)
    # The evidence is that of the rows drawn, not of all those that they stand for.
    return rows, weight[rows] / chance[rows] * max(kept)
