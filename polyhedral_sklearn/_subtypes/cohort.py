"""The controls and the patients: which class is which, and which rows are evidence."""

from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from .._core.arrays import Floats, Indices, Labels, Mask
from .._observations import find_observations
from .._warnings import warn
from .clusters import Directions, means
from .metric import shortened, standardise, whitener

_CLEARLY = 2  # standard errors
_TIGHT = 1 / 3  # of the controls' variance, which a subtype's patients should have too


class Cohort(NamedTuple):
    """Distinct rows, standardised about the controls' mean."""

    rows: Floats
    weight: Floats
    control: Mask

    def one_row_each(self, ids: Indices | None, random: RandomState) -> "Cohort":
        """Draw one row for each observation and class, with the weight of all of them.

        The mean of its rows would be less noisy. But a group may be a family or a
        batch, whose patients have different subtypes.
        """
        if ids is None:
            return self
        ids = np.unique(2 * ids + self.control, return_inverse=True)[1]
        if ids.max() + 1 == len(ids):
            return self
        # The first of a group's exponential clocks to ring is drawn by weight.
        order = np.argsort(random.exponential(size=len(ids)) / self.weight)
        drawn = np.sort(order[np.unique(ids[order], return_index=True)[1]])
        totals = np.bincount(ids, self.weight)[ids[drawn]]
        return Cohort(self.rows[drawn], totals, self.control[drawn])

    def runs_within_subtypes(self, places: Indices, most: int) -> Indices | None:
        """Return the observations that the order shows, with subtypes accounted for.

        In a file that is sorted by subtype, neighbours are alike without being one
        patient. So the rows, at `places` in the file, lose the mean of their cluster in
        a split into the `most` that may be reported. A tight cluster may be the visits
        of a single patient, though, and loses only the mean of all patients.
        """
        rows, weight, control = self
        whitened = whitener(rows[control], weight[control])(rows)
        patients, own = whitened[~control], weight[~control]
        clusters = Directions(patients, own, most, RandomState(0)).split(most)
        centres = means(patients, own, clusters)
        spread = means((patients - centres[clusters]) ** 2, own, clusters).sum(axis=1)
        tight = _TIGHT * whitened[control].var(axis=0).sum()
        centres[spread < tight] = np.average(patients, axis=0, weights=own)
        whitened[~control] -= centres[clusters]
        order, one_class = np.argsort(places), np.zeros(len(rows), np.intp)
        found = find_observations(whitened[order], one_class, weight[order], None)
        ids = found.ids
        if found.runs is not None:
            ids = _join_alike(found.runs, whitened[order], tight)
        return None if ids is None else ids[np.argsort(order)]


def _join_alike(runs: Indices, rows: Floats, tight: float) -> Indices:
    """Join neighbouring runs whose means differ by far less than two people do.

    Runs are kept short enough to fill every fold, which cuts up a few long subjects.
    """
    _, starts, runs = np.unique(runs, return_index=True, return_inverse=True)
    centres = np.add.reduceat(rows, starts) / np.bincount(runs)[:, None]
    is_new = np.sum(np.diff(centres, axis=0) ** 2, axis=1) > tight
    return np.append(0, np.cumsum(is_new))[runs]


def find_controls(X: Floats, labels: Indices, weight: Floats, classes: Labels) -> int:
    """Return the position of the controls' label, for ``inside="auto"``."""
    names = classes.tolist()
    if names in ([0, 1], [-1, 1]):  # False and True are equal to the first
        return 0
    rows = standardise(X, weight, labels == 0).rows
    residuals = rows - means(rows, weight, labels)[labels]
    # Variation that both classes share can drown the difference, and whitening takes it
    # away. Among many columns whitening adds noise of its own, so both ways count.
    views = residuals, whitener(residuals, weight)(residuals)
    excess = sum(_excess_variance(view, labels, weight) for view in views) / len(views)
    controls = int(excess < 0)
    if abs(excess) < _CLEARLY:
        warn(
            f"The classes {names} vary about equally, so the rows do not show which "
            f"are the controls. {names[controls]!r} was taken. Name them, as in "
            f"inside={names[0]!r} or inside={names[1]!r}."
        )
    return controls


def _excess_variance(residuals: Floats, labels: Indices, weight: Floats) -> float:
    """Return by how many standard errors the second class varies the more."""
    share = weight / np.bincount(labels, weight)[labels]
    squares = np.sum(shortened(residuals) ** 2, axis=1)
    variance = np.bincount(labels, share * squares)
    error = np.linalg.norm(share * (squares - variance[labels]))
    # Bessel's correction: residuals are about a mean that the same rows gave.
    first, second = variance / np.maximum(1 - np.bincount(labels, share**2), 0.5)
    return float((second - first) / (error or 1))
