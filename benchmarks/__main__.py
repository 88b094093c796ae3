"""Run the benchmarks and print their tables as Markdown."""

import argparse
import secrets
import sys
from collections.abc import Callable
from pathlib import Path

from . import (
    accuracy,
    campaign,
    capped,
    cluster,
    cost,
    defaults,
    dependent,
    kernel,
    linear,
    losses,
    paper,
    regions,
    rules,
    scale,
    search,
    subtypes,
    sweep,
)
from .data import Source
from .measure import machine

SECTIONS: dict[str, Callable[[Source], str]] = {
    "accuracy": accuracy.run_linear,
    "accuracy-rbf": accuracy.run_rbf,
    "defaults": defaults.run_linear,
    "defaults-rbf": defaults.run_rbf,
    "sweep": sweep.run_linear,
    "sweep-rbf": sweep.run_rbf,
    "dependent": dependent.run,
    "dependent-real": dependent.run_real,
    "sorted": dependent.run_sorted,
    "losses": losses.run,
    "linear": linear.run,
    "kernel": kernel.run,
    "classes": kernel.run_classes,
    "callable": kernel.run_callable,
    "capped": capped.run,
    "scale": scale.run,
    "search": search.run,
    "paper": lambda source: paper.run(source.quick),
    "cost": cost.run,
    "regions": regions.run,
    "regions-time": regions.run_time,
    "campaign": campaign.run,
    "rules": rules.run,
    "rules-time": rules.run_time,
    "subtypes": subtypes.run,
    "subtypes-time": subtypes.run_time,
    "cluster": cluster.run,
    "cluster-growth": cluster.run_growth,
}


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # the tables have Greek letters
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of NAME.npz files")
    parser.add_argument("--quick", action="store_true", help="tiny made-up data")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument(
        "--plot", type=Path, help="where to save the cost section's plot"
    )
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(10**6), help="for the sweeps"
    )
    options = parser.parse_args()
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data: {options.data} is not a folder")
    print(machine(), flush=True)
    source = Source(options.data, options.quick, options.plot, options.seed)
    for name in options.only:
        print(f"\n## {name}\n\n{SECTIONS[name](source)}", flush=True)


if __name__ == "__main__":
    main()
