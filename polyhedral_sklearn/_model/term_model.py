"""Faces that are sums of terms, each about one column of the raw table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._core.arrays import EPS, Floats, Indices, chunks
from .._spaces import scale_error
from .._table import NAN, RawColumn, Table, TableLike
from .model import Chunk, Model
from .term import Term, each_value

_NOISE = 256 * EPS  # relative to a face's constants: the error of a sum of its terms
_CACHED_ROWS = 2**13  # so few stay in the processor's cache from term to term


class Origin(NamedTuple):
    """How the classifier saw a term: it saw 1 for a change of `unit`.

    The training rows touch the box ``centre ± reach``. `step` names the step that made
    the term other than linear, if one did.
    """

    unit: float = 1.0
    centre: float = 0.0
    reach: float = inf
    step: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class TermModel(Model):
    """`coef` is over `terms`. Only columns that some face uses are read.

    Attributes
    ----------
    terms : tuple of Term
    origins : tuple of Origin
        One for each term.
    guards : tuple of Term
        More terms of the used columns, which are NaN wherever the model raises.
    schema : dict of RawColumn
        By position. A column that is absent holds plain numbers.
    cancelled : ndarray of shape (n_faces,) or 0
        The size of the constants that went into each intercept and may have cancelled.
    typical_scores : dict of ndarrays of shape (n_classes, n_faces), or None
        `column_scores` for a typical row of each class, where steps have been folded
        in. It then takes the place of `typical`.
    """

    terms: tuple[Term, ...]
    origins: tuple[Origin, ...]
    guards: tuple[Term, ...] = ()
    schema: Mapping[int, RawColumn] = field(default_factory=dict)
    cancelled: Floats | float = 0.0
    typical_scores: Mapping[int, Floats] | None = None

    @classmethod
    def from_state(cls, state: Mapping[str, Any], **fields: Any) -> "TermModel":
        """Return the card that is in an estimator's fitted attributes."""
        terms = list(map(Term.from_dict, state["_terms"]))
        schema = {term.column: RawColumn(lenient=True) for term in terms}
        for j, data in state["_schema"].items():
            schema[j] = RawColumn.from_dict(data | {"lenient": True}).with_twins()
        return cls(
            coef=state["_coef"],
            intercept=state["intercept_"],
            terms=tuple(term.with_twins(schema[term.column]) for term in terms),
            origins=(Origin(),) * len(terms),
            schema=schema,
            **fields,
        )

    def moved(
        self, gain: ArrayLike = 1.0, shift: ArrayLike = 0.0, **changes: Any
    ) -> "TermModel":
        if (scores := self.typical_scores) is not None:
            changes["typical_scores"] = {
                j: np.multiply(gain, x) for j, x in scores.items()
            }
        return super().moved(
            gain, shift, cancelled=np.multiply(gain, self.cancelled), **changes
        )

    def used(self) -> Indices:
        """Return the terms that are in some face."""
        return np.flatnonzero(self.coef.any(axis=0))

    def used_terms(self) -> list[Term]:
        return [self.terms[k] for k in self.used()]

    def raw(self, column: int) -> RawColumn:
        """Return what is known of a raw column."""
        return self.schema.get(column, RawColumn())

    def chunks(self, rows: Table, rough: bool = False) -> Iterator[Chunk]:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._plain_sums(rows)
            # Reading by column finds a bad cell, if it is in use, and names its column.
            if scores is None or not np.isfinite(scores).all():
                scores = np.zeros((len(self.coef), rows.shape[0]))
                for _, part in self._by_column(rows):
                    scores += part
            scores += self.intercept[:, None]
        if not np.isfinite(scores).all():
            raise ValueError(scale_error("A score"))
        yield slice(0, rows.shape[0]), scores, 0.0

    def column_scores(self, X: TableLike) -> Iterator[tuple[int, Floats]]:
        """Yield each used raw column, and its part of the scores (n_rows, n_faces)."""
        return ((j, part.T) for j, part in self._by_column(self.prepare(X)))

    def values(self, X: TableLike) -> sparse.sparray:
        """Return a sparse (n_rows, n_terms) matrix that has the used terms' values."""
        table = self.prepare(X)
        if table.sparse is not None and self._are_columns_of(table):
            matrix = table.sparse[:, [term.column for term in self.terms]]
            if np.isfinite(matrix.data).all():
                return matrix.astype(np.float64)
        columns = [sparse.csc_array((table.shape[0], 1))] * len(self.terms)
        used = self.used()
        terms = [self.terms[k] for k in used]
        for k, values in each_value(terms, table, self.schema):
            columns[used[k]] = sparse.csc_array(values[:, None])
        return sparse.hstack([sparse.csc_array((table.shape[0], 0)), *columns], "csc")

    def _by_column(self, table: Table) -> Iterator[tuple[int, Floats]]:
        """Add up term by term, so that no row's score depends on the other rows."""
        used = self.used()
        terms = [*(self.terms[k] for k in used), *self.guards]
        each = each_value(terms, table, self.schema)
        for column, own in groupby(each, lambda pair: terms[pair[0]].column):
            parts = [self.coef[:, used[k], None] * x for k, x in own if k < len(used)]
            if parts:
                yield column, reduce(np.add, parts)

    def _are_columns_of(self, table: Table) -> bool:
        """Return whether the terms are just columns of a matrix of real numbers."""
        plain = (term.is_plain and term.kind == "number" for term in self.terms)
        return table.is_matrix and all(plain)

    def _plain_sums(self, table: Table) -> Floats | None:
        """Return the sum of `_by_column` far faster, if the terms are X's columns."""
        if not self._are_columns_of(table):
            return None
        used = self.used()
        coef, columns = self.coef[:, used], [self.terms[k].column for k in used]
        if table.sparse is not None:
            return coef @ table.sparse[:, columns].T.astype(np.float64)
        if self.guards:
            return None
        sums = np.zeros((len(coef), table.shape[0]))
        for span in chunks(table.shape[0], _CACHED_ROWS):
            values = table.native[span, columns].T.astype(np.float64, copy=False)
            for face, k in zip(*np.nonzero(coef), strict=True):
                sums[face, span] += coef[face, k] * values[k]
        return sums

    def noise(self) -> Floats:
        """Return how near zero each face's score must be to count as a tie."""
        level = abs(self.level or 0.0)
        return _NOISE * (np.abs(self.intercept) + self.cancelled + level)

    def affine(self) -> tuple[Floats, Floats]:
        """Return normals and intercepts over X, for rows with no missing cell."""
        coef = np.zeros((len(self.coef), self.n_features))
        intercept = self.intercept.copy()
        for k in self.used():
            term, step = self.terms[k], self.origins[k].step
            absent = {None, NAN, *self.raw(term.column).codes}
            if term.is_straight:
                coef[:, term.column] += self.coef[:, k]
            elif term.shape == "constant" and term.cases.keys() <= absent:
                intercept += self.coef[:, k] * term.default
            else:
                name = self.column_name(term.column)
                raise ValueError(
                    f"{f'The step {step}' if step else 'A term'} cannot be folded into "
                    f"the faces: it is not linear in the column {name!r} of X."
                )
        return coef, intercept

    def units(self) -> Floats:
        """Return the least change in each raw column that the classifier saw as 1."""
        units = np.full(self.n_features, inf)
        for term, origin in zip(self.terms, self.origins, strict=True):
            if term.is_straight:
                units[term.column] = min(units[term.column], origin.unit)
        return units
