"""The core's helpers on arrays and on the ball, against their definitions."""

import numpy as np
import pytest
from oracles import kernel_gram, radius
from scipy import sparse

from polyhedral_sklearn._core import arrays
from polyhedral_sklearn._core.ball import distances_from_mean, robust_ball
from polyhedral_sklearn._core.gram import FactorGram


@pytest.mark.parametrize(("total", "size"), [(0, 3), (7, 3), (6, 3), (2, 9), (3, 0)])
def test_chunks_cover_the_range_once(total, size):
    pieces = [range(total)[span] for span in arrays.chunks(total, size)]
    assert [index for piece in pieces for index in piece] == list(range(total))
    assert all(0 < len(piece) <= max(size, 1) for piece in pieces)


@pytest.mark.parametrize(("total", "count"), [(5, 9), (10, 9), (2**31 - 1, 1000)])
def test_spread_takes_a_row_from_each_equal_part(total, count):
    parts = min(total, count)
    indices = arrays.spread(total, count)
    assert len(set(indices)) == parts
    assert (
        np.abs((indices + 0.5) / total * parts - (np.arange(parts) + 0.5)).max() <= 0.5
    )


def test_a_draw_stands_for_the_weight_of_every_stretch_of_rows():
    weight = np.random.default_rng(0).lognormal(0, 2, 1000)
    drawn, stands_for = arrays.draw(weight, 50)
    step = weight.sum() / 50
    assert len(drawn) <= 50
    assert set(drawn) > set(np.flatnonzero(weight > step)) != set()
    assert stands_for.sum() == pytest.approx(weight.sum())
    error = np.cumsum(np.bincount(drawn, stands_for, 1000) - weight)
    assert np.abs(error).max() < step


@pytest.mark.parametrize("count", [1, 2, 17, 40, 50])
def test_largest_is_a_stable_sort_that_ignores_rounding(count):
    rng = np.random.default_rng(0)
    values = rng.integers(1, 9, 40)
    expected = sorted(range(40), key=lambda i: -values[i])[:count]
    assert arrays.largest(values + 1e-12 * rng.random(40), count).tolist() == expected


def test_coarse_keeps_three_digits_and_drops_rounding():
    values = np.random.default_rng(0).lognormal(0, 30, 500)
    np.testing.assert_allclose(arrays.coarse(values), values, rtol=3e-4)
    np.testing.assert_array_equal(arrays.coarse(values / 3 * 3), arrays.coarse(values))


def test_squared_norms_of_sparse_and_dense_rows():
    X = sparse.random(9, 5, 0.3, "csr", random_state=0)
    expected = np.linalg.norm(X.toarray(), axis=1) ** 2
    for form in X, X.toarray():
        np.testing.assert_allclose(arrays.squared_norms(form), expected)


@pytest.mark.parametrize("shift", [0, 0.05, 3])
@pytest.mark.parametrize("m", [30, 400])
@pytest.mark.parametrize("form", [FactorGram, lambda Z: kernel_gram(Z @ Z.T)])
def test_the_ball_is_the_smaller_of_two(form, m, shift):
    rng = np.random.default_rng(m)
    Z, weight = rng.standard_normal((m, 3)), rng.lognormal(size=m)
    Z = Z / np.linalg.norm(Z, axis=1, keepdims=True) + shift
    ball = robust_ball(form(Z), np.arange(m) % 2, weight, (Z**2).sum(axis=1))
    assert ball.squared_radius == pytest.approx(radius(Z, weight) ** 2)
    assert (ball.shrink == 1).all()
    about_mean = ((Z - np.average(Z, axis=0, weights=weight)) ** 2).sum(axis=1)
    got = distances_from_mean(form(Z), np.arange(m), weight)
    np.testing.assert_allclose(got, about_mean)


def test_wild_rows_are_left_out_of_the_ball_and_pull_like_tame_ones():
    Z = np.random.default_rng(0).standard_normal((200, 3)) + 5
    Z[[3, 50], 0] = 1e3, -1e6
    ball = robust_ball(
        FactorGram(Z), np.arange(200) % 2, np.ones(200), (Z**2).sum(axis=1)
    )
    tame = np.delete(Z, [3, 50], axis=0)
    assert ball.squared_radius == pytest.approx(radius(tame) ** 2)
    assert np.flatnonzero(ball.shrink < 1).tolist() == [3, 50]
    pull = (ball.shrink * (Z**2).sum(axis=1))[[3, 50]] / ball.squared_radius
    assert ((pull > 0.01) & (pull < 1)).all()
