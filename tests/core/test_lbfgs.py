"""L-BFGS, against SciPy's."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from polyhedral_sklearn._core.lbfgs import minimise


@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
def test_it_finds_the_optimum_of_a_logistic_loss_of_any_size(size):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((200, 10)) * np.geomspace(1, 20, 10) + 0.3

    def objective(w):
        return np.logaddexp(0, -A @ w).sum() + w @ w, 2 * w - expit(-A @ w) @ A

    best = minimize(objective, np.zeros(10), jac=True).x
    found = minimise(
        lambda w: [size * each for each in objective(w)], np.zeros(10), 1e-12, 500
    )
    np.testing.assert_allclose(found, best, atol=1e-4)
