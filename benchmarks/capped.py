"""RBF fits with `max_support`, beside Nystroem features."""

from functools import partial
from typing import Any

from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.datasets import make_polyhedron

from .data import Source, Split
from .measure import figure, peak_megabytes, seconds, table

SETS = ["magic", "a9a", "letter"]
_GAMMA = 0.3
_TEST_ROWS = 20_000


def run(source: Source) -> str:
    return f"{_planted(source)}\n\n{_real(source)}"


def _ours(cap: int) -> Proper:
    return Proper(gamma=_GAMMA, kernel="rbf", max_support=cap)


def _nystroem(X: Any, cap: int) -> Any:
    """Return the peer, with the width that "scale" gives."""
    width = 1 / (X.shape[1] * X.var())
    features = Nystroem(gamma=width, n_components=cap, random_state=0)
    return make_pipeline(features, LinearSVC(C=10))


def _measure(model: Any, split: Split) -> tuple[float, str]:
    time = seconds(partial(model.fit, split.X, split.y), 3, 1)
    return time, f"{model.score(split.X_test, split.y_test):.1%}"


def _planted(source: Source) -> str:
    size, cap = source.pick((1_000_000, 1024), (2000, 16))
    X, y = make_polyhedron(size + _TEST_ROWS, 8, n_faces=5, flip_y=0.03, random_state=0)
    small, large = (Split(X[:m], X[size:], y[:m], y[size:]) for m in (size // 50, size))
    peer = _measure(_nystroem(small.X, cap), small)
    rows: list[list[Any]] = [["Nystroem", f"{len(small.y):,}", *peer, 1.0, "not run"]]
    for split in small, large:
        time, accuracy = _measure(_ours(cap), split)
        peak = peak_megabytes(partial(_ours(cap).fit, split.X, split.y))
        rows.append(["ours", f"{len(split.y):,}", time, accuracy, time / peer[0], peak])
    header = ["model", "rows", "fit, s", "accuracy", "time / first row's"]
    return table([*header, "peak beyond X, MB"], rows)


def _real(source: Source) -> str:
    names, caps = source.pick((SETS, [64, 256]), (SETS[:1], [16]))
    rows = []
    for name in names:
        split = source.split(name)
        for cap in caps:
            peer = _nystroem(split.X, cap)
            (ours, mine), (theirs, peers) = (
                _measure(model, split) for model in (_ours(cap), peer)
            )
            rows.append([name, cap, mine, peers, figure(theirs), ours / theirs])
    return table(["set", "cap", "accuracy", "peer's", "peer, s", "ours / peer"], rows)
