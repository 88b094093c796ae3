"""What the workers ask of a fitted model: its worst rows, and those that matter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from .._core.arrays import Floats, Mask
from .._model.model import Model
from .._spaces import kind_of
from .._validation import as_numbers, take_weights
from .sample import Rows, label_codes

# How steeply a row's importance falls with its score on the right side. A noisy fit
# rests on all rows within the margin, and a consistent one on the very nearest.
_GENTLE, _STEEP = 2.0, 20.0


@dataclass(frozen=True)
class Judge:
    """A model fitted to a sample.

    `units` is each face's score at a margin of 1, and `consistent` has an entry for
    each polyhedron. `counted` marks the classes that have weight. The model's radius
    is measured about one of `centres`.
    """

    model: Model
    units: Floats
    consistent: Mask
    counted: Mask
    centres: Floats

    @classmethod
    def of(cls, estimator: Any, rows: Rows, weight: Floats) -> "Judge":
        """Return the judge for an estimator that has been fitted to `rows`."""
        model, classes = estimator._model(), estimator.classes_
        each = np.arange(len(classes))
        counted = take_weights(None, estimator.class_weight, classes, each) > 0
        status = getattr(estimator, "status_", "undecided")
        consistent = np.broadcast_to(status == "consistent", len(model.polyhedra()))
        units, centres = np.ones(len(model.intercept)), np.empty((0, 0))
        if model.has_margin:
            # Without distances, a score of 1 stands for the margin that was fitted to.
            units = model.margin_scores(1) if model.has_lengths else units / model.gamma
            if kind_of(estimator.kernel).form == "numbers":
                mean = as_numbers(rows.X).T @ (weight / weight.sum())
                centres = np.array([0 * mean, mean])
        units = np.where(units > 0, units, np.inf)
        return cls(model, units, consistent, counted, centres)

    def score(self, X: Any, y: Any, weight: Floats) -> tuple[Floats, Floats]:
        """Return each row's nearness, and each polyhedron's least score and margin.

        Both of those are signed so that a row on the wrong side is negative.
        """
        model, (codes, names) = self.model, label_codes(y)
        labels = np.searchsorted(model.classes, names)[codes]
        counts = (weight > 0) & self.counted[labels]
        nearness = np.full(len(y), -np.inf)
        least = np.full((2, len(self.consistent)), np.inf)
        for span, scores, _ in model.chunks(model.prepare(X)):
            for k, faces in enumerate(model.polyhedra()):
                sign = np.where(labels[span] == model.owners[faces.start], 1, -1)
                score = sign * scores[faces].min(axis=0)
                margin = sign * (scores[faces] / self.units[faces, None]).min(axis=0)
                worst = np.min([score, margin], 1, initial=np.inf, where=counts[span])
                least[:, k] = np.minimum(least[:, k], worst)
                nearness[span] = np.maximum(nearness[span], self._nearness(score, k))
        return np.where(counts, nearness, -np.inf), least

    def distances(self, X: Any, weight: Floats) -> Floats:
        """Return each row's squared distance from each centre; 0 without weight."""
        if not len(self.centres):
            return np.empty((len(weight), 0))
        squared = euclidean_distances(self.centres, as_numbers(X), squared=True)
        return (squared * (weight > 0)).T

    def _nearness(self, score: Floats, polyhedron: int) -> Floats:
        if self.consistent[polyhedron]:
            return _STEEP * (1 - score)
        return -np.logaddexp(0, _GENTLE * score / (self.model.points_per_logit or 1))
