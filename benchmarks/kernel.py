"""Speed of the RBF kernel, as speed-ups over SVC with C = 1 / gamma²."""

from functools import partial
from statistics import geometric_mean
from typing import Any

from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.datasets import make_polyhedron

from .data import Source, Split
from .measure import both_ways, seconds, table

SETS = ["spambase", "phoneme", "magic", "letter", "a9a", "mnist5k"]
MANY_CLASSES = ["segment", "satimage", "pendigits", "letter", "mnist5k"]
_TIMED_TEST_ROWS = 6000
# Where the default SVC takes more seconds than this, the extra runs take minutes.
_PATIENCE = 30


def run(source: Source) -> str:
    one_face, default = [], []
    for name in source.pick(SETS, SETS[:1]):
        split = source.split(name, two_classes=True)
        rows = [_one_face(name, split, 1)]
        if rows[0]["SVC, s"] < _PATIENCE:
            rows.append(_one_face(name, split, 0.3))
        one_face += rows
        default.append(_default(name, split, rows[0]["SVC, s"]))
    header = ["set", "ours, s", "ours / SVC()", "one thread", "ours / SVC(C=100)"]
    tables = _table(one_face), table([*header, "faces", "accuracy"], default)
    return "One face:\n\n{}\n\nDefault parameters:\n\n{}".format(*tables)


def run_classes(source: Source) -> str:
    """Default fits with many classes."""
    rows: list[list[Any]] = []
    for name in source.pick(MANY_CLASSES, MANY_CLASSES[:1]):
        X, X_test, y, y_test = source.split(name)
        models = Proper(kernel="rbf"), SVC(C=100)
        ours, theirs = (seconds(partial(model.fit, X, y)) for model in models)
        scores = (f"{model.score(X_test, y_test):.2%}" for model in models)
        rows.append([name, y.max() + 1, theirs, ours / theirs, *scores])
    mean = geometric_mean(row[3] for row in rows)
    header = ["set", "classes", "SVC, s", "ours / SVC", "accuracy", "SVC's"]
    return table(header, [*rows, ["**geometric mean**", "", "", mean, "", ""]])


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


def _default(name: str, split: Split, default_svc: float) -> list[Any]:
    X, X_test, y, y_test = split
    model = Proper(kernel="rbf")
    ours = seconds(fit := partial(model.fit, X, y))
    alone: Any = "not run"
    matched: Any = "not run"
    if default_svc < _PATIENCE:
        with threadpool_limits(1):
            alone = seconds(fit) / default_svc
        matched = ours / seconds(partial(SVC(C=100).fit, X, y))
    accuracy = f"{model.score(X_test, y_test):.1%}"
    return [name, ours, ours / default_svc, alone, matched, model.n_faces_, accuracy]


def _one_face(name: str, split: Split, gamma: float) -> dict[str, Any]:
    X, X_test, y, y_test = split
    model, svc = Proper(1, gamma, kernel="rbf"), SVC(C=1 / gamma**2)
    batch = X_test[:_TIMED_TEST_ROWS]
    theirs, ours = seconds(partial(svc.fit, X, y)), both_ways(partial(model.fit, X, y))
    answer = seconds(partial(svc.predict, batch), 3, 2)
    predict = both_ways(partial(model.predict, batch))
    row = {
        "set": name,
        "gamma": str(gamma),
        "SVC, s": theirs,
        "fit speed-up": theirs / ours[0],
        "one thread": theirs / ours[1],
        "predict speed-up": answer / predict[0],
        "predict, one thread": answer / predict[1],
        "accuracy": f"{model.score(batch, y_test[: len(batch)]):.1%}",
        "SVC's": f"{svc.score(batch, y_test[: len(batch)]):.1%}",
    }
    if (intel := _intel_svc()) is not None:
        fit = partial(intel(C=svc.C).fit, X, y)
        row["fit speed-up over intelex"] = seconds(fit) / ours[0]
    return row


def _intel_svc() -> Any:
    try:
        from sklearnex.svm import SVC as IntelSVC
    except ImportError:
        return None
    return IntelSVC


def _table(rows: list[dict[str, Any]]) -> str:
    means = [
        geometric_mean(row[key] for row in rows)
        if "speed" in key or "thread" in key
        else ""
        for key in list(rows[0])[1:]
    ]
    return table(
        list(rows[0]), [*(r.values() for r in rows), ["**geometric mean**", *means]]
    )
