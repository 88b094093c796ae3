"""Promising changes to a polyhedron: one term more, one face more, one term fewer."""

import numpy as np

from .._core.arrays import Floats, Indices, dense, largest
from ._objective import INTERCEPT, RIDGE, Faces, Fit, Problem

SHORTLIST = 64
# Where a new face may start to cut, in standard units: closer near the median, where
# most rows are. None is a round number, on which a column of integers could fall.
CUTS = np.sinh(np.linspace(-1.9, 1.9, 24))
N_TERMS = 2
N_FACES = 2
N_DROPS = 2


class Block:
    """Some columns, dense, with the interval between CUTS that holds each cell."""

    def __init__(self, problem: Problem, columns: Indices) -> None:
        self.columns = columns
        self.values = dense(problem.table[columns])
        self.squares = self.values**2
        self.signs = problem.signs[columns]
        self.bins = np.searchsorted(CUTS, self.values)

    def tail_sums(self, amounts: Floats) -> Floats:
        """Sum over the rows below each cut, and above: (2, n_columns, n_cuts)."""
        totals = [np.bincount(bins, amounts, len(CUTS) + 1) for bins in self.bins]
        below = np.cumsum(totals, axis=1)
        return np.array([below[:, :-1], below[:, -1:] - below[:, :-1]])


def shortlist(fit: Fit) -> Indices:
    """Return the columns that a face's residuals follow most, or either tail."""
    table, signs = fit.problem.table, fit.problem.signs
    slope = table @ (fit.shares * fit.residual).T
    size = abs(table)
    squares = size.power(2) if hasattr(size, "power") else size**2
    linear = slope**2 / (squares @ (fit.shares**2 * fit.curvature).T + RIDGE)
    linear[slope * signs[:, None] > 0] = 0
    variance = (
        squares @ fit.curvature - (size @ fit.curvature) ** 2 / fit.curvature.sum()
    )
    tails = (size @ fit.residual) ** 2 / (variance + RIDGE) * (signs == 0)
    return np.sort(largest(np.maximum(linear.max(axis=1), tails), SHORTLIST))


def with_new_term(fit: Fit, block: Block) -> list[Faces]:
    """Add the terms that a score test likes best, given that the others may move."""
    faces = fit.faces
    inverse = np.linalg.inv(fit.hessian)
    gains = np.zeros((faces.n_faces, len(block.columns)))
    for face, share in enumerate(fit.shares):
        cross = block.values @ (fit.jacobian * (share * fit.curvature)).T
        explained = cross @ inverse
        slope = block.values @ (share * fit.residual) - explained @ fit.gradient
        own = block.squares @ (share**2 * fit.curvature)
        curvature = np.maximum(own - (explained * cross).sum(axis=1), 0) + RIDGE
        used = (block.columns[:, None] == faces.column[faces.face == face]).any(axis=1)
        gains[face] = slope**2 / curvature * (~used & (slope * block.signs <= 0))
    best = zip(
        *np.unravel_index(_best(gains.ravel(), N_TERMS), gains.shape), strict=True
    )
    return [faces.plus(face, block.columns[column], 0.0) for face, column in best]


def with_new_face(fit: Fit, block: Block) -> list[Faces]:
    """Add one-column faces that cut off the tails which are accepted too readily."""
    excess = np.maximum(block.tail_sums(fit.residual), 0)
    curvature = block.tail_sums(fit.curvature)
    gains = excess**2 / (curvature + 1)
    directions = np.array([1.0, -1.0])
    gains[directions[:, None] * block.signs < 0] = 0
    proposals = []
    for choice in _best(gains.max(axis=2).ravel(), N_FACES):
        side, column = divmod(choice, len(block.columns))
        cut = CUTS[largest(gains[side, column], 1)[0]]
        beyond = directions[side] * (cut - block.values[column])
        slope, level = _ramp(fit, beyond)
        slope *= directions[side]
        face = fit.faces.n_faces
        faces = fit.faces.plus(face, INTERCEPT, level - slope * cut)
        proposals.append(faces.plus(face, block.columns[column], slope))
    return proposals


def _ramp(fit: Fit, beyond: Floats) -> tuple[float, float]:
    """Return a new face's steepness, and its score at the cut."""
    tail = beyond > 0
    weight = fit.problem.weight[tail] / (1 + np.exp(-np.clip(fit.depth[tail], -30, 30)))
    depth = np.average(fit.depth[tail], weights=weight)
    fall = min(fit.residual[tail].sum() / (fit.curvature[tail].sum() + 1), 3)
    return float(fall / np.average(beyond[tail], weights=weight)), float(depth)


def without_a_term(fit: Fit) -> list[Faces]:
    """Drop the terms that a Wald test misses least, and let the others make up."""
    faces = fit.faces
    inverse = np.linalg.inv(fit.hessian)
    terms = np.flatnonzero(faces.is_term)
    costs = faces.value[terms] ** 2 / inverse[terms, terms]
    signs = np.append(fit.problem.signs, 0)[faces.column]
    proposals = []
    for term in terms[largest(-costs, N_DROPS)]:
        value = faces.value - inverse[term] * faces.value[term] / inverse[term, term]
        if np.count_nonzero(faces.face == faces.face[term]) == 2:
            value = faces.value.copy()
        value[term] = 0
        value[value * signs < 0] = 0
        proposals.append(faces._replace(value=value).pruned())
    return proposals


def _best(gains: Floats, count: int) -> Indices:
    top = largest(gains, count)
    return top[gains[top] > 1e-3]
