"""One face for each class, fitted together on the softmax of their scores.

Against the rest, a small class amid many others needs a whole box, which its few rows
cannot pay for. Together, one face each can do.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, logsumexp

from .._core.arrays import Floats, Indices, Mask
from ._candidates import REACH, WHOLE_WIDTH
from ._catalogue import Candidate, Catalogue
from ._objective import INTERCEPT, Faces, Fit, Problem
from ._polyhedron import (
    REFITS,
    RIDGE,
    ROWS_PER_SIDE,
    SHRINKAGE,
    Task,
    as_counts,
    sample,
)
from ._rounding import Polyhedron
from ._search import term_prices

# The share of the terms that each round of pruning keeps.
KEPT = 0.7
LEAST_ROWS = 100  # of a class, in the sample
MAX_STEPS = 100


class Softmax:
    """Multinomial regression on standard terms, the first of which is 1."""

    def __init__(self, design: Floats, labels: Indices, weight: Floats) -> None:
        self.design, self.labels, self.weight = design, labels, weight
        self._own = labels, np.arange(len(labels))

    def loss(self, scores: Floats) -> float:
        """Return the log-loss at the best sharpness, of scores (n_classes, n_rows)."""

        def at(power: float) -> float:
            return -self.weight @ log_softmax(2**power * scores, axis=0)[self._own]

        return minimize_scalar(at, bounds=(-3, 2), options={"xatol": 0.1}).fun

    def fit(self, start: Floats, live: Mask, ridge: float) -> Floats:
        """Return the coefficients, of which only the `live` ones may be non-zero."""
        coef, penalty = start * live, ridge * (np.arange(live.shape[1]) > 0)

        def objective(values: Floats) -> tuple[float, Floats]:
            coef[live] = values
            logs = log_softmax(coef @ self.design, axis=0)
            residual = np.exp(logs)
            residual[self._own] -= 1
            slope = residual @ (self.design * self.weight).T + penalty * coef
            loss = (penalty * coef**2).sum() / 2 - self.weight @ logs[self._own]
            return loss, slope[live]

        options = {"maxiter": MAX_STEPS, "ftol": 1e-7}
        best = minimize(
            objective, coef[live], jac=True, method="L-BFGS-B", options=options
        )
        coef[live] = best.x
        return coef

    def pruned(self, coef: Floats, live: Mask, most: int) -> Mask:
        """Return `live` without the terms that Wald tests miss least."""
        chances = np.exp(log_softmax(coef @ self.design, axis=0))
        curvature = chances * (1 - chances) * self.weight
        sums, squares = curvature @ self.design.T, curvature @ (self.design**2).T
        costs = coef**2 * (squares - sums**2 / (sums[:, :1] + 1e-9) + RIDGE)
        costs[:, 0] = np.inf
        size = live[:, 1:].sum(axis=1).max()
        if size > most:
            ranks = np.argsort(np.argsort(-costs, axis=1, kind="stable"), axis=1)
            return live & (ranks <= max(most, size // 2))
        kept = live & (costs > np.quantile(costs[:, 1:][live[:, 1:]], 1 - KEPT))
        return kept


def fit_together(
    task: Task, labels: Indices, rivals: list[Polyhedron]
) -> Iterator[Fit] | None:
    """Return a face for each class, if that is cheaper than the `rivals`.

    Labels are positions in `rivals`, whose columns are the ones to choose from.
    """
    if not (pool := _pool(rivals)):
        return None
    most = max(2 * ROWS_PER_SIDE // len(rivals), LEAST_ROWS)
    counts = as_counts(labels, task.evidence)
    rows, weight = sample(labels, counts, most, task.random)
    weight *= counts[rows].sum() / weight.sum()
    catalogue = Catalogue(task.rows.take(rows), REACH)
    values = [catalogue.values(catalogue.number(candidate)) for candidate in pool]
    softmax = Softmax(np.array([np.ones(len(rows)), *values]), labels[rows], weight)

    depths = np.array([rival.depth(catalogue.rows) for rival in rivals])
    to_beat = softmax.loss(depths) + sum(rival.price for rival in rivals)
    prices = np.array([candidate.price for candidate in pool])
    price, coef = _shortest(softmax, prices, task.max_terms, rivals[0].n_columns)
    if price >= to_beat:
        return None
    softmax.weight = weight * (task.weight[rows] / task.evidence[rows])
    return _faces(softmax, coef, catalogue)


def _pool(rivals: list[Polyhedron]) -> list[Candidate]:
    """Return the most used terms, without their caps."""
    uses, pool = Counter[object](), {}
    for candidate in (each for rival in rivals for each in rival.candidates):
        if candidate.term.shape == "linear":
            line = replace(candidate.term, low=-np.inf, high=np.inf)
            candidate = candidate._replace(term=line, price=0.0)
        key = replace(candidate.term, fills=())  # each class's sample has its own
        pool.setdefault(key, candidate)
        uses[key] += 1
    return [pool[key] for key, _ in uses.most_common(WHOLE_WIDTH)]


def _shortest(
    softmax: Softmax, prices: Floats, max_terms: int, n_columns: int
) -> tuple[float, Floats]:
    """Prune in rounds, down to the limit and then while the price falls."""
    live = np.ones((softmax.labels.max() + 1, len(softmax.design)), bool)
    coef = np.zeros(live.shape)
    best = np.inf, coef
    while (sizes := live[:, 1:].sum(axis=1)).any():
        coef = softmax.fit(coef, live, RIDGE)
        if sizes.max() <= max_terms:
            price = softmax.loss(coef @ softmax.design) + (live[:, 1:] @ prices).sum()
            price += sum(term_prices(size, n_columns).sum() for size in sizes)
            if price >= best[0]:
                break
            best = price, coef
        live = softmax.pruned(coef, live, max_terms)
    return best


def _faces(softmax: Softmax, coef: Floats, catalogue: Catalogue) -> Iterator[Fit]:
    """Refit as a polyhedron is, and yield each class's face given the others'."""
    live = (coef != 0) | (np.arange(coef.shape[1]) == 0)
    for _ in REFITS:
        ridge = SHRINKAGE / np.mean(coef[:, 1:][live[:, 1:]] ** 2)
        coef = softmax.fit(coef, live, ridge)
    scores = coef @ softmax.design
    total = logsumexp(scores, axis=0)
    for label, own in enumerate(live):
        rest = total + np.log(np.maximum(-np.expm1(scores[label] - total), 1e-16))
        positive = softmax.labels == label
        problem = Problem(
            catalogue, positive, True, softmax.weight, *REFITS[-1], ridge, 0
        )
        terms = np.append(INTERCEPT, np.flatnonzero(own[1:]))
        faces = Faces(np.zeros_like(terms), terms, coef[label, own])
        yield Fit(replace(problem, offset=-rest), faces)
