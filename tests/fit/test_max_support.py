"""A cap on the support rows, through the public interface."""

import re

import numpy as np
import pytest
from oracles import noisy_problem, optimum, peak_bytes, potential
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn._validation.parameters import SOLVERS
from polyhedral_sklearn.certificates import verify
from polyhedral_sklearn.datasets import make_polyhedron

NEW, TRUTH = noisy_problem(1000, seed=1)
KERNELS = ["linear", "rbf", "poly", "laplacian", "cosine", "sigmoid", "precomputed"]


@pytest.mark.filterwarnings("ignore:The kernel is not positive")
@pytest.mark.parametrize(("cap", "t", "classes"), [(1, 2, 2), (2, 1, 4), (12, 3, 3)])
@pytest.mark.parametrize("kernel", [*KERNELS, rbf_kernel])
def test_the_cap_holds_and_the_status_is_true(kernel, cap, t, classes):
    X, y = noisy_problem(80, classes=classes)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    model = Proper(t, 0.3, kernel=kernel, max_support=cap).fit(X, y)
    assert model.dual_coef_.shape[1] == len(model.support_) <= cap
    scores, many = model.face_scores(X), classes > 2
    for label, status, proof in zip(
        model.classes_ if many else [model.inside_class_],
        np.ravel(model.status_),
        model.certificate_ if many else [model.certificate_],
        strict=True,
    ):
        inside = scores[:, model.face_class_ == label].min(axis=1) > 0
        assert (status == "consistent") == np.array_equal(inside, y == label)
        assert (status == "refuted") == verify(proof, X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_the_papers_solvers_refuse_a_cap(solver):
    X, y = make_polyhedron(40, 2, n_faces=2, margin=0.2, random_state=0)
    with pytest.raises(ValueError, match="max_support"):
        Proper(2, 0.2, solver=solver, max_support=5).fit(X, y)


@pytest.mark.parametrize("cap", [1, 2, 4])
def test_a_span_too_small_for_separable_rows_does_not_refute(cls, cap):
    X, y = make_polyhedron(120, 6, n_faces=3, margin=0.1, random_state=0)
    for t, kernel, gamma in (3, "linear", 0.1), (1, "rbf", 0.01):
        model = cls(t, gamma, kernel=kernel, inside="positive", max_nodes=200)
        assert model.fit(X, y).status_ == "consistent"
        model.set_params(max_support=cap).fit(X, y)
        assert model.status_ == ("undecided" if model.score(X, y) < 1 else "consistent")


@pytest.mark.parametrize(("m", "cap"), [(300, 30), (34_000, 24)])
def test_a_capped_face_is_the_best_on_its_support(m, cap):
    X, y = noisy_problem(m)
    model = Proper(1, 0.5, kernel="rbf", kernel_gamma=0.2, max_support=cap).fit(X, y)
    K, beta = rbf_kernel(model.support_vectors_, gamma=0.2), model.dual_coef_[0]
    # The coefficients sum to zero, so the face lies along the support's affine hull.
    edges = np.eye(len(K))[1:] - np.eye(len(K))[0]
    basis = np.linalg.solve(np.linalg.cholesky(edges @ K @ edges.T), edges)
    Z = rbf_kernel(X, model.support_vectors_, gamma=0.2) @ basis.T
    cost = 2 / (0.5 * model.radius_) ** 2
    reached = potential(beta @ K @ beta, model.decision_function(X), y == 1, cost)
    assert reached == pytest.approx(optimum(Z, y == 1, cost)[0], rel=2e-3)


def test_a_modest_cap_costs_little_accuracy_and_a_loose_one_none(cls):
    X, y = noisy_problem(500)
    free, modest, loose = (
        cls(gamma=0.3, kernel="rbf", max_support=cap).fit(X, y)
        for cap in (None, 40, 500)
    )
    assert len(free.support_) > 200
    assert modest.score(NEW, TRUTH) > free.score(NEW, TRUTH) - 0.015
    np.testing.assert_array_equal(loose.dual_coef_, free.dual_coef_)


@pytest.mark.parametrize("classes", [2, 3])
def test_weights_are_repeats_in_any_order_form_or_cache(classes):
    X, y = noisy_problem(300, classes=classes)
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=300)
    order = rng.permutation(np.arange(300).repeat(counts))
    model = Proper(kernel="rbf", max_support=25)
    expected = model.fit(X, y, counts).decision_function(NEW)
    np.testing.assert_array_equal(
        model.fit(X, y, counts).decision_function(NEW), expected
    )
    assert counts[model.support_].all()
    for form, cache_size in (
        (np.asarray, 200),
        (np.asarray, 1e-3),
        (sparse.csr_array, 9),
    ):
        model.set_params(cache_size=cache_size).fit(form(X[order]), y[order])
        np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-5)


def test_a_capped_fit_reports_and_can_be_interrupted(capsys):
    X, y = noisy_problem(300)
    calls, patience = [], [np.inf]

    def impatient(A, B):
        calls.append(1)
        if len(calls) == patience[0]:
            raise KeyboardInterrupt
        return rbf_kernel(A, B)

    model = Proper(1, kernel=impatient, max_support=10, cache_size=0.01, verbose=1)
    model.fit(X, y)
    assert re.search(f"one face.*{model.status_}", capsys.readouterr().out, re.DOTALL)
    patience[0], fresh = len(calls) // 2, Proper(**model.get_params())
    calls.clear()
    with pytest.raises(KeyboardInterrupt):
        fresh.fit(X, y)
    assert len(calls) == patience[0]
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@pytest.mark.parametrize("cap", [16, 128])
def test_a_memory_map_of_float32_is_not_copied_whole(tmp_path, cap):
    X = np.random.default_rng(0).standard_normal((100_000, 100), np.float32)
    y = X[:, :50].sum(axis=1) > 0
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = Proper(1, 1, kernel="rbf", max_support=cap, cache_size=1)
    assert peak_bytes(lambda: model.fit(mapped, y)) < X.nbytes


@pytest.mark.parametrize("cap", [0, -1, 2.5, True, "auto"])
def test_a_bad_cap_is_named(cls, cap):
    with pytest.raises(ValueError, match="max_support"):
        cls(max_support=cap).fit([[0], [1]], [0, 1])


def test_a_rare_class_gets_landmarks_of_its_own():
    X, y = np.random.default_rng(0).standard_normal((3000, 6)), np.arange(3000) < 20
    X[y, 0] += 9
    model = Proper(1, kernel="rbf", max_support=32).fit(X, y, np.where(y, 1, 100))
    assert model.predict(X[y]).mean() >= 0.9
