"""Choosing the terms: a floating search (Pudil et al. 1994), forwards and backwards."""

import numpy as np

from .._core.arrays import largest
from . import _moves as moves
from ._candidates import Block, Candidates
from ._objective import Faces, Fit, minimize, settled
from ._prices import LEAST_PRICE, price, price_with_faces

# Terms beyond the limit, so that a late one can displace an earlier one.
OVERSHOOT = 1
# Steps that may fail to pay before the search stops: some terms only pay together.
PATIENCE = 3
# Newton steps after which proposals are compared.
TRIAL_STEPS = 2
# The least fall in price that counts. It is over the error of a fit, or the search
# would go round in circles.
PROGRESS = 0.1
# A swap is tried if it promises this much, and this share of what a new term does.
SWAP_GAIN, SWAP_SHARE = 0.3, 0.25
# A term is tried without if its Wald test is within this factor of a record.
WALD_SLACK = 1.5
# A step adds or drops one term for every so many in the model, and at least one. That
# keeps the time in proportion to the terms where very many of them count.
TERMS_PER_STRIDE = 8


class TermSearch:
    """The least price at each number of terms, and the best fit within the limits.

    It begins at `start`, which has only what the user includes. A fit that sets a
    record is open until the terms around it have been tried.
    """

    def __init__(
        self, start: Fit, candidates: Candidates, max_faces: int | None = None
    ) -> None:
        self._problem, self._candidates = start.problem, candidates
        self._max_terms = candidates.limits.max_terms
        self._max_faces = max_faces or candidates.limits.max_faces
        self._start = self.best = start
        self._by_faces = {start.faces.n_faces: start}
        self._prices = {start.faces.n_terms: price(start)}
        self._open = {start.faces.n_terms: start.faces}
        self._seen: set[object] = set()

    def run(self) -> Fit:
        """Return the best polyhedron found, of those whose faces all pay."""
        if self._problem.n_columns:
            self._grow()
            while self._band() or self._fold():
                self._grow()
        return min(self._by_faces.values(), key=price_with_faces)

    def _grow(self) -> None:
        """Improve or extend the smallest open fit, until none is worth it."""
        while self._open and (size := min(self._open)) < self._horizon():
            fit = Fit(self._problem, self._open.pop(size))
            block = self._candidates.block(fit)
            tests = [moves.ScoreTests(fit, block, f) for f in range(fit.faces.n_faces)]
            self._swap(fit, tests)
            # A swap that paid has reopened this size, and the better fit is extended
            # instead.
            if size not in self._open:
                self._extend(fit, tests, block)

    def _horizon(self) -> int:
        """Return the most terms that are worth trying."""
        size = self.best.faces.n_terms
        return min(self._max_terms + OVERSHOOT, size + PATIENCE * _stride(size))

    def _swap(self, fit: Fit, tests: list[moves.ScoreTests]) -> None:
        least = SWAP_GAIN
        if fit.faces.n_terms < self._max_terms:
            rival = max(test.gains.max(initial=0) for test in tests)
            least = max(least, SWAP_SHARE * rival)
        if faces := moves.with_a_swap(fit, tests, least):
            self._float(settled(self._problem, faces))

    def _extend(self, fit: Fit, tests: list[moves.ScoreTests], block: Block) -> None:
        size = fit.faces.n_terms
        count = min(_stride(size), max(self._max_terms - size, 1))
        proposals = moves.with_new_terms(fit, tests, count)
        if size and fit.faces.n_faces < self._max_faces:
            proposals += moves.with_new_faces(fit, block)
        if proposals:
            larger = self._best_of(proposals)
            for skipped in range(size + 1, larger.faces.n_terms):
                self._prices.setdefault(skipped, price(larger))
            self._float(larger)

    def _float(self, fit: Fit) -> None:
        """Enter a fit, and drop its terms while that sets records."""
        self._enter(fit)
        saved = 2 * LEAST_PRICE  # about a term's price
        while fit.faces.n_terms > 1:
            record = self._prices.get(fit.faces.n_terms - 1, np.inf)
            most = WALD_SLACK * (record - price(fit) + saved)
            faces = moves.without_terms(fit, most=most)
            if not faces or faces.key in self._seen:
                return
            if not self._enter(fit := settled(self._problem, faces)):
                return

    def _band(self) -> bool:
        """Start again from both tails of a column. Return whether that was better."""
        before = self.best
        if before.faces.n_faces > 1 or min(self._max_faces, self._max_terms) == 1:
            return False
        faces = moves.band(self._start, self._candidates.block(self._start))
        if faces and faces.n_faces <= self._max_faces:
            self._enter(settled(self._problem, faces))
        return self.best is not before

    def _fold(self) -> bool:
        """Fold a face and cut back to as many terms. Return whether that was better.

        This finds faces that have to share their columns, and so do not grow from one.
        """
        start = self.best
        if start.faces.n_terms < 2 or start.faces.n_faces >= self._max_faces:
            return False
        fit = settled(self._problem, moves.with_a_fold(start))
        if price(fit) < price(start):
            self._enter(fit)
            while (excess := fit.faces.n_terms - start.faces.n_terms) > 0 and (
                fewer := moves.without_terms(
                    fit, min(_stride(fit.faces.n_terms), excess)
                )
            ):
                self._enter(fit := settled(self._problem, fewer))
        return self.best is not start

    def _enter(self, fit: Fit) -> bool:
        """Return whether the fit is the best yet of its size, and if so record it."""
        size, cost = fit.faces.n_terms, price(fit)
        self._seen.add(fit.faces.key)
        if not cost < self._prices.get(size, np.inf) - PROGRESS:
            return False
        self._prices[size], self._open[size] = cost, fit.faces
        if size <= self._max_terms:
            rival = self._by_faces.get(fit.faces.n_faces, fit)
            self._by_faces[fit.faces.n_faces] = min(rival, fit, key=price)
            self.best = min(self.best, fit, key=price)
        return True

    def _best_of(self, proposals: list[Faces]) -> Fit:
        """Return the fit of the proposal that starts best and ends with no ceiling."""
        trials = [minimize(Fit(self._problem, each), TRIAL_STEPS) for each in proposals]
        for k in largest(-np.array([price(fit) for fit in trials]), len(trials)):
            fit = minimize(trials[k])
            if not len(fit.ceilings):
                break
        return settled(self._problem, fit.faces) if len(fit.ceilings) else fit


def _stride(n_terms: int) -> int:
    return max(n_terms // TERMS_PER_STRIDE, 1)
