"""Choosing the terms: a floating search (Pudil et al. 1994), forwards and backwards."""

import numpy as np

from .._core.arrays import largest
from . import _moves as moves
from ._objective import Faces, Fit, Problem, constant, minimize

# A face has an intercept and a choice of where to cut, besides its terms.
FACE_PRICE = 2.0
# A little over Akaike's 1, and over what the prior gains by repeating a column.
LEAST_PRICE = 1.25
# Terms beyond the limit, so that a late pair can displace earlier ones.
OVERSHOOT = 2
# Terms that may fail to pay before the search stops: some only pay together.
PATIENCE = 3
# Newton steps after which proposals are compared.
TRIAL_STEPS = 3
# The least fall in price that counts. It is over the error of a fit, or the search
# would go round in circles.
PROGRESS = 0.1


def price(fit: Fit) -> float:
    """Return the loss, plus about what as many terms and faces would gain on noise.

    Of d useless columns, the k-th best gains about log(d / k) in log-likelihood.
    """
    ranks = np.arange(1, fit.faces.n_terms + 1)
    terms = np.maximum(np.log1p(fit.problem.table.shape[0] / ranks), LEAST_PRICE).sum()
    return fit.loss + float(terms) + FACE_PRICE * (fit.faces.n_faces - 1)


class Records:
    """The least price at each number of terms, and the best fit within the limit."""

    def __init__(self, start: Fit, max_terms: int) -> None:
        self.best = start
        self._prices = {0: price(start)}
        self._max_terms = max_terms

    def enter(self, fit: Fit) -> bool:
        """Return whether the fit is the best yet of its size, and if so record it."""
        size, cost = fit.faces.n_terms, price(fit)
        if not cost < self._prices.get(size, np.inf) - PROGRESS:
            return False
        self._prices[size] = cost
        if size <= self._max_terms and cost < price(self.best):
            self.best = fit
        return True

    def horizon(self) -> int:
        """Return the most terms that are worth trying."""
        return min(self._max_terms + OVERSHOOT, self.best.faces.n_terms + PATIENCE)


def search(problem: Problem, max_terms: int, max_faces: int) -> Fit:
    """Return the polyhedron of the least price found within the limits."""
    records = Records(constant(problem), max_terms)
    if not problem.table.shape[0]:
        return records.best
    candidates = moves.Candidates(problem)
    _grow(records.best, records, candidates, max_faces)
    while _fold(records, max_faces):
        _grow(records.best, records, candidates, max_faces)
    return records.best


def _grow(
    fit: Fit, records: Records, candidates: moves.Candidates, max_faces: int
) -> None:
    """Add a term at a time, and after each drop terms while that sets records."""
    while fit.faces.n_terms < records.horizon():
        block = candidates.block(fit)
        proposals = moves.with_new_term(fit, block)
        if fit.faces.n_terms and fit.faces.n_faces < max_faces:
            proposals += moves.with_new_face(fit, block)
        if not proposals:
            return
        size, fit = fit.faces.n_terms, _best_of(fit.problem, proposals)
        if not records.enter(fit) and fit.faces.n_terms <= size:
            return
        while fit.faces.n_terms > 1 and records.enter(smaller := _shrunk(fit)):
            fit = smaller


def _fold(records: Records, max_faces: int) -> bool:
    """Fold a face and cut back to as many terms. Return whether that was better.

    This finds faces that have to share their columns, and so do not grow from one.
    """
    start = records.best
    if start.faces.n_terms < 2 or start.faces.n_faces == max_faces:
        return False
    fit = minimize(Fit(start.problem, moves.with_a_fold(start)))
    if price(fit) < price(start):
        records.enter(fit)
        while fit.faces.n_terms > start.faces.n_terms:
            records.enter(fit := _shrunk(fit))
    return records.best is not start


def _shrunk(fit: Fit) -> Fit:
    return _best_of(fit.problem, moves.without_a_term(fit))


def _best_of(problem: Problem, proposals: list[Faces]) -> Fit:
    trials = [minimize(Fit(problem, faces), TRIAL_STEPS) for faces in proposals]
    return minimize(trials[largest(-np.array([price(fit) for fit in trials]), 1)[0]])
