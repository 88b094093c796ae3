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


def single_face(
    problem: Problem, scores: Floats | None = None, gap: float = GAP
) -> Polyhedron:
    """Return the best polyhedron with one face. `scores` may be a guess at it."""
    gram, rows = problem.gram, np.flatnonzero(problem.sign)
    face, own = best_face(problem, rows, None if scores is None else scores[rows], gap)
    if len(rows) < len(gram) or gram.unprojected.dimension < np.inf:
        own = face.scores(gram, rough=_may_be_rough(problem.gram, face))
    if doubt := gram.doubt(face.coef, face.support):
        # Scores that decide the status or the margin are recomputed in float64.
        agreement = np.where(problem.sign, problem.sign * own, np.inf)
        decisive = np.flatnonzero(agreement < agreement.min() + 2 * doubt)
        own[decisive] = face.scores(gram, decisive)
    return Polyhedron(problem, [face], own[None])


def best_face(
    problem: Problem, index: Indices, scores: Floats | None = None, gap: float = GAP
) -> tuple[Face, Floats]:
    """Return the best face for the rows `index`, of both sides, and their scores."""
    rows = Rows(
        problem.gram, index, problem.sign[index] * 1.0, problem.cost(index), gap
    )
    slack = np.ones(len(index)) if scores is None else 1 - rows.sign * scores
    state = _State(None, slack)
    if rows.gram.streams(len(index)):
        face = _pilot(rows, slack)
        if len(index) > 4 * PILOT_ROWS:
            subset = _subset(rows, len(index) // 8)[1]
            face = solve_streamed(subset, face, PILOT_GAP / 4).face
        best = solve_streamed(rows, face, gap)
        state = _State(best.face, best.slack, True)
    elif scores is None and min(len(index), rows.gram.dimension) > DIRECT_ROWS / 2:
        state = _grow(rows)
    if not state.solved:
        state = _solve_many(rows, state, guessed=scores is not None)
    assert state.face is not None
    return state.face, rows.sign * (1 - state.slack)


def _solve_many(rows: Rows, state: _State, guessed: bool) -> _State:
    """Guess the active rows from a cheaper problem, and solve from there."""
    size, sketch = len(rows.ids), None
    reach: Floats | float
    if _suits_primal(rows, size):
        if not guessed and size > 2 * PILOT_ROWS:
            face = _pilot(rows, state.slack)
            state = _State(face, _slack(rows, face))
        reach = 5 * REACH
    elif size > EXACT_ROWS and np.count_nonzero(state.slack > -REACH) > DIRECT_ROWS:
        sketch, slack = sketched_start(rows, state.slack)
        state, reach = _State(None, slack), REACH + 0.25 * np.sqrt(sketch.residual)
    else:
        reach = 2 * REACH
    return _settle(rows, state, _near(rows, state.slack + reach), sketch=sketch)


def _pilot(rows: Rows, slack: Floats) -> Face:
    """Return the face of a subset of the rows, in a coarse space if there is one."""
    chosen, few = _subset(rows, PILOT_ROWS)
    few = few._replace(gram=rows.gram.coarse())
    return solve_primal(few, slack[chosen], PILOT_GAP).face


def _subset(rows: Rows, count: int) -> tuple[Indices, Rows]:
    """Return positions from each side, and their rows weighted to stand for all."""
    chosen, costs = [], []
    for side in np.flatnonzero(rows.sign > 0), np.flatnonzero(rows.sign < 0):
        drawn, cost = draw(rows.cost[side], count // 2)
        chosen.append(side[drawn])
        costs.append(cost)
    subset = np.concatenate(chosen)
    return subset, rows.take(subset)._replace(cost=np.concatenate(costs))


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
    final = OPTIMAL if len(rows.ids) <= EXACT_ROWS else rows.gap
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
    last = np.inf
    for _ in range(MOST_STEPS):
        part = (
            sketch.take(working) if sketch and rows.gram.holds(len(working)) else None
        )
        best = _solve(rows.take(working), state.slack[working], state.face, part)
        state, others = _scored(rows, working, best)
        stalled = best.objective >= last  # by rounding: no row was added, and no gain
        if state.solved or stalled:
            break
        wanted = np.zeros(len(rows.ids), dtype=bool)
        wanted[_near(rows, state.slack + REACH)] = True
        if np.isfinite(best.gap):
            wanted |= np.isin(rows.ids, best.face.support)
        # Dropping rows costs the tiles that are held, and at the optimum could cycle.
        optimal = best.gap <= best.goal * best.objective
        last = np.inf if wanted[others].any() else best.objective
        if not optimal and wanted[working].mean() < 0.85:
            working = working[wanted[working]]
        working = np.concatenate([working, others[wanted[others]]])
    return state


def _near(rows: Rows, room: Floats) -> Indices:
    """Return the rows with positive `room`, or all if few would be saved."""
    near = np.flatnonzero(room > 0)
    worthwhile = 0 < len(near) < 0.9 * len(room) and len(room) > 4 * FIRST_ROWS
    return near if worthwhile and np.ptp(rows.sign[near]) else np.arange(len(room))


def _solve(
    rows: Rows, slack: Floats, face: Face | None, sketch: Sketch | None
) -> Solution:
    """Solve a working set by the method that is cheapest for its size."""
    size = len(rows.ids)
    if _suits_primal(rows, size):
        return solve_primal(rows, slack)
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
    return width <= DIRECT_ROWS or factorising <= iterating


def _slack(rows: Rows, face: Face) -> Floats:
    rough = _may_be_rough(rows.gram, face)
    return 1 - rows.sign * face.scores(rows.gram, rows.ids, rough)


def _may_be_rough(gram: Gram, face: Face) -> bool:
    return 0 < gram.doubt(face.coef, face.support) < MOST_DOUBT
