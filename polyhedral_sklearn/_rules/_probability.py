"""From `decision_function` to probabilities.

They are ``(1 - flat) * softmax(sharpness * scores) + flat * uniform``. Scores are
fitted as log-odds, so with two classes and clean labels that is nearly the logistic
function. A `sharpness` under 1 makes up for fitting three or more classes one at a
time, and `flat` for labels that are wrong at any depth.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from .._core.arrays import Floats, Indices
from .._model.model import NEVER

# Training rows flatter the scores, so they may only soften them.
SHARPNESS = (0.1, 1.0)
# The least share keeps the loss of a wild row finite.
FLAT = (1e-6, 0.9)


def probabilities(decision: Floats, sharpness: float, flat: float) -> Floats:
    """Return each class's probability. The largest is the predicted class's."""
    scores = _by_class(decision)
    possible = scores != NEVER
    result = (1 - flat) * softmax(sharpness * scores, axis=1)
    result += flat * possible / possible.sum(axis=1, keepdims=True)
    # A lead too small to survive the arithmetic must still show.
    winners = scores.argmax(axis=1)
    rows = np.flatnonzero(result.argmax(axis=1) != winners)
    result[rows, winners[rows]] = np.nextafter(result[rows].max(axis=1), 1)
    return result


def calibrate(decision: Floats, labels: Indices, weight: Floats) -> dict[str, float]:
    """Return the likeliest arguments of `probabilities`. Weights must be positive."""
    present, labels = np.unique(labels, return_inverse=True)
    scores = _by_class(decision).T[present]
    scores -= scores.max(axis=0)
    own = scores[labels, np.arange(len(labels))]
    weight, uniform = weight / weight.sum(), 1 / len(present)

    def loss(point: Floats) -> tuple[float, Floats]:
        sharpness, flat = point
        odds = np.exp(sharpness * scores)
        total = odds.sum(axis=0)
        chance = np.exp(sharpness * own) / total
        likelihood = (1 - flat) * chance + flat * uniform
        lead = own - (odds * scores).sum(axis=0) / total
        slopes = np.array([(1 - flat) * chance * lead, uniform - chance])
        return -weight @ np.log(likelihood), -slopes @ (weight / likelihood)

    start = (SHARPNESS[1], uniform / 10)
    best = minimize(loss, start, method="SLSQP", jac=True, bounds=(SHARPNESS, FLAT)).x
    return {"sharpness": float(best[0]), "flat": float(best[1])}


def _by_class(decision: Floats) -> Floats:
    if decision.ndim == 2:
        return decision
    return np.column_stack([np.zeros_like(decision), decision])
