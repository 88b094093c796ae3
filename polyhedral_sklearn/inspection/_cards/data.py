"""A linear model's card as plain lists and dicts."""

from collections.abc import Iterable
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._table import TableLike, date_text
from .content import CardContent
from .risk import link_of

# Raise it when a key is removed or changes its meaning. New keys need no new version.
FORMAT_VERSION = 1

_COLUMN_KEYS = (
    *("kind", "levels", "codes", "found_codes"),
    *("held_as", "missing_text", "lenient"),
)

Json = dict[str, Any]


def export_rules(
    model: object,
    feature_names: Iterable[str] | None = None,
    *,
    X: TableLike = None,
    y: ArrayLike | None = None,
) -> dict[str, Any]:
    """Return what `export_text` prints as plain data, which ``json.dumps`` takes.

    Numbers have all their digits. A face's score is its intercept plus each term times
    its coefficient, and any moved cut-off is already in the intercept.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode, bin and select columns.
    feature_names : sequence of str, default=None
        The names of the columns. By default those seen in `fit`, or x0, x1, ...
    X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
        Typical rows, as for `export_text`.
    y : array-like of shape (n_samples,), default=None
        Their labels, to count the rows behind each term, face and band of risk.

    Returns
    -------
    rules : dict
        Enough to compute the classes and their probabilities. The manual's page on
        inspection describes the keys, and "format_version" says which form they have.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import export_rules
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> model = ProperPolyhedralClassifier(t=2, gamma=0.01).fit(X, y)
    >>> rules = export_rules(model, ["dose"])
    >>> rules["inside_class"], sorted(face["text"] for face in rules["faces"])
    ('well', ['dose < 25', 'dose > 15'])
    >>> rules["faces"][0]["terms"][0]["name"]
    'dose'
    """
    card = CardContent(model, feature_names, X, y)
    fitted, notes = card.model, card.wording.notes(brackets=not card.points)
    cut_off = {"decision": card.cut_off_score, "probabilities": card.cut_off}
    link, outcomes = link_of(fitted), card.outcomes
    rules: Json = _plain(
        {
            "format_version": FORMAT_VERSION,
            "classes": card.labels,
            "inside_class": card.labels[fitted.inside] if fitted.binary else None,
            "closed": fitted.closed,
            "cut_off": None if card.cut_off_score is None else cut_off,
            "link": link and {"method": link.method, **link.params},
            "weighting": card.weighting,
            "faces": [_face(card, face) for face in range(len(fitted.owners))],
            "columns": _columns(card),
            "notes": [" ".join(words) for words in notes],
            "points": _points(card),
            "decisions": [x._asdict() for x in outcomes.tallies()] if outcomes else [],
            "bands": _bands(card),
        }
    )
    return rules


def _face(card: CardContent, face: int) -> Json:
    return {
        "face": face,
        "class": card.labels[card.model.owners[face]],
        "text": card.wording.rule(card.wording.faces[face]),
        "intercept": card.model.intercept[face],
        "terms": [_term(card, face, k) for k in card.term_order(face)],
    }


def _term(card: CardContent, face: int, place: int) -> Json:
    term = card.model.terms[place]
    # With the stray spellings as fills, a plain reader is right on the fitted table.
    spellings = card.model.raw(term.column).spellings
    filled = replace(term, fills=(*term.fills, *spellings))
    fields = filled.to_dict(card.names[term.column])
    return fields | {"coef": card.model.coef[face, place]} | card.line(face, term)


def _columns(card: CardContent) -> list[Json]:
    """Return how the model reads the cells of each column that it uses."""
    columns = []
    for j in sorted({term.column for term in card.model.used_terms()}):
        raw = card.model.raw(j).as_written()
        fields = {key: getattr(raw, key) for key in _COLUMN_KEYS}
        if raw.kind == "date":
            fields |= {
                key: list(map(date_text, fields[key])) for key in ("levels", "codes")
            }
        columns.append({"name": card.names[j], **fields})
    return columns


def _points(card: CardContent) -> Json | None:
    if card.points is None:
        return None
    return {
        "points_per_logit": card.model.points_per_logit,
        "starts": card.points.starts,
        "needed": card.points.needed if card.model.binary else None,
        "lines": [
            {"face": face, "points": points} | card.line(face, term)
            for face, lines in enumerate(card.points.lines)
            for term, points in lines
        ],
        "risks": [{"total": total, "probabilities": p} for total, p in card.risks],
    }


def _bands(card: CardContent) -> list[Json]:
    if (outcomes := card.outcomes) is None:
        return []
    label = None if outcomes.event is None else card.labels[outcomes.event]
    return [{"label": label} | x._asdict() for x in outcomes.bands(bool(card.points))]


def _plain(value: object) -> Any:
    """Return a value in the types of strict JSON, which has no NaN and no dates."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if isfinite(value) else {"float": repr(value)}
    return value if value is None or isinstance(value, int | str) else str(value)
