"""A linear model as one SQL expression over the raw table."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import isfinite, isnan
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator

from ..._core.arrays import Floats, Label
from ..._model.model import NEVER, Link, Model
from ..._model.term import Term
from ..._model.term_model import TermModel
from ..._unwrap import Parts, fold_wrappers, relabelled, take_apart
from ..._warnings import warn
from .._cards.points import points_model
from .._inputs import column_names
from .databases import take_dialect
from .dialect import LONGEST_CHAIN, Dialect, chain
from .faces import SqlFaces

_OUTPUTS = ("label", "score", "probability", "points")
_EXPONENT = 700.0  # beyond it, some databases raise an error for overflow or underflow


def export_sql(
    model: BaseEstimator,
    feature_names: Iterable[str] | None = None,
    *,
    dialect: str | None = None,
    output: Literal["label", "score", "probability", "points"] = "label",
    inside_class: Label = None,
) -> str:
    """Write a linear model as an SQL expression over the raw table.

    The expression reads only the columns that the faces use. NULL and a stored NaN are
    missing values. Where the model would raise an error for a cell in one of those
    columns, such as a missing value or an unseen category, the result is NULL. So it is
    where SQL cannot know how `predict` would read a cell. It needs the ``sql`` extra.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode, bin and select columns.
    feature_names : sequence of str, default=None
        The names of the table's columns. By default those seen in `fit`, or x0, x1, ...
    dialect : str
        The database that will run the expression: "sqlite", "duckdb", "postgres",
        "mysql", "spark", "bigquery", "snowflake" or "tsql". It must be given.
    output : {"label", "score", "probability", "points"}, default="label"
        The result of `predict`, of the classifier's `decision_function`, or of
        `predict_proba`, or the total of the points card that `export_text` prints.
    inside_class : label, default=None
        The class whose number is wanted. It is needed with three
        or more classes. With two, the default is ``classes_[1]``, and points are always
        those of the class inside.

    Returns
    -------
    expression : str
        For ``SELECT <expression> FROM table``. No number is rounded.

    Examples
    --------
    >>> import sqlite3
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import export_sql
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> expression = export_sql(model, ["dose"], dialect="sqlite")
    >>> database = sqlite3.connect(":memory:")
    >>> database.execute(f"SELECT {expression} FROM (SELECT 18 AS dose)").fetchall()
    [('well',)]
    >>> database.close()
    """
    if not (isinstance(output, str) and output in _OUTPUTS):
        raise ValueError(f"output must be one of {list(_OUTPUTS)}. Got {output!r}.")
    database, parts = take_dialect(dialect), take_apart(model)
    fitted = _model_for(output, parts)
    names = column_names(fitted, feature_names)
    write = partial(_label, parts=parts)
    if output != "label":
        number = _probability if output == "probability" else _score
        write = partial(number, position=_position(fitted, inside_class, output))
    faces = SqlFaces(fitted, names, database)
    answer = write(faces)
    if unclear := _unclear_nulls(fitted, parts, names):
        # Numbers are compared in place of labels, which a collation might confuse.
        numbered = replace(fitted, classes=np.arange(len(fitted.classes)))
        as_nan, as_none = (
            write(SqlFaces(each, names, database))
            for each in (numbered, _with_null_as_none(numbered, unclear))
        )
        differ = f"{faces.any_null(unclear)} AND {as_nan} <> {as_none}"
        answer = _null_where([differ], answer)
    return _null_where(faces.refusals(), answer)


def _null_where(tests: list[str], answer: str) -> str:
    if not tests:
        return answer
    any_holds = chain(tests, "\n    OR ")
    return f"CASE\n  WHEN {any_holds}\n  THEN NULL\n  ELSE {answer}\nEND"


def _unclear_nulls(model: TermModel, parts: Parts, names: list[str]) -> list[int]:
    """Return the text columns where NULL may be None or NaN, and the two differ.

    A fitted pipeline does not record whether its table came from polars, whose null is
    None, or from pandas, where it is mostly NaN. Sometimes its categories show it.
    """
    if parts.met_nan_in_text:
        return []
    terms = model.used_terms()
    differ = {t.column for t in terms if t.none_is_level and t.cases[None] != t.default}
    # Where `predict` raises an error for None, the only answer is that for NaN.
    strict = {t.column for t in model.guards if t.none_is_level and isnan(t.default)}
    if columns := sorted(differ - strict):
        warn(
            "The SQL has no answer for a row that turns on a NULL in the text columns "
            f"{[names[j] for j in columns]}. The pipeline fills a NaN there but not a "
            "None, and does not record which of them its table holds. To have NULL "
            "filled, give the SimpleImputer missing_values=pd.NA, which takes both, or "
            "for polars missing_values=None."
        )
    return columns


def _with_null_as_none(model: TermModel, columns: list[int]) -> TermModel:
    """Return the model that leaves a missing cell of these columns unfilled."""

    def unfilled(term: Term) -> Term:
        levels = tuple(pair for pair in term.levels if pair[0] is not None)
        is_unclear = term.column in columns and term.none_is_level
        return replace(term, levels=levels, fills=()) if is_unclear else term

    return replace(model, terms=tuple(map(unfilled, model.terms)))


def _model_for(output: str, parts: Parts) -> TermModel:
    """Return the model whose faces' scores an output is made of."""
    if output == "label":  # a wrapper moves the label, and no number
        return fold_wrappers(parts.wrappers, parts.over_terms())
    model = relabelled(parts.wrappers, parts.over_terms())
    if output != "points":
        return model
    if (totals := points_model(model)) is None:
        raise ValueError(
            "output='points' needs a points card, which PolyhedralRuleClassifier fits "
            "with terms='steps'. For this model, use output='score'."
        )
    return totals


def _position(model: Model, label: Label, output: str) -> int:
    """Return the position of the class whose number is wanted."""
    labels = choices = model.classes.tolist()
    if model.binary and output == "points":  # a card counts only for the class inside
        choices = [labels[model.inside]]
    if model.binary and label is None:
        label = choices[-1]
    if np.ndim(label) or label not in choices:
        raise ValueError(
            f"For output={output!r}, inside_class must be one of {choices}. Got "
            f"{label!r}."
        )
    return int(labels.index(label))


def _label(faces: SqlFaces, parts: Parts) -> str:
    """Return the class inside if every face holds, or of several the deepest."""
    model, dialect = faces.model, faces.dialect
    labels = list(map(dialect.label, model.classes))
    if not model.binary:
        return dialect.first_greatest(list(map(faces.depth, model.polyhedra())), labels)
    totals = [faces.total(face) for face in range(len(model.coef))]
    bounds = -model.intercept
    # A threshold is often some row's own score, so rounding must not decide. A card
    # without steps is added up here just as in `predict`. Other sums get a tolerance.
    if model.level and isfinite(model.level):
        is_short = len(model.used()) <= LONGEST_CHAIN  # or else its sum is regrouped
        if isinstance(parts.inner, TermModel) and is_short and not parts.steps:
            starts = map(dialect.double, parts.inner.intercept)
            totals = list(map("{} + {}".format, totals, starts))
            bounds = np.full(len(totals), model.level)
        else:
            bounds = bounds + model.noise() * (-1 if model.closed else 1)
    rules = [
        f"{total} {'>=' if model.closed else '>'} {dialect.double(bound)}"
        for total, bound in zip(totals, bounds, strict=True)
    ]
    inside, outside = labels[model.inside], labels[1 - model.inside]
    every = chain(rules, "\n    AND ")
    return f"CASE WHEN {every}\n    THEN {inside} ELSE {outside} END"


def _score(faces: SqlFaces, position: int) -> str:
    model = faces.model
    depth = faces.depth(model.polyhedra()[0 if model.binary else position])
    return f"(-{depth})" if model.binary and position != model.inside else depth


def _probability(faces: SqlFaces, position: int) -> str:
    if (link := faces.model.link) is None:
        raise ValueError(
            "output='probability' needs a PolyhedralRuleClassifier, or exactly one "
            "CalibratedClassifierCV around the classifier."
        )
    if numbers := link.as_softmax(faces.model.binary):
        return _softmax(faces, position, **numbers)
    return _by_curves(faces, position, link)


def _softmax(faces: SqlFaces, position: int, sharpness: float, flat: float) -> str:
    """Return ``(1 - flat) * softmax(sharpness * scores) + flat * uniform``."""
    model, double = faces.model, faces.dialect.double
    if model.binary:
        leads = [_score(faces, 1 - position)]
    else:
        possible = np.unique(model.owners[model.intercept != NEVER])
        if position not in possible:
            return double(0)
        own = _score(faces, position)
        leads = [f"({_score(faces, k)} - {own})" for k in possible if k != position]
    odds = [_exp(f"{double(sharpness)} * {lead}", faces.dialect) for lead in leads]
    total, uniform = chain(["1", *odds], "\n    + "), flat / (len(odds) + 1)
    return f"({double(1 - flat)} / ({total}) + {double(uniform)})"


def _by_curves(faces: SqlFaces, position: int, link: Link) -> str:
    """Return a class's share of the curves, each of which reads one class's score."""
    dialect, curves = faces.dialect, link.params["curves"]
    write = _sigmoid if link.method == "sigmoid" else _polyline
    if faces.model.binary:
        second = write(_score(faces, 1), curves[0], dialect)
        return second if position else f"(1 - {second})"
    each = [write(_score(faces, k), curve, dialect) for k, curve in enumerate(curves)]
    total = chain(each, "\n    + ")
    uniform = dialect.double(1 / len(each))
    return f"COALESCE({each[position]} / NULLIF({total}, 0), {uniform})"


def _exp(x: str, dialect: Dialect) -> str:
    return f"EXP({dialect.clip(x, -_EXPONENT, _EXPONENT)})"


def _sigmoid(x: str, curve: tuple[float, float], dialect: Dialect) -> str:
    a, b = curve
    logit = f"{dialect.double(a)} * {x} + {dialect.double(b)}"
    return f"(1 / (1 + {_exp(logit, dialect)}))"


def _polyline(x: str, curve: tuple[Floats, Floats], dialect: Dialect) -> str:
    """Return the first value, plus as much of each rise as lies below x."""
    knots, values = curve
    double, rises = dialect.double, np.diff(values)
    parts = [double(values[0])]
    for i in np.flatnonzero(rises):
        run = f"({dialect.clip(x, knots[i], knots[i + 1])} - {double(knots[i])})"
        parts.append(
            f"{double(rises[i])} * ({run} / {double(knots[i + 1] - knots[i])})"
        )
    total = chain(parts, "\n    + ")
    return f"({total})"
