"""Terms and inequalities in the table's own words."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import inf, isnan

import numpy as np

from ..._model.model import NEVER
from ..._model.term import Term, in_order
from ..._model.term_model import TermModel
from ..._table import NAN, Cell, Kind, RawColumn, date_text, fold_text
from .bounds import Inequality

_BARE_NAME = re.compile(r"[^\W\d]\w*([ .]\w+)*")
_KEYWORDS = {"is", "not", "and", "or", "if", "as", "to", "always", "never", "missing"}


class Wording:
    """Writes some inequalities, and the notes that they need."""

    def __init__(
        self, model: TermModel, faces: Sequence[Inequality], names: list[str]
    ) -> None:
        self.model = model
        self.faces = faces = [
            face._replace(terms=[term.as_written() for term in face.terms])
            for face in faces
        ]
        # A face needs no number where it is the only one of its class.
        self.numbers_faces = len(faces) > len(model.polyhedra())
        self.names = list(map(name_text, names))
        self.used: dict[int, list[Term]] = {}
        for term in dict.fromkeys(term for face in faces for term in face.terms):
            self.used.setdefault(term.column, []).append(term)
        # Fills that hold for all terms of a column are said once, below the rules.
        self.fills = {column: _shared(terms) for column, terms in self.used.items()}

    def title(self, face: int) -> str:
        """Return what a face is called."""
        if self.model.binary:
            return f"face {face}" if self.numbers_faces else "the rule"
        owner = f"class {self.model.classes.tolist()[self.model.owners[face]]!r}"
        return f"face {face}, for {owner}" if self.numbers_faces else owner

    def rule(self, face: Inequality) -> str:
        """Return an inequality on one line."""
        return " ".join(word for words in self.words(face) for word in words)

    def words(self, face: Inequality) -> list[list[str]]:
        """Return the signed terms of each column of a face, and then its bound."""
        relation = (">" if face.divisor > 0 else "<") + "=" * bool(face.closed)
        if not face.terms:
            return [[self._without_terms(face)]]
        if face.solved and (term := face.terms[0]).is_condition:
            return [[self.condition(term, negated=face.divisor < 0)]]
        if face.solved:
            bound = value_text(face.bound, "date" if term.kind == "date" else "number")
            return [[self._subject(term)], [f"{relation} {bound}"]]
        pairs = zip(face.terms, face.coef, strict=True)
        columns = [
            [self._product(*pair) for pair in group]
            for _, group in groupby(pairs, lambda pair: pair[0].column)
        ]
        columns[0][0] = columns[0][0].removeprefix("+ ")
        return [*columns, [f"{relation} {number_text(face.bound)}"]]

    def term(self, term: Term) -> str:
        """Return a term as it stands in a sum."""
        if term.is_condition:
            return f"({self.condition(term)})"
        text = self._subject(term)
        if term.low > -inf:
            text = f"max({text}, {value_text(term.low, term.kind)})"
        if term.high < inf:
            text = f"min({text}, {value_text(term.high, term.kind)})"
        if term.shape == "log1p":
            text = f"log(1 + {text})"
        if term.kind == "date":
            text = f"(days from {date_text(term.epoch)} to {text})"
        levels = [(a, b - term.epoch) for a, b in term.levels if not isnan(b)]
        return _with_cases(text, levels, term.kind, "number")

    def alone(self, term: Term) -> str:
        """Return a term as it stands by itself, in a table."""
        term = term.as_written()
        return self.condition(term) if term.is_condition else self.term(term)

    def condition(self, term: Term, negated: bool = False) -> str:
        """Return the words for a term of ones and zeros being 1, or being 0."""
        subject = self._subject(term)
        if term.shape == "constant":
            return _among(subject, _named(term), term.kind, term.default != negated)
        text, raw = _comparison(subject, term, negated), self.names[term.column]
        met, unmet = _exceptions(term, negated)
        if unmet:
            text += f" and {_among(raw, unmet, term.kind, True)}"
        return f"{text} or {_among(raw, met, term.kind, False)}" if met else text

    def notes(self, brackets: bool = True) -> list[list[str]]:
        """Return the sentences that a reader needs to apply the rules, in pieces."""
        notes, terms = [], [term for face in self.faces for term in face.terms]
        summed = [term for face in self.faces if not face.solved for term in face.terms]
        if brackets and any(term.is_condition for term in summed):
            notes.append(["A condition in brackets is 1 if it holds, else 0."])
        by_cell: dict[str, list[str]] = {}
        for column, fills in sorted(self.fills.items()):
            kind = self.used[column][0].kind
            for cell, fill in fills.items():
                entry = f"{self.names[column]} as {value_text(fill, kind)}"
                by_cell.setdefault(value_text(cell, kind), []).append(entry)
        notes += [[f"If {cell}, count", *_listed(x)] for cell, x in by_cell.items()]
        if any(map(_compares_missing, terms)):
            notes.append(["A comparison with a missing value does not hold."])
        if apart := sorted(
            {self.names[t.column] for t in terms if _sets_none_apart(t)}
        ):
            start = "None or a null is not missing, but a category of its own, in"
            notes.append([start, *_listed(apart)])
        return notes + self._reading_notes()

    def in_days(self, column: int) -> bool:
        """Return whether a change in a column is counted in days."""
        raw = self.model.raw(column)
        return self.used[column][0].kind == "date" or raw.held_as == "duration"

    def _reading_notes(self) -> list[list[str]]:
        """Return what the model makes of a cell before any term sees it."""
        columns: dict[str, list[str]] = defaultdict(list)
        for j in sorted(self.used.keys() & self.model.schema.keys()):
            for start in _readings(self.model.schema[j]):
                columns[start].append(self.names[j])
        return [
            [start, "in the column" + "s" * (len(names) > 1), *_listed(names)]
            for start, names in columns.items()
        ]

    def _without_terms(self, face: Inequality) -> str:
        slack = -face.bound * face.divisor
        word = "always" if slack > 0 or (face.closed and slack == 0) else "never"
        if self.model.binary or slack <= NEVER:
            return word
        # Its class still wins where all the others have less slack.
        return f"{word} (its slack is {number_text(slack)})"

    def _product(self, term: Term, coef: float) -> str:
        factor = "" if abs(coef) == 1 else f"{number_text(abs(coef))} * "
        return f"{'+' if coef > 0 else '-'} {factor}{self.term(term)}"

    def _subject(self, term: Term) -> str:
        fills = () if self.fills.get(term.column) else term.fills
        return _with_cases(self.names[term.column], fills, term.kind, term.kind)


def _readings(raw: RawColumn) -> Iterator[str]:
    """Yield the start of each sentence about a column, which ends in its name."""
    for code in raw.found_codes:
        yield f"The fit took {value_text(code)} for a code, not a measurement,"
    for text in raw.missing_text:
        yield f"{value_text(text)} is a missing value"
    if raw.held_as == "duration":
        yield "Durations are counted in days"
    if raw.lenient and raw.kind == "text":
        alike = len({fold_text(str(x)) for x in raw.levels}) < len(raw.levels)
        exception = ", except between categories that differ in nothing else," * alike
        yield f"Letter case and outer spaces do not matter{exception}"


def _named(term: Term) -> list[Cell]:
    return [x for x, value in term.levels if value != term.default and not isnan(value)]


def _shared(terms: list[Term]) -> dict[Cell, Cell]:
    """Return the fills of a column, if no term would be misread after them.

    A condition that names a cell, as ``x is missing`` does, is about the cell itself.
    """
    kinds = {term.fills for term in terms if term.fills}
    fills = dict(kinds.pop()) if len(kinds) == 1 else {}
    agree = (
        (term.shape == "constant" and cell in _named(term))
        or term.at(cell) == term.at(fill)
        for term in terms
        if not term.fills
        for cell, fill in fills.items()
    )
    return fills if all(agree) else {}


def _comparison(subject: str, term: Term, negated: bool) -> str:
    low, high = (value_text(x, term.kind) for x in (term.low, term.high))
    right = term.closed == "right"
    above, below = (">", "<=") if right else (">=", "<")
    if term.high == inf:
        return f"{subject} {below if negated else above} {low}"
    if term.low == -inf:
        return f"{subject} {above if negated else below} {high}"
    if negated:
        return f"({subject} {below} {low} or {subject} {above} {high})"
    return f"{low} {'<' if right else '<='} {subject} {below} {high}"


def _exceptions(term: Term, negated: bool) -> tuple[list[Cell], list[Cell]]:
    """Return the listed cells that meet an interval against its words, and fail it."""
    met: list[Cell] = []
    unmet: list[Cell] = []
    for cell, value in term.levels:
        is_number = cell is not None and cell is not NAN
        said = is_number and term.curve(np.array([cell], np.float64))[0] != negated
        if not isnan(value) and (value != negated) != said:
            (unmet if said else met).append(cell)
    return met, unmet


def _compares_missing(term: Term) -> bool:
    return term.shape == "interval" and not isnan(dict(term.levels).get(None, NAN))


def _sets_none_apart(term: Term) -> bool:
    return term.none_is_level and term.cases[None] != term.default


def _among(subject: str, cells: list[Cell], kind: Kind, negated: bool) -> str:
    values = ", ".join(value_text(cell, kind) for cell in in_order(cells))
    verb = "is not" if negated else "is"
    return f"{subject} {verb} {values if len(cells) == 1 else f'in [{values}]'}"


def _with_cases(
    text: str, cases: Iterable[tuple[Cell, Cell]], cell_kind: Kind, kind: Kind
) -> str:
    words = [
        f"or {value_text(b, kind)} if {value_text(a, cell_kind)}" for a, b in cases
    ]
    return f"({', '.join([text, *words])})" if words else text


def _listed(entries: list[str]) -> list[str]:
    return [*(f"{entry}," for entry in entries[:-1]), f"{entries[-1]}."]


def name_text(name: str) -> str:
    """Return a column's name, quoted if it could be read as anything else."""
    bare = _BARE_NAME.fullmatch(name) and not _KEYWORDS & set(name.split())
    return name if bare else value_text(name)


def class_text(label: object) -> str:
    """Return a label as it stands in a sentence, where a bare number would mislead."""
    return repr(label) if isinstance(label, str) else f"class {label!r}"


def value_text(value: Cell, kind: Kind = "number") -> str:
    """Return a cell as it is written in a rule."""
    if value is None or value is NAN:
        return "missing" if value is None else "NaN"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    if kind == "date" and abs(value) < inf:
        return date_text(value)
    if kind == "boolean" and value in (0, 1):
        return str(bool(value))
    return number_text(value) if isinstance(value, float) else str(value)


def number_text(value: float) -> str:
    """Return the shortest text that reads back as `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")  # adding 0.0 clears -0.0
