"""The rows that a proof rests on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.arrays import Indices


def conflicts(certificate: Mapping[str, Any]) -> Indices:
    """Return the training rows that a proof rests on.

    These rows alone cannot be separated. If the data should have been separable, at
    least one of them has the wrong label. They are not a list of wrong labels: a proof
    stops at its first contradiction, so most of these rows are usually labelled rightly
    and most wrong labels are not among them. To find those, rank the rows by how
    strongly held-out scores disagree with their labels.

    Parameters
    ----------
    certificate : dict
        A ``certificate_``; with three or more classes, one of its entries.

    Returns
    -------
    rows : ndarray of shape (n_rows,)
        Positions in X, in ascending order. Of repeated rows, only the first is named.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.certificates import conflicts
    >>> X, y = [[0], [1], [2], [8], [9]], [1, 0, 1, 0, 0]
    >>> model = ProperPolyhedralClassifier(inside="positive").fit(X, y)
    >>> conflicts(model.certificate_).tolist()
    [0, 1, 2]
    """
    if not isinstance(certificate, Mapping) or "rows" not in certificate:
        raise ValueError(
            f"Expected one certificate, got {type(certificate).__name__}. Only a "
            "refuted fit has one, and with many classes certificate_ is a list."
        )
    return np.unique(np.asarray(certificate["rows"], dtype=np.intp))
