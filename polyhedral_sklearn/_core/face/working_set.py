"""Solve for the rows near the margin, score the others, and bring in those missed."""

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..gram import EXACT_ROWS
from ..problem import Face, Polyhedron, Problem
from .objective import (
    GAP,
    LOOSE_GAP,
    MOST_STEPS,
    OPTIMAL,
    FaceProblem,
    Solution,
    loss,
    may_be_rough,
)
from .selection import DIRECT_ROWS, next_rows, pool_of, solve_rows, suits_primal
from .start import ALL_AT_ONCE, Start, cold_start, sampled_face, warm_start
from .streamed import solve_streamed

_OWN_SHARE = 0.7  # of the gap; the rest is left for rows that are missed by a little


def single_face(
    problem: Problem, scores: Floats | None = None, gap: float = GAP
) -> Polyhedron:
    """Return the best polyhedron with one face. `scores` may be a guess at it."""
    gram, rows = problem.gram, np.flatnonzero(problem.sign)
    face, own = best_face(problem, rows, None if scores is None else scores[rows], gap)
    rough = may_be_rough(gram, face)
    if gram.unprojected.dimension < np.inf:  # a pass costs little, and is exact
        depth = face.scores(gram)
    else:
        depth, held_out = np.empty(len(gram)), np.flatnonzero(problem.sign == 0)
        depth[rows], depth[held_out] = own, face.scores(gram, held_out, rough)
    if doubt := gram.doubt(face.coef, face.support):
        # Scores that decide the status or the margin are recomputed in float64.
        agreement = np.where(problem.sign, problem.sign * depth, np.inf)
        decisive = np.flatnonzero(agreement < agreement.min() + 2 * doubt)
        depth[decisive] = face.scores(gram, decisive)
    return Polyhedron(problem, [face], depth[None])


def best_face(
    problem: Problem, index: Indices, scores: Floats | None = None, gap: float = GAP
) -> tuple[Face, Floats]:
    """Return the best face for the rows `index`, of both sides, and their scores.

    `scores` may be a guess at those, such as the scores at a wider margin. `gap` is the
    relative duality gap at which to stop. Unless it is looser than usual, problems
    with few rows or few columns are solved to rounding.
    """
    gram, sign = problem.gram, problem.sign[index] * 1.0
    rows = FaceProblem(gram, index, sign, problem.cost(index), gap)
    if gram.streams(len(index)):
        face, slack = solve_streamed(rows, sampled_face(rows))[:2]
        return face, sign * (1 - slack)
    if gap <= GAP and (len(index) <= EXACT_ROWS or gram.dimension <= DIRECT_ROWS):
        rows = rows._replace(goal=OPTIMAL)
        if scores is None and not (suits_primal(rows) or len(index) <= ALL_AT_ONCE):
            scores = best_face(problem, index, gap=LOOSE_GAP)[1]  # in cheaper rounds
    start = cold_start(rows) if scores is None else warm_start(rows, scores)
    face, slack = _optimise(rows, start)
    return face, sign * (1 - slack)


def _optimise(rows: FaceProblem, start: Start) -> tuple[Face, Floats]:
    """Return a face that closes the gap on all rows, and their slacks.

    A round scores only a pool of rows near the margin, unless it closes the gap there.
    """
    working, slack, sketch = start
    face, before, goal = None, np.inf, _OWN_SHARE * rows.goal
    for _ in range(MOST_STEPS):
        part, pool = rows.take(working)._replace(goal=goal), pool_of(slack)
        best = solve_rows(part, slack[working], face, sketch and sketch.take(working))
        face, slack = best.face, np.full(len(slack), -np.inf)
        slack[working] = best.slack
        missed = _score(rows, face, slack, pool)
        if _is_closed(best, missed, rows.goal, before):
            missed += _score(rows, face, slack)
            if _is_closed(best, missed, rows.goal, before):
                return face, slack
        before = np.inf if missed else best.objective
        support = np.isin(part.ids, face.support)
        working = next_rows(working, slack, support, gradual=not suits_primal(rows))
    return best.face, rows.slack(best.face)


def _score(
    rows: FaceProblem, face: Face, slack: Floats, among: Mask | bool = True
) -> float:
    """Fill in the unknown slacks, which -inf marks, and return their loss."""
    if len(unknown := np.flatnonzero(among & np.isinf(slack))):
        slack[unknown] = rows.take(unknown).slack(face)
    return loss(slack[unknown], rows.cost[unknown])


def _is_closed(best: Solution, missed: float, goal: float, before: float) -> bool:
    """Return whether the gap is closed, or whether only rounding keeps it open.

    The loss of the rows `missed` adds to both the objective and the gap. `before` is
    the last round's objective, if this round had nothing new to solve.
    """
    closed = best.gap + missed <= goal * (best.objective + missed)
    return closed or (best.objective >= before and not missed)
