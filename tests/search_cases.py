"""Small problems for the parts of the default solver."""

import numpy as np

from polyhedral_sklearn._core.gram import FactorGram
from polyhedral_sklearn._core.problem import Problem

SQUARE = [[1, 0], [-1, 0], [0, 1], [0, -1]]


def problem_of(X, y, gamma=0.1, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    return Problem(FactorGram(X), 1 * y, weight, gamma)


def square(m, d=2):
    """Rows in and around a square of side 0.6, none within 0.03 of its edge."""
    X = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * m, d))
    X = X[np.abs(np.abs(X[:, :2]).max(axis=1) - 0.3) > 0.03][:m]
    return X, np.abs(X[:, :2]).max(axis=1) < 0.3
