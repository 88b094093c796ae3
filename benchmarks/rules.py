"""Cards: AUC at each size beside other small models, stability, and cost."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import l1_min_c
from sklearn.tree import DecisionTreeClassifier

from polyhedral_sklearn import PolyhedralRuleClassifier
from polyhedral_sklearn.datasets import make_polyhedron

from . import card_cases as cases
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
POINTS_SETS = ["credit", "churn", "concrete", "pima", "heart", "phoneme"]
MODES = ["linear", "capped", "steps"]
SIZES = [6, 12, 24]
Scorer = Callable[[Split, int], Any]  # the test rows' scores, given the most terms


def run(source: Source) -> str:
    names, sizes = source.pick(SETS, SETS[:1]), source.pick(SIZES, [2])
    others = source.pick(OTHER_SETS, OTHER_SETS[:1])
    carded = source.pick(POINTS_SETS, POINTS_SETS[:1])
    sized = {"tree": _tree, "logistic": _logistic}
    sized |= _if_installed(source, "imodels", {"FIGS": _figs})
    sized |= {mode: partial(_rules, terms=mode) for mode in MODES[:2]}
    points = {"steps": partial(_rules, terms="steps", digits=1)}
    points |= _if_installed(source, "fasterrisk", {"FasterRisk": _faster_risk})
    points |= _if_installed(source, "interpret", {"additive EBM, any size": _ebm})
    parts = [
        _accuracy(source, names, sized, sizes),
        _accuracy(source, others, sized, source.pick([12], [2])),
        _accuracy(source, carded, points, source.pick([8], [2])),
        _small_tables(source, names + others),
        _support(source),
        _occupancy(source),
        _faces(source),
        _stability(source, carded),
    ]
    return "\n\n".join(parts)


def run_time(source: Source) -> str:
    names = source.pick(SETS, SETS[:1])
    parts = [
        _refits(source, names),
        _time(source, names),
        _growth(source.pick([10_000, 100_000, 1_000_000], [100])),
    ]
    return "\n\n".join(parts)


def _if_installed(
    source: Source, package: str, models: dict[str, Scorer]
) -> dict[str, Scorer]:
    return models if find_spec(package) and not source.quick else {}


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
    seeds = range(source.pick(5, 1) if len(y) < 2000 else 1)
    return (hold_out(X, y, seed) for seed in seeds)


def _encoded(split: Split) -> Split:
    """Fill missing numbers with the median, and give each category a column."""
    numbers = make_column_selector(dtype_include="number")
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), numbers),
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore"),
        sparse_threshold=0,
    )
    return split._replace(
        X=encoder.fit_transform(split.X), X_test=encoder.transform(split.X_test)
    )


def _scores(model: Any, split: Split) -> Any:
    return model.fit(split.X, split.y).predict_proba(split.X_test)[:, 1]


def _rules(split: Split, size: int, **params: Any) -> Any:
    return _scores(PolyhedralRuleClassifier(size, **params), split)


def _tree(split: Split, size: int) -> Any:
    model = DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0)
    return _scores(model, _encoded(split))


def _figs(split: Split, size: int) -> Any:
    from imodels import FIGSClassifier

    return _scores(FIGSClassifier(max_rules=size, random_state=0), _encoded(split))


def _ebm(split: Split, _: int) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(
        interactions=0, outer_bags=2, n_jobs=1, random_state=0
    )
    return _scores(model, _encoded(split))


def _faster_risk(split: Split, size: int) -> Any:
    """Fit points from -5 to 5 on the steps at each column's deciles."""
    from fasterrisk.fasterrisk import RiskScoreOptimizer

    split, deciles = _encoded(split), np.arange(1, 10) / 10
    cuts = [
        (j, cut)
        for j, x in enumerate(split.X.T)
        for cut in np.unique(np.quantile(x, deciles, method="lower"))
        if cut < x.max()
    ]
    X, X_test = (
        np.column_stack([rows[:, j] > cut for j, cut in cuts]).astype(float)
        for rows in (split.X, split.X_test)
    )
    optimizer = RiskScoreOptimizer(X, 2.0 * split.y - 1, size, parent_size=3)
    optimizer.optimize()
    return X_test @ optimizer.get_models(0)[2]


def _logistic(split: Split, size: int) -> Any:
    """Follow an L1 path until it has enough columns, and refit the largest."""
    split = _encoded(split)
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


def _accuracy(
    source: Source, names: list[str], models: dict[str, Scorer], sizes: list[int]
) -> str:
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


def _small_tables(source: Source, names: list[str]) -> str:
    """Compare the modes on a few rows of each set, and score on up to 2,000 others."""
    rows = []
    for count in source.pick([60, 150], [60]):
        aucs = []
        for seed, (X, y) in enumerate(_load(source, name) for name in names):
            sizes = {"train_size": count, "test_size": min(len(y) - count, 2000)}
            split = Split(
                *train_test_split(X, y, stratify=y, random_state=seed, **sizes)
            )
            scores = (_rules(split, 12, terms=mode) for mode in MODES)
            aucs.append([100 * roc_auc_score(split.y_test, each) for each in scores])
        rows.append([count, *(f"{auc:.2f}" for auc in np.mean(aucs, axis=0))])
    return table(["mean AUC, %, by training rows", *MODES], rows)


def _support(source: Source) -> str:
    """Fit tables that tempt a card to hold too much, each on 20 seeds."""
    makers: dict[str, Callable[[int], cases.Case]] = {
        "noise, 300 rows": partial(cases.noise, n=300),
        "noise, 3,000 rows": partial(cases.noise, n=3000),
        "100 subjects x 10, in order": partial(cases.subjects, named=False),
        "the same, shuffled, with groups": cases.subjects,
        "the same, with random labels": partial(cases.subjects, signal=0),
        "50 subjects x 40, with groups": partial(cases.subjects, n=50, visits=40),
        "slow series": cases.series,
        "a 7% class after SMOTE": cases.oversampled,
        "a weighted sample": cases.rare_class_sample,
        "100 weak rows": cases.weak,
    }
    rows = []
    for name in source.pick(makers, ["100 weak rows"]):
        drawn = [makers[name](source.seed + 100 + k) for k in range(source.pick(20, 1))]
        peers = (LogisticRegression().fit(c.X, c.y, c.weight) for c in drawn)
        peer = np.mean(list(map(cases.auc, peers, drawn)))
        cells = (_summary(drawn, mode) for mode in ("linear", "steps"))
        rows.append([name, *cells, f"{peer:.1f}"])
    header = "cards with a term / terms / AUC, % / slope"
    return table([header, "linear", "steps", "logistic AUC"], rows)


def _summary(drawn: list[cases.Case], mode: str) -> str:
    models = [case.fit(PolyhedralRuleClassifier(terms=mode)) for case in drawn]
    sizes = [np.count_nonzero(model.term_coef_) for model in models]
    auc = np.mean(list(map(cases.auc, models, drawn)))
    slopes = np.array(list(map(cases.calibration_slope, models, drawn)))
    slope = (
        f"{np.nanmean(slopes):.2f}" if 2 * np.count_nonzero(sizes) > len(sizes) else "-"
    )
    return f"{np.count_nonzero(sizes)} / {np.mean(sizes):.1f} / {auc:.1f} / {slope}"


def _occupancy(source: Source) -> str:
    """Fit a room's sensors in time order, and score on two other periods."""
    X, y = _load(source, "occupancy")
    part = (
        X.pop("part") if "part" in X else np.resize(["train", "test1", "test2"], len(y))
    )
    X, rows = X.select_dtypes("number"), []
    for mode in source.pick(MODES, MODES[:1]):
        model = PolyhedralRuleClassifier(terms=mode)
        model.fit(X[part == "train"], y[part == "train"])
        scores = (model.score(X[part == p], y[part == p]) for p in ("test1", "test2"))
        size = np.count_nonzero(model.term_coef_)
        rows.append([mode, size, *(f"{100 * score:.1f}" for score in scores)])
    return table(["occupancy", "terms", "test1, %", "test2, %"], rows)


def _faces(source: Source) -> str:
    """Allow one face and four on 700 rows of credit, where one is all that holds."""
    X, y = _load(source, "credit")
    size, seeds = source.pick(700, 100), range(100, source.pick(110, 101))
    splits = [
        Split(*train_test_split(X, y, train_size=size, stratify=y, random_state=seed))
        for seed in seeds
    ]
    rows = []
    for t in (1, 4):
        aucs = [roc_auc_score(s.y_test, _rules(s, 12, t=t)) for s in splits]
        rows.append([f"t={t}", f"{100 * np.mean(aucs):.2f}"])
    return table(["700 rows of credit", "AUC, %"], rows)


def _refits(source: Source, names: list[str]) -> str:
    """Refit the terms from half of the rows on the other half, beside a new search."""

    def compare(name: str, mode: str) -> list[float]:
        split = next(_splits(source, name))
        X, X_new, y, y_new = train_test_split(
            split.X, split.y, test_size=0.5, stratify=split.y, random_state=0
        )
        old = PolyhedralRuleClassifier(terms=mode).fit(X, y)
        refit = PolyhedralRuleClassifier(terms=mode, include=old.terms_, search=False)
        models = refit, PolyhedralRuleClassifier(terms=mode)
        times = [seconds(partial(m.fit, X_new, y_new), runs=1) for m in models]
        scores = (model.decision_function(split.X_test) for model in models)
        aucs = [100 * roc_auc_score(split.y_test, each) for each in scores]
        return [100 * (refit.terms_ == old.terms_), *aucs, *times]

    rows = []
    for mode in source.pick(MODES, MODES[:1]):
        kept, *aucs, refit, search = np.mean([compare(n, mode) for n in names], axis=0)
        rows.append([mode, kept, *(f"{auc:.2f}" for auc in aucs), refit / search])
    header = [
        "all terms kept, %",
        "refit's AUC, %",
        "search's AUC, %",
        "refit / search",
    ]
    return table(["terms", *header], rows)


def _stability(source: Source, names: list[str]) -> str:
    def refits(name: str, mode: str) -> str:
        X, y = _load(source, name)
        columns, inside = [], Counter[int]()
        for seed in range(source.pick(5, 2)):
            part, _, labels, _ = train_test_split(
                X, y, train_size=0.8, random_state=seed
            )
            model = PolyhedralRuleClassifier(terms=mode).fit(part, labels)
            terms = zip(model.terms_, model.term_coef_.any(axis=0), strict=True)
            columns.append({term["column"] for term, used in terms if used})
            inside[model.inside_class_] += 1
        pairs = list(combinations(columns, 2))
        same = np.mean([a == b for a, b in pairs])
        shared = np.mean([len(a & b) / max(len(a | b), 1) for a, b in pairs])
        agreed = max(inside.values()) / inside.total()
        return " / ".join(f"{100 * share:.0f}" for share in (same, shared, agreed))

    rows = [[name, *(refits(name, mode) for mode in MODES)] for name in names]
    return table(["same columns / shared columns / same inside class, %", *MODES], rows)


def _fit_seconds(split: Split) -> list[float]:
    """Return the time of a linear fit, and the others' as multiples of it."""
    boosting = HistGradientBoostingClassifier(random_state=0)
    fits = [partial(PolyhedralRuleClassifier(terms=m).fit, split.X) for m in MODES]
    fits.append(partial(boosting.fit, _encoded(split).X))
    times = [seconds(partial(fit, split.y), runs=3, enough=0.5) for fit in fits]
    return [times[0], *(time / times[0] for time in times[1:])]


def _time(source: Source, names: list[str]) -> str:
    times = [_fit_seconds(next(_splits(source, name))) for name in names]
    rows = [[name, *row] for name, row in zip(names, times, strict=True)]
    header = ["fit", "linear, s", *(f"{m} / linear" for m in (*MODES[1:], "boosting"))]
    return table(header, [*rows, ["**geometric mean**", *gmean(times)]])


def _growth(counts: list[int]) -> str:
    rows = []
    for count in counts:
        X, y = make_polyhedron(count, 30, flip_y=0.05, random_state=0)
        fit = partial(PolyhedralRuleClassifier(terms="capped").fit, X, y)
        cost = [seconds(fit, runs=1), peak_megabytes(fit), X.nbytes / 2**20]
        rows.append([f"{count:,}", *cost])
    return table(["rows of 30 columns, capped", "seconds", "peak MB", "MB of X"], rows)
