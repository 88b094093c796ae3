"""Candidates, their one held-out loss, and the choice between them."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import groupby

import numpy as np

from ..arrays import Floats, Mask
from ..problem import Polyhedron, Runner, Trial
from .parts import Kind, Part
from .refine import are_few
from .sample import Sample

CLEARLY = 1.25  # standard errors by which a model must win, to unseat a simpler kind
SLIGHTLY = 0.5  # and to unseat a wider margin
# At this many observations the bar doubles: among few, an error is itself uncertain.
_FEW = 10
_ACCURATE = 0.025  # the Brier score of a model that errs on a few rows in a hundred
_SCALE_STEPS = range(-6, 10, 3)  # powers of √2; the best one's neighbours are tried too


class Candidate:
    """A model at one margin: a polyhedron around each of `labels`."""

    def __init__(self, sample: Sample, parts: Sequence[Part], run: Runner) -> None:
        self.sample, self.parts, self._run = sample, parts, run
        self.labels = [label for part in parts for label in part.labels]
        self.gamma, self.kind = parts[0].gamma, parts[0].kind
        self.n_faces = parts[0].n_faces
        depths = np.concatenate([part.depths(sample) for part in parts], axis=1)
        self.depths = sample.unseen(depths)
        self.loss = loss(sample, self.labels, self.depths)
        self.total = round(float(self.loss.sum()), 3)  # rounding errors decide nothing
        inside = np.equal.outer(self.labels, sample.labels)
        self.wrong: Mask = (depths[0] > 0) != inside
        self.nearly_fits = all(map(are_few, self.wrong, inside))
        weight = np.bincount(sample.observation[sample.held_out], sample.held_weight)
        guess = weight * (1 - 1 / max(len(self.labels), 2)) / 2
        self.has_learnt = advantage(self.loss, guess) > CLEARLY
        self.is_accurate = self.total < _ACCURATE * weight.sum()

    @property
    def complexity(self) -> tuple[Kind, int]:
        """What orders candidates, from the simplest."""
        return self.kind, self.n_faces

    @property
    def trial(self) -> Trial:
        label = self.labels[0] if len(self.labels) == 1 else None
        mean = float(self.loss.sum()) / max(len(self.sample.held_out), 1)
        return Trial(label, self.n_faces, self.gamma, mean)

    @cached_property
    def polyhedra(self) -> list[Polyhedron]:
        """The model, trained on the held-out rows too."""
        tasks = [(part, self.sample) for part in self.parts]
        found = self._run(type(self.parts[0]).finish, tasks)
        return [polyhedron for own in found for polyhedron in own]

    def beats(self, other: "Candidate", errors: float = CLEARLY) -> bool:
        """Return whether its loss is the lower by so many standard errors."""
        bar = errors * (1 + _FEW / max(len(self.loss), 1))
        return advantage(self.loss, other.loss) > bar


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """Return the simplest kind that no other clearly beats, at its best margin."""
    ranked = sorted(candidates, key=lambda each: (each.complexity, each.total))
    kinds = [list(own) for _, own in groupby(ranked, key=lambda each: each.complexity)]
    # The least loss of all is never beaten, so there is such a kind.
    own = next(own for own in kinds if not any(k[0].beats(own[0]) for k in kinds))
    level = [each for each in own if not own[0].beats(each, SLIGHTLY)]
    return max(level, key=lambda each: min(each.gamma, 1))


def advantage(own: Floats, other: Floats) -> float:
    """Return by how many standard errors the losses `own` are under `other`.

    The error includes half a row's worth, so that tiny gains never count as clear.
    """
    gain = other - own
    return round(float(gain.sum() / np.sqrt(gain @ gain + 0.25)), 4)


def loss(sample: Sample, labels: Sequence[int], depths: Floats) -> Floats:
    """Return the weighted Brier score of each held-out observation of these classes.

    The chances are the softmax of the depths. Scaling those changes no prediction, so
    each model is judged at the scale that suits it best.
    """
    is_own = np.equal.outer(labels, sample.labels[sample.held_out])
    if len(labels) == 1:
        is_own, depths = np.vstack([is_own, ~is_own]), np.vstack([depths, -depths])
    # This floor and that of the exponent keep float32 from overflow and subnormals.
    behind = np.maximum(depths - depths.max(axis=0), -1e9).astype(np.float32)

    weight = sample.held_weight * is_own.any(axis=0)

    @cache
    def brier(step: int) -> Floats:
        odds = np.exp(np.maximum(2 ** (step / 2) * behind, -20))
        return np.square(odds / odds.sum(axis=0) - is_own).sum(axis=0) / 2

    def best_of(steps: Iterable[int]) -> int:
        return min(steps, key=lambda step: np.float32(brier(step) @ weight))

    rough = best_of(_SCALE_STEPS)
    best = brier(best_of([rough - 1, rough, rough + 1]))
    return np.bincount(sample.observation[sample.held_out], weight * best)
