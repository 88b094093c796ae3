"""Taking a pipeline apart, and folding its scalers into one affine map."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from .._base import PolyhedralClassifier
from .._core.arrays import Floats


class Scaling(NamedTuple):
    """The map ``x * scale + shift``, column by column."""

    scale: Floats
    shift: Floats

    def then(self, later: "Scaling") -> "Scaling":
        """Return this map followed by `later`."""
        return Scaling(self.scale * later.scale, self.shift * later.scale + later.shift)


class Parts(NamedTuple):
    """The transformers of a model, in order, and the classifier that follows them."""

    steps: list[Any]
    classifier: PolyhedralClassifier

    def transform(self, X: Any) -> Any:
        """Return the rows as the classifier sees them, leaving X as it is."""
        for step in self.steps:
            X = step.transform(X if getattr(step, "copy", True) else deepcopy(X))
        return X

    def feature_names(self) -> list[str] | None:
        """Return the names of the columns that the model was fitted on, if any."""
        first = self.steps[0] if self.steps else self.classifier
        names = getattr(first, "feature_names_in_", None)
        return None if names is None else list(names)

    def scalings(self) -> list[Scaling]:
        """Return the maps from the user's units to each step's input, and the last."""
        size = self.classifier.n_features_in_
        maps = [Scaling(np.ones(size), np.zeros(size))]
        for scaling in [_scaling(step) for step in self.steps]:
            maps.append(maps[-1].then(scaling))
        return maps

    def linear_faces(self) -> tuple[Floats, Floats]:
        """Return the faces' normals and intercepts in the user's units."""
        if not hasattr(self.classifier, "coef_"):
            raise ValueError(
                "Only a model with kernel='linear' has flat faces in the units of X. "
                f"This one was fitted with kernel={self.classifier._kernel['name']!r}."
            )
        scale, shift = self.scalings()[-1]
        coef = self.classifier.coef_
        return coef * scale, self.classifier.intercept_ + coef @ shift


def take_apart(model: Any) -> Parts:
    """Return the parts of a fitted classifier, or of a pipeline that ends in one."""
    *steps, last = list(_leaves(model)) or [model]
    if not isinstance(last, PolyhedralClassifier):
        raise ValueError(
            "model must be a polyhedral classifier or a Pipeline that ends in one. "
            f"Got {type(last).__name__}."
            + (" Pass its best_estimator_." if hasattr(last, "best_estimator_") else "")
        )
    check_is_fitted(last)
    return Parts(steps, last)


def _leaves(model: Any) -> Iterator[Any]:
    if isinstance(model, FrozenEstimator):
        yield from _leaves(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _leaves(step)
    elif not (model is None or (isinstance(model, str) and model == "passthrough")):
        yield model


def _scaling(step: Any) -> Scaling:
    # By exact type, since a subclass may transform in any way.
    kind = type(step)
    if kind not in (StandardScaler, RobustScaler, MaxAbsScaler, MinMaxScaler):
        raise _unfoldable(
            kind.__name__,
            "only StandardScaler, RobustScaler, MaxAbsScaler and MinMaxScaler can",
        )
    if getattr(step, "clip", False):
        raise _unfoldable(f"{kind.__name__}(clip=True)", "clipping is not affine")
    check_is_fitted(step)
    if kind is MinMaxScaler:
        return Scaling(step.scale_.astype(np.float64), step.min_.astype(np.float64))
    centre, unit = np.zeros(step.n_features_in_), np.ones(step.n_features_in_)
    if getattr(step, "with_mean", False):
        centre += step.mean_
    if getattr(step, "with_centering", False):
        centre += step.center_
    if step.scale_ is not None:
        unit *= step.scale_
    return Scaling(1 / unit, -centre / unit)


def _unfoldable(name: str, reason: str) -> ValueError:
    return ValueError(
        f"The step {name} cannot be folded into the faces: {reason}. To work in the "
        "units of its output, pass only the later steps, such as model[-1]."
    )
