"""One raw column as an optimiser sees it: the values it can take, and their scores.

Every cell is a float, as in `Cells`: text is a position among the levels, a boolean is
0 or 1, and a date is days since 1970.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from math import inf, isfinite, nextafter
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import EPS, Floats, Mask
from .._model.table import Cells, Kind, Table
from .._model.term import Term
from .._model.term_model import RawColumn
from ._tables import cells_of, declared_levels, number_type

_TINY = float(np.finfo(np.float32).tiny)  # the least step from 0 that a cast keeps
_SECONDS_A_DAY = 86_400


class Pieces(NamedTuple):
    """Closed ranges of a column, in rising order, on each of which it is linear."""

    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Axis:
    """A column, and its terms in the faces.

    Attributes
    ----------
    levels : dict
        For text, each level's cell by its text, in sorted order.
    choices : ndarray or None
        The categories that a cell may be changed to. None for a measurement.
    codes : tuple of float
        The values that stand for a missing one.
    coef : ndarray of shape (n_terms, n_faces)
    reach : float
        A step that matters, or infinity if none is known.
    centre : float
        What a step before the classifier subtracts, which adds to rounding.
    precision : dtype
        The least precise type in which the user holds the column.
    whole : bool
        Whether it holds dates without a time of day.
    """

    name: Any
    kind: Kind = "number"
    levels: dict[str, Any] = field(default_factory=dict)
    choices: Floats | None = None
    codes: tuple[float, ...] = ()
    terms: tuple[Term, ...] = ()
    coef: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    reach: float = inf
    centre: float = 0.0
    precision: Any = np.float64
    whole: bool = False

    @property
    def is_measured(self) -> bool:
        return self.choices is None

    @property
    def is_curved(self) -> bool:
        return self.is_measured and any(t.shape == "log1p" for t in self.terms)

    @property
    def eps(self) -> float:
        return max(float(np.finfo(self.precision).eps), EPS)

    def scores(self, values: Floats) -> Floats:
        """Return the column's part of each face's score, along a new last axis."""
        cells = Cells(self.kind, values.ravel(), tuple(self.levels))
        total = np.zeros((values.size, self.coef.shape[1]))
        for term, coef in zip(self.terms, self.coef, strict=True):
            total += np.nan_to_num(term(cells))[:, None] * coef
        return total.reshape(*values.shape, total.shape[1])

    def slopes(self, low: Floats, high: Floats) -> Floats:
        """Return how the scores grow with the column in ranges that are linear."""
        total = np.zeros((*low.shape, self.coef.shape[1]))
        for term, coef in zip(self.terms, self.coef, strict=True):
            if term.shape == "linear":
                total += ((term.low <= low) & (high <= term.high))[..., None] * coef
        return total

    @cached_property
    def pieces(self) -> Pieces:
        """The column's values: each category, or the ranges between its knots."""
        if self.choices is not None:
            return Pieces(self.choices, self.choices)
        # The knots that the piece on their left, or on their right, may not reach.
        open_on = {"left": set(self.codes), "right": set(self.codes)}
        knots = set(self.codes)
        for term in self.terms:
            ends = set(filter(isfinite, (term.low, term.high)))
            knots |= ends
            if term.shape == "interval":
                open_on[term.closed] |= ends
        ranges, start = [], -inf
        for knot in sorted(knots):
            left, right = (knot in open_on[side] for side in ("left", "right"))
            ranges.append((start, _next(knot, -inf) if left else knot))
            if left and right and knot not in self.codes:
                ranges.append((knot, knot))
            start = _next(knot, inf) if right else knot
        return Pieces(*np.array([*ranges, (start, inf)], np.float64).T)

    def read(self, table: Table, column: int) -> Floats:
        """Return a column of one of the tables that the axis was made from."""
        cells = _cells(table, column, self.kind if self.terms else None)
        if self.kind != "text":
            return cells.values if cells.kind != "text" else np.nan * cells.values
        if cells.kind != "text":
            return np.nan * cells.values
        places = np.array([*map(self._places.get, cells.levels), np.nan])
        return places[np.nan_to_num(cells.values, nan=-1).astype(np.intp)]

    def place(self, level: Any, what: str) -> float:
        """Return the value of a text level that the user named."""
        if str(level) not in self._places:
            raise ValueError(
                f"{what} names the category {level!r}, but those of the column "
                f"{self.name!r} are {list(self.levels)}."
            )
        return self._places[str(level)]

    @cached_property
    def _places(self) -> dict[str, float]:
        return {text: float(place) for place, text in enumerate(self.levels)}

    @cached_property
    def _cells(self) -> list[Any]:
        return list(self.levels.values())

    def is_missing(self, values: Floats) -> Mask:
        return np.isnan(values) | np.isin(values, self.codes)

    def cell(self, value: float) -> Any:
        """Return a value as a table holds it, with None for a missing one."""
        if np.isnan(value) or (self.kind == "text" and not self.levels):
            return None
        if self.kind == "text":
            return self._cells[int(value)]
        if self.kind == "date":
            return datetime(1970, 1, 1) + timedelta(
                seconds=round(value * _SECONDS_A_DAY)
            )
        return bool(value) if self.kind == "boolean" else float(value)


def _next(knot: float, towards: float) -> float:
    return nextafter(knot, towards) if knot else float(np.sign(towards)) * _TINY


def _cells(table: Table, column: int, kind: Kind | None) -> Cells:
    """Read a column. If no term needs it, `kind` is None and it may hold anything."""
    try:
        return table.read(column, kind)
    except (TypeError, ValueError):
        if kind is not None:
            raise
        return Cells("text", np.full(table.shape[0], np.nan))


def axis_of(
    name: Any, column: int, fitted: RawColumn | None, tables: Sequence[Table]
) -> Axis:
    """Return a column without terms, from what `fit` saw and what the tables hold."""
    read = [_cells(table, column, None) for table in tables]
    filled = [cells for cells in read if not np.isnan(cells.values).all()]
    known = fitted or RawColumn(next((c.kind for c in filled or read), "number"))
    if known.kind == "number" and filled and filled[0].kind == "boolean":
        known = known._replace(kind="boolean")
    raw = [table.raw(column) for table in tables]
    if known.kind == "text":
        return _text_axis(name, known, raw, read)
    seen = np.concatenate([[], *(cells.values for cells in filled)])
    seen = seen[~np.isnan(seen)]
    floats = [t for t in map(number_type, raw) if t is not None and t.kind == "f"]
    codes = tuple(float(x) for x in known.codes if isinstance(x, (int, float)))
    axis = Axis(name, known.kind, codes=codes)
    if known.levels or known.kind == "boolean":
        return replace(axis, choices=np.array(known.levels or (0, 1), np.float64))
    if any(cells.categorical for cells in filled):
        return replace(axis, choices=np.setdiff1d(seen, codes))
    return replace(
        axis,
        precision=min(floats, key=lambda t: t.itemsize, default=np.float64),
        whole=known.kind == "date" and not (seen % 1).any(),
    )


def _text_axis(name: Any, known: RawColumn, raw: list[Any], read: list[Cells]) -> Axis:
    levels = {str(cell): cell for cell in known.levels}
    seen = {text for cells in read for text in cells.levels}
    for column, cells in zip(raw, read, strict=True):
        if cells.levels:  # the table's own objects, such as intervals
            own = [*declared_levels(column), *cells_of(column)]
            levels |= {str(x): x for x in own if str(x) in seen or str(x) in levels}
    levels = dict(sorted(levels.items()))
    codes = set(map(str, known.codes))
    offered = (set(map(str, known.levels)) or seen) - codes
    return Axis(
        name,
        "text",
        levels,
        np.flatnonzero([text in offered for text in levels] or [True]).astype(float),
        tuple(float(place) for place, text in enumerate(levels) if text in codes),
    )
