"""A card against labelled rows: the rows behind each line, and their outcomes."""

from collections.abc import Iterable, Iterator
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Floats, Indices
from ..._model.term import Term
from ..._model.term_model import TermModel
from ..._table import TableLike
from .._inputs import class_positions, term_values
from .points import total_at_zero
from .risk import depths, probabilities

# Bands are about tenths of the rows, as is usual, but a rate from fewer rows than this
# is mostly noise.
_MOST_BANDS, _ROWS_PER_BAND = 10, 50


class Tally(NamedTuple):
    """The rows that one face gives a label, or that pass all faces if it is None."""

    face: int | None
    label: object
    n_rows: int
    n_right: int


class Band(NamedTuple):
    """Rows of about the same risk: its range and mean, and how often it came true."""

    low: float
    high: float
    n_rows: int
    expected: float
    observed: float
    totals: list[int] | None  # the least and the greatest, on a points card


class Outcomes:
    """The labels of some rows, beside what a model and the lines of its card say."""

    def __init__(
        self, model: TermModel, lines: Iterable[Term], X: TableLike, y: ArrayLike
    ) -> None:
        if X is None:
            raise ValueError("y was given without X, the rows that it labels.")
        self.model, self.X = model, X
        self.depths = depths(model, X)
        self.labels = class_positions(model, y, len(self.depths))
        self.predicted = class_positions(model, model.predict(X), len(self.depths))
        self.class_counts = np.bincount(self.labels, minlength=len(model.classes))
        # Of two classes, a reader follows the rarer: the defaults, or the failures.
        self.event = int(self.class_counts.argmin()) if model.binary else None
        terms = list(dict.fromkeys(lines))
        self._places = {term: k for k, term in enumerate(terms)}
        self._values = term_values(model, terms, X).tocsc()

    def behind(self, term: Term) -> tuple[Floats, Indices]:
        """Return a term's values and the labels, in the rows where it is not 0."""
        values = self._values[:, [self._places[term]]].toarray()[:, 0]
        return values[values != 0], self.labels[values != 0]

    def tallies(self) -> list[Tally]:
        """Return the rows that each face decides, and how many of them rightly."""
        model, scores = self.model, self.model.face_scores(self.X)
        own = model.owners == self.predicted[:, None]
        faces: list[int | None] = list(range(len(model.owners)))
        if model.binary:  # a face decides the rows that fail it most
            deciding = np.where(own[:, 0], len(faces), scores.argmin(axis=1))
            given = [*(1 - model.owners), model.inside]
            faces.append(None)
        else:  # the winning class's tightest face decides
            deciding = np.where(own, scores, inf).argmin(axis=1)
            given = list(model.owners)
        right = deciding[self.predicted == self.labels]
        n_rows = np.bincount(deciding, minlength=len(faces)).tolist()
        n_right = np.bincount(right, minlength=len(faces)).tolist()
        return list(map(Tally, faces, model.classes[given].tolist(), n_rows, n_right))

    def bands(self, has_totals: bool) -> list[Band]:
        """Return the risk of `event`, or with more classes of an error, by band.

        With two classes the bands go by rising depth, and none straddles the cut-off.
        """
        if (chances := probabilities(self.model, self.depths)) is None:
            return []
        if self.event is None:
            risk = 1 - chances[np.arange(len(chances)), self.predicted]
            happened = self.labels != self.predicted
            members = list(_cut(risk, len(risk)))
        else:
            risk, happened = chances[:, self.event], self.labels == self.event
            inside = self.predicted == self.model.inside
            members = [
                side[rows]
                for side in map(np.flatnonzero, (~inside, inside))
                for rows in _cut(self.depths[side], len(risk))
            ]
        totals = np.rint(self.depths + total_at_zero(self.model))
        has_totals &= self.model.binary  # otherwise each class has its own
        return [
            Band(
                low=float(risk[rows].min()),
                high=float(risk[rows].max()),
                n_rows=len(rows),
                expected=float(risk[rows].mean()),
                observed=float(happened[rows].mean()),
                totals=[int(totals[rows].min()), int(totals[rows].max())]
                if has_totals
                else None,
            )
            for rows in members
        ]


def _cut(values: Floats, n_all: int) -> Iterator[Indices]:
    """Yield the bands of some of `n_all` rows. Equal values share a band."""
    n_bands = round(len(values) / max(n_all / _MOST_BANDS, _ROWS_PER_BAND))
    size = ceil(len(values) / max(n_bands, 1))
    order, start = np.argsort(values), 0
    while start < len(order):
        last = values[order[min(start + size, len(order)) - 1]]
        end = int(np.searchsorted(values, last, "right", order))
        end = end if len(order) - end >= size / 2 else len(order)  # leave no sliver
        yield order[start:end]
        start = end
