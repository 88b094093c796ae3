"""The loop over working sets: the gap that it closes, and the work that it takes."""

from functools import cache

import numpy as np
import pytest
from oracles import noisy_problem
from sklearn.metrics.pairwise import rbf_kernel

from polyhedral_sklearn._core.face import best_face, single_face, working_set
from polyhedral_sklearn._core.face.dual import solve_directly
from polyhedral_sklearn._core.face.objective import GAP, FaceProblem
from polyhedral_sklearn._core.face.selection import FEW_ROWS, near_margin, next_rows
from polyhedral_sklearn._core.problem import Problem
from polyhedral_sklearn._spaces import RBF

WIDTH = 0.5


@cache
def clumps():
    """Clean rows in tight clumps, so that most lie just beyond the margin."""
    rng = np.random.default_rng(0)
    clump = rng.integers(12, size=6000)
    X = 2 * rng.standard_normal((12, 4))[clump] + rng.normal(0, 0.1, (6000, 4))
    return X, clump % 2


def problem_of(X, y, gamma):
    gram = RBF("rbf", {"gamma": WIDTH}).gram(X, cache_bytes=1e8)
    return Problem(gram, y, np.ones(len(y)), gamma)


def true_gap(face, X, y, gamma):
    """Return the relative duality gap, from scikit-learn's kernel in float64."""
    sign, cost = 2 * y - 1, 2 / gamma**2
    image = face.coef @ rbf_kernel(X[face.support], X, gamma=WIDTH)
    length = face.coef @ image[face.support]
    slack = np.maximum(1 - sign * (image + face.intercept), 0)
    primal = length + cost * slack @ slack
    dual = 2 * face.coef @ sign[face.support] - length - face.coef @ face.coef / cost
    return abs(1 - dual / primal)


@pytest.fixture
def sizes(monkeypatch):
    """The sizes of the working sets that get solved."""
    seen, solve = [], working_set.solve_rows

    def recorded(rows, *start):
        seen.append(len(rows.ids))
        return solve(rows, *start)

    monkeypatch.setattr(working_set, "solve_rows", recorded)
    return seen


@pytest.mark.parametrize("gamma", [0.3, 0.1])
def test_working_sets_stay_near_the_size_of_the_support(gamma, sizes):
    X, y = clumps()
    model = single_face(problem_of(X, y, gamma))
    assert np.mean(np.abs(model.depth) < 1.1) > 0.5
    assert max(sizes) < 2 * len(model.faces[0].support) + FEW_ROWS < len(y) / 5
    assert true_gap(model.faces[0], X, y, gamma) < GAP


@pytest.mark.parametrize("gap", [GAP, 0.05])
def test_a_path_of_margins_closes_each_gap(gap):
    (X, y), scores = noisy_problem(1400, 4), None
    for gamma in 1, 0.25, 0.03:
        face, scores = best_face(problem_of(X, y, gamma), np.arange(1400), scores, gap)
        assert true_gap(face, X, y, gamma) < gap
        image = face.coef @ rbf_kernel(X[face.support], X, gamma=WIDTH)
        np.testing.assert_allclose(scores, image + face.intercept, atol=0.02)


def test_a_good_guess_leaves_one_round(sizes):
    X, y = clumps()
    problem = problem_of(X, y, 0.1)
    scores = single_face(problem).depth
    assert len(sizes) > 2
    sizes.clear()
    single_face(problem, scores, gap=0.02)
    assert len(sizes) == 1


def test_a_guess_with_far_too_many_active_rows_is_soon_given_up(sizes):
    X, y = (part[:2000] for part in clumps())
    face, _ = best_face(problem_of(X, y, 0.1), np.arange(2000), np.zeros(2000))
    assert sizes[0] == 2000 > 2 * sizes[-1]
    assert true_gap(face, X, y, 0.1) < GAP


def test_a_factorisation_leaves_float32_when_that_is_too_coarse():
    X, y = noisy_problem(200, 2)
    gram, cost = problem_of(X, y, 1).gram, np.full(200, 2 / 0.02**2)
    rows = FaceProblem(gram, np.arange(200), 2.0 * y - 1, cost, goal=1e-11)
    assert rows.rough
    assert true_gap(solve_directly(rows, np.ones(200)).face, X, y, 0.02) < 1e-9


def test_the_next_working_set_keeps_the_support_and_at_most_doubles_it():
    slack = np.random.default_rng(0).uniform(-1, 1, 5000)
    working = np.arange(600)
    support = slack[working] > 0
    chosen = next_rows(working, slack, support)
    assert set(working[support]) < set(chosen)
    assert (slack[chosen] > 0).all()
    assert len(set(chosen)) == len(chosen) == 2 * support.sum()


def test_rows_that_were_not_scored_are_never_near_the_margin():
    slack = np.append([0.5, -3.0], np.full(500, -np.inf))
    assert np.flatnonzero(near_margin(slack)).tolist() == [0, 1]
