"""How each database spells names and values, and reads a column as the model does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._model.table import Kind, kind_of_cell, plain

# Longer lists are bracketed in groups of this size. SQLite allows an expression a
# depth of 1,000, a union 500 members and a function 127 arguments.
_CHAIN = 100
_MICROSECONDS_A_DAY = 86400e6

# SQLite keeps dates as text, and its own functions round them to milliseconds.
_SQLITE_MICROSECONDS = (
    "STRFTIME('%s', SUBSTR({0}, 1, 19) || LTRIM(SUBSTR({0}, 20), '.0123456789'))"
    " * 1000000 + ROUND(CAST('0' || SUBSTR({0}, 20) AS REAL) * 1000000)"
)
_SQLITE_NO_DATE = (
    "{0} NOT GLOB '????-??-??*' OR STRFTIME('%s', {0}) IS NULL <> ({0} IS NULL)"
)
# PostgreSQL has no cast that takes both booleans and numbers, except that to text.
_POSTGRES_NUMBER = (
    "CASE {0}::text WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE CASE"
    " pg_typeof({0})::text WHEN 'real' THEN {0}::text::real ELSE {0}::text::float8"
    " END END"
)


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
    nan_to_null : str
        Where NaN can be stored it sorts above every number, or else compares as false.
    is_missing : str
        A test for NULL or NaN in a column of any type.
    exact_text : str
        A column of text or an enum in a form that compares case and trailing spaces.
    microseconds : str
        A date or a timestamp since 1970.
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
    nan_to_null: str = "{0}"
    is_missing: str = "{0} IS NULL"
    exact_text: str = "{0}"
    truth: str = "(1 = {0})"  # SQLite would take TRUE for a column of that name
    log: str = "LN"
    least: str = "LEAST"
    greatest: str = "GREATEST"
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
        return self._cast(column)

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
        return str(_sqlglot().to_identifier(name, quoted=True).sql(self.name))

    def _string(self, text: str) -> str:
        return str(_sqlglot().Literal.string(text).sql(self.name))


@dataclass(frozen=True)
class Standard(Dialect):
    """What SQLite, DuckDB and PostgreSQL have in common. It needs no sqlglot."""

    alias: str = "v"  # no column may have this name

    def extreme(self, items: Sequence[str], largest: bool) -> str:
        if len(items) == 1:
            return items[0]
        rows = [f"SELECT {item} AS {self.alias}" for item in items]
        union = chain(rows, "\n    UNION ALL ", "SELECT * FROM ({}) AS faces")
        function = "MAX" if largest else "MIN"
        return f"(SELECT {function}({self.alias}) FROM ({union}) AS faces)"

    def clip(self, x: str, low: float, high: float) -> str:
        ends = [
            (sign, self.double(end))
            for sign, end in (("<", low), (">", high))
            if abs(end) < float("inf")
        ]
        cases = " ".join(f"WHEN {x} {sign} {end} THEN {end}" for sign, end in ends)
        return f"CASE {cases} ELSE {x} END" if cases else x

    def name_check(self, names: Sequence[str]) -> list[str]:
        """SQLite takes an unknown "name" for text, but refuses an unknown `name`.

        The others have no backticks, but they nest comments, and so skip this branch.
        """
        marked = [
            _quoted(name, "`") for name in names if not re.search(r"/\*|\*/", name)
        ]
        never = chain([f"{name} <> {name}" for name in marked], " OR ")
        check = f"/* SQLite checks the names: /* */ WHEN {never} THEN NULL -- */"
        return [check] if marked else []

    def _identifier(self, name: str) -> str:
        return _quoted(name, '"')

    def _string(self, text: str) -> str:
        return _quoted(text, "'")


class _SQLite(Dialect):
    def _identifier(self, name: str) -> str:
        return _quoted(name, "`")  # an unknown name in double quotes would pass as text


class _MySQL(Dialect):
    def _string(self, text: str) -> str:
        if text.isascii() and "\\" not in text:
            return _quoted(text, "'")
        # This means the same in every sql_mode and character set of a connection.
        return f"CONVERT(X'{text.encode().hex()}' USING utf8mb4)"


class _Spark(Dialect):
    def _string(self, text: str) -> str:
        # Spark substitutes variables before it parses, even inside quotes.
        return super()._string(text).replace("${", r"$\u007B")


class _TSQL(Dialect):
    def category(self, value: Any) -> str:
        return self.exact_text.format(self.label(value))

    def _string(self, text: str) -> str:
        if "\\" in text:  # before a line break it would be dropped
            return f"CAST(0x{text.encode('utf-16-le').hex()} AS NVARCHAR(MAX))"
        return "N" + super()._string(text)


def _null_or(is_nan: str) -> str:
    return f"({{0}} IS NULL OR {is_nan})"


_NAMED = [
    _SQLite(
        "sqlite",
        _SQLITE_MICROSECONDS,
        float_type="REAL",
        exact_text="CAST({0} AS TEXT) COLLATE BINARY",
        least="MIN",
        greatest="MAX",
        unreadable={
            "number": "{0} <> CAST({0} AS NUMERIC)",
            "boolean": "{0} <> CAST({0} AS NUMERIC)",
            "date": _SQLITE_NO_DATE,
        },
    ),
    Dialect(
        "duckdb",
        "EPOCH_US({0})",
        nan_to_null="NULLIF({0}, 'NaN')",
        is_missing=_null_or("CAST({0} AS TEXT) IN ('nan', '-nan')"),
        exact_text="CAST({0} AS TEXT) COLLATE C",
    ),
    Dialect(
        "postgres",
        "EXTRACT(EPOCH FROM {0}) * 1000000",
        float_type="float8",
        float_literal="{0}::float8",
        any_number=_POSTGRES_NUMBER,
        nan_to_null="NULLIF({0}, 'NaN')",
        is_missing=_null_or("{0}::text = 'NaN'"),
        exact_text='{0}::text COLLATE "C"',
        names_have_case=True,
    ),
    _MySQL(
        "mysql",
        "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0})",
        exact_text="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
    ),
    _Spark(
        "spark",
        "TIMESTAMPDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ),"
        " CAST({0} AS TIMESTAMP_NTZ))",
        nan_to_null="NANVL({0}, NULL)",
        is_missing=_null_or("CAST({0} AS STRING) = 'NaN'"),
        exact_text="CAST({0} AS STRING)",
        banned=r"\$\{",
    ),
    Dialect(
        "bigquery",
        "UNIX_MICROS(CAST({0} AS TIMESTAMP))",
        float_type="FLOAT64",
        any_number="CASE CAST({0} AS STRING) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0"
        " ELSE CAST(CAST({0} AS STRING) AS FLOAT64) END",
        nan_to_null="IF(IS_NAN({0}), NULL, {0})",
        is_missing=_null_or("{0} <> {0}"),
        banned=r"[\\`.]",
    ),
    Dialect(
        "snowflake",
        "DATE_PART(EPOCH_MICROSECOND, {0})",
        float_literal="{0}::DOUBLE",
        is_missing=_null_or("{0}::VARCHAR = 'NaN'"),
        any_number="CAST(TO_VARIANT({0}) AS DOUBLE)",
        nan_to_null="NULLIF({0}, 'NaN')",
        names_have_case=True,
    ),
    _TSQL(
        "tsql",
        "DATEDIFF_BIG(MICROSECOND, '1970-01-01', {0})",
        float_type="FLOAT",
        exact_text="CAST(CAST({0} AS NVARCHAR(MAX)) AS VARBINARY(MAX))",
        truth="CAST({0} AS BIT)",
        log="LOG",
    ),
]
DIALECTS = {dialect.name: dialect for dialect in _NAMED}


def take_dialect(name: Any, columns: Sequence[str]) -> Dialect:
    """Return the dialect of this name, for a table with these columns."""
    if name is None:
        alias, taken = "v", {column.casefold() for column in columns}
        while alias in taken:
            alias += "v"
        return Standard(
            "standard SQL",
            _SQLITE_MICROSECONDS,
            float_type="DOUBLE PRECISION",
            nan_to_null="CASE WHEN {0} <= 0 OR -{0} < 0 THEN {0} END",
            is_missing=_null_or("CAST({0} AS CHAR(9)) IN ('NaN', 'nan', '-nan')"),
            unreadable={"date": _SQLITE_NO_DATE},
            alias=alias,
        )
    if not (isinstance(name, str) and name in DIALECTS):
        raise ValueError(
            f"dialect must be None or one of {list(DIALECTS)}. Got {name!r}."
        )
    _sqlglot()
    return DIALECTS[name]


def chain(items: Sequence[str], operator: str, group: str = "({})") -> str:
    """Join items, in nested groups if there are many."""
    if len(items) > _CHAIN:
        groups = [group.format(operator.join(run)) for run in _runs(items)]
        return chain(groups, operator, group)
    return operator.join(items)


def _runs(items: Sequence[str]) -> list[Sequence[str]]:
    return [items[i : i + _CHAIN] for i in range(0, len(items), _CHAIN)]


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return text


def _sqlglot() -> Any:
    try:
        from sqlglot import exp
    except ImportError as error:
        raise ImportError(
            "An SQL dialect needs sqlglot. Install the package's 'sql' extra, or run: "
            "pip install sqlglot"
        ) from error
    return exp
