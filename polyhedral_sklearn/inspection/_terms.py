"""A linear model's faces as sums of terms, each about one column of the raw table.

In a term, None is the missing value, SQL's NULL. NaN stands apart from it only in a
column where the pipeline has met None and so tells the two apart.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices
from ._columns import NAN, Column
from ._pipeline import Parts


class Term(NamedTuple):
    """A column's number or, with `values`, whether it is one of them: 1 or 0."""

    source: int
    fills: tuple[tuple[Any, Any], ...]  # cells, and what they count as
    values: frozenset[Any] | None = None
    negated: bool = False


class Faces(NamedTuple):
    """The faces ``coef @ terms + intercept``, and the columns that they came from."""

    terms: list[Term]
    coef: Floats
    intercept: Floats
    columns: list[Column]
    origin: Indices  # for each term, a column that it is part of


def expand(parts: Parts) -> Faces:
    """Return a linear model's faces over the raw table."""
    coef, columns = parts.flat_coef(), _with_one_null(parts.columns)
    numbers: dict[Term, int] = {}
    origin, entries = {}, []
    for j, column in enumerate(columns):
        for term, level in _terms(column):
            number = numbers.setdefault(term, len(numbers))
            origin[number] = j
            entries.append((column.scale * level, j, number))
    weights, *places = np.reshape(entries, (-1, 3)).T
    shape = len(columns), len(numbers)
    matrix = sparse.csr_array((weights, np.array(places, np.intp)), shape)
    shifts = [c.usual() if _is_constant(c) else c.shift for c in columns]
    intercept = parts.classifier.intercept_ + coef @ shifts
    origins = np.fromiter(origin.values(), np.intp)
    return Faces(list(numbers), coef @ matrix, intercept, columns, origins)


def _with_one_null(columns: list[Column]) -> list[Column]:
    """Write NaN as None, in the table's columns where None has no meaning yet."""
    distinct = {
        column.source
        for column in columns
        if None in column.fills or (column.encoding and None in column.encoding.known)
    }

    def null(value: Any) -> Any:
        return None if value is NAN else value

    @cache  # the columns of one encoder share their categories
    def nulls(values: frozenset[Any]) -> frozenset[Any]:
        return frozenset(map(null, values))

    def renamed(column: Column) -> Column:
        if encoding := column.encoding:
            levels = {null(key): level for key, level in encoding.levels.items()}
            encoding = encoding._replace(levels=levels, known=nulls(encoding.known))
        fills = {null(key): null(fill) for key, fill in column.fills.items()}
        return column._replace(fills=fills, encoding=encoding)

    return [c if c.source in distinct else renamed(c) for c in columns]


def _is_constant(column: Column) -> bool:
    encoding = column.encoding
    return encoding is not None and {*encoding.levels.values()} <= {encoding.default}


def _terms(column: Column) -> list[tuple[Term, float]]:
    """Return the terms that add up to a column before its scaling, with factors."""
    number = Term(column.source, tuple(column.fills.items()))
    if column.encoding is None:
        return [(number, 1.0)]
    if _is_constant(column):
        return []
    default, groups = column.encoding.default, defaultdict(set)
    for value, level in column.encoding.levels.items():
        groups[level].add(value)
    groups.pop(default, None)
    others = frozenset().union(*groups.values())
    terms = [(number._replace(values=frozenset(v)), x) for x, v in groups.items()]
    terms.append((number._replace(values=others, negated=True), default))
    return [(term, level) for term, level in terms if level and level is not NAN]


def refusals(column: Column) -> list[Term]:
    """Return the conditions under which the pipeline raises an error for a column."""
    number = Term(column.source, tuple(column.fills.items()))
    if (encoding := column.encoding) is None:
        filled = column.fills.get(None) is not None
        return [] if filled else [number._replace(values=frozenset([None]))]
    found = []
    if encoding.strict or encoding.default is NAN:
        found.append(number._replace(values=encoding.known, negated=True))
    if undefined := [key for key, level in encoding.levels.items() if level is NAN]:
        found.append(number._replace(values=frozenset(undefined)))
    return found


def in_order(values: Iterable[Any]) -> list[Any]:
    """Return a term's values sorted, with the missing ones last."""
    return sorted(values, key=lambda value: (value is None, value is NAN, value))
