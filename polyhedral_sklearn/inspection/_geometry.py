"""Which faces make up a class's polyhedron, and their measures in feature space."""

from typing import Any

import numpy as np

from .._base import FaceClassifier
from .._core.arrays import Floats, Indices
from .._spaces import restored
from .._spaces.kernel import combination_lengths

NEVER = -1e30  # the score of a class that had no weight in the fit


def faces_of(classifier: FaceClassifier, inside_class: Any) -> Indices:
    """Return the faces around `inside_class`; ``None`` is the only class inside."""
    owners = classifier.face_class_.tolist()
    choices = list(dict.fromkeys(owners))
    if inside_class is None and len(choices) == 1:
        return np.arange(len(owners))
    if np.ndim(inside_class) or inside_class not in choices:
        raise ValueError(
            f"inside_class must name a class that has a polyhedron, one of {choices}. "
            f"Got {inside_class!r}."
        )
    return np.flatnonzero([owner == inside_class for owner in owners])


def why_no_lengths(classifier: Any) -> str | None:
    """Return the reason why `face_lengths` has no answer, if there is one."""
    kernel = restored(classifier._kernel)
    if kernel.definite:
        return None
    # A named kernel may be definite on the training rows and not on new ones.
    if kernel.form == "numbers" or not classifier._training["definite"]:
        return "the kernel is not positive semi-definite, so it defines no distance"
    return None


def face_lengths(classifier: Any) -> Floats:
    """Return the length of each face's normal in feature space, rounded up."""
    if hasattr(classifier, "coef_"):
        return lengths(classifier.coef_)
    if hasattr(classifier, "_face_lengths"):
        return classifier._face_lengths
    if not classifier.dual_coef_.size:
        return np.zeros(len(classifier.dual_coef_))
    support = restored(classifier._kernel).gram(classifier.support_vectors_)
    return combination_lengths(support, classifier.dual_coef_)


def has_margin(classifier: FaceClassifier) -> bool:
    """Return whether the classifier was fitted to a margin, `gamma`."""
    return hasattr(classifier, "radius_")


def margin_scores(classifier: Any, margin: float) -> Floats:
    """Return each face's score at a distance `margin`, in the units of `gamma`.

    Short rules have no `gamma`, and their margin is a score as it stands.
    """
    if not has_margin(classifier):
        return np.full(len(classifier.intercept_), margin)
    return margin * classifier.radius_ * face_lengths(classifier)


def lengths(vectors: Floats) -> Floats:
    """Return Euclidean lengths along the last axis, without squares to overflow."""
    return np.hypot.reduce(np.abs(vectors), axis=-1)
