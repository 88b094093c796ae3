"""Terms and inequalities in the table's own words."""

import json
from collections.abc import Iterable
from typing import Any

from .._model.model import NEVER, Model
from .._model.table import NAN
from .._model.term import Term
from ._rounding import Rules


class Wording:
    """Writes the inequalities of one model."""

    def __init__(self, model: Model, rules: Rules, names: list[str]) -> None:
        self.rules, self.names = rules, list(map(name_text, names))
        self.binary = model.binary
        # A margin keeps rows off the faces, unless a wrapper has moved them.
        self.closed = model.closed and (model.level is not None or not model.has_margin)
        self.used: dict[int, list[Term]] = {}
        for k in sorted({k for each in rules.inequalities for k in each.terms}):
            self.used.setdefault(rules.terms[k].column, []).append(rules.terms[k])
        # Fills that hold for all terms of a column are said once, below the rules.
        self.fills = {source: _shared(terms) for source, terms in self.used.items()}

    def words(self, face: int) -> list[str]:
        """Return the signed terms of a face, and then its bound."""
        terms, coef, bound, divisor = self.rules.inequalities[face]
        if not len(terms) and (self.binary or bound >= -NEVER):
            slack = -bound * divisor
            return ["always" if slack > 0 or (self.closed and slack == 0) else "never"]
        if not len(terms):
            return [f"{number_text(-bound * divisor)} > 0"]
        words = []
        for term, value in zip(terms, coef, strict=True):
            factor = "" if abs(value) == 1 else f"{number_text(abs(value))} * "
            sign = "+" if value > 0 else "-"
            words.append(f"{sign} {factor}{self._term(self.rules.terms[term])}")
        relation = (">" if divisor > 0 else "<") + "=" * self.closed
        first = words[0].removeprefix("+ ")
        return [first, *words[1:], f"{relation} {number_text(bound)}"]

    def notes(self) -> list[tuple[str, list[str]]]:
        """Return what a reader must know to apply the rules: titles, and words."""
        by_cell: dict[Any, list[str]] = {}
        for source, fills in sorted(self.fills.items()):
            for cell, fill in fills.items():
                entry = f"{self.names[source]} as {value_text(fill)},"
                by_cell.setdefault(cell, []).append(entry)
        notes = [
            (f"If {value_text(cell)}, count", [*entries[:-1], f"{entries[-1][:-1]}."])
            for cell, entries in by_cell.items()
        ]
        if any(t.is_condition for terms in self.used.values() for t in terms):
            notes.insert(0, ("A condition in brackets", ["is 1 if it holds, else 0."]))
        return notes

    def _term(self, term: Term) -> str:
        subject = self.names[term.column]
        if term.fills and not self.fills[term.column]:
            cases = [f"or {value_text(b)} if {value_text(a)}" for a, b in term.fills]
            subject = f"({', '.join([subject, *cases])})"
        if term.is_straight and not term.levels:
            return subject
        if term.shape != "constant" or term.kind == "date":
            raise ValueError(f"The term {term} cannot be written as text.")
        cells = _cells(term)
        values = ", ".join(map(value_text, cells))
        verb = "is not" if term.default else "is"
        if len(cells) == 1:
            return f"({subject} {verb} {values})"
        return f"({subject} {verb} in [{values}])"


def _cells(term: Term) -> list[Any]:
    return [cell for cell, value in term.levels if value != term.default]


def _shared(terms: list[Term]) -> dict[Any, Any]:
    """Return the fills that all terms agree on, bar those that flag what is filled."""
    filled = frozenset(cell for term in terms for cell, _ in term.fills)
    kinds = {
        term.fills
        for term in terms
        if term.fills or {*_cells(term)} != filled or term.is_straight
    }
    return dict(kinds.pop()) if len(kinds) == 1 else {}


def name_text(name: str) -> str:
    """Return a column's name, quoted if it would break the line."""
    return name if name.isprintable() else value_text(name)


def value_text(value: Any) -> str:
    """Return a cell as it is written in a rule."""
    if value is None or value is NAN:
        return "missing" if value is None else "NaN"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return number_text(value) if isinstance(value, float) else str(value)


def number_text(value: float) -> str:
    """Return the shortest text that reads back as `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")  # adding 0.0 clears -0.0


def column_names(model: Model, given: Iterable[str] | None) -> list[str]:
    """Return the names given, or else those seen in `fit`, or else x0, x1, ..."""
    size = model.n_features
    if given is None:
        return model.names or [f"x{column}" for column in range(size)]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"feature_names must be a sequence of names. Got {given!r}.")
    names = [str(name) for name in given]
    if len(names) != size:
        raise ValueError(
            f"feature_names has {len(names)} names, but the model has {size} features."
        )
    return names
