"""What `fit` saw in a raw column, and how new cells are read in that light."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.arrays import Floats, Mask
from .._warnings import warn
from .cells import EXACT_INTEGERS, NAN, Cell, Cells, Kind, whole_if_possible
from .float32 import in_float32, other_form, with_exact_code, without_twins
from .table import Table, as_kind
from .text import fold_text, has_digit, is_placeholder, parse, unparsed

_TRUTH = {"false": 0.0, "true": 1.0}


class RawColumn(NamedTuple):
    """One column of the table that a model was fitted on.

    Attributes
    ----------
    kind : {"number", "text", "boolean", "date"}
        What the cells are read as.
    levels : tuple
        The sorted categories, without those that few rows hold. Measurements have none.
    codes : tuple
        The cells that stand for a missing one, and may have terms of their own.
    has_missing : bool
        Whether any cell was missing, codes aside.
    has_gaps : bool
        Whether any measurement was missing or a code.
    order : tuple
        The categories from least to most, if the column's type declares that.
    found_codes : tuple
        Those of the `codes` that `fit` found by itself.
    isolated_codes : tuple
        Those of them that no rounding in float32 could confuse with another value.
    was_single : bool
        Whether those codes stood among float32 numbers.
    held_as : {None, "text", "duration", "period"}
        The form in which the table held these numbers or dates, if not as such.
    missing_text : tuple of str
        Text, such as "?", that is read as a missing number or date.
    lenient : bool
        Whether new cells may have another spelling or form. They may for a card, but
        not for scikit-learn's steps.
    spellings : tuple of (str, str)
        The stray spellings that `fit` saw, each with its level.
    complete : bool
        Whether `levels` has every category that `fit` saw.
    zoned : bool
        Whether the dates had a time zone.
    """

    kind: Kind = "number"
    levels: tuple[Cell, ...] = ()
    codes: tuple[Cell, ...] = ()
    has_missing: bool = False
    has_gaps: bool = False
    order: tuple[Cell, ...] = ()
    found_codes: tuple[float, ...] = ()
    held_as: Literal["text", "duration", "period"] | None = None
    missing_text: tuple[str, ...] = ()
    lenient: bool = False
    spellings: tuple[tuple[str, str], ...] = ()
    complete: bool = False
    zoned: bool = False
    isolated_codes: tuple[float, ...] = ()
    was_single: bool = False

    @property
    def is_categorical(self) -> bool:
        """Whether the cells are categories, and not measurements."""
        return self.kind in ("text", "boolean") or bool(self.levels)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, without the fields that have their default."""
        pairs = self._asdict().items()
        return {key: x for key, x in pairs if x != self._field_defaults[key]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "RawColumn":
        """Return the column that `to_dict` described."""
        fields: dict[str, Any] = {
            key: tuple(x) if isinstance(x, list) else x for key, x in data.items()
        }
        return cls(**fields)

    def without_levels(self) -> "RawColumn":
        """Return what a model keeps of a column that it does not use."""
        levels = self.levels if self.kind == "boolean" else ()
        return RawColumn(
            self.kind,
            levels,
            self.codes,
            found_codes=self.found_codes,
            held_as=self.held_as,
            lenient=self.lenient,
        )

    def without_codes(self) -> "RawColumn":
        """Return the column as it would be described if it held no code."""
        return self._replace(
            codes=(),
            found_codes=(),
            isolated_codes=(),
            was_single=False,
            has_gaps=False,
        )

    def twin(self, cell: Cell) -> Cell:
        """Return the other number that float32 makes of a listed cell, or the cell."""
        if self.kind != "number" or cell is None or cell is NAN:
            return cell
        # A code is far from real values, so its twin is none of them, however long.
        if cell in self.codes and in_float32(cell) != cell:
            return in_float32(cell)
        return other_form(cell)

    def with_twins(self) -> "RawColumn":
        """Return the column with each code's float32 twin as one more code."""
        twins = map(self.twin, self.codes)
        return self._replace(codes=tuple(dict.fromkeys((*self.codes, *twins))))

    def as_written(self) -> "RawColumn":
        """Return the column as `fit` described it: the reverse of `with_twins`."""
        return self._replace(codes=tuple(without_twins(self.codes)))

    def gaps(self, values: Floats) -> Mask:
        """Return which cells of a column of measurements are missing or a code."""
        codes = np.array(self.with_twins().codes, np.float64)
        return np.isnan(values) | np.isin(values, codes)

    def read(self, table: Table, column: int) -> Cells:
        """Return a column of new rows as the model's terms take it."""
        return self.conform(table.read(column), table.name(column))

    def conform(self, cells: Cells, name: object) -> Cells:
        """Return cells in the kind and the spelling that `fit` saw."""
        if self.lenient and self.kind == "text":
            cells = self._respelled(self._as_levels(cells))
        elif self.lenient and cells.kind == "text" and self.held_as != "duration":
            cells = self._parsed(cells, name)
        cells = as_kind(cells, self.kind, name, self.held_as == "duration")
        for code in self.isolated_codes:
            values = with_exact_code(cells.values, code, self.was_single)
            cells = cells._replace(values=values)
        return cells

    def warn_of_unknown(self, cells: Cells, name: object) -> None:
        """Warn of a new category, unless `fit` saw rare ones, so that more are due."""
        if not (self.complete and self.levels) or self.kind == "boolean":
            return
        known = {*self.levels, *self.order, *self.codes}
        known |= set(map(self.twin, known))
        seen = np.unique(cells.values[~np.isnan(cells.values)]).tolist()
        if self.kind == "text":
            seen = [cells.levels[int(place)] for place in seen]
        if unknown := [cell for cell in seen if cell not in known]:
            warn(
                f"The column {name!r} holds {whole_if_possible(unknown[0])!r}, which "
                "fit did not see, so those rows meet no condition on it. If the column "
                f"was recoded, restore its levels, such as {self.levels[0]!r}."
            )

    def _parsed(self, cells: Cells, name: object) -> Cells:
        """Return text as this column's numbers, booleans or dates."""
        if cells.period_starts is not None:
            return Cells("date", cells.by_level(cells.period_starts))
        kind: Kind = "date" if self.kind == "date" else "number"
        numbers = parse(cells.levels, kind)
        for place in np.flatnonzero(np.isnan(numbers)):
            text = cells.levels[place]
            if self.kind == "boolean" and fold_text(text) in _TRUTH:
                numbers[place] = _TRUTH[fold_text(text)]
            elif not self._means_missing(text):
                raise unparsed(name, text)
        return Cells(kind, cells.by_level(numbers))

    def _means_missing(self, text: str) -> bool:
        if is_placeholder(text) or (self.held_as == "text" and not has_digit(text)):
            return True
        return fold_text(text) in map(fold_text, self.missing_text)

    def _as_levels(self, cells: Cells) -> Cells:
        """Return numbers or booleans as the levels that spell them, if any level does.

        A file's reader gives "007" as 7 once the column has no other text.
        """
        if cells.kind not in ("number", "boolean") or cells.durations:
            return cells
        spelled = defaultdict(list)
        numbers = parse(self.levels, "number").tolist()
        for level, number in zip(self.levels, numbers, strict=True):
            if (number := _TRUTH.get(fold_text(level), number)) == number:
                spelled[number].append(level)
        if not spelled or (np.abs(cells.values) >= EXACT_INTEGERS).any():
            return cells
        present = ~np.isnan(cells.values)
        distinct, places = np.unique(cells.values[present], return_inverse=True)
        texts = [
            spelled[x][0] if len(spelled[x]) == 1 else str(whole_if_possible(x))
            for x in distinct.tolist()
        ]
        values = np.full(len(present), np.nan)
        values[present] = places
        return Cells("text", values, tuple(texts))  # `_respelled` sorts them

    def _respelled(self, cells: Cells) -> Cells:
        """Give each text that is no level the one level that it spells otherwise."""
        if cells.kind != "text":
            return cells
        known = {text: text for text in (*self.levels, *self.order, *self.codes)}
        by_fold = defaultdict(list)
        for text in known:
            by_fold[fold_text(text)].append(text)
        known |= dict(self.spellings)

        def level(text: str) -> str:
            if text in known:
                return known[text]
            alike = by_fold.get(fold_text(text), ())
            return alike[0] if len(alike) == 1 else text

        texts = list(map(level, cells.levels))
        places = {text: float(k) for k, text in enumerate(sorted(set(texts)))}
        values = cells.by_level([places[text] for text in texts])
        return cells._replace(values=values, levels=tuple(places))
