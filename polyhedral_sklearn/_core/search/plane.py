"""The single face: always a candidate, and often all that is needed."""

from typing import NamedTuple

import numpy as np

from .. import linalg
from ..arrays import EPS32, Floats, Mask, draw, spread, squared_norms, take
from ..face import best_face, single_face
from ..face.primal import Moments
from ..lowrank import span_of
from ..problem import Face, Polyhedron, Problem, few
from ..thresholds import BENT, KERNEL_RANK, WHITENED_COLUMNS
from .descent import Task
from .sample import Sample
from .select import Candidate


class Plane(NamedTuple):
    """A single face, and whether it is the best for all rows or only for the sample."""

    model: Polyhedron
    exact: bool

    def flipped(self, problem: Problem) -> "Plane":
        """Return the same face for `problem`, which has the other class inside."""
        faces = [self.model.faces[0].scaled(-1)]
        return Plane(Polyhedron(problem, faces, -self.model.scores), self.exact)

    def finished(self, problem: Problem) -> Polyhedron:
        """Return the best face for all rows."""
        return self.model if self.exact else single_face(problem, self.model.depth)


def first_plane(sample: Sample, problem: Problem, alone: bool) -> Plane:
    """Solve one face: for the sample alone, if that shows that more are needed."""
    if alone or not sample.is_flat or not sample.has_both_sides(problem, partial=True):
        return Plane(single_face(problem), True)
    face, scores = best_face(sample.restrict(problem), sample.rows)
    plane, sign = Plane(Polyhedron(problem, [face]), False), problem.sign[sample.rows]
    if few(sign * scores <= 0, sign):
        return Plane(plane.finished(problem), True)
    return plane


def plane_copies(sample: Sample, problem: Problem, plane: Polyhedron) -> list[Face]:
    """Return the face solved again for each copy's rows."""
    faces = []
    for seen in sample.seen(problem):
        rows = np.sort(sample.rows[seen])
        faces.append(best_face(sample.restrict(problem), rows, plane.depth[rows])[0])
    return faces


def plane_candidate(sample: Sample, problem: Problem, plane: Polyhedron) -> Candidate:
    """Return the single face's held-out depths.

    In a curved space, other faces are found in a sketch and the single face has more to
    draw on. Its depths on its own training rows then set the bar, at no cost.
    """
    depth = plane.depth[sample.rows]
    if sample.is_flat and sample.has_both_sides(problem):
        if len(sample.frame.metric) <= 2 * WHITENED_COLUMNS:
            depth = _left_out(sample.task(problem), depth, sample.held_out)
        else:
            for fold, face in enumerate(plane_copies(sample, problem, plane)):
                held = sample.fold == fold
                depth[held] = face.scores(problem.gram, sample.rows[held])
    return Candidate(depth[sample.held_out], None, not np.ptp(1 * (plane.depth > 0)))


def _left_out(task: Task, depth: Floats, wanted: Mask) -> Floats:
    """Return the depth that each wanted row has if the face is solved without it.

    The face is a ridge regression on its active rows. If those stay the same, leaving
    a row out divides its slack by 1 − its leverage. Leaving out a whole fold would cost
    more, and would slander a face that has few rows for its columns.
    """
    slack, matrix = 1 - task.sign * depth, task.points.matrix
    active, depth = slack > 0, depth.copy()
    if not active.any():
        return depth
    mean, scatter = Moments(matrix, task.cost).of(active)
    ridge = np.append(task.metric[:-1], 1) + EPS32 * np.abs(scatter.diagonal())
    root = linalg.inverse(linalg.cholesky(scatter, ridge)).T
    rows = np.flatnonzero(active & wanted)
    squares = squared_norms(take(matrix, rows) @ root - mean @ root)
    leverage = task.cost[rows] * (squares + 1 / (task.cost @ active))
    depth[rows] = task.sign[rows] * (1 - slack[rows] / np.maximum(1 - leverage, 1e-6))
    return depth


def is_bent(problem: Problem, plane: Polyhedron) -> bool:
    """Return whether folding the face along some direction would lower its loss.

    Two faces f ± g score f − |g|, so folding pays if the face's residuals go with |g|.
    Half of the rows choose g, by the residuals' curvature, and the others test it.
    """
    pull = problem.weight * np.maximum(1 - problem.sign * plane.depth, 0)
    active = np.flatnonzero(pull)
    drawn, size = draw(pull[active], 16 * KERNEL_RANK)
    rows, residual = (
        active[drawn],
        problem.sign[active[drawn]] * size / size.max(initial=1e-300),
    )
    if len(rows) < KERNEL_RANK // 4:
        return False
    rank = min(KERNEL_RANK // 2, len(rows) // 8)
    gram = problem.gram.unprojected
    span = span_of(gram, rows[spread(len(rows), rank + 1)], rank, 1e-6)
    points: Floats = span.project(gram, rows)
    points -= points.mean(axis=0)
    if not span.rank:
        return False
    first, second = points[::2], points[1::2]
    values, axes = np.linalg.eigh(
        first.T * (residual[::2] - residual[::2].mean()) @ first
    )
    bend = np.abs(values).argmax()
    fold = np.abs(second @ axes[:, bend])
    gain = np.sign(values[bend]) * residual[1::2] * (fold - fold.mean())
    return bool(gain.sum() > BENT * np.sqrt(gain @ gain))
