"""Default fits on the kinds of problem where they are known to be weak."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from sklearn.svm import SVC

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

from . import problems
from .data import Source
from .measure import table
from .problems import TEST_ROWS, Kind, Problem, noisy_plane
from .sweep import drawn, linear_peers, trial


def anonymous_visits(rng: Generator, problem: Problem) -> Problem:
    return problems.shuffled_visits(rng, problem)._replace(groups=None)


def oversampled_scores(rng: Generator, problem: Problem) -> Problem:
    """Oversample columns of about seven whole numbers, and round what is made."""
    whole = problem._replace(X=problem.X.round(), X_test=problem.X_test.round())
    made = problems.oversampled(rng, whole)
    return made._replace(X=made.X.round())


def windows(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    """Training rows overlap in all cells but one. The label is a noisy mean."""
    X, noise = rng.standard_normal((m, d)), rng.standard_normal((m, d))
    for rows in X, noise:
        series = rng.standard_normal(m - TEST_ROWS + d - 1)
        rows[: m - TEST_ROWS] = sliding_window_view(series, d)
    return X, ((X + noise / 2).sum(axis=1) > 0).astype(int)


def shell(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    """Training rows lie within 5% of a cube's surface. Test rows lie anywhere."""
    X, n = rng.uniform(-1, 1, (m, d)), m - TEST_ROWS
    limit = 0.5 ** (1 / d)  # so that half of the test rows are inside
    X[:n] *= rng.uniform(0.95, 1.05, (n, 1)) * limit / abs(X[:n]).max(1, keepdims=True)
    return X, (abs(X).max(axis=1) < limit).astype(int)


def outlying_rows(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    """One row in six is ten to a hundred times as far out as the others."""
    X, y = noisy_plane(rng, m, d)
    far = rng.random(m) < 1 / 6
    X[far] *= rng.uniform(10, 100, (far.sum(), 1))
    return X, y


def weak_and_rare(rng: Generator, m: int, d: int) -> tuple[Any, Any]:
    X = rng.standard_normal((m, d))
    return X, (X[:, 0] + rng.logistic(size=m) > 2).astype(int)


_CLEAN = partial(Kind, noise=(0,))
KINDS = {
    "shuffled visits, no groups": _CLEAN(
        noisy_plane, (40, 300), (4, 25), resample=anonymous_visits
    ),
    "20 subjects, in order": _CLEAN(
        noisy_plane, (20, 20), (4, 25), resample=problems.unnamed_visits
    ),
    "SMOTE on a few whole numbers": _CLEAN(
        problems.rare_class, (400, 2000), (4, 20), resample=oversampled_scores
    ),
    "sliding windows": _CLEAN(windows, (300, 2000), (8, 40)),
    "a thin shell": _CLEAN(shell, (60, 300), (2, 4)),
    "12 to 20 rows": _CLEAN(problems.shifted, (12, 20), (3, 30)),
    "few clean rows": _CLEAN(problems.plane, (30, 80), (5, 30)),
    "weak signal, rare class": _CLEAN(weak_and_rare, (200, 1000), (5, 30)),
    "many outlying rows": _CLEAN(outlying_rows, (300, 2000), (4, 20)),
    "a polyhedron in 40 columns": _CLEAN(problems.polyhedron, (2000, 4000), (40, 40)),
}


def run(source: Source) -> str:
    """Return each kernel's mean accuracy, and its mean and worst gain over its peer."""
    pairs = (Proper(), linear_peers()), (Proper(kernel="rbf"), [SVC()])
    rows = []
    for name in source.pick(KINDS, ["sliding windows"]):
        cases, row = drawn(source, [KINDS[name]], 12), [name]
        for model, peers in pairs:
            ours = np.array([trial(case, model)[0] for case in cases])
            gains = ours - [max(trial(case, p)[0] for p in peers) for case in cases]
            row += [f"{ours.mean():.1f}", f"{gains.mean():+.1f}", f"{gains.min():+.1f}"]
        rows.append(row)
    header = ["linear, %", "gain", "worst", "RBF, %", "gain", "worst"]
    return f"Seed {source.seed}.\n\n{table(['family', *header], rows)}"
