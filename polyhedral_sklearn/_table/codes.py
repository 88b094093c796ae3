"""Codes: values that stand for a missing cell, like -9999.

The user declares some in `missing_values`. Others show by being repeated, and far from
all the rest of their column.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Mask, Matrix, chunks
from .cells import kind_of_cell, plain, whole_if_possible
from .column import RawColumn
from .float32 import STEPS_ERROR, short_decimal, short_decimals
from .table import Table
from .text import parse

MIN_REPEATS = 2  # rows. A value that stands alone is a wild cell, and no code.
MAX_CODES = 3  # at each end, as in 997, 998 and 999
# The gap before a code is over REACHES + SLACK / n² times the reach of the n other
# distinct values from their middle. For a normal column that is about 13 standard
# deviations from the mean. Few values say little about where a column ends, so the
# slack spares doses of 1, 10, 100 and 1000, but not 99 beside a scale from 1 to 5.
REACHES, SLACK = 3, 800
# The only negative value of a column of amounts need not be as far: incomes reach well
# beyond 9999. It is a code if its gap is wider than so many of the next steps together.
STEPS = 10
_BLOCK = 2048  # rows. Only the few blocks that hold a column's end are read twice.


class DeclaredCodes(NamedTuple):
    """What `missing_values` says of a column."""

    codes: Sequence[object] = ()
    by_name: bool = False  # whether they are for this column alone, and so must suit it

    def given_to(self, raw: RawColumn, name: object) -> RawColumn:
        """Return a column with those of the codes that it can hold."""
        codes, texts = set(), set()
        for code in self.codes:
            if isinstance(code, str) and raw.kind in ("number", "date"):
                (number,) = parse([code], raw.kind).tolist()
                if np.isnan(number):
                    texts.add(code)
                else:
                    codes.add(number)
            elif kind_of_cell(code) == raw.kind:
                is_single = isinstance(code, np.float32)
                codes.add(short_decimal(plain(code)) if is_single else plain(code))
            elif self.by_name:
                raise ValueError(
                    f"missing_values has {code!r} for the column {name!r}, which has "
                    f"the type {raw.kind}."
                )
        cells = sorted(map(whole_if_possible, codes))
        return raw._replace(codes=tuple(cells), missing_text=tuple(sorted(texts)))


def take_codes(
    given: object, names: list[str] | None, n_columns: int
) -> dict[int, DeclaredCodes]:
    """Return `missing_values` by position, for the columns that it gives any codes."""
    if not isinstance(given, Mapping):
        codes = _listed(given)
        return dict.fromkeys(range(n_columns), DeclaredCodes(codes)) if codes else {}
    keys = range(n_columns) if names is None else names
    if unknown := [key for key in given if key not in keys]:
        raise ValueError(f"missing_values names {unknown}, which are not in X.")
    return {
        keys.index(key): DeclaredCodes(_listed(codes), by_name=True)
        for key, codes in given.items()
    }


def _listed(given: object) -> list[object]:
    """Return the codes as a list, without NaN and None, which are always missing."""
    several = list, tuple, set, frozenset, range, np.ndarray
    codes = list(given) if isinstance(given, several) else [given]
    if any(hasattr(code, "__len__") and not isinstance(code, str) for code in codes):
        raise ValueError(
            "The 'missing_values' parameter must be a value, a list of values, or a "
            f"dict of those by column. Got {given!r}."
        )
    return [code for code in codes if kind_of_cell(code)]


def with_gaps(
    columns: list[RawColumn], values: Matrix, counted: Mask, table: Table
) -> list[RawColumn]:
    """Note which columns have missing cells or codes, undeclared ones included.

    Only the `counted` rows can show an undeclared code.
    """
    values = sparse.csc_array(values) if sparse.issparse(values) else values
    unusual = _has_unusual_end(values)
    unusual |= [bool(raw.codes) or raw.kind == "date" for raw in columns]
    columns = list(columns)
    for j in np.flatnonzero(unusual).tolist():
        x, shown = _stored_cells(values, j, counted)
        raw = columns[j]._replace(has_missing=bool(np.isnan(x).any()))
        if raw.kind != "text":
            gaps = raw.gaps(x)
            if np.isinf(x[~gaps]).any():
                raise ValueError(
                    f"Input X contains infinity in the column {table.name(j)!r}."
                )
            raw = raw._replace(has_gaps=bool(gaps.any()))
            if not raw.is_categorical:
                raw = _with_far_codes(raw, x[shown & ~gaps])
        columns[j] = raw
    return columns


def _has_unusual_end(values: Matrix) -> Mask:
    """Return which columns end in a value that is repeated, infinite or NaN.

    Few columns of measurements do, and the others need no closer look.
    """
    found = np.zeros(values.shape[1], bool)
    for extreme in np.minimum, np.maximum:
        if sparse.issparse(values):
            own = np.flatnonzero(np.diff(values.indptr))
            starts, sizes = values.indptr[own], np.diff(values.indptr)[own]
            ends = extreme.reduceat(values.data, starts)
            is_end = values.data == np.repeat(ends, sizes)
            counts = np.add.reduceat(is_end, starts, dtype=np.intp) % sizes  # 0 if all
            found[own] |= (counts >= MIN_REPEATS) | ~np.isfinite(ends)
        else:
            blocks = [values[span] for span in chunks(len(values), _BLOCK)]
            ends = extreme.reduce(by_block := list(map(extreme.reduce, blocks)))
            holders = np.flatnonzero((by_block == ends).any(axis=1))
            counts = sum((blocks[k] == ends).sum(axis=0) for k in holders)
            found |= ((counts >= MIN_REPEATS) & (ends != 0)) | ~np.isfinite(ends)
    return found


def _stored_cells(values: Matrix, j: int, counted: Mask) -> tuple[Floats, Mask]:
    """Return a column's cells, and which count. One 0 stands for all sparse zeros."""
    if not sparse.issparse(values):
        return values[:, j].astype(np.float64, copy=False), counted
    own = slice(*values.indptr[j : j + 2])
    has_zeros = own.stop - own.start < len(counted)
    cells = np.append(values.data[own], 0.0)
    return cells, np.append(counted[values.indices[own]], has_zeros)


def _with_far_codes(raw: RawColumn, measured: Floats) -> RawColumn:
    ends = measured.min(initial=np.inf), measured.max(initial=-np.inf)
    if all(np.count_nonzero(measured == end) < MIN_REPEATS for end in ends):
        return raw  # which spares the sorting
    distinct, counts = np.unique(measured, return_counts=True)
    # A date of 0 is the start of 1970, which is how an unset time often shows.
    eligible = (counts >= MIN_REPEATS) & ((distinct != 0) | (raw.kind == "date"))
    low = _n_codes(distinct, eligible, may_be_amounts=raw.kind == "number")
    high = _n_codes(-distinct[::-1], eligible[::-1], may_be_amounts=False)
    found = [*distinct[:low].tolist(), *distinct[len(distinct) - high :].tolist()]
    if not found:
        return raw
    if raw.kind == "number":
        found = [whole_if_possible(short_decimal(code)) for code in found]
        isolated = (code for code in found if _is_isolated(code, distinct))
        has_twins = bool((short_decimals(distinct) != distinct).any())
        raw = raw._replace(isolated_codes=tuple(isolated), was_single=has_twins)
    codes = tuple(sorted({*raw.codes, *found}))
    return raw._replace(codes=codes, found_codes=tuple(found), has_gaps=True)


def _is_isolated(code: float, distinct: Floats) -> bool:
    """Return whether no other value is near, as one may be in a column of times."""
    gaps = np.abs(distinct / 2 - code / 2)  # halved, so that none overflows
    return np.count_nonzero(gaps < STEPS_ERROR * abs(code)) == 1


def _n_codes(distinct: Floats, eligible: Mask, may_be_amounts: bool) -> int:
    """Return how many of the first rising values are codes."""
    for count in range(min(MAX_CODES, (len(distinct) - 1) // 2), 0, -1):
        if not eligible[:count].all():
            continue
        code, others = distinct[count - 1] / 2, distinct[count:] / 2  # no overflow
        gap, reach = others[0] - code, np.median(others) - others[0]
        if gap / (REACHES + SLACK / len(others) ** 2) > reach:
            return count
        are_amounts = may_be_amounts and code < 0 <= others[0] and len(others) > STEPS
        if are_amounts and gap > others[STEPS] - others[0]:
            return count
    return 0
