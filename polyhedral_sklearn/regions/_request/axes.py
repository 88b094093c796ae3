"""Describing each column as an axis, from what the model knows and the tables show."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from math import isfinite
from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator

from ..._core.arrays import Floats
from ..._model.term import Term
from ..._model.term_model import TermModel
from ..._table import (
    MICROSECONDS_A_DAY,
    Cells,
    RawColumn,
    Table,
    TableLike,
    cells_of,
    declared_levels,
    number_type,
    period_starts,
    plain,
    short_decimals,
)
from ..._unwrap import Parts
from .._problem.axis import Axis
from .._problem.region import Region
from .columns import ModelColumns
from .demands import Demands, listed

_DURATION = RawColumn(held_as="duration")
# Months differ in length, so each is a piece of its own, and they must end somewhere.
_MORE_PERIODS = 120


class GivenRows:
    """A table from the user, in the model's order of columns.

    Attributes
    ----------
    accepted : ndarray of shape (n_rows,)
        The rows that are predicted to be of the wanted class, if one is wanted.
    values : ndarray of shape (n_rows, n_columns)
        Filled in by `with_axes`. NaN where a cell is missing or was not read.
    are_examples : bool
        Whether its cells may go into answers. A model stores no rare level, and none
        of an unused column, so these can only come from the user.
    """

    def __init__(
        self, X: TableLike, region: Region, what: str, are_examples: bool
    ) -> None:
        self.X, self.table, self.are_examples = X, Table(X), are_examples
        self.values = np.full(X.shape, np.nan)
        if region.label is not None:
            try:
                self.accepted = region.accepts(X)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{what} is not usable as rows: {error}") from error


def region_of(
    estimator: BaseEstimator, parts: Parts, faces: TermModel | None, label: object
) -> Region:
    """Return the region of the `faces`, or else the whole space, without axes."""
    if not faces:
        return Region(estimator, parts.model.names, label, np.zeros(0), np.zeros(0))
    # Only the sign matters of a face that accepts or rejects everything.
    flat = ~faces.coef.any(axis=1)
    unit = np.where(flat, np.abs(faces.intercept), faces.margin_scores(1.0))
    unit = np.where(unit > 0, unit, 1)
    intercept = faces.intercept / unit
    return Region(estimator, parts.model.names, label, intercept, unit, faces.closed)


def with_axes(
    region: Region,
    parts: Parts,
    faces: TermModel | None,
    columns: ModelColumns,
    demands: Demands,
    given: list[GivenRows],
) -> Region:
    """Give the region an axis for each column, and read the `given` rows along them."""
    schema, terms, made_up = dict(parts.schema), defaultdict(list), parts.made_up
    if faces:
        for k in faces.used():
            terms[(term := faces.terms[k]).column].append(k)
            if not term.only_missing:
                schema.setdefault(term.column, RawColumn(term.kind))
    # A column that is not read counts as missing, and so stays as it is.
    axes, needed = [], demands.concerned() | any(rows.are_examples for rows in given)
    for j in range(columns.size):
        sources = given if j in terms or needed[j] else []
        raw, read = _read(sources, j, schema.get(j), j in terms)
        axis = Axis(columns.name(j), raw)
        if faces:
            axis = _with_terms(axis, faces, terms.get(j, []), region.unit)
        if axis.is_text:
            named = demands.named_levels(j)
            axis = _with_levels(axis, j, read, named, made_up.get(j, ()))
        else:
            axis = _with_numbers(axis, j, read, demands.bounds[j])
        for rows, cells in read.items():
            rows.values[:, j] = _values(axis, cells)
        axes.append(axis)
    return replace(region, axes=tuple(axes))


def _read(
    given: list[GivenRows], j: int, raw: RawColumn | None, is_used: bool
) -> tuple[RawColumn, dict[GivenRows, Cells]]:
    """Return what a column is, and its cells as `predict` reads them.

    If no face uses it, it may hold anything, and what can't be read is left out.
    """
    read, excused = {}, () if is_used else (TypeError, ValueError)
    for rows in given:
        with suppress(*excused):
            if np.isnan((cells := rows.table.read(j)).values).all():
                continue
            if raw is None:
                raw = _DURATION if cells.durations else RawColumn(cells.kind)
            elif (raw.kind, cells.kind) == ("number", "boolean"):
                raw = raw._replace(kind="boolean")  # a step passes it on as a number
            read[rows] = raw.conform(cells, rows.table.name(j))
    return raw or RawColumn(), read


def _values(axis: Axis, cells: Cells) -> Floats:
    values = cells.values
    if axis.is_text:
        values = cells.by_level([axis.places[text] for text in cells.levels])
    elif not axis.is_measured:
        values = short_decimals(values)  # a category is the same in float32
    return np.where(axis.is_missing(values) | np.isinf(values), np.nan, values)


def _lacks_levels(raw: RawColumn) -> bool:
    """Return whether `fit` saw categories that the model does not store."""
    return not raw.levels or (raw.lenient and not raw.complete)


def _with_levels(
    axis: Axis,
    j: int,
    read: dict[GivenRows, Cells],
    named: list[object],
    made_up: Iterable[object],
) -> Axis:
    """Give a text axis every level that it may meet, and choose those to offer."""
    raw, seen = axis.raw, {text for cells in read.values() for text in cells.levels}
    stored = {str(cell): cell for cell in raw.levels}
    # An encoder lists an imputer's constant, which is no setting unless a table has it.
    offered = (set(stored) - (set(map(str, made_up)) - seen)) or set(stored)
    if _lacks_levels(raw):
        offered.update(*(c.levels for rows, c in read.items() if rows.are_examples))
        offered.update(axis.given(named).levels)
    levels: dict[str, object] = {text: text for text in seen | offered} | stored
    for rows in read:  # the table's own objects, such as intervals
        column = rows.table.raw(j)
        own = {*declared_levels(column), *cells_of(column)}
        levels |= {plain(x): x for x in own if plain(x) in levels}
    # Stored levels come first, so that they win among those that score alike.
    texts = sorted(levels, key=lambda text: (text not in stored, text))
    codes = set(map(str, raw.codes))
    is_choice = [text in offered and text not in codes for text in texts]
    return replace(
        axis,
        levels={text: levels[text] for text in texts},
        choices=np.flatnonzero(is_choice or [True]).astype(float),
        codes=tuple(float(k) for k, text in enumerate(texts) if text in codes),
    )


def _with_numbers(
    axis: Axis, j: int, read: dict[GivenRows, Cells], bounds: object
) -> Axis:
    """Say which values an axis of numbers, booleans or dates can take."""
    raw, held = axis.raw, [rows.table.raw(j) for rows in read]
    codes = tuple(float(x) for x in raw.codes if isinstance(x, Real))
    axis = replace(axis, codes=codes)
    if raw.kind == "boolean":
        return replace(axis, choices=np.array(raw.levels or (0, 1), np.float64))
    seen = _present(read.values())
    if raw.levels or any(cells.categorical for cells in read.values()):
        examples = _present(c for rows, c in read.items() if rows.are_examples)
        more = (examples if raw.levels else seen) if _lacks_levels(raw) else seen[:0]
        choices = np.union1d(raw.levels, short_decimals(more))
        return replace(axis, choices=np.setdiff1d(choices, codes))
    if raw.held_as == "duration":  # whole seconds stay so, since the type may need it
        ticks = np.round(seen * MICROSECONDS_A_DAY)
        fine = not len(seen) or (ticks % 1e6).any()
        return replace(axis, tick=timedelta(microseconds=1)) if fine else axis
    if raw.kind == "date":
        if not read:  # only the bounds can then show a time of day
            seen = _present([axis.given([end]) for end in listed(bounds)])
        axis = replace(axis, whole_days=not (seen % 1).any())
        if raw.held_as == "period" and read:
            days = np.r_[seen, _knots(axis.terms)]
            return replace(axis, periods=period_starts(held[0], days, _MORE_PERIODS))
        return axis
    floats = [t for t in map(number_type, held) if t is not None and t.kind == "f"]
    return replace(axis, precision=min(floats, default=axis.precision))


def _present(read: Iterable[Cells]) -> Floats:
    values = np.concatenate([[], *(cells.values for cells in read)])
    return values[np.isfinite(values)]


def _knots(terms: Iterable[Term]) -> list[float]:
    return [end for term in terms for end in (term.low, term.high) if isfinite(end)]


def _with_terms(axis: Axis, faces: TermModel, places: list[int], unit: Floats) -> Axis:
    """Give an axis the terms at these places, and the size of a step that matters."""
    terms = tuple(faces.terms[k] for k in places)
    linear = [k for k in places if faces.terms[k].shape == "linear"]
    # A coefficient fitted to a margin may be mere noise, and say nothing of the scale.
    if faces.radius:
        steps = [faces.radius * faces.origins[k].unit for k in linear]
    else:
        steps = [1 / np.abs(faces.coef[:, k]).max() for k in linear]
    if not steps and any(knots := _knots(terms)):
        steps = [np.ptp(knots) or abs(knots[0])]
    return replace(
        axis,
        terms=terms,
        coef=faces.coef[:, places].T / unit,
        reach=min(steps, default=np.inf),
        centre=max((abs(faces.origins[k].centre) for k in places), default=0.0),
    )
