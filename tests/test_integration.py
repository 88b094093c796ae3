"""Inside scikit-learn's meta-estimators."""

import numpy as np
import pytest
from oracles import noisy_problem
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

X, y = noisy_problem(240)
NEW, NEW_y = noisy_problem(400, seed=1)
GRID = {"gamma": [0.3, 0.1], "t": [1, 4]}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: GridSearchCV(m, GRID, cv=2),
        lambda m: HalvingGridSearchCV(m, {"t": [1, 4]}, cv=2, random_state=0),
        lambda m: CalibratedClassifierCV(m, cv=2),
        lambda m: TunedThresholdClassifierCV(m, cv=2, thresholds=9),
        lambda m: BaggingClassifier(m, 4, random_state=0),
        lambda m: AdaBoostClassifier(m, n_estimators=3, random_state=0),
        lambda m: StackingClassifier([("polyhedron", m)], cv=2),
    ],
    ids=[
        "grid",
        "halving",
        "calibrated",
        "threshold",
        "bagging",
        "boosting",
        "stacking",
    ],
)
def test_wrappers_learn_what_no_plane_can(wrap):
    plane = LogisticRegression().fit(X, y).score(NEW, NEW_y)
    assert wrap(Proper()).fit(X, y).score(NEW, NEW_y) > max(0.75, plane + 0.05)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: GridSearchCV(m, {"gamma": [0.5, 0.1]}, cv=2),
        lambda m: HalvingGridSearchCV(m, {"gamma": [0.5, 0.1]}, cv=2, random_state=0),
        OneVsRestClassifier,
        OneVsOneClassifier,
    ],
    ids=["grid", "halving", "rest", "one"],
)
def test_precomputed_is_as_the_named_kernel_under_cross_validation(wrap):
    X, y = noisy_problem(120, classes=3)
    named = cross_val_predict(
        wrap(Proper(t=1, kernel="rbf", kernel_gamma=0.3)), X, y, cv=2
    )
    K = rbf_kernel(X, gamma=0.3)
    stored = cross_val_predict(wrap(Proper(t=1, kernel="precomputed")), K, y, cv=2)
    np.testing.assert_array_equal(stored, named)
    assert np.mean(named == y) > 0.45


@pytest.mark.parametrize(
    "select",
    [
        lambda m: RFE(m, n_features_to_select=2),
        lambda m: SelectFromModel(m, max_features=2),
    ],
)
def test_feature_selection_finds_the_two_that_matter(select):
    assert select(Proper()).fit(X, y).get_support(indices=True).tolist() == [0, 1]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: CalibratedClassifierCV(m, cv=2, ensemble=False),
        lambda m: BaggingClassifier(m, 4, max_samples=0.5, random_state=0),
        lambda m: AdaBoostClassifier(m, n_estimators=3, random_state=0),
        lambda m: StackingClassifier([("polyhedron", m)], cv=2),
    ],
    ids=["calibrated", "bagging", "boosting", "stacking"],
)
def test_precomputed_is_as_the_named_kernel_in_ensembles(wrap):
    named = wrap(Proper(t=1, kernel="rbf", kernel_gamma=0.3)).fit(X, y)
    stored = wrap(Proper(t=1, kernel="precomputed")).fit(rbf_kernel(X, gamma=0.3), y)
    got = stored.predict_proba(rbf_kernel(NEW, X, gamma=0.3))
    np.testing.assert_allclose(got, named.predict_proba(NEW), atol=1e-5)


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda m: CalibratedClassifierCV(m, cv=2), "square"),
        (lambda m: TunedThresholdClassifierCV(m, cv=2), "square"),
        (lambda m: BaggingClassifier(m, max_features=0.5, random_state=0), "square"),
        (
            lambda m: BaggingClassifier(m, bootstrap_features=True, random_state=0),
            "symmetric",
        ),
    ],
    ids=["calibrated", "threshold", "some columns", "drawn columns"],
)
def test_a_precomputed_kernel_cut_on_one_axis_is_refused(wrap, cause):
    with pytest.raises(ValueError, match=cause):
        wrap(Proper(kernel="precomputed")).fit(rbf_kernel(X, gamma=0.3), y)


def test_metadata_routing_delivers_the_weights(cls):
    weight = 1.0 + 9 * y
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, cls().set_fit_request(sample_weight=True))
        scoring = make_scorer(accuracy_score).set_score_request(sample_weight=False)
        search = GridSearchCV(pipeline, {}, cv=2, scoring=scoring)
        search.fit(X, y, sample_weight=weight)
    scaler = StandardScaler().fit(X)
    direct = cls().fit(scaler.transform(X), y, weight)
    plain = cls().fit(scaler.transform(X), y).predict(scaler.transform(NEW))
    assert search.predict(NEW).mean() > plain.mean() + 0.05
    np.testing.assert_allclose(
        search.decision_function(NEW), direct.decision_function(scaler.transform(NEW))
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_after_tfidf(cls, kernel):
    rng = np.random.default_rng(0)
    topics = rng.integers(3, size=240)
    texts = [
        " ".join(
            f"w{word}"
            for word in [
                *rng.integers(900, size=8),
                *(1000 + 5 * topic + rng.integers(5, size=4)),
            ]
        )
        for topic in topics
    ]
    pipeline = make_pipeline(TfidfVectorizer(), cls(kernel=kernel)).fit(
        texts[:160], topics[:160]
    )
    assert pipeline.score(texts[160:], topics[160:]) > 0.95
