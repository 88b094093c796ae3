"""What a pipeline's steps, and the classifier behind them, know of one raw column."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from .._model.term import in_order
from .._table import NAN, Cell, Kind, RawColumn, kind_of_cell, plain


@dataclass(eq=False)
class Source:
    """A raw column. Each step that meets its cells adds what it learned in `fit`.

    Attributes
    ----------
    position : int
        Its place in the table.
    kind : Kind or None
        None until a step shows what it holds.
    categories : dict
        Each category as a term lists it, and as the table holds it.
    markers : set
        The cells that some step takes for missing.
    made_up : set
        An imputer's constants. An encoder lists them, but the table may not hold them.
    zoned : bool
        Whether its categories are timestamps with a time zone.
    flagged : bool
        Whether a `MissingIndicator` found missing cells in it.
    read_as : RawColumn or None
        What the classifier knows, if it is a card and is given these very cells.
    """

    position: int
    kind: Kind | None = None
    categories: dict[Cell, Any] = field(default_factory=dict)
    markers: set[Cell] = field(default_factory=set)
    made_up: set[Cell] = field(default_factory=set)
    zoned: bool = False
    flagged: bool = False
    read_as: RawColumn | None = None

    def note_kind(self, cells: Iterable[object]) -> None:
        """Take the kind of the first of these cells to have one, if none is known."""
        self.kind = self.kind or next(filter(None, map(kind_of_cell, cells)), None)

    def note_categories(self, categories: Collection[object]) -> None:
        """Note the categories that an encoder saw."""
        self.note_kind(categories)
        for cell in categories:
            listed = level(cell)
            self.zoned |= getattr(cell, "tzinfo", None) is not None
            self.categories[listed] = cell if _is_interval(cell) else listed

    @property
    def tells_none_from_nan(self) -> bool:
        """Whether some step has met Python's None, and treats it apart from NaN."""
        return None in self.markers or None in self.categories

    @property
    def met_nan(self) -> bool:
        """Whether `fit` is known to have met NaN. An imputer alone does not say."""
        seen = {*self.categories, *(self.read_as.levels if self.read_as else ())}
        # A category that equals the imputer's constant may be the table's own. One that
        # is the very same object is not, unless Python shares it, as it does a letter.
        put_in = {id(fill) for fill in self.made_up if len(str(fill)) > 1}
        return self.flagged or NAN in seen or not put_in.isdisjoint(map(id, seen))

    def describe(self) -> RawColumn:
        """Return the kind, the categories and the codes for a missing value."""
        known = self.read_as or RawColumn(self.kind or "number", zoned=self.zoned)
        codes = self.markers.union(known.codes) - {None, NAN}
        levels = {*self.categories, *known.levels} - {None, NAN} - codes
        return known._replace(
            levels=tuple(in_order(levels)),
            codes=tuple(in_order(codes)),
            has_missing=False,
        )


def level(value: Any) -> Any:
    """Return a category as terms list it. Of other objects, only intervals are text."""
    is_text = isinstance(value, str) or _is_interval(value)
    return value if kind_of_cell(value) == "text" and not is_text else plain(value)


def _is_interval(value: object) -> bool:
    return hasattr(value, "closed_left")
