"""Solve for the rows near the margin, score the others, and bring in those missed."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, draw, largest, spread
from ..gram import Gram
from ..problem import Face, Polyhedron, Problem
from ..thresholds import (
    DIRECT_ROWS,
    EXACT_ROWS,
    FACTOR_SPEED,
    FIRST_ROWS,
    GAP,
    MOST_DOUBT,
    MOST_STEPS,
    OPTIMAL,
    PILOT_GAP,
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
        state = _grow(rows)
    if not state.solved:
        state = _solve_many(rows, state, guessed=scores is not None)
    assert state.face is not None
    return state.face, rows.sign * (1 - state.slack)


def _solve_many(rows: Rows, state: _State, guessed: bool) -> _State:
    """Guess the active rows from a cheaper problem, and solve from there."""
    gram, size = rows.gram, len(rows.ids)
    sketch = None
    reach: Floats | float
    if _suits_primal(rows, size):
        if not gram.holds(size) or (size > 2 * PILOT_ROWS and not guessed):
            state = _pilot(rows, state.slack)
        reach = 5 * REACH
    elif size > EXACT_ROWS and np.count_nonzero(state.slack > -REACH) > DIRECT_ROWS:
        sketch, slack = sketched_start(rows, state.slack)
        state, reach = _State(None, slack), REACH + 0.25 * np.sqrt(sketch.residual)
    else:
        reach = 2 * REACH
    return _settle(rows, state, _near(rows, state.slack + reach), sketch=sketch)


def _pilot(rows: Rows, slack: Floats) -> _State:
    """Return the face of a subset of each side, weighted to stand for all."""
    chosen, costs = [], []
    for side in np.flatnonzero(rows.sign > 0), np.flatnonzero(rows.sign < 0):
        drawn, cost = draw(rows.cost[side], PILOT_ROWS // 2)
        chosen.append(side[drawn])
        costs.append(cost)
    subset = np.concatenate(chosen)
    few = rows.take(subset)._replace(cost=np.concatenate(costs))
    face = solve_primal(few, slack[subset], PILOT_GAP).face
    return _State(face, _slack(rows, face))


def _scored(rows: Rows, working: Indices, best: Solution) -> tuple[_State, Indices]:
    """Score the rows outside the working set, and see whether the gap is closed."""
    slack = np.full(len(rows.ids), -np.inf)
    slack[working] = best.slack
    others = np.flatnonzero(np.isinf(slack))
    slack[others] = _slack(rows.take(others), best.face)
    missed = loss(slack[others], rows.cost[others])
    solved = best.gap + missed <= best.goal * (best.objective + missed)
    return _State(best.face, slack, solved), others


def _grow(rows: Rows) -> _State:
    """Start from a few rows and add those missed, for as long as few are active.

    Where few rows are support rows, this touches little of G.
    """
    sides = np.flatnonzero(rows.sign > 0), np.flatnonzero(rows.sign < 0)
    working = np.concatenate([side[spread(len(side), FIRST_ROWS)] for side in sides])
    final = OPTIMAL if len(rows.ids) <= EXACT_ROWS else GAP
    slack, goal = np.ones(len(rows.ids)), PILOT_GAP
    for _ in range(MOST_STEPS):
        best = solve_directly(rows.take(working), slack[working], goal)
        state, others = _scored(rows, working, best._replace(goal=final))
        slack = state.slack
        active = int(np.count_nonzero(slack[working] > 0))
        missed = int(np.count_nonzero(slack[others] > 0))
        if (
            state.solved
            or _expected_support(slack, sides, active, missed) > DIRECT_ROWS
        ):
            break
        if missed < active / 2:
            goal = final / 4
        if missed > active / 8:  # near the end nothing leaves, so nothing can cycle
            working = working[slack[working] > -REACH]
        room = max(3 * active // 5, 2 * FIRST_ROWS)
        working = np.concatenate([working, others[_most_wanted(slack[others], room)]])
    return state


def _expected_support(
    slack: Floats, sides: tuple[Indices, Indices], active: int, missed: int
) -> float:
    """Guess how many rows will be active. Each error brings about three with it."""
    errors = min(map(len, sides)) * sum(np.mean(slack[side] > 1) for side in sides)
    # The face of a handful of rows misses many, whatever the optimum is like.
    return max(2.75 * errors, active + missed / 5 * (active > 2 * FIRST_ROWS))


def _most_wanted(slack: Floats, count: int) -> Indices:
    """Draw among the rows missed, as the worst are all alike, or take the nearest."""
    if len(missed := np.flatnonzero(slack > 0)) > count:
        return missed[draw(slack[missed], count)[0]]
    near = np.flatnonzero(slack > -2 * REACH)
    return near[largest(slack[near], count)]


def _settle(
    rows: Rows, state: _State, working: Indices, sketch: Sketch | None = None
) -> _State:
    """Solve on all the rows near the margin, until the gap on all rows is closed."""
    for _ in range(MOST_STEPS):
        part = (
            sketch.take(working) if sketch and rows.gram.holds(len(working)) else None
        )
        best = _solve(rows.take(working), state.slack[working], state.face, part)
        state, others = _scored(rows, working, best)
        if state.solved:
            break
        wanted = np.zeros(len(rows.ids), dtype=bool)
        wanted[_near(rows, state.slack + REACH)] = True
        if np.isfinite(best.gap):
            wanted |= np.isin(rows.ids, best.face.support)
        # Dropping rows costs the tiles that are held, and at the optimum could cycle.
        optimal = best.gap <= best.goal * best.objective
        if not optimal and wanted[working].mean() < 0.85:
            working = working[wanted[working]]
        working = np.concatenate([working, others[wanted[others]]])
    return state


def _near(rows: Rows, room: Floats) -> Indices:
    """Return the rows with positive `room`, or all if few would be saved."""
    near = np.flatnonzero(room > 0)
    worthwhile = len(near) < 0.9 * len(room) and len(room) > 4 * FIRST_ROWS
    return near if worthwhile and np.ptp(rows.sign[near]) else np.arange(len(room))


def _solve(
    rows: Rows, slack: Floats, face: Face | None, sketch: Sketch | None
) -> Solution:
    """Solve a working set by the method that is cheapest for its size."""
    size = len(rows.ids)
    if _suits_primal(rows, size):
        if face is None or rows.gram.holds(size):
            return solve_primal(rows, slack)
        return solve_streamed(rows, slack, face)
    if size <= DIRECT_ROWS or len(rows.gram) <= EXACT_ROWS:
        return solve_directly(rows, slack, OPTIMAL)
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
