"""Ordinary data on which a careless solver is silently poor, beside a peer's result."""

import warnings

import numpy as np
import pytest
from oracles import noisy_problem, optimum, potential
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.datasets import make_polyhedron

NEW = 2000  # rows to test on


def labelled(m, d, rule, flipped=0.0, seed=0):
    """Training rows with some labels flipped, and test rows with none."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((m + NEW, d))
    y = rule(X)
    return X[:m], y[:m] ^ (rng.random(m) < flipped), X[m:], y[m:]


def first_is_positive(X):
    return X[:, 0] > 0


def in_a_slab(X):
    return np.abs(X[:, -1]) < 0.7


def two_sum_high(X):
    return X[:, 0] + X[:, 1] > 0.8


def titles(m, authors, words=3000):
    """TF-IDF of short texts. Authors have favourite words, and many texts recur."""
    rng = np.random.default_rng(0)
    zipf = 1 / np.arange(1, words + 1)
    y = rng.choice(authors, m, p=zipf[:authors] / zipf[:authors].sum())
    drawn = rng.choice(words, (m, 6), p=zipf / zipf.sum())
    drawn = (drawn + (rng.random((m, 6)) < 0.4) * 97 * y[:, None]) % words
    drawn[::8] = drawn[rng.integers(m // 20, size=len(drawn[::8]))]
    cells = np.ones(drawn.size), (np.arange(m).repeat(6), drawn.ravel())
    return TfidfTransformer().fit_transform(sparse.csr_matrix(cells, (m, words))), y


def test_a_face_on_wide_sparse_text_is_optimal():
    X, author = titles(1500, 10)
    y = author == 0
    model = Proper(1, 0.05, inside="positive").fit(X, y)
    cost = 2 / (0.05 * model.radius_) ** 2
    least, scores = optimum(X, y, cost)
    normal = model.coef_[0]
    reached = potential(normal @ normal, model.decision_function(X), y, cost)
    assert reached == pytest.approx(least, rel=0.01)
    assert 1 - model.score(X, y) == pytest.approx(np.mean((scores > 0) != y), rel=0.1)


@pytest.mark.parametrize("params", [{}, {"t": 1, "gamma": 0.05}], ids=str)
def test_many_authors_are_told_apart_as_by_a_linear_svm(params):
    X, y = titles(2200, 6)
    C = 1 / params.get("gamma", 0.1) ** 2
    ours, peer = (
        model.fit(X[:1200], y[:1200]).score(X[1200:], y[1200:])
        for model in (Proper(**params), LinearSVC(C=C, dual=False))
    )
    assert ours > peer - 0.02


def test_columns_of_zeros_do_not_change_the_model():
    X, y, new, truth = labelled(500, 140, in_a_slab, 0.01)
    X[:, :-1] *= 0.3
    new[:, :-1] *= 0.3
    plain = Proper(inside="positive").fit(X, y)
    assert plain.score(new, truth) > 0.8  # one face gets a half
    for width, dense in (513, True), (2000, False):
        wide = sparse.csr_matrix(X)
        wide.resize(len(X), width)
        model = Proper(inside="positive").fit(wide.toarray() if dense else wide, y)
        assert not model.coef_[:, 140:].any()
        np.testing.assert_allclose(model.coef_[:, :140], plain.coef_, atol=1e-6)
        np.testing.assert_allclose(model.intercept_, plain.intercept_, atol=1e-6)


def test_the_last_few_errors_are_kept_if_held_out_rows_say_so():
    gains = []
    for seed in range(5):  # in one draw, the processor's rounding moves the gain
        X, y, new, truth = labelled(600, 30, lambda X: in_a_slab(X[:, :1]), 0.005, seed)
        judged, exact = (Improper(max_faces=most).fit(X, y) for most in ("auto", None))
        assert exact.status_ == "consistent"
        if judged.status_ != "consistent":
            gains.append(judged.score(new, truth) - exact.score(new, truth))
    assert len(gains) >= 3
    assert np.median(gains) > 0.04


def test_flipped_labels_do_not_get_faces_of_their_own():
    X, y, new, truth = labelled(1500, 50, first_is_positive, 0.1)
    model = Improper().fit(X, y)
    assert model.n_faces_ <= 4
    assert model.score(new, truth) > 0.9


def test_consistency_at_a_thin_margin_is_passed_over(cls):
    X, y, new, truth = labelled(600, 100, first_is_positive, 0.1)
    one_face = Proper(1).fit(X, y).score(new, truth)
    assert cls().fit(X, y).score(new, truth) > one_face - 0.01


def test_gaussian_classes_do_as_well_as_with_one_face_each():
    rng = np.random.default_rng(0)
    y = np.arange(600 + NEW) % 15
    X = rng.standard_normal((15, 12))[y] + rng.standard_normal((len(y), 12))
    default, one_face = (
        Proper(t).fit(X[:600], y[:600]).score(X[600:], y[600:]) for t in (4, 1)
    )
    assert default > one_face - 0.01


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_noise_is_not_memorised_with_few_rows_for_the_columns(cls, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((400 + NEW, 120))
    y = X[:, 0] > 0
    y[:400] ^= rng.random(400) < 0.1
    ours, peer = (
        model.fit(X[:400], y[:400]).score(X[400:], y[400:])
        for model in (cls(), Proper(1))
    )
    assert ours > peer - 0.02


def small_classes(count, size):
    rng = np.random.default_rng(0)
    y = np.arange(count * size + NEW) % count
    X = 1.2 * rng.standard_normal((count, 15))[y] + rng.standard_normal((len(y), 15))
    return X[:-NEW], y[:-NEW], X[-NEW:], y[-NEW:]


@pytest.mark.parametrize("size", [3, 10])
def test_many_small_classes_get_faces_that_can_be_compared(size, capsys):
    X, y, *new = small_classes(40, size)
    model = Proper(verbose=1).fit(X, y)
    assert model.score(*new) > Proper(1).fit(X, y).score(*new) + 0.02
    assert model.score(*new) > LinearSVC().fit(X, y).score(*new) - 0.01
    assert capsys.readouterr().out.count("local search") <= 8


def test_every_class_is_searched_where_more_faces_pay():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (1200 + NEW, 2))
    course = (3 * X[:, 1]).astype(int)  # of bricks, which single faces cannot lay
    y = np.minimum(4 * X[:, 0] + 0.5 * (course % 2), 3).astype(int) * 3 + course
    model = Proper(gamma=0.03).fit(X[:1200], y[:1200])
    assert np.count_nonzero(model.n_faces_ > 1) > 8
    assert model.score(X[1200:], y[1200:]) > 0.95


@pytest.mark.filterwarnings("ignore:The columns of X")
def test_wild_cells_that_gather_in_a_class_do_not_set_the_radius():
    X, y, *_ = small_classes(10, 20)
    radius = Proper(1).fit(X, y).radius_
    X[np.flatnonzero(y == 0)[:4], 3] = 9999
    assert Proper(1).fit(X, y).radius_ == pytest.approx(radius, rel=0.2)


def test_a_heavier_outside_shrinks_the_polyhedron_gradually():
    X, y, _, _ = labelled(400, 4, lambda X: np.linalg.norm(X, axis=1) < 1.3)
    accepted = [
        Proper(8, inside="positive", class_weight={False: weight})
        .fit(X, y)
        .predict(X[y])
        .mean()
        for weight in (1, 5, 10, 100)
    ]
    assert accepted[0] > 0.85
    assert 0.5 < accepted[-1] < accepted[0]
    assert np.diff(accepted).max() < 0.05


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_wild_cell_does_not_spoil_the_model(kernel):
    X, y, new, truth = labelled(1000, 10, two_sum_high)
    tame = Proper(kernel=kernel).fit(X, y)
    for cell in 9999, -1e9:
        X[7, 5] = cell
        wild = Proper(kernel=kernel).fit(X, y)
        assert wild.score(new, truth) > tame.score(new, truth) - 0.015 > 0.94


def test_a_small_class_far_away_is_not_taken_for_wild_rows():
    X, y, new, truth = labelled(600, 5, lambda X: X[:, 1] > 1.65)
    X[y, 0] += 50
    new[truth, 0] += 50
    y[:6] = True
    assert Proper().fit(X, y).score(new, truth) > 0.99


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_column_in_other_units_gets_one_warning(kernel, form):
    X, y, _, _ = labelled(200, 10, two_sum_high)
    X[:, 5] *= 1000
    with pytest.warns(UserWarning, match="Scale the columns") as caught:
        Proper(1, kernel=kernel).fit(form(X), y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("kind", ["constant", "rare", "shifted", "tenfold"])
def test_ordinary_columns_get_no_warning(kind):
    X, y, _, _ = labelled(200, 4, two_sum_high)
    X[:, 3] = {
        "constant": 7,
        "rare": np.arange(200) == 3,
        "shifted": X[:, 3] + 1e4,
        "tenfold": X[:, 3] * 10,
    }[kind]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Proper(1).fit(X, y)
    assert not caught


@pytest.mark.parametrize(
    ("m", "d", "gamma", "kernel"),
    [
        (1500, 3, 0.01, "rbf"),
        (1100, 660, 0.01, "linear"),
    ],
)
def test_a_small_margin_on_noisy_labels_is_still_solved(m, d, gamma, kernel):
    X, y, _, _ = labelled(m, d, first_is_positive, 0.1)
    model = Proper(1, gamma, kernel=kernel, kernel_gamma=1 / d, inside="positive")
    scores = model.fit(X, y).decision_function(X)
    cost, sign = 2 / (gamma * model.radius_) ** 2, 2 * y - 1
    beta, support = model.dual_coef_[0], model.support_
    K = rbf_kernel(X[support]) if kernel == "rbf" else X[support] @ X[support].T
    dual = 2 * beta @ sign[support] - beta @ K @ beta - beta @ beta / cost
    assert potential(beta @ K @ beta, scores, y, cost) == pytest.approx(dual, rel=0.002)


def test_the_smallest_margin_on_noisy_labels_gives_a_usable_rbf_model():
    X, y, new, truth = labelled(500, 3, first_is_positive, 0.1)
    model = Proper(1, 1e-6, kernel="rbf").fit(X, y)
    assert model.score(X, y) > np.mean(y == first_is_positive(X))
    assert model.score(new, truth) > 0.75


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_shift_does_not_change_the_model(cls, kernel):
    # Rows that surround the origin may keep its ball instead, as the guide says.
    X, y = noisy_problem(300)
    near, far = (cls(kernel=kernel).fit(X + shift, y) for shift in (10, -1000))
    assert near.radius_ == pytest.approx(far.radius_)
    np.testing.assert_allclose(
        near.decision_function(X + 10), far.decision_function(X - 1000), atol=1e-6
    )


@pytest.mark.parametrize("budget", [None, 10**6])
def test_a_budget_that_is_given_insists_on_consistency(budget):
    X, y = make_polyhedron(100, 20, n_faces=1, flip_y=0.1, random_state=0)
    assert Improper(gamma=0.01).fit(X, y).score(X, y) < 1
    for model in (
        Improper(gamma=0.01, max_faces=budget),
        Proper(100, 0.01, max_nodes=budget),
    ):
        assert (model.fit(X, y).status_, model.score(X, y)) == ("consistent", 1)


def test_many_rbf_classes_are_as_accurate_as_svc():
    rng = np.random.default_rng(0)
    y = np.arange(600 + NEW) % 8
    X = 1.5 * rng.standard_normal((8, 6))[y] + rng.standard_normal((len(y), 6))
    ours, peer = (
        model.fit(X[:600], y[:600]).score(X[600:], y[600:])
        for model in (Proper(kernel="rbf"), SVC(C=100))
    )
    assert ours > peer - 0.01
