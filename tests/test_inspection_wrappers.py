"""Searches, calibration and thresholds, against the outermost model's predictions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from polyhedral_sklearn import ProperPolyhedralClassifier
from polyhedral_sklearn.inspection import to_linear_constraint

RNG = np.random.default_rng(0)
X, NEW = (RNG.normal(size=(size, 3)) * [1, 10, 0.1] + 3 for size in (120, 2000))
Y = np.where(X[:, 0] + X[:, 1] / 10 + RNG.normal(size=120) > 3, "yes", "no")
F1_OF_NO = make_scorer(f1_score, pos_label="no")


def calibrated(model, method="sigmoid"):
    return CalibratedClassifierCV(model, method=method, ensemble=False, cv=2)


def fixed(model, threshold, **params):
    return FixedThresholdClassifier(model, threshold=threshold, **params)


WRAPPED = {
    "search": lambda m: GridSearchCV(m, {"memory": [None]}, cv=2),
    "sigmoid": calibrated,
    "isotonic": lambda m: calibrated(m, "isotonic"),
    "fixed": lambda m: fixed(m, 0.4),
    "fixed for no": lambda m: fixed(m, 0.4, pos_label="no"),
    "tuned": lambda m: TunedThresholdClassifierCV(m, cv=2, thresholds=9),
    "tuned for no": lambda m: TunedThresholdClassifierCV(
        m, scoring=F1_OF_NO, cv=2, thresholds=9
    ),
    "probability": lambda m: fixed(calibrated(m), 0.7, pos_label="no"),
    "calibrated threshold": lambda m: calibrated(fixed(m, 5.0)),
    "last step": lambda m: make_pipeline(m[0], fixed(calibrated(m[1]), 0.3)),
    "frozen": lambda m: CalibratedClassifierCV(FrozenEstimator(m.fit(X, Y))),
    "never": lambda m: fixed(calibrated(m), 1.5),
}


@pytest.mark.parametrize("inside", ["positive", "negative"])
@pytest.mark.parametrize("wrap", WRAPPED.values(), ids=WRAPPED)
def test_exports_follow_the_outermost_model(wrap, inside):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [1, 0]),
        (MinMaxScaler(), [0]),
    )
    classifier = ProperPolyhedralClassifier(t=1, gamma=0.1, inside=inside)
    model = wrap(make_pipeline(columns, classifier)).fit(X, Y)
    accepted = model.predict(NEW) == ("yes" if inside == "positive" else "no")
    region = to_linear_constraint(model)
    assert_array_equal((region.lb < NEW @ region.A.T).all(axis=1), accepted)
