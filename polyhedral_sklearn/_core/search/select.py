"""Candidates, their one held-out loss, and the choice between them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arrays import Floats, Mask
from ..problem import Polyhedron
from .parts import Part
from .refine import FEW_ROWS, are_few
from .sample import Sample

CLEARLY = 1.5  # standard errors by which a model must win, to unseat a simpler one
_SCALES = 2 ** np.arange(-4, 4.1, 0.5)


class Candidate:
    """A model at one margin: a polyhedron around each of `labels`, as held-out copies."""

    def __init__(self, sample: Sample, parts: Sequence[Part]) -> None:
        self.sample, self.parts = sample, parts
        self.labels = [label for part in parts for label in part.labels]
        self.gamma, self.size = parts[0].gamma, parts[0].size
        depths = np.concatenate([part.depths(sample) for part in parts], axis=1)
        self.depths = sample.unseen(depths)
        self.loss = loss(sample, self.labels, self.depths)
        inside = np.equal.outer(self.labels, sample.labels)
        self.wrong: Mask = (depths[0] > 0) != inside

    @cached_property
    def polyhedra(self) -> list[Polyhedron]:
        """The model, trained on the held-out rows too."""
        return [each for part in self.parts for each in part.finish(self.sample)]

    @property
    def nearly_fits(self) -> bool:
        """Whether the first copy has few errors around every class."""
        inside = np.equal.outer(self.labels, self.sample.labels)
        return all(map(are_few, self.wrong, inside))

    @property
    def is_accurate(self) -> bool:
        """Whether the held-out loss is under a tenth of a guess's."""
        return bool(self.loss.sum() < 0.025 * len(self.sample.held_out))

    @property
    def has_learnt(self) -> bool:
        """Whether it clearly beats a model that gives every row a depth of zero."""
        guess = loss(self.sample, self.labels, 0 * self.depths)
        return advantage(self.loss, guess) > CLEARLY


def loss(sample: Sample, labels: Sequence[int], depths: Floats) -> Floats:
    """Return the weighted Brier score of each group of held-out rows.

    A row's lead is half of how much deeper it lies in its own class than in any other.
    Under the squared hinge that is 2·P(right) − 1. Scaling it changes no prediction, so
    each model is judged at the scale that suits it best.
    """
    is_own = np.equal.outer(labels, sample.labels[sample.held_out])
    if len(labels) == 1:
        lead = np.where(is_own[0], depths[0], -depths[0])
    else:
        own, other = (np.where(s, depths, -np.inf).max(0) for s in (is_own, ~is_own))
        lead = (own - other) / 2
    brier = np.clip(0.5 - np.outer(_SCALES / 2, lead), 0, 1) ** 2
    weight = _weights(sample)
    best = brier[np.float32(brier @ weight).argmin()]
    return np.bincount(sample.group[sample.held_out], weight * best)


def _weights(sample: Sample) -> Floats:
    """Return the held-out rows' weights, raised in rare classes, with a mean of 1.

    Otherwise a model that never predicts a rare class would hardly lose by it.
    """
    labels, weight = sample.labels, sample.weight / sample.weight.max()
    total, rows = np.bincount(labels, weight), np.bincount(sample.problem.labels)
    share = np.maximum(total / total.sum(), rows / rows.sum())
    weight = (weight / (share + FEW_ROWS / len(labels))[labels])[sample.held_out]
    return weight / (weight.mean() if weight.any() else 1)


def advantage(own: Floats, other: Floats) -> float:
    """Return by how many standard errors the losses `own` are under `other`.

    The error includes half a row's worth, so that tiny gains never count as clear.
    """
    gain = other - own
    return round(float(gain.sum() / np.sqrt(gain @ gain + 0.25)), 4)


def least_loss(candidates: Sequence[Candidate]) -> Candidate:
    """Return the best of the candidates, or the first of equals."""
    return min(candidates, key=lambda each: round(float(each.loss.sum()), 3))


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """Return the simplest candidate that no other clearly beats."""
    sizes = sorted({each.size for each in candidates})
    best = [least_loss([c for c in candidates if c.size == size]) for size in sizes]
    return next(
        each
        for each in best
        if all(advantage(other.loss, each.loss) <= CLEARLY for other in best)
    )
