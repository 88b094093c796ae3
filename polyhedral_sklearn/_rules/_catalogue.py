"""The terms that a search has met, by number, in standard units."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats
from .._model.term import Term
from ._inputs import Rows

CACHED_CELLS = 2**22


class Candidate(NamedTuple):
    """A term, which enters a face as ``(term - centre) / scale``."""

    term: Term
    centre: float
    scale: float
    sign: float  # that of its effect on the positive class, or 0 if it is free
    price: float  # for the choice of its cut or its categories


class Catalogue:
    """Numbers the candidates, and gives their values on some rows within ±`reach`."""

    def __init__(self, rows: Rows, reach: float) -> None:
        self.rows, self._reach = rows, reach
        self.candidates: list[Candidate] = []
        self._numbers: dict[Term, int] = {}
        size = CACHED_CELLS // rows.values.shape[0]
        self.values: Callable[[int], Floats] = lru_cache(size)(self._values)

    def number(self, candidate: Candidate) -> int:
        """Return a candidate's number, which is new if the candidate is."""
        number = self._numbers.setdefault(candidate.term, len(self.candidates))
        if number == len(self.candidates):
            self.candidates.append(candidate)
        return number

    def on(self, rows: Rows, reach: float) -> "Catalogue":
        """Return the same candidates on other rows."""
        other = Catalogue(rows, reach)
        other.candidates = self.candidates
        return other

    def _values(self, number: int) -> Floats:
        term, centre, scale = self.candidates[number][:3]
        with np.errstate(over="ignore"):
            values = (term(self.rows.cells(term.column)) - centre) / scale
        return np.clip(values, -self._reach, self._reach, out=values)
