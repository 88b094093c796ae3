"""The distance between the hull of the inside rows and the hull of a few others.

The nearest pair of points is found by non-negative least squares on a working set of
inside rows. Rows that lie beyond the plane through the nearest inside point then join
the working set, until either the pair is a witness or the plane separates.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear, nnls

from ..arrays import Floats, Indices, dense, largest, spread
from ..face.objective import MOST_STEPS
from ..linalg import cholesky
from ..problem import Face, Problem
from ..proof import Witness, checked_witness

_PROBED_ROWS = 8192  # of the inside hull; a witness against these holds against all
# The weight of the equations that make each side's masses sum to one. Less would tilt
# the answer enough to miss a witness that is only just under 2γ.
_ANCHOR = 32.0
_ACTIVE_ROWS = 64  # more outside rows than this get a working set too
_FIRST_ROWS = 24  # of each kind; in few columns they often surround the row at once
_NEW_ROWS = 32  # at least this many join a working set, as each round has its overhead

_Solver = Callable[[Floats, Floats], Floats]


class Separator(NamedTuple):
    """A face with a unit normal, between the pool and the `outside` rows.

    `near` holds the inside rows worth starting from when an outside row is added.
    `length` is the least distance that was found between the two hulls, and
    `mean_gap` how far the pool's mean lies above the `outside` rows.
    """

    face: Face
    outside: Indices
    near: Indices
    margin: float
    length: float
    mean_gap: float

    def scaled_face(self) -> Face:
        """Return the face with scores of 1 at its margin, as a soft face has."""
        return self.face.scaled(1 / self.margin)


def lone_conflict(problem: Problem, suspects: Indices) -> Witness | None:
    """Return a witness that one of `suspects` is within 2γ of the inside hull."""
    problem, pool = replace(problem, gram=problem.gram.unprojected), problem.inside_rows
    hull = Hull(problem, pool[spread(len(pool), _PROBED_ROWS)])
    for row in dict.fromkeys(suspects.tolist()):
        result = hull.separate(np.array([row]), slack=0.0)
        if isinstance(result, Witness):
            return result
    return None


class Hull:
    """The convex hull of `pool`, a subset of the inside rows.

    A witness against a subset is a witness against all of them. A separator holds for
    the pool only.
    """

    def __init__(self, problem: Problem, pool: Indices) -> None:
        self.problem, self.pool = problem, pool
        self._heights = problem.gram.view(pool)

    def separate(
        self, outside: Indices, near: Indices | None = None, slack: float = 0.8
    ) -> Witness | Separator | None:
        """Decide whether `outside` is 2γ from the hull; ``None`` if rounding forbids.

        A separator's gap is at least `slack` times the greatest possible.
        """
        near = self._nearest(outside[-1:]) if near is None else near
        # The fast routine can fail, and in SciPy 1.15 it can be silently wrong. Its
        # masses are still convex combinations, so a fault shows as a lack of progress.
        for solver in _fast_nnls, _careful_nnls:
            result, decided = self._iterate(outside, near, slack, solver)
            if decided:
                break
        return result

    def _iterate(
        self, outside: Indices, near: Indices, slack: float, solver: _Solver
    ) -> tuple[Witness | Separator | None, bool]:
        """Return the best that `solver` finds, and whether that is a decision."""
        gram, gamma = self.problem.gram, self.problem.gamma
        active = outside[-_ACTIVE_ROWS:]
        best, shortest = None, np.inf
        for _ in range(MOST_STEPS):
            support, coef, length = self._nearest_pair(near, active, solver)
            if length < 2 * gamma:
                inside = self.problem.inside
                witness = checked_witness(gram, inside, support, np.abs(coef), gamma)
                if witness is not None:
                    return witness, True
            # In exact arithmetic each round shortens the pair, so this is a stall.
            if not 0 < length < shortest * (1 - 1e-12):
                break
            shortest, coef = length, coef / length
            heights = self._heights(coef, support)
            beyond = gram.combine(coef, support, outside)
            floor, ceiling = heights.min(), beyond.max()
            gap = floor - ceiling
            count = len(support) + max(len(support) // 2, _NEW_ROWS)
            near = _joined(support[coef > 0], self.pool[largest(-heights, count)])
            if len(outside) > _ACTIVE_ROWS:
                active = _joined(support[coef < 0], outside[largest(beyond, count)])
            # A narrower gap could be rounding, as lengths come from squares.
            if gap > 1e-8:
                margin = min(gamma, gap / 2)
                face = Face(support, coef, margin - floor)
                mean_gap = heights.sum() / len(heights) - ceiling
                best = Separator(face, outside, near, margin, length, mean_gap)
            # The gap is wide enough, or it has met the length, which bounds it.
            if gap >= min(max(2 * gamma, slack * length), length * (1 - 1e-7)):
                return best, True
        return best, False

    def _nearest(self, row: Indices) -> Indices:
        """Return a first working set: rows close to `row`, and some from all around."""
        diagonal = self.problem.gram.diagonal[self.pool]
        closest = largest(2 * self._heights(np.ones(1), row) - diagonal, _FIRST_ROWS)
        return self.pool[np.union1d(closest, spread(len(self.pool), _FIRST_ROWS))]

    def _nearest_pair(
        self, near: Indices, outside: Indices, solver: _Solver
    ) -> tuple[Indices, Floats, float]:
        """Return the shortest difference of the two hulls, and its length."""
        rows, split = np.concatenate([near, outside]), len(near)
        points = self._coordinates(rows)
        points[split:] *= -1
        system = np.zeros((points.shape[1] + 2, len(rows)))
        system[2:] = points.T
        system[0, :split] = system[1, split:] = _ANCHOR
        target = np.zeros(len(system))
        target[:2] = _ANCHOR
        mass = solver(system, target)
        totals = np.add.reduceat(mass, [0, split])
        if not totals.min() > 0:
            mass += 1  # no progress, which ends the caller's loop
            totals = np.add.reduceat(mass, [0, split])
        mass[:split] /= totals[0]
        mass[split:] /= totals[1]
        difference = mass @ points
        mass[split:] *= -1
        (used,) = mass.nonzero()
        return rows[used], mass[used], float(difference @ difference) ** 0.5

    def _coordinates(self, rows: Indices) -> Floats:
        """Return coordinates of `rows` with the last at the origin.

        That row is at or near the closest pair, so meeting the sums only in the least
        squares sense does not tilt the answer.
        """
        gram = self.problem.gram
        if gram.dimension <= 2 * len(rows):
            points = dense(gram.coordinates(rows))
            return points - points[-1]
        block = gram.block(rows, rows)
        block = block - block[-1] - block[:, -1:] + block[-1, -1]
        return cholesky(block, 1e-14 * np.abs(block.diagonal()) + 1e-100)


def _joined(some: Indices, others: Indices) -> Indices:
    """Return the union in order. On so few rows `np.union1d` is slower."""
    return np.array(sorted({*some.tolist(), *others.tolist()}))


def _fast_nnls(system: Floats, target: Floats) -> Floats:
    """Return the least-squares solution that has no negative entry, or else zeros."""
    try:
        # Ten times its default limit, which nearly dependent rows can reach.
        return nnls(system, target, maxiter=30 * system.shape[1])[0]
    except (RuntimeError, np.linalg.LinAlgError):
        return np.zeros(system.shape[1])


def _careful_nnls(system: Floats, target: Floats) -> Floats:
    return np.maximum(lsq_linear(system, target, (0, np.inf), "bvls", 1e-14).x, 0)
