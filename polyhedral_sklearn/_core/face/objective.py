"""The rows of one face's problem, a solution to it, and the gap that judges one."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..gram import Gram
from ..problem import Face

GAP = 1e-3  # the relative duality gap at which a face is done
OPTIMAL = 1e-15  # a gap of rounding alone, which a factorisation reaches for free
LOOSE_GAP = 0.1  # enough for a face that only serves as a start
MOST_STEPS = 500  # of any loop that ends much sooner unless rounding stalls it
_MOST_DOUBT = 0.05  # float32 values may serve while scores move by less than this


class FaceProblem(NamedTuple):
    """Rows of a Gram, with their sides and the prices of their slack.

    `goal` is the relative duality gap at which a method may stop.
    """

    gram: Gram
    ids: Indices
    sign: Floats
    cost: Floats
    goal: float = GAP

    def take(self, chosen: Indices) -> "FaceProblem":
        """Return the rows at these positions."""
        return self._replace(
            ids=self.ids[chosen], sign=self.sign[chosen], cost=self.cost[chosen]
        )

    @property
    def rough(self) -> bool:
        """Whether float32 will do: dual weights are of the order of the cost."""
        doubt = self.gram.rough_error * np.linalg.norm(self.cost)
        return bool(self.goal > OPTIMAL and 0 < doubt < _MOST_DOUBT)

    def slack(self, face: Face) -> Floats:
        """Return the rows' slacks under `face`."""
        rough = self.goal > OPTIMAL and may_be_rough(self.gram, face)
        return 1 - self.sign * face.scores(self.gram, self.ids, rough)


class Solution(NamedTuple):
    """A face for some rows, their slacks, its objective, and its duality gap."""

    face: Face
    slack: Floats
    objective: float
    gap: float


def may_be_rough(gram: Gram, face: Face) -> bool:
    """Return whether float32 values will do for the scores of `face`."""
    return 0 < gram.doubt(face.coef, face.support) < _MOST_DOUBT


def loss(slack: Floats, cost: Floats) -> float:
    """Return the squared hinge loss."""
    return float(cost @ np.maximum(slack, 0) ** 2)


def duality_gap(mass: Floats, slack: Floats, cost: Floats) -> float:
    """Return π less the dual objective, for w = Σ mass · sign · φ(x).

    It is a sum of terms that are each zero at the optimum, so nothing cancels. A
    negative mass is not feasible in the dual, and is charged for what taking it away
    would change.
    """
    lag, negative = cost * np.maximum(slack, 0) - mass, np.minimum(mass, 0)
    beyond = 2 * np.abs(mass) @ np.maximum(-slack, 0)
    return float(lag @ (lag / cost) + beyond + negative @ negative)
