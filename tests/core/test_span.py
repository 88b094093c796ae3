"""The parts of a capped fit, against an explicit projection on the landmarks' hull."""

import numpy as np
import pytest
from oracles import kernel_gram, optimum, potential

from polyhedral_sklearn._core.face.objective import GAP, FaceProblem
from polyhedral_sklearn._core.face.streamed import solve_streamed
from polyhedral_sklearn._core.lowrank import span_of
from polyhedral_sklearn._core.problem import Face, Problem
from polyhedral_sklearn._core.search.landmarks import capped
from polyhedral_sklearn._core.span import SpanGram

X = np.random.default_rng(0).standard_normal((1000, 30)) / 7
INSIDE = X[:, 0] + X[:, 1] + X[:, 2] ** 2 > 0.1
K, ALL = X @ X.T, np.arange(1000)


def projected(count, cache_bytes=0):
    """Return the Gram on the hull of the first rows, and the projections by QR."""
    whole = kernel_gram(K)
    span = span_of(whole, np.arange(count), count, 1e-9)
    axes = np.linalg.qr((X[1:count] - X[0]).T)[0]
    return SpanGram(whole, span, cache_bytes), X @ axes


def test_combinations_are_projected_on_the_hull_of_the_landmarks():
    (gram, Z), rng = projected(12), np.random.default_rng(0)
    support, coef = rng.permutation(1000)[:40], rng.standard_normal(40)
    landmarks, compact = gram.compact(coef, support)
    assert set(landmarks) == set(range(12))
    for got in gram.combine(coef, support), compact @ K[landmarks]:
        np.testing.assert_allclose(got, Z @ (coef @ Z[support]), atol=1e-12)
    np.testing.assert_allclose(gram.block(support, ALL), Z[support] @ Z.T, atol=1e-12)


def test_witnesses_are_measured_before_the_projection():
    gram, pair = projected(3)[0], np.array([100, 200])
    distance = np.linalg.norm(X[100] - X[200])
    assert gram.longest(np.array([1.0, -1.0]), pair) == pytest.approx(distance)


@pytest.mark.parametrize(("price", "cache_bytes"), [(1, 0), (200, 1e8), (1e4, 1e8)])
def test_the_streamed_face_is_the_best_in_the_span(price, cache_bytes):
    gram, Z = projected(26, cache_bytes)
    rows = FaceProblem(gram, ALL, 2.0 * INSIDE - 1, price * np.linspace(0.5, 2, 1000))
    start = Face(np.array([0, 1]), np.array([1.0, -1.0]), 0.0)
    best = solve_streamed(rows, start)
    normal = best.face.coef @ X[best.face.support]
    scores = X @ normal + best.face.intercept
    reached = potential(normal @ normal, scores, INSIDE, rows.cost)
    assert reached == pytest.approx(optimum(Z, INSIDE, rows.cost)[0], rel=GAP)
    assert best.objective == pytest.approx(reached)
    np.testing.assert_allclose(best.slack, 1 - rows.sign * scores, atol=1e-9)


@pytest.mark.parametrize("price", [1, 200])
def test_rows_that_the_streamed_face_set_aside_come_back(price):
    (gram, Z), inside = projected(26), X[:, 0] > 0
    rows = FaceProblem(gram, ALL, 2.0 * inside - 1, np.full(1000, price))
    steep = np.linalg.lstsq(X[:40].T, [50, 25] + [0] * 28, rcond=None)[0]
    best = solve_streamed(rows, Face(ALL[:40], steep, 0.0))
    assert best.objective == pytest.approx(optimum(Z, inside, price)[0], rel=GAP)


def test_the_streamed_face_recovers_from_a_start_far_off():
    gram, Z = projected(26)
    inside = X[:, 0] > 0.3
    rows = FaceProblem(gram, ALL, 2.0 * inside - 1, np.ones(len(X)))
    coef = np.linalg.lstsq(X[:40].T, np.eye(30)[1] * 25, rcond=None)[0]
    found = solve_streamed(rows, Face(ALL[:40], coef, -15)).objective
    assert found == pytest.approx(optimum(Z, inside, rows.cost)[0], rel=2 * GAP)


def test_landmarks_are_distinct_rows_near_the_boundary():
    problem = Problem(kernel_gram(K), 1 * (X[:, 0] > 0), np.ones(1000), 0.1)
    landmarks = capped(problem, 20, 0).gram.compact(np.ones(1), ALL[:1])[0]
    assert len(set(landmarks)) == len(landmarks) == 20
    height = np.abs(X[:, 0])
    assert np.median(height[landmarks]) < np.median(height) / 2
