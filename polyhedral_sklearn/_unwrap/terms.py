"""Folding the traced columns into the faces, which become sums of terms of raw columns.

In a term, None is the missing value, SQL's NULL. NaN stands apart from it only in a
column where the pipeline has met None and so tells the two apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import groupby
from math import inf, nextafter

import numpy as np
from scipy import sparse

from .._core.arrays import Floats
from .._model.model import Model
from .._model.term import Term, in_order
from .._model.term_model import Origin, TermModel
from .._table import NAN, Cell, RawColumn, Table, TableLike, column_names
from .source import Source
from .traced import Continuous, Encoded, Encoding

Readable = Continuous | Encoded


def fold_columns(
    model: Model, columns: Mapping[int, Readable], sources: Sequence[Source]
) -> TermModel:
    """Return the model over the raw table, given how each of its features is made.

    A feature that is not among the `columns` is left out of the scores.
    """
    origins, matrix = _expansion(columns, model.coef.shape[1])
    shifts = np.zeros(model.coef.shape[1])
    for j, column in columns.items():
        scaling = column.scaling
        shifts[j] = scaling.shift + scaling.scale * (_constant(column) or 0)
    terms, coef = tuple(origins), model.coef @ matrix
    used = {terms[k] for k in np.flatnonzero(coef.any(axis=0))}
    read = {term.column for term in used}
    guards = _guards([c for c in columns.values() if c.source.position in read])
    schema = {source.position: source.describe() for source in sources}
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
        guards=tuple(guard for guard in dict.fromkeys(guards) if guard not in used),
        schema={j: raw for j, raw in schema.items() if raw != RawColumn()},
        cancelled=np.abs(model.coef) @ np.abs(shifts),
        typical_scores=_typical_scores(model, columns, shifts),
        **shared,
    )


def _cell(source: Source, value: Cell) -> Cell:
    """Return a value as this column's terms list it."""
    return None if value is NAN and not source.tells_none_from_nan else value


def _base(column: Continuous) -> Term:
    """Return the term that gives a column before its scaling."""
    source = column.source
    fills = tuple((_cell(source, a), _cell(source, b)) for a, b in column.fills.items())
    kind = source.kind or "number"
    unlisted = kind == "text" and not source.tells_none_from_nan
    return replace(
        column.curve,
        column=source.position,
        kind=kind,
        fills=fills or column.curve.fills,
        none_is_level=unlisted and bool(column.none_is_level),
    )


def _among(column: Encoded, values: Mapping[Cell, float], rest: float) -> Term:
    """Return the term with these values for some cells, and one for the rest."""
    cells = {_cell(column.source, cell): values[cell] for cell in in_order(values)}
    if NAN in cells:
        cells.setdefault(None, rest)
    levels = tuple(cells.items())
    return replace(_base(column.before), shape="constant", levels=levels, default=rest)


def _terms(column: Readable) -> Iterator[tuple[Term, float]]:
    """Yield the terms that add up to a column before its scaling, with factors."""
    if isinstance(column, Continuous):
        yield _base(column), 1.0
        return
    encoding = column.encoding
    groups: dict[float, dict[Cell, float]] = defaultdict(dict)
    for cell, level in encoding.levels.items():
        if encoding.cuts or level not in encoding.defaults:
            groups[level][cell] = 1.0
    for level, cells in groups.items():
        yield _among(column, cells, 0.0), level
    others = {cell: 0.0 for cells in groups.values() for cell in cells}
    if not encoding.cuts:
        if encoding.defaults[0]:
            yield _among(column, others, 1.0), encoding.defaults[0]
        return
    listed = _among(column, others, 0.0)
    for low, high, level in _bins(encoding):
        yield _interval(listed, low, high), level


def _guards(columns: list[Readable]) -> Iterator[Term]:
    """Yield terms that are NaN where the pipeline raises an error."""
    done = set()
    for column in sorted(columns, key=lambda column: column.source.position):
        if isinstance(column, Continuous):
            yield _base(column)
            continue
        encoding, source = column.encoding, column.source
        # The columns of one encoder share their categories, and need one guard.
        key = source, id(encoding.known), *column.before.fills.items()
        if encoding.cuts:
            levels = tuple((_cell(source, cell), 0.0) for cell in encoding.levels)
            yield replace(_base(column.before), levels=levels)
        elif key not in done and (encoding.strict or encoding.defaults[0] is NAN):
            done.add(key)
            yield _among(column, dict.fromkeys(encoding.known, 0.0), NAN)
        if undefined := {k: x for k, x in encoding.levels.items() if x is NAN}:
            yield _among(column, undefined, 0.0)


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


def _constant(column: Readable) -> float | None:
    """Return the encoding's one number, if it has no other."""
    if isinstance(column, Continuous):
        return None
    first, *others = {*column.encoding.defaults, *column.encoding.levels.values()}
    return None if others else first


def _expansion(
    columns: Mapping[int, Readable], n_features: int
) -> tuple[dict[Term, Origin], sparse.csr_array]:
    """Return the distinct terms, and a matrix with each column's share of each."""
    origins: dict[Term, Origin] = {}
    numbers: dict[Term, int] = {}
    entries = []
    for j, column in columns.items():
        scale, box = column.scaling.scale, column.scaling.box
        if not scale or _constant(column) is not None:
            continue
        origin = Origin(1 / abs(scale), *(box or (0.0, inf)), column.step)
        for term, level in _terms(column):
            if level and level is not NAN:
                origins[term] = min(
                    origins.get(term, origin), origin, key=lambda each: each.unit
                )
                number = numbers.setdefault(term, len(numbers))
                entries.append((scale * level, j, number))
    weights, *places = np.reshape(entries, (-1, 3)).T
    shape = n_features, len(numbers)
    return origins, sparse.csr_array((weights, np.array(places, np.intp)), shape)


def _typical_scores(
    model: Model, columns: Mapping[int, Readable], shifts: Floats
) -> dict[int, Floats] | None:
    if model.typical is None:
        return None
    scores: dict[int, Floats] = {}
    for j in (j for j in columns if model.coef[:, j].any()):
        position = columns[j].source.position
        part = np.outer(model.typical[:, j] - shifts[j], model.coef[:, j])
        scores[position] = scores.get(position, 0.0) + part
    return scores


def _table(model: Model, X: TableLike) -> Table:
    table = Table(X, model.names)
    if table.shape[1] != model.n_features or column_names(X) not in (None, model.names):
        model.prepare(X)  # the steps know whether they take such columns
    return table
