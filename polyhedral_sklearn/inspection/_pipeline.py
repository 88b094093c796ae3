"""Taking a model apart, and folding its linear steps into the faces."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._base import FaceClassifier
from .._core.arrays import Floats
from ._columns import Column, trace, unfoldable
from ._wrappers import WRAPPERS, Boundary, fold, layers


@dataclass
class Parts:
    """The transformers of a model, in order, and the classifier that follows them.

    The classifier's faces have been moved to where the outermost wrapper decides.
    """

    steps: list[Any]
    classifier: Any  # a FaceClassifier
    boundary: Boundary
    wrapped: bool

    def transform(self, X: Any) -> Any:
        """Return the rows as the classifier sees them, leaving X as it is."""
        for step in self.steps:
            X = step.transform(deepcopy(X) if _works_in_place(step) else X)
        return X

    def n_features(self) -> int:
        """Return how many columns the model takes."""
        return self._first().n_features_in_

    def feature_names(self) -> list[str] | None:
        """Return the names of the columns that the model was fitted on, if any."""
        names = getattr(self._first(), "feature_names_in_", None)
        return None if names is None else list(names)

    def _first(self) -> Any:
        fitted = (step for step in self.steps if hasattr(step, "n_features_in_"))
        return next(fitted, self.classifier)

    @cached_property
    def columns(self) -> list[Column]:
        """Return the classifier's columns as expressions of the table's."""
        columns = [Column(source) for source in range(self.n_features())]
        for step in self.steps:
            columns = trace(step, columns)
        return columns

    def affine_map(self) -> tuple[Any, Floats]:
        """Return `matrix` and `shift`: a full row x becomes ``matrix @ x + shift``."""
        columns = self.columns
        if encoder := next((c.encoder for c in columns if c.encoder), None):
            raise unfoldable(encoder, "it is not linear in the columns of X")
        # What is still encoded is constant on rows with no missing value.
        slopes = [0.0 if c.encoding else c.scale for c in columns]
        places = range(len(columns)), [c.source for c in columns]
        matrix = sparse.csr_array((slopes, places), (len(columns), self.n_features()))
        return matrix, np.array([c.usual() for c in columns])

    def flat_coef(self) -> Floats:
        """Return the faces' normals over the classifier's own columns."""
        if not hasattr(self.classifier, "coef_"):
            raise ValueError(
                "Only a model with kernel='linear' has flat faces in the units of X. "
                f"This one was fitted with kernel={self.classifier._kernel['name']!r}."
            )
        return self.classifier.coef_

    def linear_faces(self) -> tuple[Floats, Floats]:
        """Return normals and intercepts over the table's columns, for full rows."""
        coef = self.flat_coef()
        matrix, shift = self.affine_map()
        return coef @ matrix, self.classifier.intercept_ + coef @ shift


def take_apart(model: Any) -> Parts:
    """Return the parts of a fitted classifier, in any pipelines and wrappers."""
    *outer, last = list(layers(model)) or [model]
    if not isinstance(last, FaceClassifier):
        raise ValueError(
            "model must be a polyhedral classifier, or a pipeline, search, calibration "
            f"or threshold around one. Got {type(last).__name__}."
        )
    check_is_fitted(last)
    wrappers = [layer for layer in outer if isinstance(layer, WRAPPERS)]
    steps = [layer for layer in outer if not isinstance(layer, WRAPPERS)]
    return Parts(steps, *fold(wrappers, last), bool(wrappers))


def _works_in_place(step: Any) -> bool:
    params = step.get_params() if hasattr(step, "get_params") else {}
    return any(key.split("__")[-1] == "copy" and not params[key] for key in params)
