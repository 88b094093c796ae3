"""Why rows are not given a class: the rules that they fail, and by how much."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices
from .._model.table import NAN, plain
from .._model.term_model import TermModel
from ._pipeline import read_model
from ._rounding import write_rules
from ._wording import Wording, column_names, value_text


class Reason(NamedTuple):
    """A rule that a row fails. ``str(reason)`` says so in a sentence.

    Attributes
    ----------
    face : int
        The rule's number, as in `export_text` and `face_scores`.
    rule : str
        The inequality, as `export_text` writes it.
    shortfall : float
        How far its left side would have to move.
    values : dict
        The row's cells in the columns that the rule uses, by name. A missing one is
        None.
    text : str
        The sentence.
    """

    face: int
    rule: str
    shortfall: float
    values: dict[str, Any]
    text: str

    def __str__(self) -> str:
        return self.text


def rejection_reasons(
    model: Any,
    X: Any,
    feature_names: Iterable[str] | None = None,
    *,
    inside_class: Any = None,
) -> list[list[Reason]]:
    """Return, for each row, the rules that keep it from the class inside.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode and select columns.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    feature_names : sequence of str, default=None
        The names of the columns. By default those seen in `fit`, or x0, x1, ...
    inside_class : label, default=None
        The class that the rows should have. Needed with three or more classes, where a
        rule fails if it has less slack than the predicted class has.

    Returns
    -------
    reasons : list of n_samples lists of Reason
        The rules that each row fails, the one that rejects it most first. The list is
        empty if the model predicts the inside class.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import rejection_reasons
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> classifier = ProperPolyhedralClassifier(t=2, gamma=0.01)
    >>> model = make_pipeline(StandardScaler(), classifier).fit(X, y)
    >>> accepted, (reason,) = rejection_reasons(model, [[20], [32]], ["dose"])
    >>> accepted, reason.rule, round(reason.shortfall), reason.values
    ([], 'dose < 25', 7, {'dose': 32})
    """
    fitted = read_model(model)
    explain = _Explainer(fitted, feature_names)
    own = fitted.faces_of(inside_class)
    predicted = model.predict(deepcopy(X))  # a step may work in place
    shortfalls = _shortfalls(fitted, X, own)
    row_at = _row_reader(fitted, X)
    reasons: list[list[Reason]] = [[] for _ in predicted]
    for i in np.flatnonzero(predicted != fitted.classes[fitted.owners[own[0]]]):
        order = np.argsort(-shortfalls[i], kind="stable")
        # A row on the boundary has no shortfall, but still has a reason.
        failed, row = order[: max(1, np.sum(shortfalls[i] > 0))], row_at(i)
        reasons[i] = [
            explain(int(own[k]), max(0.0, shortfalls[i, k]), row, plain(predicted[i]))
            for k in failed
        ]
    return reasons


def _shortfalls(model: TermModel, X: Any, own: Indices) -> Floats:
    """Return by how much each score is below zero, or below the winning class's."""
    scores = model.face_scores(X)[:, own]
    if model.binary:
        return -scores
    return model.decision(X).max(axis=1, keepdims=True) - scores


def _row_reader(model: TermModel, X: Any) -> Callable[[Any], Any]:
    """Return a function from a row's number to its cells, in the order of the fit."""
    if sparse.issparse(X):
        rows = sparse.csr_array(X)
        return lambda i: rows[[i]].toarray()[0]
    if not hasattr(X, "columns"):
        return np.asarray(X, getattr(X, "dtype", object)).__getitem__
    # A ColumnTransformer finds columns by name, and needs none of those that it drops.
    names = model.names or []
    cells = {name: X[name].to_list() for name in X.columns}
    names = names if cells.keys() & set(names) else list(cells)
    return lambda i: [cells[name][i] if name in cells else None for name in names]


class _Explainer:
    """Puts one row's failure of one face into words."""

    def __init__(self, model: TermModel, feature_names: Iterable[str] | None) -> None:
        self.names = column_names(model, feature_names)
        self.labels = model.classes[model.owners].tolist()
        self.printed = Wording(model, write_rules(model), self.names)
        self.exact = Wording(model, write_rules(model, exact=True), self.names)

    def __call__(self, face: int, below: float, row: Any, predicted: Any) -> Reason:
        # A row this near the face might pass the rule once that is rounded.
        near = below <= self.printed.rules.tolerance[face]
        wording = self.exact if near else self.printed
        inequality, rule = (
            wording.rules.inequalities[face],
            " ".join(wording.words(face)),
        )
        shortfall = float(below / abs(inequality.divisor))
        sources = [wording.rules.terms[k].column for k in inequality.terms]
        cells = {source: _cell(row[source]) for source in sources}
        miss = f"fails by {_about(shortfall)}"
        if not wording.binary:
            miss = f"has {_about(shortfall)} less slack than class {predicted!r}"
        text = f"Not {self.labels[face]!r}: face {face} {miss}."
        if cells:
            facts = ", ".join(_fact(wording, *cell) for cell in cells.items())
            text += f" It needs {rule}, but {facts}."
        values = {self.names[source]: cell for source, cell in cells.items()}
        return Reason(face, rule, shortfall, values, text)


def _cell(value: Any) -> Any:
    return None if plain(value) is NAN else plain(value)


def _fact(wording: Wording, source: int, cell: Any) -> str:
    fact, fills = (
        f"{wording.names[source]} is {value_text(cell)}",
        wording.fills[source],
    )
    return f"{fact} (counted as {value_text(fills[cell])})" if cell in fills else fact


def _about(value: float) -> str:
    """Return a number to three digits, with no exponent for being large."""
    return value_text(float(f"{value:.3g}"))
