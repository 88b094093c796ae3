"""One raw column in SQL, read as `predict` reads it. Each kind has a reader."""

from collections.abc import Iterable, Iterator, Sequence

from ..._model.term import Term
from ..._table import EXACT_INTEGERS, MICROSECONDS_A_DAY, Cell, RawColumn
from ..._unwrap import PLAIN, Spellings
from .dialect import Dialect


class SqlCells:
    """A column of any type, of which the model only asks whether a cell is missing.

    Attributes
    ----------
    column : str
        The cell as the table holds it, but NULL for a word that means a missing one.
    stored : str
        The cell in the form that terms take. It may be NaN.
    cell : str
        The same, but NULL wherever it is missing.
    """

    def __init__(self, column: str, raw: RawColumn, dialect: Dialect) -> None:
        if raw.held_as == "text":  # any cell without a digit is missing, such as "?"
            has_digit = dialect.has_character.format(dialect.text.format(column), "0-9")
            column = f"CASE WHEN {has_digit} THEN {column} END"
        self.column = self.stored = self.cell = column
        self.raw, self.dialect = raw, dialect

    def is_missing(self) -> str:
        """Return a test for a missing cell."""
        return self.dialect.is_missing.format(self.column)

    def is_in(self, values: Sequence[Cell]) -> str:
        """Return a test that is true for these cells, and else false or NULL."""
        return _is_in(self.cell, map(self.dialect.double, values))

    def unreadable(self) -> Iterator[str]:
        """Yield tests for the cells that SQL would not read as `predict` does."""
        yield from ()


class SqlNumbers(SqlCells):
    """Numbers or booleans, as doubles."""

    def __init__(self, column: str, raw: RawColumn, dialect: Dialect) -> None:
        super().__init__(column, raw, dialect)
        self.stored = dialect.number.format(self.column)
        self.cell = dialect.nan_to_null.format(self.stored)

    def is_missing(self) -> str:
        return f"{self.cell} IS NULL"

    def is_in(self, values: Sequence[Cell]) -> str:
        if any(isinstance(x, int) and abs(x) >= EXACT_INTEGERS for x in values):
            return _is_in(self.column, map(self.dialect.label, values))
        return super().is_in(values)

    def unreadable(self) -> Iterator[str]:
        if self.dialect.not_a_number:
            yield self.dialect.not_a_number.format(self.column)


class SqlDates(SqlCells):
    """Dates or timestamps, as days since 1970."""

    def __init__(self, column: str, raw: RawColumn, dialect: Dialect) -> None:
        super().__init__(column, raw, dialect)
        moment = self.column
        if raw.held_as == "text":
            moment = dialect.text_to_date.format(moment)
        ticks = (raw.zoned and dialect.zoned_microseconds) or dialect.microseconds
        day = dialect.double(MICROSECONDS_A_DAY)
        self.stored = self.cell = f"({ticks.format(moment)} / {day})"

    def is_missing(self) -> str:
        return f"{self.column} IS NULL"

    def unreadable(self) -> Iterator[str]:
        yield f"({self.column} IS NOT NULL AND {self.cell} IS NULL)"
        if self.dialect.not_a_date:
            yield self.dialect.not_a_date.format(self.column)


class SqlText(SqlCells):
    """Categories. A card also knows them in another case, or with spaces around."""

    def __init__(self, column: str, raw: RawColumn, dialect: Dialect) -> None:
        super().__init__(column, raw, dialect)
        self.stored = self.cell = dialect.text.format(column)
        self._spellings = Spellings(raw)
        # The model may have been fitted on a CHAR(n) with or without its padding.
        padded = sorted(x for x in self._spellings.known if x.endswith(" "))
        if padded and dialect.padded_text:
            whole = dialect.padded_text.format(column)
            is_padded = self._equals(whole, padded)
            self.cell = f"CASE WHEN {is_padded} THEN {whole} ELSE {self.stored} END"

    def is_missing(self) -> str:
        return f"{self.column} IS NULL"

    def is_in(self, values: Sequence[Cell]) -> str:
        forms = self.cell, f"LOWER(TRIM({self.stored}))"
        pairs = zip(forms, self._spellings.of(values), strict=True)
        return any_of([self._equals(form, texts) for form, texts in pairs if texts])

    def unreadable(self) -> Iterator[str]:
        if self.raw.lenient:
            test = self.dialect.has_character.format(self.stored, f"^{PLAIN}")
            if known := self._spellings.others:
                test = f"({test} AND NOT {self._equals(self.cell, known)})"
            yield test

    def _equals(self, text: str, values: Sequence[str]) -> str:
        exact = self.dialect.exact.format(text)
        return _is_in(exact, map(self.dialect.category, values))


def reader_of(raw: RawColumn, terms: Sequence[Term]) -> type[SqlCells]:
    """Return the reader for a column that these terms are about."""
    # A step that only looks for missing cells does not show what the others are.
    if raw.kind == "number" and not raw.lenient and all(t.only_missing for t in terms):
        return SqlCells
    return {"date": SqlDates, "text": SqlText}.get(raw.kind, SqlNumbers)


def any_of(tests: Sequence[str]) -> str:
    """Return one test that holds if any of these does."""
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _is_in(subject: str, literals: Iterable[str]) -> str:
    return f"{subject} IN ({', '.join(literals)})"
