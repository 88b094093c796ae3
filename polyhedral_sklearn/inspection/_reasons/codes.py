"""Reason codes: the raw columns that count most against a row."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._core.arrays import Floats, Indices, Label
from ..._model.term_model import TermModel
from ..._table import TableLike
from ..._unwrap import read_model
from ..._validation.parameters import check_integer
from .._inputs import CellReader, column_names

# A cost below this share of the scores is the rounding error of a cost of 0.
_ROUNDING = 1e-12


def reason_codes(
    model: object,
    X: TableLike,
    adverse: Label,
    *,
    top: int = 4,
    feature_names: Iterable[str] | None = None,
) -> list[list[tuple[str, Any, float]]]:
    """Return, for each row that gets the adverse class, the columns most to blame.

    A column's cost is how far it moves the deciding face's score towards `adverse`,
    compared with a typical training row of the other class. The deciding face is the
    one with the lowest score, so either class may be inside. With three or more classes
    the other class is the runner-up, and its own deciding face counts too.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode, bin and select columns.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, as `predict` takes them. A model that was stored by an earlier release
        knows no typical row, and takes the mean of those that it gives the other class.
    adverse : label
        The class that needs reasons, such as a refusal.
    top : int, default=4
        The most reasons for one row.
    feature_names : sequence of str, default=None
        The names of the columns. By default those seen in `fit`, or x0, x1, ...

    Returns
    -------
    codes : list of n_samples lists of (str, object, float)
        The column's name, the row's cell as the model read it (None if it is missing),
        and the cost in the units of `face_scores`. Costs are positive, and the largest
        comes first. The list is empty for a row that gets another class.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import reason_codes
    >>> X, y = [[0, 1], [1, 0], [3, 3], [4, 4]], ["good", "good", "bad", "bad"]
    >>> model = ProperPolyhedralClassifier(t=1).fit(X, y)
    >>> accepted, refused = reason_codes(model, [[1, 1], [2, 9]], "bad")
    >>> accepted, [(column, value) for column, value, cost in refused]
    ([], [('x1', 9), ('x0', 2)])
    """
    fitted = read_model(model)
    names, labels = column_names(fitted, feature_names), fitted.classes.tolist()
    if np.ndim(adverse) or adverse not in labels:
        raise ValueError(
            f"adverse must be one of the classes {labels}. Got {adverse!r}."
        )
    check_integer("top", top, 1)
    predicted = np.searchsorted(fitted.classes, fitted.predict(X))
    rows = np.flatnonzero(predicted == labels.index(adverse))
    codes: list[list[tuple[str, Any, float]]] = [[] for _ in predicted]
    if not len(rows):
        return codes

    costs, columns = _largest(_costs(fitted, X, predicted, rows), len(rows), int(top))
    cells = CellReader(fitted, X)
    for i, k in np.argwhere(costs > 0).tolist():
        row, column = rows[i], int(columns[i, k])
        cell = cells.reported(row, column)
        codes[row].append((names[column], cell, float(costs[i, k])))
    return codes


def _costs(
    model: TermModel, X: TableLike, predicted: Indices, rows: Indices
) -> Iterator[tuple[int, Floats]]:
    """Yield each used column, and its cost for each of `rows`, which share a class."""
    adverse, scores = predicted[rows[0]], model.face_scores(X)[rows]
    other = np.full(len(rows), 1 - adverse)
    if not model.binary:
        depths = model.decision(X)[rows]
        depths[:, adverse] = -np.inf
        other = depths.argmax(axis=1)
    # The adverse class's lead: its own deciding face, less that of the other class.
    signs = np.zeros_like(scores)
    for sign, owner in (1, np.full(len(rows), adverse)), (-1, other):
        own = model.owners == owner[:, None]
        tightest = np.where(own, scores, np.inf).argmin(axis=1)
        signs[np.arange(len(rows)), tightest] += sign * own.any(axis=1)
    for column, part in model.column_scores(X):
        if model.typical_scores is None:
            typical = _class_means(model, part, predicted, other)
        else:
            typical = model.typical_scores[column][other]
        noise = _ROUNDING * (np.abs(typical).max() + model.noise().max())
        cost = (signs * (part[rows] - typical)).sum(axis=1)
        yield column, np.where(cost > noise, cost, 0.0)


def _class_means(
    model: TermModel, part: Floats, predicted: Indices, other: Indices
) -> Floats:
    classes, places = np.unique(other, return_inverse=True)
    if absent := model.classes[np.setdiff1d(classes, predicted)].tolist():
        raise ValueError(
            "This model keeps no typical row, so X must hold some that it gives the "
            f"class {absent[0]!r}. Add such rows, or fit the model again."
        )
    return np.array([part[predicted == k].mean(axis=0) for k in classes])[places]


def _largest(
    each: Iterable[tuple[int, Floats]], n_rows: int, top: int
) -> tuple[Floats, Indices]:
    """Return each row's largest costs and their columns, holding no more than those."""
    costs, columns = np.empty((n_rows, 0)), np.empty((n_rows, 0), np.intp)
    for column, cost in each:
        costs = np.column_stack([costs, cost])
        columns = np.column_stack([columns, np.full(n_rows, column)])
        order = np.argsort(-costs, axis=1, kind="stable")[:, :top]
        costs = np.take_along_axis(costs, order, axis=1)
        columns = np.take_along_axis(columns, order, axis=1)
    return costs, columns
