"""Folding the traced columns into the faces, which become sums of terms of raw columns.

In a term, None is the missing value, SQL's NULL. NaN stands apart from it only in a
column where the pipeline has met None and so tells the two apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from itertools import groupby
from math import inf, nextafter
from typing import Any

import numpy as np
from scipy import sparse

from .._core.arrays import Floats
from .._model.model import Model
from .._model.table import NAN, Table, column_names
from .._model.term import Term, in_order
from .._model.term_model import Origin, RawColumn, TermModel
from ._columns import Column, Encoding


class _Source:
    """All that the traced columns know about the raw column that they come from."""

    def __init__(self, columns: list[Column], seen: list[RawColumn]) -> None:
        self.columns = columns
        # The columns of one encoder share their categories.
        known = {id(e.known): e.known for c in columns if (e := c.encoding)}.values()
        cells = set().union(*known, *(c.fills for c in columns))
        self.distinct = None in cells
        codes = set().union(*(c.codes for c in columns), *(s.codes for s in seen))
        levels = cells.union(*(s.levels for s in seen)) - {None, NAN} - codes
        kinds = [c.kind for c in columns if c.kind] + [raw.kind for raw in seen]
        kind = kinds[0] if kinds else "number"
        self.raw = RawColumn(kind, tuple(in_order(levels)), tuple(in_order(codes)))

    def cell(self, value: Any) -> Any:
        return None if value is NAN and not self.distinct else value

    def base(self, column: Column) -> Term:
        """Return the column before any encoding and scaling."""
        fills = tuple((self.cell(a), self.cell(b)) for a, b in column.fills.items())
        apart = self.raw.kind == "text" and not self.distinct
        return replace(
            column.curve,
            column=column.source,
            kind=self.raw.kind,
            fills=fills or column.curve.fills,
            none_is_level=apart and bool(column.none_is_level),
        )

    def among(self, column: Column, values: Mapping[Any, float], rest: float) -> Term:
        """Return the term with these values for some cells, and one for the rest."""
        cells = {self.cell(cell): values[cell] for cell in in_order(values)}
        if NAN in cells:
            cells.setdefault(None, rest)
        levels = tuple(cells.items())
        return replace(self.base(column), shape="constant", levels=levels, default=rest)

    def terms(self, column: Column) -> Iterator[tuple[Term, float]]:
        """Yield the terms that add up to a column before its scaling, with factors."""
        if (encoding := column.encoding) is None:
            yield self.base(column), 1.0
            return
        groups: dict[float, dict[Any, float]] = defaultdict(dict)
        for cell, level in encoding.levels.items():
            if encoding.cuts or level not in encoding.defaults:
                groups[level][cell] = 1.0
        for level, cells in groups.items():
            yield self.among(column, cells, 0.0), level
        others = {cell: 0.0 for cells in groups.values() for cell in cells}
        if not encoding.cuts:
            if encoding.defaults[0]:
                yield self.among(column, others, 1.0), encoding.defaults[0]
            return
        listed = self.among(column, others, 0.0)
        for low, high, level in _bins(encoding):
            yield _interval(listed, low, high), level

    def guards(self) -> Iterator[Term]:
        """Yield terms that are NaN where the pipeline raises an error."""
        done = set()
        for column in self.columns:
            if (encoding := column.encoding) is None:
                yield self.base(column)
                continue
            key = id(encoding.known), *column.fills.items()
            if encoding.cuts:
                levels = tuple((self.cell(cell), 0.0) for cell in encoding.levels)
                yield replace(self.base(column), levels=levels)
            elif key not in done and (encoding.strict or encoding.defaults[0] is NAN):
                done.add(key)
                yield self.among(column, dict.fromkeys(encoding.known, 0.0), NAN)
            if undefined := {k: x for k, x in encoding.levels.items() if x is NAN}:
                yield self.among(column, undefined, 0.0)


def _bins(encoding: Encoding) -> Iterator[tuple[float, float, float]]:
    """Yield the ends and the number of each run of bins that share one."""
    ends = [-inf, *encoding.cuts, inf]
    for level, run in groupby(range(len(ends) - 1), encoding.defaults.__getitem__):
        places = list(run)
        if (low := ends[places[0]]) < (high := ends[places[-1] + 1]):
            yield low, high, level


def _interval(listed: Term, low: float, high: float) -> Term:
    """Return ``low < x <= high``, closed on the side that has the shorter numbers."""
    right = low, high
    left = tuple(x if abs(x) == inf else nextafter(x, inf) for x in right)
    if len(repr(left)) < len(repr(right)):
        return replace(
            listed, shape="interval", low=left[0], high=left[1], closed="left"
        )
    return replace(listed, shape="interval", low=low, high=high)


def _constant(column: Column) -> float | None:
    """Return the encoding's one number, if it has no other."""
    if column.encoding is None:
        return None
    first, *others = {*column.encoding.defaults, *column.encoding.levels.values()}
    return None if others else first


def fold_columns(
    model: Model, columns: list[Column], seen: Mapping[int, list[RawColumn]]
) -> TermModel:
    """Return the model over the raw table, given its features as traced `columns`.

    `seen` has what the classifier itself knows about each raw column.
    """
    grouped: dict[int, list[Column]] = {source: [] for source in seen}
    for column in columns:
        grouped.setdefault(column.source, []).append(column)
    sources = {j: _Source(group, seen.get(j, [])) for j, group in grouped.items()}
    origins, matrix = _expansion(columns, sources)
    shifts = np.array([c.shift + c.scale * (_constant(c) or 0) for c in columns])
    terms, coef = tuple(origins), model.coef @ matrix
    used = {terms[k] for k in np.flatnonzero(coef.any(axis=0))}
    guards = dict.fromkeys(
        guard for j in sorted({t.column for t in used}) for guard in sources[j].guards()
    )
    shared = {field.name: getattr(model, field.name) for field in fields(Model)}
    shared |= {
        "coef": coef,
        "intercept": model.intercept + model.coef @ shifts,
        "typical": None,
        "lengths": model.face_lengths(),
        "prepare": partial(_table, model),
    }
    return TermModel(
        terms=terms,
        origins=tuple(origins.values()),
        guards=tuple(guard for guard in guards if guard not in used),
        schema={j: s.raw for j, s in sources.items() if s.raw != RawColumn()},
        cancelled=np.abs(model.coef) @ np.abs(shifts),
        typical_scores=_typical_scores(model, columns, shifts),
        **shared,
    )


def _expansion(
    columns: list[Column], sources: Mapping[int, _Source]
) -> tuple[dict[Term, Origin], Any]:
    """Return the distinct terms, and a matrix with each column's share of each."""
    origins: dict[Term, Origin] = {}
    numbers: dict[Term, int] = {}
    entries = []
    for j, column in enumerate(columns):
        if not column.scale or _constant(column) is not None:
            continue
        origin = Origin(1 / abs(column.scale), *(column.box or (0.0, inf)), column.step)
        for term, level in sources[column.source].terms(column):
            if level and level is not NAN:
                origins[term] = min(
                    origins.get(term, origin), origin, key=lambda o: o[0]
                )
                number = numbers.setdefault(term, len(numbers))
                entries.append((column.scale * level, j, number))
    weights, *places = np.reshape(entries, (-1, 3)).T
    shape = len(columns), len(numbers)
    return origins, sparse.csr_array((weights, np.array(places, np.intp)), shape)


def _typical_scores(
    model: Model, columns: list[Column], shifts: Floats
) -> dict[int, Floats] | None:
    if model.typical is None or model.typical.shape[1] != len(columns):  # coef_ was set
        return None
    scores: dict[int, Any] = {}
    for j in np.flatnonzero(model.coef.any(axis=0)):
        part = np.outer(model.typical[:, j] - shifts[j], model.coef[:, j])
        scores[columns[j].source] = scores.get(columns[j].source, 0.0) + part
    return scores


def _table(model: Model, X: Any) -> Table:
    table = Table(X, model.names)
    if table.shape[1] != model.n_features or column_names(X) not in (None, model.names):
        model.prepare(X)  # the steps know whether they take such columns
    return table
