"""The steps of the local search, each against a naive twin or a planted answer."""

import numpy as np
import pytest
from oracles import kernel_gram, noisy_problem, optimum
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from polyhedral_sklearn._core.face import single_face
from polyhedral_sklearn._core.gram import FactorGram
from polyhedral_sklearn._core.problem import Face, Polyhedron, Problem
from polyhedral_sklearn._core.search import descent, refine, select
from polyhedral_sklearn._core.search import plane as plane_module
from polyhedral_sklearn._core.search import sample as sample_module
from polyhedral_sklearn._core.search.frame import Points, frame_of
from polyhedral_sklearn._core.search.plane import is_bent, plane_candidate
from polyhedral_sklearn._core.search.sample import Sample
from polyhedral_sklearn._core.search.select import Candidate

SQUARE = [[1, 0], [-1, 0], [0, 1], [0, -1]]


def problem_of(X, y, gamma=0.1, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    return Problem(FactorGram(X), 1 * y, weight, gamma)


def square(m, d=2):
    """Rows in and around a square of side 0.6, none within 0.03 of its edge."""
    X = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * m, d))
    X = X[np.abs(np.abs(X[:, :2]).max(axis=1) - 0.3) > 0.03][:m]
    return X, np.abs(X[:, :2]).max(axis=1) < 0.3


def faces_at(problem, normals, intercept=0.3):
    """Return the polyhedron with these normals, scaled as soft faces are."""
    X, rows = problem.gram.features, np.arange(len(problem.gram))
    coefs = np.linalg.lstsq(X.T, np.transpose(normals), rcond=None)[0].T
    return Polyhedron(problem, [Face(rows, c, intercept).scaled(33) for c in coefs])


# Frames


def test_points_are_the_matrix_less_its_centre():
    rng = np.random.default_rng(0)
    matrix = sparse.random(12, 5, 0.4, "csr", np.float32, random_state=0)
    centre = rng.random(5, np.float32)
    points, plain = Points(matrix, centre), matrix.toarray() - centre
    faces, shares = rng.random((2, 3, 5)), rng.random((2, 3, 12))
    rows = rng.integers(12, size=(2, 3))
    np.testing.assert_allclose(points.scores(faces), faces @ plain.T, atol=1e-5)
    np.testing.assert_allclose(points.combine(shares), shares @ plain, atol=1e-5)
    np.testing.assert_allclose(
        points.batches(rows)[0].rows(np.arange(3)), plain[rows[0]]
    )


@pytest.mark.parametrize("form", ["columns", "kernel", "sparse"])
def test_a_face_in_a_frame_has_the_same_scores_and_length_outside_it(form):
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((700, 6)) @ rng.standard_normal((6, 6)) / 20 + 0.1
    if form == "sparse":
        Z = sparse.random(700, 200, 0.03, "csr", random_state=0) / 3
    gram = kernel_gram(Z @ Z.T) if form == "kernel" else FactorGram(Z)
    rows = rng.permutation(700)[:600]
    frame = frame_of(gram, rows, 0.01, is_flat=True)
    place = rng.standard_normal(len(frame.metric))
    face, scores = frame.face(place), frame.points.scores(place)
    np.testing.assert_allclose(
        face.scores(gram, rows), scores, atol=0.01 * scores.std()
    )
    length = np.sum((face.coef @ Z[face.support]) ** 2)
    assert frame.metric @ place**2 == pytest.approx(length, rel=0.01)
    if form != "sparse":
        white = np.cov(frame.points.matrix[:, :-1].T)
        assert np.linalg.cond(white) < np.linalg.cond(np.cov(Z.T)) / 10


# Samples


def test_a_sample_stands_for_each_class_and_favours_the_small_ones(monkeypatch):
    monkeypatch.setattr(sample_module, "SAMPLE_ROWS", 300)
    rng = np.random.default_rng(0)
    X, weight = rng.standard_normal((3000, 2)), rng.uniform(1, 3, 3000)
    y, wild = rng.choice(3, 3000, p=[0.9, 0.08, 0.02]), np.arange(3000) < 100
    sample = Sample(Problem(FactorGram(X), y, weight, 0.1, wild=wild))
    labels = y[sample.rows]
    assert len(set(sample.rows)) == len(sample.rows) <= 306
    assert not wild[sample.rows].any()
    np.testing.assert_allclose(
        np.bincount(labels, sample.weight), np.bincount(y, weight * ~wild)
    )
    assert np.bincount(labels).min() > 40
    for label in range(3):
        assert np.ptp(np.bincount(sample.fold[labels == label], minlength=5)) <= 1


@pytest.mark.parametrize(("m", "copies"), [(200, 5), (2000, 2), (6000, 1)])
def test_each_held_out_row_is_unseen_by_its_own_copy_alone(m, copies):
    problem = problem_of(*noisy_problem(m))
    sample = Sample(problem)
    unseen = ~sample.seen(problem)
    assert len(unseen) == copies
    np.testing.assert_array_equal(unseen.sum(axis=0), sample.held_out)
    np.testing.assert_allclose(unseen.mean(axis=1), 0.2)


def test_the_dimension_is_the_rank_unless_the_space_is_curved():
    X, y = noisy_problem(200, 3)
    for K, dimension in [
        (X @ X.T / 20, 3),
        ((X @ X.T / 20 + 1) ** 2 / 4, 9),
        (rbf_kernel(X), np.inf),
        (rbf_kernel(X, gamma=0.01), np.inf),
    ]:
        sample = Sample(Problem(kernel_gram(K), y, np.ones(200), 0.1))
        assert sample.dimension == dimension


# Choices


def candidate(problem, sample, wrong, **fields):
    """Depths of 1 on the right side, except on the rows `wrong`."""
    depth = np.where(wrong, -1.0, 1.0) * problem.sign
    return Candidate(depth[sample.rows[sample.held_out]], **fields)


def test_the_richer_model_has_to_win_by_a_standard_error():
    problem, row = problem_of(*noisy_problem(200)), np.arange(200)
    sample = Sample(problem)
    # A sign test: of the n rows on which the two differ, the lead must exceed √n.
    for lost, won, wins in (
        (0, 0, False),
        (10, 14, False),
        (10, 16, True),
        (9, 0, False),
    ):
        simpler = candidate(problem, sample, row < won)
        richer = candidate(problem, sample, row >= 200 - lost)
        assert (select.choose(sample, problem, simpler, richer) is richer) == wins


def test_choices_count_the_weights():
    X, y = noisy_problem(200)
    heavy, light = np.arange(200) < 10, np.arange(200) >= 170
    for weight, wins in (1, False), (10, True):
        problem = problem_of(X, y, weight=np.where(heavy, weight, 1.0))
        sample = Sample(problem)
        simpler, richer = (candidate(problem, sample, rows) for rows in (heavy, light))
        assert (select.choose(sample, problem, simpler, richer) is richer) == wins


def test_a_team_is_judged_by_its_predictions_alone():
    X, y = noisy_problem(200, classes=3)
    sample = Sample(problem_of(X, y))
    labels = y[sample.rows]

    def team(errors, confidence):
        predicted = (labels + (np.arange(200) < errors)) % 3
        return [Candidate(confidence * (2.0 * (predicted == k) - 1)) for k in range(3)]

    first, confident, better = team(30, 0.1), team(30, 1), team(10, 0.01)
    assert select.choose_team(sample, [first, confident]) is first
    assert select.choose_team(sample, [first, confident, better]) is better


# The single face


def test_the_single_face_is_judged_on_rows_that_it_did_not_see():
    X, y = noisy_problem(100, 20)
    problem = problem_of(X / 7, y)
    sample = Sample(problem)
    plane = single_face(problem)
    depth = plane_candidate(sample, problem, plane).depth
    left_out = [
        optimum(X / 7, y == 1, 200 * (np.arange(100) != row))[1][row]
        for row in sample.rows[:30]
    ]
    optimism = np.abs(plane.depth[sample.rows[:30]] - left_out).mean()
    assert np.abs(depth[:30] - left_out).mean() < optimism / 4


def test_a_face_too_wide_for_leverages_is_solved_without_each_fold(monkeypatch):
    monkeypatch.setattr(plane_module, "WHITENED_COLUMNS", 1)
    X, y = noisy_problem(100, 20)
    problem = problem_of(X / 7, y)
    sample = Sample(problem)
    depth = plane_candidate(sample, problem, single_face(problem)).depth
    for fold in range(5):
        held = sample.rows[sample.fold == fold]
        scores = optimum(X / 7, y == 1, 200 * ~np.isin(np.arange(100), held))[1]
        np.testing.assert_allclose(depth[sample.fold == fold], scores[held], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_wedge_bends_the_single_face_and_noise_does_not(seed):
    rng = np.random.default_rng(seed)
    X, flipped = rng.standard_normal((1000, 5)) / 5, rng.random(1000) < 0.1
    for y, bent in (X[:, 0] > 0, False), (X[:, 0] + 0.1 > np.abs(X[:, 1]), True):
        problem = problem_of(X, y ^ flipped)
        assert is_bent(problem, single_face(problem)) == bent


# The descent


@pytest.mark.parametrize("m", [300, 1500])
def test_descent_finds_the_sides_of_a_square(m):
    X, y = square(m, 4)
    problem = problem_of(X, y, 0.03)
    sample = Sample(problem)
    places, _ = descent.descend(sample.task(problem), 4, 0)
    faces = [sample.frame.face(place) for place in places]
    normals = np.array([face.coef @ X[face.support] for face in faces])
    cosines = SQUARE @ normals[:, :2].T / np.linalg.norm(normals, axis=1)
    assert len(faces) == 4
    assert cosines.max(axis=1).min() > 0.98
    assert Polyhedron(problem, faces).errors <= m / 100


def test_descent_of_one_face_comes_near_the_optimum():
    rng = np.random.default_rng(0)
    X, weight = rng.standard_normal((1500, 5)) / 5, rng.lognormal(size=1500)
    y = X[:, 0] + 0.1 * rng.standard_normal(1500) > 0.1
    problem = problem_of(X, y, 1, weight / 20)
    sample = Sample(problem)
    face = sample.frame.face(descent.descend(sample.task(problem), 1, 0)[0][0])
    expected = optimum(X, y, 2 * problem.weight)[1]
    assert np.std(face.scores(problem.gram) - expected) < 0.1 * expected.std()


def test_batches_weigh_every_row_as_its_cost_does():
    X, y = square(1500)
    problem = problem_of(X, y, weight=np.linspace(1, 5, 1500))
    task, rng = Sample(problem).task(problem), np.random.default_rng(0)
    faces = rng.standard_normal((1, 3, 3)).astype(np.float32)
    total = np.zeros(1500)
    for _ in range(30):
        rows, weight = descent._batches(task, faces, task.cost[None], rng)
        total += np.bincount(rows.ravel(), weight.ravel(), 1500) / len(rows) / 30
    assert np.mean(np.abs(total / task.cost - 1)) < 0.2


# Refinement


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
