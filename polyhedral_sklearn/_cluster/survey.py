"""One pass over the table: a task for each partition, and a tree that merges them."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from dask import delayed

from .._core.arrays import Indices
from .judge import Audit, Judge
from .partitions import read
from .sample import Quota, Rows, Sample

_MERGED_AT_ONCE = 4


@dataclass(frozen=True)
class Survey:
    """What a pass found in some partitions, of these `lengths`.

    `sample` is None if they are all empty.
    """

    lengths: list[int]
    sample: Sample | None
    audit: Audit

    def places(self, rows: Rows) -> Indices:
        """Return the positions of rows in the whole table."""
        return np.cumsum([0, *self.lengths])[rows.partition] + rows.position


def survey(
    partitions: list[tuple[Any, ...]], quota: Quota, seed: int, judges: list[Judge]
) -> Survey:
    """Draw a sample of the rows that matter to any of the judges, and audit the last.

    The tasks depend on their arguments alone, so Dask may run any of them again.
    """
    shared = [delayed(each, traverse=False) for each in (quota, seed, judges)]
    level = [
        delayed(_survey_partition)(index, *parts, *shared)
        for index, parts in enumerate(partitions)
    ]
    while len(level) > 1:
        level = [
            delayed(_merge)(*level[start : start + _MERGED_AT_ONCE])
            for start in range(0, len(level), _MERGED_AT_ONCE)
        ]
    result: Survey = level[0].compute()
    return result


def _survey_partition(
    index: int,
    X: Any,
    y: Any,
    weight: Any,
    quota: Quota,
    seed: int,
    judges: list[Judge],
) -> Survey:
    X, y, weight = read(index, X, y, weight)
    if not (size := len(y)):
        return Survey([0], None, Audit())
    nearness, audit, distances = np.zeros(size), Audit(), np.empty((size, 0))
    if judges:
        scored = [judge.score(X, y, weight) for judge in judges]
        nearness, audit = np.max([near for near, _ in scored], axis=0), scored[-1][1]
        distances = judges[-1].distances(X, weight)
    # The same numbers in every pass: a row that mattered and still does is kept.
    luck = np.random.default_rng([seed, index]).exponential(size=size)
    place = np.broadcast_to(index, size), np.arange(size)
    rows = Rows(X, y, weight, *place, luck, nearness, distances)
    return Survey([size], Sample.of(rows, quota), audit)


def _merge(*surveys: Survey) -> Survey:
    samples = [each.sample for each in surveys if each.sample is not None]
    return Survey(
        [length for each in surveys for length in each.lengths],
        Sample.merged(samples) if samples else None,
        reduce(Audit.join, (each.audit for each in surveys)),
    )
