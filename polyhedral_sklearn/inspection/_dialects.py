"""The databases that SQL is written for."""

from collections.abc import Sequence
from typing import Any

from ._dialect import Dialect, Standard, import_sqlglot, quoted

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


class _SQLite(Dialect):
    def _identifier(self, name: str) -> str:
        return quoted(name, "`")  # an unknown name in double quotes would pass as text


class _MySQL(Dialect):
    def _string(self, text: str) -> str:
        if text.isascii() and "\\" not in text:
            return quoted(text, "'")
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
        is_missing=_null_or(
            "TYPEOF({0}) IN ('DOUBLE', 'FLOAT') AND {0}::TEXT LIKE '%nan'"
        ),
        exact_text="CAST({0} AS TEXT) COLLATE C",
        lookup="[{0}][LIST_POSITION([{1}], {2})]",
    ),
    Dialect(
        "postgres",
        "EXTRACT(EPOCH FROM {0}) * 1000000",
        float_type="float8",
        float_literal="{0}::float8",
        any_number=_POSTGRES_NUMBER,
        nan_to_null="NULLIF({0}, 'NaN')",
        is_missing=_null_or(
            "{0}::text = 'NaN'"
            " AND pg_typeof({0})::text IN ('real', 'double precision', 'numeric')"
        ),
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
        is_missing=_null_or(
            "TYPEOF({0}) IN ('double', 'float') AND STRING({0}) = 'NaN'"
        ),
        exact_text="CAST({0} AS STRING)",
        lookup="ELEMENT_AT(ARRAY({0}), CAST(ARRAY_POSITION(ARRAY({1}), {2}) AS INT))",
        banned=r"\$\{",
    ),
    Dialect(
        "bigquery",
        "UNIX_MICROS(CAST({0} AS TIMESTAMP))",
        float_type="FLOAT64",
        boolean="CAST({0} AS INT64)",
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
        while any(name.startswith(alias) for name in taken):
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
    import_sqlglot()
    return DIALECTS[name]
