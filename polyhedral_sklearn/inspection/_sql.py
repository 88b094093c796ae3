"""A linear model as one SQL expression over the raw table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._core.arrays import Floats
from .._model.table import NAN, plain
from .._model.term import Term
from .._model.term_model import TermModel
from ._pipeline import read_model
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
    fitted = read_model(model)
    names = column_names(fitted, feature_names)
    sums = [_sum(fitted.terms, coef, names) for coef in fitted.coef]
    decide = _inside if fitted.binary else _deepest
    branches = [*_guard(fitted, names), *decide(fitted, sums)]
    if len(branches) == 1:
        return branches[0].removeprefix("ELSE ")
    return "\n  ".join(["CASE", *branches]) + "\nEND"


def _guard(model: TermModel, names: list[str]) -> list[str]:
    """Return the branch for rows that the pipeline refuses, if there are any."""
    terms = [*(model.terms[k] for k in model.used()), *model.guards]
    for term in terms:
        if {None, NAN} <= dict(term.levels).keys() and term.cases[
            None
        ] == 0 < term.cases[NAN]:
            raise ValueError(
                f"The column {names[term.column]!r} has both None and NaN as "
                "categories, but SQL has only NULL. Fit with one missing value."
            )
    conditions = [
        f"{_value(term, names)} IS NULL"
        for term in terms
        if np.isnan([term.default, *term.cases.values()]).any()
    ]
    return [f"WHEN {_chain(conditions, _OR)}\n  THEN NULL"] if conditions else []


def _inside(model: TermModel, sums: list[str]) -> list[str]:
    level, closed = model.level, model.closed
    bounds = -model.intercept
    if level and np.isfinite(level):
        # A threshold is often some row's own score, which SQL will round differently.
        bounds = bounds + model.noise() * (-1 if closed else 1)
    rules = [
        f"{total} {'>=' if closed else '>'} {_double(bound)}"
        for total, bound in zip(sums, bounds, strict=True)
    ]
    first, second = model.classes
    inside = model.classes[model.inside]
    return [
        f"WHEN {_chain(rules, _AND)}\n  THEN {_literal(inside)}",
        f"ELSE {_literal(second if inside == first else first)}",
    ]


def _deepest(model: TermModel, sums: list[str]) -> list[str]:
    """Rank the classes in a subquery, which needs each face written only once."""
    owners, places = model.classes[model.owners], model.owners
    rows = [
        f"SELECT {place} AS place, {_literal(owner)} AS label,"
        f"\n      {total} + {_double(intercept)} AS slack"
        for place, owner, total, intercept in zip(
            places, owners, sums, model.intercept, strict=True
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


def _sum(terms: tuple[Term, ...], coef: Floats, names: list[str]) -> str:
    products = [
        f"{_double(coef[k])} * {_value(terms[k], names)}" for k in np.flatnonzero(coef)
    ]
    return _chain(products or [_double(0)], _PLUS)


def _value(term: Term, names: list[str]) -> str:
    if names.count(name := names[term.column]) > 1:
        raise ValueError(f"feature_names has {name!r} more than once.")
    if term.kind == "date" or not (term.is_straight or term.shape == "constant"):
        raise ValueError(f"The term {term.to_dict(name)} cannot be written in SQL.")
    column = _quoted(name, '"')
    if term.is_plain:
        return column
    cases = [
        f"WHEN {column} {'IS' if cell is None else '='} {_literal(cell)} "
        f"THEN {_literal(value)}"
        for cell, value in term.cases.items()
    ]
    rest = column if term.is_straight else _literal(term.default)
    return f"CASE {' '.join(cases)} ELSE {rest} END"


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
