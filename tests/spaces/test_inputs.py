"""Kernels as users write them: sampled, costly, on any rows, and of any width."""

import warnings
from collections import Counter, deque

import numpy as np
import pandas as pd
import pytest
from oracles import noisy_problem
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import PolyhedralRuleClassifier as Rules
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.certificates import verify

Y4 = [0, 0, 1, 1]

# Kernels estimated by sampling


def sampled(shots):
    rng = np.random.default_rng(0)
    return lambda A, B: rng.binomial(shots, rbf_kernel(A, B, gamma=0.3)) / shots


@pytest.mark.parametrize(("shots", "gamma"), [(100, 1), (1024, 1), (1024, 0.1)])
@pytest.mark.parametrize("precomputed", [False, True])
def test_a_sampled_kernel_is_as_accurate_as_in_svc(precomputed, shots, gamma):
    X, y = noisy_problem(1200)
    X, new, y, truth = X[:200], X[200:], y[:200], y[200:]
    kernel = sampled(shots)
    K, K_new = kernel(X, X), kernel(new, X)
    peer = SVC(C=1 / gamma**2, kernel="precomputed").fit(K, y).score(K_new, truth)
    model = Proper(gamma=gamma, kernel="precomputed" if precomputed else kernel)
    with pytest.warns(UserWarning, match="they are estimates"):
        model.fit(K if precomputed else X, y)
    assert model.score(K_new if precomputed else new, truth) > peer - 0.03


@pytest.mark.parametrize(
    "params", [{"t": 1}, {"max_nodes": None}, {"cache_size": 0.01}]
)
def test_a_sampled_kernel_never_refutes(params):
    X, y = noisy_problem(60)
    assert Proper(gamma=0.9, kernel="rbf").fit(X, y).status_ == "refuted"
    for kernel, rows in (sampled(1024), X), ("precomputed", sampled(1024)(X, X)):
        with pytest.warns(UserWarning, match="not positive semi-definite"):
            model = Proper(gamma=0.9, kernel=kernel, **params).fit(rows, y)
        assert (model.status_, model.certificate_) == ("undecided", None)


@pytest.mark.filterwarnings("ignore:The kernel is not positive")
@pytest.mark.parametrize("noise", [1e-8, 1e-7, 1e-6, 1e-5, 1e-4])
def test_a_slightly_noisy_kernel_refutes_only_what_verifies(noise):
    (X, y), rng = noisy_problem(30), np.random.default_rng(0)

    def kernel(A, B):
        return rbf_kernel(A, B, gamma=0.5) + rng.normal(0, noise, (len(A), len(B)))

    model = Proper(1, 0.9, kernel=kernel).fit(X, y)
    assert verify(model.certificate_, X, y) == (model.status_ == "refuted")


def test_one_long_row_of_a_precomputed_kernel_does_not_merge_the_others():
    X = np.random.default_rng(0).standard_normal((100, 4)) * [1, 1, 1, 0]
    y = X[:, 0] + X[:, 1] > 0
    X[0] = 0, 0, 0, 1e8
    assert Proper(kernel="precomputed").fit(X @ X.T, y).score(X @ X.T, y) > 0.97


ASYMMETRIC = {
    "row scaled": lambda A, B: rbf_kernel(A, B) * np.exp(A[:, :1] / 2),
    "row shifted": lambda A, B: rbf_kernel(A, B) + 0.1 * A[:, :1],
    "twisted": lambda A, B: A @ np.roll(B, 1, axis=1).T,
    "one-sided": lambda A, B: rbf_kernel(A, B) * (A[:, :1] >= B[:, 0]),
}


@pytest.mark.parametrize("kind", ASYMMETRIC)
def test_a_plainly_asymmetric_kernel_is_refused(kind):
    (X, y), kernel = noisy_problem(100), ASYMMETRIC[kind]
    for name, rows in (kernel, X), ("precomputed", kernel(X, X)):
        with pytest.raises(ValueError, match="symmetric"):
            Proper(kernel=name).fit(rows, y)


# Costly callables


@pytest.mark.parametrize("classes", [2, 3])
def test_no_pair_is_asked_for_twice(cls, classes):
    X, y = noisy_problem(200, classes=classes)
    K, asked = rbf_kernel(X), np.zeros((200, 200), int)

    def kernel(A, B):
        pairs = np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))
        np.add.at(asked, pairs, 1)
        return K[pairs]

    cls(kernel=kernel).fit(np.arange(200)[:, None], y)
    assert asked.max() == 1
    assert asked.sum() < 0.55 * 200**2


# Rows are the kernel's business


def by_key(key):
    """Return a kernel that is 1 on rows with the same key, and the keys that it saw."""
    seen = Counter()

    def kernel(A, B):
        left, right = ([key(row) for row in rows] for rows in (A, B))
        seen.update(left + right)
        return np.array([[float(a == b) for b in right] for a in left])

    return kernel, seen


def items(row):
    return tuple(np.asarray(row, object).ravel().tolist())


BIG = 2**60
ROWS = {
    "int64 ids": np.array([[BIG], [BIG + 1], [BIG + 2], [BIG + 3]]),
    "uint64 ids": np.array([[2**64 - k] for k in (1, 2, 3, 4)], np.uint64),
    "lists of ids": [[BIG + k] for k in range(4)],
    "ids beyond int64": [[2**80 + k] for k in range(4)],
    "a frame of ids": pd.DataFrame({"id": BIG + np.arange(4), "n": 1}),
    "ids beside floats": pd.DataFrame({"id": BIG + np.arange(4), "x": 0.5}),
    "a frame with text": pd.DataFrame({"word": list("abcd"), "n": 1}),
    "scalars": [BIG + k for k in range(4)],
    "complex": np.array([[1 + 1j], [1 + 2j], [1 + 3j], [1 + 4j]]),
    "infinite": np.array([[np.inf, k] for k in range(4)]),
    "three axes": np.arange(24).reshape(4, 3, 2),
    "bytes": [b"a", b"b", b"c", b"d"],
    "a deque": deque([(1,), (1, 2), (2,), (2, 1, 0)]),
}


@pytest.mark.parametrize("kind", ROWS)
def test_rows_reach_a_callable_with_nothing_lost(kind):
    rows, (kernel, seen) = ROWS[kind], by_key(items)
    given = rows.astype(object).to_numpy() if hasattr(rows, "columns") else rows
    model = Proper(kernel=kernel).fit(rows, Y4)
    assert set(seen) == {items(row) for row in given}
    seen.clear()
    assert model.predict(rows).tolist() == Y4
    assert set(seen) == {items(row) for row in given}


def test_series_padded_with_nan_reach_a_callable(cls):
    X = np.where(np.tri(4), 1.0, np.nan)
    kernel, seen = by_key(lambda row: int(np.isnan(row).sum()))
    assert cls(kernel=kernel).fit(X, Y4).predict(X[::-1]).tolist() == Y4[::-1]
    assert set(seen) == {0, 1, 2, 3}


def test_rows_of_one_length_at_fit_may_be_ragged_at_predict(cls):
    model = cls(kernel=by_key(max)[0]).fit([[1, 0], [2, 0], [3, 0], [4, 0]], Y4)
    assert model.predict([[4], [0, 1, 1], [2, 3]]).tolist() == [1, 0, 1]
    assert model.predict([[0, 0, 4], [0, 1, 1]]).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_finite_numbers_reach_a_callable_as_float64(dtype):
    forms = set()

    def kernel(A, B):
        forms.update((type(rows), rows.dtype, rows.ndim) for rows in (A, B))
        return A @ B.T

    X = np.eye(4, dtype=dtype)
    for rows in X, X.tolist(), pd.DataFrame(X):
        Proper(kernel=kernel).fit(rows, Y4).predict(rows)
    assert forms == {(np.ndarray, np.dtype(np.float64), 2)}


def test_a_callable_that_needs_booleans_is_told_what_it_gets(cls):
    model = cls(kernel=lambda A, B: (A[:, None] & B).sum(axis=2))
    with pytest.raises(TypeError, match="arrive as float64"):
        model.fit(np.eye(4, dtype=bool), Y4)


# Widths


def chi2_distance(a, b):
    return np.sum((a - b) ** 2 / (a + b))


@pytest.mark.filterwarnings("ignore:The kernel is not positive")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("kernel", "metric"),
    [
        ("rbf", "sqeuclidean"),
        ("laplacian", "cityblock"),
        ("chi2", chi2_distance),
        ("poly", "sqeuclidean"),
        ("sigmoid", "sqeuclidean"),
    ],
)
def test_median_is_that_of_the_kernels_own_distance(kernel, metric, form):
    X, y = noisy_problem(42)  # an odd number of pairs
    X, new = np.abs(X), np.abs(X[:20] + 0.1)
    by_name, by_number = (
        Proper(1, kernel=kernel, kernel_gamma=width).fit(form(X), y)
        for width in ("median", 1 / np.median(pdist(X, metric)))
    )
    np.testing.assert_allclose(
        by_name.decision_function(new), by_number.decision_function(new), atol=1e-7
    )


@pytest.mark.parametrize("m", [50, 700])
def test_median_counts_weights_as_repeats_and_ignores_order(m):
    X, y = noisy_problem(m)
    counts = np.where(X[:, 2] > 0.5, 5, np.arange(m) % 2)
    model = Proper(1, 0.5, kernel="laplacian", kernel_gamma="median")
    order = np.random.default_rng(0).permutation(np.arange(m).repeat(counts))
    expected = model.fit(X[order], y[order]).decision_function(X)
    np.testing.assert_allclose(model.fit(X, y, counts).decision_function(X), expected)
    distances = pdist(X[order], "cityblock")
    model.set_params(kernel_gamma=1 / np.median(distances[distances > 0]))
    np.testing.assert_allclose(
        model.fit(X, y, counts).decision_function(X), expected, atol=0.01
    )


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_a_degenerate_scale_warns_and_median_mends_it(kernel):
    X, y = load_digits(return_X_y=True)
    X /= X.sum(axis=1, keepdims=True)
    with pytest.warns(UserWarning, match="the identity.*'median'") as caught:
        model = Proper(1, kernel=kernel).fit(X[::6], y[::6])
    assert len(caught) == 1
    model.set_params(kernel_gamma="median").fit(X[::6], y[::6])
    assert model.score(X[1::6], y[1::6]) > 0.9


def test_a_nearly_constant_gram_matrix_warns_only_under_scale():
    X, y = noisy_problem(100)
    with pytest.warns(UserWarning, match="nearly constant.*'median'"):
        Proper(1, kernel="laplacian").fit(1000 * X, y)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Proper(1, kernel="laplacian").fit(X, y)
        Proper(1, kernel="laplacian", kernel_gamma=1e-6).fit(1000 * X, y)
    assert not caught


# NumPy's integers

SHARED = {"t": 3, "gamma": 1, "max_nodes": 127, "max_support": 30, "cache_size": 127}
SHARED |= {"degree": 2, "coef0": 127, "kernel_gamma": 127, "n_jobs": 1}
SHARED |= {"verbose": 0, "random_state": 127}


@pytest.mark.parametrize("integer", [np.int8, np.uint64])
@pytest.mark.parametrize(
    ("model", "params"),
    [
        (Proper(kernel="poly"), SHARED),
        (Improper(kernel="poly"), SHARED | {"max_faces": 127}),
        (Rules(), {"max_terms": 12, "t": 2, "digits": 3, "random_state": 127}),
    ],
    ids=["proper", "improper", "rules"],
)
def test_numpy_integers_are_as_int(model, params, integer):
    X, y = noisy_problem(40, 2)
    narrow = {name: integer(value) for name, value in params.items()}
    expected, got = (
        clone(model).set_params(**each).fit(X, y).decision_function(X)
        for each in (params, narrow)
    )
    np.testing.assert_array_equal(got, expected)
