"""Checks of the estimators' parameters, and of other plain arguments."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._spaces import KINDS, kind_of
from .._spaces.kernel import Params

MIN_GAMMA = 1e-6  # a thinner margin's square is lost in a kernel's rounding
SOLVERS = ("auto", "von_neumann", "perceptron", "discretized")
# The words that `inside` takes before any label, and the position that each names.
SIDES = {"auto": None, "positive": 1, "negative": 0}
_KERNELS = tuple(KINDS)


def is_integer(value: object, low: float) -> bool:
    return _number(value, low) and isinstance(value, Integral)


def check_integer(name: str, value: object, low: int) -> None:
    """Raise unless an argument is an integer of at least `low`. A bool is none."""
    if not is_integer(value, low):
        raise ValueError(f"{name} must be an integer >= {low}. Got {value!r}.")


def check_shares(**shares: object) -> None:
    """Raise unless each argument lies strictly between 0 and 1."""
    for name, share in shares.items():
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise ValueError(f"{name} must be between 0 and 1. Got {share!r}.")


def _number(value: Any, low: float = -inf, high: float = inf) -> bool:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and bool(low <= value <= high and abs(value) != inf)


def is_one_of(value: object, *options: str) -> bool:
    return isinstance(value, str) and value in options


def _weights(value: object) -> bool:
    return isinstance(value, Mapping) and all(_number(w, 0) for w in value.values())


Rule = tuple[Callable[[Any], bool], str]  # a test, and what it asks for in words

_RULES: dict[str, Rule] = {
    "gamma": (
        lambda v: _number(v, MIN_GAMMA, 1),
        f"a number from {MIN_GAMMA} to 1. It is the margin, as a share of the data's "
        "radius; the kernel's width (gamma in SVC) is kernel_gamma",
    ),
    "max_faces": (
        lambda v: v is None or is_one_of(v, "auto") or is_integer(v, 1),
        "'auto', None or an integer >= 1",
    ),
    "max_support": (lambda v: v is None or is_integer(v, 1), "None or an integer >= 1"),
    "kernel": (
        lambda v: (callable(v) and not isinstance(v, type)) or is_one_of(v, *_KERNELS),
        f"a callable k(A, B) or one of {_KERNELS}",
    ),
    "kernel_gamma": (
        lambda v: is_one_of(v, "scale", "median", "auto") or (_number(v, 0) and v > 0),
        "'scale', 'median', 'auto' or a positive number",
    ),
    "degree": (lambda v: is_integer(v, 1), "an integer >= 1"),
    "coef0": (_number, "a finite number"),
    "kernel_params": (lambda v: v is None or isinstance(v, Mapping), "None or a dict"),
    "inside": (np.isscalar, f"a class label or one of {tuple(SIDES)}"),
    "solver": (lambda v: is_one_of(v, *SOLVERS), f"one of {SOLVERS}"),
    "max_nodes": (
        lambda v: v is None or is_one_of(v, "auto") or is_integer(v, 0),
        "'auto', None or an integer >= 0",
    ),
    "class_weight": (
        lambda v: v is None or is_one_of(v, "balanced") or _weights(v),
        "None, 'balanced' or a dict of finite weights >= 0",
    ),
    "cache_size": (lambda v: _number(v, 0) and v > 0, "a positive number of megabytes"),
    "n_jobs": (
        lambda v: v is None or (is_integer(v, -inf) and v != 0),
        "None or a non-zero integer",
    ),
    "verbose": (
        lambda v: isinstance(v, (bool, np.bool_)) or is_integer(v, 0),
        "a boolean or an integer >= 0",
    ),
    "random_state": (
        lambda v: (
            v is None
            or isinstance(v, np.random.RandomState)
            or (is_integer(v, 0) and v < 2**32)
        ),
        "None, a RandomState or an integer from 0 to 2**32 - 1",
    ),
}


def check_parameters(
    params: Params,
    proper: bool = False,
    more: Mapping[str, Rule] | None = None,
) -> dict[str, Any]:
    """Return the parameters, NumPy's scalars as Python's, or name the first bad one.

    A `proper` learner needs a number for `t`. `more` has the rules for parameters that
    only one estimator takes.
    """
    t = params.get("t")
    if not (is_integer(t, 1) or (t is None and not proper)):
        wanted = "an integer >= 1" if proper else "None or an integer >= 1"
        raise ValueError(f"The 't' parameter must be {wanted}. Got {t!r}.")
    for name, (accepts, wanted) in {**_RULES, **(more or {})}.items():
        if name in params and not accepts(params[name]):
            raise ValueError(
                f"The {name!r} parameter must be {wanted}. Got {params[name]!r}."
            )
    most = params.get("max_faces")
    if t is not None and is_integer(most, 1) and t > most:
        raise ValueError(f"t={t} is more than max_faces={most}.")
    if params.get("max_support") is not None and params["solver"] != "auto":
        raise ValueError("max_support needs solver='auto'; the paper's have no cap.")
    if isinstance(params.get("kernel"), str):
        _check_kernel_params(params["kernel"], params["kernel_params"] or {})
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in params.items()}


def _check_kernel_params(kernel: str, params: Params) -> None:
    """Hold a named kernel's `kernel_params` to the rules of what they override."""
    if unknown := sorted(set(params) - set(kind_of(kernel).parameters)):
        raise ValueError(
            f"kernel_params has {unknown}, which {kernel!r} does not take."
        )
    for name, value in params.items():
        accepts, wanted = _RULES["kernel_gamma" if name == "gamma" else name]
        if not accepts(value):
            raise ValueError(
                f"kernel_params[{name!r}] must be {wanted}. Got {value!r}."
            )
