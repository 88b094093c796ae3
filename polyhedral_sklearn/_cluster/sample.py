"""A weighted sample of bounded size, which can be drawn in parts and merged.

This is priority sampling (Duffield, Lund and Thorup 2007). A row's priority is its
importance over a uniform number, and the rows of the highest priority are kept. Given
the lowest priority kept, τ, a row's chance was min(1, importance / τ). Its weight over
that chance makes any sum over the sample an unbiased estimate of the sum over all rows.

Rows are ranked twice with the same uniform numbers: within each class by weight, and
all together by weight and by their nearness to a model's margin. All are logarithms.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from dask.dataframe.dispatch import concat
from scipy import sparse

from .._core.arrays import Floats, Indices, Mask
from .._validation import MAX_CLASSES

_FAR_ROWS = 4


@dataclass(frozen=True)
class Rows:
    """Some rows of the table, in its order, with what they are ranked by.

    `luck` is minus the logarithm of each row's uniform number. `distances` has a column
    for each point from which the farthest rows must be kept.
    """

    X: Any
    y: Any
    weight: Floats
    partition: Indices
    position: Indices
    luck: Floats
    nearness: Floats
    distances: Floats

    def take(self, chosen: Indices) -> "Rows":
        """Return the rows at these positions."""
        parts = (getattr(self, field.name) for field in fields(self))
        return Rows(*(getattr(part, "iloc", part)[chosen] for part in parts))

    def priorities(self) -> tuple[Floats, Floats]:
        """Return each row's priority within its class, and among all the rows."""
        with np.errstate(divide="ignore"):
            plain = np.log(self.weight) + self.luck
        return plain, plain + self.nearness


@dataclass(frozen=True)
class Quota:
    """How many rows to keep by class, and how many by nearness to the margin."""

    by_class: int
    by_nearness: int

    def for_each_class(self, counts: Counter[Any]) -> int:
        """Return the cap on a class. What the small ones leave goes to the others."""
        if len(counts) > min(MAX_CLASSES, self.by_class // 2):
            raise ValueError(
                f"y has at least {len(counts):,} classes, which is too many for "
                f"max_rows={self.by_class + self.by_nearness:,}. The labels must be "
                f"at most {MAX_CLASSES:,} classes, and not measurements."
            )
        sizes = np.sort(list(counts.values()))
        left = self.by_class - (np.cumsum(sizes) - sizes)
        return int(np.max(left // np.arange(len(sizes), 0, -1)))


@dataclass(frozen=True)
class Sample:
    """The rows kept of some partitions, and each class's count and weight in them."""

    rows: Rows
    quota: Quota
    counts: Counter[Any]
    totals: Counter[Any]

    @classmethod
    def of(cls, rows: Rows, quota: Quota) -> "Sample":
        """Return the sample of one partition."""
        codes, labels = label_codes(rows.y)
        counts, totals = (
            Counter(dict(zip(labels, np.bincount(codes, each).tolist(), strict=True)))
            for each in (None, rows.weight)
        )
        return cls(rows, quota, counts, totals)._cut()

    @classmethod
    def merged(cls, samples: Sequence["Sample"]) -> "Sample":
        """Return the sample that would have been drawn of all their partitions."""
        counts: Counter[Any] = Counter()
        totals: Counter[Any] = Counter()
        for sample in samples:
            counts.update(sample.counts)
            totals.update(sample.totals)
        parts = (
            _joined([getattr(sample.rows, field.name) for sample in samples])
            for field in fields(Rows)
        )
        return cls(Rows(*parts), samples[0].quota, counts, totals)._cut()

    def weights(self) -> Floats:
        """Return weights that stand for all rows, and sum to each class's total."""
        rows, quota = self.rows, self.quota
        plain, near = rows.priorities()
        cap, classes = quota.for_each_class(self.counts), _by_class(rows.y)
        bar = np.empty(len(plain))
        for label, own in classes.items():
            bar[own] = _bar(plain[own], cap) if self.counts[label] > cap else -np.inf
        with np.errstate(invalid="ignore"):  # a row without weight has no priority
            above = np.fmax(plain - bar, near - _bar(near, quota.by_nearness))
        chance = np.exp(np.fmin(above - rows.luck, 0))
        chance[_indispensable(rows) | (rows.weight == 0)] = 1
        weight = rows.weight / chance
        for label, own in classes.items():
            drawn, certain = own[chance[own] < 1], own[chance[own] == 1]
            if len(drawn):
                rest = self.totals[label] - weight[certain].sum()
                weight[drawn] *= rest / weight[drawn].sum()
        return np.maximum(weight, rows.weight)

    def _cut(self) -> "Sample":
        rows, cap = self.rows, self.quota.for_each_class(self.counts)
        plain, near = rows.priorities()
        kept = _indispensable(rows)
        nearest = _highest(near, self.quota.by_nearness)
        kept[nearest[near[nearest] > -np.inf]] = True
        for own in _by_class(rows.y).values():
            kept[own[_highest(plain[own], cap)]] = True
        return replace(self, rows=rows.take(np.flatnonzero(kept)))


def label_codes(y: Any) -> tuple[Indices, list[Any]]:
    """Return each row's position among the distinct labels, and those labels."""
    codes, labels = pd.factorize(y)
    if (codes < 0).any():
        raise ValueError("Input y contains NaN or another missing value.")
    return codes, labels.tolist()


def _by_class(y: Any) -> dict[Any, Indices]:
    codes, labels = label_codes(y)
    order = np.argsort(codes.astype(np.int16), kind="stable")
    ends = np.cumsum(np.bincount(codes))[:-1]
    return dict(zip(labels, np.split(order, ends), strict=True))


def _highest(values: Floats, count: int) -> Indices:
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    return np.argpartition(values, -count)[-count:]


def _bar(values: Floats, count: int) -> float:
    """Return the lowest priority that is kept, if there was no room for the rest."""
    if len(values) < count:
        return -np.inf
    return float(values[_highest(values, count)].min(initial=np.inf))


def _indispensable(rows: Rows) -> Mask:
    """Mark the rows without which a fit would take the table for another kind.

    The farthest rows set the radius. And a column in which some cells are missing must
    show the fit both a missing cell and a filled one.
    """
    kept = np.zeros(len(rows.y), dtype=bool)
    for distance in rows.distances.T:
        kept[_highest(distance, _FAR_ROWS)] = True
    if rows.X.ndim == 2 and not sparse.issparse(rows.X):
        missing = np.asarray(pd.isna(rows.X))
        if missing.any():
            missing = missing[:, missing.any(axis=0)]
            kept[missing.argmax(axis=0)] = kept[missing.argmin(axis=0)] = True
    return kept


def _joined(parts: list[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        # Unlike pandas' own, this keeps a column categorical if its levels differ.
        return concat(parts, ignore_index=True, ignore_order=True)
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts)
