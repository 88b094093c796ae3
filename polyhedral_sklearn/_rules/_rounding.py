"""From standard units to short decimal numbers in the user's units."""

import numpy as np

from .._core.arrays import Floats, largest
from ._columns import Units
from ._objective import Fit

# Stretching a face leaves its boundary in place, and some stretches round far better
# than others. These reach a neighbouring value even of a one-digit number.
STRETCHES = np.geomspace(2 / 3, 3 / 2, 201)
# An intercept gets more digits only if it would otherwise add this share to the loss.
INTERCEPT_COST = 0.01
DOUBLE_DIGITS = 17
# Short numbers on columns of integers can put rows exactly on a face, where the order
# of a sum decides their class. This many roundings are tried for one that does not.
N_ROUNDINGS = 50
TIE = 1e-9


def round_faces(fit: Fit, units: Units, digits: int) -> tuple[Floats, Floats]:
    """Return the coefficients on the columns of `units`, and the intercepts."""
    faces = fit.faces
    coef = np.zeros((faces.n_faces, len(units.source)))
    intercept = np.zeros(faces.n_faces)
    for face in range(faces.n_faces):
        columns = faces.column[(faces.face == face) & faces.is_term]
        roundings = Roundings(fit, face, units.only(columns), digits)
        coef[face, columns], intercept[face] = roundings.shortest(digits)
    return coef, intercept


class Roundings:
    """One face, rounded at each of the STRETCHES."""

    def __init__(self, fit: Fit, face: int, units: Units, digits: int) -> None:
        own = np.flatnonzero(fit.faces.face == face)
        own = own[np.argsort(fit.faces.is_term[own], kind="stable")]  # intercept first
        exact, hessian = fit.faces.value[own], fit.hessian[np.ix_(own, own)]
        self._fit, self._own, self._exact, self._hessian = fit, own, exact, hessian
        self._coef = _significant(np.outer(STRETCHES, exact[1:] / units.scale), digits)
        self._slopes = self._coef * units.scale
        # Each intercept is refitted to its rounded coefficients. That turns the face
        # about the data, however far that is from the origin.
        level = exact[0] - (self._slopes - exact[1:]) @ hessian[0, 1:] / hessian[0, 0]
        self._offset = self._coef @ units.centre
        self._intercept = level - self._offset

    def shortest(self, digits: int) -> tuple[Floats, float]:
        """Return a face whose intercept has `digits`, or as few more as it needs."""
        allowed = self._best(DOUBLE_DIGITS)[0] + INTERCEPT_COST * self._fit.loss
        options = map(self._best, range(digits, DOUBLE_DIGITS + 1))
        return next(option[1:] for option in options if option[0] <= allowed)

    def _best(self, digits: int) -> tuple[float, Floats, float]:
        """Return the loss, coefficients and intercept, with `digits` in the last."""
        intercept = _neighbours(self._intercept, digits).ravel()
        levels = intercept + np.tile(self._offset, 2)
        values = np.column_stack([levels, np.tile(self._slopes, (2, 1))])
        distinct = np.unique(values, axis=0, return_index=True)[1]
        errors = values[distinct] - self._exact
        costs = ((errors @ self._hessian) * errors).sum(axis=1)
        ranked = distinct[largest(-costs, N_ROUNDINGS)]
        design = self._fit.design[self._own]
        clear = (at for at in ranked if abs(values[at] @ design).min() > TIE)
        choice = next(clear, ranked[0])
        value = self._fit.faces.value.copy()
        value[self._own] = values[choice]
        coef = self._coef[choice % len(STRETCHES)]
        return self._fit.moved(value).loss, coef, intercept[choice]


def _neighbours(values: Floats, digits: int) -> Floats:
    """Round scores down and up, in two rows. Mere rounding error becomes zero."""
    sizes = np.maximum(abs(values), TIE)
    half = 10.0 ** (np.floor(np.log10(sizes)) + 1 - digits) / 2
    rounded = _significant(np.array([values - half, values + half]), digits)
    return np.where(sizes > TIE, rounded, 0.0)


def _significant(values: Floats, digits: int) -> Floats:
    """Round through decimal text, so that each number prints as short as it is."""
    return np.char.mod(f"%.{digits}g", values).astype(np.float64)
