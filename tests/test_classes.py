"""The public interface of the two estimators."""

import numpy as np
import pytest
from oracles import noisy_problem, radius
from sklearn.datasets import load_digits, make_classification
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels, rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC, LinearSVC

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn._core import gram
from polyhedral_sklearn.datasets import make_polyhedron

NEW = noisy_problem(40, seed=9)[0]


@pytest.mark.parametrize(
    ("classes", "inside"),
    [(2, "positive"), (2, "negative"), (2, "auto"), (3, "negative")],
)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_public_attributes_rebuild_every_output(cls, kernel, classes, inside):
    X, y = noisy_problem(classes=classes)
    y = np.array(list("abc"))[y]
    model = cls(kernel=kernel, kernel_gamma=0.02, inside=inside).fit(X + 3, y)
    K = pairwise_kernels(
        NEW + 3, X[model.support_] + 3, kernel, filter_params=True, gamma=0.02
    )
    scores = K @ model.dual_coef_.T + model.intercept_
    np.testing.assert_allclose(model.face_scores(NEW + 3), scores, atol=1e-8)
    assert scores.shape[1] == np.sum(model.n_faces_) == len(model.face_class_)
    if kernel == "linear":
        np.testing.assert_allclose(
            (NEW + 3) @ model.coef_.T + model.intercept_, scores, atol=1e-8
        )
        assert model.support_vectors_.size == 0
    else:
        np.testing.assert_array_equal(model.support_vectors_, X[model.support_] + 3)
        assert not hasattr(model, "coef_")

    own = [
        np.where(model.face_class_ == c, scores, np.inf)
        for c in np.unique(model.face_class_)
    ]
    depth = np.column_stack([s.min(axis=1) for s in own])
    faces = np.where(depth > 0, -1, np.column_stack([s.argmin(axis=1) for s in own]))
    if classes == 2:
        assert (
            model.inside_class_ == ("a" if inside == "negative" else "b")
            or inside == "auto"
        )
        depth, faces = (
            depth[:, 0] * (1 if model.inside_class_ == "b" else -1),
            faces[:, 0],
        )
    np.testing.assert_allclose(model.decision_function(NEW + 3), depth, atol=1e-8)
    np.testing.assert_array_equal(model.assign_faces(NEW + 3), faces)


@pytest.mark.filterwarnings("ignore:The kernel is not positive")
@pytest.mark.parametrize("kernel", sorted(kernel_metrics()))
def test_named_callable_and_precomputed_kernels_agree(kernel):
    X, y = noisy_problem(90)
    X, new = np.abs(X), np.abs(NEW)

    def function(A, B):
        return pairwise_kernels(A, B, kernel, filter_params=True, gamma=0.3, coef0=1)

    expected = Proper(kernel=kernel, kernel_gamma=0.3).fit(X, y).decision_function(new)
    by_call = Proper(kernel=function).fit(X, y).decision_function(new)
    stored = Proper(kernel="precomputed").fit(function(X, X), y)
    np.testing.assert_allclose(by_call, expected, atol=1e-6)
    np.testing.assert_allclose(
        stored.decision_function(function(new, X)), expected, atol=1e-6
    )


def test_ways_to_give_the_rbf_width_agree():
    X, y = noisy_problem()
    width = 1 / (X.shape[1] * X.var())
    models = [
        Proper(kernel="rbf"),
        Proper(kernel="rbf", kernel_gamma=5, kernel_params={"gamma": width}),
        Proper(kernel=rbf_kernel, kernel_params={"gamma": width}),
        Proper(kernel=RBF((2 * width) ** -0.5)),
    ]
    first, *others = (m.fit(X, y).decision_function(NEW) for m in models)
    np.testing.assert_allclose(others, [first] * 3, atol=1e-7)


@pytest.mark.parametrize("shift", [0, 0.02, 50])
def test_radius_and_margin_are_what_geometry_says(cls, shift):
    X, y = make_polyhedron(200, 3, margin=0.1, random_state=0)
    model = cls(gamma=0.08).fit(X + shift, y)
    distance = model.face_scores(X + shift) / np.linalg.norm(model.coef_, axis=1)
    assert model.radius_ == pytest.approx(radius(X + shift))
    assert model.margin_ * model.radius_ == pytest.approx(
        np.abs(distance.min(axis=1)).min()
    )
    assert model.margin_ > 0.04


def test_auto_keeps_positive_if_consistent_and_else_the_better_side(cls):
    X, y = make_polyhedron(100, 2, n_faces=1, random_state=0)
    assert [cls().fit(X, labels).inside_class_ for labels in (y, 1 - y)] == [1, 1]
    X, y = noisy_problem(400)
    assert [cls().fit(X, labels).inside_class_ for labels in (y, 1 - y)] == [1, 0]


def test_class_weight_is_a_sample_weight():
    X, y = noisy_problem(200)
    X, y = (
        X[(y == 1) | (np.arange(200) % 3 == 0)],
        y[(y == 1) | (np.arange(200) % 3 == 0)],
    )
    balanced = len(y) / (2 * np.bincount(y))
    for class_weight, weight in ("balanced", balanced[y]), ({0: 7}, 7.0 ** (y == 0)):
        by_class = Proper(class_weight=class_weight).fit(X, y).decision_function(NEW)
        np.testing.assert_allclose(
            by_class, Proper().fit(X, y, weight).decision_function(NEW)
        )
    assert (Proper(class_weight={0: 50}).fit(X, y).predict(X) == 0).sum() > (
        y == 0
    ).sum()


def test_faces_are_added_only_where_they_help(cls):
    X, y = make_classification(
        700, 13, n_informative=2, n_clusters_per_class=1, flip_y=0.3, random_state=0
    )
    model = cls().fit(X[:200], y[:200])
    assert model.n_faces_ == 1
    X, y = noisy_problem(3000)
    model = cls().fit(X[:1500], y[:1500])
    peer = SVC().fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > peer.score(X[1500:], y[1500:]) - 0.03


def test_many_classes_beat_a_linear_svm():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X / 16, y, random_state=0)
    model = Proper().fit(X, y)
    assert model.status_.shape == model.n_faces_.shape == model.margin_.shape == (10,)
    assert model.score(X_test, y_test) >= LinearSVC().fit(X, y).score(X_test, y_test)


def test_max_faces_caps_the_improper_learner():
    X, y = make_polyhedron(500, 6, n_faces=5, margin=0.03, random_state=0)
    model = Improper(gamma=0.03, max_faces=3, inside="positive").fit(X, y)
    assert model.n_faces_ <= 3
    assert model.status_ == "undecided"
    assert Improper(t=2, gamma=0.03).fit(X, y).status_ == "consistent"


@pytest.mark.parametrize(
    ("kernel", "m", "most_tiled"),
    [
        ("rbf", 400, 11_000),
        ("laplacian", 400, 11_000),
        ("rbf", 2400, 11_000),
        ("rbf", 2400, 99),
    ],
)
def test_cache_size_does_not_change_the_model(kernel, m, most_tiled, monkeypatch):
    monkeypatch.setattr(gram, "TILED_ROWS", most_tiled)
    X, y = noisy_problem(m)
    small, large = (
        Proper(1, 0.3, kernel=kernel, cache_size=s).fit(X, y) for s in (1.1, 200)
    )
    np.testing.assert_allclose(
        small.decision_function(NEW), large.decision_function(NEW), atol=1e-7
    )


def test_predict_in_float32_agrees_with_scores_even_at_the_boundary():
    X, y = noisy_problem(500)
    model = Proper(1, 0.03, kernel="rbf").fit(X, y)
    scores = model.decision_function(X)
    low, high = X[scores < 0][:100], X[scores > 0][:100]
    for _ in range(28):
        middle = (low + high) / 2
        above = model.decision_function(middle)[:, None] > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    rows = np.vstack([low, high, X])
    clear = np.abs(model.decision_function(rows)) > 1e-10
    assert clear[:200].sum() > 100
    np.testing.assert_array_equal(
        model.predict(rows)[clear], model.decision_function(rows)[clear] > 0
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("t", v) for v in (0, -1, 2.5, True, "4")],
        *[("gamma", v) for v in (0, 1e-7, 1.5, np.nan, None)],
        *[("kernel", v) for v in ("gauss", None, RBF)],
        *[("kernel_gamma", v) for v in (0, -1, "wide", np.inf)],
        *[
            ("class_weight", v)
            for v in ("even", {0: -1}, {0: np.nan}, [1, 2], {"x": 1})
        ],
        *[("kernel_params", v) for v in ([], {"width": 1}, {"gamma": -1})],
        ("degree", 1.5),
        ("coef0", np.nan),
        ("inside", 7),
        ("solver", "fast"),
        ("max_nodes", -1),
        ("cache_size", 0),
        ("n_jobs", 0),
        ("verbose", "yes"),
        ("random_state", -1),
    ],
    ids=str,
)
def test_bad_parameter_is_named(cls, name, value):
    with pytest.raises(ValueError, match=name):
        cls(**{"kernel": "rbf", name: value}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("params", [{"max_faces": 0}, {"t": 3, "max_faces": 2}])
def test_bad_max_faces_is_named(params):
    with pytest.raises(ValueError, match="max_faces"):
        Improper(**params).fit([[0], [1]], [0, 1])
