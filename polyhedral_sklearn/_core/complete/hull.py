"""The distance between the hull of the inside rows and the hull of a few others.

The nearest pair of points is found by non-negative least squares on a working set of
inside rows. Rows that lie beyond the plane through the nearest inside point then join
the working set, until either the pair is a witness or the plane separates.
"""

from contextlib import suppress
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
_ANCHOR = 4.0  # weight of the equations that make each side's masses sum to one


class Separator(NamedTuple):
    """A face with a unit normal, between the pool and the `outside` rows.

    `near` holds the inside rows worth starting from when an outside row is added.
    """

    face: Face
    outside: Indices
    near: Indices
    margin: float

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
        gram, gamma = self.problem.gram, self.problem.gamma
        near = self._nearest(outside[-1:]) if near is None else near
        active = outside if len(outside) <= 64 else outside[-64:]
        best, shortest = None, np.inf
        for _ in range(MOST_STEPS):
            support, coef, length = self._nearest_pair(near, active)
            if length < 2 * gamma:
                inside = self.problem.inside
                witness = checked_witness(gram, inside, support, np.abs(coef), gamma)
                if witness is not None:
                    return witness
            if not 0 < length < shortest * (1 - 1e-12):
                break
            shortest, coef = length, coef / length
            heights = self._heights(coef, support)
            beyond = gram.combine(coef, support, outside)
            floor, gap = heights.min(), heights.min() - beyond.max()
            count = max(len(support) // 2, 12)
            lowest = self.pool[largest(-heights, len(support) + count)]
            near = np.union1d(support[coef > 0], lowest)
            if active is not outside:
                highest = outside[largest(beyond, len(support) + count)]
                active = np.union1d(support[coef < 0], highest)
            if gap > 1e-8:
                margin = min(gamma, gap / 2)
                best = Separator(
                    Face(support, coef, margin - floor), outside, near, margin
                )
            if gap >= min(max(2 * gamma, slack * length), length * (1 - 1e-7)):
                break
        return best

    def _nearest(self, row: Indices) -> Indices:
        """Return a first working set: rows close to `row`, and some from all around."""
        diagonal = self.problem.gram.diagonal[self.pool]
        closest = largest(2 * self._heights(np.ones(1), row) - diagonal, 24)
        return self.pool[np.union1d(closest, spread(len(self.pool), 24))]

    def _nearest_pair(
        self, near: Indices, outside: Indices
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
        mass = _non_negative_solution(system, target)
        if not (mass[:split].any() and mass[split:].any()):
            mass += 1  # no progress, which ends the caller's loop
        mass[:split] /= mass[:split].sum()
        mass[split:] /= mass[split:].sum()
        difference = mass @ points
        mass[split:] *= -1
        used = np.flatnonzero(mass)
        return rows[used], mass[used], float(np.sqrt(difference @ difference))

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


def _non_negative_solution(system: Floats, target: Floats) -> Floats:
    """Return the least-squares solution that has no negative entry."""
    # The fast routine can fail, and in SciPy 1.15 it can be silently wrong.
    with suppress(RuntimeError, np.linalg.LinAlgError):
        mass = nnls(system, target, maxiter=30 * system.shape[1])[0]
        residual = target - system @ mass
        slope = residual @ system / np.linalg.norm(system, axis=0)
        worst = max(slope.max(), -slope.min(where=mass > 0, initial=0))
        if worst <= 1e-6 * np.linalg.norm(residual) + 1e-13:
            return mass
    return np.maximum(lsq_linear(system, target, (0, np.inf), "bvls", 1e-14).x, 0)
