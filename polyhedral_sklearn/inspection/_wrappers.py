"""Finding the classifier in a model, and moving its faces to where the model decides.

Calibration and thresholds turn the depth of a row in the polyhedron into a class. Where
the class changes is found by asking the wrappers themselves, so that none of their
formulas or defaults is repeated here.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base import FaceClassifier
from .._core.arrays import EPS, Floats

WRAPPERS = (
    CalibratedClassifierCV,
    FixedThresholdClassifier,
    TunedThresholdClassifierCV,
)
_DEEPEST = 1e100  # beyond any real score, and far from overflowing in a calibrator
_PROBES = 256  # depths tried at once, so that eight rounds tell all floats apart
_FLAT = 16 * EPS  # depths this near zero all have a probability of one half


class Boundary(NamedTuple):
    """The depth at which the class changes, and whether a row at it is inside."""

    level: float
    closed: bool


def layers(model: Any) -> Iterator[Any]:
    """Yield what a row meets in `predict`: transformers, wrappers and a classifier."""
    if isinstance(model, FrozenEstimator):
        yield from layers(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from layers(step)
    elif isinstance(model, WRAPPERS):
        yield model
        yield from layers(_wrapped(model))
    elif hasattr(model, "refit") and hasattr(model, "estimator"):
        yield from layers(_best(model))
    elif not (model in (None, "passthrough") or hasattr(model, "fit_resample")):
        yield model


def _best(search: Any) -> Any:
    check_is_fitted(search)
    if not hasattr(search, "best_estimator_"):
        raise ValueError(
            f"This {type(search).__name__} holds no best_estimator_. Fit it with "
            "refit=True."
        )
    return search.best_estimator_


def _wrapped(wrapper: Any) -> Any:
    if isinstance(wrapper, FixedThresholdClassifier):  # it needs no fit of its own
        return getattr(wrapper, "estimator_", wrapper.estimator)
    check_is_fitted(wrapper)
    if isinstance(wrapper, TunedThresholdClassifierCV):
        return wrapper.estimator_
    if (count := len(wrapper.calibrated_classifiers_)) > 1:
        raise ValueError(
            f"This CalibratedClassifierCV averages {count} models, so it is not one "
            "polyhedron. Fit it with ensemble=False."
        )
    return wrapper.calibrated_classifiers_[0].estimator


def fold(
    wrappers: list[Any], classifier: FaceClassifier
) -> tuple[FaceClassifier, Boundary]:
    """Return a classifier that predicts as the first of `wrappers` does."""
    if not wrappers:
        return classifier, Boundary(0.0, _inside_index(classifier) == 0)
    labels = wrappers[0].classes_
    if len(labels) != len(classifier.classes_):
        raise ValueError(
            f"{type(wrappers[0]).__name__} was fitted on {len(labels)} classes, but "
            f"the classifier in it on {len(classifier.classes_)}."
        )
    if len(labels) > 2:
        gain, shift = _calibration(wrappers, classifier)
        return _moved(classifier, labels, gain, shift), Boundary(0.0, False)
    boundary = _boundary(wrappers, classifier)
    ones, level = np.ones(len(classifier.intercept_)), boundary.level
    if np.isinf(level):
        return _moved(classifier, labels, 0 * ones, -np.sign(level) * ones), boundary
    return _moved(classifier, labels, ones, -level * ones), boundary


def _inside_index(classifier: FaceClassifier) -> int:
    return classifier.classes_.tolist().index(classifier.face_class_.tolist()[0])


def _moved(
    classifier: FaceClassifier, labels: Any, gain: Floats, shift: Floats
) -> FaceClassifier:
    """Return a copy with these labels, whose face scores are ``gain * old + shift``."""
    owners = labels[np.searchsorted(classifier.classes_, classifier.face_class_)]
    moved = _with(classifier, classes_=labels, face_class_=owners)
    moved.intercept_ = gain * classifier.intercept_ + shift
    if len(labels) == 2:
        moved.inside_class_ = owners[0]
    for name in {"coef_", "dual_coef_", "_face_lengths"} & vars(classifier).keys():
        setattr(moved, name, (getattr(classifier, name).T * gain).T)
    return moved


def _with(original: Any, **attributes: Any) -> Any:
    changed = copy(original)
    vars(changed).update(attributes)
    return changed


def _calibration(
    wrappers: list[Any], classifier: FaceClassifier
) -> tuple[Floats, Floats]:
    """Return for each face the gain and shift that give its class's log-odds."""
    first, size = wrappers[0], len(classifier.intercept_)
    method = getattr(first, "method", None) if len(wrappers) == 1 else None
    if method == "temperature":  # one factor for all classes keeps their order
        return np.ones(size), np.zeros(size)
    if method == "sigmoid":
        curves = first.calibrated_classifiers_[0].calibrators
        gain, shift = -np.array([(curve.a_, curve.b_) for curve in curves]).T
        if (gain > 0).all():
            owners = np.searchsorted(classifier.classes_, classifier.face_class_)
            return gain[owners], shift[owners]
    raise ValueError(
        f"This {type(first).__name__} cannot be folded into the faces. With three or "
        "more classes only one calibration can, with method='temperature', or with "
        "method='sigmoid' if every class grows likelier with its depth."
    )


def _boundary(wrappers: list[Any], classifier: FaceClassifier) -> Boundary:
    gauge, inside = _gauge(wrappers, classifier), _inside_index(classifier)
    label = gauge.classes_[inside]
    far_out, deep_in = gauge.predict(np.array([[-_DEEPEST], [_DEEPEST]])) == label
    if far_out == deep_in:
        return Boundary(-np.inf if deep_in else np.inf, False)
    if far_out:
        raise ValueError(
            "CalibratedClassifierCV cannot be folded into the faces: it has reversed "
            "the classifier, whose scores were worse than chance on its rows."
        )
    closed = bool(_wins_ties(gauge) == label)
    level = _last_out_and_first_in(gauge, label)[int(closed)]
    return Boundary(float(level) if abs(level) > _FLAT else 0.0, closed)


def _gauge(wrappers: list[Any], classifier: FaceClassifier) -> Any:
    """Return the wrappers around a classifier whose one column is a row's depth."""
    gauge = _with(
        classifier,
        coef_=np.ones((1, 1)),
        intercept_=np.zeros(1),
        face_class_=classifier.face_class_[:1],
        n_faces_=1,
        n_features_in_=1,
        _kernel={"name": "linear", "params": {}},
    )
    vars(gauge).pop("feature_names_in_", None)
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, CalibratedClassifierCV):
            pair = _with(wrapper.calibrated_classifiers_[0], estimator=gauge)
            gauge = _with(wrapper, calibrated_classifiers_=[pair])
        else:
            gauge = _with(wrapper, estimator=gauge, estimator_=gauge)
    return gauge


def _wins_ties(gauge: Any) -> Any:
    """Return the first class, or for a threshold the class that reaches it."""
    if isinstance(gauge, CalibratedClassifierCV):
        return gauge.classes_[0]
    lowest = _with(gauge, threshold=-np.inf, best_threshold_=-np.inf)
    return lowest.predict(np.zeros((1, 1)))[0]


def _last_out_and_first_in(gauge: Any, label: Any) -> Floats:
    """Return the two neighbouring floats between which the class turns to `label`."""

    def depths(ranks: list[int]) -> Floats:  # positive floats sort as their bits do
        signed = np.array(ranks, np.int64)
        return np.copysign(np.abs(signed).view(np.float64), signed)

    high = int(np.float64(_DEEPEST).view(np.int64))
    low = -high
    while high - low > 1:
        ranks = [low + (high - low) * i // _PROBES for i in range(_PROBES + 1)]
        first = np.argmax(gauge.predict(depths(ranks)[:, None]) == label)
        low, high = ranks[first - 1], ranks[first]
    return depths([low, high])
