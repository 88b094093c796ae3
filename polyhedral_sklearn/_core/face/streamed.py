"""L-BFGS on coordinates that are computed as they are needed, and never all held.

The Hessian of a subset of the rows stands in for that of all, so that a step is
nearly Newton's and costs a single pass.
"""

from collections import deque

import numpy as np

from .. import linalg
from ..arrays import Floats, draw
from ..problem import Face
from ..span import SpanGram
from ..thresholds import GAP, MOST_STEPS, PILOT_ROWS
from .newton import Point, line_search
from .objective import Rows, Solution
from .primal import Moments, regularised

_MEMORY = 20  # of past steps


def solve_streamed(rows: Rows, slack: Floats, start: Face) -> Solution:
    """Return a face within the gap, starting from `start` and its slacks."""
    gram = rows.gram
    assert isinstance(gram, SpanGram)
    mean, lower = _hessian(rows, slack)
    normal = gram.normals(start.coef, start.support)
    rough = 0 < gram.doubt(start.coef, start.support) < GAP

    def evaluate(place: Floats) -> tuple[Point, Floats]:
        """A place is the normal and then the score of `mean`; return half the slope."""
        normal, intercept = place[:-1], place[-1] - mean @ place[:-1]
        slack, pull, total = gram.sweep(rows, normal, intercept, rough)
        slope = np.append(normal - pull + total * mean, -total)
        return Point(normal, normal, intercept, slack), slope

    place = np.append(normal, start.intercept + mean @ normal)
    point, slope = evaluate(place)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    for _ in range(MOST_STEPS):
        mass = rows.cost @ (point.slack > 0) + 1
        step = -_direction(slope, history, lower, mass)
        # The Hessian is at least the identity, so |slope|² bounds what is left to
        # gain. Newton's decrement estimates the same without the worst case's slack.
        gap, objective = -4 * slope @ step, point.objective(rows.cost)
        if gap <= GAP / 2 * objective:
            break
        target, next_slope = evaluate(place + step)
        if not target.objective(rows.cost) < objective:
            step *= line_search(point, target, rows.cost)
            target, next_slope = evaluate(place + step)
        if not step @ (next_slope - slope) > 0:
            break  # nothing is left but rounding
        history.append((step, next_slope - slope))
        place, point, slope = place + step, target, next_slope
    face = Face(*gram.expand(point.normal), float(point.intercept))
    return Solution(face, point.slack, objective, min(gap, GAP / 2 * objective), GAP)


def _hessian(rows: Rows, slack: Floats) -> tuple[Floats, Floats]:
    """Estimate the active rows' mean, and a factor of I + their scatter."""
    count = max(PILOT_ROWS, 2 * int(rows.gram.dimension))
    drawn, cost = draw(rows.cost * (slack > 0) + 1e-100, count)
    mean, scatter = Moments(rows.gram.coordinates(rows.ids[drawn]), cost).of(cost > 0)
    return mean, regularised(scatter)


def _direction(
    slope: Floats, history: deque[tuple[Floats, Floats]], lower: Floats, mass: float
) -> Floats:
    """Apply the inverse Hessian, as corrected by past steps, to `slope`."""
    vector, shares = slope.copy(), []
    for step, change in reversed(history):
        shares.append(step @ vector / (step @ change))
        vector -= shares[-1] * change
    vector = np.append(linalg.solve(lower, vector[:-1]), vector[-1] / mass)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        vector += (share - change @ vector / (step @ change)) * step
    return vector
