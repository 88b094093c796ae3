"""The rows on which faces are searched for and judged. All classes share them."""

from functools import cached_property
from math import log10

import numpy as np

from ..arrays import Floats, Indices, Mask, coarse, draw, spread
from ..ball import distances_from_mean
from ..gram import EXACT_ROWS
from ..lowrank import KERNEL_RANK, span_of
from ..problem import Problem, cost_of
from .descent import Task
from .folds import FOLDS, deal
from .frame import Frame, frame_of
from .refine import FEW_ROWS

_ROWS = 32_768  # the descent's batches do not come round to more
_KERNEL_ROWS = 8192  # where each row costs a row of kernel values
_HELD_OUT = 700  # folds are held out in turn until they have so many observations


class Sample:
    """A bounded draw from every class, dealt into folds.

    A model is judged by its copies, each of which is trained without one fold.
    Nothing is computed until it is needed, as a fit of one face needs none.
    """

    def __init__(self, problem: Problem, at_least: int = 0) -> None:
        self.problem = problem
        has_columns = problem.gram.unprojected.dimension < np.inf
        self._size = max(_ROWS if has_columns else _KERNEL_ROWS, at_least)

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
        """Whether the frame loses nothing, and is not far larger than the data.

        That is not so in a curved space, nor for sparse rows in very many columns.
        """
        gram = self.problem.gram
        # Dense coordinates may take up to eight times the room of the sparse rows.
        return self.dimension < len(gram) or (
            self.dimension <= 8 * gram.unprojected.entries_per_row < np.inf
        )

    @cached_property
    def bends(self) -> bool:
        """Whether one face can take any shape, as under RBF but not a string kernel.

        Short of coordinates, the sign of that is rows of one length at acute angles.
        """
        gram = self.problem.gram.unprojected
        if self.is_flat or np.isfinite(gram.dimension):
            return not self.is_flat
        rows = spread(len(gram), FEW_ROWS)
        level = np.allclose(gram.diagonal, gram.diagonal[0], atol=0)
        return bool(level and gram.block(rows, rows).min() > 0)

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
        for unfit in problem.wild, problem.dependence.interpolated:
            rows = rows if unfit is None else rows[~unfit[rows]]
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
        if problem.dependence.repeats is not None:  # each fold gets its share of them
            repeats = problem.dependence.repeats[rows]
            rows, weight = rows.repeat(repeats), (weight / repeats).repeat(repeats)
        return rows, weight

    @property
    def rows(self) -> Indices:
        return self._drawn[0]

    @property
    def weight(self) -> Floats:
        """The weight of the data that each sampled row stands for."""
        return self._drawn[1]

    @cached_property
    def labels(self) -> Indices:
        return self.problem.labels[self.rows].astype(np.intp)

    @cached_property
    def class_sizes(self) -> Indices:
        """The number of each class's distinct rows, drawn or not, that are real."""
        labels, made = self.problem.labels, self.problem.dependence.interpolated
        return np.bincount(labels if made is None else labels[~made])

    @cached_property
    def observation(self) -> Indices:
        """The observation that each sampled row belongs to, numbered from 0."""
        ids, repeats, _ = self.problem.dependence
        alone = np.arange(len(self.rows))
        if ids is None:
            return alone
        ids = ids[self.rows]
        if repeats is not None:
            ids = np.where(repeats[self.rows] > 1, -1 - alone, ids)
        return np.unique(ids, return_inverse=True)[1]

    @property
    def n_observations(self) -> int:
        return int(self.observation.max()) + 1

    @property
    def wider_margins(self) -> list[float]:
        """The margins beyond 1 that few, noisy observations may want.

        Each costs a tenth of the last. The rows of an observation add up to a heavier
        loss, so there are two such margins from a hundred rows each, and so on.
        """
        steps = max(int(log10(len(self.rows) / self.n_observations)), 1)
        return [10 ** (step / 2) for step in range(1, steps + 1)]

    @cached_property
    def fold(self) -> Indices:
        return deal(self.observation, self.labels, self.weight)

    @cached_property
    def seen(self) -> Mask:
        """The rows that each copy trains on. Fewer observations need more copies."""
        copies = np.clip(_HELD_OUT * FOLDS // self.n_observations, 1, FOLDS)
        return self.fold != np.arange(copies)[:, None]

    @property
    def can_judge(self) -> bool:
        """Whether the held-out rows have two classes to tell apart."""
        return len(np.unique(self.labels[self.held_out])) > 1

    @cached_property
    def held_out(self) -> Indices:
        """The positions of the rows that some copy does not see."""
        return np.flatnonzero(~self.seen.all(axis=0))

    @cached_property
    def held_weight(self) -> Floats:
        """The held-out rows' weights, with a mean of 1.

        A model must lose by giving up a class. So a rare class counts nearly as much as
        a common one, and a class weight takes away at most nine tenths of that.
        """
        labels, weight = self.labels, self.weight / self.weight.max()
        totals, rows = np.bincount(labels, weight), self.class_sizes
        heavy, common, few = (
            totals / totals.sum(),
            rows / rows.sum(),
            FEW_ROWS / rows.sum(),
        )
        mass = heavy / (np.maximum(heavy, common) + few)
        mass = np.maximum(mass, 0.1 * common / (common + few))
        weight = (weight * (mass / np.maximum(totals, 1e-300))[labels])[self.held_out]
        return weight / weight.mean() if weight.any() else weight

    def unseen(self, values: Floats) -> Floats:
        """Return each held-out row's value under the copy that does not see it.

        The first axis of `values` has the copies, and the last the sampled rows.
        """
        return values[self.fold[self.held_out], ..., self.held_out].T

    @cached_property
    def weights(self) -> Floats:
        """Each copy's weights for all of the problem's rows.

        A drawn row counts as one row on average, so a margin regularises the copies
        as it does a fit on all rows.
        """
        total = self.problem.weight[np.flatnonzero(np.bincount(self.rows))].sum()
        weight = self.weight * min(total / self.weight.sum(), 1)
        size = len(self.problem.weight)
        return np.array([np.bincount(self.rows, weight * s, size) for s in self.seen])

    @cached_property
    def frame(self) -> Frame:
        return frame_of(self.problem.gram, self.rows, self.problem.gamma, self.is_flat)

    def task(self, problem: Problem) -> Task:
        """Return `problem` as the descent takes it."""
        sign = problem.sign[self.rows].astype(np.float32)
        cost = coarse(cost_of(self.weight, problem.gamma))
        return Task(self.frame.points, self.frame.metric, sign, cost, self.seen)


def _order(distance: Floats) -> Indices:
    """Order rows by distance from the mean, ignoring differences due to rounding.

    That distance is known from inner products alone, so a small problem has the same
    order, and so the same model, in every form that its kernel can be given in.
    """
    unit = 1e-10 * float(np.ptp(distance)) + 1e-12 * float(np.abs(distance).max())
    steps = np.round((distance - distance.min()) / (unit or 1.0))
    return np.argsort(steps, kind="stable")
