"""Default fits on problems drawn from a seed, each beside scikit-learn's SVM."""

import warnings
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC, LinearSVC

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

from . import problems
from .data import Source
from .measure import seconds, table
from .problems import Problem, draw

_KINDS = [
    *((family, None) for family in problems.LINEAR),
    (problems.plane, "class"),
    (problems.correlated, "sample"),
]


class Match(NamedTuple):
    """One of our fits beside its peer's: accuracies in points, times in seconds."""

    problem: str
    model: str
    accuracy: float
    peer_accuracy: float
    time: float
    peer_time: float

    @property
    def lost(self) -> bool:
        return self.accuracy < self.peer_accuracy - 3

    @property
    def slow(self) -> bool:
        return self.time > 20 * self.peer_time + 1


def linear_problem(seed: int, number: int, **sizes: Any) -> Problem:
    """Return one problem of a sweep, which takes the families in turn."""
    family, weights = _KINDS[number % len(_KINDS)]
    return draw([seed, number], family, weights=weights, **sizes)


def matches(problem: Problem, peer: Any, models: list[Any], runs: int) -> list[Match]:
    """Fit the peer and each model, and return how each model did."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # LinearSVC's convergence, our advice to scale
        peer_time, *times = (
            seconds(partial(model.fit, problem.X, problem.y, problem.weight), runs, 1)
            for model in (peer, *models)
        )
    bar = problem.score(peer)
    return [
        Match(problem.name, repr(model), problem.score(model), bar, time, peer_time)
        for model, time in zip(models, times, strict=True)
    ]


def run_linear(source: Source) -> str:
    sizes = source.pick({}, {"rows": (100, 200), "columns": (4, 8)})
    results = []
    for number in range(source.pick(60, 2)):
        problem = linear_problem(source.seed, number, **sizes)
        peer = LinearSVC(random_state=0)
        results += matches(problem, peer, [Proper(), Improper()], 1)
    return _report(source, {"default, against LinearSVC": results})


def run_rbf(source: Source) -> str:
    sizes: dict[str, Any] = {
        "rows": source.pick((1500, 15_000), (100, 200)),
        "columns": (3, source.pick(200, 4)),
        "noise": (0, 0, 0.01, 0.05),
    }
    one_face, many_classes = [], []
    for number in range(source.pick(24, 1)):
        family = problems.CURVED[number % len(problems.CURVED)]
        gamma = (1, 0.3, 0.1)[number % 3]
        problem = draw([source.seed, number], family, **sizes)
        model = Proper(1, gamma, kernel="rbf")
        one_face += matches(problem, SVC(C=1 / gamma**2), [model], 3)
    for number in range(source.pick(8, 1)):
        problem = draw([source.seed, number], problems.gaussian_classes, **sizes)
        many_classes += matches(problem, SVC(C=100), [Proper(kernel="rbf")], 3)
    groups = {
        "one RBF face, against SVC(C=1/gamma**2)": one_face,
        "RBF, 5 to 60 classes, against SVC(C=100)": many_classes,
    }
    return _report(source, groups)


def _report(source: Source, groups: dict[str, list[Match]]) -> str:
    header = ["fits", "count", "over 3 points worse", "over 20× + 1 s"]
    header += ["mean gain, points", "worst", "time / peer's", "worst"]
    rows, failures = [], []
    for name, group in groups.items():
        gains = [match.accuracy - match.peer_accuracy for match in group]
        ratios = [match.time / match.peer_time for match in group]
        counts = len(group), sum(m.lost for m in group), sum(m.slow for m in group)
        accuracy = f"{np.mean(gains):+.2f}", f"{min(gains):+.1f}"
        rows.append([name, *counts, *accuracy, geometric_mean(ratios), max(ratios)])
        failures += [match for match in group if match.lost or match.slow]
    report = f"Seed {source.seed}.\n\n{table(header, rows)}"
    return f"{report}\n\n{table(list(Match._fields), failures)}" if failures else report
