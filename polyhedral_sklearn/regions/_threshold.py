"""A threshold that bounds the share of outside rows that a model accepts."""

from copy import deepcopy
from decimal import ROUND_UP, Context
from math import ceil, expm1, log1p

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils import check_consistent_length, column_or_1d

from .._core.arrays import Floats
from .._table import TableLike, with_column_order
from .._unwrap import wanted_class
from .._validation.parameters import check_shares
from ._request.request import two_class_parts

# SQL, ONNX and float32 columns all round a score in their own way, so the threshold
# keeps its distance from every row. Both of these are shares of a typical score.
_TIE = 1e-6  # scores this close are on the same side of it
_WIDEST_GAP = 1e-3  # more room than this would only reject good rows
# Scores of whole points or whole hours lie on a lattice, and so may the middle of a gap
# between two of them. This share of the gap, being irrational, does not.
_SHARE_OF_GAP = (3 - 5**0.5) / 2


def limit_false_accepts(
    model: BaseEstimator,
    X: TableLike,
    y: ArrayLike,
    *,
    rate: float = 0.05,
    confidence: float = 0.95,
    inside_class: object = None,
) -> FixedThresholdClassifier:
    """Move a model's boundary so that it accepts at most `rate` of outside rows.

    The threshold lies a little above an order statistic of the outside rows' scores:
    the lowest one that gives the bound, whatever their distribution. This is the
    Neyman-Pearson umbrella algorithm of Tong, Feng and Li. The region grows if the
    model was stricter than it had to be.

    The bound holds for rows drawn like those of X. It does not hold for a point that an
    optimiser chooses.

    Parameters
    ----------
    model : estimator
        A fitted two-class polyhedral classifier with any kernel, bare or in a pipeline,
        a search or a wrapper.
    X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        Independent rows that the model was neither fitted nor tuned on.
    y : array-like of shape (n_samples,)
        Their labels. Only the rows that should not be accepted decide the bound.
    rate : float, default=0.05
        The largest share of outside rows that may be accepted, between 0 and 1.
    confidence : float, default=0.95
        The least probability, over draws of X, that the bound holds.
    inside_class : label, default=None
        The class to accept, which may be either. It is needed unless the model was
        fitted with `inside`.

    Returns
    -------
    limited : FixedThresholdClassifier
        Fitted, over a frozen copy of the model.

    Raises
    ------
    ValueError
        If the class to accept is not named, or there are too few rows of the other. The
        message says how many are needed, and what rate these can guarantee.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier, regions
    >>> from polyhedral_sklearn.datasets import make_polyhedron
    >>> X, y = make_polyhedron(2000, 3, flip_y=0.02, random_state=0)
    >>> model = ProperPolyhedralClassifier(inside="positive").fit(X[:1000], y[:1000])
    >>> limited = regions.limit_false_accepts(model, X[1000:], y[1000:], rate=0.1)
    >>> bool(limited.predict(X[y == 0]).mean() < 0.1)
    True
    """
    check_shares(rate=rate, confidence=confidence)
    parts = two_class_parts(model)
    fitted = parts.model
    classes = fitted.classes.tolist()
    inside = classes.index(wanted_class(parts, inside_class))
    X, labels = with_column_order(X, fitted.names), column_or_1d(y)
    check_consistent_length(X, labels)
    if unknown := set(labels.tolist()) - set(classes):
        raise ValueError(
            f"y has labels such as {unknown.pop()!r}, but the model's are {classes}."
        )
    outside = labels == classes[1 - inside]
    allowed = _most_accepted(int(outside.sum()), float(rate), float(confidence))

    if parts.steps:
        X = deepcopy(X)  # a step may work in place
    # Probabilities come second, since they round to ties near 0 and 1.
    if hasattr(model, method := "decision_function"):
        scores = model.decision_function(X) * (1 if inside else -1)
    else:
        method, scores = "predict_proba", model.predict_proba(X)[:, inside]
    return FixedThresholdClassifier(
        FrozenEstimator(deepcopy(model)),
        threshold=_clear_above(np.sort(scores[outside])[-1 - allowed], scores),
        pos_label=classes[inside],
        response_method=method,
    ).fit(X, fitted.classes[np.where(outside, 1 - inside, inside)])


def _most_accepted(n_outside: int, rate: float, confidence: float) -> int:
    """Return how many of the outside rows may score above the threshold.

    With k above it, the bound fails only if at most k rows fell among the top `rate`
    of their distribution, which is a binomial tail.
    """
    risks = binom.cdf(np.arange(n_outside), n_outside, rate)
    safe = np.count_nonzero(risks <= 1 - confidence)
    if not safe:
        needed = max(ceil(log1p(-confidence) / log1p(-rate)), n_outside + 1)
        raise ValueError(
            f"rate={rate} with confidence={confidence} needs at least {needed} rows of "
            f"the outside class, but y has {n_outside}. "
            + _best_guarantee(n_outside, confidence)
        )
    return int(safe) - 1


def _best_guarantee(n_outside: int, confidence: float) -> str:
    """Say which rate holds if all the rows are rejected, rounded up to three digits."""
    least = -expm1(log1p(-confidence) / n_outside) if n_outside else 1.0
    least *= 1 + 1e-9  # a rate right on the edge might be refused for rounding
    rate = Context(prec=3, rounding=ROUND_UP).create_decimal(least)
    return f"These can guarantee {f'rate={rate}' if rate < 1 else 'no rate'}."


def _clear_above(score: float, scores: Floats) -> float:
    """Return a threshold in the first gap between the scores from `score` upwards."""
    sizes = np.abs(scores[scores != 0])
    typical = max(abs(score), np.median(sizes)) if len(sizes) else 1.0
    higher = np.sort(scores[scores >= score]).astype(np.float64)
    gaps = np.diff(higher, append=np.inf)
    first = np.argmax(gaps > _TIE * typical)
    gap = min(gaps[first], _WIDEST_GAP * typical)
    return float(higher[first] + _SHARE_OF_GAP * gap)
