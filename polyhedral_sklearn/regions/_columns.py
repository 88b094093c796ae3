"""Reading arguments that have an entry for each column, by name or by place."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds

from .._core.arrays import Floats
from .._model.table import Table, column_names
from .._validation import is_integer
from ._tables import cells_of, in_order, is_frame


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

    def table(self, X: Any, what: str) -> Any:
        """Return X as a frame in the model's order of columns, or a dense array."""
        if (names := column_names(X)) and len(set(names)) < len(names):
            raise ValueError(f"{what} names a column twice: {names}.")
        try:
            X = in_order(X, self.names) if names else _as_array(X)
            size = Table(X).shape[1]
        except (TypeError, ValueError) as error:
            raise ValueError(f"{what} is not usable as rows: {error}") from error
        if size != self.size:
            raise ValueError(
                f"{what} has {size} columns, but the model has {self.size}."
            )
        return X

    def entries(self, value: Any, what: str) -> list[Any]:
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

    def vector(self, value: Any, what: str, default: float) -> Floats:
        """Return a number for each column; those that `value` omits get `default`."""
        return numbers(self.entries(value, what), what, default)

    def like(self, values: Any, example: Any) -> Any:
        """Return one cell a column in the form in which `example` gave them."""
        if self.names is None or self._by_name(example, "") is None:
            return values
        frame = as_frame(values[None], self.names, example)
        if is_frame(example) or not hasattr(type(frame), "iloc"):
            return frame
        return frame.astype(values.dtype).iloc[0].rename(None)

    def _by_name(self, value: Any, what: str) -> dict[Any, Any] | None:
        """Return the entries of a mapping, a labelled series or a frame of one row."""
        if (keys := column_names(value)) is not None:
            if len(value) != 1:
                raise ValueError(f"{what} must have one row. Got {len(value)}.")
            entries = [cells_of(Table(value).raw(j))[0] for j in range(len(keys))]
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


def as_frame(rows: Any, names: list[Any], example: Any = None) -> Any:
    """Return a pandas frame, or a polars one if that is the user's library."""
    if hasattr(type(example), "with_columns") or not find_spec("pandas"):
        columns = dict(zip(names, rows.T.tolist(), strict=True))
        return import_module("polars").DataFrame(columns, strict=False)
    return import_module("pandas").DataFrame(rows, columns=names).infer_objects()


def _as_array(X: Any) -> Any:
    if sparse.issparse(X):
        return X.toarray()
    if np.ma.is_masked(X):
        return X.astype(np.float64).filled(np.nan)
    array = np.asarray(X)
    # NumPy would turn the numbers in a list into text, if there is any beside them.
    return array if array.dtype.kind in "biuf" else np.asarray(X, dtype=object)


def numbers(entries: list[Any], what: str, default: float) -> Floats:
    """Return entries as numbers, with `default` for None."""
    try:
        result = np.array([default if x is None else x for x in entries], np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold numbers: {error}") from error
    if np.isnan(result).any():
        raise ValueError(f"{what} contains NaN.")
    return result


def sides(bounds: Any) -> tuple[Any, Any]:
    """Return `bounds` as a low and a high side, each in a form that `entries` reads."""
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
