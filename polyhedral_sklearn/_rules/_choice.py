"""Choosing among searches, and keeping only what the observations support."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from .._core.arrays import Floats, Mask, largest
from ._candidates import Candidates
from ._moves import without_terms
from ._objective import INTERCEPT, Faces, Fit, minimize, settled
from ._prices import (
    card_price,
    few_rows_prices,
    price,
    price_of_size,
    price_with_faces,
    strict_cut_prices,
)
from ._search import PROGRESS, WALD_SLACK, TermSearch
from ._start import starting_fit

# The second class goes inside only if that lowers the price by this share. Otherwise a
# slight bend would turn the card inside out from one sample to the next.
SIDE_GAIN = 0.01
# Flipped labels are first taken to be all errors, and then those that are weighted by
# these powers of |2p - 1|: there the model itself expects next to none.
SURENESS = (0, 8, 8)
MAX_FLIPS = 0.4  # at 0.5 the labels would say nothing
AUC_ERROR = 0.4  # about its standard error, if the smaller class had one row
# Under this prior a steep face costs about as much as the choice of its place.
BOX_RIDGE = 0.05
# Faces start with these log-odds at the nearest rows, or with the steepest slope.
DEPTH, STEEPEST = 4.0, 50.0


def choose_terms(
    candidates: Candidates, positive: Mask, sides: tuple[bool, ...]
) -> Fit:
    """Return the polyhedron that the rows support, around one of the `sides`."""
    start = starting_fit(candidates, positive, sides[0])
    if not candidates.limits.search:
        # One face serves either class.
        tried = sides[1:] if start.faces.n_faces > 1 else ()
        starts = [starting_fit(candidates, positive, side) for side in tried]
        return _without_flips(_better_side(start, starts), None)

    others = (starting_fit(candidates, positive, side) for side in sides[1:])
    found = [_search_or_box(each, candidates) for each in (start, *others)]
    best = _better_side(found[0], found[1:])
    if best.faces.n_faces > start.faces.n_faces:
        # A search that went over to more faces has hardly tried to do without them.
        fewest = TermSearch(start, candidates, start.faces.n_faces).run()
        best = min(fewest, best, key=price_with_faces)
    best = _pruned(_without_flips(best, candidates), few_rows_prices)
    if not _beats_noise(best, start, candidates):
        return start
    if best.faces.n_faces == 1 and best.problem.holds_positive != sides[0]:
        turned = replace(best.problem, holds_positive=sides[0])
        return Fit(turned, best.faces._replace(value=-best.faces.value))
    return best


def _better_side(first: Fit, others: list[Fit]) -> Fit:
    to_beat = (1 - SIDE_GAIN) * price_with_faces(first) - PROGRESS
    return next((fit for fit in others if price_with_faces(fit) < to_beat), first)


def _search_or_box(start: Fit, candidates: Candidates) -> Fit:
    fit = TermSearch(start, candidates).run()
    if (fit.depth * fit.problem.wrong_way < 0).all():
        return fit
    return min(fit, _clean_box(start, candidates) or fit, key=price)


def _without_flips(fit: Fit, candidates: Candidates | None) -> Fit:
    """Allow for labels that seem to be flipped, and search the `candidates` again.

    Otherwise terms would be spent on keeping the probabilities away from 0 and 1.
    """
    flipped = fit
    for power in SURENESS:
        problem = flipped.problem
        weight = problem.weight * abs(np.tanh(flipped.depth / 2)) ** power
        errors = weight @ (flipped.depth * problem.wrong_way > 0)
        flips = min(errors / (weight.sum() + 1), MAX_FLIPS)
        flipped = minimize(Fit(replace(problem, flips=flips), flipped.faces))
    if flips <= problem.stray or price(flipped) >= price(fit):
        return fit
    if candidates is not None:
        start = starting_fit(candidates, problem.positive, problem.holds_positive)
        again = TermSearch(Fit(flipped.problem, start.faces), candidates).run()
        flipped = min(again, flipped, key=price_with_faces)
    return flipped if _ranks_as_well(flipped, fit) else fit


def _ranks_as_well(one: Fit, other: Fit) -> bool:
    """Return whether a fit's AUC is within about a standard error of another's.

    Flips have no order. Errors that other terms can rank are something else.
    """
    inside, weight = one.problem.inside, one.problem.weight
    aucs = [roc_auc_score(inside, f.depth, sample_weight=weight) for f in (one, other)]
    error = AUC_ERROR / np.sqrt(np.bincount(inside, weight).min())
    return bool(aucs[0] > aucs[1] - error)


def _pruned(fit: Fit, surcharges: Callable[[Fit], Floats]) -> Fit:
    """Drop terms for as long as that pays, with a surcharge on each coefficient."""

    def full_price(fit: Fit) -> float:
        return price(fit) + surcharges(fit).sum()

    while fit.faces.n_terms:
        most = WALD_SLACK * price_of_size(fit) / fit.faces.n_terms
        faces = without_terms(fit, 1, most, surcharges(fit))
        smaller = faces and settled(fit.problem, faces)
        if not smaller or full_price(smaller) >= full_price(fit):
            break
        fit = smaller
    return fit


def _beats_noise(fit: Fit, start: Fit, candidates: Candidates) -> bool:
    """Return whether the columns tell anything about the labels, beyond `start`.

    Prices that suit a table with some useful columns let most tables without any have
    a card. So some part of the card must clear a higher bar.
    """
    bar = price(start) - card_price(start.problem)

    def clears(fit: Fit) -> bool:
        return price(fit) + strict_cut_prices(fit).sum() < bar

    if clears(fit) or clears(_pruned(fit, strict_cut_prices)):
        return True
    # Plain columns show a weak trend sooner than their steps do.
    problem, in_steps = start.problem, candidates.limits.mode == "steps"
    if not (in_steps and fit.faces.n_terms) or problem.included:
        return False
    if (lines := candidates.as_lines()) is None:
        return False
    empty = starting_fit(lines, problem.positive, problem.holds_positive)
    return clears(TermSearch(empty, lines, 1).run())


def _clean_box(start: Fit, candidates: Candidates) -> Fit | None:
    """Return one-column faces that exclude all outer rows, if the limits allow any.

    On a few dozen rows, as of a designed experiment, the search cannot afford such a
    box: no face helps alone, and the prior keeps all of them shallow.
    """
    problem, lines = start.problem, candidates.block(start).lines()
    most = min(candidates.limits.max_terms, candidates.limits.max_faces)
    if not lines:
        return None
    numbers = [problem.catalogue.number(line) for line in lines]
    values = np.array([problem.catalogue.values(number) for number in numbers])
    signs = np.array([line.sign for line in lines]) * problem.direction
    sides = np.vstack([values, -values])
    inner, outer = sides[:, problem.inside].min(axis=1), sides[:, ~problem.inside]
    excluded = (outer < inner[:, None]) & (np.append(signs, -signs) >= 0)[:, None]
    left, value = problem.weight[~problem.inside], []
    terms: list[int] = []
    while left.any():
        side = largest(excluded @ left, 1)[0]
        if len(terms) == 2 * most or not left[excluded[side]].any():
            return None
        left = left * ~excluded[side]
        gap = (inner[side] - outer[side, excluded[side]].max()) / 2
        slope = DEPTH / max(gap, DEPTH / STEEPEST)
        terms += [INTERCEPT, numbers[side % len(lines)]]
        value += [slope * (gap - inner[side]), slope if side < len(lines) else -slope]
    faces = Faces(np.arange(len(terms)) // 2, np.array(terms), np.array(value))
    if not problem.matches(faces).any(axis=1).all():
        return None
    return minimize(Fit(replace(problem, ridge=BOX_RIDGE), faces))
