"""What the workers ask of a fitted model: its worst rows, and those that matter."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.metrics import euclidean_distances

from .._core.arrays import Floats, Indices, Labels, Mask, Matrix
from .._fit.estimator import PolyhedralClassifier
from .._model.kernel_model import KernelModel
from .._model.model import Model
from .._rules._classifier import PolyhedralRuleClassifier
from .._spaces import kind_of
from .._validation.labels import take_weights
from .._validation.rows import as_numbers
from .sample import RankedRows, label_codes

Learner: TypeAlias = PolyhedralClassifier | PolyhedralRuleClassifier

# How steeply a row's importance falls with its score on the right side. A noisy fit
# rests on many rows. A consistent one needs only those within its margin, the worst
# first: with more of them, the next fit would take the table for a noisy one.
_GENTLE, _STEEP = 2.0, 20.0


class Audit(NamedTuple):
    """How a model does on some rows. The defaults are for none.

    `error` is the share of the table's weight that it gets wrong. `score` and `margin`
    are each polyhedron's least, and are negative for a row on the wrong side.
    """

    error: float = 0.0
    score: Floats | float = np.inf
    margin: Floats | float = np.inf

    def join(self, other: "Audit") -> "Audit":
        """Return the audit of both sets of rows."""
        return Audit(
            self.error + other.error,
            np.minimum(self.score, other.score),
            np.minimum(self.margin, other.margin),
        )


@dataclass(frozen=True)
class Judge:
    """A model fitted to a sample.

    `units` is each face's score at a margin of 1, and `consistent` has an entry for
    each polyhedron. `shares` turns the weight of a row of each class into its share of
    the table's. The model's radius is measured about one of `centres`.
    """

    model: Model
    units: Floats
    consistent: Mask
    shares: Floats
    centres: Floats

    @classmethod
    def of(cls, estimator: Learner, rows: RankedRows, weight: Floats) -> "Judge":
        """Return the judge for an estimator that has been fitted to `rows`."""
        model, classes = estimator._model(), estimator.classes_
        labels = _positions(classes, rows.y)
        weighted = take_weights(weight, estimator.class_weight, classes, labels)
        totals = np.bincount(labels, weighted / weighted.sum())
        shares = totals / np.maximum(np.bincount(labels, weight), 1e-300)
        status = getattr(estimator, "status_", "undecided")
        consistent = np.broadcast_to(status == "consistent", len(model.polyhedra()))
        units, centres = np.ones(len(model.intercept)), np.empty((0, 0))
        if isinstance(model, KernelModel):
            # Without distances, a score of 1 stands for the margin that was fitted to.
            units = (
                model.margin_scores(1)
                if model.has_lengths
                else units / estimator.gamma_
            )
            if kind_of(estimator.kernel).form == "numbers":
                mean = as_numbers(rows.X).T @ (weight / weight.sum())
                centres = np.array([0 * mean, mean])
        # A face without a normal is at no distance from anything.
        units = np.where(units > 0, units, np.inf)[:, None]
        return cls(model, units, consistent, shares, centres)

    def score(self, X: Matrix, y: Labels, weight: Floats) -> tuple[Floats, Audit]:
        """Return each row's nearness, and the audit of the rows that have weight.

        X is as the model's `prepare` returns it, here and in `distances`.
        """
        model, labels = self.model, _positions(self.model.classes, y)
        share = weight * self.shares[labels]
        nearness, audit = np.full(len(y), -np.inf), Audit()
        for span, scores, _ in model.chunks(X):
            sign = np.where(labels[span] == np.unique(model.owners)[:, None], 1, -1)
            depth = self._depth(scores)
            score, margin = sign * depth, sign * self._depth(scores / self.units)
            wrong = score[0] <= 0 if model.binary else depth.argmax(0) != labels[span]
            least = np.min([score, margin], 2, initial=np.inf, where=share[span] > 0)
            audit = audit.join(Audit(share[span] @ wrong, *least))
            nearness[span] = self._nearness(score)
        return np.where(share > 0, nearness, -np.inf), audit

    def distances(self, X: Matrix, weight: Floats) -> Floats:
        """Return each row's squared distance from each centre; 0 without weight."""
        if not len(self.centres):
            return np.empty((len(weight), 0))
        squared = euclidean_distances(self.centres, X, squared=True)
        return (squared * (weight > 0)).T

    def _depth(self, scores: Floats) -> Floats:
        """Return each polyhedron's least score, for each row."""
        return np.array([scores[faces].min(axis=0) for faces in self.model.polyhedra()])

    def _nearness(self, score: Floats) -> Floats:
        """Return the logarithm of each row's importance to any of the polyhedra."""
        scale = _GENTLE / (self.model.points_per_logit or 1)
        steep = np.where(score < 1, _STEEP * (1 - score), -np.inf)
        gentle = -np.logaddexp(0, scale * score)
        return np.where(self.consistent[:, None], steep, gentle).max(axis=0)


def _positions(classes: Labels, y: Labels) -> Indices:
    codes, labels = label_codes(y)
    return np.searchsorted(classes, np.array(labels))[codes]
