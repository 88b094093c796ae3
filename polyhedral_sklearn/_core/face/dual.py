"""Newton's method on inner products. Its regression on the active rows A is

    (G_AA + diag(1 / cost)) coef + intercept = sign,    Σ coef = 0

Few rows are solved by a factorisation. Many are solved by conjugate gradients,
preconditioned by a sketch of G and the diagonal that the sketch misses.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import linalg
from ..arrays import EPS32, Floats, Indices, Mask, draw
from ..gram import Operator
from ..lowrank import span_of
from ..problem import Face
from ..thresholds import (
    FACTOR_SPEED,
    FIRST_ROWS,
    HELD_VALUES,
    MOST_STEPS,
    OPTIMAL,
    PILOT_GAP,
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

    A small sketch finds the rows near the margin. The pivots of the large one are drawn
    from those, the more often the worse the small one describes them. Where a product
    with G costs less than one with a sketch would, there is only the diagonal.
    """
    gram, size = rows.gram, len(rows.ids)
    if gram.dimension < np.inf or not (slack > 0).any():
        return Sketch(np.empty((size, 0)), gram.diagonal[rows.ids]), slack
    sketch = _sketch(rows, np.ones(size), FIRST_ROWS)
    slack = _sketched_optimum(rows, sketch, slack)
    growth = 2.8 * rows.cost.mean() ** 0.155  # a high cost needs finer detail
    rank = int(min(growth * np.sqrt((slack > 0).sum()), 1024, HELD_VALUES // size))
    if rank > FIRST_ROWS and gram.holds(int((slack > 0).sum()) // 2):
        chance = (slack > 0) * (sketch.residual + sketch.residual.mean() + 1e-12)
        sketch = _sketch(rows, chance, rank)
        slack = _sketched_optimum(rows, sketch, slack)
    return sketch, slack


def _sketch(rows: Rows, chance: Floats, rank: int) -> Sketch:
    gram, rough = rows.gram, rows.rough
    candidates = rows.ids[draw(chance, rank)[0]]
    span = span_of(gram, candidates, rank, 1e3 * gram.rough_error if rough else 1e-9)
    features = span.project(gram, rows.ids, rough)
    return Sketch(features, span.residual(gram, rows.ids, features))


def _sketched_optimum(rows: Rows, sketch: Sketch, slack: Floats) -> Floats:
    cost = 1 / (1 / rows.cost + sketch.residual)
    regression = PrimalRegression(sketch.features, rows.sign, cost)
    return minimise(regression, slack > 0, PILOT_GAP)[0].slack


def solve_directly(rows: Rows, slack: Floats, goal: float) -> Solution:
    """Return the best face, starting from the rows that `slack` says are active."""
    return _solution(rows, *minimise(DirectRegression(rows), slack > 0, goal), OPTIMAL)


def solve_iteratively(
    rows: Rows, slack: Floats, sketch: Sketch, guess: Floats | None
) -> Solution:
    """Return a face within the gap, or sooner if many of the rows prove needless."""
    accuracy = 5 * rows.gap
    if guess is None:
        guess = rows.sign * np.maximum(slack, 0) / (1 / rows.cost + sketch.residual)
        accuracy = 50 * rows.gap
    regression = IterativeRegression(rows, sketch, guess)
    point, gap = minimise(
        regression, slack > 0, 0.7 * rows.gap, 0.6 * len(slack), accuracy
    )
    return _solution(rows, point, gap, rows.gap)


def _solution(rows: Rows, point: Point, gap: float, goal: float) -> Solution:
    used = np.flatnonzero(point.normal)
    face = Face(rows.ids[used], point.normal[used], float(point.intercept))
    return Solution(face, point.slack, point.objective(rows.cost), gap, goal)


class DirectRegression:
    """Regression by a Cholesky factorisation."""

    free_steps = 8

    def __init__(self, rows: Rows) -> None:
        self.sign, self.cost = rows.sign, rows.cost
        self._block = rows.gram.block(rows.ids, rows.ids)

    def solve(self, active: Mask, accuracy: float) -> tuple[Point, Floats, float]:
        chosen, coef = np.flatnonzero(active), np.zeros(len(active))
        strip = self._block.take(chosen, axis=0)
        sign, cost = self.sign[chosen], self.cost[chosen]
        coef[chosen], intercept = solve_bordered(strip.take(chosen, axis=1), sign, cost)
        image, mass = coef[chosen] @ strip, self.sign * coef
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
        self._stiff, self.free_steps = False, 1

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
        self.free_steps = self._direct.free_steps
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
