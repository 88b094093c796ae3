"""Where the search for a face begins: at a guess, or at a cheaper problem's face."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, draw, spread
from ..problem import Face
from .dual import solve_directly
from .objective import LOOSE_GAP, FaceProblem
from .primal import solve_primal
from .selection import (
    DIRECT_ROWS,
    FEW_ROWS,
    near_margin,
    next_rows,
    pool_of,
    suits_primal,
)
from .sketch import Sketch, sketched_start
from .streamed import solve_streamed

ALL_AT_ONCE = 3 * FEW_ROWS  # growing a working set would soon take in as many
_SAMPLE_ROWS = 8192  # in coordinates, their face is a good start for any number


class Start(NamedTuple):
    """A working set, a guess at every row's slack, and any sketch made on the way."""

    working: Indices
    slack: Floats
    sketch: Sketch | None = None


def warm_start(rows: FaceProblem, scores: Floats) -> Start:
    """Start from the rows that `scores` put near the margin."""
    return _start_at(rows, 1 - rows.sign * scores)


def cold_start(rows: FaceProblem) -> Start:
    """Start from the face of a few rows, or from a sketch if that face errs on many."""
    size = len(rows.ids)
    if suits_primal(rows) and size > 2 * _SAMPLE_ROWS:
        return _start_at(rows, rows.slack(sampled_face(rows)))
    if suits_primal(rows) or size <= ALL_AT_ONCE:
        return Start(np.arange(size), np.ones(size))
    sides, loose = _sides(rows), rows._replace(goal=LOOSE_GAP)
    first = np.concatenate([side[spread(len(side), FEW_ROWS // 2)] for side in sides])
    slack = loose.slack(solve_directly(loose.take(first), np.ones(len(first))).face)
    # The few rows stand for both sides alike, so their errors are rates of each side.
    errors = min(map(len, sides)) * sum(np.mean(slack[side] > 1) for side in sides)
    if 3 * errors < DIRECT_ROWS:  # about three rows are active for each error
        return Start(next_rows(first, slack, slack[first] > 0), slack)
    sketch, slack = sketched_start(loose, slack)
    return _start_at(rows, slack)._replace(sketch=sketch)


def sampled_face(rows: FaceProblem) -> Face:
    """Return the face of a sample of rows that have coordinates."""
    few = _sample(rows, _SAMPLE_ROWS)._replace(gram=rows.gram.coarse())
    face = solve_primal(few, np.ones(len(few.ids))).face
    # Each pass over all rows is dear, so a share of them takes the early steps.
    if rows.gram.streams(len(rows.ids)) and len(rows.ids) > 4 * _SAMPLE_ROWS:
        face = solve_streamed(_sample(rows, len(rows.ids) // 8), face).face
    return face


def _start_at(rows: FaceProblem, slack: Floats) -> Start:
    # In coordinates a spare row costs little, and another round costs a new scatter.
    working = np.flatnonzero((pool_of if suits_primal(rows) else near_margin)(slack))
    both = np.ptp(rows.sign[working]) > 0
    return Start(working if both else np.arange(len(slack)), slack)


def _sides(rows: FaceProblem) -> tuple[Indices, Indices]:
    return np.flatnonzero(rows.sign > 0), np.flatnonzero(rows.sign < 0)


def _sample(rows: FaceProblem, count: int) -> FaceProblem:
    """Return a rough problem on rows from each side, weighted to stand for all."""
    chosen, costs = [], []
    for side in _sides(rows):
        drawn, cost = draw(rows.cost[side], count // 2)
        chosen.append(side[drawn])
        costs.append(cost)
    sample = rows.take(np.concatenate(chosen))
    return sample._replace(cost=np.concatenate(costs), goal=LOOSE_GAP)
