"""Why rows are not given a class: the rules that they fail, and by how much."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._core.arrays import Floats, Indices
from ..._model.model import NEVER
from ..._model.term import Term
from ..._model.term_model import TermModel
from ..._table import NAN, Cell, TableLike, plain
from ..._unwrap import facing, take_apart, wanted_class
from .._cards.bounds import Inequality
from .._cards.points import points_card
from .._cards.rounding import write_rules
from .._cards.wording import Wording, value_text
from .._inputs import CellReader, column_names, term_values

_LONG = 40  # terms and categories in a rule, beyond which a row is told only its own


class Reason(NamedTuple):
    """A rule that a row fails. ``str(reason)`` says so in a sentence.

    Attributes
    ----------
    face : int
        The rule's number, as in `export_text` and `face_scores`.
    rule : str
        The inequality, as `export_text` writes it. A very long one has only the terms
        that are not 0 for this row.
    shortfall : float
        How far its left side would have to move. For a rule that is only a condition,
        how far the face's score would.
    values : dict
        The row's cells in the columns that the rule uses, by name, as the model read
        them. A missing one is None.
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
    model: object,
    X: TableLike,
    feature_names: Iterable[str] | None = None,
    *,
    inside_class: object = None,
) -> list[list[Reason]]:
    """Return, for each row, the rules that keep it from the class that you want.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode, bin and select columns.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, as `predict` takes them.
    feature_names : sequence of str, default=None
        The names of the columns. By default those seen in `fit`, or x0, x1, ...
    inside_class : label, default=None
        The class that you want. It is needed unless the fit named it with ``inside=``.
        Of two classes, a single face serves either. With three or more, a rule fails if
        it has less slack than the predicted class has.

    Returns
    -------
    reasons : list of n_samples lists of Reason
        The rules that each row fails, the one that rejects it most first. The list is
        empty if the model predicts the wanted class.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import rejection_reasons
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> classifier = ProperPolyhedralClassifier(t=2, gamma=0.01, inside="well")
    >>> model = make_pipeline(StandardScaler(), classifier).fit(X, y)
    >>> accepted, (reason,) = rejection_reasons(model, [[20], [32]], ["dose"])
    >>> accepted, reason.rule, round(reason.shortfall), reason.values
    ([], 'dose < 25', 7, {'dose': 32})
    """
    parts = take_apart(model)
    printed, label = parts.read(), wanted_class(parts, inside_class)
    fitted = facing(printed, label) if printed.binary else printed
    explain = _Explainer(fitted, printed, X, column_names(fitted, feature_names))
    own = fitted.faces_of(label)
    predicted = parts.model.predict(X)
    shortfalls = _shortfalls(fitted, X, own)
    reasons: list[list[Reason]] = [[] for _ in predicted]
    for i in np.flatnonzero(predicted != label):
        order = np.argsort(-shortfalls[i], kind="stable")
        # A row on the boundary has no shortfall, but still has a reason.
        failed = order[: max(1, np.sum(shortfalls[i] > 0))]
        reasons[i] = [
            explain(
                int(own[k]), max(0.0, shortfalls[i, k]), int(i), plain(predicted[i])
            )
            for k in failed
        ]
    return reasons


def _shortfalls(model: TermModel, X: TableLike, own: Indices) -> Floats:
    """Return by how much each score is below zero, or below the winning class's."""
    scores = model.face_scores(X)[:, own]
    if model.binary:
        return -scores
    return model.decision(X).max(axis=1, keepdims=True) - scores


class _Explainer:
    """Puts one row's failure of one face into words.

    `model` has the wanted class inside, and `printed` the class that its card has.
    """

    def __init__(
        self, model: TermModel, printed: TermModel, X: TableLike, names: list[str]
    ) -> None:
        self.model, self.X, self.names = model, X, names
        self.labels = model.classes[model.owners].tolist()
        self.cells = CellReader(model, X)
        self.same_side = not model.binary or model.inside == printed.inside
        self.points = points_card(printed)
        faces, self.tolerance = write_rules(model)
        self.printed = Wording(model, faces, names)
        self.is_long = [sum(len(t.levels) or 1 for t in x.terms) > _LONG for x in faces]

    @cached_property
    def exact(self) -> Wording:
        faces = write_rules(self.model, exact=True).inequalities
        return Wording(self.model, faces, self.names)

    @cached_property
    def values(self) -> sparse.csr_array:
        return self.model.values(self.X).tocsr()

    @cached_property
    def lines_held(self) -> list[Floats]:
        """For each face of a points card, which of its lines hold in each row."""
        assert self.points is not None
        terms = ([term for term, _ in lines] for lines in self.points.lines)
        return [term_values(self.model, each, self.X).toarray() for each in terms]

    def __call__(self, face: int, below: float, row: int, predicted: object) -> Reason:
        # A row this near the face might pass the rule once that is rounded.
        wording = self.exact if below <= self.tolerance[face] else self.printed
        whole = shown = wording.faces[face]
        if self.is_long[face] and not whole.solved:
            shown = self._own_terms(whole, row)
        rule = wording.rule(shown)
        cells = {
            term.column: self.cells.listed(row, term.column) for term in shown.terms
        }
        shortfall = self._shortfall(shown, below, cells)

        if self.points and self.points.starts[face] > NEVER:
            text = self._in_points(face, row, below, predicted)
        else:
            text = _miss(shown, shortfall, wording, predicted)
            if cells:
                facts = ", ".join(_fact(wording, *cell) for cell in cells.items())
                text += f" It needs {rule}, but {facts}."
            if shown is not whole:
                text += " Terms that are 0 for this row are left out."
        values = {self.names[j]: self.cells.reported(row, j) for j in cells}
        name = f"face {face}" if wording.numbers_faces else "the rule"
        text = f"Not {self.labels[face]!r}: {name} {text}"
        return Reason(face, rule, shortfall, values, text)

    def _in_points(self, face: int, row: int, below: float, predicted: object) -> str:
        """Return a face's total for a row, and its lines that hold, the worst first."""
        assert self.points is not None
        start, on_card = self.points.starts[face], self.points.lines[face]
        held = [on_card[k] for k in np.flatnonzero(self.lines_held[face][row])]
        held.sort(key=lambda line: line[1], reverse=not self.same_side)
        lines = [f"{start:+.0f} to start"] * bool(start)
        lines += [f"{gain:+.0f} for {self.printed.alone(term)}" for term, gain in held]
        total, needed = start + sum(gain for _, gain in held), self.points.needed
        if not self.model.binary:
            target = f"class {predicted!r} has {round(total + below)}"
        else:
            target = f"needs {needed if self.same_side else f'{needed - 1} or less'}"
        gets = ", ".join(lines) or "no points"
        return f"has a total of {total:.0f} and {target}. It gets {gets}."

    def _own_terms(self, face: Inequality, row: int) -> Inequality:
        """Return the inequality with only the terms and categories that a row has."""
        own = self.values[[row]]
        kept = np.flatnonzero(np.isin(face.places, own.indices[own.data != 0]))
        kept = kept if len(kept) else np.zeros(1, np.intp)
        terms = [face.terms[k] for k in kept]
        for k, term in enumerate(terms):
            if term.shape == "constant" and len(term.levels) > 1 and own.nnz:
                cell = _listed(self.cells.listed(row, term.column), term)
                levels = ((dict(term.fills).get(cell, cell), 1.0),)
                if own[0, face.places[kept[k]]]:
                    terms[k] = replace(term, levels=levels, default=0.0)
        return face._replace(terms=terms, coef=face.coef[kept])

    def _shortfall(
        self, face: Inequality, below: float, cells: dict[int, Cell]
    ) -> float:
        """Return how far the score is `below` 0, in the units of the printed rule."""
        if not face.solved or self.model.terms[face.places[0]].is_straight:
            return float(below / abs(face.divisor))
        if (term := face.terms[0]).is_condition:
            return float(below)
        # A solved term is its bare column, with its fills.
        return abs(term.at(cells[term.column]) - face.bound)


def _miss(
    face: Inequality, shortfall: float, wording: Wording, predicted: object
) -> str:
    binary = wording.model.binary
    if binary and not face.terms:
        return "never holds."
    if not binary:
        return f"has {_about(shortfall)} less slack than class {predicted!r}."
    if face.solved and face.terms[0].is_condition:
        return "fails."
    days = face.solved and wording.in_days(face.terms[0].column)
    return f"fails by {_about(shortfall)}{' days' * days}."


def _listed(cell: Cell, term: Term) -> Cell:
    """Return NaN as a missing cell, unless the term tells the two apart."""
    return None if cell is NAN and NAN not in term.cases else cell


def _fact(wording: Wording, column: int, cell: Cell) -> str:
    terms, fills = wording.used[column], wording.fills[column]
    value, kind = _listed(cell, terms[0]), terms[0].kind
    fact = f"{wording.names[column]} is {value_text(value, kind)}"
    if cell is None and terms[0].none_is_level:
        return f"{fact} (None, which is not filled in)" if fills else fact
    if value in fills:
        return f"{fact} (counted as {value_text(fills[value], kind)})"
    return fact


def _about(value: float) -> str:
    """Return a number to three digits, with no exponent for being large."""
    return value_text(float(f"{value:.3g}"))
