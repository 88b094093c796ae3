"""Solve for the rows near the margin, score the others, and bring in those missed."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, draw, spread
from ..gram import Gram
from ..problem import Face, Polyhedron, Problem
from ..thresholds import (
    DIRECT_ROWS,
    FACTOR_SPEED,
    FIRST_ROWS,
    MOST_DOUBT,
    MOST_STEPS,
    PILOT_ROWS,
    REACH,
    TYPICAL_PRODUCTS,
)
from .blocks import solve_by_blocks
from .dual import Sketch, sketched_start, solve_directly, solve_iteratively
from .objective import Rows, Solution, loss
from .primal import solve_primal
from .streamed import solve_streamed


class _State(NamedTuple):
    """The latest face, if any, and every row's slack under it or under a guess."""

    face: Face | None
    slack: Floats
    solved: bool = False


def single_face(problem: Problem, scores: Floats | None = None) -> Polyhedron:
    """Return the best polyhedron with one face. `scores` may be a guess at it."""
    gram, rows = problem.gram, np.flatnonzero(problem.sign)
    face, own = best_face(problem, rows, None if scores is None else scores[rows])
    if len(rows) < len(gram) or gram.dimension < np.inf:
        own = face.scores(gram, rough=_may_be_rough(problem.gram, face))
    if doubt := gram.doubt(face.coef, face.support):
        # Scores that decide the status or the margin are recomputed in float64.
        agreement = np.where(problem.sign, problem.sign * own, np.inf)
        decisive = np.flatnonzero(agreement < agreement.min() + 2 * doubt)
        own[decisive] = face.scores(gram, decisive)
    return Polyhedron(problem, [face], own[None])


def best_face(
    problem: Problem, index: Indices, scores: Floats | None = None
) -> tuple[Face, Floats]:
    """Return the best face for the rows `index`, of both sides, and their scores."""
    rows = Rows(problem.gram, index, problem.sign[index] * 1.0, problem.cost(index))
    state = _State(None, np.ones(len(index)))
    if scores is not None:
        state = _State(None, 1 - rows.sign * scores)
    elif min(len(index), rows.gram.dimension) > DIRECT_ROWS / 2:
        state = _iterate(rows, state, _first_rows(rows), growing=True)
    if not state.solved:
        state = _solve_many(rows, state, guessed=scores is not None)
    assert state.face is not None
    return state.face, rows.sign * (1 - state.slack)


def _first_rows(rows: Rows) -> Indices:
    sides = np.flatnonzero(rows.sign > 0), np.flatnonzero(rows.sign < 0)
    return np.concatenate([side[spread(len(side), FIRST_ROWS)] for side in sides])


def _solve_many(rows: Rows, state: _State, guessed: bool) -> _State:
    """Guess the active rows from a cheaper problem, and solve from there."""
    gram, size = rows.gram, len(rows.ids)
    sketch = None
    reach: Floats | float
    if _suits_primal(rows, size):
        if not gram.holds(size) or (size > 2 * PILOT_ROWS and not guessed):
            state = _pilot(rows, state.slack)
        reach = 5 * REACH
    elif not gram.holds(int(np.count_nonzero(state.slack > 0)) // 2):
        return _iterate(rows, _State(None, np.ones(size)), np.arange(size))
    elif np.count_nonzero(state.slack > -REACH) > DIRECT_ROWS:
        sketch, slack = sketched_start(rows, state.slack)
        state, reach = _State(None, slack), REACH + 0.5 * np.sqrt(sketch.residual)
    else:
        reach = 2 * REACH
    return _iterate(rows, state, _near(rows, state.slack + reach), sketch=sketch)


def _pilot(rows: Rows, slack: Floats) -> _State:
    """Return the face of a subset of each side, weighted to stand for all."""
    chosen, costs = [], []
    for side in np.flatnonzero(rows.sign > 0), np.flatnonzero(rows.sign < 0):
        drawn, cost = draw(rows.cost[side], PILOT_ROWS // 2)
        chosen.append(side[drawn])
        costs.append(cost)
    subset = np.concatenate(chosen)
    few = rows.take(subset)._replace(cost=np.concatenate(costs))
    face = solve_primal(few, slack[subset], 0.1).face
    return _State(face, _slack(rows, face))


def _iterate(
    rows: Rows,
    state: _State,
    working: Indices,
    growing: bool = False,
    sketch: Sketch | None = None,
) -> _State:
    """Solve on a working set until the gap on all rows is closed.

    A `growing` set at most triples in a round, and is given up once it outgrows a
    factorisation. That is quickest where few rows are support rows.
    """
    for _ in range(MOST_STEPS):
        part = sketch and sketch.take(working)
        best = _solve(
            rows.take(working), state.slack[working], state.face, part, growing
        )
        slack = np.full(len(rows.ids), -np.inf)
        slack[working] = best.slack
        others = np.flatnonzero(np.isinf(slack))
        slack[others] = _slack(rows.take(others), best.face)
        missed = loss(slack[others], rows.cost[others])
        state = _State(best.face, slack)
        if best.gap + missed <= best.goal * (best.objective + missed):
            return state._replace(solved=True)
        if growing:
            working = _grown(rows, working, others, slack)
            if len(working) > 1.5 * DIRECT_ROWS:
                return state
            continue
        wanted = np.zeros(len(slack), dtype=bool)
        wanted[_near(rows, slack + 2 * REACH)] = True
        if best.gap <= best.goal * best.objective:
            wanted[working] = True  # nothing leaves, so that nothing can cycle
        elif np.isfinite(best.gap):
            wanted |= np.isin(rows.ids, best.face.support)
        working = np.concatenate([working[wanted[working]], others[wanted[others]]])
    return state._replace(solved=True)


def _grown(rows: Rows, working: Indices, others: Indices, slack: Floats) -> Indices:
    """Keep the active rows, and add a share of those missed, the worse the likelier."""
    kept = working[slack[working] > -REACH]
    room = max(int(np.count_nonzero(slack[working] > 0)), 2 * FIRST_ROWS)
    missed = others[slack[others] > 0]
    if len(missed) > room:
        return np.concatenate([kept, missed[draw(slack[missed], room)[0]]])
    if len(missed) < room / 8:
        kept = working  # near the end nothing leaves, so that nothing can cycle
    near = others[slack[others] > -REACH]
    return np.concatenate([kept, near[np.argsort(-slack[near], kind="stable")[:room]]])


def _near(rows: Rows, room: Floats) -> Indices:
    """Return the rows with positive `room`, or all if few would be saved."""
    near = np.flatnonzero(room > 0)
    worthwhile = len(near) < 0.9 * len(room) and len(room) > 4 * FIRST_ROWS
    return near if worthwhile and np.ptp(rows.sign[near]) else np.arange(len(room))


def _solve(
    rows: Rows, slack: Floats, face: Face | None, sketch: Sketch | None, growing: bool
) -> Solution:
    """Solve a working set by the method that is cheapest for its size."""
    size = len(rows.ids)
    if _suits_primal(rows, size):
        if face is None or rows.gram.holds(size):
            return solve_primal(rows, slack)
        return solve_streamed(rows, slack, face)
    if growing or size <= DIRECT_ROWS:
        return solve_directly(rows, slack)
    coef = None
    if face is not None and np.isin(face.support, rows.ids).all():
        coef = np.bincount(face.support, face.coef, len(rows.gram))[rows.ids]
    if not rows.gram.holds(size):
        return solve_by_blocks(rows, slack, coef)
    if sketch is None:
        sketch = sketched_start(rows, slack)[0]
    return solve_iteratively(rows, slack, sketch, coef)


def _suits_primal(rows: Rows, size: int) -> bool:
    """Return whether factorising in the coordinates beats iterating on the rows."""
    width, filled = rows.gram.dimension, rows.gram.entries_per_row
    if size <= width:
        return False
    factorising = (size * filled**2 + width**3 / 3) / FACTOR_SPEED
    iterating = TYPICAL_PRODUCTS * 2 * size * filled
    return width <= DIRECT_ROWS or factorising <= iterating or not rows.gram.holds(size)


def _slack(rows: Rows, face: Face) -> Floats:
    rough = _may_be_rough(rows.gram, face)
    return 1 - rows.sign * face.scores(rows.gram, rows.ids, rough)


def _may_be_rough(gram: Gram, face: Face) -> bool:
    return 0 < gram.doubt(face.coef, face.support) < MOST_DOUBT
