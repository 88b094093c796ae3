"""What differs between databases: names, values, functions and reading a column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._model.table import Kind, kind_of_cell, plain

# Longer lists are bracketed in groups of this size. SQLite allows an expression a
# depth of 1,000, a union 500 members and a function 127 arguments.
_CHAIN = 100
_MICROSECONDS_A_DAY = 86400e6


@dataclass(frozen=True)
class Dialect:
    """Templates, in which ``{0}`` is an operand. sqlglot quotes names and text.

    Attributes
    ----------
    name : str
        The dialect's name, here and in sqlglot.
    float_type, float_literal
        Double precision. A literal has an exponent, which most take to mean that.
    any_number : str or None
        A column of numbers or booleans as a double, if a cast does not do that.
    boolean : str
        What a column that is known to hold booleans needs before that cast.
    nan_to_null : str
        Where NaN can be stored it sorts above every number, or else compares as false.
    is_missing : str
        A test for NULL or NaN in a column of any type.
    exact_text : str
        A column of text or an enum in a form that compares case and trailing spaces.
    microseconds : str
        A date or a timestamp since 1970.
    lookup : str or None
        The item of the list {0} at the first place where the list {1} has {2}. It is
        for databases that copy the subject of a CASE into each of its branches.
    unreadable : dict
        For each kind, a test for cells that a loosely typed column should not hold.
    banned : str or None
        A pattern for names that cannot be quoted safely.
    """

    name: str
    microseconds: str
    float_type: str = "DOUBLE"
    float_literal: str = "{0}"
    any_number: str | None = None
    boolean: str = "{0}"
    nan_to_null: str = "{0}"
    is_missing: str = "{0} IS NULL"
    exact_text: str = "{0}"
    truth: str = "(1 = {0})"  # SQLite would take TRUE for a column of that name
    log: str = "LN"
    least: str = "LEAST"
    greatest: str = "GREATEST"
    lookup: str | None = None
    unreadable: Mapping[Kind, str] = field(default_factory=dict)
    banned: str | None = None
    names_have_case: bool = False

    def column(self, name: str) -> str:
        """Return a quoted name."""
        if found := re.search(self.banned or "\0", _without_nul(name)):
            raise ValueError(
                f"The column name {name!r} holds {found[0]!r}, which {self.name} does "
                "not take as text. Rename the column, and pass feature_names."
            )
        return self._identifier(name)

    def read(self, column: str, kind: Kind) -> str:
        """Return a column as exact text, or as a double in a term's own units."""
        if kind == "text":
            return self.exact_text.format(column)
        if kind == "date":
            ticks = self._cast(self.microseconds.format(column))
            return f"({ticks} / {self.double(_MICROSECONDS_A_DAY)})"
        if self.any_number:
            return self.any_number.format(column)
        return self._cast(self.boolean.format(column) if kind == "boolean" else column)

    def double(self, value: float) -> str:
        """Return a number in double precision, with all its digits."""
        text = repr(float(value) + 0.0).replace("inf", "9e999")
        return self.float_literal.format(
            text if "e" in text else f"{text.removesuffix('.0')}e0"
        )

    def label(self, value: Any) -> str:
        """Return a label or a category, in its own type."""
        if isinstance(value, str):
            return self._string(_without_nul(str(value)))
        kind = kind_of_cell(value)
        if kind == "boolean":
            return self.truth.format(int(value))
        if kind == "number":
            value = plain(value)
            return str(value) if isinstance(value, int) else self.double(value)
        raise ValueError(
            f"The value {value!r} cannot be written in SQL. Labels and categories must "
            "be text, numbers or booleans."
        )

    def category(self, value: Any) -> str:
        """Return text in the form in which `read` gives a column."""
        return self.label(value)

    def extreme(self, items: Sequence[str], largest: bool) -> str:
        """Return the least or the largest of some numbers, none of them NULL."""
        call = f"{self.greatest if largest else self.least}({{}})"
        if len(items) > _CHAIN:
            return self.extreme(
                [self.extreme(r, largest) for r in _runs(items)], largest
            )
        return call.format(",\n    ".join(items)) if len(items) > 1 else items[0]

    def first_greatest(self, scores: Sequence[str], labels: Sequence[str]) -> str:
        """Return the label of the greatest score, or in a tie of the first."""
        greatest = self.extreme(scores, largest=True)
        if self.lookup:
            return self.lookup.format(
                ", ".join(labels), ",\n    ".join(scores), greatest
            )
        cases = map("WHEN {} THEN {}".format, scores[:-1], labels)
        return "\n    ".join([f"CASE {greatest}", *cases, f"ELSE {labels[-1]} END"])

    def clip(self, x: str, low: float, high: float) -> str:
        """Return x kept between two numbers, which may be infinite."""
        if low > -float("inf"):
            x = f"{self.greatest}({x}, {self.double(low)})"
        return f"{self.least}({x}, {self.double(high)})" if high < float("inf") else x

    def name_check(self, names: Sequence[str]) -> list[str]:
        """Return the branches, if any are needed, that fail for an unknown name."""
        return []

    def _cast(self, value: str) -> str:
        return f"CAST({value} AS {self.float_type})"

    def _identifier(self, name: str) -> str:
        return str(import_sqlglot().to_identifier(name, quoted=True).sql(self.name))

    def _string(self, text: str) -> str:
        return str(import_sqlglot().Literal.string(text).sql(self.name))


@dataclass(frozen=True)
class Standard(Dialect):
    """What SQLite, DuckDB and PostgreSQL have in common. It needs no sqlglot."""

    alias: str = "v"  # no column's name starts with it

    def extreme(self, items: Sequence[str], largest: bool) -> str:
        if len(items) == 1:
            return items[0]
        rows = [f"SELECT {item} AS {self.alias}" for item in items]
        function = "MAX" if largest else "MIN"
        return f"(SELECT {function}({self.alias}) FROM {_union(rows)})"

    def clip(self, x: str, low: float, high: float) -> str:
        ends = [
            (sign, self.double(end))
            for sign, end in (("<", low), (">", high))
            if abs(end) < float("inf")
        ]
        cases = " ".join(f"WHEN {x} {sign} {end} THEN {end}" for sign, end in ends)
        return f"CASE {cases} ELSE {x} END" if cases else x

    def first_greatest(self, scores: Sequence[str], labels: Sequence[str]) -> str:
        v = self.alias
        rows = [
            f"SELECT {score} AS {v}, {place} AS {v}1, {label} AS {v}2"
            for place, (score, label) in enumerate(zip(scores, labels, strict=True))
        ]
        return f"(SELECT {v}2 FROM {_union(rows)} ORDER BY {v} DESC, {v}1 LIMIT 1)"

    def name_check(self, names: Sequence[str]) -> list[str]:
        """SQLite takes an unknown "name" for text, but refuses an unknown `name`.

        The others have no backticks, but they nest comments, and so skip this branch.
        """
        marked = [
            quoted(name, "`") for name in names if not re.search(r"/\*|\*/", name)
        ]
        never = chain([f"{name} <> {name}" for name in marked], " OR ")
        check = f"/* SQLite checks the names: /* */ WHEN {never} THEN NULL -- */"
        return [check] if marked else []

    def _identifier(self, name: str) -> str:
        return quoted(name, '"')

    def _string(self, text: str) -> str:
        return quoted(text, "'")


def chain(items: Sequence[str], operator: str, group: str = "({})") -> str:
    """Join items, in nested groups if there are many."""
    if len(items) > _CHAIN:
        groups = [group.format(operator.join(run)) for run in _runs(items)]
        return chain(groups, operator, group)
    return operator.join(items)


def _union(rows: Sequence[str]) -> str:
    union = chain(rows, "\n    UNION ALL ", "SELECT * FROM ({}) AS faces")
    return f"({union}) AS faces"


def _runs(items: Sequence[str]) -> list[Sequence[str]]:
    return [items[i : i + _CHAIN] for i in range(0, len(items), _CHAIN)]


def quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return text


def import_sqlglot() -> Any:
    try:
        from sqlglot import exp
    except ImportError as error:
        raise ImportError(
            "An SQL dialect needs sqlglot. Install the package's 'sql' extra, or run: "
            "pip install sqlglot"
        ) from error
    return exp
