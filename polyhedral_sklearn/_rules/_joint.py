"""One face for each class, fitted together on the softmax of their scores.

Against the rest, a small class amid many others needs a whole box, which its few rows
cannot pay for. Together, one face each can do.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from .._core import lbfgs
from .._core.arrays import Floats, Indices, Mask
from .._model.term import Term
from ._candidates import REACH, WHOLE_WIDTH
from ._catalogue import Catalogue, ScaledTerm
from ._objective import DAMPING, INTERCEPT, TOKEN, CardProblem, Faces, Fit
from ._polyhedron import REFITS
from ._prices import column_prices
from ._rounding import CardPolyhedron
from ._start import RIDGE, STRAY
from ._task import ROWS_PER_SIDE, CardTask, Limits, as_counts, sample

RIDGE_ROUNDS = 2  # the estimate of the ridge hardly moves after these
LEAST_ROWS = 100  # of a class in the sample, however many classes share it
MAX_STEPS = 100  # of L-BFGS; more would only sharpen faces that are already right


class Softmax:
    """Multinomial regression on standard terms, the first of which is 1."""

    def __init__(self, design: Floats, labels: Indices, weight: Floats) -> None:
        self.design, self.labels, self.weight = design, labels, weight
        self._own = labels, np.arange(len(labels))

    def loss(self, scores: Floats) -> float:
        """Return the search's loss at the best sharpness, with a row for each class."""

        def at(power: float) -> float:
            chance = np.exp(log_softmax(2**power * scores, axis=0)[self._own])
            return -self.weight @ np.log((1 - STRAY) * chance + STRAY / len(scores))

        # From an eighth to four times as sharp, and only roughly: the minimum is flat.
        return minimize_scalar(at, bounds=(-3, 2), options={"xatol": 0.1}).fun

    def fit(self, coef: Floats, live: Mask, ridge: float) -> Floats:
        """Return the coefficients, of which only the `live` ones may be non-zero."""
        coef, penalty = coef * live, ridge * (np.arange(live.shape[1]) > 0)

        def objective(values: Floats) -> tuple[float, Floats]:
            coef[live] = values
            logs = log_softmax(coef @ self.design, axis=0)
            residual = np.exp(logs)
            residual[self._own] -= 1
            slope = residual @ (self.design * self.weight).T + penalty * coef
            loss = (penalty * coef**2).sum() / 2 - self.weight @ logs[self._own]
            return loss, slope[live]

        coef[live] = lbfgs.minimise(objective, coef[live], 1e-7, MAX_STEPS)
        return coef

    def curvatures(self, coef: Floats) -> Floats:
        """Return the loss's curvature by each coefficient, if the intercepts follow."""
        chances = np.exp(log_softmax(coef @ self.design, axis=0))
        curvature = chances * (1 - chances) * self.weight
        sums, squares = curvature @ self.design.T, curvature @ (self.design**2).T
        return (squares - sums**2 / (sums[:, :1] + 1e-9))[:, 1:]

    def freedom(self, coef: Floats, live: Mask, ridge: float) -> Floats:
        """Return by how much each coefficient flatters the loss (Takeuchi 1976).

        That is about 1, as in Akaike's test, but less where the prior decides the
        coefficient, and next to nothing where no row is near an error.
        """
        residual = np.exp(log_softmax(coef @ self.design, axis=0))
        residual[self._own] -= 1
        curvature = self.curvatures(coef)
        noise = (residual**2 * self.weight) @ (self.design[1:] ** 2).T
        return np.minimum(noise, curvature) / (curvature + ridge) * live[:, 1:]

    def settled(self, coef: Floats, live: Mask, ridge: float) -> tuple[Floats, float]:
        """Return a fit and its ridge, estimated in turn (MacKay 1992)."""
        for _ in range(RIDGE_ROUNDS):
            curvature = self.curvatures(coef := self.fit(coef, live, ridge))
            free = (curvature / (curvature + ridge))[live[:, 1:]].sum()
            ridge = max(free / ((coef[:, 1:] ** 2).sum() + DAMPING), DAMPING)
        return self.fit(coef, live, ridge), ridge


def fit_together(
    task: CardTask, labels: Indices, rivals: list[CardPolyhedron]
) -> Iterator[Fit] | None:
    """Return a face for each class, if that is cheaper than the `rivals`.

    Labels are positions in `rivals`, whose columns are the ones to choose from.
    """
    alone = (task.is_one_observation(labels == k) for k in range(len(rivals)))
    if any(alone) or any(each.face for each in task.limits.included):
        return None
    most = max(2 * ROWS_PER_SIDE // len(rivals), LEAST_ROWS)
    rows, weight = sample(labels, as_counts(task.evidence), most, task.random)
    # The rows count for as much as they did in the rivals' searches.
    weight *= min(rival.evidence for rival in rivals) / weight.sum()
    included = [each for rival in rivals for each in rival.included]
    catalogue = Catalogue(task.rows.take(rows), REACH)
    for candidate in included + (_pool(rivals) if task.limits.search else []):
        catalogue.number(candidate)
    if not (pool := catalogue.candidates):
        return None
    values = map(catalogue.values, range(len(pool)))
    softmax = Softmax(np.array([np.ones(len(rows)), *values]), labels[rows], weight)
    needed = np.zeros((len(rivals), len(pool)), bool)
    for own, rival in zip(needed, rivals, strict=True):
        own[list(map(catalogue.number, rival.included))] = True

    depths = np.array([rival.depth(catalogue.rows) for rival in rivals])
    to_beat = softmax.loss(depths) + sum(rival.price for rival in rivals)
    coef, live, ridge = _shortest(softmax, needed, task.limits)
    free = softmax.freedom(coef, live, ridge) * ~needed
    size = max(live.sum(axis=1).max() - 1, 1)
    price = softmax.loss(coef @ softmax.design) + (free @ [c.price for c in pool]).sum()
    price += free.sum() * column_prices(size, rivals[0].n_columns, 0.0).mean()
    if price >= to_beat or not coef[:, 1:].any():
        return None
    softmax.weight = weight * (task.weight[rows] / task.evidence[rows])
    coef = softmax.fit(coef, live, ridge)
    coef[:, 1:][needed & (abs(coef[:, 1:]) < TOKEN)] = TOKEN
    return _faces(softmax, coef, live, ridge, catalogue)


def _pool(rivals: list[CardPolyhedron]) -> list[ScaledTerm]:
    """Return the most used terms, without their caps."""
    uses = Counter[Term]()
    pool: dict[Term, ScaledTerm] = {}
    for candidate in (each for rival in rivals for each in rival.candidates):
        if candidate.term.shape == "linear":
            line = replace(candidate.term, low=-np.inf, high=np.inf)
            candidate = candidate._replace(term=line, price=0.0)
        key = replace(candidate.term, fills=())  # each class's sample has its own
        pool.setdefault(key, candidate)
        uses[key] += 1
    return [pool[key] for key, _ in uses.most_common(WHOLE_WIDTH)]


def _shortest(
    softmax: Softmax, needed: Mask, limits: Limits
) -> tuple[Floats, Mask, float]:
    """Prune by Wald tests. Return the coefficients, which are live, and the ridge.

    A term goes from all faces if it is worth less than its freedom over them together.
    Then each face is halved until it is within the limit. The `needed` terms stay.
    """
    live = np.ones((softmax.labels.max() + 1, len(softmax.design)), bool)
    live[:, 1:] = needed | limits.search
    coef, ridge = softmax.settled(np.zeros(live.shape), live, RIDGE)
    while True:
        curvature = softmax.curvatures(coef) * live[:, 1:]
        costs = coef[:, 1:] ** 2 * (curvature + ridge) / 2
        kept = live[:, 1:] & (costs.sum(0) > softmax.freedom(coef, live, ridge).sum(0))
        kept |= needed
        costs = np.where(needed, np.inf, costs * kept)
        ranks = np.argsort(np.argsort(-costs, axis=1, kind="stable"), axis=1)
        kept &= ranks < max(limits.max_terms, kept.sum(axis=1).max() // 2)
        if (kept == live[:, 1:]).all():
            coef, ridge = softmax.settled(coef, live, ridge)
            return coef, live, ridge
        live[:, 1:] = kept
        coef = softmax.fit(coef, live, ridge)


def _faces(
    softmax: Softmax, coef: Floats, live: Mask, ridge: float, catalogue: Catalogue
) -> Iterator[Fit]:
    """Yield each class's face, as a fit against the rest with the others given."""
    scores = coef @ softmax.design
    total = logsumexp(scores, axis=0)
    for label, own in enumerate(live):
        rest = total + np.log(np.maximum(-np.expm1(scores[label] - total), 1e-16))
        positive = softmax.labels == label
        problem = CardProblem(
            catalogue, positive, True, softmax.weight, *REFITS[-1], ridge, 0
        )
        terms = np.append(INTERCEPT, np.flatnonzero(own[1:]))
        faces = Faces(np.zeros_like(terms), terms, coef[label, own])
        yield Fit(replace(problem, offset=-rest), faces)
