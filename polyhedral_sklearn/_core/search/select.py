"""Candidates, their one held-out loss, and the choice between them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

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

    @cached_property
    def plain_loss(self) -> Floats:
        """The loss as it would be without class weights."""
        return loss(self.sample, self.labels, self.depths, weighted=False)

    @cached_property
    def gives_up_a_class(self) -> bool:
        """Whether it finds under a tenth of some class's held-out rows."""
        labels = self.sample.labels[self.sample.held_out]
        right = _lead(self.sample, self.labels, self.depths) > 0
        return bool((10 * np.bincount(labels, right) < np.bincount(labels)).any())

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


def loss(
    sample: Sample, labels: Sequence[int], depths: Floats, weighted: bool = True
) -> Floats:
    """Return the weighted Brier score of each group of held-out rows.

    Under the squared hinge a row's lead is 2·P(right) − 1. Scaling it changes no prediction, so
    each model is judged at the scale that suits it best.
    """
    brier = (
        np.clip(0.5 - np.outer(_SCALES / 2, _lead(sample, labels, depths)), 0, 1) ** 2
    )
    weight = _weights(sample, weighted)
    best = brier[np.float32(brier @ weight).argmin()]
    return np.bincount(sample.group[sample.held_out], weight * best)


def _lead(sample: Sample, labels: Sequence[int], depths: Floats) -> Floats:
    """Return half of how much deeper each row lies in its class than in any other."""
    is_own = np.equal.outer(labels, sample.labels[sample.held_out])
    if len(labels) == 1:
        return np.where(is_own[0], depths[0], -depths[0])
    own, other = (np.where(s, depths, -np.inf).max(0) for s in (is_own, ~is_own))
    return (own - other) / 2


def _weights(sample: Sample, weighted: bool) -> Floats:
    """Return the held-out rows' weights, raised in rare classes, with a mean of 1.

    Otherwise a model that never predicts a rare class would hardly lose by it.
    """
    labels, weight = sample.labels, sample.weight / sample.weight.max()
    if not weighted:
        weight = (
            weight
            / np.bincount(labels, weight)[labels]
            * np.bincount(sample.problem.labels)[labels]
        )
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
    return min(candidates, key=lambda each: _total(each.loss))


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """Return the simplest candidate that no other clearly beats.

    Under a heavy class weight a few held-out rows decide the loss, and can favour a
    model that gives up a class. That is of no use, so class weights then step aside.
    """
    winner = _simplest({each: each.loss for each in candidates})
    if winner.gives_up_a_class:
        return _simplest({each: each.plain_loss for each in candidates})
    return winner


def _simplest(losses: dict[Candidate, Floats]) -> Candidate:
    ranked = sorted(losses, key=lambda each: (each.size, _total(losses[each])))
    best = [next(same) for _, same in groupby(ranked, key=lambda each: each.size)]
    return next(
        each
        for each in best
        if all(advantage(losses[other], losses[each]) <= CLEARLY for other in best)
    )


def _total(losses: Floats) -> float:
    return round(float(losses.sum()), 3)  # so that rounding errors decide nothing
