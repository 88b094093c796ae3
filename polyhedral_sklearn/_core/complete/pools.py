"""The rows that the complete search looks at, and which of them to branch on.

The best row leaves the least work below the branch: the sum, over the faces, of the
work that is left if that face takes it. That is estimated from the geometry, and
lowered for rows that have been in many witnesses, as SAT solvers do. No proof rests on
an estimate. The constants were fitted to the nodes of planted problems in 10 to 45
columns.
"""

import numpy as np

from ..arrays import Floats, Indices, largest, spread, squared_norms
from ..lowrank import KERNEL_RANK, sketch, whitening
from ..problem import CLEAR, Polyhedron, Problem
from ..proof import Witness
from .hull import Hull, Separator

POOL_ROWS = 3072  # of each side at first; errors on the other rows join them
_SHAPE_ROWS = 1024  # of each side show the shape of the data
_DECAY = 0.6  # a row that uses up a face's room leaves exp(−this) of the work
_LEAST_ROOM = 0.04  # of the rows' spread: even a full face takes rows that are so near
_SOLVE_WORK = 0.05  # a branch that is sure to be cut still needs its witness
_NEW_FACE_WORK = 0.3  # for a row at the usual distance from the inside mean
_ACTIVITY_POWER = 0.3  # ten witnesses of three rows halve a row's estimated work


class Pools:
    """Bounded subsets of each side, so that a node's cost does not grow with the data.

    `place` gives the position of a row in `outside`, by which arrays are indexed.
    """

    def __init__(self, problem: Problem, inside: Indices, outside: Indices) -> None:
        self.problem, self.outside = problem, outside
        self.hull = Hull(problem, inside)
        self.place = {row: place for place, row in enumerate(outside.tolist())}
        self._heights = problem.gram.view(outside)
        self._points = _whitened(problem, inside, outside)
        self._squared = np.maximum(squared_norms(self._points), 1e-30)
        self._spread = float(np.sqrt(np.median(self._squared)))
        # Rows near the mean conflict with the most others, so they go first.
        remoteness = np.minimum(np.sqrt(self._squared) / self._spread, 1e6)
        self._new_face_work = (_NEW_FACE_WORK * remoteness**2).astype(np.float32)
        self._remoteness = remoteness.astype(np.float32)
        self._factor, self._activity = self._remoteness.copy(), np.ones(len(outside))

    @classmethod
    def around(cls, problem: Problem, guide: Polyhedron) -> "Pools":
        """Return pools with the rows that `guide` fits worst, and some of the rest."""
        inside = _pool(problem.inside_rows, -guide.depth)
        return cls(problem, inside, _pool(problem.outside_rows, guide.depth))

    def widened(self, polyhedron: Polyhedron) -> "Pools | None":
        """Return pools with the rows that it fits worst too, if any of them is new."""
        problem, count = self.problem, POOL_ROWS // 8 + 1
        inside, outside = problem.inside_rows, problem.outside_rows
        inside = inside[largest(-polyhedron.depth[inside], count)]
        outside = outside[largest(polyhedron.depth[outside], count)]
        inside = np.union1d(self.hull.pool, inside)
        outside = np.union1d(self.outside, outside)
        if len(inside) + len(outside) == len(self.hull.pool) + len(self.outside):
            return None
        return Pools(problem, inside, outside)

    def work_after(self, separator: Separator) -> Floats:
        """Estimate the share of the work that is left if the face takes each row.

        It is infinite for the rows that the face rejects already. A face has room
        until its rows come within 2γ of the inside hull. A row uses up that room by
        lying on the inner side, and by bringing the face's rows nearer to the mean.
        """
        support, coef, intercept = separator.face
        distance = self._heights(coef, support) + intercept
        places = [self.place[row] for row in support[coef < 0].tolist()]
        point = -separator.length * coef[coef < 0] @ self._points[places]
        # This turns a whitened length into a distance along the face's normal.
        unit = separator.mean_gap / max(float(point @ point) ** 0.5, 1e-15)
        used = np.maximum(distance + separator.length - separator.margin, 0)
        used += unit * self._approach(point)
        room = max(separator.length - 2 * self.problem.gamma, 0)
        used *= -_DECAY / (room + _LEAST_ROOM * unit * self._spread)
        # Lower exponents add nothing to `_SOLVE_WORK`, and could underflow.
        work = np.exp(used.clip(-30, 0).astype(np.float32)) + _SOLVE_WORK
        work[distance <= -2 * CLEAR] = np.inf
        return work

    def _approach(self, point: Floats) -> Floats:
        """Return how far the segment from `point` to each row approaches the mean."""
        inner, start = self._points @ point, float(point @ point)
        slope = np.maximum(start - inner, 0)
        length = np.maximum(self._squared - 2 * inner + start, 1e-30)
        step = np.minimum(slope / length, 1)
        nearest = start - step * (2 * slope - step * length)
        return start**0.5 - np.sqrt(np.maximum(nearest, 0))

    def credit(self, witness: Witness) -> None:
        """Favour the witness's outside rows, the more so the fewer they are."""
        places = [self.place[row] for row in witness.outside.tolist()]
        # A witness cuts again only where all of its rows meet on one face, which
        # quickly becomes rare beyond three rows.
        gain = (3 / len(places)) ** 6
        for place in places:
            self._activity[place] += gain
            boost = self._activity[place] ** _ACTIVITY_POWER
            self._factor[place] = self._remoteness[place] / boost

    def best_row(
        self, works: list[Floats], may_add_face: bool
    ) -> tuple[int, list[float]] | None:
        """Return the row to branch on and each child's work, if a row is uncovered."""
        works = [*works, self._new_face_work] if may_add_face else works
        total = sum(works[1:], works[0]) * self._factor
        place = total.argmin()
        if total[place] == np.inf:
            return None
        return self.outside.item(place), [work.item(place) for work in works]


def _whitened(problem: Problem, inside: Indices, outside: Indices) -> Floats:
    """Return coordinates of `outside` in which the inside hull is about a ball at 0.

    Real classes are far thinner in some directions than in others. Plain distances
    then mislead, and cost several times the nodes.
    """
    rows = np.concatenate([s[spread(len(s), _SHAPE_ROWS)] for s in (inside, outside)])
    if problem.wild is not None and (problem.inside & ~problem.wild)[rows].any():
        rows = rows[~problem.wild[rows]]  # one such row would set the shape
    span, sampled = sketch(problem.gram, rows, KERNEL_RANK)
    sampled = sampled[problem.inside[rows]]
    mean = sampled.mean(axis=0)
    transform, _ = whitening(sampled - mean, problem.gamma)
    # The clip keeps the squares of a wild row within float32.
    return ((span.project(problem.gram, outside) - mean) @ transform).clip(-1e9, 1e9)


def _pool(rows: Indices, difficulty: Floats) -> Indices:
    """Return a bounded subset: the hardest rows, and an even spread of the rest."""
    if len(rows) <= POOL_ROWS:
        return rows
    hardest = largest(difficulty[rows], POOL_ROWS // 2)
    return rows[np.union1d(hardest, spread(len(rows), POOL_ROWS // 2))]
