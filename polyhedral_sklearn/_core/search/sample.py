"""The rows on which faces are searched for and judged. All classes share them."""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, Mask, coarse, draw, spread
from ..ball import distances_from_mean
from ..lowrank import span_of
from ..problem import Problem
from ..thresholds import (
    EXACT_ROWS,
    FEWEST_ROWS,
    FOLDS,
    HELD_OUT_ROWS,
    KERNEL_RANK,
    KERNEL_SAMPLE_ROWS,
    SAMPLE_ROWS,
)
from .descent import Task
from .frame import Frame, frame_of


class Sample:
    """A bounded draw from every class, dealt into folds.

    Nothing is computed until it is needed, as a fit that one face settles needs none.
    """

    def __init__(self, problem: Problem, at_least: int = 0) -> None:
        self.problem = problem
        has_columns = problem.gram.unprojected.dimension < np.inf
        self._size = max(SAMPLE_ROWS if has_columns else KERNEL_SAMPLE_ROWS, at_least)

    def __sizeof__(self) -> int:
        """Count the rows too. Dask sends an argument only once if it is large."""
        return object.__sizeof__(self) + 3 * self.problem.weight.nbytes

    @cached_property
    def dimension(self) -> float:
        """The number of dimensions that the rows span; infinite if there is no end."""
        gram = self.problem.gram.unprojected
        if np.isfinite(gram.dimension):
            return min(gram.dimension, len(gram))
        rows = spread(len(gram), KERNEL_RANK + 2)
        span = span_of(gram, rows, len(rows), 1e-11)
        # A curved space fades out, whereas a flat one ends abruptly.
        return (
            span.rank if span.rank < len(rows) - 1 and span.thinnest > 1e-8 else np.inf
        )

    @property
    def is_flat(self) -> bool:
        """Whether there are labellings that one face cannot fit at any margin."""
        return self.dimension < len(self.problem.gram)

    @property
    def is_cut(self) -> bool:
        """Whether faces are confined to fewer dimensions than the rows span."""
        return self.problem.gram.dimension < self.dimension

    @cached_property
    def _drawn(self) -> tuple[Indices, Floats]:
        """Draw in proportion to weight within a class, and favour the small classes."""
        problem = self.problem
        rows = np.arange(len(problem.gram))
        size = self._size
        if problem.wild is not None:
            rows = rows[~problem.wild]
        weight = problem.weight[rows]
        if len(rows) > size:
            labels = problem.labels[rows]
            counts = np.bincount(labels)
            quota = size / 2 * (counts / counts.sum() + 1 / len(counts))
            weight = np.zeros(len(rows))
            for label in np.flatnonzero(counts):
                own = np.flatnonzero(labels == label)
                drawn, stands_for = draw(
                    problem.weight[rows[own]], int(quota[label]) + 2
                )
                weight[own[drawn]] = stands_for
            rows, weight = rows[weight > 0], weight[weight > 0]
        if len(rows) <= EXACT_ROWS:
            order = _order(distances_from_mean(problem.gram, rows, weight))
            rows, weight = rows[order], weight[order]
        return rows, weight

    @property
    def rows(self) -> Indices:
        return self._drawn[0]

    @property
    def weight(self) -> Floats:
        """The weight of the data that each sampled row stands for."""
        return self._drawn[1]

    @cached_property
    def fold(self) -> Indices:
        """Each row's fold. The rows of a class are dealt out in turn."""
        labels = self.problem.labels[self.rows]
        order = np.argsort(labels, kind="stable")
        fold = np.empty(len(order), np.intp)
        fold[order] = np.arange(len(order)) - np.searchsorted(
            labels[order], labels[order]
        )
        return fold % FOLDS

    @property
    def copies(self) -> int:
        """How many folds are held out in turn: more when rows are scarce."""
        return min(max(HELD_OUT_ROWS * FOLDS // len(self.rows), 1), FOLDS)

    @cached_property
    def held_out(self) -> Mask:
        return self.fold < self.copies

    def can_judge(self, problem: Problem) -> bool:
        """Return whether there are rows enough, on both sides, to hold some out."""
        inside = int(np.count_nonzero(problem.inside))
        fewer = min(inside, len(problem.inside) - inside)
        return len(problem.inside) >= FEWEST_ROWS and fewer >= FOLDS

    def has_both_sides(self, problem: Problem, partial: bool = False) -> bool:
        """Return whether both sides are sampled; if `partial`, from many more rows."""
        if partial and len(problem.gram) <= 2 * SAMPLE_ROWS:
            return False
        return bool(np.ptp(problem.sign[self.rows]))

    def seen(self, problem: Problem) -> Mask:
        """Return the rows that each copy trains on: all, if none can be spared."""
        inside = problem.inside[self.rows]
        spare = self.can_judge(problem) and min(inside.sum(), (~inside).sum()) >= FOLDS
        return (self.fold != np.arange(self.copies)[:, None]) | (not spare)

    def restrict(self, problem: Problem) -> Problem:
        """Return the problem in which the sampled rows stand for all."""
        weight = np.zeros(len(problem.weight))
        weight[self.rows] = self.weight
        return Problem(
            problem.gram, problem.labels, weight, problem.gamma, problem.label
        )

    @cached_property
    def frame(self) -> Frame:
        return frame_of(self.problem.gram, self.rows, self.problem.gamma, self.is_flat)

    def task(self, problem: Problem) -> Task:
        """Return `problem` as the descent takes it."""
        sign = problem.sign[self.rows].astype(np.float32)
        cost = coarse(self.restrict(problem).cost(self.rows))
        return Task(
            self.frame.points, self.frame.metric, sign, cost, self.seen(problem)
        )


def _order(distance: Floats) -> Indices:
    """Order rows by distance from the mean, ignoring differences due to rounding.

    That distance is known from inner products alone, so a small problem has the same
    order, and so the same model, in every form that its kernel can be given in.
    """
    unit = 1e-10 * float(np.ptp(distance)) + 1e-12 * float(np.abs(distance).max())
    steps = np.round((distance - distance.min()) / (unit or 1.0))
    return np.argsort(steps, kind="stable")
