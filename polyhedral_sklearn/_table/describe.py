"""Deciding from the training rows what a raw column is.

Text becomes numbers, dates or categories. Levels are counted in rows and never by
weight, so that no weight makes one person's address a category.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import chi2_contingency

from .._core.arrays import Floats, Indices, Mask
from .._warnings import warn
from .cells import EXACT_INTEGERS, Cell, Cells, whole_if_possible
from .codes import DeclaredCodes
from .column import RawColumn
from .float32 import short_decimal, short_decimals
from .frames import declared_order
from .table import Table
from .text import (
    FEW_LEVELS,
    fold_text,
    has_digit,
    has_zone,
    is_placeholder,
    kind_of_texts,
    tidy_text,
)

# A level is kept if this many observations hold it, as is usual in published tables. In
# a small table, such as one of counts, this share of them will do, but never just one.
MIN_HOLDERS, MIN_SHARE = 5, 0.025
# Spellings that differ in letter case are different levels, as "a" and "A" may be, if
# chance would make their labels differ so much less often than this.
_SPELLING_P_VALUE = 1e-3
_MOST_LEVELS_PER_ROW = 2 / 3  # in a table of counts: half of them have two rows
NO_LEVEL = -1.0  # the value of a training cell whose level is not kept

FLAG = RawColumn("boolean", (False, True), lenient=True)
NUMBER = RawColumn(lenient=True)


class KnownRows(NamedTuple):
    """What is known of the training rows besides their cells."""

    labels: Indices
    weight: Floats  # rows of weight zero are not looked at
    groups: Indices | None = None


def describe(
    table: Table, column: int, declared: DeclaredCodes, known: KnownRows
) -> tuple[RawColumn, Floats]:
    """Return what a column is, and its cells. Text is a position among its levels."""
    cells, name = table.read(column), table.name(column)
    order = declared_order(table.raw(column)) if cells.categorical else ()
    if cells.kind == "boolean":
        return declared.given_to(FLAG, name), cells.values
    if cells.kind == "text":
        return _describe_text(cells, order, declared, name, known)
    raw = NUMBER._replace(kind=cells.kind, zoned=cells.zoned)
    if cells.durations:
        raw = raw._replace(held_as="duration")
    raw = declared.given_to(raw, name)
    if cells.categorical and cells.kind == "number":
        return _numbers_as_levels(raw, cells.values, order, name, known)
    return raw, cells.values


def _describe_text(
    cells: Cells,
    order: tuple[Cell, ...],
    declared: DeclaredCodes,
    name: object,
    known: KnownRows,
) -> tuple[RawColumn, Floats]:
    """Read text as numbers or dates, as an identifier, or as categories."""
    if cells.period_starts is not None and not cells.categorical:
        raw = RawColumn("date", held_as="period", lenient=True)
        return declared.given_to(raw, name), cells.by_level(cells.period_starts)
    holders = _holders(cells.values, len(cells.levels), known)
    unique = bool(2 * np.count_nonzero(holders) > holders.sum())
    words = {code for code in declared.codes if isinstance(code, str)}
    if not cells.categorical:
        folded = set(map(fold_text, words))
        codes = {x for x in cells.levels if fold_text(x) in folded} if words else ()
        kind = kind_of_texts(cells.levels, codes, name, unique)
        if kind != "text":
            zoned = kind == "date" and any(map(has_zone, cells.levels))
            raw = RawColumn(kind, held_as="text", lenient=True, zoned=zoned)
            return _measurements(declared.given_to(raw, name), cells, holders, name)
    raw = declared.given_to(RawColumn("text", lenient=True), name)
    if unique and len(cells.levels) > FEW_LEVELS:
        if not cells.categorical:  # an identifier
            _warn_of_counts(cells.values, np.zeros(len(holders), bool), name, known)
            return raw, np.full(len(cells.values), NO_LEVEL)
        order = ()  # the declared order would hold every identifier
    return _text_as_levels(raw._replace(order=order), cells, holders, name, known)


def _measurements(
    raw: RawColumn, cells: Cells, holders: Indices, name: object
) -> tuple[RawColumn, Floats]:
    """Read text as numbers or dates, and note the words that stand among them."""
    values = raw.conform(cells, name).values
    gaps = np.unique(cells.values[np.isnan(values) & ~np.isnan(cells.values)])
    words = {
        text
        for k in gaps.astype(np.intp)
        if is_placeholder(text := cells.levels[k])
        or (holders[k] >= MIN_HOLDERS and not has_digit(text))
    }
    return raw._replace(missing_text=tuple(sorted({*raw.missing_text, *words}))), values


def _text_as_levels(
    raw: RawColumn, cells: Cells, holders: Indices, name: object, known: KnownRows
) -> tuple[RawColumn, Floats]:
    """Join the spellings of each level, and keep the levels that enough rows hold."""
    texts = cells.levels
    heads = np.arange(len(texts))
    if not raw.order:  # a declared order has a place for each spelling
        heads = _common_spellings(cells, holders, raw.codes, known)
    if (heads != np.arange(len(texts))).any():
        cells = cells._replace(values=cells.by_level(heads))
        holders = _holders(cells.values, len(texts), known)
    kept = _is_common(holders, known)
    kept |= [text in raw.codes for text in texts]
    # The steps along a declared order pass through its rare levels too.
    kept |= bool(raw.order)
    _warn_of_counts(cells.values, kept, name, known)
    places = np.where(kept, np.cumsum(kept) - 1, NO_LEVEL)
    strays = np.flatnonzero(kept[heads] & (heads != np.arange(len(texts))))
    raw = raw._replace(
        levels=tuple(texts[k] for k in np.flatnonzero(kept)),
        spellings=tuple((texts[k], texts[heads[k]]) for k in strays),
        complete=bool(kept[heads].all()),
    )
    return raw, cells.values if kept.all() else cells.by_level(places)


def _numbers_as_levels(
    raw: RawColumn,
    values: Floats,
    order: tuple[Cell, ...],
    name: object,
    known: KnownRows,
) -> tuple[RawColumn, Floats]:
    """Keep the categories that enough rows hold. The cells stay the numbers."""
    finite = np.isfinite(values)
    numbers, inverse = np.unique(short_decimals(values[finite]), return_inverse=True)
    if (np.abs(numbers) >= EXACT_INTEGERS).any():
        raise ValueError(
            f"The column {name!r} has categories beyond 2**53, which a float cannot "
            "tell apart. Convert them to text."
        )
    places = np.full(len(values), np.nan)
    places[finite] = inverse
    kept = _is_common(_holders(places, len(numbers), known), known)
    if not kept.any():  # without levels it would pass for a measurement
        return NUMBER, np.zeros(len(values))
    kept |= bool(order) | np.isin(numbers, raw.codes)
    raw = raw._replace(
        levels=tuple(map(whole_if_possible, numbers[kept].tolist())),
        order=tuple(whole_if_possible(short_decimal(x)) for x in order),
        complete=bool(kept.all()),
    )
    return raw, values


def _holders(places: Floats, n_levels: int, known: KnownRows) -> Indices:
    """Return how many rows hold each level, or how many groups if there are any."""
    counted = ~np.isnan(places) & (known.weight > 0)
    levels = places[counted].astype(np.intp)
    if known.groups is not None and n_levels:
        levels = np.unique(known.groups[counted] * n_levels + levels) % n_levels
    return np.bincount(levels, minlength=n_levels)


def _is_common(holders: Indices, known: KnownRows) -> Mask:
    total = np.count_nonzero(known.weight)
    if known.groups is not None:
        total = np.count_nonzero(np.bincount(known.groups, known.weight))
    return holders >= np.clip(MIN_SHARE * total, 2, MIN_HOLDERS)


def _warn_of_counts(places: Floats, kept: Mask, name: object, known: KnownRows) -> None:
    """Warn if most of a column is left out of what looks like a table of counts.

    There the weights differ, and most levels have a row for each of several labels.
    """
    if kept.all() or known.groups is not None or not np.ptp(known.weight):
        return
    present = ~np.isnan(places)
    if len(kept) > _MOST_LEVELS_PER_ROW * present.sum():
        return
    totals = np.bincount(
        places[present].astype(np.intp), known.weight[present], len(kept)
    )
    hidden = totals[~kept & (totals >= MIN_HOLDERS)].sum()
    if 2 * hidden > totals.sum():
        warn(
            f"Most categories of the column {name!r} are held by too few rows to be "
            "named on a card, whatever those rows weigh. If the weights are counts, "
            "repeat the rows instead."
        )


def _common_spellings(
    cells: Cells, holders: Indices, codes: tuple[Cell, ...], known: KnownRows
) -> Indices:
    """Return for each text the position of the spelling that it joins, or its own."""
    texts, alike = cells.levels, defaultdict(list)
    for k, text in enumerate(texts):
        alike[fold_text(text)].append(k)
    heads = np.arange(len(texts))
    if len(alike) == len(texts):
        return heads
    counted = ~np.isnan(cells.values) & (known.weight > 0)
    at = cells.values[counted].astype(np.intp), known.labels[counted]
    shape = len(texts), known.labels.max() + 1
    outcomes = sparse.csr_array((np.ones(len(at[0])), at), shape)

    def joins(stray: int, head: int) -> bool:
        if tidy_text(texts[stray]) == tidy_text(texts[head]):
            return True
        if min(holders[stray], holders[head]) < MIN_HOLDERS:
            return True
        counts = outcomes[[stray, head]].toarray()
        test = chi2_contingency(counts[:, counts.any(axis=0)])
        return bool(test.pvalue > _SPELLING_P_VALUE)

    for members in alike.values():
        # Each spelling joins a more common one if it can, and a code before any.
        members.sort(key=lambda k: (texts[k] not in codes, -holders[k]))
        own = members[:1]
        for k in members[1:]:
            # Among several levels, one that differs only in white space comes first.
            nearest = sorted(
                own, key=lambda head: tidy_text(texts[head]) != tidy_text(texts[k])
            )
            heads[k] = next((head for head in nearest if joins(k, head)), k)
            if heads[k] == k:
                own.append(k)
    return heads
