"""Every choice between models, made on the weighted loss of held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..problem import Problem
from ..thresholds import CLEARLY
from .sample import Sample

_SCALES = 2 ** np.arange(-4, 2.1, 0.5)


class Candidate(NamedTuple):
    """A polyhedron's held-out depths: each as if that row had not been seen.

    `faces` are in the sample's frame, or ``None`` for the single face. That
    one `is_useless` if it gives every row to the same class.
    """

    depth: Floats
    faces: Floats | None = None
    is_useless: bool = False


def loss(sample: Sample, problem: Problem, depth: Floats) -> Floats:
    """Return each held-out row's Brier score, plus a half for an error.

    Under the squared hinge, depth is 2·P(inside) − 1. Scaling it changes no prediction,
    so each model is judged at the scale that suits it best. That score alone would
    prefer a better calibrated model that errs more, and the error alone is too noisy.
    """
    lead = problem.sign[sample.rows[sample.held_out]] * depth
    brier = np.clip(0.5 - np.outer(_SCALES / 2, lead), 0, 1) ** 2
    weight = sample.weight[sample.held_out]
    best = np.float32(brier @ (weight / weight.max())).argmin()
    return brier[best] + 0.5 * (lead <= 0)


def joint_loss(
    sample: Sample, depths: Sequence[Floats], classes: Sequence[int] = ()
) -> Floats:
    """Return each held-out row's loss, among all classes or else among `classes`.

    The deepest class wins, so what is best for each class alone need not be best for
    all: a polyhedron is more confident than a single face. Scaling every depth alike
    changes no prediction, and so must not change this loss: it is the error alone.
    """
    labels = sample.problem.labels[sample.rows[sample.held_out]]
    own = np.array(classes or range(len(depths)))
    return 1.0 * (own[np.argmax(depths, axis=0)] != labels) * np.isin(labels, own)


def beats(sample: Sample, own: Floats, other: Floats, sigmas: float = CLEARLY) -> bool:
    """Return whether the losses `own` are under `other` by `sigmas` standard errors."""
    weight = sample.weight[sample.held_out]
    return _significant(weight / weight.max() * (other - own), sigmas)


def _significant(gain: Floats, sigmas: float) -> bool:
    return bool(gain.sum() > sigmas * np.sqrt(gain @ gain) + 1e-9)


def choose(
    sample: Sample, problem: Problem, simpler: Candidate, richer: Candidate
) -> Candidate:
    """Return the simpler candidate, unless the richer one is clearly better.

    Under a heavy class weight a few held-out rows decide the loss, and can favour a
    face that gives every row to that class. Such a face is of no use, so it also yields
    to a candidate that tells the classes apart, weights aside.
    """
    old, new = (loss(sample, problem, each.depth) for each in (simpler, richer))
    wins = beats(sample, new, old) or (
        simpler.is_useless and _significant(old - new, 2 * CLEARLY)
    )
    return richer if wins else simpler


def choose_team(
    sample: Sample, teams: Sequence[Sequence[Candidate]]
) -> Sequence[Candidate]:
    """Return the first team, of a candidate for each class, unless another beats it."""
    losses = [joint_loss(sample, [each.depth for each in team]) for team in teams]
    best = int(np.argmin(np.array(losses) @ sample.weight[sample.held_out]))
    return teams[best if beats(sample, losses[best], losses[0]) else 0]
