"""From standard units to short decimal numbers in the user's units."""

import numpy as np

from .._core.arrays import Floats
from ._columns import Units
from ._objective import Fit

# Stretching a face leaves its boundary in place, and some stretches round far better
# than others. These reach a neighbouring value even of a one-digit number.
STRETCHES = np.geomspace(2 / 3, 3 / 2, 201)
# An intercept gets more digits only if it would otherwise add this share to the loss.
INTERCEPT_COST = 0.01
DOUBLE_DIGITS = 17


def round_faces(fit: Fit, units: Units, digits: int) -> tuple[Floats, Floats]:
    """Return the coefficients on the columns of `units`, and the intercepts."""
    faces = fit.faces
    coef = np.zeros((faces.n_faces, len(units.source)))
    intercept = np.zeros(faces.n_faces)
    for face in range(faces.n_faces):
        columns = faces.column[(faces.face == face) & faces.is_term]
        coef[face, columns], intercept[face] = _round_face(
            fit, face, units.only(columns), digits
        )
    return coef, intercept


def _round_face(fit: Fit, face: int, units: Units, digits: int) -> tuple[Floats, float]:
    faces = fit.faces
    own = np.flatnonzero(faces.face == face)
    own = own[np.argsort(faces.is_term[own], kind="stable")]  # the intercept first
    exact, hessian = faces.value[own], fit.hessian[np.ix_(own, own)]
    coef = _significant(np.outer(STRETCHES, exact[1:] / units.scale), digits)
    slopes = coef * units.scale
    # The best score at the centre of the data, however far that is from the origin.
    level = exact[0] - (slopes - exact[1:]) @ hessian[0, 1:] / hessian[0, 0]
    offset = coef @ units.centre

    def best(places: int) -> tuple[float, Floats, float]:
        intercept = _significant(level - offset, places)
        values = np.column_stack([intercept + offset, slopes])
        errors = values - exact
        choice = ((errors @ hessian) * errors).sum(axis=1).argmin()
        value = faces.value.copy()
        value[own] = values[choice]
        return fit.moved(value).loss, coef[choice], intercept[choice]

    allowed = best(DOUBLE_DIGITS)[0] + INTERCEPT_COST * fit.loss
    options = map(best, range(digits, DOUBLE_DIGITS + 1))
    return next(option[1:] for option in options if option[0] <= allowed)


def _significant(values: Floats, digits: int) -> Floats:
    """Round through decimal text, so that each number prints as short as it is."""
    return np.char.mod(f"%.{digits}g", values).astype(np.float64)
