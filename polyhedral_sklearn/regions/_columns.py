"""Reading and writing tables and vectors over a model's columns, by name or place."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds

from .._core.arrays import Floats, dense
from .._validation import as_numbers, is_integer


class Columns(NamedTuple):
    """The columns that a model reads, with their names if they have any."""

    size: int
    names: list[Any] | None

    def label(self, chosen: Any) -> list[Any]:
        """Return what to call the columns in the mask `chosen` in a message."""
        return [self.names[j] if self.names else int(j) for j in np.flatnonzero(chosen)]

    def positions(self, keys: Iterable[Any], what: str) -> list[int]:
        """Return the place of each column, given by its name or its place."""
        known = {j: j for j in range(self.size)}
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

    def table(self, X: Any, what: str) -> Floats:
        """Return the rows of X as a dense array, in the model's order of columns."""
        if is_frame(X) and len(set(X.columns)) < len(X.columns):
            raise ValueError(f"{what} names a column twice: {list(X.columns)}.")
        if getattr(X, "shape", None) == (0, self.size):
            return np.empty(X.shape)
        try:
            rows = dense(as_numbers(in_order(X, self.names)))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} is not usable as rows: {error}") from error
        if rows.shape[1] != self.size:
            raise ValueError(
                f"{what} has {rows.shape[1]} columns, but the model has {self.size}."
            )
        return rows.astype(np.float64, copy=False)

    def vector(self, value: Any, what: str, default: float) -> Floats:
        """Return a number for each column; those that `value` omits get `default`."""
        named = self._by_name(value, what)
        if named is not None:
            value = [default] * self.size
            for j, entry in zip(
                self.positions(named, what), named.values(), strict=True
            ):
                value[j] = entry
        entries = np.asarray(value, dtype=object)
        if entries.shape not in ((), (self.size,)):
            raise ValueError(
                f"{what} must have one number for each of the {self.size} columns. "
                f"Got shape {entries.shape}."
            )
        filled = [default if entry is None else entry for entry in entries.flat]
        try:
            numbers = np.array(filled, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} must hold numbers: {error}") from error
        if np.isnan(numbers).any():
            raise ValueError(f"{what} contains NaN.")
        return np.resize(numbers, self.size)

    def limits(self, bounds: Any) -> tuple[Floats, Floats]:
        """Return the lowest and the highest value that each column may take."""
        low, high = sides(bounds)
        low = self.vector(low, "The low side of bounds", -np.inf)
        high = self.vector(high, "The high side of bounds", np.inf)
        crossed = (low > high) | np.isposinf(low) | np.isneginf(high)
        if crossed.any():
            raise ValueError(
                f"bounds=(low, high) leaves no value for columns {self.label(crossed)}."
            )
        return low, high

    def like(self, values: Floats, example: Any) -> Any:
        """Return one number a column in the form in which `example` gave them."""
        if self.names is None or self._by_name(example, "") is None:
            return values
        frame = as_frame(values[None], self.names, example)
        if is_frame(example) or not hasattr(frame, "iloc"):
            return frame
        return frame.iloc[0].rename(None)

    def _by_name(self, value: Any, what: str) -> dict[Any, Any] | None:
        """Return the entries of a mapping, a labelled series or a frame of one row."""
        if is_frame(value):
            if len(value) != 1:
                raise ValueError(f"{what} must have one row. Got {len(value)}.")
            keys, entries = list(value.columns), np.asarray(value)[0]
        elif hasattr(value, "items"):
            keys, entries = list(value.keys()), [entry for _, entry in value.items()]
        else:
            return None
        if len(set(keys)) < len(keys):
            raise ValueError(f"{what} names a column twice: {keys}.")
        labelled = self.names or not any(isinstance(key, str) for key in keys)
        if labelled or isinstance(value, Mapping):
            return dict(zip(keys, entries, strict=True))
        # The model knows no names, so it would read these columns by place too.
        return dict(enumerate(entries)) if len(keys) == self.size else None


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def sides(bounds: Any) -> tuple[Any, Any]:
    """Return `bounds` as a low and a high side, each in a form that `vector` reads."""
    if bounds is None:
        return None, None
    if isinstance(bounds, Bounds):
        return np.squeeze(bounds.lb), np.squeeze(bounds.ub)
    try:
        if isinstance(bounds, Mapping):
            return (
                {name: low for name, (low, _) in bounds.items()},
                {name: high for name, (_, high) in bounds.items()},
            )
        low, high = bounds
    except (TypeError, ValueError) as error:
        raise ValueError(
            "bounds must be (low, high), a scipy.optimize.Bounds, or a dict from "
            f"columns to (low, high). Got {bounds!r}."
        ) from error
    return low, high


def in_order(X: Any, names: list[Any] | None) -> Any:
    """Return a frame with its columns in the order of `names`; anything else as is."""
    if names is None or not is_frame(X) or list(X.columns) == names:
        return X
    given = list(X.columns)
    if len(given) != len(names) or set(given) != set(names):
        raise ValueError(f"The model's columns are {names}, but the frame has {given}.")
    return X[names]


def as_frame(rows: Floats, names: list[Any], example: Any = None) -> Any:
    """Return a pandas frame, or a polars one if that is the user's library."""
    if _is_polars(example) or not find_spec("pandas"):
        return import_module("polars").DataFrame(rows, schema=names, orient="row")
    return import_module("pandas").DataFrame(rows, columns=names)


def with_columns(frame: Any, changes: Mapping[Any, Floats]) -> Any:
    """Return a copy of `frame` with some columns replaced."""
    if _is_polars(frame):
        series = import_module("polars").Series
        return frame.with_columns([series(*change) for change in changes.items()])
    frame = frame.copy()
    for name, values in changes.items():
        frame[name] = values
    return frame


def _is_polars(value: Any) -> bool:
    return hasattr(value, "with_columns")
