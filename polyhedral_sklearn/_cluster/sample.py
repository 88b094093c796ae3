"""A weighted sample of bounded size, which can be drawn in parts and merged.

This is priority sampling (Duffield, Lund and Thorup 2007). A row's priority is its
importance over a uniform number, and the rows of the highest priority are kept. Given
the lowest priority kept, τ, a row's chance was min(1, importance / τ). Its weight over
that chance makes any sum over the sample an unbiased estimate of the sum over all rows.

Rows are ranked twice with the same uniform numbers: within each class by weight, and
all together by weight and by their nearness to a model's margin. All are logarithms.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices, Labels, Mask, Matrix
from .._table import missing_cells, take_rows
from .._table.parts import concat_rows, factorize
from .._validation.labels import MAX_CLASSES

# The next fit has another centre than the last, so its farthest row may be a runner-up.
_FAR_ROWS = 4


class RankedRows(NamedTuple):
    """Some rows of the table, in its order, with what they are ranked by.

    `noise` is minus the logarithm of each row's uniform number. `distances` has a
    column for each point from which the farthest rows must be kept.
    """

    X: Matrix
    y: Labels
    weight: Floats
    groups: Labels | None
    partition: Indices
    position: Indices
    noise: Floats
    nearness: Floats
    distances: Floats

    def take(self, chosen: Indices) -> "RankedRows":
        """Return the rows at these positions."""
        return RankedRows._make(p if p is None else take_rows(p, chosen) for p in self)

    def priorities(self) -> tuple[Floats, Floats]:
        """Return each row's priority within its class, and among all the rows."""
        with np.errstate(divide="ignore"):
            plain = np.log(self.weight) + self.noise
        return plain, plain + self.nearness


@dataclass(frozen=True)
class Quota:
    """How many rows to keep by class, and how many by nearness to the margin."""

    by_class: int
    by_nearness: int

    def for_each_class(self, counts: Counter[Hashable]) -> int:
        """Return the cap on a class. What the small ones leave goes to the others."""
        if len(counts) > min(MAX_CLASSES, self.by_class // 2):
            raise ValueError(
                f"y has at least {len(counts):,} classes, which is too many for "
                f"max_rows={self.by_class + self.by_nearness:,}. The labels must be "
                f"at most {MAX_CLASSES:,} classes, and not measurements."
            )
        # Serve the classes from the smallest up, and share equally what is left.
        sizes = np.sort(list(counts.values()))
        left = self.by_class - (np.cumsum(sizes) - sizes)
        return int(np.max(left // np.arange(len(sizes), 0, -1)))


@dataclass(frozen=True)
class PrioritySample:
    """The rows kept of some partitions, and each class's count and weight in them."""

    rows: RankedRows
    quota: Quota
    counts: Counter[Hashable]
    totals: Counter[Hashable]

    @classmethod
    def of(cls, rows: RankedRows, quota: Quota) -> "PrioritySample":
        """Return the sample of one partition."""
        codes, labels = label_codes(rows.y)
        counts, totals = (
            Counter(dict(zip(labels, np.bincount(codes, each).tolist(), strict=True)))
            for each in (None, rows.weight)
        )
        return cls(rows, quota, counts, totals)._cut()

    @classmethod
    def merged(cls, samples: Sequence["PrioritySample"]) -> "PrioritySample":
        """Return the sample that would have been drawn of all their partitions."""
        counts: Counter[Hashable] = Counter()
        totals: Counter[Hashable] = Counter()
        for sample in samples:
            counts.update(sample.counts)
            totals.update(sample.totals)
        parts = zip(*(sample.rows for sample in samples), strict=True)
        rows = RankedRows._make(None if p[0] is None else concat_rows(p) for p in parts)
        return cls(rows, samples[0].quota, counts, totals)._cut()

    def weights(self) -> Floats:
        """Return weights that stand for all rows, and sum to each class's total."""
        classes = _by_class(self.rows.y)
        chance = self._chances(classes)
        weight = self.rows.weight / chance
        for label, own in classes.items():
            drawn, certain = own[chance[own] < 1], own[chance[own] == 1]
            if len(drawn):
                rest = self.totals[label] - weight[certain].sum()
                weight[drawn] *= rest / weight[drawn].sum()
        return np.maximum(weight, self.rows.weight)  # a row stands at least for itself

    def _chances(self, classes: dict[Hashable, Indices]) -> Floats:
        """Return the chance that each row had of being kept, by either ranking."""
        rows, cap = self.rows, self.quota.for_each_class(self.counts)
        plain, near = rows.priorities()
        least = np.full(len(plain), -np.inf)
        for label, own in classes.items():
            if self.counts[label] > cap:
                least[own] = _least_kept(plain[own], cap)
        least_near = _least_kept(near, self.quota.by_nearness)
        with np.errstate(invalid="ignore"):  # a row without weight has no priority
            above = np.fmax(plain - least, near - least_near)
        chance = np.exp(np.fmin(above - rows.noise, 0))
        chance[_indispensable(rows) | (rows.weight == 0)] = 1
        return chance

    def _cut(self) -> "PrioritySample":
        rows, cap = self.rows, self.quota.for_each_class(self.counts)
        plain, near = rows.priorities()
        kept = _indispensable(rows)
        nearest = _highest(near, self.quota.by_nearness)
        kept[nearest[near[nearest] > -np.inf]] = True
        for own in _by_class(rows.y).values():
            kept[own[_highest(plain[own], cap)]] = True
        return replace(self, rows=rows.take(np.flatnonzero(kept)))


def label_codes(y: Labels) -> tuple[Indices, list[Hashable]]:
    """Return each row's position among the distinct labels, and those labels."""
    codes, labels = factorize(y)
    if (codes < 0).any():
        raise ValueError("Input y contains NaN or another missing value.")
    return codes, labels


def _by_class(y: Labels) -> dict[Hashable, Indices]:
    codes, labels = label_codes(y)
    # NumPy sorts integers this narrow in linear time.
    order = np.argsort(codes.astype(np.int16), kind="stable")
    ends = np.cumsum(np.bincount(codes))[:-1]
    return dict(zip(labels, np.split(order, ends), strict=True))


def _highest(values: Floats, count: int) -> Indices:
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    return np.argpartition(values, -count)[-count:]


def _least_kept(values: Floats, count: int) -> float:
    """Return the lowest priority that is kept, if there was no room for the rest."""
    if len(values) < count:
        return -np.inf
    return float(values[_highest(values, count)].min(initial=np.inf))


def _indispensable(rows: RankedRows) -> Mask:
    """Mark the rows without which a fit would take the table for another kind.

    The farthest rows set the radius. And a column in which some cells are missing must
    show the fit both a missing cell and a filled one.
    """
    kept = np.zeros(len(rows.y), dtype=bool)
    for distance in rows.distances.T:
        kept[_highest(distance, _FAR_ROWS)] = True
    if rows.X.ndim == 2 and not sparse.issparse(rows.X):
        missing = missing_cells(rows.X)
        if missing.any():
            missing = missing[:, missing.any(axis=0)]
            kept[missing.argmax(axis=0)] = kept[missing.argmin(axis=0)] = True
    return kept
