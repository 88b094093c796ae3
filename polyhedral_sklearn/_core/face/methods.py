"""The choice of a method for a working set. None of them changes the objective."""

import numpy as np

from ..arrays import Floats
from ..problem import Face
from .blocks import solve_by_blocks
from .dual import FACTOR_SPEED, TYPICAL_PRODUCTS, solve_directly, solve_iteratively
from .objective import OPTIMAL, FaceProblem, Solution
from .primal import solve_primal
from .sketch import Sketch, sketch_of

DIRECT_ROWS = 640  # a Cholesky factorisation of more costs more than iterating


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
