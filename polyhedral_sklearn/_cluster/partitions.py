"""Dask collections as partitions that belong together, and the reading of one."""

from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from .._core.arrays import Floats

_COLLECTIONS = (da.Array, dd.DataFrame, dd.Series)
_SAME_PARTITIONS = (
    "Take them from one Dask frame, or give them the same chunks or divisions."
)


def partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, ...]]:
    """Return the delayed X, y and weights of each partition. Nothing is computed."""
    given = {"X": X, "y": y}
    if sample_weight is not None:
        given["sample_weight"] = sample_weight
    parts = {name: _delayed(name, each, X) for name, each in given.items()}
    counts = {name: len(each) for name, each in parts.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"The numbers of partitions differ: {counts}. {_SAME_PARTITIONS}"
        )
    parts.setdefault("sample_weight", [None] * counts["X"])
    return list(zip(*parts.values(), strict=True))


def _delayed(name: str, collection: Any, X: Any) -> list[Any]:
    if not isinstance(collection, _COLLECTIONS):
        raise TypeError(
            f"{name} must be a Dask array or frame, got {type(collection).__name__}. "
            "For rows in memory, call the estimator's own fit."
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


def read(index: int, X: Any, y: Any, weight: Any) -> tuple[Any, Any, Floats]:
    """Check one computed partition, and return its rows, labels and weights."""
    size = X.shape[0]
    y = np.asarray(y)
    y = column_or_1d(y) if len(y) else y.ravel()
    weight = np.ones(size) if weight is None else np.asarray(weight, np.float64)
    if len(y) != size or weight.shape != (size,):
        raise ValueError(
            f"Partition {index} has {size} rows in X, but y has the shape {y.shape} "
            f"and the weights {weight.shape}. {_SAME_PARTITIONS}"
        )
    if not ((weight >= 0) & (weight < np.inf)).all():
        raise ValueError("sample_weight contains negative values, NaN or infinity.")
    return sparse.csr_matrix(X) if sparse.issparse(X) else X, y, weight
