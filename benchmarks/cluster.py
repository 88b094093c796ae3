"""Rows on Dask: accuracy beside a fit on all rows, and time and memory by size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from distributed.diagnostics import MemorySampler
from sklearn.base import clone

import polyhedral_sklearn.dask
from polyhedral_sklearn import (
    ImproperPolyhedralClassifier,
    PolyhedralRuleClassifier,
    ProperPolyhedralClassifier,
)

from .data import Source
from .measure import peak_megabytes, table

COLUMNS, FACES, GAP = 5, 3, 0.05
MODELS = {
    "proper": ProperPolyhedralClassifier(gamma=0.02),
    "improper": ImproperPolyhedralClassifier(gamma=0.02),
    "rule": PolyhedralRuleClassifier(max_terms=COLUMNS * FACES),
}


def planted(seed: int, flips: float, size: int, part: int) -> Any:
    """Return a partition: rows of a cube, with their labels as the last column.

    Without flips, the rows within `GAP` of the boundary are left out.
    """
    normals = np.random.default_rng(seed).normal(size=(COLUMNS, FACES))
    normals /= np.linalg.norm(normals, axis=0)
    random = np.random.default_rng([seed, part + 1])
    X = random.uniform(-1, 1, (size if flips else size * 5 // 4, COLUMNS))
    depth = np.min(normals.T @ X.T, axis=0) + 0.5
    y = (depth > 0) ^ (random.random(len(X)) < flips)
    return np.column_stack([X, y])[np.abs(depth) >= (0 if flips else GAP)][:size]


def lazy(seed: int, flips: float, size: int, parts: int) -> tuple[Any, Any]:
    """Return X and y, which are made anew in each pass."""
    made = [dask.delayed(planted)(seed, flips, size, part) for part in range(parts)]
    rows = da.vstack([da.from_delayed(p, (size, COLUMNS + 1), float) for p in made])
    return rows[:, :-1], rows[:, -1].astype(np.int8)


def fit(model: Any, X: Any, y: Any, max_rows: int) -> tuple[Any, int]:
    """Return a fitted copy, and the number of passes that it took."""
    module = polyhedral_sklearn.dask
    with patch.object(module, "survey", wraps=module.survey) as passes:
        return module.fit(clone(model), X, y, max_rows=max_rows), passes.call_count


def run(source: Source) -> str:
    size, parts, max_rows = source.pick((500_000, 20, 200_000), (500, 4, 400))
    rows = []
    for flips in source.pick([0, 0.03], [0]):
        X, y = lazy(source.seed, flips, size, parts)
        test = planted(source.seed, flips, 2 * size, parts)
        for name, model in list(MODELS.items())[: source.pick(None, 1)]:
            sampled, passes = fit(model, X, y, max_rows)
            both = sampled, clone(model).fit(*dask.compute(X, y))
            scores = [f"{100 * m.score(test[:, :-1], test[:, -1]):.3f}" for m in both]
            statuses = [getattr(m, "status_", "") for m in both]
            rows.append([name, f"{flips:.0%}", *scores, passes, *statuses])
    header = ["classifier", "flipped", "Dask, %", "all rows, %", "passes"]
    header += ["status", "status on all rows"]
    return f"{size * parts:,} rows, seed {source.seed}.\n\n" + table(header, rows)


@contextmanager
def two_workers(processes: bool) -> Iterator[Client]:
    local = {"host": "tcp://127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=processes, **local
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def processor_seconds(client: Client) -> float:
    """Return the processor time used so far, by this process and by the workers."""
    clocks = dict(client.run(lambda: (os.getpid(), process_time())).values())
    return sum((clocks | {os.getpid(): process_time()}).values())


def growth_row(client: Client, X: Any, y: Any, max_rows: int) -> list[Any]:
    """Measure a fit beside the least that a pass costs: making the rows, and a sum."""
    before = processor_seconds(client)
    X.sum().compute()
    summed, start, memory = processor_seconds(client), perf_counter(), MemorySampler()
    with memory.sample("fit", client=client, interval=0.05):
        caller = peak_megabytes(partial(fit, MODELS["proper"], X, y, max_rows))
    elapsed, used = perf_counter() - start, processor_seconds(client) - summed
    workers = max(size for _, size in memory.samples["fit"]) / 2**20
    times = elapsed, used, 1e6 * used / len(X), used / (summed - before)
    return [f"{len(X):,}", *times, workers, caller]


def run_growth(source: Source) -> str:
    size, max_rows = source.pick((1_000_000, 200_000), (500, 400))
    with two_workers(processes=not source.quick) as client:
        fit(MODELS["proper"], *lazy(source.seed, 0.03, 500, 8), 400)  # for the imports
        rows = [
            growth_row(client, *lazy(source.seed, 0.03, size, parts), max_rows)
            for parts in source.pick([10, 100], [2])
        ]
    header = ["rows", "elapsed, s", "processor, s", "per million rows", "fit / one sum"]
    return table([*header, "both workers, MB", "caller, MB"], rows)
