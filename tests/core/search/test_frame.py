"""The coordinates in which the descent runs."""

import numpy as np
import pytest
from oracles import kernel_gram
from scipy import sparse

from polyhedral_sklearn._core.gram import FactorGram
from polyhedral_sklearn._core.search.frame import Points, frame_of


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
