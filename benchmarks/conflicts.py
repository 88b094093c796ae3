"""The nodes that a refutation takes, beside those of another git revision.

python -m benchmarks.conflicts 620825c --seed 8101
"""

import argparse
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from types import ModuleType

import polyhedral_sklearn

from .data import planted
from .measure import table
from .versions import package_at

SHAPES = [(12, 10), (16, 7), (20, 6), (24, 5), (32, 4), (60, 3)]  # columns and faces
MOST_NODES, GAMMA = 15_000, 0.03


def nodes(package: ModuleType, d: int, t: int, seed: int) -> int:
    """Return the nodes that settle t − 1 faces, or the budget if they do not."""
    model = package.ProperPolyhedralClassifier(
        t - 1, GAMMA, inside="positive", max_nodes=MOST_NODES
    )
    return model.fit(*planted(2000, d, t, GAMMA, seed)).n_nodes_


def compare(other: ModuleType, revision: str, seeds: range) -> str:
    rows, ratios = [], []
    for d, t in SHAPES:
        ours, theirs = (
            [nodes(package, d, t, seed) for seed in seeds]
            for package in (polyhedral_sklearn, other)
        )
        ratios += [max(a, 1) / max(b, 1) for a, b in zip(ours, theirs, strict=True)]
        rows.append([f"{d}, {t}", _listed(ours), _listed(theirs)])
    rows.append(["**geometric mean of the ratios**", geometric_mean(ratios), ""])
    return table(["d, t", "nodes", f"{revision}'s"], rows)


def _listed(counts: list[int]) -> str:
    return "; ".join(f"{'over ' * (n >= MOST_NODES)}{n:,}" for n in counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("--seed", type=int, default=0, help="the first of two")
    options = parser.parse_args()
    with TemporaryDirectory() as top:
        (folder := Path(top, "other")).mkdir()
        other = package_at(options.revision, folder)
        print(compare(other, options.revision, range(options.seed, options.seed + 2)))


if __name__ == "__main__":
    main()
