"""Near-twins: copies of a row with a little jitter, wherever they stand."""

import numpy as np

from .._core.arrays import Floats, Indices, chunks, squared_norms
from .._core.search.folds import FOLDS
from .coordinates import NEIGHBOURS, Coordinates, Neighbourhoods

_MOST_PAIRS = 2**23  # that are compared; among more rows, some twins are missed
_GAP = 9  # times the mean step; chance gives one row in fifty a step so long
_COMMON = 0.25  # twins of fewer rows than this share hardly move a held-out score
_LEAST_DISTANCE = 1e-6  # smaller ones are lost in the rounding of inner products


def find_twins(
    at: Coordinates, rows: Indices, labels: Indices, near: Neighbourhoods
) -> Indices | None:
    """Return for each row the position of the first of its twins, if many have any.

    A row whose twin is trained on flatters a model that memorises. A set that no fold
    could take is a cluster of the data, though, and its rows stay apart.
    """
    radius = 0 if at.whole.all() else _twin_radius(near)  # jitter leaves fractions
    if not radius:
        return None
    first = _first_within(at(rows), radius)
    while (first[first] != first).any():
        first = first[first]
    most = np.minimum(np.bincount(labels) / FOLDS, NEIGHBOURS)[labels[first]]
    alone = np.arange(len(rows))
    first = np.where(np.bincount(first)[first] > most, alone, first)
    return first if (first != alone).any() else None


def _twin_radius(near: Neighbourhoods) -> float:
    """Return the distance within which rows are twins, or 0 if few have any.

    If r_k is the distance to the k-th neighbour among independent rows, the steps
    k · log(r_(k+1) / r_k) all have one exponential distribution, in any dimension.
    Twins end with a step far longer than the others. So do the shells of a lattice, but
    there distances tie, and no shell is far beyond the last.
    """
    count = min(NEIGHBOURS, len(near.points) // 4)
    if count < FOLDS:
        return 0.0
    nearest = np.sort(np.linalg.norm(near.offsets(), axis=2))[:, : count + 1]
    nearest = np.maximum(nearest, _LEAST_DISTANCE)
    steps = np.arange(1, count + 1) * np.diff(np.log(nearest))
    longest, last = steps.max(axis=1), steps.argmax(axis=1)
    within, beyond = (nearest[np.arange(len(last)), last + k] for k in (0, 1))
    is_lattice = (steps < 1e-6).any(axis=1) & (beyond < _GAP * within)
    has_twins = longest > _GAP * (steps.sum(axis=1) - longest) / (count - 1)
    has_twins &= ~is_lattice
    if has_twins.mean() < _COMMON:
        return 0.0
    # Strangers come nearer than the probes' did more often than twins lie farther.
    return float(np.median((0.6 * within + 0.4 * beyond)[has_twins]))


def _first_within(points: Floats, radius: float) -> Indices:
    """Return the position of the first point within `radius` of each point."""
    # Points that are near each other are about as far from any third point.
    height = np.linalg.norm(points - points[0], axis=1)
    order = np.argsort(height)
    height, points, first = height[order], points[order], np.arange(len(points))
    lengths, reach = squared_norms(points), _MOST_PAIRS // len(points)
    for these in chunks(len(points), 128):
        # Only later points are compared, since a pair that is near counts for both.
        stop = np.searchsorted(height, height[these.stop - 1] + radius, side="right")
        those = slice(these.start, min(stop, these.stop + reach))
        remoteness = (-2 * points[these]) @ points[those].T
        remoteness += lengths[those]
        near = np.flatnonzero(remoteness < radius**2 - lengths[these, None])
        one, other = (order[these.start + k] for k in divmod(near, remoteness.shape[1]))
        np.minimum.at(first, one, other)
        np.minimum.at(first, other, one)
    return first
