"""The two kernels of appendix 7.1, against their feature maps."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from polyhedral_sklearn import ImproperPolyhedralClassifier
from polyhedral_sklearn.kernels import LiftedKernel, SphereKernel

A, B = np.split(np.random.default_rng(0).uniform(-1, 1, size=(170, 3)), [100])
both = pytest.mark.parametrize("cls", [SphereKernel, LiftedKernel])


def features(cls, X):
    if cls is SphereKernel:
        X = np.column_stack([X, np.ones(len(X))])
        return X / np.linalg.norm(X, axis=1, keepdims=True)
    return np.column_stack([X, np.sqrt(np.maximum(1 - (X**2).sum(axis=1), 0))])


def shared_letters(A, B, weight=1.0):
    return weight * np.array([[len(set(a) & set(b)) for b in B] for a in A])


@both
@pytest.mark.parametrize("radius", [0.9, 2.0])
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.coo_array])
def test_values_are_products_of_the_feature_map(cls, radius, form):
    left, right = features(cls, A / radius), features(cls, B / radius)
    assert_allclose(cls(radius=radius)(form(A), form(B)), left @ right.T, atol=1e-12)
    assert_allclose(cls(radius=radius)(form(A)), left @ left.T, atol=1e-12)


@both
@pytest.mark.parametrize(
    ("base", "params"),
    [("rbf", {}), ("poly", {"degree": 2}), ("laplacian", {"gamma": 3}), ("cosine", {})],
)
def test_named_base_equals_the_callable_and_lands_on_the_sphere(cls, base, params):
    def function(A, B):
        return pairwise_kernels(A, B, metric=base, **params)

    K = cls(base, radius=2, base_params=params)(A)
    assert_allclose(K, cls(function, radius=2)(A), atol=1e-7)
    assert_allclose(K.diagonal(), 1)
    assert np.linalg.eigvalsh(K).min() > -1e-10


def test_lift_adds_no_noise_to_rows_on_the_rim():
    rim = A / np.linalg.norm(A, axis=1, keepdims=True)
    assert_allclose(LiftedKernel()(rim, B / 2), rim @ B.T / 2, atol=1e-14)


@both
@pytest.mark.parametrize("solver", ["auto", "von_neumann"])
def test_any_labels_become_separable(cls, solver):
    X = np.array([(i, j) for i in range(-1, 2) for j in range(-1, 2)]) / 3
    y = np.arange(9) % 2
    model = ImproperPolyhedralClassifier(gamma=0.02, solver=solver, max_nodes=None)
    with pytest.warns(ConvergenceWarning):
        assert (
            clone(model).set_params(solver="von_neumann").fit(X, y).status_ == "refuted"
        )
    model.set_params(kernel=cls()).fit(X, y)
    assert model.status_ == "consistent"
    assert_array_equal(model.predict(X), y)


@both
def test_objects_as_rows_and_pickling(cls):
    words, y = ["aa", "ab", "cc", "cd"], [0, 0, 1, 1]
    kernel = cls(shared_letters, radius=2, base_params={"weight": 2.0})
    letters = np.array([[c in word for c in "abcd"] for word in words])
    assert_allclose(kernel(words), cls(radius=np.sqrt(2))(letters), atol=1e-12)
    model = ImproperPolyhedralClassifier(kernel=kernel).fit(words, y)
    assert pickle.loads(pickle.dumps(model)).predict(["ba", "dc"]).tolist() == [0, 1]


@both
def test_grid_search_tunes_the_kernel(cls):
    X, y = make_circles(80, factor=0.4, noise=0.03, random_state=0)
    model = ImproperPolyhedralClassifier(kernel=cls(), inside="negative")
    search = GridSearchCV(model, {"kernel__radius": [1e3, 1.2]}, cv=2).fit(X, y)
    assert search.best_params_ == {"kernel__radius": 1.2}
    assert search.best_score_ > 0.9
    assert model.kernel.radius == 1


@both
def test_nested_parameters_do_not_reach_a_fitted_model(cls):
    y = A[:, 0] > 0
    model = ImproperPolyhedralClassifier(kernel=cls(RBF(1.0), radius=1.5)).fit(A, y)
    before = model.decision_function(B)
    model.set_params(kernel__base__length_scale=0.3)
    assert_array_equal(model.decision_function(B), before)
    assert not np.allclose(clone(model).fit(A, y).decision_function(B), before)


@both
def test_svc_takes_them_too(cls):
    y, kernel = A[:, 0] > 0, cls(radius=2)
    plain = SVC(kernel="linear").fit(features(cls, A / 2), y)
    assert_array_equal(
        SVC(kernel=kernel).fit(A, y).predict(B), plain.predict(features(cls, B / 2))
    )


@both
@pytest.mark.parametrize(
    ("params", "match"),
    [
        ({"radius": 0}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"radius": "big"}, "radius"),
        ({"radius": 1e-200}, "radius"),
        ({"base": "precomputed"}, "base must be"),
        ({"base_params": 3}, "base_params"),
        ({"base_params": {"gamma": 1}}, "base_params"),
        ({"base": "rbf", "base_params": {"gamma": -1}}, "base_params"),
        ({"base": "rbf", "base_params": {"gamma": "scale"}}, "training rows"),
        ({"base": lambda A, B: 1.0}, "shape"),
        ({"base": lambda A, B: -A @ B.T}, "positive semi-definite"),
    ],
)
def test_bad_parameters(cls, params, match):
    with pytest.raises(ValueError, match=match):
        cls(**params)(A, B)


@both
def test_bad_rows(cls):
    with pytest.raises(ValueError, match="features"):
        cls()(A, B[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        cls()([[np.nan]])
