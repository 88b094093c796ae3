"""Steps, nodes and time of the four solvers, beside the paper's bounds.

Run it as ``python -m benchmarks.paper``, with ``--quick`` for a few small problems.
"""

import argparse
import warnings
from math import log10
from statistics import median, median_low
from time import perf_counter

from sklearn.exceptions import ConvergenceWarning

from polyhedral_sklearn import ImproperPolyhedralClassifier, ProperPolyhedralClassifier
from polyhedral_sklearn._fit.paper import RULES
from polyhedral_sklearn.datasets import make_polyhedron

N_FEATURES = 5
# Each of rows, faces and margin moves in turn, from (200, 3, 0.05).
CASES = [
    (50, 3, 0.05),
    (200, 3, 0.05),
    (800, 3, 0.05),
    (200, 1, 0.05),
    (200, 5, 0.05),
    (200, 3, 0.02),
    (200, 3, 0.15),
]
QUICK_CASES = [(50, 2, 0.1), (100, 2, 0.1)]
COLUMNS = [
    "m",
    "t",
    "γ",
    "solver",
    "consistent",
    "faces",
    "steps",
    "longest path / bound",
    "levels / bound",
    "nodes / bound",
    "ms",
]


def run(quick: bool) -> str:
    """Return a Markdown table for each of the two search trees."""
    cases, seeds = (QUICK_CASES, 1) if quick else (CASES, 3)
    tables = []
    for title, proper in (
        ("Proper, Algorithm 2", True),
        ("Improper, Algorithm 3", False),
    ):
        rows = [
            _row(proper, solver, *case, seeds)
            for case in cases
            for solver in (*RULES, "auto")
        ]
        lines = [COLUMNS, ["---"] * len(COLUMNS), *rows]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        tables.append(f"**{title}**\n\n{table}\n")
    return "\n".join(tables)


def _fit(proper: bool, solver: str, m: int, t: int, gamma: float, seed: int) -> dict:
    X, y = make_polyhedron(m, N_FEATURES, n_faces=t, margin=gamma, random_state=seed)
    model = ProperPolyhedralClassifier(t) if proper else ImproperPolyhedralClassifier()
    model.set_params(gamma=gamma, solver=solver, inside="positive")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the table counts them
        start = perf_counter()
        model.fit(X, y)
        seconds = perf_counter() - start
    return model._training["runs"][0] | {
        "consistent": model.status_ == "consistent",
        "faces": model.n_faces_,
        "nodes": model.n_nodes_,
        "outside": int((y == 0).sum()),
        "ms": 1000 * seconds,
    }


def _row(
    proper: bool, solver: str, m: int, t: int, gamma: float, seeds: int
) -> list[str]:
    """Return medians over the seeds; beside a bound, the greatest of each."""
    fits = [_fit(proper, solver, m, t, gamma, seed) for seed in range(seeds)]
    values = {name: [fit[name] for fit in fits] for name in fits[0]}
    work = ["", "", "", f"{max(values['nodes']):,}"]
    if solver != "auto":
        visits, outside = RULES[solver](gamma).most_visits, max(values["outside"])
        levels = min(outside, (1 if proper else t) * (visits - 1))
        # A node is a subset of the outside rows, or of one row for each level.
        exponent = min(outside * log10(2), levels * log10(outside + 1 if proper else 2))
        work = [
            f"{median_low(values['steps']):,}",
            f"{max(values['longest']):,} / {visits + 1:,}",
            f"{max(values['levels'])} / {levels}",
            f"{max(values['nodes']):,} / 1e{int(exponent) + 1}",
        ]
    return [
        *map(str, (m, t, gamma, solver)),
        f"{sum(values['consistent'])} of {seeds}",
        str(median_low(values["faces"])),
        *work,
        f"{median(values['ms']):,.0f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run a few small problems")
    print(run(parser.parse_args().quick))
