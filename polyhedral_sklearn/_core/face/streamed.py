"""L-BFGS on coordinates that are computed as they are needed, and never all held.

The Hessian of a subset of the rows stands in for that of all, so that a step is
nearly Newton's and costs a single pass.
"""

from collections import deque

import numpy as np

from .. import lbfgs, linalg
from ..arrays import Floats, chunks, draw
from ..gram import TILE, Operator
from ..problem import Face
from ..span import SpanGram
from .newton import Point, line_search
from .objective import MOST_STEPS, FaceProblem, Solution, may_be_rough
from .primal import regularised

_REACH = 0.2  # rows whose scores are farther beyond the margin seldom come back
_STEPS_PER_HESSIAN = 12  # by then the active rows have changed, if they go on changing


def solve_streamed(rows: FaceProblem, start: Face) -> Solution:
    """Return a face within the gap. Most passes visit only the rows near its margin."""
    gram, goal = rows.gram, rows.goal
    assert isinstance(gram, SpanGram)
    near, rough = rows, may_be_rough(gram, start)

    def evaluate(place: Floats) -> tuple[Point, Floats]:
        """A place is the normal and then the intercept. Return half the slope too."""
        normal, intercept = place[:-1], place[-1]
        slack, pull, total = gram.sweep(near.ids, near.sign, near.cost, place, rough)
        return Point(normal, normal, intercept, slack), np.append(normal - pull, -total)

    place = np.append(gram.normals(start.coef, start.support), start.intercept)
    point, slope = evaluate(place)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=2 * _STEPS_PER_HESSIAN)
    reach = _REACH
    for count in range(MOST_STEPS):
        if count % _STEPS_PER_HESSIAN == 0:
            inverse = _inverse_hessian(gram, near, point.slack, rough)
            history.clear()
        step = -lbfgs.direction(slope, history, inverse)
        # Newton's decrement is what is left to gain. It is doubled, being an estimate.
        objective = point.objective(near.cost)
        gap = -2 * slope @ step / max(objective, 1e-300)
        if gap > goal:
            kept = np.flatnonzero(point.slack > -reach - np.sqrt(gap))
            # Dropping rows empties the cache, so it must save much, and for several
            # steps.
            if TILE < len(kept) < 0.7 * len(near.ids) and gap > 10 * goal:
                near, point = near.take(kept), point._replace(slack=point.slack[kept])
            target, next_slope = evaluate(place + step)
            if not target.objective(near.cost) < objective:
                step *= line_search(point, target, near.cost)
                target, next_slope = evaluate(place + step)
            if step @ (next_slope - slope) > 0:  # or else only rounding is left
                history.append((step, next_slope - slope))
                place, point, slope = place + step, target, next_slope
                continue
        if near is rows:
            break
        near, reach = rows, 2 * reach
        point, slope = evaluate(place)
    if near is not rows:
        near = rows
        point = evaluate(place)[0]
    face = Face(*gram.expand(point.normal), float(point.intercept))
    return Solution(face, point.slack, point.objective(rows.cost), 0.0)


def _inverse_hessian(
    gram: SpanGram, rows: FaceProblem, slack: Floats, rough: bool
) -> Operator:
    """Estimate it from some active rows: more of them, the more that a pass costs."""
    rank, chance = int(gram.dimension), rows.cost * (slack > 0)
    # A scatter needs a few rows for each dimension, and gains little from more.
    count = int(np.clip(len(slack) // 12, 4 * rank + 1024, 32 * rank + 1024))
    active = np.flatnonzero(chance) if chance.any() else np.arange(len(slack))
    drawn, cost = draw(rows.cost[active], count)
    mass, mean, scatter = cost.sum(), np.zeros(rank), np.zeros((rank, rank))
    for span in chunks(len(drawn), 4 * TILE):
        part = gram.coordinates(rows.ids[active[drawn[span]]], rough)
        root = np.sqrt(cost[span] / mass).astype(part.dtype)
        part *= root[:, None]
        mean += root @ part
        scatter += part.T @ part
    lower = regularised(mass * (scatter - np.outer(mean, mean)))

    def inverse(slope: Floats) -> Floats:
        normal = linalg.solve(lower, slope[:-1] - slope[-1] * mean)
        return np.append(normal, slope[-1] / mass - mean @ normal)

    return inverse
