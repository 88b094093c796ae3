"""Which rows are one observation. Every learner asks here.

Held-out folds, the price of a term and the subtypes' resampling all need evidence that
is new. Rows that depend on each other are not, so they are gathered:

1. Exact repeats are merged (`repeats`), so that a weight equals repeating.
2. Interpolated rows hand their weight to the rest of their class (`interpolation`).
3. An observation is a group that the user names, or else a run of
   consecutive rows (`order`), or else a set of near-twins (`twins`).
"""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Mask, Matrix
from .._core.search.folds import deal
from .coordinates import Coordinates, Neighbourhoods, Reader, read_columns
from .interpolation import find_interpolated
from .order import find_runs
from .repeats import DistinctRows, distinct_rows
from .twins import find_twins

__all__ = ["Observations", "deal", "find_observations", "observe"]

Source = Literal["rows", "groups", "order", "twins"]

# A run of a series still resembles the next. Of so many, most rows are clear of others.
_RUNS_JOINED = 3


class Observations(NamedTuple):
    """Each row's observation and weight. Without `ids`, each unit of weight is one.

    A row that was interpolated has no weight. An observation that was found in the
    order is made of a few `runs`, each about one subject.
    """

    ids: Indices | None
    weight: Floats
    source: Source
    runs: Indices | None = None


def find_observations(
    X: Matrix, labels: Indices, weight: Floats, groups: Indices | None
) -> Observations:
    """Return the observations among all rows of X, which may hold NaN."""
    rows = distinct_rows(X, labels, weight)
    found = observe(partial(read_columns, X), rows, groups)
    if found.weight is not rows.weight:
        weight = weight * (found.weight / rows.weight)[rows.of_each]
    if groups is None and found.ids is not None:
        groups = found.ids[rows.of_each]
    runs = None if found.runs is None else found.runs[rows.of_each]
    return Observations(groups, weight, found.source, runs)


def observe(read: Reader, rows: DistinctRows, groups: Indices | None) -> Observations:
    """Return the observations among distinct rows. `read` takes their places in X."""
    at = Coordinates.of(read, rows.ids)
    near = Neighbourhoods.of(at, rows.ids, rows.labels)
    made = find_interpolated(at, rows.ids, rows.labels, near)
    weight = _handed_over(rows, made) if made.any() else rows.weight
    if groups is not None:
        return Observations(groups[rows.ids], weight, "groups")

    real, ids = np.flatnonzero(~made), np.zeros(len(made), np.intp)
    listed = real[np.argsort(rows.ids[real])]
    if (runs := find_runs(at, rows.ids[listed], rows.labels[listed])) is not None:
        ids[listed] = runs
        return Observations(ids // _RUNS_JOINED, weight, "order", ids)
    places, labels = rows.ids[real], rows.labels[real]
    if made.any():
        near = Neighbourhoods.of(at, places, labels)
    if (twins := find_twins(at, places, labels, near)) is not None:
        ids[real] = twins
        return Observations(ids, weight, "twins")
    return Observations(None, weight, "rows")


def _handed_over(rows: DistinctRows, made: Mask) -> Floats:
    """Return weights on the real rows alone, as class weights would have given them.

    Each class keeps its share, and the total is that of the real rows.
    """
    weight = np.where(made, 0, rows.weight)
    shares = np.bincount(rows.labels, rows.weight) / rows.weight.sum()
    kept = np.bincount(rows.labels, weight)
    return weight * (weight.sum() * shares[rows.labels] / kept[rows.labels])
