"""Exact faces for a given assignment of rows, and dropping spare ones."""

import numpy as np
import pytest
from oracles import noisy_problem, optimum
from search_cases import SQUARE, problem_of, square

from polyhedral_sklearn._core.problem import Face, Polyhedron
from polyhedral_sklearn._core.search import refine


def faces_at(problem, normals, intercept=0.3):
    """Return the polyhedron with these normals, scaled as soft faces are."""
    X, rows = problem.gram.features, np.arange(len(problem.gram))
    coefs = np.linalg.lstsq(X.T, np.transpose(normals), rcond=None)[0].T
    return Polyhedron(problem, [Face(rows, c, intercept).scaled(33) for c in coefs])


def test_polish_turns_crooked_faces_into_the_best_for_their_rows():
    X, y = square(200)
    problem = problem_of(X, y, 0.02)
    crooked = faces_at(problem, SQUARE @ np.array([[1, 0.35], [-0.35, 1]]))
    polished = refine.polish(problem, crooked)
    assert crooked.errors > 3
    assert (polished.errors, len(polished.faces)) == (0, 4)
    owner = crooked.scores.argmin(axis=0)
    for face, got in enumerate(refine._resolve(problem, crooked)):
        scores = optimum(X, y, 2 / 0.02**2 * (y | (owner == face)))[1]
        np.testing.assert_allclose(got.scores(problem.gram), scores, atol=1e-3)


def test_polish_never_adds_errors():
    X, y = noisy_problem(150, 2)
    problem = problem_of(X / 4, y, 1, np.where(y, 1.0, 20))
    start = faces_at(problem, SQUARE, 0.25)
    assert Polyhedron(problem, refine._resolve(problem, start)).errors > start.errors
    assert refine.polish(problem, start).errors == start.errors


def test_only_faces_that_are_not_needed_are_dropped():
    problem = problem_of(*square(300), 0.02)
    spare = faces_at(problem, [*SQUARE, [0.45, 0.45], [1, 0]])
    for thin in refine.drop_redundant, refine.simplify:
        thinned = thin(problem, spare)
        assert (thinned.errors, len(thinned.faces)) == (0, 4)


@pytest.mark.parametrize("light", [False, True])
def test_a_consistent_polyhedron_slides_toward_the_lighter_side(light):
    X, y = square(200)
    problem = problem_of(X, y, weight=np.where(y == light, 1e-3, 1))
    start = faces_at(problem, SQUARE)
    moved = refine.honour_weights(problem, start)
    before, after = (np.abs(each.depth[y == light]).min() for each in (start, moved))
    assert moved.errors == 0
    assert after < before / 2
    np.testing.assert_allclose(Polyhedron(problem, moved.faces).depth, moved.depth)


def test_margin_and_errors_leave_out_the_rows_held_out():
    X, y = square(200)
    flipped = y ^ (np.arange(200) < 7)
    problem = problem_of(X, flipped)
    assert faces_at(problem, SQUARE).errors == 7
    problem = problem.without(np.arange(7))
    model = faces_at(problem, SQUARE)
    assert model.errors == 0
    gap = np.abs(np.abs(X[7:]).max(axis=1) - 0.3).min()
    assert model.margin(problem) == pytest.approx(gap)
