"""A model's faces in SQL: each raw column's part of them, and the rows it refuses."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import inf, isnan
from sys import float_info
from typing import Any

import numpy as np

from .._core.arrays import Floats
from .._model.table import NAN, date_text, other_spelling
from .._model.term import Term, in_order
from .._model.term_model import TermModel
from ._dialect import Dialect, Standard, chain

_WHOLE = 2**53  # larger integers are told apart only as integers
_PLUS = "\n      + "


class SqlFaces:
    """Writes the sums of one model's terms, in the order in which the model adds."""

    def __init__(self, model: TermModel, names: list[str], dialect: Dialect) -> None:
        self.model, self.dialect = model, dialect
        self._places: dict[int, list[int]] = defaultdict(list)
        for k in sorted(model.used(), key=lambda k: model.terms[k].column):
            self._places[model.terms[k].column].append(k)
        self.names = [names[j] for j in self._places]
        _check_names(self.names, names, dialect)
        guards = defaultdict(list)
        for guard in model.guards:
            guards[guard.column].append(guard)
        self._columns = {
            j: _SqlColumn(names[j], [model.terms[k] for k in ks], guards[j], dialect)
            for j, ks in self._places.items()
        }
        for j, places in self._places.items():
            _check_categories(model, places, names[j], dialect)

    def total(self, face: int) -> str:
        """Return a face's score without its intercept."""
        coef = self.model.coef[face]
        parts = [
            self._columns[j].part(coef[places])
            for j, places in self._places.items()
            if coef[places].any()
        ]
        return chain(parts or [self.dialect.double(0)], _PLUS)

    def depth(self, faces: slice) -> str:
        """Return the least score among some faces."""
        scores = [
            f"({self.total(face)} + {self.dialect.double(self.model.intercept[face])})"
            for face in range(faces.start, faces.stop)
        ]
        return self.dialect.extreme(scores, largest=False)

    def refusals(self) -> list[str]:
        """Return the conditions under which the model raises an error for a row."""
        found = (
            test for column in self._columns.values() for test in column.refusals()
        )
        return list(dict.fromkeys(found))


class _SqlColumn:
    """One raw column, and the terms that it is in. NULL is the cell None."""

    def __init__(
        self, name: str, terms: list[Term], guards: list[Term], dialect: Dialect
    ) -> None:
        self.terms, self.guards, self.dialect = terms, guards, dialect
        self.kind, self.raw = terms[0].kind, dialect.column(name)
        self.stored = self.cell = dialect.read(self.raw, self.kind)
        if self.kind in ("number", "boolean"):
            self.cell = dialect.nan_to_null.format(self.stored)
        self._largest = dialect.double(float_info.max)
        # A step that only looks for missing cells does not show what the others are.
        only_missing = all(term.only_missing for term in (*terms, *guards))
        self.any_kind = only_missing and self.kind == "number"
        listed = in_order({cell for term in terms for cell in term.cases} - {NAN})
        self.levels = {cell for term in (*terms, *guards) for cell in term.cases}
        self.listed = {cell: place for place, cell in enumerate(listed)}

    def part(self, coef: Floats) -> str:
        """Return the weighted sum of the terms, for a row that is not refused."""
        pairs = [(c, term) for c, term in zip(coef, self.terms, strict=True) if c]
        totals = sum(c * self._at_listed(term) for c, term in pairs)
        usual = None
        if all(term.shape == "constant" for _, term in pairs):
            usual = sum(c * term.default for c, term in pairs)
            rest = self.dialect.double(0 if isnan(usual) else usual)
        else:
            products = [
                self._product(c, t) for c, t in pairs if _varies(t) or t.default
            ]
            rest = chain(products, " + ")
            rest = f"({rest})" if len(products) > 1 else rest
        groups = defaultdict(list)
        for cell, total in zip(self.listed, np.asarray(totals).tolist(), strict=True):
            if not (isnan(total) or total == usual):
                groups[total].append(cell)
        cases = [
            f"WHEN {self._among(cells)} THEN {self.dialect.double(total)}"
            for total, cells in groups.items()
        ]
        return f"CASE {' '.join(cases)} ELSE {rest} END" if cases else rest

    def _at_listed(self, term: Term) -> Floats:
        """Return a term's value for each cell that any of the terms lists."""
        values = np.full(len(self.listed), term.default, np.float64)
        if _varies(term):
            values = term.curve(np.array(list(self.listed), np.float64))
        for cell in term.cases.keys() - {NAN}:
            values[self.listed[cell]] = term.cases[cell]
        return values

    def _product(self, factor: float, term: Term) -> str:
        """Return a term times a factor, for a cell that is not listed."""
        double, x = self.dialect.double, self.stored
        if term.shape == "constant":
            return double(factor * term.default)
        if term.shape == "interval":
            above, below = (">", "<=") if term.closed == "right" else (">=", "<")
            ends = (above, term.low), (below, term.high)
            tests = [
                f"{x} {sign} {double(end)}" for sign, end in ends if abs(end) < inf
            ]
            test = " AND ".join(tests or ["1 = 1"])
            return f"CASE WHEN {test} THEN {double(factor)} ELSE {double(0)} END"
        x = self.dialect.clip(x, term.low, term.high)
        if term.shape == "log1p":
            x = f"{self.dialect.log}(1 + {x})"
        return f"{double(factor)} * {x}"

    def refusals(self) -> Iterator[str]:
        """Yield tests that are true for a cell where some term is NaN."""
        if (test := self.dialect.unreadable.get(self.kind)) and not self.any_kind:
            yield test.format(self.raw)
        for term in (*self.terms, *self.guards):
            if term.is_plain and self.kind == "number":  # most terms, so keep it short
                yield f"{self.raw} IS NULL OR NOT ABS({self.stored}) <= {self._largest}"
                continue
            cases = {cell: x for cell, x in term.cases.items() if cell is not NAN}
            if refused := [cell for cell, x in cases.items() if isnan(x)]:
                yield self._among(in_order(refused))
            for test in self._unlisted_refusals(term):
                listed = in_order(cases.keys() - {None})
                yield f"({test} AND NOT {self._among(listed)})" if listed else test

    def _unlisted_refusals(self, term: Term) -> Iterator[str]:
        if not _varies(term):
            if isnan(term.default):
                yield f"{self.cell} IS NOT NULL"
        elif self.kind != "boolean":
            yield f"ABS({self.cell}) > {self._largest}"
        if term.shape == "log1p" and term.low <= -1:
            yield f"{self.cell} <= -1"

    def _among(self, cells: Sequence[Any]) -> str:
        """Return a test that is true for these cells, and else false or NULL."""
        values, subject = [cell for cell in cells if cell is not None], self.cell
        if self.kind == "text":
            more = (
                x for x in map(other_spelling, values) if x and x not in self.levels
            )
            listed = map(self.dialect.category, [*values, *more])
        elif any(isinstance(x, int) and abs(x) >= _WHOLE for x in values):
            subject, listed = self.raw, map(self.dialect.label, values)
        else:
            listed = map(self.dialect.double, values)
        tests = [f"{subject} IN ({', '.join(listed)})"] if values else []
        if len(values) < len(cells):
            tests.append(self._is_missing())
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"

    def _is_missing(self) -> str:
        if self.any_kind:
            return self.dialect.is_missing.format(self.raw)
        return f"{self.raw if self.kind in ('text', 'date') else self.cell} IS NULL"


def _varies(term: Term) -> bool:
    return term.shape != "constant"


def _check_names(used: list[str], names: list[str], dialect: Dialect) -> None:
    fold = str if dialect.names_have_case else str.lower
    counts = Counter(map(fold, names))
    for name in used:
        if counts[fold(name)] > 1:
            case = "" if names.count(name) > 1 else f", as {dialect.name} ignores case"
            raise ValueError(f"feature_names has {name!r} more than once{case}.")


def _check_categories(
    model: TermModel, places: list[int], name: str, dialect: Dialect
) -> None:
    """Refuse an encoder's categories that SQL cannot tell apart, or name."""
    for term in (model.terms[k] for k in places if model.origins[k].step):
        cells = dict(term.levels)
        if NAN in cells:
            raise ValueError(
                f"The column {name!r} has both None and NaN as categories, but SQL has "
                "only NULL. Fit with one missing value."
            )
        days = [cell for cell in cells if cell is not None and term.kind == "date"]
        if days and isinstance(dialect, Standard):
            raise ValueError(
                f"The category {date_text(days[0])} of the column {name!r} cannot be "
                "written in SQL without a dialect."
            )
