"""Optima over learned regions against the truth, and the price of few false accepts."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.stats import ortho_group
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polyhedral_sklearn import ProperPolyhedralClassifier, regions

from .data import Source, hold_out
from .measure import seconds, table

GOOD_SHARE = 0.35  # of the experiments, before any label is flipped
SEEDS = range(200, 205)  # not among those that `min_rows` was chosen on
WAYS = [
    "faces alone",
    "limited, `margin=0.05`",
    "`within`",
    "limited, `within`",
    "`within`, `min_rows=4`",
]


class Truth(NamedTuple):
    """A convex region around the origin, and the settings of some experiments."""

    holds: Callable[[Any], Any]
    least_cost: Callable[[Any], float]
    X: Any


def ellipsoid(n: int, d: int, rng: Any, stretch: float = 2.0) -> Truth:
    axes = np.geomspace(1, stretch, d)[:, None] * ortho_group.rvs(d, random_state=rng)
    X = rng.normal(size=(n, d))
    size = np.quantile(np.linalg.norm(X @ axes.T, axis=1), GOOD_SHARE)
    return Truth(
        lambda Z: np.linalg.norm(Z @ axes.T, axis=1) <= size,
        lambda cost: -size * np.linalg.norm(np.linalg.solve(axes.T, cost)),
        X,
    )


def ball(n: int, d: int, rng: Any) -> Truth:
    return ellipsoid(n, d, rng, stretch=1.0)


def polytope(n: int, d: int, rng: Any) -> Truth:
    """Return d + 2 random faces, all as far from the origin, within a cube."""
    A = rng.normal(size=(d + 2, d))
    A /= np.linalg.norm(A, axis=1, keepdims=True)
    X = rng.uniform(-1, 1, (n, d))
    b = np.full(len(A), np.quantile((X @ A.T).max(axis=1), GOOD_SHARE))
    return Truth(
        lambda Z: (b >= Z @ A.T).all(axis=1),
        lambda cost: linprog(cost, A, b, bounds=(-1, 1)).fun,
        X,
    )


def learner() -> Any:
    classifier = ProperPolyhedralClassifier(t=16, gamma=0.02, inside="positive")
    return make_pipeline(StandardScaler(), classifier)


def trial(truth: Truth, flips: float, n_costs: int, rng: Any) -> Iterator[Any]:
    """Yield for each way the share of optima that are feasible, and their mean gain."""
    X, cut = truth.X, len(truth.X) * 7 // 10
    y = truth.holds(X) ^ (rng.random(len(X)) < flips)
    model = learner().fit(X[:cut], y[:cut])
    limited = regions.limit_false_accepts(model, X[cut:], y[cut:])
    costs = rng.normal(size=(n_costs, X.shape[1]))
    best = np.array([truth.least_cost(cost) for cost in costs])
    bounds = X.min(axis=0), X.max(axis=0)
    for region, options in [
        (model, {}),
        (limited, {"margin": 0.05}),
        (model, {"within": X[y]}),
        (limited, {"within": X[y]}),
        (model, {"within": X[y], "min_rows": 4}),
    ]:
        found = [regions.minimize(region, c, bounds=bounds, **options) for c in costs]
        feasible = [r.success and truth.holds(r.x[None])[0] for r in found]
        gains = np.array([r.fun if r.success else 0 for r in found]) / best
        yield np.mean(feasible), np.mean(gains)


def optima(source: Source, flips: float) -> str:
    n, n_costs = source.pick((20_000, 40), (400, 1))
    results = {}
    for shape, d in product((ball, ellipsoid, polytope), source.pick((4, 8), (2,))):
        rngs = [np.random.default_rng(seed) for seed in source.pick(SEEDS, SEEDS[:1])]
        trials = [list(trial(shape(n, d, rng), flips, n_costs, rng)) for rng in rngs]
        results[f"{shape.__name__}, {d}"] = np.mean(trials, axis=0)
    results["mean"] = np.mean(list(results.values()), axis=0)
    return table(
        [f"{flips:.0%} flipped: feasible / share of the optimum, %", *WAYS],
        [
            [name, *(f"{100 * ok:.1f} / {100 * gain:.0f}" for ok, gain in ways)]
            for name, ways in results.items()
        ],
    )


def speed(source: Source) -> str:
    """Time `minimize` beside one call of `linprog` on the weights of the mixture."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (source.pick(100_000, 200), 25))
    y = (X[:, :3] < 0.95).all(axis=1)
    model, cost = learner().fit(X[:5000], y[:5000]), rng.normal(size=25)
    rows = X[model.predict(X)].T
    weights = {"A_eq": np.ones((1, rows.shape[1])), "b_eq": [1]}
    direct = partial(linprog, cost @ rows, rows, options={"presolve": False}, **weights)
    lines = []
    for name, high in {"`within` alone": 1.0, "with `bounds` that bind": 0.3}.items():
        solve = partial(regions.minimize, model, cost, within=X, bounds=(-1, high))
        ours = seconds(solve, runs=source.pick(3, 1))
        peer = seconds(partial(direct, np.full(25, high)), runs=source.pick(3, 1))
        lines.append([name, ours, peer, ours / peer])
    header = [f"{len(X):,} rows, 25 columns", "`minimize`, s", "`linprog`, s", "ratio"]
    return table(header, lines)


def diets(source: Source) -> str:
    """Fit on 49% of the rows, set the limits on 21% and test on 30%."""
    if source.quick:
        X = np.random.default_rng(0).normal(size=(1500, 2))
        y = (np.linalg.norm(X, axis=1) < 1).astype(int)
    elif source.folder is None:
        return "The diets table needs diets.csv.gz in the folder given by `--data`."
    else:
        X = pd.read_csv(source.folder / "diets.csv.gz")
        y = (X.pop("target") == "palatable").to_numpy(dtype=int)
    results: dict[str, list[Any]] = {}
    for seed in source.pick(SEEDS, SEEDS[:1]):
        X_rest, X_test, y_rest, y_test = hold_out(X, y, seed)
        X_fit, X_limit, y_fit, y_limit = hold_out(X_rest, y_rest, seed)
        model = learner().fit(X_fit, y_fit)
        svc = make_pipeline(StandardScaler(), SVC(C=10))
        boosting = HistGradientBoostingClassifier(max_iter=source.pick(100, 2))
        models = {
            "RBF `SVC(C=10)`": svc.fit(X_fit, y_fit),
            "Gradient boosting": boosting.fit(X_fit, y_fit),
            "Ours": model,
        } | {
            f"Ours, `rate={rate}`": regions.limit_false_accepts(
                model, X_limit, y_limit, rate=rate
            )
            for rate in (0.1, 0.05, 0.02)
        }
        for name, fitted in models.items():
            said = fitted.predict(X_test)
            shares = said == y_test, said[y_test == 0], said[y_test == 1]
            results.setdefault(name, []).append([100 * s.mean() for s in shares])
    return table(
        ["diets", "accuracy, %", "false accepts, %", "true accepts, %"],
        [[name, *np.mean(runs, axis=0)] for name, runs in results.items()],
    )


def run(source: Source) -> str:
    tables = optima(source, 0), optima(source, 0.02), speed(source), diets(source)
    return "\n\n".join(tables)
