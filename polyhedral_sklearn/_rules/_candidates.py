"""The columns of a sample, and which of them are tested for the next term."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Floats, Indices, Matrix, largest
from .._model.term import Term
from .._observations.effect import design_effects
from ._catalogue import (
    Catalogue,
    ScaledTerm,
    TermSums,
    condition_scale,
    indicators,
    joined,
)
from ._categories import Categories, read_category
from ._columns import measure
from ._cuts import round_cuts, round_median
from ._inputs import TrainingTable
from ._measurements import Measurement, Measurements
from ._objective import Fit
from ._task import Limits

# Up to this many numeric columns are all tested at each step. Of more a shortlist is,
# so that only those are ever dense.
WHOLE_WIDTH, SHORTLIST = 100, 32
# The search clips its terms, since a wild cell would swamp the tests that propose them.
REACH = 10.0


class Block(NamedTuple):
    """The columns under test. Either part is None if it has no columns.

    A term of column j pays `factors[j]` times its usual price, which is about
    `term_price` plus that of its cut or set.
    """

    mode: str
    measurements: Measurements | None
    categories: Categories | None
    factors: Floats
    term_price: float

    def terms(
        self, amounts: Floats, curvature: Floats, effects: Mapping[int, Floats]
    ) -> TermSums:
        """Sum over every term that the mode allows."""
        parts = []
        if numeric := self.measurements:
            first = numeric.steps if self.mode == "steps" else numeric.lines
            parts.append(first(amounts, curvature))
            if self.mode == "capped":
                parts.append(numeric.caps(amounts, curvature))
        if self.categories:
            parts += self.categories.sets(amounts, curvature, effects)
        return self._priced(joined(parts))

    def conditions(self, amounts: Floats, curvature: Floats) -> TermSums:
        """Sum over the steps and the sets, whatever the mode."""
        parts = (
            [self.measurements.steps(amounts, curvature)] if self.measurements else []
        )
        if self.categories:
            parts += self.categories.sets(amounts, curvature, {})
        return self._priced(joined(parts))

    def lines(self) -> list[ScaledTerm]:
        """Return the numeric columns as they are, if the mode allows that."""
        if self.measurements is None or self.mode == "steps":
            return []
        lines = (part.line for part in self.measurements.parts)
        return [x._replace(price=float(self._price(0, x.term.column))) for x in lines]

    def term_for(self, condition: ScaledTerm) -> ScaledTerm:
        """Return the term with which a face can cut along a condition."""
        term = condition.term
        lines = self.lines() if term.shape == "interval" else []
        return next((x for x in lines if x.term.column == term.column), condition)

    def _priced(self, terms: TermSums) -> TermSums:
        prices = self._price(terms.price, terms.column)
        return terms._replace(
            price=prices,
            term=lambda row: terms.term(row)._replace(price=prices[row]),
        )

    def _price(self, choice: Floats | float, column: Indices | int) -> Floats:
        """Return what a term pays besides `term_price`."""
        return choice + (self.factors[column] - 1) * (choice + self.term_price)


class Candidates:
    """The source of terms for one sample of rows. Weights must be positive.

    Dependent rows come with `factors`, which multiply each column's prices.
    """

    def __init__(
        self,
        rows: TrainingTable,
        weight: Floats,
        limits: Limits,
        factors: Floats | None = None,
    ) -> None:
        self.catalogue, self.weight, self.limits = (
            Catalogue(rows, REACH),
            weight,
            limits,
        )
        self._rows, self._signs = rows, limits.signs
        self._independent = factors is None
        self._factors = np.ones(len(rows.columns)) if factors is None else factors
        listed = [
            j for j, c in enumerate(rows.columns) if c.has_gaps or c.is_categorical
        ]
        self._filled = self._without_gaps(listed)
        self._units = measure(self._filled, weight)
        parts = [read_category(rows, j, self._signs[j]) for j in listed]
        self._levels = parts = [part for part in parts if np.ptp(part.positions)]
        self._categories = Categories(parts, weight) if parts else None
        self._measured: dict[int, Measurement] = {}
        self.n_columns = len(self._units.source) + len(parts)

    def block(self, fit: Fit) -> Block:
        """Return the columns worth testing as additions to `fit`."""
        source = self._units.source
        if len(source) <= WHOLE_WIDTH:
            return self._whole
        gains = np.maximum(self._trends(fit), self._bands(fit))
        places = largest(gains, SHORTLIST)
        if self.limits.mode != "linear":  # a cut in use may have to move
            used = np.flatnonzero(np.isin(source, fit.problem.columns_of(fit.faces)))
            places = np.append(places, used)
        return self._block(np.unique(places))

    def block_of(self, column: int) -> Block | None:
        """Return a block that has this column, or None if no column varies."""
        block = self._block(np.flatnonzero(self._units.source == column))
        return block if block.measurements or block.categories else None

    def as_lines(self) -> "Candidates | None":
        """Return the source of plain terms, unless the weights hold only for steps."""
        if not self._independent:
            return None
        return Candidates(self._rows, self.weight, self.limits._replace(mode="linear"))

    def with_gaps(self, term: Term) -> Term:
        """Give the user's term the usual value for each gap that it does not list."""
        if term.shape == "constant":
            return term
        listed = dict(term.levels + term.fills)
        gaps = [
            x for x in (*self._rows.columns[term.column].codes, None) if x not in listed
        ]
        if term.shape == "interval":
            return replace(term, levels=term.levels + tuple((x, 0.0) for x in gaps))
        fills = tuple((x, self._fill(term.column)) for x in gaps)
        return replace(term, fills=term.fills + fills)

    def scaled(self, term: Term, sign: float) -> ScaledTerm:
        """Return the user's term in the units that the search would give it."""
        values = term(self._rows.cells(term.column))
        if not np.ptp(values):  # these rows say nothing, so the prior keeps it small
            size = max(abs(values[0]), 1)
            return ScaledTerm(
                term, 0.0 if term.is_condition else values[0], size, sign, 0
            )
        if term.is_condition:
            share = np.average(values, weights=self.weight)
            return ScaledTerm(term, 0.0, float(condition_scale(share)), sign, 0)
        source, centres, scales = self._units
        at = np.flatnonzero(source == term.column)
        centre, scale = (centres[at[0]], scales[at[0]]) if len(at) else (values[0], 1.0)
        return ScaledTerm(term, min(max(centre, term.low), term.high), scale, sign, 0)

    def design_effects(self, errors: Floats, ids: Indices) -> Floats:
        """Return each raw column's design effect, or NaN where it does not vary."""
        numbers = sparse.csr_array(self._powers[0].T)
        if self.limits.mode == "steps":  # the step at the median stands for all
            numbers = numbers.sign()
        blocks, sources = [numbers], [self._units.source]
        for part in self._levels:
            blocks.append(indicators([part.positions + 1], len(part.levels) + 1).T)
            sources.append(np.full(len(part.levels) + 1, part.column))
        effects = np.full(len(self._rows.columns), np.nan)
        if self.n_columns:
            X, source = sparse.hstack(blocks), np.concatenate(sources)
            effects[: source.max() + 1] = design_effects(
                X, errors, self.weight, ids, source
            )
        return effects

    @cached_property
    def _whole(self) -> Block:
        return self._block(np.arange(len(self._units.source)))

    def _block(self, places: Indices) -> Block:
        for place in set(places.tolist()) - self._measured.keys():
            self._measured[place] = self._measure(place)
        parts = [self._measured[place] for place in places.tolist()]
        numeric = Measurements(parts, self.weight) if parts else None
        price = np.log1p(self.n_columns)
        return Block(self.limits.mode, numeric, self._categories, self._factors, price)

    def _without_gaps(self, listed: list[int]) -> Matrix:
        """Return the cells with gaps filled, and with zeros for categories."""
        filled = self._rows.values.copy() if listed else self._rows.values
        for j in listed:
            column = self._rows.columns[j]
            if sparse.issparse(filled):
                stored = filled.data[filled.indptr[j] : filled.indptr[j + 1]]
            else:
                stored = filled[:, j]
            if not column.is_categorical:
                stored[column.gaps(stored)] = self._fill(j)
            else:
                stored[:] = 0
        return filled

    def _fill(self, j: int) -> float:
        column, x = self._rows.columns[j], self._rows.cells(j).values
        known = ~column.gaps(x)
        return (
            round_median(x[known], self.weight[known], column.kind)
            if known.any()
            else 0.0
        )

    def _measure(self, place: int) -> Measurement:
        j, centre, scale = (field[place].item() for field in self._units)
        column, x = self._rows.columns[j], self._rows.cells(j).values
        fill, known = self._fill(j), ~column.gaps(x)
        term = Term(
            j, column.kind, fills=tuple((c, fill) for c in (*column.codes, None))
        )
        cuts, ranks = self._cuts(j, x[known], self.weight[known])
        x = np.where(known, x, fill)
        bins = np.searchsorted(cuts, x)
        if self.limits.mode == "steps":
            bins[~known] = -1
        with np.errstate(over="ignore"):
            values, knots = (
                np.clip((v - centre) / scale, -REACH, REACH) for v in (x, cuts)
            )
        line = ScaledTerm(term, centre, scale, self._signs[j], 0.0)
        return Measurement(line, values, cuts, knots, ranks, bins)

    def _cuts(self, j: int, x: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """Return a column's cuts, and among how many each is chosen."""
        if j not in self.limits.cuts or self.limits.mode == "linear":
            return round_cuts(x, weight, self._rows.columns[j].kind)
        cuts = self.limits.cuts[j]
        cuts = cuts[(x.min() <= cuts) & (cuts < x.max())]
        return cuts, np.full(len(cuts), len(cuts))

    @cached_property
    def _powers(self) -> tuple[Matrix, Matrix, Matrix]:
        """The standard columns as rows, their sizes and their squares."""
        table = self._units.apply(self._filled, REACH)
        return table, abs(table), table.power(2) if sparse.issparse(table) else table**2

    def _trends(self, fit: Fit) -> Floats:
        """Return how closely some face's residuals follow each column."""
        table, _, squares = self._powers
        signs = self._signs[self._units.source] * fit.problem.direction
        slope = table @ (fit.shares * fit.residual).T
        slope[slope * signs[:, None] > 0] = 0
        curvature = squares @ (fit.shares**2 * fit.curvature).T
        return (slope**2 / (curvature + fit.problem.ridge)).max(axis=1)

    def _bands(self, fit: Fit) -> Floats:
        """Return how closely they follow its size, as when both tails are outside."""
        _, sizes, squares = self._powers
        slope = (sizes @ fit.residual) * (self._signs[self._units.source] == 0)
        return slope**2 / (squares @ fit.curvature + fit.problem.ridge)
