"""Algorithm 1 of the paper: one face, by steps toward violated rows.

Each row gives a vertex z = y·(φ(x), 1). The problem is to find w = (h, d) with
⟨w, z⟩ > 0 for every inside row and a given set of outside rows. The iterate w stays in
the convex hull of those vertices and shortens at each step, so its potential 1/|w|²
rises. If the rows are γ-separable, no point of that hull is shorter than ρ(γ). The
loop therefore ends with a face or with a refutation, within `Rule.most_visits` points.

We hold W = Σ mass·z, with w = W / Σ mass. A step then only adds mass to one vertex,
and the step rules differ in how much.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, sqrt
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..gram import Gram
from ..problem import Face, Problem
from ..proof import Witness, checked_witness

LPStatus = Literal["feasible", "refuted", "undecided"]

SNAP = 1 / 4  # a snapped row is within SNAP·γ of its original
_HELD_VALUES = 2**20  # of signed rows, beside the Gram object's own cache


@dataclass(frozen=True)
class Rule:
    """Von Neumann's step: to the shortest point between w and the vertex.

    A row is violated when ⟨w, z⟩ ≤ θ·|w|². The paper has θ = 0, which accepts faces
    whose margin is mere rounding. The default keeps θ·ρ, and costs 1% more steps.
    """

    gamma: float
    theta: float = 0.005

    @property
    def threshold(self) -> float:
        """ρ, the least length of w on γ-separable rows."""
        return self.gamma / hypot(1, 1 - self.gamma)

    @property
    def gain(self) -> float:
        """After n visits, the potential is at least n times this."""
        return (1 - self.theta) ** 2 / 2

    @property
    def most_visits(self) -> int:
        """The most visits, the first included, that leave w above the threshold."""
        # A quotient that should be whole must not be rounded down.
        return int((1 + 1e-8) / (self.gain * self.threshold**2))

    def added_mass(
        self, total: float, squared: float, product: float, vertex: float
    ) -> float:
        """Return the mass to add to z, given Σ mass, |w|², ⟨w, z⟩ and |z|²."""
        return total * (squared - product) / (vertex - product)


class Perceptron(Rule):
    """Unit steps. The potential may fall at one of them, but keeps up on average."""

    @property
    def gain(self) -> float:
        return (1 - 2 * self.theta) / 2

    def added_mass(
        self, total: float, squared: float, product: float, vertex: float
    ) -> float:
        return 1.0


class Discretized(Rule):
    """Appendix 7.2: von Neumann's step, toward the violated row's snapped copy."""

    @property
    def threshold(self) -> float:
        return (1 - SNAP) * self.gamma / sqrt(2)

    @property
    def gain(self) -> float:
        # Above the threshold, snapping raises ⟨w, z⟩ by at most this share of |w|².
        drift = SNAP * self.gamma / self.threshold
        return (1 - self.theta - drift) ** 2 / 2


class State(NamedTuple):
    """The mass on each visited row, and the number of visits, repeats included."""

    support: Indices
    mass: Floats
    visits: int


EMPTY = State(np.empty(0, np.intp), np.empty(0), 0)


class Iterate(NamedTuple):
    """A state with Σ mass, |W|², and ⟨W, z⟩ for every vertex."""

    state: State
    total: float
    squared: float
    products: Floats

    @property
    def potential(self) -> float:
        """1/|w|²; 0 for the empty state."""
        return self.total**2 / self.squared if self.squared > 0 else self.total and inf


class LP:
    """The face problems of one `problem`, under one step `rule`.

    For the discretised rule, `lattice` is the Gram object of the m rows followed by
    their m snapped copies. Faces then index that one.
    """

    def __init__(
        self, problem: Problem, rule: Rule, lattice: Gram | None = None
    ) -> None:
        self.problem, self.rule = problem, rule
        self.gram = problem.gram if lattice is None else lattice
        self._size = len(problem.gram)
        self._offset = len(self.gram) - self._size
        self._sign = np.resize(problem.sign, len(self.gram))
        # Snapping may leave the unit ball; such a copy is projected back.
        self._scaled = self._sign / np.sqrt(np.maximum(self.gram.diagonal, 1))
        self._scaled[: self._size] = problem.sign
        # Added to the products, this hides the outside rows that were not asked for.
        self._barred = np.where(problem.inside, 0.0, inf)
        self._shortest = (rule.threshold * (1 - 1e-9)) ** 2  # ρ itself is attained
        self._held: dict[int, Floats] = {}
        # If not all columns can be held, a finite normal is quicker than their sum.
        all_held = len(self.gram) * self._size <= _HELD_VALUES
        self._by_one_product = self.gram.dimension < inf and not all_held

    def solve(
        self, start: Iterate, outside: Sequence[int], max_steps: float = inf
    ) -> tuple[LPStatus, Iterate]:
        """Separate the rows `outside` from the inside rows, going on from `start`.

        `start` may have visited only those rows and inside ones. An empty one begins
        at the last of `outside`.
        """
        barred = self._barred.copy()
        barred[list(outside)] = 0
        # Only rounding, or an indefinite kernel, could exceed `most_visits` + 1.
        limit = min(start.state.visits + max_steps, 2 * self.rule.most_visits + 2)
        iterate = start
        if not start.state.visits:
            iterate = self.evaluate(State(np.array(outside[-1:]), np.ones(1), 1))
        while True:
            visits = iterate.state.visits
            # |w|² cancels badly, so no verdict rests on the running values.
            iterate = self.evaluate(self._descend(iterate, barred, limit))
            short = iterate.squared < self._shortest * iterate.total**2
            if short and self.witness(iterate.state) is not None:
                return "refuted", iterate
            if (self.slack(iterate) + barred).min() > 0:
                return "feasible", iterate
            if short or iterate.state.visits in (visits, limit):
                return "undecided", iterate

    def evaluate(self, state: State) -> Iterate:
        """Compute everything about a state from its masses alone."""
        vertices = state.support + self._offset
        products: Floats = np.zeros(len(self.gram))
        if self._by_one_product and state.visits:
            heights = self.gram.combine(state.mass * self._scaled[vertices], vertices)
            products = self._signed(heights, float(state.mass @ self._sign[vertices]))
        else:
            for mass, vertex in zip(
                state.mass.tolist(), vertices.tolist(), strict=True
            ):
                products += mass * self._column(vertex)
        squared = float(state.mass @ products[vertices])
        return Iterate(state, float(state.mass.sum()), squared, products)

    def slack(self, iterate: Iterate) -> Floats:
        """Return a value for each row that is positive unless the row is violated."""
        bar = self.rule.theta * max(iterate.squared, 0) / (iterate.total or 1)
        return iterate.products[: self._size] - bar

    def face(self, state: State) -> Face:
        """Return the halfspace of a state that is not empty."""
        vertices, share = state.support + self._offset, state.mass / state.mass.sum()
        intercept = float(share @ self._sign[vertices])
        return Face(vertices, share * self._scaled[vertices], intercept)

    def _descend(self, start: Iterate, barred: Floats, limit: float) -> State:
        """Step until no row is violated, w is too short, or `limit` visits are made."""
        (support, masses, visits), total, squared, products = start
        mass = dict(zip(support.tolist(), masses.tolist(), strict=True))
        products = products.copy()
        originals = products[: self._size]
        originals += barred
        while visits < limit and squared >= self._shortest * total**2:
            # In single precision, rounding does not decide between symmetric rows.
            row = int(originals.astype(np.float32).argmin())
            if originals.item(row) > self.rule.theta * squared / total:
                break
            vertex = row + self._offset
            column, product = self._column(vertex), products.item(vertex)
            length = column.item(vertex)
            if not product < length * total:
                break  # impossible for inner products
            added = self.rule.added_mass(
                total, squared / total**2, product / total, length
            )
            if not added > 0:
                break
            mass[row] = mass.get(row, 0.0) + added
            squared += added * (2 * product + added * length)
            products += added * column
            total, visits = total + added, visits + 1
        return State(np.array(list(mass)), np.array(list(mass.values())), visits)

    def _column(self, vertex: int) -> Floats:
        """Return the inner products of one vertex with all, from one kernel row."""
        column = self._held.get(vertex)
        if column is None:
            heights = self._scaled[vertex] * self.gram.row(vertex)
            column = self._signed(heights, self._sign[vertex])
            if len(self._held) * len(column) < _HELD_VALUES:
                self._held[vertex] = column
        return column

    def _signed(self, heights: Floats, intercept: float) -> Floats:
        """Turn ⟨h, φ(x)⟩ and d into ⟨w, z⟩."""
        return self._scaled * heights + self._sign * intercept

    def witness(self, state: State) -> Witness | None:
        """Check a refutation on the original rows, by the default solver's test.

        A w under the threshold implies that its masses put the two hulls within 2γ.
        """
        problem = self.problem
        return checked_witness(
            problem.gram, problem.inside, state.support, state.mass, problem.gamma
        )
