"""Finding the classifier in a model, and moving its faces to where the model decides.

Calibration and thresholds turn the depth of a row in the polyhedron into a class. Where
the class changes is found by asking the wrappers themselves, so that none of their
formulas or defaults is repeated here.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base import FaceClassifier
from .._core.arrays import EPS, Floats, Label, Labels
from .._model.model import Link, Model
from .scaling import FARTHEST, turning_point

WRAPPERS = (
    CalibratedClassifierCV,
    FixedThresholdClassifier,
    TunedThresholdClassifierCV,
)
_NEAR_ZERO = 16 * EPS  # depths this near zero all have a probability of one half

AnyModel = TypeVar("AnyModel", bound=Model)


class _DepthClassifier(ClassifierMixin, BaseEstimator):
    """Stands in for a two-class model inside its wrappers. Its one column is depth."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def classes_(self) -> Labels:
        return self.model.classes

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Floats, y: ArrayLike) -> "_DepthClassifier":
        return self

    def decision_function(self, X: Floats) -> Floats:
        return X[:, 0] if self.model.inside else -X[:, 0]

    @available_if(lambda self: self.model.link is not None)
    def predict_proba(self, X: Floats) -> Floats:
        assert self.model.link is not None
        return self.model.link.probabilities(self.decision_function(X))


def layers(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield the steps, samplers, searches, wrappers and classifier, outermost first."""
    if isinstance(model, FrozenEstimator):
        yield from layers(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from layers(step)
    elif isinstance(model, WRAPPERS):
        yield model
        yield from layers(_wrapped(model))
    elif is_search(model):
        yield model
        yield from layers(_best(model))
    elif model not in (None, "passthrough"):
        yield model


def is_search(layer: object) -> bool:
    """Return whether a layer tunes an estimator, as `GridSearchCV` does."""
    tunes = hasattr(layer, "refit") and hasattr(layer, "estimator")
    return tunes and not isinstance(layer, WRAPPERS)


def is_sampler(layer: object) -> bool:
    """Return whether a layer is one of imbalanced-learn's, which `predict` skips."""
    return hasattr(layer, "fit_resample")


def transformers(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the layers that change a row on its way through `predict`."""
    return [
        layer
        for layer in layers(model)
        if not isinstance(layer, (*WRAPPERS, FaceClassifier))
        and not (is_search(layer) or is_sampler(layer))
    ]


def _best(search: BaseEstimator) -> BaseEstimator:
    check_is_fitted(search)
    if not hasattr(search, "best_estimator_"):
        raise ValueError(
            f"This {type(search).__name__} holds no best_estimator_. Fit it with "
            "refit=True."
        )
    return search.best_estimator_


def _wrapped(wrapper: BaseEstimator) -> BaseEstimator:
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


def fold_wrappers(wrappers: list[BaseEstimator], model: AnyModel) -> AnyModel:
    """Return the model that predicts as the first of `wrappers` does."""
    if not wrappers:
        return model
    outer = relabelled(wrappers, model)
    if not model.binary:
        gain, shift = _log_odds(wrappers, outer)
        return outer.moved(gain, shift, level=0.0)
    level, closed = _boundary(wrappers, model)
    model = replace(outer, level=level, closed=closed)
    if np.isinf(level):
        return model.moved(0.0, -np.sign(level))
    return model.moved(shift=-level)


def relabelled(wrappers: list[BaseEstimator], model: AnyModel) -> AnyModel:
    """Return the model with the wrappers' labels and probabilities, but unmoved."""
    labels = wrappers[0].classes_ if wrappers else model.classes
    if len(labels) != len(model.classes):
        raise ValueError(
            f"{type(wrappers[0]).__name__} was fitted on {len(labels)} classes, but "
            f"the classifier in it on {len(model.classes)}."
        )
    calibrations = [w for w in wrappers if isinstance(w, CalibratedClassifierCV)]
    link = model.link
    if calibrations:  # one around another is given probabilities, and not the decision
        link = _link(calibrations[0]) if len(calibrations) == 1 else None
    return replace(model, classes=labels, link=link)


def _link(calibration: CalibratedClassifierCV) -> Link:
    fitted = calibration.calibrated_classifiers_[0]
    each = fitted.calibrators
    if fitted.method == "temperature":
        return Link("temperature", {"beta": float(each[0].beta_)})
    if fitted.method == "sigmoid":
        return Link("sigmoid", {"curves": [(c.a_, c.b_) for c in each]})
    curves = [(c.X_thresholds_, c.y_thresholds_) for c in each]
    return Link("isotonic", {"curves": curves})


def _with(original: BaseEstimator, **attributes: Any) -> BaseEstimator:
    changed = copy(original)
    vars(changed).update(attributes)
    return changed


def _log_odds(
    wrappers: list[BaseEstimator], model: Model
) -> tuple[ArrayLike, ArrayLike]:
    """Return for each face the gain and shift that give its class's log-odds."""
    first, link = wrappers[0], model.link
    method = link.method if link and len(wrappers) == 1 else None
    if method == "temperature":  # one factor for all classes keeps their order
        return 1.0, 0.0
    if link and method == "sigmoid":
        gain, shift = -np.array(link.params["curves"]).T
        if (gain > 0).all():
            return gain[model.owners], shift[model.owners]
    raise ValueError(
        f"This {type(first).__name__} cannot be folded into the faces. With three or "
        "more classes only one calibration can, with method='temperature', or with "
        "method='sigmoid' if every class grows likelier with its depth."
    )


def _boundary(wrappers: list[BaseEstimator], model: Model) -> tuple[float, bool]:
    """Return the depth at which the class changes, and if a row at it is inside."""
    by_depth = _around_depth(wrappers, model)
    label = by_depth.classes_[model.inside]
    far_out, deep_in = by_depth.predict(np.array([[-FARTHEST], [FARTHEST]])) == label
    if far_out == deep_in:
        return -np.inf if deep_in else np.inf, False
    if far_out:
        raise ValueError(
            "CalibratedClassifierCV cannot be folded into the faces: it has reversed "
            "the classifier, whose scores were worse than chance on its rows."
        )
    closed = bool(_wins_ties(by_depth) == label)
    # Of the two floats around the change, `>` takes the lower and `>=` the upper.
    level = turning_point(lambda x: by_depth.predict(x[:, None]) == label)[closed]
    return level if abs(level) > _NEAR_ZERO else 0.0, closed


def _around_depth(wrappers: list[BaseEstimator], model: Model) -> BaseEstimator:
    """Return copies of the wrappers that take a row's depth for the row."""
    by_depth = _DepthClassifier(model)
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, CalibratedClassifierCV):
            pair = _with(wrapper.calibrated_classifiers_[0], estimator=by_depth)
            by_depth = _with(wrapper, calibrated_classifiers_=[pair])
        else:
            by_depth = _with(wrapper, estimator=by_depth, estimator_=by_depth)
    return by_depth


def _wins_ties(by_depth: BaseEstimator) -> Label:
    """Return the first class, or for a threshold the class that reaches it."""
    if isinstance(by_depth, CalibratedClassifierCV):
        return by_depth.classes_[0]
    lowest = _with(by_depth, threshold=-np.inf, best_threshold_=-np.inf)
    return lowest.predict(np.zeros((1, 1)))[0]
