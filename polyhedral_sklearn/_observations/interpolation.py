"""Rows that lie on a segment between two others of their class, as SMOTE makes them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Mask, spread
from .coordinates import PROBES, Coordinates, Neighbourhoods, nearest_to

_STRAIGHT = 1e-4  # radians by which float32 may bend a segment
_LONG = 4  # times the rounding: on a shorter segment, any point would seem to lie
_CONE = 0.3  # radians around a segment, within which rounding may leave its points
_STRAIGHTER = 3.5  # times; in a plane the best way is twice as straight as the next
_COMMON = 0.1  # of all probes: fewer lie on segments by chance, and do no harm
_OFTEN = 0.25  # of one class's probes: it has then grown by a third or more
_ONE_DIRECTION = 0.75  # of pairs of segments; a resampler's are seldom so parallel
_BLOCK = 2048  # rows that are compared with each other at once
_FINEST_LATTICE = 64  # steps along one segment


class _Segments(NamedTuple):
    """For some points, the ways to the two neighbours that lie most nearly opposite.

    `bend` is the angle by which those are not, in radians.
    """

    back: Floats
    forth: Floats
    bend: Floats

    @classmethod
    def among(cls, offsets: Floats) -> "_Segments":
        units = offsets / np.maximum(_length(offsets)[..., None], 1e-300)
        cosines = (units @ units.swapaxes(1, 2)).reshape(len(units), -1)
        each, pair = np.arange(len(units)), cosines.argmin(axis=1)
        back, forth = (offsets[each, end] for end in np.divmod(pair, units.shape[1]))
        return cls(back, forth, np.arccos(np.clip(-cosines[each, pair], -1, 1)))


class _Tolerance(NamedTuple):
    """How far `rounding` may have moved a point, and a bend too slight for `chance`."""

    rounding: float
    chance: float

    def admits(self, segments: _Segments) -> Mask:
        """Return which points lie on their segment."""
        shorter = np.minimum(_length(segments.back), _length(segments.forth))
        rounded = np.minimum(self.rounding / np.maximum(shorter, 1e-300), self.chance)
        is_long = _length(segments.forth - segments.back) > _LONG * self.rounding
        return segments.bend < np.maximum(rounded * is_long, _STRAIGHT)


def find_interpolated(
    at: Coordinates, rows: Indices, labels: Indices, near: Neighbourhoods
) -> Mask:
    """Return which rows were made by interpolation.

    Only continuous columns count, since resamplers vote on categories.
    """
    found = np.zeros(len(rows), bool)
    if np.count_nonzero(at.continuous) < 2:  # on a line, most rows lie between others
        return found
    segments = _Segments.among(near.offsets()[..., at.continuous])
    # No resampler touches the largest class, so a large one shows what chance does.
    probed, sizes = near.labels[near.probes], np.bincount(labels)
    is_large = 2 * sizes >= sizes.max()
    large = np.unique(probed[is_large[probed]])
    chance = max((segments.bend[probed == k].min() for k in large), default=0.0)
    tolerance = _Tolerance(float(_length(at.step[at.continuous])), chance / 2)
    if tolerance.admits(segments).mean() < _COMMON:
        return found
    resampled = {}
    for label in np.flatnonzero(sizes > 2):
        points = at(rows[labels == label])[:, at.continuous]
        offsets = _offsets(points, spread(len(points), PROBES))
        segments = _Segments.among(offsets)
        own = tolerance if _is_only_way(segments, offsets) else _Tolerance(0, 0)
        if _looks_resampled(segments, own):
            resampled[label] = points, own
    if not resampled.keys() >= set(np.flatnonzero(is_large)):  # or no resampler did it
        for label, (points, own) in resampled.items():
            found[labels == label] = _on_segments(points, own)
    return found


def _looks_resampled(segments: _Segments, tolerance: _Tolerance) -> bool:
    """Return whether many points lie at random places on segments of any direction.

    The rows of a lattice lie on segments too, but at simple fractions of their length.
    So do rows that differ in a single quantity, or nearly, but their segments are
    parallel, or nearly.
    """
    between = tolerance.admits(segments)
    back, way = segments.back[between], (segments.forth - segments.back)[between]
    steps = np.outer(_length(back) / _length(way), np.arange(1, _FINEST_LATTICE + 1))
    at_random = (np.abs(steps - steps.round()) > _STRAIGHT).all(axis=1)
    way /= _length(way)[:, None]
    cosines = np.abs(way @ way.T)
    if np.count_nonzero(cosines > np.cos(_CONE)) > _ONE_DIRECTION * cosines.size:
        return False
    parallel = np.count_nonzero(cosines > np.cos(_STRAIGHT), axis=1)
    # The few segments of a tiny class may each be probed twice.
    resampled = np.count_nonzero(at_random & (parallel <= 2))
    return bool(resampled >= _OFTEN * len(between))


def _is_only_way(segments: _Segments, offsets: Floats) -> bool:
    """Return whether the usual point's other neighbours lie far less nearly opposite.

    In a class that fills only a thin sheet, many do, and a slight bend shows nothing.
    """
    way = segments.forth - segments.back
    along = np.abs(offsets @ way[..., None])[..., 0]
    aside = along < np.cos(_CONE) * _length(offsets) * _length(way)[:, None]
    if aside.mean() < 0.5:  # the class lies along a curve
        return False
    others = _Segments.among(offsets * aside[..., None])
    return bool(np.median(others.bend) > _STRAIGHTER * np.median(segments.bend))


def _on_segments(points: Floats, tolerance: _Tolerance) -> Mask:
    """Return which points lie between two others.

    A point's nearest neighbours may all be on one side of it. With the points that
    were found out of the way, the next round sees farther.
    """
    found, random = np.zeros(len(points), bool), np.random.default_rng(0)
    while len(rest := np.flatnonzero(~found)) > 2:
        for block in _blocks(points, rest, random):
            segments = _Segments.among(_offsets(points[block], np.arange(len(block))))
            found[block] = tolerance.admits(segments)
        if found[rest].mean() < _COMMON / 4:
            break
    return found


def _offsets(points: Floats, these: Indices) -> Floats:
    return points[nearest_to(points, these)] - points[these, None]


def _length(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=-1)


def _blocks(
    points: Floats, rows: Indices, random: np.random.Generator
) -> Iterator[Indices]:
    """Halve `rows` along random directions, which mostly keeps neighbours together."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    first, second = points[random.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(points[rows] @ (first - second))], 2):
        yield from _blocks(points, half, random)
