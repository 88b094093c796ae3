"""skl2onnx's wrappers and ensembles, where they hold a classifier of this package.

Its converters drop a threshold, calibrate a pipeline's wrong output, and rank classes
by probability where `predict` ranks them by score, all without an error. So each such
estimator is converted here, or checked first, or refused.
"""

from collections.abc import Iterator

from skl2onnx._parse import _parse_sklearn_classifier
from skl2onnx.common._topology import Scope, Variable
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from .._base import FaceClassifier
from .._unwrap import WRAPPERS
from ._operator import parse

ENSEMBLES = (
    AdaBoostClassifier,
    BaggingClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    StackingClassifier,
    VotingClassifier,
)


def parse_composite(
    scope: Scope,
    model: BaseEstimator,
    inputs: list[Variable],
    custom_parsers: object = None,
) -> list[Variable]:
    """Parse a wrapper or an ensemble. Those of other classifiers are left alone."""
    held = list(_estimators_in(model))
    if not any(isinstance(each, FaceClassifier) for each in held):
        return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)
    wrappers = [each for each in held if isinstance(each, WRAPPERS)]
    ensembles = [each for each in held if isinstance(each, ENSEMBLES)]
    if wrappers and ensembles:
        raise ValueError(
            f"A {type(wrappers[0]).__name__} inside or around a "
            f"{type(ensembles[0]).__name__} cannot be exported to ONNX, as skl2onnx "
            "would give wrong labels. Put it around one polyhedral classifier."
        )
    for ensemble in ensembles:
        _check_ranking(ensemble, is_outermost=ensemble is model)
    if wrappers or isinstance(model, OneVsRestClassifier):
        return parse(scope, model, inputs, custom_parsers)
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


def _estimators_in(value: object) -> Iterator[BaseEstimator]:
    """Yield an estimator and all those that it holds, fitted or not."""
    if isinstance(value, BaseEstimator):
        yield value
        value = list(vars(value).values())
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _estimators_in(item)


def _check_ranking(ensemble: BaseEstimator, is_outermost: bool) -> None:
    """Refuse an ensemble that ranks by scores, unless it is converted here."""
    if isinstance(ensemble, OneVsRestClassifier):
        is_right = is_outermost and not ensemble.multilabel_
    elif isinstance(ensemble, OneVsOneClassifier):  # scores break ties among 3 classes
        is_binary = len(ensemble.classes_) == 2
        is_right = is_binary or not hasattr(ensemble.estimator, "predict_proba")
    else:
        return
    if not is_right:
        raise ValueError(
            f"This {type(ensemble).__name__} cannot be exported to ONNX, as skl2onnx "
            "would give wrong labels. A polyhedral classifier takes any number of "
            "classes by itself, so export one of those."
        )
