"""Finite Newton for the squared hinge loss, in whichever coordinates.

On a fixed set of active rows (those with positive slack) the problem is ridge
regression. A step solves that regression and moves toward its solution by an exact line
search; an inexact one stalls silently at a high cost. The optimum is the regression
whose solution has the active set that it was given.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Mask
from .objective import LOOSE_GAP, MOST_STEPS, duality_gap, loss


class Point(NamedTuple):
    """A candidate (w, b). Two normals have inner product ``a.normal @ b.image``."""

    normal: Floats
    image: Floats
    intercept: float
    slack: Floats

    def toward(self, other: "Point", step: float) -> "Point":
        """Return the point at `step` on the segment to `other`."""
        if step == 1:
            return other
        pairs: Any = zip(self, other, strict=True)
        return Point._make(a + step * (b - a) for a, b in pairs)

    def objective(self, cost: Floats) -> float:
        """Return π."""
        return abs(float(self.normal @ self.image)) + loss(self.slack, cost)


class Regression(Protocol):
    """Ridge regression of the signs on a subset of fixed rows.

    Its first `free_steps` go all the way. That is quicker, but could cycle.
    """

    cost: Floats
    free_steps: int

    def solve(self, active: Mask, accuracy: float) -> tuple[Point, Floats, float]:
        """Return the solution, its dual masses, and the relative gap that it leaves.

        That gap should be under `accuracy`.
        """


def minimise(
    regression: Regression,
    active: Mask,
    goal: float,
    fewest: float = 0,
) -> tuple[Point, float]:
    """Return the best point found and its gap, which is within `goal` of its objective.

    It stops early once under `fewest` rows are active, so that the caller can drop the
    others.
    """
    point, cost, accuracy = None, regression.cost, max(goal / 2, LOOSE_GAP)
    for count in range(MOST_STEPS):
        target, mass, left = regression.solve(active, accuracy)
        objective, gap = target.objective(cost), duality_gap(mass, target.slack, cost)
        if gap <= goal * objective or not objective or active.sum() < fewest:
            return target, gap
        # Active slacks are read from the masses. They can be far smaller than the error
        # in a score, and their signs choose the next active set.
        np.copyto(target.slack, mass / cost, where=active)
        step = 1.0
        if point is not None and count >= regression.free_steps:
            step = line_search(point, target, cost)
        moved = target if point is None else point.toward(target, step)
        if np.array_equal(moved.slack > 0, active):
            if not left:
                return moved, 0.0  # what is left of the gap is rounding
            moved = target  # an inexact solve misled: redo it well
        point, active = moved, moved.slack > 0
        accuracy = max(min(accuracy / 2.5, gap / objective / 6), goal / 2)
    assert point is not None
    return point, np.inf


def line_search(start: Point, end: Point, cost: Floats) -> float:
    """Return the step in [0, 1] from `start` to `end` with the least objective.

    Half of the derivative is ``level + rate * step``, piecewise, with a break where a
    row's slack changes sign. Terms are only ever added, never cancelled, so costs
    many orders apart are safe.
    """
    normal, image = end.normal - start.normal, end.image - start.image
    change = end.slack - start.slack
    before, after = start.slack > 0, end.slack > 0
    pull = cost * change
    steady = pull * (before & after)
    level = float(normal @ start.image + steady @ start.slack)
    rate = max(float(normal @ image), 0.0) + float(steady @ change)

    crossing = np.flatnonzero(before != after)
    breaks = -start.slack[crossing] / change[crossing]
    order = np.argsort(breaks)
    crossing, breaks = crossing[order], breaks[order]
    terms = pull[crossing] * np.array([start.slack[crossing], change[crossing]])
    pieces = np.zeros((2, len(crossing) + 1))
    pieces[:, 1:] = np.cumsum(terms * after[crossing], axis=1)
    pieces[:, :-1] += np.cumsum((terms * before[crossing])[:, ::-1], axis=1)[:, ::-1]
    levels, rates = pieces[0] + level, pieces[1] + rate

    edges = np.concatenate([[0.0], breaks, [1.0]])
    rising = levels + rates * edges[1:] > 0
    if not rising.any():
        return 1.0
    piece = int(rising.argmax())
    root = -levels[piece] / rates[piece] if rates[piece] > 0 else 0.0
    return float(min(max(root, edges[piece]), edges[piece + 1]))
