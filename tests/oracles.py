"""Slow, independent answers to compare the package with."""

import tracemalloc
from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from polyhedral_sklearn import ImproperPolyhedralClassifier, ProperPolyhedralClassifier
from polyhedral_sklearn._core.gram import KernelGram

BOTH = [ProperPolyhedralClassifier, ImproperPolyhedralClassifier]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def kernel_gram(K, error=1e-15):
    """A matrix as the solver sees a kernel: values, and no coordinates."""
    return KernelGram(
        lambda rows, columns, rough: K.take(rows, 0).take(columns, 1),
        K.diagonal(),
        error,
        cache_bytes=1e8,
    )


def radius(X, weight=None):
    mean = np.average(X, axis=0, weights=weight)
    return min(np.linalg.norm(X - centre, axis=1).max() for centre in (0, mean))


def hull_distance(A, B):
    if A.shape[1] == 2:
        return _planar_distance(A, B)
    points, side = np.vstack([A, -B]), np.repeat([1.0, 0.0], [len(A), len(B)])
    sums = np.array([side, 1 - side])
    result = minimize(
        lambda mass: (np.sum((mass @ points) ** 2), 2 * points @ (mass @ points)),
        side / len(A) + (1 - side) / len(B),
        jac=True,
        bounds=[(0, 1)] * len(points),
        constraints={
            "type": "eq",
            "fun": lambda m: sums @ m - 1,
            "jac": lambda m: sums,
        },
        method="SLSQP",
        options={"ftol": 1e-15, "maxiter": 500},
    )
    return np.sqrt(result.fun)


def _planar_distance(A, B):
    """The widest gap is along, or across, the line through two of the points."""
    points = np.vstack([A, B])
    along = (points[:, None] - points).reshape(-1, 2)
    along = along[along.any(axis=1)]
    directions = np.vstack([along, along[:, ::-1] * [1, -1]])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    gaps = (directions @ A.T).min(axis=1) - (directions @ B.T).max(axis=1)
    return gaps.max(initial=0.0)


def best_margin(X, inside, t):
    """Try every assignment of outside rows to t faces; None is any number of faces."""
    P, N = X[inside], X[~inside]
    if t is None:
        return min(hull_distance(P, row[None]) for row in N) / 2
    distance = {(): np.inf}
    for size in range(1, len(N) + 1):
        for subset in combinations(range(len(N)), size):
            distance[subset] = hull_distance(P, N[list(subset)])
    return 0.5 * max(
        min(
            distance[tuple(i for i, f in enumerate(faces) if f == face)]
            for face in range(t)
        )
        for faces in product(range(t), repeat=len(N))
    )


def potential(squared_length, scores, inside, cost):
    """The objective of one face, given its scores."""
    slack = np.maximum(1 - np.where(inside, scores, -scores), 0)
    return squared_length + np.sum(cost * slack**2)


def optimum(X, inside, cost):
    """The least potential of a linear face, and its scores, by SciPy's L-BFGS."""
    sign = np.where(inside, 1.0, -1.0)

    def objective(face):
        normal, scores = face[:-1], X @ face[:-1] + face[-1]
        pull = cost * sign * np.maximum(1 - sign * scores, 0)
        slope = 2 * np.append(normal - pull @ X, -pull.sum())
        return potential(normal @ normal, scores, inside, cost), slope

    options = {"ftol": 1e-13, "gtol": 1e-9, "maxiter": 5000}
    start = np.zeros(X.shape[1] + 1)
    result = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return result.fun, X @ result.x[:-1] + result.x[-1]


def tiny_problem(seed, d=2):
    """A few inside rows amid a few outside rows, some of them only just outside."""
    rng = np.random.default_rng(seed)
    P = rng.uniform(-0.5, 0.5, (rng.integers(2, 7), d))
    N = rng.standard_normal((rng.integers(3, 7), d))
    N *= rng.uniform(0.35, 1.2, (len(N), 1)) / np.linalg.norm(N, axis=1, keepdims=True)
    return np.vstack([P, N]), np.repeat([1, 0], [len(P), len(N)])


def noisy_problem(m=150, d=4, classes=2, seed=0):
    """Nested shells with blurred edges."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((m, d))
    distance = np.linalg.norm(X[:, :2], axis=1) + 0.25 * rng.standard_normal(m)
    return X, np.argsort(np.argsort(-distance)) * classes // m
