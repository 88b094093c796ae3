"""Reading arguments that have an entry for each column, by name or by place."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import Bounds

from ..._core.arrays import Floats
from ..._table import (
    Table,
    TableLike,
    as_row,
    as_rows,
    column_names,
    is_frame,
    labelled_entries,
    with_column_order,
)
from ..._validation.parameters import is_integer

# One entry for all columns, an array of them, a mapping, a series or a one-row frame.
PerColumn: TypeAlias = Any
BoundsLike: TypeAlias = tuple[PerColumn, PerColumn] | Mapping | Bounds | None


class ModelColumns(NamedTuple):
    """The columns that a model reads, with their names if they have any."""

    size: int
    names: list[str] | None

    def name(self, j: int) -> str | int:
        """Return what to call a column in a message."""
        return self.names[j] if self.names else int(j)

    def positions(self, keys: Iterable[str | int], what: str) -> list[int]:
        """Return the place of each column, given by its name or its place."""
        known: dict[str | int, int] = {j: j for j in range(self.size)}
        known |= {name: j for j, name in enumerate(self.names or ())}
        keys = list(keys)
        unknown = [
            key
            for key in keys
            if not (isinstance(key, str) or is_integer(key, -np.inf))
            or key not in known
        ]
        if unknown:
            choices = self.names or f"0 to {self.size - 1}, and have no names"
            raise ValueError(
                f"{what} names {unknown}, but the model's columns are {choices}."
            )
        return [known[key] for key in keys]

    def table(self, X: TableLike, what: str) -> TableLike:
        """Return X as a frame in the model's order of columns, or a dense array."""
        if (names := column_names(X)) and len(set(names)) < len(names):
            raise ValueError(f"{what} names a column twice: {names}.")
        try:
            X = with_column_order(as_rows(X), self.names)
            size = Table(X).shape[1]
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} is not usable as rows: {error}") from error
        if size != self.size:
            raise ValueError(
                f"{what} has {size} columns, but the model has {self.size}."
            )
        return X

    def entries(self, value: PerColumn, what: str) -> list[Any]:
        """Return an entry for each column, with None for those that `value` omits."""
        if (named := self._by_name(value, what)) is not None:
            given = dict(zip(self.positions(named, what), named.values(), strict=True))
            return [given.get(j) for j in range(self.size)]
        entries = np.asarray(value, dtype=object)
        if entries.shape not in ((), (self.size,)):
            raise ValueError(
                f"{what} must have one number for each of the {self.size} columns. "
                f"Got shape {entries.shape}."
            )
        return np.resize(entries, self.size).tolist()

    def vector(self, value: PerColumn, what: str, default: float) -> Floats:
        """Return a number for each column; those that `value` omits get `default`."""
        return numbers(self.entries(value, what), what, default)

    def like(self, values: np.ndarray, example: PerColumn) -> PerColumn:
        """Return one cell a column in the form in which `example` gave them."""
        if self.names is None or labelled_entries(example) is None:
            return values
        return as_row(values, self.names, example)

    def _by_name(self, value: PerColumn, what: str) -> dict[str | int, Any] | None:
        """Return the entries of a mapping, a labelled series or a frame of one row."""
        if is_frame(value) and len(value) != 1:
            raise ValueError(f"{what} must have one row. Got {len(value)}.")
        if (found := labelled_entries(value)) is None:
            return None
        keys, entries = found
        if len(set(keys)) < len(keys):
            raise ValueError(f"{what} names a column twice: {keys}.")
        labelled = self.names or not any(isinstance(key, str) for key in keys)
        if labelled or isinstance(value, Mapping):
            return dict(zip(keys, entries, strict=True))
        # The model knows no names, so it would read these columns by place too.
        return dict(enumerate(entries)) if len(keys) == self.size else None


def numbers(entries: list[Any], what: str, default: float) -> Floats:
    """Return entries as numbers, with `default` for None."""
    try:
        result = np.array([default if x is None else x for x in entries], np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold numbers: {error}") from error
    if np.isnan(result).any():
        raise ValueError(f"{what} contains NaN.")
    return result


def sides(bounds: BoundsLike) -> tuple[PerColumn, ...]:
    """Return the low and the high side of `bounds`, or a dict as its only side."""
    if isinstance(bounds, Bounds):
        return np.squeeze(bounds.lb), np.squeeze(bounds.ub)
    if isinstance(bounds, Mapping):
        return (bounds,)
    if bounds is None:
        return None, None
    ends = pair(bounds)
    like_linprog = isinstance(bounds, list) and all(map(_is_range, ends))
    if like_linprog and ends[0][1] != ends[1][0]:  # or else both readings agree
        raise ValueError(
            f"bounds={bounds} is ambiguous. Pass tuple(bounds) if it is (low, high), "
            "or dict(enumerate(bounds)) if it is a pair for each column, as in linprog."
        )
    return ends


def _is_range(ends: object) -> bool:
    """Return whether `linprog` would take this for a column's range with some width."""
    match ends:
        case tuple((Real() | None as low, Real() | None as high)):
            return low is None or high is None or float(low) < float(high)
    return False


def pair(ends: Any) -> tuple[Any, Any]:
    try:
        low, high = ends
    except (TypeError, ValueError) as error:
        raise ValueError(
            "bounds must be (low, high), a scipy.optimize.Bounds, or a dict from "
            f"columns to (low, high), such as dict(enumerate(pairs)). Got {ends!r}."
        ) from error
    return low, high
