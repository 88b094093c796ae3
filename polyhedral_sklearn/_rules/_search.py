"""Choosing the terms: a floating search, forwards and backwards."""

import numpy as np

from . import _moves as moves
from ._objective import Faces, Fit, Problem, constant, minimize

OVERSHOOT = 2
PATIENCE = 3
TERM_PRICE = 0.5
FACE_PRICE = 2.0
TRIAL_STEPS = 3
PROGRESS = 0.1


def price(fit: Fit) -> float:
    """Return the loss, plus what the terms and faces would gain on pure noise."""
    ranks = np.arange(1, fit.faces.n_terms + 1)
    choice = np.log1p(fit.problem.table.shape[0] / ranks)
    extra_faces = fit.faces.n_faces - 1
    return fit.loss + float(np.sum(choice + TERM_PRICE)) + FACE_PRICE * extra_faces


def search(problem: Problem, max_terms: int, max_faces: int) -> Fit:
    """Return the polyhedron of the least price found within the limits."""
    fit = chosen = constant(problem)
    records = {0: price(fit)}
    width = problem.table.shape[0]
    if not width:
        return fit
    block = moves.Block(problem, np.arange(min(width, moves.SHORTLIST)))

    def improves(fit: Fit) -> bool:
        nonlocal chosen
        size, cost = fit.faces.n_terms, price(fit)
        if not cost < records.get(size, np.inf) - PROGRESS:
            return False
        records[size] = cost
        if size <= max_terms and cost < price(chosen):
            chosen = fit
        return True

    while fit.faces.n_terms < min(
        max_terms + OVERSHOOT, chosen.faces.n_terms + PATIENCE
    ):
        if width > moves.SHORTLIST:
            block = moves.Block(problem, moves.shortlist(fit))
        proposals = moves.with_new_term(fit, block)
        if fit.faces.n_terms and fit.faces.n_faces < max_faces:
            proposals += moves.with_new_face(fit, block)
        if not proposals:
            break
        grown = _best_of(problem, proposals)
        if not improves(grown) and grown.faces.n_terms <= fit.faces.n_terms:
            break
        fit = grown
        while fit.faces.n_terms > 1:
            smaller = _best_of(problem, moves.without_a_term(fit))
            if not improves(smaller):
                break
            fit = smaller
    return chosen


def _best_of(problem: Problem, proposals: list[Faces]) -> Fit:
    trials = [minimize(problem, faces, TRIAL_STEPS) for faces in proposals]
    return minimize(problem, min(trials, key=lambda fit: round(price(fit), 6)).faces)
