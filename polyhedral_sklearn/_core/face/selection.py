"""Which rows to solve for and to score, given their slacks, and by which method.

Rows are chosen by rank and not by distance from the margin. In a kernel's space most
rows can lie just beyond the margin, and yet never reach it. No method changes the
objective.
"""

import numpy as np

from ..arrays import Floats, Indices, Mask, draw
from ..problem import Face
from .blocks import solve_by_blocks
from .dual import FACTOR_SPEED, TYPICAL_PRODUCTS, solve_directly, solve_iteratively
from .objective import OPTIMAL, FaceProblem, Solution
from .primal import solve_primal
from .sketch import Sketch, sketch_of

FEW_ROWS = 128  # a round with fewer new rows costs mainly its overhead
_FRINGE = 1.1  # rows in a working set for each active one; products cost its square
_POOL = 4  # rows scored in a round for each active one, at about the cost of solving
DIRECT_ROWS = 640  # a Cholesky factorisation of more costs more than iterating


def near_margin(slack: Floats) -> Mask:
    """Mark the rows with positive slack, and a fringe of those next in rank."""
    return _highest(slack, int(_FRINGE * np.count_nonzero(slack > 0)) + FEW_ROWS // 2)


def pool_of(slack: Floats) -> Mask:
    """Mark the rows that the next few faces are likely to miss."""
    return _highest(slack, _POOL * (int(np.count_nonzero(slack > 0)) + FEW_ROWS))


def next_rows(
    working: Indices, slack: Floats, support: Mask, gradual: bool = True
) -> Indices:
    """Return the next working set, with the `support`; if `gradual`, at most twice it.

    That suits methods whose cost grows faster than their rows.
    """
    outside = np.ones(len(slack), dtype=bool)
    outside[working] = False
    missed = np.flatnonzero(outside & (slack > 0))
    room = max(int(support.sum()), FEW_ROWS)
    if gradual and len(missed) > room:
        # The worst rows are all alike, so a draw tells more about the face.
        return np.append(working[support], missed[draw(slack[missed], room)[0]])
    wanted = near_margin(slack)
    wanted[working[support]] = True
    return np.flatnonzero(wanted)


def _highest(slack: Floats, count: int) -> Mask:
    """Mark the `count` highest slacks and their ties, but none that is unknown."""
    least = np.partition(slack, -count)[-count] if count < len(slack) else -np.inf
    return (slack >= least) & (slack > -np.inf)


def solve_rows(
    rows: FaceProblem, slack: Floats, face: Face | None, sketch: Sketch | None
) -> Solution:
    """Solve by the cheapest method, going on from `face` or else from its `slack`."""
    size = len(rows.ids)
    if suits_primal(rows):
        # Only at the optimum are the dual weights the face's coefficients.
        return solve_primal(rows._replace(goal=OPTIMAL), slack)
    if size <= DIRECT_ROWS or rows.goal <= OPTIMAL:
        return solve_directly(rows, slack)
    coef = None
    if face is not None:
        coef = np.bincount(face.support, face.coef, len(rows.gram))[rows.ids]
    if not rows.gram.holds(size):
        return solve_by_blocks(rows, slack, coef)
    return solve_iteratively(rows, slack, coef, sketch or sketch_of(rows, slack))


def suits_primal(rows: FaceProblem) -> bool:
    """Return whether factorising in the coordinates beats iterating on the rows."""
    size, width, filled = len(rows.ids), rows.gram.dimension, rows.gram.entries_per_row
    if size <= width:
        return False
    factorising = (size * filled**2 + width**3 / 3) / FACTOR_SPEED
    iterating = TYPICAL_PRODUCTS * 2 * size * filled
    return width <= DIRECT_ROWS or factorising <= iterating
