"""Numbers that have been through float32, as in a `real` column or an ONNX input.

There 0.3 becomes 0.30000001192092896, its twin. A card must treat the two alike.
"""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from .._core.arrays import EPS32, Floats
from .cells import Cell

# float32 keeps every decimal of 6 digits, and most of 7. It keeps all whole numbers up
# to 2**24. Beyond that a twin is a whole number that a table may well mean as it
# stands, such as a time in seconds, so only the rounder decimals count there.
_DIGITS_AND_LIMITS = (7, 2.0**24), (6, np.inf)
_LARGEST_EXACT_POWER = 22  # of ten, in float64
STEPS_ERROR = 16 * EPS32  # relative: more than a few scalers can round by
_TYPED_DIGITS = 5  # a code such as -999.9 was typed, and not computed


def short_decimals(values: Floats) -> Floats:
    """Return float64 values, with each twin of a short decimal put back to that."""
    values = np.asarray(values, np.float64)
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
    is_whole = (values == np.rint(values)) & (np.abs(values) <= 2**24)
    suspect = (singles == values) & ~is_whole & np.isfinite(values)
    if not suspect.any():
        return values
    twins = restored = values[suspect]
    for digits, limit in _DIGITS_AND_LIMITS:
        short = _rounded(twins, digits)
        with np.errstate(over="ignore"):
            fits = (short.astype(np.float32) == twins) & (np.abs(twins) < limit)
        restored = np.where(fits, short, restored)
    values = values.copy()
    values[suspect] = restored
    return values


def _rounded(values: Floats, digits: int) -> Floats:
    """Round to significant digits, giving the float that those digits parse to."""
    places = digits - 1 - np.floor(np.log10(np.abs(values)))
    power = 10.0 ** np.abs(places)
    rounded = np.where(
        places < 0, np.rint(values / power) * power, np.rint(values * power) / power
    )
    for k in np.flatnonzero(np.abs(places) > _LARGEST_EXACT_POWER):
        rounded[k] = float(f"{values[k]:.{digits}g}")
    return rounded


@lru_cache(typed=True)  # each prediction asks again about the same cuts
def short_decimal(number: float) -> float:
    """Return the short decimal whose twin a number is, or else the number."""
    return float(short_decimals(np.array([number]))[0])


def in_float32(number: float) -> float:
    """Return a number's twin, or the number if float32 cannot hold it."""
    with np.errstate(over="ignore"):
        single = float(np.float32(number))
    return single if np.isfinite(single) and single else number


def other_form(number: float) -> float:
    """Return a short decimal's twin, or a twin's short decimal, or else the number."""
    single = in_float32(number)
    if single == number:
        return short_decimal(number)
    return single if short_decimal(single) == number else number


def with_exact_code(values: Floats, code: float, was_single: bool) -> Floats:
    """Put back a code that a scaler has computed in the other precision than in `fit`.

    That is more than a cast, so the result need not be the code's twin. `was_single`
    says that `fit` had float32.
    """
    near = np.flatnonzero(np.abs(values - code) < STEPS_ERROR * abs(code))
    near = near[values[near] != code]
    if not len(near):
        return values
    with np.errstate(over="ignore"):
        is_single = values[near].astype(np.float32) == values[near]
    # A typed code has met no scaler, but those that scale to a range make it 1.
    is_typed = code % 1 == 0 or float(f"{code:.{_TYPED_DIGITS}g}") == code
    values = values.copy()
    values[near[np.where(is_single, code == 1 or not is_typed, was_single)]] = code
    return values


def without_twins(cells: Collection[Cell]) -> list[Cell]:
    """Return listed cells without those that are the float32 twin of another."""
    numbers = [x for x in cells if isinstance(x, (int, float))]
    twins = {in_float32(x) for x in numbers if in_float32(x) != x}
    return [x for x in cells if not (isinstance(x, float) and x in twins)]
