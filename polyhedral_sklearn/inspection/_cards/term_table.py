"""Each coefficient of a card, with the rows behind it and an interval from them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Floats, Indices
from ..._model.model import NEVER
from ..._model.term_model import TermModel
from ..._observations import find_observations
from ..._rules._classifier import PolyhedralRuleClassifier
from ..._table import TableLike
from ..._unwrap import take_apart
from ..._validation.labels import take_groups
from ..._validation.parameters import check_shares
from .._inputs import read_column
from .content import CardContent
from .intervals import FaceRegression, intervals, refit
from .outcomes import Outcomes

# The card's share of stray labels is believed if it raises the new rows' log-likelihood
# by this much. Where no label strays, that happens less than once in a hundred times.
_STRAY_EVIDENCE = 3.0
# Blocks that were found in the order of the rows still depend on their neighbours, so
# they are joined. With this many, Student's t is only 15% wider than the normal.
_MOST_BLOCKS = 10


def term_table(
    model: object,
    X: TableLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
) -> dict[str, list[Any]]:
    """Return each coefficient of a card, and what some labelled rows say of it.

    The card's terms and faces are kept, and all its coefficients are estimated anew on
    these rows. An interval surrounds that estimate. One that holds 0 marks a term
    that the rows do not support, and one that misses `coef` a term that has drifted.

    Pass rows that the card was not fitted on. Intervals from the training rows are too
    narrow and too far from 0, since the terms were chosen for doing well on them.

    Parameters
    ----------
    model : estimator
        A fitted `PolyhedralRuleClassifier`, bare or in pipelines, searches, calibration
        and thresholds.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    y : array-like of shape (n_samples,)
        Their labels.
    groups : array-like of shape (n_samples,), default=None
        Rows with the same group, such as the visits of one patient, are one
        observation. By default observations are found in the rows, as in `fit`.
    confidence : float, default=0.95
        How often an interval should hold the true coefficient.

    Returns
    -------
    table : dict of lists
        An entry for each non-zero coefficient, as ``pandas.DataFrame`` takes them:

        - "face", "text" and "coef": where the term is, its words, and its coefficient
          in log-odds, or in points. A positive one speaks for the face's class.
        - "n_rows" and "n_inside": the rows in which the term is not 0, and how many of
          those are of the class inside its face.
        - "low" and "high": the interval. It is infinite if these rows cannot tell the
          coefficient, as when the term holds for none of them.

    Examples
    --------
    >>> import numpy as np
    >>> from polyhedral_sklearn import PolyhedralRuleClassifier
    >>> from polyhedral_sklearn.inspection import term_table
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 1))
    >>> y = 2 * X[:, 0] + rng.logistic(size=2000) > 0
    >>> model = PolyhedralRuleClassifier().fit(X[:1000], y[:1000])
    >>> table = term_table(model, X[1000:], y[1000:])
    >>> table["text"], table["n_rows"], table["low"][0] < 2 < table["high"][0]
    (['x0'], [1000], True)
    """
    check_shares(confidence=confidence)
    if y is None:
        raise ValueError("term_table needs y, the labels of the rows.")
    card = CardContent(model, None, X, y)
    fitted, outcomes = card.model, card.outcomes
    assert outcomes is not None
    if not isinstance(take_apart(model).classifier, PolyhedralRuleClassifier):
        raise ValueError(
            "term_table needs a PolyhedralRuleClassifier, whose coefficients are "
            "log-odds. Those of the other classifiers have no scale that rows could "
            "confirm. export_rules(model, X=X, y=y) counts the rows behind its terms."
        )
    entries = [(f, k) for f in range(len(fitted.owners)) for k in card.term_order(f)]
    faces, places = np.array(entries, np.intp).reshape(-1, 2).T
    groups = take_groups(groups, len(outcomes.labels))
    low, high = _intervals(outcomes, faces, places, groups, confidence)
    lines = [card.line(face, fitted.terms[k]) for face, k in entries]
    return {
        "face": faces.tolist(),
        "text": [line["text"] for line in lines],
        "coef": fitted.coef[faces, places].tolist(),
        "n_rows": [line["n_rows"] for line in lines],
        "n_inside": [line["n_inside"] for line in lines],
        "low": low.tolist(),
        "high": high.tolist(),
    }


def _intervals(
    outcomes: Outcomes,
    faces: Indices,
    places: Indices,
    groups: Indices | None,
    confidence: float,
) -> tuple[Floats, Floats]:
    """Return the ends of the intervals for ``model.coef[faces, places]``."""
    model, X, labels = outcomes.model, outcomes.X, outcomes.labels
    if not len(faces) or np.ptp(labels) == 0:  # one class alone shows no effect
        return np.full(len(faces), -np.inf), np.full(len(faces), np.inf)
    real, ids = _observations(model, X, labels, groups)
    values, labels = model.values(X)[:, places].toarray()[real], labels[real]

    centre = values.mean(axis=0)
    # A constant column becomes exact zeros, and not its mean's rounding error.
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0.0)
    standard = np.divide(values - centre, spread, out=0 * values, where=spread > 0)
    n_faces, per_point = len(model.owners), _log_odds_per_point(model)
    coef = model.coef[faces, places]
    # A class that had no weight in the fit may have rows here.
    intercept = np.where(model.intercept > NEVER, model.intercept, 0.0)
    intercept += (model.level or 0) + np.bincount(faces, coef * centre, n_faces)
    start = FaceRegression(
        coef=per_point * np.r_[coef * spread, intercept],
        design=np.hstack([standard, np.ones((len(labels), n_faces))]),
        faces=np.r_[faces, np.arange(n_faces)],
        owners=model.owners,
        labels=labels[:, None] == np.arange(len(model.classes)),
    )
    low, high = intervals(_best_refit(model, start), ids, confidence)
    unit = per_point * np.where(spread > 0, spread, 1.0)
    return low[: len(faces)] / unit, high[: len(faces)] / unit


def _observations(
    model: TermModel, X: TableLike, labels: Indices, groups: Indices | None
) -> tuple[Indices, Indices]:
    """Return the rows that were not interpolated, and the observation of each."""
    table = model.prepare(X)
    if table.sparse is not None:
        matrix = table.sparse.tocsr()
    else:
        columns = []
        for j in range(table.shape[1]):
            # Unused columns show dependence too, but they may hold anything.
            with suppress(ValueError, TypeError):
                columns.append(read_column(model.schema, table, j).values)
        matrix = np.column_stack(columns)
        matrix[np.isinf(matrix)] = np.nan
    found = find_observations(matrix, labels, np.ones(len(labels)), groups)
    real = np.flatnonzero(found.weight)
    ids = real if found.ids is None else found.ids[real]
    if found.source == "order":
        ids = ids * _MOST_BLOCKS // (ids.max() + 1)
    return real, np.unique(ids, return_inverse=True)[1]


def _log_odds_per_point(model: TermModel) -> float:
    """Return what a change of 1 in a score means."""
    if model.link and model.link.method == "softmax" and not model.binary:
        # Faces fitted one against the rest are steeper than their softmax needs.
        return float(model.link.params["sharpness"])
    return 1 / (model.points_per_logit or 1.0)


def _best_refit(model: TermModel, start: FaceRegression) -> FaceRegression:
    """Refit without stray labels, or with the card's share if these rows bear it out.

    Left out, they would flatten every coefficient of a card that is right.
    """
    plain = refit(start)
    flat = model.link.params.get("flat", 0.0) if model.link else 0.0
    if flat * len(start.labels) < 1:  # not even one row is expected to stray
        return plain
    stray = refit(replace(start, flat=flat))
    gain = stray.log_likelihood(start.labels) - plain.log_likelihood(start.labels)
    return stray if gain > _STRAY_EVIDENCE else plain
