"""Short rules: AUC at each size beside other small models, and the cost of a fit."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import l1_min_c
from sklearn.tree import DecisionTreeClassifier

from polyhedral_sklearn import PolyhedralRuleClassifier
from polyhedral_sklearn.datasets import make_polyhedron

from .data import Source, Split, hold_out
from .measure import peak_megabytes, seconds, table

TABLES = ["credit", "attrition", "churn", "cells", "grid", "concrete"]
SETS = [*TABLES, "magic", "spambase", "phoneme", "pima", "heart", "ionosphere"]
OTHER_SETS = [
    "diets",
    "breast-cancer-wisconsin",
    "sonar",
    "banknote",
    "ring",
    "satimage",
    "pendigits",
    "segment",
    "letter",
]
SIZES = [6, 12, 24]
Scorer = Callable[[Split, int], Any]  # the test rows' scores, given the most terms


def run(source: Source) -> str:
    names = source.pick(SETS, SETS[:1])
    parts = [
        _accuracy(source, names),
        _accuracy(source, source.pick(OTHER_SETS, OTHER_SETS[:1])),
        _time(source, names),
        _growth(source.pick([10_000, 100_000, 1_000_000], [100, 200])),
    ]
    return "\n\n".join(parts)


def _load(source: Source, name: str) -> tuple[pd.DataFrame, Any]:
    """Return a table, with the first half of its classes against the second."""
    path = source.folder and source.folder / f"{name}.csv.gz"
    if path and path.is_file() and not source.quick:
        X = pd.read_csv(path)
        y = np.unique(X.pop("target"), return_inverse=True)[1]
    else:
        X, y = source.load(name)
    return pd.DataFrame(X), (y > y.max() // 2).astype(int)


def _splits(source: Source, name: str) -> Iterator[Split]:
    X, y = _load(source, name)
    encoder = make_column_transformer(
        (
            SimpleImputer(strategy="median"),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore"),
        sparse_threshold=0,
    )
    for seed in range(source.pick(5, 1) if len(y) < 2000 else 1):
        split = hold_out(X, y, seed)
        yield split._replace(
            X=encoder.fit_transform(split.X), X_test=encoder.transform(split.X_test)
        )


def _scores(model: Any, split: Split) -> Any:
    return model.fit(split.X, split.y).predict_proba(split.X_test)[:, 1]


def _rules(split: Split, size: int) -> Any:
    return _scores(PolyhedralRuleClassifier(size), split)


def _tree(split: Split, size: int) -> Any:
    model = DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0)
    return _scores(model, split)


def _figs(split: Split, size: int) -> Any:
    from imodels import FIGSClassifier

    return _scores(FIGSClassifier(max_rules=size, random_state=0), split)


def _logistic(split: Split, size: int) -> Any:
    """Follow an L1 path until it has enough columns, and refit the largest."""
    scaler = StandardScaler().fit(split.X)
    X, X_test = scaler.transform(split.X), scaler.transform(split.X_test)
    for C in l1_min_c(X, split.y, loss="log") * np.geomspace(1.1, 300, 50):
        coef = _l1_logistic(C).fit(X, split.y).coef_[0]
        if np.count_nonzero(coef) >= size:
            break
    columns = np.argsort(-abs(coef))[: min(size, np.count_nonzero(coef))]
    chosen = split._replace(X=X[:, columns], X_test=X_test[:, columns])
    return _scores(LogisticRegression(max_iter=1000), chosen)


def _l1_logistic(C: float) -> LogisticRegression:
    model = LogisticRegression(C=C, solver="liblinear", tol=1e-3, random_state=0)
    # scikit-learn 1.8 replaced penalty="l1" with l1_ratio=1.
    old = model.get_params().get("penalty") == "l2"
    return model.set_params(**({"penalty": "l1"} if old else {"l1_ratio": 1}))


def _accuracy(source: Source, names: list[str]) -> str:
    models: dict[str, Scorer] = {"tree": _tree, "logistic": _logistic}
    if find_spec("imodels") and not source.quick:
        models["FIGS"] = _figs
    models["rules"] = _rules
    sizes = source.pick(SIZES, [2])

    def aucs(split: Split) -> list[list[float]]:
        return [
            [100 * roc_auc_score(split.y_test, model(split, size)) for size in sizes]
            for model in models.values()
        ]

    means = [np.mean([aucs(s) for s in _splits(source, n)], axis=0) for n in names]
    rows = [
        [name, *(" / ".join(f"{auc:.{places}f}" for auc in each) for each in row)]
        for name, row, places in [
            *((name, row, 1) for name, row in zip(names, means, strict=True)),
            ("**mean**", np.mean(means, axis=0), 2),
        ]
    ]
    return table([f"AUC, %, at {' / '.join(map(str, sizes))} terms", *models], rows)


def _fit_seconds(X: Any, y: Any) -> list[float]:
    models = PolyhedralRuleClassifier(), HistGradientBoostingClassifier(random_state=0)
    times = [seconds(partial(model.fit, X, y), runs=3, enough=1) for model in models]
    return [*times, times[0] / times[1]]


def _time(source: Source, names: list[str]) -> str:
    splits = (next(_splits(source, name)) for name in names)
    times = [_fit_seconds(split.X, split.y) for split in splits]
    rows = [[name, *row] for name, row in zip(names, times, strict=True)]
    overall = ["**geometric mean**", *gmean(times)]
    return table(["default fit", "rules, s", "boosting, s", "ratio"], [*rows, overall])


def _growth(counts: list[int]) -> str:
    rows = []
    for count in counts:
        X, y = make_polyhedron(count, 30, flip_y=0.05, random_state=0)
        fit = partial(PolyhedralRuleClassifier().fit, X, y)
        cost = [seconds(fit, runs=1), peak_megabytes(fit), X.nbytes / 2**20]
        rows.append([f"{count:,}", *cost])
    return table(["rows of 30 columns", "seconds", "peak MB", "MB of X"], rows)
