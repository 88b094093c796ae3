"""The steps of a subtype fit, against independent answers."""

import numpy as np
import pytest
from sklearn.covariance import ledoit_wolf

from polyhedral_sklearn._subtypes.faces import shifts_to_fill
from polyhedral_sklearn._subtypes.metric import whitener
from polyhedral_sklearn._subtypes.stability import _is_split


@pytest.mark.parametrize("shape", [(80, 9), (12, 31)])
def test_whitening_caps_ledoit_and_wolfs_variances_at_their_median(shape):
    random = np.random.default_rng(0)
    rows = random.normal(size=shape) @ random.normal(size=(shape[1],) * 2)
    covariance = ledoit_wolf(rows, assume_centered=True)[0]
    variances = np.linalg.eigvalsh(covariance)
    whiten = whitener(rows, np.ones(len(rows)))
    np.testing.assert_allclose(
        np.linalg.eigvalsh(whiten(whiten(covariance).T)),
        np.minimum(variances / np.median(variances), 1),
    )


@pytest.mark.parametrize("seed", range(10))
def test_shifted_faces_each_reject_some_row_the_most(seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(6, 7)) + random.normal(0, 5, size=(6, 1))
    moved = scores - shifts_to_fill(scores)[:, None]
    assert set(moved.argmin(axis=0)[moved.min(axis=0) < 0]) == set(range(6))
    assert not shifts_to_fill(moved).max() > 1e-12


@pytest.mark.parametrize(
    ("draw", "least", "most"),
    [
        (lambda r: r.normal(size=150), 0, 2),
        (lambda r: r.standard_t(3, 150), 0, 2),
        (lambda r: r.uniform(-1, 1, 150), 0, 15),
        (lambda r: r.normal(size=150) + r.choice([-2, 2], 150), 95, 100),
    ],
    ids=["normal", "heavy tails", "uniform", "two groups"],
)
def test_how_often_a_sample_counts_as_two_groups(draw, least, most):
    random = np.random.default_rng(0)
    assert least <= sum(_is_split(draw(random), True) for _ in range(100)) <= most
