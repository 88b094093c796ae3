"""The terms of numeric columns: themselves, their caps and their steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices, Matrix
from .._model.term import Term
from ._catalogue import ScaledTerm, TermSums, condition_scale, indicators

# A cut pays this multiple of log n for its choice among the n that are as round. It is
# under 1 because neighbouring cuts are much alike.
CUT_PRICE = 0.4
# What a cap pays on top, since the plain column would do.
CAP_PRICE = 1.0


class Measurement(NamedTuple):
    """A numeric column: its plain term, with values in standard units, and its bins.

    Bin b holds the cells above cut b - 1 and up to cut b. Bin -1 is in no step.
    """

    line: ScaledTerm
    values: Floats
    cuts: Floats
    knots: Floats  # the cuts in standard units
    ranks: Floats  # for each cut, how many are as round
    bins: Indices


class Measurements:
    """The lines, caps and steps of some numeric columns."""

    def __init__(self, parts: list[Measurement], weight: Floats) -> None:
        self.parts = parts
        self._values = np.array([part.values for part in parts])
        self._squares = self._values**2
        self._column = np.array([part.line.term.column for part in parts])
        self._sign = np.array([part.line.sign for part in parts])
        counts = np.array([len(part.cuts) for part in parts])
        self._width = counts.max() + 2
        # Each cut, by its part and its place there.
        self._part, self._place = np.nonzero(np.arange(self._width) < counts[:, None])
        self._knots = np.concatenate([part.knots for part in parts])
        self._prices = CUT_PRICE * np.log(np.concatenate([p.ranks for p in parts]))
        self._ones = indicators(
            [1 + k * self._width + part.bins for k, part in enumerate(parts)],
            len(parts) * self._width,
        )
        self._shares = self._tails(self._ones, weight[:, None])[..., 0] / weight.sum()

    def lines(self, amounts: Floats, curvature: Floats) -> TermSums:
        """Sum over each column as it is."""
        sums, squares = self._values @ amounts, self._squares @ curvature
        free = np.zeros(len(sums))
        return TermSums(
            sums, squares, self._column, self._sign, free, lambda k: self.parts[k].line
        )

    def caps(self, amounts: Floats, curvature: Floats) -> TermSums:
        """Sum over min(x, c) and then max(x, c), each less c, for every cut c."""
        both, knots = np.column_stack([amounts, curvature]), self._knots[:, None]
        counts, moments = (self._tails(each, both) for each in self._powers[:2])
        sums = moments - knots * counts
        squares = self._tails(self._powers[2], curvature[:, None])
        squares -= knots * (moments + sums)[..., -1:]
        signs = np.tile(self._sign[self._part], (2, 1))
        return self._as_terms(sums[..., :-1], squares, signs, CAP_PRICE, self._cap)

    def steps(self, amounts: Floats, curvature: Floats) -> TermSums:
        """Sum over x <= c and then x > c, for every cut c."""
        sums = self._tails(self._ones, np.column_stack([amounts, curvature]))
        scale = condition_scale(self._shares)[..., None]
        sums /= scale
        signs = np.outer([-1, 1], self._sign[self._part])
        # Of two steps that are each other's opposite only the rarer is tried, so a
        # missing cell in new rows counts as a usual one.
        below, above = self._shares
        opposite = below + above > 1 - 1e-9
        # Of two halves, rounding must not choose: one and the same is tried.
        common = np.array([below > above - 1e-9, below <= above - 1e-9])
        barred = np.where(opposite & common, np.inf, 0)
        squares = sums[..., -1:] / scale
        return self._as_terms(sums[..., :-1], squares, signs, barred, self._step)

    @cached_property
    def _powers(self) -> list[Matrix]:
        """The bins' indicators, times the values to the powers 0, 1 and 2."""
        ones = self._ones
        return [ones] + [
            sparse.csc_array((data.T.ravel(), ones.indices, ones.indptr), ones.shape)
            for data in (self._values, self._squares)
        ]

    def _tails(self, bins: Matrix, amounts: Floats) -> Floats:
        """Sum up to each cut, and above it: (2, n_cuts, n_amounts)."""
        totals = (bins @ amounts).reshape(len(self.parts), self._width, -1)
        rising = np.cumsum(totals[:, 1:], axis=1)
        below = rising[self._part, self._place]
        return np.array([below, rising[self._part, -1] - below])

    def _as_terms(
        self,
        sums: Floats,
        squares: Floats,
        signs: Floats,
        surcharge: Floats | float,
        build: Callable[[Measurement, int, int, float], ScaledTerm],
    ) -> TermSums:
        prices = np.tile(self._prices, (2, 1)) + surcharge
        side, cut = np.nonzero(np.isfinite(prices))

        def candidate(row: int) -> ScaledTerm:
            at = side[row], cut[row]
            built = build(self.parts[self._part[at[1]]], *at, signs[at])
            return built._replace(price=prices[at])

        at = side, cut
        column = self._column[self._part[cut]]
        return TermSums(
            sums[at], squares[at][:, 0], column, signs[at], prices[at], candidate
        )

    def _cap(self, part: Measurement, side: int, cut: int, sign: float) -> ScaledTerm:
        end = float(part.cuts[self._place[cut]])
        line = part.line
        if side:
            term = replace(line.term, low=end, high=np.inf)
        else:
            term = replace(line.term, low=-np.inf, high=end)
        return line._replace(
            term=term, centre=min(max(line.centre, term.low), term.high)
        )

    def _step(self, part: Measurement, side: int, cut: int, sign: float) -> ScaledTerm:
        end, line = float(part.cuts[self._place[cut]]), part.line.term
        low, high = (end, np.inf) if side else (-np.inf, end)
        unmet = tuple((cell, 0.0) for cell, _ in line.fills)
        term = Term(line.column, line.kind, "interval", low, high, levels=unmet)
        return ScaledTerm(
            term, 0.0, float(condition_scale(self._shares[side, cut])), sign, 0
        )
