"""From an estimator's parameters to a kernel.

A kernel is kept as a plain dict, ``{"name": ..., "params": ...}``, in which the name is
a string or a callable and the parameters are resolved to numbers. `_pairing` evaluates
it.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse

from ._core.arrays import Floats, Indices, Matrix, squared_norms, take
from ._validation import check_kernel_params

Kernel = dict[str, Any]

_PARAMETERS = {
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "chi2": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "poly": ("gamma", "degree", "coef0"),
}


def resolve(
    params: Mapping[str, Any], X: Any, index: Indices, weight: Floats
) -> Kernel:
    """Return the kernel that an estimator's `params` describe for rows ``X[index]``."""
    name, extra = params["kernel"], dict(params["kernel_params"] or {})
    if callable(name):
        # set_params(kernel__width=...) must not reach a model that is already fitted.
        return {
            "name": deepcopy(name) if hasattr(name, "set_params") else name,
            "params": extra,
        }
    name = "poly" if name == "polynomial" else name
    known = _PARAMETERS.get(name, ())
    if unknown := sorted(set(extra) - set(known)):
        raise ValueError(f"kernel_params has {unknown}, which {name!r} does not take.")
    check_kernel_params(extra)
    values = {**params, "gamma": params["kernel_gamma"], **extra}
    if "gamma" in known and isinstance(values["gamma"], str):
        variance = _variance(X, index, weight) if values["gamma"] == "scale" else 1.0
        values["gamma"] = 1 / (X.shape[1] * variance)
    return {
        "name": name,
        "params": {key: np.array(values[key]).item() for key in known},
    }


def _variance(X: Matrix, index: Indices, weight: Floats) -> float:
    """Return the weighted variance of all entries, or 1 if they are all the same."""
    share, width = weight / weight.sum(), X.shape[1]
    rows = take(X, index).astype(np.float64, copy=False)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        values = rows.data if sparse.issparse(rows) else rows.ravel()
        unstored = (
            width - np.diff(rows.indptr) if sparse.issparse(rows) else np.zeros(1)
        )
        if not len(values) or (np.ptp(values) == 0 and not unstored.any()):
            return 1.0
        mean = float((share @ rows).mean())
        values -= mean
        if not sparse.issparse(rows):
            rows = values.reshape(rows.shape)
        variance = float(share @ (squared_norms(rows) + unstored * mean * mean)) / width
    if not 1e-300 < variance < 1e300:
        raise ValueError(scale_error("The variance of X"))
    return variance


def scale_error(what: str) -> str:
    """Return the message for a quantity beyond the range of float64."""
    return f"{what} is too large or too small for float64. Rescale X."


def is_definite(kernel: Kernel) -> bool:
    """Return whether the kernel is positive semi-definite whatever the data."""
    if kernel["name"] == "poly":
        return bool(kernel["params"]["coef0"] >= 0)
    return kernel["name"] in ("linear", "rbf", "laplacian", "cosine", "chi2")
