"""Newton's method on inner products. Its regression on the active rows A is

    (G_AA + diag(1 / cost)) coef + intercept = sign,    Σ coef = 0

Few rows are solved by a factorisation. Many are solved by conjugate gradients,
preconditioned by a sketch of G and the diagonal that the sketch misses.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import linalg
from ..arrays import EPS32, Floats, Indices, Mask, chunks, draw
from ..gram import Operator
from ..lowrank import span_of
from ..problem import Face
from ..thresholds import (
    FACTOR_SPEED,
    GAP,
    HELD_VALUES,
    MOST_STEPS,
    OPTIMAL,
    TYPICAL_PRODUCTS,
)
from .newton import Point, Regression, minimise
from .objective import Rows, Solution
from .primal import Moments, PrimalRegression, regularised, solve_bordered


class Sketch(NamedTuple):
    """G ≈ features @ features.T + diag(residual), as far as Σ coef = 0 can tell."""

    features: Floats
    residual: Floats

    def take(self, chosen: Indices) -> "Sketch":
        """Return the sketch of the rows at these positions."""
        return Sketch(self.features.take(chosen, axis=0), self.residual[chosen])


def sketched_start(rows: Rows, slack: Floats) -> tuple[Sketch, Floats]:
    """Return a sketch, and the slacks that are optimal for it.

    Its pivots are drawn from the rows that `slack` says are active. Where a product
    with G costs less than one with a sketch would, it has the diagonal alone.
    """
    gram, size, rough = rows.gram, len(rows.ids), rows.rough
    growth = 6 if rows.cost.mean() < 2000 else 18  # a high cost needs finer detail
    rank = int(min(growth * np.sqrt((slack > 0).sum()), 1024, HELD_VALUES // size))
    if rank < 2 or gram.dimension < np.inf:
        return Sketch(np.empty((size, 0)), gram.diagonal[rows.ids]), slack
    candidates = rows.ids[draw((slack > 0) * 1.0, rank)[0]]
    span = span_of(gram, candidates, rank, 1e3 * gram.rough_error if rough else 1e-9)
    features = np.empty((size, span.rank), np.float32 if rough else float)
    for part in chunks(size, 2048):
        features[part] = span.project(gram, rows.ids[part], rough)
    residual = span.residual(gram, rows.ids, features)
    regression = PrimalRegression(features, rows.sign, 1 / (1 / rows.cost + residual))
    point = minimise(regression, slack > 0, 0.1)[0]
    return Sketch(features, residual), point.slack


def solve_directly(rows: Rows, slack: Floats, goal: float = OPTIMAL) -> Solution:
    """Return the best face, starting from the rows that `slack` says are active."""
    return _solution(rows, *minimise(DirectRegression(rows), slack > 0, goal), goal)


def solve_iteratively(
    rows: Rows, slack: Floats, sketch: Sketch, guess: Floats | None
) -> Solution:
    """Return a face within the gap, or sooner if many of the rows prove needless."""
    if guess is None:
        guess = rows.sign * np.maximum(slack, 0) / (1 / rows.cost + sketch.residual)
    regression = IterativeRegression(rows, sketch, guess)
    point, gap = minimise(regression, slack > 0, GAP / 2, 0.6 * len(slack))
    return _solution(rows, point, gap, GAP)


def _solution(rows: Rows, point: Point, gap: float, goal: float) -> Solution:
    used = np.flatnonzero(point.normal)
    face = Face(rows.ids[used], point.normal[used], float(point.intercept))
    return Solution(face, point.slack, point.objective(rows.cost), gap, goal)


class DirectRegression:
    """Regression by a Cholesky factorisation."""

    def __init__(self, rows: Rows) -> None:
        self.sign, self.cost = rows.sign, rows.cost
        self._block = rows.gram.block(rows.ids, rows.ids)

    def solve(self, active: Mask, accuracy: float) -> tuple[Point, Floats, float]:
        chosen, coef = np.flatnonzero(active), np.zeros(len(active))
        strip = self._block.take(chosen, axis=0)
        sign, cost = self.sign[chosen], self.cost[chosen]
        coef[chosen], intercept = solve_bordered(strip.take(chosen, axis=1), sign, cost)
        image, mass = coef[chosen] @ strip, self.sign * coef
        # Active slacks are read from the masses. They can be far smaller than the
        # error in a score, and their signs choose the next active set.
        slack = np.where(active, mass / self.cost, 1 - self.sign * (image + intercept))
        return Point(coef, image, intercept, slack), mass, 0.0


class IterativeRegression:
    """Regression by conjugate gradients, until a factorisation proves cheaper.

    Changing over once a solve has cost as much as a factorisation keeps the time
    within twice the better of the two, however ill-conditioned the problem is.
    """

    def __init__(self, rows: Rows, sketch: Sketch, guess: Floats) -> None:
        self.sign, self.cost = rows.sign, rows.cost
        self._rows, self._features, self._guess = rows, sketch.features, guess
        self._multiply = rows.gram.operator(rows.ids, rows.rough)
        self._precision = 1 / (1 / rows.cost + sketch.residual)
        if self._precision.sum() * EPS32 > 0.1:  # Woodbury would cancel in float32
            self._features = self._features.astype(float, copy=False)
        self._moments = Moments(self._features, self._precision)
        self._stiff = False

    @cached_property
    def _direct(self) -> Regression:
        return DirectRegression(self._rows)

    def solve(self, active: Mask, accuracy: float) -> tuple[Point, Floats, float]:
        size, limit = len(active), MOST_STEPS
        if factorable := size**2 <= HELD_VALUES:
            product = size * min(2 * self._rows.gram.entries_per_row, size)
            worth = active.sum() ** 3.0 / 3 / FACTOR_SPEED / product
            limit = int(min(max(worth, TYPICAL_PRODUCTS / 4), limit))
        if not self._stiff and active.any():
            point, left = self._iterate(active, accuracy, limit)
            self._guess, self._stiff = point.normal, factorable and left > accuracy
            if not self._stiff:
                return point, self.sign * point.normal, left
        return self._direct.solve(active, accuracy)

    def _iterate(
        self, active: Mask, accuracy: float, limit: int
    ) -> tuple[Point, float]:
        """Run conjugate gradients within the plane Σ coef = 0."""
        precision = self._precision * active
        share = precision / precision.sum()
        precondition = self._preconditioner(active, precision, share)
        coef = self._guess * active
        coef -= coef.sum() * share
        image = self._multiply(coef)
        direction, energy = np.zeros_like(coef), np.inf
        for iteration in range(limit + 1):
            error = self.sign - image - coef / self.cost
            intercept = float(share @ error)
            error = (error - intercept) * active
            # At the optimum, π is the sum of the masses.
            left = self.cost @ error**2 / max(self.sign @ coef, 1e-100)
            if left <= accuracy or iteration == limit:
                break
            descent = precondition(error)
            previous, energy = energy, descent @ error
            direction = descent + energy / previous * direction
            change = self._multiply(direction)
            curvature = direction @ (change + direction / self.cost)
            if not (curvature > 0 and energy > 0):
                break  # nothing is left but rounding
            step = direction @ error / curvature
            coef += step * direction
            image += step * change
        slack = 1 - self.sign * (image + intercept)
        return Point(coef, image, intercept, slack), float(left)

    def _preconditioner(
        self, active: Mask, precision: Floats, share: Floats
    ) -> Operator:
        """Return the exact solver for the sketched system, by Woodbury's identity."""
        features = self._features
        lower = regularised(self._moments.of(active)[1])

        def precondition(error: Floats) -> Floats:
            pull = (precision * error).astype(features.dtype) @ features
            rest = error - features @ linalg.solve(lower, pull).astype(features.dtype)
            return precision * (rest - share @ rest)

        return precondition
