"""G as a matrix of low rank and a diagonal: a cheap stand-in for many rows."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, draw
from ..gram import HELD_VALUES
from ..lowrank import span_of
from .newton import minimise
from .objective import LOOSE_GAP, FaceProblem
from .primal import PrimalRegression

_FIRST_RANK = 64  # enough to show which rows are active, and which are hard to describe


class Sketch(NamedTuple):
    """G ≈ features @ features.T + diag(residual), as far as Σ coef = 0 can tell."""

    features: Floats
    residual: Floats

    def take(self, chosen: Indices) -> "Sketch":
        """Return the sketch of the rows at these positions."""
        return Sketch(self.features.take(chosen, axis=0), self.residual[chosen])


def sketched_start(rows: FaceProblem, slack: Floats) -> tuple[Sketch, Floats]:
    """Return a sketch, and the slacks that are optimal for it.

    A small sketch finds the active rows. The pivots of the large one are drawn from
    those, the more often the worse the small one describes them.
    """
    sketch = sketch_of(rows, slack, most=_FIRST_RANK)
    slack = _best_slack(rows, sketch, slack)
    # A large sketch is a preconditioner, which is of use only if tiles can be held.
    if rows.gram.holds(int(np.count_nonzero(slack > 0)) // 2):
        sketch = sketch_of(
            rows, slack, sketch.residual + sketch.residual.mean() + 1e-12
        )
        slack = _best_slack(rows, sketch, slack)
    return sketch, slack


def sketch_of(
    rows: FaceProblem, slack: Floats, chance: Floats | float = 1.0, most: float = np.inf
) -> Sketch:
    """Return a sketch whose pivots are active rows, drawn by `chance`.

    Where there are coordinates, a product with G costs less than one with a sketch
    would, so there is only the diagonal.
    """
    gram, rough, active = rows.gram, rows.rough, slack > 0
    if gram.dimension < np.inf or not active.any():
        return Sketch(np.empty((len(slack), 0)), gram.diagonal[rows.ids])
    # A sketch takes rows · rank² flops and a product with G takes rows², so this rank
    # costs a few products for each digit of the cost, which is the detail that matters.
    rank = 1 + 3 * np.sqrt(active.sum() * np.log1p(rows.cost.mean()))
    rank = int(min(rank, HELD_VALUES // len(slack), most))
    candidates = rows.ids[draw(chance * active, rank)[0]]
    # A pivot within the error of the values would describe only that error.
    span = span_of(gram, candidates, rank, 100 * gram.rough_error if rough else 1e-9)
    features = span.project(gram, rows.ids, rough)
    return Sketch(features, span.residual(gram, rows.ids, features))


def _best_slack(rows: FaceProblem, sketch: Sketch, slack: Floats) -> Floats:
    if not sketch.features.size:
        return slack
    cost = 1 / (1 / rows.cost + sketch.residual)
    regression = PrimalRegression(sketch.features, rows.sign, cost)
    return minimise(regression, slack > 0, LOOSE_GAP)[0].slack
