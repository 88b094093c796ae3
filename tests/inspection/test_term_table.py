"""term_table against known coefficients, other software and counts by hand."""

import numpy as np
import pandas as pd
import pytest
from cards import slow
from exports import set_coef, with_faces
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logit, ndtr
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from polyhedral_sklearn import PolyhedralRuleClassifier as Rules
from polyhedral_sklearn import PolyhedralSubtypeClassifier, ProperPolyhedralClassifier
from polyhedral_sklearn.inspection import term_table

# The true coefficients, intercepts and classes of the faces.
TRUTHS = {
    "one face": ([[1, 1, -0.5, 0.3]], [-1], [1]),
    "two faces": ([[2, 1, 0, 0], [0, 0, -2, 1]], [1.5, 1.5], [0, 0]),
    "three classes": (
        [[1.5, 0, 0, 0], [0.2, 1, 0, 0], [-1, 0, 1, 0]],
        [0, 0, 0.3],
        [0, 1, 2],
    ),
}


def true_model(name):
    coef, intercept, owners = TRUTHS[name]
    model = with_faces(coef, intercept, owners, range(max(*owners, 1) + 1))
    model._calibration = {"sharpness": 1.0, "flat": 0.0}
    return model


def simulate(model, rng, n_subjects, visits=1):
    """Return rows with the model's probabilities. A subject's labels go together."""
    groups = np.repeat(np.arange(n_subjects), visits)
    X = rng.normal(size=(n_subjects, 4))[groups] + rng.normal(0, 0.5, (len(groups), 4))
    luck = 0.8 * rng.normal(size=n_subjects)[groups] + rng.normal(0, 0.6, len(groups))
    y = (ndtr(luck)[:, None] > model.predict_proba(X).cumsum(axis=1)[:, :-1]).sum(
        axis=1
    )
    return X, y, groups


def coverage(model, draw, repeats, confidence=0.95):
    """Return how often intervals hold the model's coefficients, if those are true."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(repeats):
        X, y, groups = draw(rng)
        table = term_table(model, X, y, groups=groups, confidence=confidence)
        assert np.isfinite(table["low"]).all()
        covered += map(
            lambda a, b, c: a <= b <= c, table["low"], table["coef"], table["high"]
        )
    return np.mean(covered)


@pytest.mark.parametrize(
    ("name", "visits"),
    [
        ("one face", 8),
        *slow(*((name, 1) for name in TRUTHS), ("two faces", 8), ("three classes", 8)),
    ],
)
def test_intervals_cover_the_true_coefficients(name, visits):
    model = true_model(name)
    share = coverage(
        model, lambda rng: simulate(model, rng, 640 // visits, visits), 100
    )
    assert 0.92 <= share <= 0.98


@pytest.mark.slow
def test_intervals_cover_for_a_fitted_points_card_and_visits_in_order():
    truth = true_model("one face")
    X, y, _ = simulate(truth, np.random.default_rng(1), 2000)
    model = Rules(5, 1, terms="steps").fit(X, y)
    assert 0.92 <= coverage(model, lambda rng: simulate(model, rng, 80, 8), 100) <= 0.98
    unnamed = coverage(truth, lambda rng: (*simulate(truth, rng, 80, 8)[:2], None), 100)
    assert 0.92 <= unnamed <= 0.98


def test_one_face_agrees_with_logistic_regression():
    model = true_model("one face")
    X, y, _ = simulate(model, np.random.default_rng(0), 5000)
    table = pd.DataFrame(term_table(model, X, y, confidence=0.9)).sort_values("text")
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(X, y)
    p, design = peer.predict_proba(X)[:, 1], np.c_[X, np.ones(5000)]
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * (p * (1 - p)) @ design)))[:4]
    assert_allclose((table.low + table.high) / 2, peer.coef_[0], rtol=0.005)
    assert_allclose((table.high - table.low) / 2, 1.645 * errors, rtol=0.04)


@pytest.mark.parametrize("name", ["two faces", "three classes"])
def test_many_rows_correct_a_wrong_card(name):
    truth, wrong = true_model(name), true_model(name)
    X, y, _ = simulate(truth, np.random.default_rng(0), 8000)
    set_coef(wrong, truth.coef_ * [1, 2, 1, 1])
    table = pd.DataFrame(term_table(wrong, X, y, confidence=0.999))
    true = truth.coef_[table.face, table.text.str[1].astype(int)]
    assert ((table.low < true) & (true < table.high)).all()
    assert (table.high < table.coef).tolist() == (table.text == "x1").tolist()


def test_points_and_counts_of_a_flag_that_separates():
    flag = np.repeat([True, False], [40, 360])
    table = pd.DataFrame({"flag": flag})
    model = Rules(terms="steps", inside="bad")
    model.fit(
        table, np.where(np.arange(400) % np.where(flag, 10, 1.25) > 0.9, "bad", "good")
    )
    y = np.where(flag | (np.arange(400) % 4 == 0), "bad", "good")
    (entry,) = pd.DataFrame(term_table(model, table, y)).itertuples()
    rows = flag if "True" in entry.text else ~flag
    assert (entry.n_rows, entry.n_inside) == (rows.sum(), sum(y[rows] == "bad"))
    # For one flag, Firth's estimate adds a half to each cell of the table.
    odds = logit(40.5 / 41) - logit(90.5 / 361)
    middle = (entry.low + entry.high) / 2 / model.points_per_logit_
    assert abs(middle) == pytest.approx(odds, rel=0.01)
    assert entry.low * entry.high > 0


def test_stray_labels_do_not_flatten_a_card_that_is_right():
    model = with_faces([[6, 0, 0, 0]], [0], [1], [0, 1])
    model._calibration = {"sharpness": 1.0, "flat": 0.2}
    table = term_table(model, *simulate(model, np.random.default_rng(0), 4000)[:2])
    assert 4.5 < table["low"][0] < 6 < table["high"][0] < 8


def test_copies_of_a_row_in_one_group_are_no_new_evidence():
    model = true_model("one face")
    X, y, _ = simulate(model, np.random.default_rng(0), 500)
    rows = np.random.default_rng(0).permutation(5000) % 500
    once, copied = (
        term_table(model, X, y),
        term_table(model, X[rows], y[rows], groups=rows.astype(str)),
    )
    assert_allclose(copied["low"], once["low"], atol=0.04)
    assert copied["n_rows"] == [5000] * 4


def test_units_containers_and_cut_offs_change_nothing():
    model = true_model("two faces")
    X, y, _ = simulate(model, np.random.default_rng(0), 500)
    plain = pd.DataFrame(term_table(model, X, y))
    moved = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.3).fit(X, y)
    for other in term_table(moved, X, y), term_table(model, sparse.csr_array(X), y):
        pd.testing.assert_frame_equal(pd.DataFrame(other), plain)
    scaler = StandardScaler().fit(np.outer([-1, 1], [1e-6, 1, 1e6, 5]) + 7)
    raw = term_table(make_pipeline(scaler, model), scaler.inverse_transform(X), y)
    units = scaler.scale_[[int(text[1]) for text in raw["text"]]]
    assert_allclose(np.sort(raw["low"] * units), np.sort(plain.low), rtol=1e-4)


def test_rows_that_cannot_tell_give_no_bounds():
    model = true_model("one face")
    X, y, _ = simulate(model, np.random.default_rng(0), 300)

    def unbounded(X, y, **options):
        table = pd.DataFrame(term_table(model, X, y, **options))
        assert not table.isna().any(axis=None)
        return sorted(table.text[np.isinf(table.low) & np.isinf(table.high)])

    assert unbounded(X * [1, 1, 1, 0] + 0.1, y) == ["x3"]
    assert unbounded(X[:, [0, 0, 2, 3]], y) == ["x0", "x1"]
    assert len(unbounded(X, 0 * y)) == len(unbounded(X, y, groups=0 * y)) == 4
    assert term_table(Rules().fit(0 * X, y), X, y)["coef"] == []


def test_a_class_that_stands_apart_has_no_bounds():
    model = true_model("three classes")
    X, y, _ = simulate(model, np.random.default_rng(0), 300)
    X[y == 0, 0] += 20
    table = pd.DataFrame(term_table(model, X, y))
    assert np.isinf(table.high).tolist() == (table.face == 0).tolist()


def test_rows_without_an_error_set_no_limit_to_the_steepness():
    model = true_model("one face")
    X, _, _ = simulate(model, np.random.default_rng(0), 300)
    table = pd.DataFrame(term_table(model, X, (X[:, 0] > X[:, 2]) * 1)).set_index(
        "text"
    )
    assert 0 < table.low["x0"] < table.high["x0"] == np.inf
    assert 0 > table.high["x2"] > table.low["x2"] == -np.inf


def test_bad_arguments():
    model = true_model("one face")
    X, y, _ = simulate(model, np.random.default_rng(0), 50)
    for cause, arguments in {
        "confidence must": {"y": y, "confidence": 95},
        "50 rows, but y has 49": {"y": y[1:]},
        "y holds 2": {"y": y + 1},
        "needs y": {"y": None},
        "groups": {"y": y, "groups": [1, 2]},
    }.items():
        with pytest.raises(ValueError, match=cause):
            term_table(model, X, **arguments)
    for other in ProperPolyhedralClassifier(t=1), PolyhedralSubtypeClassifier(1):
        with pytest.raises(ValueError, match="needs a PolyhedralRuleClassifier"):
            term_table(other.fit(X, y), X, y)
