"""Ordinary problems drawn from a seed, on which nothing can have been tuned."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

TEST_ROWS = 3000  # enough that a 3-point loss is not sampling noise


class Problem(NamedTuple):
    name: str
    X: Any
    y: Any
    weight: Any
    X_test: Any
    y_test: Any
    weight_test: Any

    def score(self, model: Any) -> float:
        return 100 * model.score(self.X_test, self.y_test, self.weight_test)


def _log_uniform(rng: Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _split_by_plane(rng: Generator, X: Any, share: float = 0.5) -> tuple[Any, Any]:
    normal = rng.standard_normal(X.shape[1])
    normal[1:] *= rng.random(X.shape[1] - 1) < rng.choice([0.1, 1])
    height = X @ normal + 1e-9 * rng.random(X.shape[0])
    return X, (height > np.quantile(height, 1 - share)).astype(int)


def plane(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    return _split_by_plane(rng, rng.standard_normal((m, d)))


def correlated(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    rank = _log_uniform(rng, 2, max(d // 2, 3))
    X = rng.standard_normal((m, rank)) @ rng.standard_normal((rank, d)) / rank**0.5
    return _split_by_plane(rng, X + rng.uniform(0.2, 1) * rng.standard_normal((m, d)))


def heavy_tails(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    if rng.random() < 0.3:
        return _split_by_plane(rng, rng.lognormal(size=(m, d)))
    return _split_by_plane(rng, rng.standard_t(rng.choice([1.5, 2, 3]), (m, d)))


def wild_cells(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    X, y = plane(rng, m, d)
    count = rng.integers(1, 12)
    X[rng.integers(m - TEST_ROWS, size=count), rng.integers(d, size=count)] = -9999
    return X, y


def gaussian_classes(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    count = rng.integers(5, 61)
    centres = rng.standard_normal((count, d)) * rng.uniform(2.5, 6) / d**0.5
    y = rng.permutation(m) % count
    return centres[y] + rng.standard_normal((m, d)), y


def tokens(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    """Sparse counts of words with Zipf's frequencies, in texts that recur."""
    distinct, length = int(m * rng.uniform(0.2, 0.9)), rng.integers(3, 20)
    chance = 1 / np.arange(1, d + 1)
    words = rng.choice(d, distinct * length, p=chance / chance.sum())
    cells = np.ones(len(words)), (np.arange(len(words)) // length, words)
    X = sparse.csr_matrix(cells, (distinct, d))[rng.integers(distinct, size=m)]
    return X, (X @ rng.standard_normal((d, rng.choice([2, 2, 8])))).argmax(axis=1)


def imbalance(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    return _split_by_plane(rng, rng.standard_normal((m, d)), rng.uniform(0.03, 0.2))


def counts(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    return _split_by_plane(rng, rng.poisson(rng.lognormal(0, 1, d), (m, d)) * 1.0)


def one_hot(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    levels = rng.integers(2, 9)
    codes = rng.choice(levels, (m, d // levels + 1), p=rng.dirichlet([2] * levels))
    return _split_by_plane(rng, np.eye(levels)[codes].reshape(m, -1))


def duplicated_columns(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    X, y = plane(rng, m, max(d // 3, 2))
    return np.hstack([X, X[:, rng.integers(X.shape[1], size=d - X.shape[1])]]), y


def polyhedron(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    X = rng.standard_normal((m, d))
    depth = (X @ rng.standard_normal((d, rng.integers(2, 7)))).min(axis=1)
    return X, (depth > np.median(depth)).astype(int) ^ rng.integers(2)


def blobs(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    """Two classes of a few clusters each, far enough apart to need few support rows."""
    centres = rng.standard_normal((8, d)) * rng.uniform(4, 9) / d**0.5
    cluster = rng.integers(8, size=m)
    return centres[cluster] + rng.standard_normal((m, d)), cluster % 2


Family = Callable[[Generator, int, int], tuple[Any, Any]]
LINEAR: list[Family] = [
    *(plane, correlated, heavy_tails, wild_cells, gaussian_classes, tokens),
    *(imbalance, counts, one_hot, duplicated_columns, polyhedron),
]
CURVED: list[Family] = [plane, correlated, polyhedron, blobs]


def draw(
    seed: Any,
    family: Family,
    rows: tuple[int, int] = (400, 6000),
    columns: tuple[int, int] = (8, 900),
    noise: tuple[float, ...] = (0.01, 0.05, 0.15),
    weights: str | None = None,
) -> Problem:
    """Return a problem whose training labels are partly flipped, unlike its test's.

    `weights` is None, "class" or "sample".
    """
    rng = np.random.default_rng(seed)
    m, d = _log_uniform(rng, *rows), _log_uniform(rng, *columns)
    X, y = family(rng, m + TEST_ROWS, d)
    share, classes = rng.choice(noise), y.max() + 1
    y[:m] = (y[:m] + (rng.random(m) < share) * rng.integers(1, classes, m)) % classes
    weight = np.ones(len(y))
    if weights == "class":
        weight[y == 1] = rng.choice([0.1, 5, 20])
    elif weights == "sample":
        weight = rng.lognormal(0, 1, len(y))
    name = family.__name__.replace("_", " ") + f", {weights} weights" * bool(weights)
    name += f": {m:,} × {X.shape[1]}, {classes} classes, {share:.0%} flipped"
    return Problem(name, X[:m], y[:m], weight[:m], X[m:], y[m:], weight[m:])
