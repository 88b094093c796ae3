"""Dask collections as partitions whose rows belong together, and the reading of one."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
from dask import delayed, istask
from dask.delayed import Delayed
from scipy import sparse

from .._core.arrays import Floats, Labels, Matrix, spread
from .._table import take_rows
from .._table.parts import factorize, indexes_differ, unique_index

Collection: TypeAlias = da.Array | dd.DataFrame | dd.Series

_BY_NAME = (
    "Put them in one Dask frame and name the columns, as in "
    "fit(estimator, table, 'label')."
)
# Dask's tasks that append rows to a partition in whatever order they arrive.
_SHUFFLES = ("diskshuffle", "shuffle-transfer", "hash-join")
# Its names for the pieces of a frame or an array that was given in memory.
_FROM_MEMORY = ("frompandas", "array")
# A shuffle moves most rows, so a few show it. Hashing all would outlast the pass.
_FINGERPRINTED_ROWS = 32


class Partition(NamedTuple):
    """The checked rows of one partition."""

    X: Matrix
    y: Labels
    weight: Floats
    groups: Labels | None

    def fingerprint(self) -> tuple[int, str]:
        """Return the number of rows, and a hash of all labels and a spread of rows."""
        rows = spread(len(self.y), _FINGERPRINTED_ROWS)
        few = [take_rows(part, rows) for part in self if part is not None]
        # The hash would tell one layout in memory from another.
        few = [p if sparse.issparse(p) else np.ascontiguousarray(p) for p in few]
        labels = crc32(factorize(self.y)[0].tobytes())
        return len(self.y), joblib.hash((few, labels))


def partitions(X: Collection, **columns: Collection | Hashable) -> list[Delayed]:
    """Return a task for each `Partition`. Nothing is computed.

    `columns` are y, sample_weight and groups: each a collection, a name in X or None.
    """
    given = _collections(X, columns)
    parts = {name: _delayed(name, each, X) for name, each in given.items()}
    counts = {name: len(each) for name, each in parts.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(f"The numbers of partitions differ: {counts}. {_BY_NAME}")
    doubtful = _doubtful(given, parts)
    return [
        delayed(_read)(number, doubtful, **dict(zip(parts, pieces, strict=True)))
        for number, pieces in enumerate(zip(*parts.values(), strict=True))
    ]


def _collections(
    X: Collection, columns: Mapping[str, Collection | Hashable]
) -> dict[str, Collection]:
    """Return the collections by argument, with the named columns taken out of X."""
    given: dict[str, Any] = {"X": X}
    given |= {k: each for k, each in columns.items() if each is not None or k == "y"}
    named = {k: each for k, each in given.items() if isinstance(each, str | Integral)}
    if not (named and isinstance(X, dd.DataFrame)):
        return given
    for argument, name in named.items():
        if name not in list(X):
            raise ValueError(f"{argument}={name!r} is not a column of X: {list(X)}.")
        given[argument] = X[name]
    return given | {"X": X.drop(columns=list(named.values()))}


def _delayed(name: str, collection: Collection, X: Collection) -> list[Delayed]:
    if not isinstance(collection, Collection):
        or_name = ", or the name of a column if X is a Dask frame" * (name != "X")
        raise TypeError(
            f"{name} must be a Dask array or frame{or_name}. Got "
            f"{type(collection).__name__}. For rows in memory, call the estimator's "
            "own fit."
        )
    if isinstance(collection, da.Array):
        if not collection.ndim:
            raise ValueError(f"{name} must have an entry for each row.")
        chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
        if isinstance(X, da.Array) and collection.shape[0] == X.shape[0] >= 0:
            chunks[0] = X.chunks[0]  # an unknown length is NaN, and equals none
        collection = collection.rechunk(chunks)
    # Optimised apart, X and y would each read their source, and might be cut unalike.
    return list(np.ravel(collection.to_delayed(optimize_graph=False)))


def _doubtful(
    given: Mapping[str, Collection], parts: Mapping[str, list[Delayed]]
) -> list[str]:
    """Return the arguments that only an index can show to be in the order of X.

    Two runs of one merge order their rows differently. So there is doubt if X and the
    argument each come from a shuffle, or from persisted rows, that the other does not.
    """
    sources = {name: _sources(each[0]) for name, each in parts.items()}
    of_X, doubtful = sources.pop("X"), []
    for name, own in sources.items():
        shuffled = any(source.startswith(_SHUFFLES) for source in own ^ of_X)
        trusted = not shuffled and _go_by_position(given["X"], given[name])
        if own - of_X and of_X - own and not trusted:
            doubtful.append(name)
    return doubtful


def _sources(partition: Delayed) -> set[str]:
    """Return the names of the shuffles and the persisted collections in its graph."""
    sources = set()
    for key, node in partition.dask.items():
        if isinstance(key, tuple):  # a collection's name, and a partition's number
            name = str(key[0])
            persisted = not (istask(node) or name.startswith(_FROM_MEMORY))
            if persisted or name.startswith(_SHUFFLES):
                sources.add(name)
    return sources


def _go_by_position(*pair: Collection) -> bool:
    """Return whether one is an array, and Dask knows where the partitions of both end.

    It does not know that after a merge, unless it has been made to count them.
    """
    return any(isinstance(each, da.Array) for each in pair) and all(
        each.shape[0] >= 0 if isinstance(each, da.Array) else each.known_divisions
        for each in pair
    )


def _read(number: int, doubtful: list[str], X: Matrix, **columns: Any) -> Partition:
    """Check the computed pieces of one partition against each other."""
    size = X.shape[0]
    for name, column in columns.items():
        if np.shape(column) not in ((size,), (size, 1)):
            raise ValueError(
                f"Partition {number} has {size} rows in X, but {name} has the shape "
                f"{np.shape(column)}. {_BY_NAME}"
            )
        _check_order(number, name, X, column, name in doubtful)
    arrays = {name: np.asarray(column).ravel() for name, column in columns.items()}
    y, groups = arrays["y"], arrays.get("groups")
    weight = np.asarray(arrays.get("sample_weight", np.ones(size)), np.float64)
    if not ((weight >= 0) & (weight < np.inf)).all():
        raise ValueError("sample_weight contains negative values, NaN or infinity.")
    if groups is not None and (factorize(groups)[0] < 0).any():
        raise ValueError(f"groups has a missing label, in partition {number}.")
    X = sparse.csr_matrix(X) if sparse.issparse(X) else X
    return Partition(X, y, weight, groups)


def _check_order(number: int, name: str, X: Matrix, column: Any, doubt: bool) -> None:
    """Raise if the indexes differ, or if there is `doubt` that they do not settle."""
    if indexes_differ(X, column):
        raise ValueError(
            f"X and {name} have different indexes in partition {number}, so their rows "
            f"do not belong together. {_BY_NAME}"
        )
    if not (doubt and X.shape[0] > 1):
        return
    # A merge numbers each partition's rows from 0, in whatever order they came.
    index, other = unique_index(X), unique_index(column)
    counted = np.arange(X.shape[0])
    if index is None or other is None or (number and np.array_equal(index, counted)):
        raise ValueError(
            f"X and {name} were persisted or converted apart, and no index shows that "
            f"their rows are in one order. After a merge they are not. {_BY_NAME}"
        )
