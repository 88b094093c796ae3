"""The rows of one face's problem, a solution to it, and the gap that judges one."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..gram import Gram
from ..problem import Face
from ..thresholds import GAP, MOST_DOUBT


class Rows(NamedTuple):
    """Rows of a Gram, with their sides and the prices of their slack."""

    gram: Gram
    ids: Indices
    sign: Floats
    cost: Floats
    gap: float = GAP

    def take(self, chosen: Indices) -> "Rows":
        """Return the rows at these positions."""
        return self._replace(
            ids=self.ids[chosen], sign=self.sign[chosen], cost=self.cost[chosen]
        )

    @property
    def rough(self) -> bool:
        """Whether float32 will do: dual weights are of the order of the cost."""
        return bool(0 < self.gram.rough_error * np.linalg.norm(self.cost) < MOST_DOUBT)


class Solution(NamedTuple):
    """A face for some rows, their slacks, its objective, and how far off that may be.

    `goal` is the relative gap that its method is good for.
    """

    face: Face
    slack: Floats
    objective: float
    gap: float
    goal: float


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
