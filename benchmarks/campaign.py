"""A region from 100 runs on simulators, and whether its fixes truly pass."""

from collections.abc import Callable
from functools import partial
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from polyhedral_sklearn import ProperPolyhedralClassifier, regions
from polyhedral_sklearn.regions._runs import cover

from .data import Source
from .measure import table

SEEDS = range(300, 308)  # not among those that `next_runs` was developed on
FIRST, BATCH = 30, 5
GOOD_SHARE = 0.35  # of the settings, which are four factors from -1 to 1


def ellipsoid(rng: Any) -> Callable[[Any], Any]:
    axes = np.geomspace(1, 2, 4)[:, None] * ortho_group.rvs(4, random_state=rng)
    centre = rng.uniform(-0.3, 0.3, 4)
    return lambda Z: np.linalg.norm((Z - centre) @ axes.T, axis=1)


def four_limits(rng: Any) -> Callable[[Any], Any]:
    A = rng.normal(size=(4, 4))
    return lambda Z: (Z @ A.T / np.linalg.norm(A, axis=1)).max(axis=1)


def reactor(rng: Any) -> Callable[[Any], Any]:
    """A reaction must go far enough, without too much of a by-product."""

    def fault(Z: Any) -> Any:
        heat, time, catalyst, acidity = Z.T + np.array([[0], [1.2], [0], [0]])
        left = np.exp(-np.exp(1.2 * heat + 0.6 * catalyst) * time)
        waste = np.exp(1.5 * heat) * time * (1 + 0.4 * acidity + 0.5 * acidity**2)
        return np.maximum(3 * (left - 0.45), (waste - 2.5) / 3)

    return fault


def ours(kernel: str) -> Any:
    classifier = ProperPolyhedralClassifier(kernel=kernel, inside="positive")
    return make_pipeline(StandardScaler(), classifier)


def proposed(model: Any, X: Any, rng: Any) -> Any:
    return regions.next_runs(model, X, (-1, 1), n=BATCH)


def least_sure(model: Any, X: Any, rng: Any, count: int = BATCH) -> Any:
    settings = rng.uniform(-1, 1, (8000, 4))
    doubt = np.abs(model.predict_proba(settings)[:, 1] - 0.5)
    return settings[np.argsort(doubt)[:count]]


def least_sure_and_apart(model: Any, X: Any, rng: Any) -> Any:
    """Choose as `next_runs` does."""
    distances = partial(cdist, metric="sqeuclidean")
    return cover(least_sure(model, X, rng, 240) / 2, X / 2, BATCH, distances) * 2


def least_sure_and_furthest(model: Any, X: Any, rng: Any) -> Any:
    """Of the 5% least sure, choose those furthest from every run."""
    settings = least_sure(model, X, rng, 400)
    for _ in range(BATCH):
        X = np.vstack([X, settings[cdist(settings, X).min(axis=1).argmax()]])
    return X[-BATCH:]


GAUSSIAN = partial(GaussianProcessClassifier, 1.0 * RBF())
LOOPS: dict[str, tuple[Callable[[], Any], Callable[..., Any]]] = {
    "Linear faces, `next_runs`": (partial(ours, "linear"), proposed),
    "RBF faces, `next_runs`": (partial(ours, "rbf"), proposed),
    "Gaussian process, least sure": (GAUSSIAN, least_sure),
    "Gaussian process, our rule": (GAUSSIAN, least_sure_and_apart),
    "Gaussian process, furthest": (GAUSSIAN, least_sure_and_furthest),
}


class Trial:
    """A simulator, some random runs on it, and many more settings to test on."""

    def __init__(self, simulator: Any, seed: int, size: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.fault = simulator(self.rng)
        self.test = self.rng.uniform(-1, 1, (10_000, 4))
        self.limit = np.quantile(self.fault(self.test), GOOD_SHARE)
        self.random = self.rng.uniform(-1, 1, (size, 4))

    def passes(self, X: Any) -> Any:
        return self.fault(X) < self.limit

    def campaign(self, learner: Any, choose: Any) -> Any:
        X = self.random[:FIRST]
        while len(X) < len(self.random):
            X = np.vstack([X, choose(learner().fit(X, self.passes(X)), X, self.rng)])
        return X

    def accuracy(self, learner: Any, X: Any) -> float:
        return learner().fit(X, self.passes(X)).score(self.test, self.passes(self.test))

    def fixes(self, X: Any, count: int) -> list[float]:
        """Return the share of fixes that pass, then with `within`, and its change."""
        model = ours("linear").fit(X, self.passes(X))
        failed = self.test[~self.passes(self.test) & ~model.predict(self.test)][:count]
        found = [
            regions.nearest_inside(model, failed, bounds=(-1, 1), within=within)
            for within in (None, X[self.passes(X)])
        ]
        bare, trusted = (np.abs(fixes - failed).sum() for fixes in found)
        return [*(100 * self.passes(fixes).mean() for fixes in found), trusted / bare]


def run(source: Source) -> str:
    simulators = source.pick([ellipsoid, four_limits, reactor], [four_limits])
    seeds, size, count = source.pick((SEEDS, 100, 100), (SEEDS[:1], FIRST + BATCH, 3))
    scores = np.empty((len(LOOPS), len(simulators), len(seeds), 2))
    fixes = np.empty((len(simulators), len(seeds), 3))
    with catch_warnings():
        simplefilter("ignore", ConvergenceWarning)  # of the Gaussian process's kernel
        for k, j, i in np.ndindex(scores.shape[:3]):
            trial = Trial(simulators[j], seeds[i], size)
            learner, choose = list(LOOPS.values())[k]
            runs = trial.random, trial.campaign(learner, choose)
            scores[k, j, i] = [100 * trial.accuracy(learner, X) for X in runs]
            if k == 0:
                fixes[j, i] = trial.fixes(runs[1], count)
    names = [simulator.__name__.replace("_", " ") for simulator in simulators]
    accuracy = [
        [name, *(f"{a:.1f} / {b:.1f}" for a, b in [*means, means.mean(axis=0)])]
        for name, means in zip(LOOPS, scores.mean(axis=2), strict=True)
    ]
    header = ["fixes", "pass, %", "pass with `within`, %", "times the change"]
    shares = [[name, *x] for name, x in zip(names, fixes.mean(axis=1), strict=True)]
    first = table(["accuracy, random / chosen, %", *names, "mean"], accuracy)
    return f"{first}\n\n{table(header, shares)}"
