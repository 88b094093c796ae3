"""Promising changes to a polyhedron: one term more, one face more, one term fewer."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

from .._core.arrays import Floats, Indices, dense, largest
from ._objective import DAMPING, INTERCEPT, Faces, Fit, Problem

# Tables up to this width are tested whole at each step. Of wider ones a shortlist is,
# so that only those columns are ever dense.
WHOLE_WIDTH = 100
SHORTLIST = 32
# Where a new face may start to cut, in standard units: closer near the median, where
# most rows are. None is a round number, on which a column of integers could fall.
CUTS = np.sinh(np.linspace(-1.9, 1.9, 24))
# Proposals of each kind. The tests that rank them are good: more gained nothing.
N_PROPOSALS = 2
# The most log-odds by which a new face starts to lower its tail: the quadratic
# estimate overshoots where the rows are nearly all of one class.
MAX_FALL = 3.0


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


class Candidates:
    """The columns from which the next term is taken."""

    def __init__(self, problem: Problem) -> None:
        table = problem.table
        self._whole = None
        if table.shape[0] <= WHOLE_WIDTH:
            self._whole = Block(problem, np.arange(table.shape[0]))
        else:
            self._sizes = abs(table)
            self._squares = table.power(2) if sparse.issparse(table) else table**2

    def block(self, fit: Fit) -> Block:
        """Return the columns worth testing as additions to `fit`."""
        if self._whole is not None:
            return self._whole
        gains = np.maximum(self._trends(fit), self._bands(fit))
        return Block(fit.problem, np.sort(largest(gains, SHORTLIST)))

    def _trends(self, fit: Fit) -> Floats:
        """Return how closely some face's residuals follow each column."""
        problem = fit.problem
        slope = problem.table @ (fit.shares * fit.residual).T
        slope[slope * problem.signs[:, None] > 0] = 0
        curvature = self._squares @ (fit.shares**2 * fit.curvature).T
        return (slope**2 / (curvature + problem.ridge)).max(axis=1)

    def _bands(self, fit: Fit) -> Floats:
        """Return how closely they follow its size, as when both tails are outside."""
        problem = fit.problem
        slope = (self._sizes @ fit.residual) * (problem.signs == 0)
        return slope**2 / (self._squares @ fit.curvature + problem.ridge)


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
        curvature = np.maximum(own - (explained * cross).sum(axis=1), 0)
        used = (block.columns[:, None] == faces.column[faces.face == face]).any(axis=1)
        allowed = ~used & (slope * block.signs <= 0)
        gains[face] = allowed * slope**2 / (curvature + fit.problem.ridge)
    return [faces.plus(face, block.columns[at], 0.0) for face, at in _best(gains)]


def with_new_face(fit: Fit, block: Block) -> list[Faces]:
    """Add one-column faces that cut off the tails which are accepted too readily."""
    excess = np.maximum(block.tail_sums(fit.residual), 0)
    falls = excess / (block.tail_sums(fit.curvature) + 1)
    gains = excess * falls
    gains[0, block.signs < 0] = gains[1, block.signs > 0] = 0
    proposals = []
    for side, at in _best(gains.max(axis=2)):
        cut = largest(gains[side, at], 1)[0]
        offsets = block.values[at] - CUTS[cut]
        tail = offsets > 0 if side else offsets < 0
        # The face starts level with the tail's depth, and lowers its mean by `fall`.
        weight = abs(fit.residual[tail])
        level = np.average(fit.depth[tail], weights=weight)
        fall = min(falls[side, at, cut], MAX_FALL)
        slope = -fall / np.average(offsets[tail], weights=weight)
        face = fit.faces.n_faces
        faces = fit.faces.plus(face, INTERCEPT, level - slope * CUTS[cut])
        proposals.append(faces.plus(face, block.columns[at], slope))
    return proposals


def with_a_fold(fit: Fit) -> Faces:
    """Fold a face in two, in the direction in which that lowers the loss fastest."""
    faces, folds = fit.faces, []
    for face, share in enumerate(fit.shares):
        own = np.flatnonzero(faces.face == face)
        design = fit.design[own]
        bend = (design * (share * fit.residual)) @ design.T
        spread = (design * (share * fit.curvature)) @ design.T
        gains, directions = eigh(bend, spread + fit.problem.ridge * np.eye(len(own)))
        size = np.sqrt(share @ fit.curvature + DAMPING)  # the halves part by about 1
        direction = directions[:, -1] * np.sign(directions[:, -1].sum())
        folds.append((gains[-1] * size, own, direction * size))
    _, own, direction = max(folds, key=lambda fold: fold[0])
    value = faces.value.copy()
    value[own] += direction
    twin = (
        np.full(len(own), faces.n_faces),
        faces.column[own],
        value[own] - 2 * direction,
    )
    return _feasible(fit.problem, faces._replace(value=value).plus(*twin))


def without_a_term(fit: Fit) -> list[Faces]:
    """Drop the terms that a Wald test misses least, and let the others make up."""
    faces = fit.faces
    inverse = np.linalg.inv(fit.hessian)
    terms = np.flatnonzero(faces.is_term)
    costs = faces.value[terms] ** 2 / inverse[terms, terms]
    alone = np.bincount(faces.face[terms])[faces.face] == 1
    proposals = []
    for term in terms[largest(-costs, N_PROPOSALS)]:
        value = faces.value.copy()
        if not alone[term]:  # or else its face goes too, which the test cannot foresee
            value -= inverse[term] * value[term] / inverse[term, term]
        value[term] = 0
        proposals.append(_feasible(fit.problem, faces._replace(value=value)))
    return proposals


def _feasible(problem: Problem, faces: Faces) -> Faces:
    value = np.where(faces.value * problem.signs_of(faces) < 0, 0.0, faces.value)
    return faces._replace(value=value).pruned()


def _best(gains: Floats) -> list[tuple[int, int]]:
    """Return the positions of the largest gains in a matrix, if they are any."""
    top = largest(gains.ravel(), N_PROPOSALS)
    return [divmod(at, gains.shape[1]) for at in top if gains.flat[at] > DAMPING]
