"""Reading what a point must meet besides being inside."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint

from .._core.arrays import Floats, Mask, dense
from .._model.table import column_names, kind_of_cell, plain
from ._columns import numbers, sides
from ._region import Region
from ._tables import is_frame


class Limits(NamedTuple):
    """Each column's range and, for some text columns, the categories allowed."""

    low: Floats
    high: Floats
    levels: Mapping[int, Floats]
    flags: Mask  # the columns whose two bounds are booleans


class Constraints(NamedTuple):
    """``lower <= A @ x <= upper``."""

    A: Floats
    lower: Floats
    upper: Floats

    def hold(self, x: Floats, tolerance: float) -> Mask:
        """Return which rows meet them all, but for this share of the terms' sizes."""
        x, unknown = np.nan_to_num(x), np.isnan(x) @ (self.A != 0).T
        sums, slack = x @ self.A.T, tolerance * (np.abs(x) @ np.abs(self.A).T)
        met = (self.lower - slack <= sums) & (sums <= self.upper + slack)
        return (met | unknown).all(axis=1)


class Hull(NamedTuple):
    """Rows of which a point must be a mixture, in the `tied` columns."""

    rows: Floats  # NaN where a cell is missing
    tied: Mask
    min_rows: int = 1


def check_margin(margin: Any) -> float:
    if not (isinstance(margin, Real) and 0 <= float(margin) < np.inf):
        raise ValueError(f"margin must be a finite number >= 0. Got {margin!r}.")
    return float(margin)


def check_time_limit(seconds: Any) -> float:
    if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
        raise ValueError(f"time_limit must be positive, or None. Got {seconds!r}.")
    return np.inf if seconds is None else float(seconds)


def read_limits(region: Region, bounds: Any) -> Limits:
    """Return `bounds`. Two sides limit a text column only if they are the same."""
    levels = {}
    if isinstance(bounds, Mapping):
        places = region.columns.positions(bounds, "bounds")
        bounds = dict(zip(places, bounds.values(), strict=True))
        for j in set(places) & set(np.flatnonzero(region.text).tolist()):
            named = bounds.pop(j)
            named = (
                [named] if isinstance(named, str) or not np.iterable(named) else named
            )
            if found := [
                region.axes[j].place(x, "bounds") for x in named if x is not None
            ]:
                levels[j] = np.unique(found)
        bounds = {region.axes[j].name: pair for j, pair in bounds.items()}
    what = "The low side of bounds", "The high side of bounds"
    lows, highs = map(region.columns.entries, sides(bounds), what)
    for j in np.flatnonzero(region.text).tolist():
        if kind_of_cell(lows[j]) == "text" and lows[j] == highs[j]:
            levels[j] = np.array([region.axes[j].place(lows[j], "bounds")])
    low = measurements(region, lows, what[0], -np.inf)
    high = measurements(region, highs, what[1], np.inf)
    if (crossed := (low > high) | np.isposinf(low) | np.isneginf(high)).any():
        raise ValueError(
            "bounds=(low, high) leaves no value for columns "
            f"{region.columns.label(crossed)}."
        )
    kinds = np.array([list(map(kind_of_cell, side)) for side in (lows, highs)])
    return Limits(low, high, levels, (kinds == "boolean").all(axis=0))


def measurements(
    region: Region, entries: list[Any], what: str, default: float
) -> Floats:
    """Return numbers and dates as values, and `default` for the text columns."""

    def value(entry: Any, kind: str) -> Any:
        if kind == "date" and isinstance(entry, str):
            entry = np.datetime64(entry)
        if kind == "text":
            return None
        return plain(entry) if kind_of_cell(entry) == "date" else entry

    kinds = (axis.kind for axis in region.axes)
    return numbers(list(map(value, entries, kinds)), what, default)


def read_integrality(region: Region, integrality: Any) -> Mask:
    kinds = region.columns.vector(integrality, "integrality", 0)
    if not np.isin(kinds, (0, 1)).all():
        raise ValueError(
            f"integrality must be 0 or 1 for each column. Got {integrality!r}."
        )
    return ((kinds == 1) | region.mask("whole")) & region.mask("is_measured")


def read_hull(region: Region, within: Any, min_rows: int = 1) -> Hull:
    """Return the rows of `within` that the model accepts."""
    accepted = region.accepts(within, "within")
    values, missing = region.read(within)
    rows = np.where(missing | np.isinf(values), np.nan, values)[accepted]
    # Text that no face uses may be a row's name, which no two rows share.
    tied = (region.mask("terms") | ~region.text) & ~np.isnan(rows).all(axis=0)
    return Hull(rows, tied, min_rows)


def read_constraints(region: Region, given: Any) -> Constraints:
    columns = region.columns
    found = [(np.zeros((0, columns.size)), np.zeros(0), np.zeros(0))]
    for A, *ends in _each_constraint(given):
        if hasattr(A, "items") and not is_frame(A):
            A = columns.vector(A, "A constraint", 0)
        elif is_frame(A) and columns.names:
            terms = np.zeros((len(A), columns.size))
            terms[:, columns.positions(A.columns, "A constraint")] = np.asarray(A)
            A = terms
        limit = LinearConstraint(dense(A), *ends)
        if not np.isfinite(limit.A).all():
            raise ValueError("The matrix of a constraint must be finite.")
        if not ((limit.lb < np.inf) & (limit.ub > -np.inf)).all():
            raise ValueError("A side of a constraint is NaN, or the wrong infinity.")
        if limit.A.shape[1] != columns.size:
            raise ValueError(
                f"A constraint has {limit.A.shape[1]} columns, but the model has "
                f"{columns.size}."
            )
        refuse_text(region, limit.A.any(axis=0), "A constraint")
        found.append((limit.A, limit.lb, limit.ub))
    return Constraints(*map(np.concatenate, zip(*found, strict=True)))


def refuse_text(region: Region, chosen: Mask, what: str, advice: str = "") -> None:
    if (text := chosen & region.text).any():
        raise ValueError(
            f"{what} treats the columns {region.columns.label(text)} as numbers, but "
            f"they hold categories. {advice}".strip()
        )


def require_names(
    fixed: list[Any], vectors: list[Any], bounds: Any, constraints: Any
) -> None:
    """Refuse positions where the frame and the model disagree on what they mean."""
    keys = list(fixed)
    vectors += [bounds] if isinstance(bounds, Mapping) else sides(bounds)
    for vector in (*vectors, *(A for A, *_ in _each_constraint(constraints))):
        if is_frame(vector):
            keys.extend(column_names(vector) or ())
        elif hasattr(vector, "keys"):
            keys.extend(vector.keys())
        elif np.ndim(vector):
            keys.append(0)
    if not all(isinstance(key, str) for key in keys):
        raise ValueError(
            "The columns of X are not in the model's order, so positions are "
            "ambiguous. Give the other arguments by name."
        )


def _each_constraint(given: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the arguments of a `LinearConstraint` for each constraint given."""
    if isinstance(given, LinearConstraint):
        yield given.A, given.lb, given.ub
    elif isinstance(given, (list, tuple)):
        if all(isinstance(item, (LinearConstraint, tuple)) for item in given):
            for item in given:
                yield from _each_constraint(item)
        else:
            yield tuple(given)
    elif given is not None:
        raise ValueError(
            "constraints must be a LinearConstraint, a tuple (A, low, high) or a list "
            f"of them. Got {type(given).__name__}."
        )
