"""From fitted arrays to face scores, a chunk of rows at a time."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from ._core.arrays import Floats, chunks
from ._spaces import restored, scale_error
from ._validation import require_finite


def polyhedra(n_faces: Any) -> list[slice]:
    """Return the faces of each polyhedron, given how many each has."""
    ends = np.cumsum(n_faces).tolist()
    return [slice(start, end) for start, end in pairwise([0, *ends])]


def scores_in_chunks(
    state: Mapping[str, Any], X: Any, rough: bool = False
) -> Iterator[tuple[slice, Floats, float]]:
    """Yield each chunk's rows, its scores (n_faces, n_rows) and their doubt.

    `state` holds an estimator's fitted attributes. The doubt is zero unless `rough`
    allowed float32 kernel values.
    """
    kernel, intercept = restored(state["_kernel"]), state["intercept_"]
    # A chunk stays well within scikit-learn's `working_memory`.
    width = len(intercept) + (0 if sparse.issparse(X) else int(np.prod(X.shape[1:])))
    allowed = int(get_config()["working_memory"] * 2**20) // (64 * width)
    for span in chunks(X.shape[0], min(allowed, 2**14, 2**22 // width)):
        rows = X if span.stop - span.start == X.shape[0] else X[span]
        with np.errstate(over="ignore", invalid="ignore"):
            scores, doubt = kernel.products(state, rows, rough)
            scores += intercept[:, None]
            finite = np.isfinite(scores.sum()) or np.isfinite(scores).all()
        if not finite:
            if X.dtype.kind == "f":
                require_finite(X)
            raise ValueError(scale_error("A score"))
        yield span, scores, doubt
