"""A linear model as one SQL expression over the raw table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._core.arrays import Floats
from ._columns import NAN, plain
from ._pipeline import Parts, take_apart
from ._rounding import noise
from ._terms import Faces, Term, expand, in_order, refusals
from ._wording import column_names

# Longer chains are bracketed in groups of this size. SQLite allows an expression a
# depth of 1,000, and a union 500 members.
_CHAIN = 100
_OR, _AND, _UNION, _PLUS = "\n    OR ", "\n    AND ", "\n    UNION ALL ", "\n      + "


def export_sql(model: Any, feature_names: Iterable[str] | None = None) -> str:
    """Write a linear model as an SQL expression that gives the predicted label.

    The expression reads the raw columns, and only those that the faces use. NULL is
    the missing value. Where the pipeline would raise an error for a missing value or an
    unseen category in one of those columns, the result is NULL.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode and select columns.
    feature_names : sequence of str, default=None
        The names of the table's columns. By default those seen in `fit`, or x0, x1, ...

    Returns
    -------
    expression : str
        For ``SELECT <expression> FROM table``. Names stand in double quotes and text in
        single quotes, as in standard SQL. No number is rounded.

    Examples
    --------
    >>> import sqlite3
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import export_sql
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> expression = export_sql(model, ["dose"])
    >>> database = sqlite3.connect(":memory:")
    >>> database.execute(f"SELECT {expression} FROM (SELECT 18 AS dose)").fetchall()
    [('well',)]
    >>> database.close()
    """
    parts = take_apart(model)
    faces = expand(parts)
    names = column_names(parts, feature_names)
    sums = [_sum(faces.terms, coef, names) for coef in faces.coef]
    decide = _inside if len(parts.classifier.classes_) == 2 else _deepest
    branches = [*_guard(faces, names), *decide(parts, faces, sums)]
    if len(branches) == 1:
        return branches[0].removeprefix("ELSE ")
    return "\n  ".join(["CASE", *branches]) + "\nEND"


def _guard(faces: Faces, names: list[str]) -> list[str]:
    """Return the branch for rows that the pipeline refuses, if there are any."""
    used = {faces.terms[k].source for k in np.flatnonzero(faces.coef.any(axis=0))}
    columns = [column for column in faces.columns if column.source in used]
    for column in columns:
        if column.encoding and {None, NAN} <= column.encoding.known:
            raise ValueError(
                f"The column {names[column.source]!r} has both None and NaN as "
                "categories, but SQL has only NULL. Fit with one missing value."
            )
    terms = dict.fromkeys(term for column in columns for term in refusals(column))
    conditions = [_condition(term, names) for term in terms]
    return [f"WHEN {_chain(conditions, _OR)}\n  THEN NULL"] if terms else []


def _inside(parts: Parts, faces: Faces, sums: list[str]) -> list[str]:
    level, closed = parts.boundary
    bounds = -faces.intercept
    if level and np.isfinite(level):
        # A threshold is often some row's own score, which SQL will round differently.
        bounds = bounds + noise(parts, faces) * (-1 if closed else 1)
    rules = [
        f"{total} {'>=' if closed else '>'} {_double(bound)}"
        for total, bound in zip(sums, bounds, strict=True)
    ]
    first, second = parts.classifier.classes_
    inside = parts.classifier.inside_class_
    return [
        f"WHEN {_chain(rules, _AND)}\n  THEN {_literal(inside)}",
        f"ELSE {_literal(second if inside == first else first)}",
    ]


def _deepest(parts: Parts, faces: Faces, sums: list[str]) -> list[str]:
    """Rank the classes in a subquery, which needs each face written only once."""
    owners = parts.classifier.face_class_
    places = np.searchsorted(parts.classifier.classes_, owners)
    rows = [
        f"SELECT {place} AS place, {_literal(owner)} AS label,"
        f"\n      {total} + {_double(intercept)} AS slack"
        for place, owner, total, intercept in zip(
            places, owners, sums, faces.intercept, strict=True
        )
    ]
    union = _chain(rows, _UNION, "SELECT * FROM ({}) AS faces")
    return [
        f"ELSE (SELECT label FROM (\n    {union}\n  ) AS faces"
        " GROUP BY place, label ORDER BY MIN(slack) DESC, place LIMIT 1)"
    ]


def _chain(items: list[str], operator: str, group: str = "({})") -> str:
    """Join items, in nested groups if there are many."""
    if len(items) > _CHAIN:
        runs = [items[i : i + _CHAIN] for i in range(0, len(items), _CHAIN)]
        groups = [group.format(_chain(run, operator)) for run in runs]
        return _chain(groups, operator, group)
    return operator.join(items)


def _sum(terms: list[Term], coef: Floats, names: list[str]) -> str:
    products = []
    for k in np.flatnonzero(coef):
        term, factor = terms[k], _double(coef[k])
        if term.values is None:
            products.append(f"{factor} * {_cell(term, names)}")
        else:
            condition = _condition(term, names)
            products.append(f"CASE WHEN {condition} THEN {factor} ELSE 0 END")
    return _chain(products or [_double(0)], _PLUS)


def _condition(term: Term, names: list[str]) -> str:
    """Return SQL that is true where the term is 1, and else false or NULL."""
    assert term.values is not None
    cell, no = _cell(term, names), "NOT " * term.negated
    listed = ", ".join(map(_literal, in_order(term.values - {None, NAN})))
    holds_for_null = (None in term.values) != term.negated
    if not listed and None in term.values:
        return f"{cell} IS {no}NULL"
    if not listed:
        return _literal(term.negated)
    if holds_for_null and dict(term.fills).get(None) is None:
        return f"({cell} {no}IN ({listed}) OR {cell} IS NULL)"
    return f"{cell} {no}IN ({listed})"


def _cell(term: Term, names: list[str]) -> str:
    """Return a column's value once it is filled in."""
    if names.count(name := names[term.source]) > 1:
        raise ValueError(f"feature_names has {name!r} more than once.")
    column = _quoted(name, '"')
    fills = {cell: _literal(fill) for cell, fill in term.fills if cell is not NAN}
    if fills.keys() == {None}:
        return f"COALESCE({column}, {fills[None]})"
    cases = [
        f"WHEN {column} {'IS' if cell is None else '='} {_literal(cell)} THEN {fill}"
        for cell, fill in fills.items()
    ]
    return f"CASE {' '.join(cases)} ELSE {column} END" if cases else column


def _literal(value: Any) -> str:
    value = plain(value)
    if value is None or value is NAN:
        return "NULL"
    if isinstance(value, bool):  # SQLite would take TRUE for a column of that name
        return f"(1 = {int(value)})"
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, (int, float)):
        return str(value) if isinstance(value, int) else _double(value)
    raise ValueError(
        f"The value {value!r} cannot be written in SQL. Labels and categories must be "
        "text, numbers or booleans."
    )


def _double(value: float) -> str:
    """Return a number with an exponent, so that no database takes it for a decimal."""
    text = repr(float(value) + 0.0)
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote
