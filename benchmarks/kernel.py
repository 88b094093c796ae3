"""Speed of one RBF face for each class, beside SVC at the same price of slack."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.datasets import make_polyhedron

from .data import Source, Split, hold_out
from .measure import seconds, table

# The solver's constants were chosen on the first group of each, and not on the second.
TWO_CLASSES = {
    "tuned on": ["spambase", "phoneme", "magic", "letter", "shuttle"],
    "held back": ["concrete", "cells", "credit", "pendigits", "mnist5k", "a9a"],
}
MANY_CLASSES = {
    "tuned on": ["segment", "satimage", "letter", "shuttle"],
    "held back": ["digits", "pendigits", "mnist5k"],
}
_TABLES = ["concrete", "cells", "credit"]
_A9A_ROWS = 8000  # SVC takes minutes on all of them
_TEST_ROWS = 3000
_timed = partial(seconds, runs=5, enough=1.0)


def run(source: Source) -> str:
    """Two classes, as speed-ups: more is better."""
    header = ["fit speed-up", "one thread", "predict speed-up"]
    return _report(source, TWO_CLASSES, True, header, lambda ours, svc: svc / ours)


def run_classes(source: Source) -> str:
    """All classes, as our time over SVC's: less is better."""
    header = ["fit, ours / SVC", "one thread", "predict, ours / SVC"]
    return _report(source, MANY_CLASSES, False, header, lambda ours, svc: ours / svc)


def _report(
    source: Source,
    groups: dict[str, list[str]],
    two_classes: bool,
    header: list[str],
    ratio: Callable[[float, float], float],
) -> str:
    rows: list[list[Any]] = []
    for group, names in groups.items():
        ratios = []
        for name in source.pick(names, ["planted"]):
            split = _split(source, name, two_classes)
            for gamma in source.pick([0.3, 0.1], [0.3]):
                times, accuracies = _compare(split, gamma)
                ratios.append([ratio(*pair) for pair in times])
                size = f"{len(split.y):,}"
                rows.append([name, size, gamma, times[0][1], *ratios[-1], *accuracies])
        means = map(geometric_mean, zip(*ratios, strict=True))
        rows.append([f"**{group}: geometric mean**", "", "", "", *means, "", ""])
    return table(["set", "rows", "gamma", "SVC, s", *header, "accuracy", "SVC's"], rows)


def _compare(split: Split, gamma: float) -> tuple[list[tuple[float, float]], list[str]]:
    """Return our and SVC's times to fit, to fit on one thread, and to predict."""
    X, y = split.X, split.y
    X_test, y_test = split.X_test[:_TEST_ROWS], split.y_test[:_TEST_ROWS]
    model = Proper(1, gamma, kernel="rbf")
    ours = _timed(partial(model.fit, X, y))
    with threadpool_limits(1):
        alone = _timed(partial(model.fit, X, y))
    svc = SVC(C=1 / (gamma * model.radius_) ** 2)
    theirs = _timed(partial(svc.fit, X, y))
    answer, peers = (seconds(partial(m.predict, X_test), 3, 0.3) for m in (model, svc))
    accuracies = [f"{m.score(X_test, y_test):.1%}" for m in (model, svc)]
    return [(ours, theirs), (alone, theirs), (answer, peers)], accuracies


def _split(source: Source, name: str, two_classes: bool) -> Split:
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        return hold_out(X / 16, y, 0)
    if name in _TABLES:
        frame = pd.read_csv(f"{source.folder}/{name}.csv.gz")
        y = pd.factorize(frame.pop("target"), sort=True)[0]
        frame = pd.get_dummies(frame, dtype=float)
        return hold_out(
            StandardScaler().fit_transform(frame.fillna(frame.median())), y, 0
        )
    split = source.split(name, two_classes=two_classes)
    size = _A9A_ROWS if name == "a9a" else None
    return split._replace(X=split.X[:size], y=split.y[:size])


def run_callable(source: Source) -> str:
    """The pairs that a fit asks a callable kernel for, as a share of n²."""
    rows = []
    for size in source.pick([100, 1000, 4000], [50]):
        X, y = make_polyhedron(size, 8, flip_y=0.03, random_state=0)
        models = Proper(), SVC()
        rows.append([f"{size:,}", *(_pairs(m, X, y) / size**2 for m in models)])
    return table(["rows", "ours", "SVC"], rows)


def _pairs(model: Any, X: Any, y: Any) -> int:
    asked = []

    def kernel(A: Any, B: Any) -> Any:
        asked.append(len(A) * len(B))
        return rbf_kernel(A, B, gamma=1)

    model.set_params(kernel=kernel).fit(X, y)
    return sum(asked)
