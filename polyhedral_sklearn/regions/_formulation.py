"""The one mixed-integer formulation of a region.

Each column lies in one of its pieces: a category, or a range in which its terms are
linear. A switch z_k picks the piece, and a step s_k leads from the piece's anchor a_k,
its point nearest to the column's start, to the value:

    x = sum_k (a_k z_k + s_k)        score = sum_k (score(a_k) z_k + slope_k s_k)
    sum_k z_k = 1                    (low_k - a_k) z_k <= s_k <= (high_k - a_k) z_k

A fixed or missing cell has one piece without width, and a linear column has one piece,
so that neither leaves anything to choose. Rows hold differences from the start, which
keeps large offsets out of the matrix.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import EPS, Floats, Indices, Mask
from ._axis import Axis
from ._demands import Constraints, Hull, Limits, read_constraints, read_limits
from ._program import FAR, NONE, Builder, Programs
from ._region import Region

_NOISE = 1e-12  # in a solver's answer, as a share of a variable's unit


@dataclass(frozen=True, eq=False)
class Problem:
    """For each row of `start`, to find the cheapest point of the region.

    Attributes
    ----------
    start, low, high : ndarray of shape (n_rows, n_columns)
        The point that steps are counted from, and the range of each cell.
    missing : ndarray of shape (n_rows, n_columns)
        The cells without a value, which are held at 0 here.
    offset : ndarray of shape (n_rows, n_faces)
        What to add to the depths for the cells that the axes can't score.
    prices : ndarray of shape (n_columns,)
        The cost of a unit of each column or, if `by_distance`, of a change in it.
    level_prices, levels : dict
        For some text columns, the cost of each level, and the levels allowed.
    """

    region: Region
    start: Floats
    low: Floats
    high: Floats
    missing: Mask
    offset: Floats
    whole: Mask
    constraints: Constraints
    prices: Floats
    by_distance: bool = False
    level_prices: Mapping[int, Floats] = field(default_factory=dict)
    levels: Mapping[int, Floats] = field(default_factory=dict)
    hull: Hull | None = None
    margin: float = 0.0

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: Any) -> "Problem":
        names = "start", "low", "high", "missing", "offset"
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def depths(self, x: Floats) -> Floats:
        return self.region.depths(x) + self.offset

    def cost(self, j: int, values: Floats) -> Floats:
        """Return the cost of some values of column j, with a row for each start."""
        axis, change = self.region.axes[j], values - self.start[:, [j]]
        if j in self.level_prices:
            return self.level_prices[j][values.astype(np.intp)]
        if not self.by_distance:
            return self.prices[j] * change
        counts = axis.is_measured or any(t.shape != "constant" for t in axis.terms)
        return self.prices[j] * (np.abs(change) if counts else change != 0)

    def ranges(self, j: int) -> tuple[Floats, Floats]:
        """Return the ends of column j's pieces for each row, crossed where empty."""
        axis = self.region.axes[j]
        start, floor, ceiling = (x[:, [j]] for x in (self.start, self.low, self.high))
        low, high = axis.pieces
        if j in self.levels:
            low = high = self.levels[j]
        elif self.by_distance and not axis.is_measured:  # an unseen category may stay
            strangers = np.setdiff1d(start, low)
            own = np.where(start == strangers, strangers, np.inf)
            low = np.c_[np.broadcast_to(low, (len(self), len(low))), own]
            high = np.r_[high, strangers]
        low, high = np.maximum(low, floor), np.minimum(high, ceiling)
        if self.whole[j]:
            if self.by_distance and (start % 1).any():  # up and down differ in cost
                low = np.c_[low, np.maximum(low, start)]
                high = np.c_[np.minimum(high, start), high]
            low, high = np.ceil(low), np.floor(high)
        elif axis.precision != np.float64:
            low, high = -_round_down(-low, axis), _round_down(high, axis)
        pinned = (floor == ceiling)[:, 0]
        if self.whole[j]:  # only a cell that is left as it is may hold a fraction
            stays = self.by_distance & (floor == start)
            pinned &= (stays | (floor == np.round(floor)))[:, 0]
        low[pinned], high[pinned] = np.inf, -np.inf
        low[pinned, 0] = high[pinned, 0] = floor[pinned, 0]
        kept = np.asarray((low <= high).any(axis=0))
        kept[0] |= not kept.any()
        return low[:, kept], high[:, kept]


def free_problem(region: Region, limits: Limits | None = None) -> Problem:
    """Return the problem of finding one point, with no cost and no other demand."""
    size = len(region.axes)
    low, high, levels, _ = limits or read_limits(region, None)
    return Problem(
        region,
        start=np.clip(0, low, high)[None],
        low=low[None],
        high=high[None],
        missing=np.zeros((1, size), bool),
        offset=np.zeros((1, len(region.intercept))),
        whole=np.zeros(size, bool),
        constraints=read_constraints(region, ()),
        prices=np.zeros(size),
        levels=levels,
    )


def refuse_curves(problem: Problem, advice: str) -> None:
    """Raise an error if a column may change in which a term is not made of lines."""
    free = (problem.low < problem.high).any(axis=0)
    for j in np.flatnonzero(free & problem.region.mask("is_curved")):
        raise ValueError(
            f"The term log1p({problem.region.axes[j].name}) is curved, so its column "
            f"cannot be optimised over. {advice}"
        )


def _round_down(x: Floats, axis: Axis) -> Floats:
    with np.errstate(over="ignore"):
        near = x.astype(axis.precision)
    below = np.nextafter(near, axis.precision.type(-np.inf))
    return np.where(near > x, below, near).astype(np.float64)


class Choice(NamedTuple):
    """A column's variables. `steps` has a row for each direction that has its own."""

    low: Floats
    high: Floats
    anchors: Floats
    switches: Indices
    steps: Indices
    change: Floats  # from the start to each anchor
    gain: Floats  # the same in the scores, along a last axis of faces
    slopes: Floats

    def add_change(self, builder: Builder, rows: Indices, factors: Any = 1.0) -> None:
        """Add ``factors * (x - start)`` to some rows."""
        factors = np.broadcast_to(factors, len(rows))[:, None]
        builder.add(rows[:, None], self.switches, factors * self.change[:, None])
        builder.add(rows[:, None], self.steps.ravel(), factors)

    def add_gain(self, builder: Builder, rows: Indices, factors: Any = 1.0) -> None:
        """Add ``factors * (score(x) - score(start))`` to a row for each face."""
        builder.add(rows, self.switches[:, None], factors * self.gain)
        builder.add(rows, self.steps[..., None], (factors * self.slopes)[:, None])

    def chosen(self, programs: Programs, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the value in each solution, and the ends of its piece."""
        rows, k = np.arange(len(x)), x[:, self.switches].argmax(axis=1)
        low, high, anchor = (a[rows, k] for a in (self.low, self.high, self.anchors))
        steps = x[:, self.steps]
        steps[np.abs(steps) < _NOISE * programs.unit[:, self.steps]] = 0
        value = anchor + steps[rows, :, k].sum(axis=1)
        noise = 8 * EPS * np.abs(value - anchor)
        value = np.where(value < low + noise, low, value)
        return np.where(value > high - noise, high, value), low, high


def add_column(builder: Builder, problem: Problem, j: int) -> Choice:
    """Add the variables that choose column j's value."""
    axis, start = problem.region.axes[j], problem.start[:, [j]]
    low, high = problem.ranges(j)
    exists, size = low <= high, low.shape[1]
    low, high = np.where(exists, low, start), np.where(exists, high, start)
    anchors = np.clip(np.round(start) if problem.whole[j] else start, low, high)
    only = exists & (exists.sum(axis=1, keepdims=True) == 1)
    group = builder.n_variables if size > 1 else NONE
    cost = problem.cost(j, anchors)
    cost = cost - np.where(only, cost, 0).sum(axis=1, keepdims=True)
    switches = builder.variables(only, 1.0 * exists, cost, whole=True, group=group)
    if not only.any(axis=1).all():
        builder.add(builder.rows(1, 1, 1), switches, 1.0)
    down, up, price = low - anchors, high - anchors, problem.prices[j]
    moves = [(down, up, price)]
    if problem.by_distance:
        moves = [(np.zeros_like(up), up, price), (down, np.zeros_like(down), -price)]
    # Without a group, a search would make up for each whole step up by a step down.
    group = builder.n_variables
    steps = [
        _add_steps(builder, problem, j, switches, group, *move)
        for move in moves
        if (move[0] < move[1]).any()
    ]
    gain = axis.scores(anchors) - axis.scores(start)
    places = np.array(steps, np.intp).reshape(-1, size)
    slopes = axis.slopes(low, high)
    return Choice(low, high, anchors, switches, places, anchors - start, gain, slopes)


def _add_steps(
    builder: Builder,
    problem: Problem,
    j: int,
    switches: Indices,
    group: int,
    low: Floats,
    high: Floats,
    price: float,
) -> Indices:
    reach, several = problem.region.axes[j].reach, len(switches) > 1
    switch = switches if several else NONE
    steps = builder.variables(low, high, price, reach, problem.whole[j], switch, group)
    # An end that is far away has no row, and the search ties it to its switch.
    for end, sign in ((high, 1), (low, -1)) if several else ():
        tied = (end != 0) & (np.abs(end) < FAR * reach) & (reach < np.inf)
        if (some := tied.any(axis=0)).any():
            rows = builder.rows(some.sum(), upper=np.where(tied, 0, np.inf)[:, some])
            builder.add(rows, steps[some], sign)
            builder.add(rows, switches[some], np.where(tied, -sign * end, 0)[:, some])
    return steps


class Formulation:
    """A problem's programs, for points that lie at least `depth` inside each face."""

    def __init__(self, problem: Problem, depth: Any) -> None:
        self.problem, builder = problem, Builder(len(problem))
        columns = range(len(problem.prices))
        self.choices = [add_column(builder, problem, j) for j in columns]
        lacking = depth - problem.depths(problem.start)
        faces = builder.rows(lacking.shape[1], lacking)
        for axis, choice in zip(problem.region.axes, self.choices, strict=True):
            if axis.terms:
                choice.add_gain(builder, faces)
        self._add_constraints(builder)
        if problem.hull:
            self.weights = self._add_hull(builder, problem.hull)
        builder.rows(1)  # there may be no other
        self.programs = builder.build()

    def _add_constraints(self, builder: Builder) -> None:
        A, lower, upper = self.problem.constraints
        at_start = self.problem.start @ A.T
        slack = np.where(self.problem.missing @ (A != 0).T, np.inf, 0)
        # A fixed row must not fail an equation by rounding alone.
        slack += 4 * EPS * np.abs(self.problem.start) @ np.abs(A).T
        rows = builder.rows(len(A), lower - at_start - slack, upper - at_start + slack)
        for j in np.flatnonzero(A.any(axis=0)):
            self.choices[j].add_change(builder, rows, A[:, j])

    def _add_hull(self, builder: Builder, hull: Hull) -> Indices:
        """Add a weight for each row, and tie the point to the rows' weighted mean."""
        problem = self.problem
        needed = hull.tied & ~problem.missing
        usable = ~(needed @ np.isnan(hull.rows).T)
        categories = hull.tied & ~problem.region.mask("is_measured")
        for j in np.flatnonzero(categories):
            pinned = needed[:, [j]] & (problem.low == problem.high)[:, [j]]
            usable &= ~pinned | (hull.rows[:, j] == problem.low[:, [j]])
        weights = builder.variables(0.0, usable / hull.min_rows)
        builder.add(builder.rows(1, 1, 1), weights, 1.0)
        for j in np.flatnonzero(hull.tied):
            choice, values = self.choices[j], hull.rows[:, j]
            slack = np.where(needed[:, [j]], 0, np.inf)
            if categories[j]:
                levels, which = np.unique(np.nan_to_num(values), return_inverse=True)
                rows = builder.rows(len(levels), -slack, slack)
                builder.add(rows[which], weights, -1.0)
                same = choice.anchors[:, None] == levels[:, None]
                level, piece = np.nonzero(same.any(axis=0))
                builder.add(rows[level], choice.switches[piece], same[:, level, piece])
            else:
                row = builder.rows(1, -slack, slack)
                builder.add(row, weights, np.nan_to_num(problem.start[:, [j]] - values))
                choice.add_change(builder, row)
        return weights

    def points(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the point in each solution, and the ends of each cell's piece."""
        chosen = [choice.chosen(self.programs, x) for choice in self.choices]
        points, low, high = np.transpose(chosen, (1, 2, 0))
        if hull := self.problem.hull:
            weights = x[:, self.weights]
            heaviest = hull.rows[weights.argmax(axis=1)]
            alone = weights.max(axis=1, keepdims=True) > 1 - _NOISE
            exact = alone & hull.tied & (low <= heaviest) & (heaviest <= high)
            if not self.problem.by_distance:
                exact |= ~hull.tied & self.problem.region.text & ~np.isnan(heaviest)
            points = np.where(exact, heaviest, points)
        return points, low, high
