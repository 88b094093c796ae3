"""A fitted card as the estimator stores it: plain data, for the terms in use only."""

from typing import Any

import numpy as np

from .._core.arrays import Floats, Labels, spread
from .._model.term import Term
from .._spaces.kernel import Attributes
from .._table.describe import NUMBER
from ._card import Card
from ._inputs import TrainingTable

IMPORTANCE_ROWS = 10_000  # enough to give a column's share to two digits


def face_attributes(card: Card, classes: Labels) -> Attributes:
    """Return the attributes that describe the faces and their scores."""
    state = {
        "classes_": classes,
        "intercept_": card.intercept,
        "face_class_": classes[card.owners],
        "points_per_logit_": card.points_per_logit,
        "_calibration": card.calibration,
    }
    if len(classes) > 2:
        return state | {"n_faces_": np.bincount(card.owners), "_decision_range": None}
    inside = classes[card.owners[0]]
    low, high = card.depth_range
    state["_decision_range"] = (low, high) if card.owners[0] else (-high, -low)
    return state | {"n_faces_": len(card.owners), "inside_class_": inside}


def term_attributes(
    card: Card,
    rows: TrainingTable,
    weight: Floats,
    names: list[str] | None,
    plain: bool,
) -> Attributes:
    """Return the attributes that describe the terms and their columns.

    A card that is linear in `plain` numbers is by column, unless it needs a code.
    """
    used = {term.column for term in card.terms}
    by_column = plain and not any(rows.columns[j].codes for j in used)
    if by_column:
        card = _over_columns(card)
    return {
        "_terms": [
            term.to_dict(names[term.column] if names else None) for term in card.terms
        ],
        "_coef": card.coef,
        "_typical": card.typical,
        "_schema": _schema(rows, card.terms),
        "_by_column": by_column,
        "_importances": _importances(card, rows, weight),
    }


def _over_columns(card: Card) -> Card:
    """Return a linear card with one term for each column, and no value for a gap."""
    columns, first, places = np.unique(
        np.array([term.column for term in card.terms], np.intp), True, True
    )
    coef = np.zeros((len(card.coef), len(columns)))
    np.add.at(coef.T, places, card.coef.T)
    terms = list(map(Term, columns.tolist()))
    return card._replace(terms=terms, coef=coef, typical=card.typical[:, first])


def _schema(rows: TrainingTable, terms: list[Term]) -> dict[int, dict[str, Any]]:
    """Describe each column but those of plain numbers, with levels if it is used."""
    unused = {raw: raw.without_levels() for raw in set(rows.columns)}
    used = {term.column: rows.columns[term.column] for term in terms}
    for term in terms:  # one from an earlier card may list a level that these rows lack
        if (raw := used[term.column]).is_categorical:
            listed = term.cases.keys() - {None, *raw.codes}
            levels = tuple(sorted({*raw.levels, *listed}))
            used[term.column] = raw._replace(levels=levels)
    described = ((j, used.get(j, unused[raw])) for j, raw in enumerate(rows.columns))
    return {j: raw.to_dict() for j, raw in described if raw != NUMBER}


def _importances(card: Card, rows: TrainingTable, weight: Floats) -> dict[int, float]:
    """Return each used column's share of how far the columns move the face scores.

    That is the mean absolute deviation of its part of a score, summed over the faces.
    """
    counted = np.flatnonzero(weight)
    picked = counted[spread(len(counted), IMPORTANCE_ROWS)]
    rows, share = rows.take(picked), weight[picked] / weight[picked].sum()
    moves = {}
    for j in sorted({term.column for term in card.terms}):
        own = [k for k, term in enumerate(card.terms) if term.column == j]
        coef = card.coef[:, own]
        values = np.array([card.terms[k](rows.cells(j)) for k in own])
        part = coef[coef.any(axis=1)] @ values
        moves[j] = float((np.abs(part - (part @ share)[:, None]) @ share).sum())
    total = sum(moves.values())
    return {j: move / total for j, move in moves.items() if move}
