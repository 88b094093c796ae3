"""One face against independent solutions of its quadratic problem."""

import numpy as np
import pytest
from oracles import noisy_problem
from scipy import sparse
from scipy.optimize import minimize_scalar, nnls
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn._core import gram
from polyhedral_sklearn._core.face.newton import Point, line_search
from polyhedral_sklearn.datasets import make_polyhedron


def least_squares_face(X, y, weight, lam):
    """For a fixed intercept the dual is a non-negative least squares problem."""
    sign = 2.0 * y - 1
    system = np.vstack([X.T * sign, np.diag(np.sqrt(lam / weight))])

    def dual(b):
        target = np.append(np.zeros(X.shape[1]), (1 - sign * b) * np.sqrt(weight / lam))
        return nnls(system, target, maxiter=10**5)[0]

    low, high = -1e4, 1e4
    for _ in range(62):  # the optimal intercept balances the two sides' dual weights
        middle = (low + high) / 2
        low, high = (middle, high) if dual(middle) @ sign > 0 else (low, middle)
    slack = np.maximum(lam * dual(low) / weight, 0)
    active = slack > 0
    root = np.sqrt(weight[active] / lam)
    rows = np.column_stack([X[active], np.ones(active.sum())]) * root[:, None]
    penalty = np.eye(X.shape[1], X.shape[1] + 1)
    wanted = np.append(sign[active] * root, np.zeros(X.shape[1]))
    return np.linalg.lstsq(np.vstack([rows, penalty]), wanted, rcond=None)[0]


@pytest.mark.parametrize("gamma", [1, 0.1, 1e-2, 1e-4])
@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_linear_face_solves_its_quadratic_problem(gamma, noise, form):
    X, y = make_polyhedron(60, 4, n_faces=1, flip_y=noise, random_state=1)
    weight = np.random.default_rng(0).uniform(1, 3, len(y))
    model = Proper(1, gamma).fit(form(X), y, weight)
    expected = least_squares_face(X, y, weight, (gamma * model.radius_) ** 2 / 2)
    np.testing.assert_allclose(np.append(model.coef_, model.intercept_), expected, 1e-6)
    np.testing.assert_allclose(model.dual_coef_ @ X[model.support_], model.coef_, 1e-8)


@pytest.mark.parametrize(("m", "gamma"), [(80, 0.5), (80, 1e-4), (700, 0.1)])
def test_rbf_face_is_a_hard_margin_svm_with_a_loaded_diagonal(m, gamma):
    X, y = noisy_problem(m)
    model = Proper(1, gamma, kernel="rbf", kernel_gamma=1.0).fit(X, y)
    loaded = rbf_kernel(X, gamma=1.0) + (gamma * model.radius_) ** 2 / 2 * np.eye(m)
    svc = SVC(kernel="precomputed", C=1e12, tol=1e-9).fit(loaded, y)
    new = noisy_problem(50, seed=1)[0]
    expected = svc.decision_function(rbf_kernel(new, X, gamma=1.0))
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["newton", "blocks", "wide"])
def test_large_face_closes_the_duality_gap(method, monkeypatch):
    if method == "blocks":
        monkeypatch.setattr(gram, "TILED_ROWS", 100)
    X, y = noisy_problem(2600, 6)
    model, K = Proper(1, 0.3, kernel="rbf", kernel_gamma=0.2), rbf_kernel(X, gamma=0.2)
    if method == "wide":
        X = sparse.hstack([X, sparse.random(2600, 900, 0.01, random_state=0)]).tocsr()
        model, K = Proper(1, 0.3), (X @ X.T).toarray()
    model.fit(X, y)
    lam, sign = (0.3 * model.radius_) ** 2 / 2, 2 * y - 1
    beta, support = model.dual_coef_[0], model.support_
    length = beta @ K[np.ix_(support, support)] @ beta
    slack = np.maximum(1 - sign * model.decision_function(X), 0)
    primal = length + slack @ slack / lam
    dual = 2 * beta @ sign[support] - length - lam * beta @ beta
    assert abs(primal - dual) < 1e-3 * primal
    assert abs(beta.sum()) < 1e-6 * np.abs(beta).sum()
    margin = (sign * model.decision_function(X)).min() / np.sqrt(length) / model.radius_
    assert model.margin_ == pytest.approx(margin, rel=1e-3)


def test_working_set_on_many_rows_reaches_a_stationary_point():
    X, y = make_polyhedron(40_000, 8, n_faces=1, margin=0.01, random_state=0)
    model = Proper(1, 0.01).fit(X, y)
    sign = 2 * y - 1
    pull = sign * np.maximum(1 - sign * model.decision_function(X), 0)
    pull /= (0.01 * model.radius_) ** 2 / 2
    np.testing.assert_allclose(pull @ X, model.coef_[0], atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_line_search_finds_the_minimum(seed):
    rng = np.random.default_rng(seed)
    cost = 10 ** rng.uniform(-2, 8, 30)
    start, end = (
        Point(w, w, 0.0, rng.normal(-1, 1, 30)) for w in rng.standard_normal((2, 3))
    )

    def objective(step):
        point = start.toward(end, step)
        return point.normal @ point.normal + cost @ np.maximum(point.slack, 0) ** 2

    best = minimize_scalar(objective, bounds=(0, 1), options={"xatol": 1e-12})
    assert objective(line_search(start, end, cost)) <= best.fun * (1 + 1e-9)
