"""Each method for one face, on its own, against SciPy's general minimiser."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from oracles import kernel_gram, noisy_problem, optimum, potential
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from polyhedral_sklearn._core import gram as gram_module
from polyhedral_sklearn._core.face import best_face, single_face, start
from polyhedral_sklearn._core.face.blocks import solve_by_blocks
from polyhedral_sklearn._core.face.dual import (
    solve_directly,
    solve_iteratively,
)
from polyhedral_sklearn._core.face.objective import (
    GAP,
    OPTIMAL,
    FaceProblem,
    duality_gap,
)
from polyhedral_sklearn._core.face.primal import Moments, solve_bordered, solve_primal
from polyhedral_sklearn._core.face.sketch import sketched_start
from polyhedral_sklearn._core.gram import FactorGram
from polyhedral_sklearn._core.problem import Problem


@cache
def curved(m):
    """Rows in 100 dimensions of an RBF space, their sides, and uneven weights."""
    X, y = noisy_problem(m, 3)
    values, axes = np.linalg.eigh(rbf_kernel(X[:100], gamma=0.7))
    Z = rbf_kernel(X, X[:100], gamma=0.7) @ (axes / np.sqrt(values))
    return Z, y == 1, np.random.default_rng(0).uniform(0.2, 3, m)


def reached(face, Z, inside, cost):
    normal = face.coef @ Z[face.support]
    return potential(normal @ normal, Z @ normal + face.intercept, inside, cost)


def by_iteration(rows):
    sketch, slack = sketched_start(rows, np.ones(len(rows.ids)))
    return solve_iteratively(rows, slack, None, sketch)


def by_blocks(rows):
    best = solve_by_blocks(rows, np.ones(len(rows.ids)), None)
    for _ in range(20):
        if best.gap <= GAP * best.objective:
            break
        coef = np.bincount(best.face.support, best.face.coef, len(rows.ids))
        best = solve_by_blocks(rows, best.slack, coef)
    return best


METHODS = {
    "primal": (lambda rows: solve_primal(rows._replace(goal=OPTIMAL), rows.cost), 1e-8),
    "direct": (
        lambda rows: solve_directly(rows._replace(goal=OPTIMAL), rows.cost),
        1e-8,
    ),
    "iterative": (by_iteration, GAP),
    "blocks": (by_blocks, GAP),
}


@pytest.mark.parametrize(
    ("method", "m", "price"),
    [
        *[("primal", m, price) for m in (120, 600) for price in (0.1, 200)],
        *[("direct", 300, price) for price in (0.1, 200)],
        *[("iterative", 900, price) for price in (0.02, 0.2)],
        *[("blocks", 1100, price) for price in (0.2, 10)],
    ],
)
def test_method_reaches_the_optimum_and_reports_truly(method, m, price):
    (Z, inside, weight), (solve, tolerance) = curved(m), METHODS[method]
    gram = FactorGram(Z) if method == "primal" else kernel_gram(Z @ Z.T)
    rows = FaceProblem(gram, np.arange(m), 2.0 * inside - 1, price * weight)
    best, least = solve(rows), optimum(Z, inside, rows.cost)[0]
    objective = reached(best.face, Z, inside, rows.cost)
    assert objective == pytest.approx(least, rel=tolerance)
    assert best.objective == pytest.approx(objective)
    assert objective - least <= best.gap + 1e-8 * least
    slack = 1 - rows.sign * best.face.scores(gram)
    np.testing.assert_allclose(best.slack, slack, atol=1e-7)
    assert abs(best.face.coef.sum()) < 1e-8 * np.abs(best.face.coef).sum()


@pytest.mark.parametrize(
    ("form", "guess"),
    [
        *product(["columns", "tiles"], ["cold", "near", "opposite"]),
        ("sparse", "cold"),
        ("rows", "cold"),
    ],
)
def test_working_set_finds_the_face_of_the_rows_with_weight(form, guess, monkeypatch):
    if form == "rows":
        monkeypatch.setattr(gram_module, "TILED_ROWS", 1024)
    Z, inside, weight = curved(1500)
    weight = weight * (np.arange(1500) % 7 > 0)
    gram = {
        "columns": lambda: FactorGram(Z),
        "sparse": lambda: FactorGram(sparse.csr_matrix(Z)),
    }.get(form, lambda: kernel_gram(Z @ Z.T))()
    cost = 2 * weight / 0.7**2
    least, scores = optimum(Z, inside, cost)
    guess = {"cold": None, "near": 1.5 * scores, "opposite": -scores}[guess]
    model = single_face(Problem(gram, inside, weight, 0.7), guess)
    assert reached(model.faces[0], Z, inside, cost) == pytest.approx(least, rel=GAP)
    assert weight[model.faces[0].support].all()
    np.testing.assert_allclose(model.depth, model.faces[0].scores(gram), atol=1e-7)


@pytest.mark.parametrize("form", [FactorGram, lambda Z: kernel_gram(Z @ Z.T)])
def test_working_set_brings_in_the_few_support_rows_that_it_missed(form, monkeypatch):
    monkeypatch.setattr(start, "_SAMPLE_ROWS", 40)
    Z = np.random.default_rng(0).standard_normal((1500, 8)) / 5
    inside, cost = Z[:, 0] > 0.05, 2 / 0.02**2
    problem = Problem(form(Z), inside, np.ones(1500), 0.02)
    face, scores = best_face(problem, np.arange(1500))
    least = optimum(Z, inside, cost)[0]
    assert reached(face, Z, inside, cost) == pytest.approx(least, rel=GAP)
    np.testing.assert_allclose(scores, face.scores(problem.gram), atol=1e-7)


def test_a_guess_with_every_row_beyond_the_margin_is_only_a_guess():
    Z, inside, _ = curved(300)
    problem = Problem(FactorGram(Z), inside, np.ones(300), 1)
    face, _ = best_face(problem, np.arange(300), 9.0 * problem.sign)
    assert reached(face, Z, inside, 2) == pytest.approx(optimum(Z, inside, 2)[0])


def test_the_gap_is_the_primal_less_the_dual_objective():
    rng = np.random.default_rng(0)
    Z, sign = rng.standard_normal((20, 3)), np.resize([1.0, -1.0], 20)
    cost, mass = rng.lognormal(size=20), rng.random(10).repeat(2) / 2
    normal = sign * mass @ Z
    scores = Z @ normal + 0.3
    dual = 2 * mass.sum() - normal @ normal - mass @ (mass / cost)
    assert duality_gap(mass, 1 - sign * scores, cost) == pytest.approx(
        potential(normal @ normal, scores, sign > 0, cost) - dual
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_moments_follow_a_changing_subset(form):
    rng = np.random.default_rng(0)
    Z, cost = rng.standard_normal((60, 4)), rng.lognormal(size=60)
    cost[0] = 1e15  # when this row leaves, it must leave no rounding behind
    moments, active = Moments(form(Z), cost), np.ones(60, bool)
    moments.of(active)
    for changed in [0], [1, 2], [2, 3], range(10, 50), [20]:
        active = active ^ np.isin(np.arange(60), changed)
        mean, scatter = moments.of(active)
        rows, weight = Z[active], cost[active]
        np.testing.assert_allclose(mean, np.average(rows, axis=0, weights=weight))
        covariance = np.cov(rows.T, aweights=weight, bias=True)
        np.testing.assert_allclose(scatter, weight.sum() * covariance)


def test_the_bordered_system_agrees_with_numpy():
    rng = np.random.default_rng(0)
    Z, cost = rng.standard_normal((6, 5)), rng.lognormal(size=6)
    sign, system = np.resize([1.0, -1.0, -1.0], 6), 1 - np.eye(7)
    system[:6, :6] = Z @ Z.T + np.diag(1 / cost)
    expected = np.linalg.solve(system, np.append(sign, 0))
    np.testing.assert_allclose(
        np.append(*solve_bordered(Z @ Z.T, sign, cost)), expected
    )
