"""The ball whose radius is the unit of `gamma`."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, draw, spread
from .gram import EXACT_ROWS, Gram

FENCE, USUAL = 3, 0.9  # a row this many times as far out as this share of rows is far
_ANCHORS = 32  # rows that stand for all, where each costs a row of kernel values


class Ball(NamedTuple):
    """A ball around all rows but the far ones.

    A far row is wild if it is far from its own class too. `shrink` falls with the
    squared distance for those, and is 1 for the others. With its weight multiplied by
    that, a wild row pulls like an ordinary one.
    """

    squared_radius: float
    shrink: Floats


def robust_ball(
    gram: Gram, labels: Indices, weight: Floats, about_origin: Floats
) -> Ball:
    """Return the smaller of the balls around the origin and around the weighted mean.

    `about_origin` holds the rows' squared distances from the origin. Data that is
    already in the unit ball thus keeps its margin.
    """
    distance = _from_a_central_row(gram)
    fence = FENCE**2 * float(np.quantile(distance, USUAL, method="higher"))
    # Distances within rounding of zero give no scale.
    least = max(1e6 * gram.error * np.median(gram.diagonal), 1e-200 * distance.max())
    near = distance <= (fence if fence > least else np.inf)
    squared, rows = float(about_origin[near].max()), np.flatnonzero(near)
    if _mean_may_be_nearer(gram, rows, weight[rows], squared):
        about_mean = distances_from_mean(gram, rows, weight[rows]).max()
        # A radius that is mere rounding would magnify that into the margin.
        if 16 * gram.noise(rows) <= about_mean < squared:
            squared = float(about_mean)
    shrink = np.ones(len(gram))
    for label in np.unique(labels[~near]):
        own = np.flatnonzero(labels == label)
        wild = _far_from_class(gram, own, own[~near[own]], fence)
        shrink[wild] = np.minimum(squared / FENCE**2 / distance[wild], 1)
    return Ball(squared, shrink)


def distances_from_mean(gram: Gram, rows: Indices, weight: Floats) -> Floats:
    """Return the squared distances of `rows` from their weighted mean."""
    count = max(EXACT_ROWS**3 // len(rows) ** 2, 2 * _ANCHORS)
    anchors, share = draw(weight, len(rows) if isfinite(gram.dimension) else count)
    share = share / share.sum()
    products = gram.combine(share, rows[anchors], rows)
    return gram.diagonal[rows] - 2 * products + share @ products[anchors]


def _far_from_class(gram: Gram, own: Indices, far: Indices, fence: float) -> Indices:
    """Return those of the rows `far` that have under a quarter of their class near.

    Near is within the fence, or within the class's own if it is more scattered.
    """
    few = own[spread(len(own), _ANCHORS)]
    rows = np.concatenate([few, far])
    apart = gram.diagonal[rows, None] - 2 * gram.block(rows, few) + gram.diagonal[few]
    quartile = np.sort(apart)[:, min(len(few) // 4 + 1, len(few) - 1)]
    usual = np.quantile(quartile[: len(few)], 0.5, method="lower")
    return far[quartile[len(few) :] > max(fence, FENCE**2 * usual)]


def _from_a_central_row(gram: Gram) -> Floats:
    """Return squared distances from a row that wild ones cannot drag away."""
    few = spread(len(gram), _ANCHORS)
    apart = gram.diagonal[few] - 2 * gram.block(few, few) + gram.diagonal[few, None]
    centre = few[np.sort(apart)[:, len(few) // 2].argmin()]
    along = gram.combine(np.ones(1), np.array([centre]))
    return gram.diagonal - 2 * along + gram.diagonal[centre]


def _mean_may_be_nearer(gram: Gram, rows: Indices, weight: Floats, bar: float) -> bool:
    """Spare the exact mean if a few rows of G put some row √bar away from it."""
    if isfinite(gram.dimension) or len(rows) <= 8 * _ANCHORS:
        return True
    share, few = weight / weight.sum(), spread(len(rows), _ANCHORS)
    along = gram.combine(np.full(_ANCHORS, 1 / _ANCHORS), rows[few], rows)
    farthest = rows[[(gram.diagonal[rows] - 2 * along).argmax()]]
    toward = share @ gram.combine(np.ones(1), farthest, rows)
    # The mean is at least as long as its projection on the mean of the few.
    length = share @ along / np.sqrt(max(along[few].mean(), 1e-300))
    return bool(gram.diagonal[farthest[0]] - 2 * toward + length**2 < bar)
