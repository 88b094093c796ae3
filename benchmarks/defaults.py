"""One fit that chooses for itself, beside a grid search, on real sets."""

from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

from .accuracy import GRID
from .data import ACCURACY_SETS, Source, Split
from .measure import seconds, table
from .sweep import searched_svc


def _trials(source: Source, name: str, model: Any, splits: int) -> tuple[float, float]:
    """Return the mean accuracy and time, over several splits of a small set."""

    def trial(split: Split) -> tuple[float, float]:
        time = seconds(partial(model.fit, split.X, split.y), 1)
        return 100 * model.score(split.X_test, split.y_test), time

    count = source.pick(splits, 1) if len(source.load(name)[1]) < 2000 else 1
    accuracy, time = np.mean([trial(source.split(name, s)) for s in range(count)], 0)
    return float(accuracy), float(time)


def _table(header: list[str], results: dict[str, list[tuple[float, float]]]) -> str:
    """Show each model's accuracy, and the first one's time beside the last one's."""
    rows, times = [], np.array([(r[0][1], r[-1][1]) for r in results.values()])
    for (name, own), (ours, theirs) in zip(results.items(), times, strict=True):
        rows.append([name, *(f"{a:.1f}" for a, _ in own), theirs, ours / theirs])
    means = np.mean(list(results.values()), axis=0)[:, 0]
    ratio = geometric_mean(times[:, 0] / times[:, 1])
    ours, theirs = times.sum(axis=0)
    rows.append(["**mean**", *(f"**{a:.2f}**" for a in means), "", f"**{ratio:.2f}**"])
    rows.append(["**total**", *[""] * len(means), theirs, f"**{ours / theirs:.2f}**"])
    return table(["set", *header, "search, s", "our time / search's"], rows)


def run_rbf(source: Source) -> str:
    models = Proper(kernel="rbf"), SVC(), searched_svc()
    results = {
        name: [_trials(source, name, model, 10) for model in models]
        for name in source.pick(ACCURACY_SETS, ACCURACY_SETS[:1])
    }
    return _table(["ours, %", "SVC(), %", "search, %"], results)


def run_linear(source: Source) -> str:
    """The search is slow, so it gets one split of each set."""
    search = GridSearchCV(Proper(), source.pick(GRID, {"t": [1]}))
    results = {
        name: [
            _trials(source, name, Proper(16, 0.015), 10),
            _trials(source, name, search, 1),
        ]
        for name in source.pick(ACCURACY_SETS, ACCURACY_SETS[:1])
    }
    return _table(["one fit, %", "search on the first split, %"], results)
