"""How time and memory grow, from a usual size to ten times that."""

from functools import partial
from typing import Any

import numpy as np

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.datasets import make_polyhedron

from .data import Source
from .measure import peak_megabytes, seconds, table


def run(source: Source) -> str:
    shrink = source.pick(1, 100)
    rows = []
    for factor in 1, 10:
        m = 10_000 * factor // shrink
        rows += [
            _measure("linear, rows", f"{10 * m:,} × 20", Proper(), *_noisy(10 * m, 20)),
            _measure(
                "linear, columns",
                f"{20_000 // shrink:,} × {20 * factor}",
                Proper(),
                *_noisy(20_000 // shrink, 20 * factor),
            ),
            _measure(
                "linear, faces",
                f"t = {4 * factor}",
                Proper(4 * factor),
                *_noisy(20_000 // shrink, 20, 40),
            ),
            _measure(
                "linear, classes",
                str(source.pick(10, 2) * factor),
                Proper(),
                *_classes(20_000 // shrink, source.pick(10, 2) * factor),
            ),
            _measure(
                "RBF, rows",
                f"{m:,} × 10",
                Proper(kernel="rbf"),
                *_noisy(m, 10),
            ),
        ]
        X, y = _noisy(m // 10, 10)
        gram = (X @ X.T + 1) ** 2
        rows.append(
            _measure(
                "precomputed, rows",
                f"{len(y):,}",
                Proper(kernel="precomputed"),
                gram,
                y,
            )
        )
    header = ["growing", "size", "fit, s", "X, MB", "peak beyond X, MB"]
    return table(header, sorted(rows, key=lambda row: row[0]))


def _noisy(m: int, d: int, t: int = 4) -> tuple[Any, Any]:
    return make_polyhedron(m, d, n_faces=t, margin=0.01, flip_y=0.02, random_state=0)


def _classes(m: int, count: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    y = np.arange(m) % count
    return rng.standard_normal((count, 20))[y] + rng.standard_normal((m, 20)), y


def _measure(what: str, size: str, model: Proper, X: Any, y: Any) -> list[Any]:
    fit, peak = partial(model.fit, X, y), []
    traced = seconds(lambda: peak.append(peak_megabytes(fit)), 1)
    # Tracing slows short fits noticeably, and long ones hardly.
    return [
        what,
        size,
        traced if traced > 10 else seconds(fit, 3, 1),
        X.nbytes / 2**20,
        peak[0],
    ]
