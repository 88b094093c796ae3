"""Witnesses, and the trees that assemble them into a refutation."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, Mask
from .gram import Gram


class Witness(NamedTuple):
    """Two convex combinations that are closer than 2γ.

    The positive coefficients, on inside rows, sum to 1; the negative ones, on outside
    rows, sum to -1. No face has all of those outside rows beyond its margin.
    """

    support: Indices
    coef: Floats

    @property
    def outside(self) -> Indices:
        return self.support[self.coef < 0]


class Proof(NamedTuple):
    """A search tree in preorder, every leaf of which is cut by a witness.

    An entry r ≥ 0 of `tree` branches on the face that rejects row r. Its children put
    the row in each face in use and then, if one is left, in the first empty face. An
    entry ``~k`` cuts with ``witnesses[k]``.
    """

    tree: list[int]
    witnesses: list[Witness]

    @classmethod
    def of_one_face(cls, witness: Witness) -> "Proof":
        """Return the proof that one face is too few.

        If the witness has a single outside row, it holds for any number of faces.
        """
        return cls([*witness.outside.tolist(), ~0], [witness])


def checked_witness(
    gram: Gram, inside: Mask, support: Indices, mass: Floats, gamma: float
) -> Witness | None:
    """Normalise `mass` on each side, and return it if it truly is a witness.

    This is the only way to a cut. The distance is recomputed in float64, and must be
    under 2γ by more than rounding could explain, here or in the verifier.
    """
    support, mass = support[mass > 0], mass[mass > 0]
    within = inside[support]
    if within.all() or not within.any():
        return None
    coef = np.where(within, mass / mass[within].sum(), -mass / mass[~within].sum())
    close = gram.longest(coef, support) < 2 * gamma * (1 - 1e-9)
    return Witness(support, coef) if close else None
