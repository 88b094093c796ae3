"""The rule classifier, as users meet it."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from polyhedral_sklearn import PolyhedralRuleClassifier as Rules
from polyhedral_sklearn._rules import _card, _choice, _polyhedron


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def corner(X):
    return (X[:, 0] + X[:, 1] < 1) & (X[:, 2] > -0.8)


def noisy(n=500, d=6, seed=0):
    """Rows, and labels whose log-odds are the least of two faces."""
    X = normal(n, d, seed)
    odds = 2 * np.minimum(1 - X[:, 0] - X[:, 1], 1 + 1.5 * X[:, 2])
    return X, np.random.default_rng(seed + 1).random(n) < expit(odds), odds


def terms(model):
    return sorted(np.flatnonzero(face).tolist() for face in model.coef_)


def short(values, digits):
    return all(float(f"{v:.{digits - 1}e}") == v for v in np.ravel(values))


def assert_same(one, other):
    assert_array_equal(one.coef_, other.coef_)
    assert_array_equal(one.intercept_, other.intercept_)


@pytest.mark.parametrize(
    ("max_terms", "t", "digits"), [(1, 4, 1), (3, 1, 2), (5, 2, 3), (9, 3, 1)]
)
def test_limits_are_reached_and_held(max_terms, t, digits):
    X = normal(600, 10)
    y = np.linalg.norm(X[:, :6] - 0.7, axis=1) < 2.8
    model = Rules(max_terms, t, digits=digits).fit(X * 37, y)
    assert np.count_nonzero(model.coef_) == max_terms
    assert model.n_faces_ == len(model.coef_) == min(t, max_terms)
    assert short(model.coef_, digits)
    assert digits == 1 or not short(model.coef_, digits - 1)


def test_the_rounded_faces_are_the_model():
    X, y = load_breast_cancer(return_X_y=True)
    model = Rules().fit(X, y)
    assert short(model.coef_, 2)
    assert short(model.intercept_, 2)
    scores = X @ model.coef_.T + model.intercept_
    assert_allclose(model.face_scores(X), scores, atol=1e-10)
    inside = (scores > 0).all(axis=1)
    assert_array_equal(model.predict(X) == model.inside_class_, inside)
    assert_array_equal(model.assign_faces(X) == -1, inside)
    assert set(model.face_class_) == {model.inside_class_}
    assert model.score(X, y) > Rules(digits=99).fit(X, y).score(X, y) - 0.01 > 0.96


@pytest.mark.parametrize("inside", [True, False])
def test_a_planted_rule_is_found_with_no_spare_term(inside):
    X, new = normal(800, 12), normal(2000, 12, 1)
    model = Rules(24).fit(X, corner(X) == inside)
    assert terms(model) == [[0, 1], [2]]
    assert model.inside_class_ == inside
    assert model.score(new, corner(new) == inside) > 0.99


def test_inside_is_obeyed_and_a_single_face_holds_the_positive_class():
    X = normal(300, 3)
    assert not Rules(inside="negative").fit(X, corner(X)).inside_class_
    assert Rules(inside="positive").fit(X, ~corner(X)).inside_class_
    for seed in range(5):
        assert Rules(t=1).fit(*noisy(100, seed=seed)[:2]).inside_class_


def test_faces_that_share_their_columns_are_found():
    X = normal(1500, 6)
    y = X[:, :5].sum(axis=1) / 2 + abs(X[:, :5] @ [1, -1, 1, -1, 0.5]) / 2 < 1
    model = Rules(10, t=2).fit(X, y)
    assert model.score(X, y) > 0.99


def test_a_column_that_is_best_alone_gives_way_to_a_better_pair():
    X = normal(600, 3)
    X[:, 2] = X[:, 0] + X[:, 1] + 0.7 * X[:, 2]
    y = X[:, 0] + X[:, 1] > 0
    assert terms(Rules(1).fit(X, y)) == [[2]]
    assert terms(Rules(2).fit(X, y)) == [[0, 1]]


def test_flipped_labels_cost_no_terms_and_show_in_the_probabilities():
    X, new = normal(2000, 8), normal(2000, 8, 1)
    y = corner(X) ^ (np.random.default_rng(2).random(2000) < 0.1)
    model = Rules().fit(X, y)
    assert np.count_nonzero(model.coef_) <= 4
    assert model.score(new, corner(new)) > 0.99
    assert np.median(model.predict_proba(new).max(axis=1)) == pytest.approx(
        0.9, abs=0.02
    )


@pytest.mark.slow
def test_noise_gets_few_terms_or_none():
    sizes = [
        np.count_nonzero(Rules(24).fit(normal(300, 20, s), np.arange(300) % 2).coef_)
        for s in range(12)
    ]
    assert np.median(sizes) <= 1
    assert np.mean(sizes) < 2


@pytest.mark.slow
def test_more_terms_do_not_harm_a_small_table():
    new, truth, _ = noisy(3000, 25, 99)
    auc = [
        [
            roc_auc_score(truth, Rules(k).fit(X, y).decision_function(new))
            for k in (6, 24)
        ]
        for X, y, _ in (noisy(150, 25, seed) for seed in range(0, 10, 2))
    ]
    few, many = np.mean(auc, axis=0)
    assert many > few - 0.01 > 0.8


def test_one_face_is_a_logistic_regression():
    X = normal(4000, 3)
    y = np.random.default_rng(1).random(4000) < expit(X @ [1, -2, 0.5] - 1)
    model, peer = Rules(t=1, digits=4).fit(X, y), LogisticRegression().fit(X, y)
    assert_allclose(model.coef_, peer.coef_, rtol=0.03)
    assert_allclose(model.intercept_, peer.intercept_, rtol=0.03)


def test_probabilities_are_the_true_ones():
    model = Rules().fit(*noisy(3000)[:2])
    new, _, odds = noisy(2000, seed=5)
    assert abs(model.predict_proba(new)[:, 1] - expit(odds)).mean() < 0.025


def test_probabilities_agree_with_the_class_on_either_side_of_a_face():
    model = Rules().fit([[-2], [-1], [1], [2]] * 9, [0, 0, 1, 1] * 9)
    model.intercept_[:] = 0
    new = np.array([[-1e200], [-1], [-1e-30], [0], [1e-30], [1], [1e200]])
    chances = model.predict_proba(new)
    assert_array_equal(chances.argmax(axis=1), model.predict(new))
    assert (np.diff(chances[:, 1]) >= 0).all()
    assert_allclose(chances.sum(axis=1), 1)


def test_units_change_nothing_but_rounding():
    X, y, _ = noisy()
    unit = np.array([1e-200, 2.54, 1e200, 1, 60, 1e-3])
    plain, scaled = Rules(digits=9).fit(X, y), Rules(digits=9).fit(X * unit, y)
    assert_allclose(scaled.coef_ * unit, plain.coef_, rtol=1e-6)


@pytest.mark.parametrize("digits", [1, 2])
@pytest.mark.parametrize("offset", [2015, 1.7e9, -1e12])
def test_a_large_offset_does_not_move_a_face(offset, digits):
    X = normal(600, 4)
    model = Rules(digits=digits).fit(X + offset, corner(X))
    assert short(model.coef_, digits)
    assert short(model.intercept_, digits + len(str(int(offset))) + 2)
    assert model.score(X + offset, corner(X)) > 0.98


def test_no_training_row_is_left_exactly_on_a_face():
    for seed in range(8):
        X = np.random.default_rng(seed).integers(0, 3, (400, 3))
        y = X @ [1, 1, -1] + normal(400, 1, seed)[:, 0] > 1
        assert abs(Rules().fit(X, y).face_scores(X)).min() > 1e-9


@pytest.mark.parametrize(("share", "value"), [(0.002, 1e300), (0.03, -9999)])
def test_wild_cells_do_not_flatten_the_faces(share, value):
    X, new = normal(1000, 5), normal(2000, 5, 1)
    wild = np.where(np.random.default_rng(2).random(X.shape) < share, value, X)
    assert Rules().fit(wild, corner(X)).score(new, corner(new)) > 0.98


def test_heavy_tails():
    X, new = np.random.default_rng(0).standard_cauchy((2, 1000, 5))
    assert Rules().fit(X, corner(X)).score(new, corner(new)) > 0.99


def test_constant_and_repeated_columns_are_left_out():
    X, y, _ = noisy(d=3)
    rounding_error = np.where(y, 0.1 + 0.2, 0.3)
    wide = np.column_stack([np.zeros(500), rounding_error, X, X])
    assert terms(Rules().fit(wide, y)) == [[2, 3], [4]]


def test_with_no_useful_column_the_model_is_the_base_rate():
    model = Rules().fit(np.ones((40, 2)), ["a"] * 30 + ["b"] * 10)
    assert terms(model) == [[]]
    assert_allclose(model.predict_proba([[5, 5]]), [[0.75, 0.25]], atol=0.01)


@pytest.mark.parametrize("inside", ["positive", "negative"])
@pytest.mark.parametrize("seed", range(4))
def test_monotonic_constraints_hold_exactly(inside, seed):
    X = normal(400, 5, seed) @ (np.eye(5) + 0.6)
    y = np.linalg.norm(X - 1, axis=1) + 2 * X[:, 0] < 4
    signs = np.array([-1, 1, 1, -1, 0])
    model = Rules(monotonic_cst=signs, inside=inside, digits=1).fit(X, y)
    assert model.coef_[:, 0].any()
    assert (model.coef_ * signs * (1 if model.inside_class_ else -1) >= 0).all()
    for step, sign in zip(np.eye(5), signs, strict=True):
        change = model.decision_function(X + step) - model.decision_function(X)
        assert (change * sign >= 0).all()


def test_monotonic_constraints_by_name():
    X, y, _ = noisy(d=3)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    named = Rules(monotonic_cst={"b": 1, "a": -1}).fit(table, y)
    assert_same(named, Rules(monotonic_cst=[-1, 1, 0]).fit(X, y))
    assert named.coef_.any(axis=0).tolist() == [True, False, True]
    with pytest.raises(ValueError, match=r"monotonic_cst names \['z'\]"):
        Rules(monotonic_cst={"z": 1}).fit(table, y)
    with pytest.raises(ValueError, match="needs two classes"):
        Rules(monotonic_cst={"a": 1}).fit(table, np.arange(500) % 3)


def test_weights_are_repeats():
    X, y, _ = noisy(300)
    counts = np.random.default_rng(3).integers(0, 4, 300)
    rows = np.random.default_rng(4).permutation(np.repeat(np.arange(300), counts))
    weighted, repeated = Rules().fit(X, y, counts), Rules().fit(X[rows], y[rows])
    assert_same(weighted, repeated)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))


@pytest.mark.parametrize("weight", [1e-200, 1 / 400, 1e200])
def test_weights_of_any_size(weight):
    X = normal(400, 3)
    model = Rules().fit(np.hstack([X, X]), corner(X), np.full(400, weight))
    assert model.score(np.hstack([X, X]), corner(X)) > 0.99


def test_class_weights_multiply_sample_weights():
    X, y, _ = noisy(3000)  # enough that the prior, which weights weaken, has no say
    model = Rules(3, digits=4, class_weight={True: 5}).fit(X, y)
    repeated = Rules(3, digits=4).fit(X, y, np.where(y, 5, 1))
    assert_allclose(model.predict_proba(X), repeated.predict_proba(X), atol=0.03)
    assert model.predict(X).mean() > Rules(3).fit(X, y).predict(X).mean() + 0.1


@pytest.mark.parametrize("max_terms", [1, 4])
def test_with_many_classes_the_limits_are_for_each(max_terms):
    X, y = load_wine(return_X_y=True)
    y = np.array(["x", "y", "z"])[y]
    model = Rules(max_terms, t=2).fit(X, y)
    faces = [model.coef_[model.face_class_ == label] for label in "xyz"]
    assert max(np.count_nonzero(face) for face in faces) == max_terms
    assert model.n_faces_.tolist() == [len(face) for face in faces]
    assert model.score(X, y) > 0.9
    assert_array_equal(
        model.classes_[model.predict_proba(X).argmax(1)], model.predict(X)
    )


def test_probabilities_of_many_classes_are_calibrated():
    X = normal(4000, 3)
    truth = softmax(2 * X, axis=1)
    y = (np.random.default_rng(1).random((4000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    chances = Rules(3).fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    assert log_loss(y[1500:], chances) < log_loss(y[1500:], truth[1500:]) + 0.012


def test_a_class_with_no_weight_is_never_predicted():
    X, y = load_wine(return_X_y=True)
    model = Rules(class_weight={1: 0}).fit(X, y)
    new = np.vstack([X, -1e6 * X, 1e6 * X])
    assert set(model.predict(new)) == {0, 2}
    assert not model.predict_proba(new)[:, 1].any()


@pytest.mark.parametrize("width", [8, 300])
def test_sparse_input_gives_the_dense_result(width):
    X = normal(600, width)
    X[:, 3:] *= np.random.default_rng(1).random((600, width - 3)) < 0.3
    X[:, 0] += 50
    y = (X[:, 0] + 2 * X[:, -1] < 51) & (abs(X[:, -2]) < 1)
    model = Rules(6).fit(sparse.csc_array(X), y)
    assert_same(model, Rules(6).fit(X, y))
    assert model.score(sparse.coo_matrix(X), y) > 0.99


def test_sparse_input_is_never_dense():
    random = np.random.default_rng(0)
    cells = random.integers(0, [2000, 20_000], (40_000, 2))
    cells[:900, 1] = [7, 70, 7000] * 300
    X = sparse.csr_matrix((np.ones(len(cells)), cells.T), (2000, 20_000))
    y = X[:, [7, 70, 7000]].getnnz(axis=1) > 0
    tracemalloc.start()
    model = Rules().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 20_000 * 8 / 10
    assert np.flatnonzero(model.coef_.any(axis=0)).tolist() == [7, 70, 7000]


def test_a_sample_keeps_a_rare_class_and_the_refit_sees_more_rows(monkeypatch):
    searched = []
    search = _choice.TermSearch

    def spy(start, *limits):
        problem = start.problem
        searched.append(np.bincount(problem.inside, problem.weight))
        assert len(problem.weight) < 700
        return search(start, *limits)

    monkeypatch.setattr(_polyhedron, "ROWS_PER_SIDE", 300)
    monkeypatch.setattr(_choice, "TermSearch", spy)
    X = normal(20_000, 4)
    y = np.random.default_rng(1).random(20_000) < expit(2 * X[:, 3] - 6)
    model = Rules(1, inside="positive").fit(X, y)
    assert_allclose(searched[0] / searched[0].sum(), np.bincount(y) / len(y), rtol=0.2)
    # It claims the evidence of the 300 rows of each class that it has, and no more.
    assert (1 / searched[0]).sum() == pytest.approx(2 / 300, rel=0.1)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)
    assert_same(model, Rules(1, inside="positive", random_state=1).fit(X, y))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("max_terms", bad) for bad in (0, 2.5, None, True)),
        *(("digits", bad) for bad in (0, 1.0, "2")),
        *(("t", bad) for bad in (0, None)),
        *(("monotonic_cst", bad) for bad in ([1], [1, 2], "up", [0, None], {"a": 1})),
        ("inside", "both"),
        ("class_weight", "even"),
        ("random_state", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        Rules(**{name: value}).fit([[0, 1], [1, 0]], [0, 1])


def test_small_numpy_integers():
    X, y, _ = noisy(200)
    model = Rules(np.int8(127), np.uint8(4), digits=np.int8(2)).fit(X, y)
    assert_same(model, Rules(127).fit(X, y))


def test_a_failed_fit_leaves_the_estimator_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y, _ = noisy(100)
    model = Rules().fit(X, y)
    before = pickle.dumps(model)
    monkeypatch.setattr(_card, "calibrate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(pd.DataFrame({"a": X[:, 0]}), ~y)
    assert pickle.dumps(model) == before


def test_a_second_fit_keeps_nothing_of_the_first():
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = Rules(2).fit(X, y == 0).fit(X.to_numpy(), y)
    assert vars(model).keys() == vars(Rules(2).fit(X.to_numpy(), y)).keys()


def test_a_stored_model_needs_only_its_class():
    X, y, _ = noisy(200)
    model = Rules().fit(X, y)
    stored = skops.io.dumps(model)
    name = "polyhedral_sklearn._rules._classifier.PolyhedralRuleClassifier"
    assert skops.io.get_untrusted_types(data=stored) == [name]
    loaded = skops.io.loads(stored, trusted=[name])
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_far_code_in_an_unused_column_leaves_the_card_its_coef(dtype):
    X = np.random.default_rng(0).normal(size=(300, 2)).astype(dtype)
    X[:20, 1] = -9999
    model = Rules(1).fit(X, X[:, 0] > 0)
    assert np.flatnonzero(model.coef_).tolist() == [0]
