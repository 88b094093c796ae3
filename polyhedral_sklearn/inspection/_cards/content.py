"""What a card says, before it is laid out as text or as plain data."""

from collections.abc import Iterable
from functools import cached_property
from math import inf

import numpy as np
from numpy.typing import ArrayLike
from sklearn.calibration import CalibratedClassifierCV

from ..._model.term import Term
from ..._table import TableLike
from ..._unwrap import Parts, take_apart
from .._inputs import column_names
from .outcomes import Outcomes
from .points import exact_faces, points_card, reachable_totals, total_at_zero
from .risk import depths, never_failed, probabilities, training_depths, unmoved_decision
from .rounding import write_rules
from .wording import Wording

Risks = list[tuple[int, list[float]]]  # totals, and the classes' probabilities there


class CardContent:
    """A model's faces in words, its cut-off, its points, and its record on X and y.

    Attributes
    ----------
    points : PointsCard or None
        None unless the card is a table of points.
    cut_off_score, cut_off : float or None, list of float or None
        With two classes, the classifier's decision and the probabilities on a face.
    weighting : str or None
        What changed the classes' shares in the rows that the probabilities describe.
    score_scale : dict or None
        The classifier's parameter of that name.
    seen_depths : ndarray
        The depths of the rows of X, or else of the outermost training rows, if known.
    never_failed : ndarray of bool
        Of several faces, those that no row of X fails.
    outcomes : Outcomes or None
        None unless `y` was given.
    """

    def __init__(
        self,
        estimator: object,
        feature_names: Iterable[str] | None,
        X: TableLike,
        y: ArrayLike | None,
    ) -> None:
        parts = take_apart(estimator)
        self.model = model = parts.read()
        self.labels = model.classes.tolist()
        self.names = column_names(model, feature_names)
        self.weighting = _weighting(parts)
        self.score_scale = parts.classifier.get_params().get("score_scale")
        self.has_rows = X is not None
        self.seen_depths = training_depths(model) if X is None else depths(model, X)
        self.never_failed = never_failed(model, X)
        self.points = points_card(model)
        faces = (
            exact_faces(model) if self.points else write_rules(model, X).inequalities
        )
        self.wording = Wording(model, faces, self.names)
        terms = model.used_terms()
        if self.points:
            terms += [term for lines in self.points.lines for term, _ in lines]
        self.outcomes = None if y is None else Outcomes(model, terms, X, y)

        self.cut_off_score: float | None = None
        self.cut_off: list[float] | None = None
        if model.binary and abs(model.level or 0) < inf:
            # Adding 0.0 clears the sign of -0.0.
            self.cut_off_score = unmoved_decision(model, np.zeros(1)).item() + 0.0
            if (chances := probabilities(model, np.zeros(1))) is not None:
                self.cut_off = chances[0].tolist()

    @cached_property
    def risks(self) -> Risks:
        """The totals that a row can reach, each with the classes' probabilities."""
        if not (self.points and self.cut_off):
            return []
        totals = reachable_totals(self.model, self.points)
        depth = np.subtract(totals, total_at_zero(self.model))
        chances = probabilities(self.model, depth)
        assert chances is not None
        return list(zip(totals, chances.tolist(), strict=True))

    def term_order(self, face: int) -> list[int]:
        """Return a face's terms as printed, and then any that rounding has left out."""
        places = *self.wording.faces[face].places, *self.model.coef[face].nonzero()[0]
        return list(dict.fromkeys(map(int, places)))

    def line(self, face: int, term: Term) -> dict[str, str | int]:
        """Return a term's words, any rows behind it, and those of the face's class."""
        line: dict[str, str | int] = {"text": self.wording.alone(term)}
        if self.outcomes:
            _, labels = self.outcomes.behind(term)
            line["n_rows"] = len(labels)
            line["n_inside"] = int(np.sum(labels == self.model.owners[face]))
        return line


def _weighting(parts: Parts) -> str | None:
    """Return what changed the classes' shares, unless a calibration has undone it."""
    calibrated = any(isinstance(x, CalibratedClassifierCV) for x in parts.wrappers)
    if calibrated or parts.model.link is None:
        return None
    class_weight = parts.classifier.get_params().get("class_weight")
    if class_weight == "balanced":
        return "weighted as if the classes were equally common"
    weights = {(class_weight or {}).get(x, 1) for x in parts.inner.classes.tolist()}
    if len(weights) > 1:
        return "weighted by class_weight"
    return "resampled by the pipeline" if parts.resampled else None
