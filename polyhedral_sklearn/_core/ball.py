"""The ball whose radius is the unit of `gamma`."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, draw, spread
from .gram import Gram
from .thresholds import EXACT_ROWS, FENCE

_ANCHORS = 32


class Ball(NamedTuple):
    """A ball around all rows but the wild ones.

    `shrink` is 1 for the rows within, and falls with the squared distance for the
    others. With its weight multiplied by that, a wild row pulls like an ordinary one.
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
    fence = FENCE**2 * _usual(distance, labels)
    # Distances within rounding of zero give no scale.
    least = max(1e6 * gram.error * np.median(gram.diagonal), 1e-200 * distance.max())
    tame = distance <= (fence if fence > least else np.inf)
    squared = float(about_origin[tame].max())
    rows = np.flatnonzero(tame)
    if _mean_may_be_nearer(gram, rows, weight[rows], squared):
        about_mean = distances_from_mean(gram, rows, weight[rows]).max()
        if 16 * gram.noise(rows) <= about_mean < squared:
            squared = float(about_mean)
    shrink = np.divide(
        squared / FENCE**2, distance, out=np.ones(len(gram)), where=~tame
    )
    return Ball(squared, np.minimum(shrink, 1))


def distances_from_mean(gram: Gram, rows: Indices, weight: Floats) -> Floats:
    """Return the squared distances of `rows` from their weighted mean."""
    count = max(EXACT_ROWS**3 // len(rows) ** 2, 2 * _ANCHORS)
    anchors, share = draw(weight, len(rows) if isfinite(gram.dimension) else count)
    share = share / share.sum()
    products = gram.combine(share, rows[anchors], rows)
    return gram.diagonal[rows] - 2 * products + share @ products[anchors]


def _usual(distance: Floats, labels: Indices) -> float:
    """Return a distance that nine in ten rows are within, and most of every class.

    A small class may lie far away, even if wrong labels have added near rows to it.
    """
    usual = float(np.quantile(distance, 0.9, method="higher"))
    far = np.flatnonzero(distance > usual)
    counts = np.bincount(labels)
    needed = np.maximum(counts // 4 + 1, np.clip(counts, 3, 5))  # fewer may be chance
    for label in np.flatnonzero(np.bincount(labels[far], None, len(needed)) >= needed):
        own = np.sort(distance[far[labels[far] == label]])
        usual = max(usual, float(own[-needed[label]]))
    return usual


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
