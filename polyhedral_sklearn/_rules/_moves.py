"""Promising changes to a polyhedron: terms added, swapped or dropped, and new faces."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from .._core.arrays import Floats, Indices, largest
from ._candidates import Block
from ._catalogue import Included, ScaledTerm
from ._objective import DAMPING, INTERCEPT, CardProblem, Faces, Fit

# The tests are rough, so this many new terms and new faces are tried, if they promise
# this share of what the best of their kind does.
N_PROPOSALS, LEAST_SHARE = 2, 0.7
# The most log-odds by which a new face starts to lower its tail: the quadratic
# estimate overshoots where the rows are nearly all of one class.
MAX_FALL = 3.0
# The least distance, in standard units, over which it does so.
LEAST_RUN = 0.05
TINY = 1e-300  # keeps a divisor positive


class Addition(NamedTuple):
    """A new term in a face, perhaps in place of the coefficient at `replaces`."""

    gain: float  # in single precision, so that rounding does not break ties
    face: int
    term: int
    replaces: int | None = None


class ScoreTests:
    """What each possible term would gain in one face, if the others may move too."""

    def __init__(self, fit: Fit, block: Block, face: int) -> None:
        problem, faces, share = fit.problem, fit.faces, fit.shares[face]
        self._fit, self._face = fit, face
        self._own = own = np.flatnonzero((faces.face == face) & faces.is_term)
        # A term's sums with these are the loss's slope by its coefficient, and then the
        # second derivatives by that and each present coefficient.
        amounts = np.vstack(
            [share * fit.residual, fit.jacobian * (share * fit.curvature)]
        )
        columns = problem.columns_of(faces)
        values = np.append(0, faces.value * (faces.face == face))
        effects = {
            j: values * np.append(0, columns == j) for j in columns[own].tolist()
        }
        self.terms = terms = block.terms(amounts.T, share**2 * fit.curvature, effects)
        # Take out what the present coefficients can do by themselves.
        cross = terms.sums[:, 1:]
        explained = cross @ fit.inverse
        slope = terms.sums[:, 0] - explained @ fit.gradient
        rest = terms.squares - np.einsum("ij,ij->i", explained, cross)
        self._curvature = np.maximum(rest, 0) + problem.ridge
        self._explained, self._value = explained[:, own], -slope / self._curvature
        self._signs = terms.sign * problem.direction
        self._gains = self._value**2 * self._curvature / 2 - terms.price
        possible = (self._value * self._signs >= 0) & (abs(slope) > DAMPING)
        self.gains = np.where(possible, self._gains, -np.inf)

    def additions(self) -> Iterator[Addition]:
        """Yield each column's best term, best first."""
        for row in _best_by_column(self.gains, self.terms.column):
            if (term := self._new_term(row)) is not None:
                yield Addition(float(np.float32(self.gains[row])), self._face, term)

    def swap(self) -> Addition | None:
        """Return the best exchange of a term for another, if any gains."""
        fit, own, explained = self._fit, self._own, self._explained
        if not explained.size:
            return None
        # Once a candidate is in: each old coefficient, its variance, and what dropping
        # it would do to the candidate's.
        old = fit.faces.value[own] - explained * self._value[:, None]
        pull = explained / self._curvature[:, None]
        ratio = old / (fit.inverse[own, own] + explained * pull)
        new = self._value[:, None] + pull * ratio
        gains = self._gains[:, None] - old * ratio / 2
        gains += fit.problem.field("price", fit.faces)[own]
        gains[new * self._signs[:, None] < 0] = -np.inf
        # An included column may change its term, but for another of its own.
        leaving = self.terms.column[:, None] != fit.problem.columns_of(fit.faces)[own]
        gains[leaving & fit.problem.needed(fit.faces)[own]] = -np.inf
        gains[:, fit.problem.needed(fit.faces, for_columns=False)[own]] = -np.inf
        row, at = divmod(largest(gains.ravel(), 1)[0], len(own))
        term = self._new_term(row) if gains[row, at] > 0 else None
        if term is None:
            return None
        return Addition(float(np.float32(gains[row, at])), self._face, term, own[at])

    def best_of_column(self, included: Included) -> int | None:
        """Return the column's best term, even if it earns nothing, or None for none."""
        catalogue = self._fit.problem.catalogue
        rows = np.flatnonzero(self.terms.column == included.column)
        ranked = rows[np.lexsort((-self._gains[rows], -self.gains[rows]))]
        terms = (catalogue.number(self.terms.term(row)) for row in ranked)
        return next((k for k in terms if catalogue.fulfils(k, included)), None)

    def _new_term(self, row: int) -> int | None:
        term = self._fit.problem.catalogue.number(self.terms.term(row))
        return None if term in self._fit.faces.term[self._own] else term


def with_new_terms(fit: Fit, tests: list[ScoreTests], count: int) -> list[Faces]:
    """Add the `count` best terms, or to add one, propose each of the best."""
    most = max(count, N_PROPOSALS)
    found = [each for test in tests for each in islice(test.additions(), most)]
    best = sorted(found, key=lambda each: -each.gain)[:most]
    if count > 1 and best:
        _, faces, terms, _ = zip(*best, strict=True)
        return [fit.faces.plus(faces, terms, np.zeros(len(best)))]
    return [
        fit.faces.plus(each.face, each.term, 0.0)
        for each in best
        if each.gain >= min(best[0].gain, LEAST_SHARE * best[0].gain)
    ]


def with_a_swap(fit: Fit, tests: list[ScoreTests], least: float) -> Faces | None:
    """Exchange a term for another, such as one cut for the next, to gain `least`."""
    swaps = [swap for test in tests if (swap := test.swap()) and swap.gain > least]
    if not swaps:
        return None
    _, face, term, old = max(swaps, key=lambda swap: swap.gain)
    # Take a Newton step with both, and then move the others as the old one goes to 0.
    both = Fit(fit.problem, fit.faces.plus(face, term, 0.0))
    value = both.faces.value - both.inverse @ both.gradient
    value -= both.inverse[old] * value[old] / both.inverse[old, old]
    value[old] = 0
    return _feasible(fit.problem, both.faces._replace(value=value))


def with_new_faces(fit: Fit, block: Block, column: int | None = None) -> list[Faces]:
    """Propose one-term faces that cut off the tails which are accepted too readily.

    A tail is the rows that meet a condition, or fail it, on any column or on this one.
    """
    amounts = np.column_stack([fit.residual, fit.curvature])
    conditions = block.conditions(amounts, fit.curvature)
    # A condition is 0 or 1 over its scale, which its two sums of curvature give back.
    scale = conditions.sums[:, 1] / np.maximum(conditions.squares, TINY)
    met = conditions.sums * scale[:, None]
    excess, curvature = np.array([amounts.sum(axis=0) - met, met]).transpose(2, 0, 1)
    falls = excess / (curvature + 1)  # Newton's step for the tail, under a unit prior
    signs = np.outer([1, -1], conditions.sign * fit.problem.direction)
    possible = (excess > DAMPING) & (signs >= 0) & (scale > 0)
    possible &= column is None or conditions.column == column
    gains = np.where(possible, excess * falls / 2 - conditions.price, -np.inf)
    proposals = []
    best = _best_by_column(gains.ravel(), np.tile(conditions.column, 2))
    for at in islice(best, N_PROPOSALS):
        is_met, row = divmod(at, len(scale))
        if gains[is_met, row] >= LEAST_SHARE * gains.max():
            condition, fall = conditions.term(row), falls[is_met, row]
            proposals.append(_cut_off(fit, block, condition, bool(is_met), fall))
    return [faces for faces in proposals if faces]


def band(start: Fit, block: Block) -> Faces | None:
    """Return two faces that cut off both tails of a column, where no one face helps."""
    for one in with_new_faces(start, block)[:1]:
        column = start.problem.columns_of(one)[-1]
        for both in with_new_faces(Fit(start.problem, one), block, column):
            return both.pruned()
    return None


def _cut_off(
    fit: Fit, block: Block, condition: ScaledTerm, met: bool, fall: float
) -> Faces | None:
    """Add a face that starts level with a tail's depth, and lowers it by `fall`."""
    faces, catalogue = fit.faces, fit.problem.catalogue
    tail = (catalogue.values(catalogue.number(condition)) > 0) == met
    if tail.all() or not tail.any():
        return None
    term = catalogue.number(block.term_for(condition))
    values, weight = catalogue.values(term), abs(fit.residual[tail]) + TINY
    middle = np.average(values[tail], weights=weight)
    rising = middle < values[~tail].mean()
    edge = values[~tail].min() if rising else values[~tail].max()
    near = values[tail].max() if rising else values[tail].min()
    edge = (edge + near) / 2
    level = np.average(fit.depth[tail], weights=weight)
    slope = min(fall, MAX_FALL) / max(abs(middle - edge), LEAST_RUN)
    slope *= 1 if rising else -1
    face = faces.n_faces
    return faces.plus([face, face], [INTERCEPT, term], [level - slope * edge, slope])


def with_a_fold(fit: Fit) -> Faces:
    """Fold a face in two, in the direction in which that lowers the loss fastest."""
    faces, folds = fit.faces, []
    for face, share in enumerate(fit.shares):
        own = np.flatnonzero(faces.face == face)
        design = fit.design[own]
        bend = (design * (share * fit.residual)) @ design.T
        spread = (design * (share * fit.curvature)) @ design.T
        gains, directions = eigh(bend, spread + fit.problem.ridge * np.eye(len(own)))
        size = np.sqrt(share @ fit.curvature + DAMPING)  # the halves part by about 1
        direction = directions[:, -1] * np.sign(directions[:, -1].sum())
        folds.append((gains[-1] * size, own, direction * size))
    _, own, direction = max(folds, key=lambda fold: fold[0])
    value = faces.value.copy()
    value[own] += direction
    twin = (
        np.full(len(own), faces.n_faces),
        faces.term[own],
        value[own] - 2 * direction,
    )
    return _feasible(fit.problem, faces._replace(value=value).plus(*twin))


def without_terms(
    fit: Fit, count: int = 1, most: float = np.inf, surcharges: Floats | float = 0.0
) -> Faces | None:
    """Drop the `count` terms that Wald tests miss least, and let the others make up.

    A term stays if the test says that it is worth more than `most`, after its cut's
    price and its entry of `surcharges`.
    """
    problem, faces = fit.problem, fit.faces
    value, inverse = faces.value.copy(), fit.inverse.copy()
    prices = problem.field("price", faces) + surcharges
    left = np.flatnonzero(faces.is_term & ~problem.needed(faces))
    dropped: list[int] = []
    for _ in range(min(count, len(left))):
        costs = value[left] ** 2 / inverse[left, left] / 2 - prices[left]
        if costs.min() > most:
            break
        dropped.append(term := left[largest(-costs, 1)[0]])
        shares = inverse[term] / inverse[term, term]
        # A face goes with its only term, which the test cannot foresee.
        if faces.is_term[faces.face == faces.face[term]].sum() > 1:
            value -= shares * value[term]
        inverse -= np.outer(shares, inverse[term])
        left = left[left != term]
    value[dropped] = 0
    return _feasible(problem, faces._replace(value=value)) if dropped else None


def _feasible(problem: CardProblem, faces: Faces) -> Faces:
    return problem.allowed(faces).pruned()


def _best_by_column(gains: Floats, columns: Indices) -> Iterator[int]:
    """Yield the position of each column's largest finite gain, largest first."""
    gains = gains.copy()
    while len(gains) and gains[best := int(largest(gains, 1)[0])] > -np.inf:
        yield best
        gains[columns == columns[best]] = -np.inf
