"""Kernels and distances in exact or high-precision arithmetic, and data to test on."""

from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

NAMED = ["linear", "cosine", "poly", "rbf", "laplacian", "chi2"]
DIGITS = Context(prec=120, Emin=MIN_EMIN, Emax=MAX_EMAX)


def fraction(number):
    number = number.item() if isinstance(number, np.generic) else number
    return Fraction(*number.as_integer_ratio())


def fractions(table):
    return [[fraction(cell) for cell in row] for row in table]


def decimal(value):
    return DIGITS.divide(value.numerator, value.denominator)


def kernel_value(name, params, a, b):
    """Return K(a, b) less a constant, exactly or to about 90 significant digits."""
    pairs = list(zip(a, b, strict=True))
    dot = sum(u * v for u, v in pairs)
    gamma = fraction(params.get("gamma", 1))
    if name == "linear":
        return dot
    if name == "poly":
        return (gamma * dot + fraction(params["coef0"])) ** params["degree"]
    with localcontext(DIGITS):
        if name == "cosine":
            norms = sum(u * u for u in a) * sum(v * v for v in b)
            return dot and Fraction(decimal(dot) / decimal(norms).sqrt())
        x = gamma * sum(
            {"rbf": (u - v) ** 2, "laplacian": abs(u - v)}[name]
            if name != "chi2"
            else u + v and (u - v) ** 2 / (u + v)
            for u, v in pairs
        )
        if x < 1e-30:
            return -x + x**2 / 2 - x**3 / 6
        return Fraction((-decimal(min(x, Fraction(300)))).exp()) - 1


def gram(name, params, rows):
    return [[kernel_value(name, params, a, b) for b in rows] for a in rows]


def distance(K, inside, weights):
    """Return the distance between the weighted means of the two sides."""
    pairs = [(fraction(w), bool(side)) for w, side in zip(weights, inside, strict=True)]
    total = {side: sum(w for w, s in pairs if s == side) for side in (True, False)}
    coef = np.array([(2 * side - 1) * w / total[side] for w, side in pairs])
    squared = coef @ np.array(K, dtype=object) @ coef
    return DIGITS.sqrt(decimal(max(squared, Fraction(0))))


def float_below(value):
    near = min(float(value), np.finfo(float).max)
    return near if Decimal(near) <= value else float(np.nextafter(near, 0))


def draw_params(name, rng, scale):
    """Draw parameters that suit rows of this scale, or in one case of three do not."""
    order = 1 if name in ("laplacian", "chi2") else 2
    suited = -order * np.log10(scale) + rng.uniform(-2, 1)
    exponent = rng.uniform(-323, 308) if rng.integers(3) == 0 else suited
    gamma = float(10 ** np.clip(exponent, -323, 308))
    if name == "poly":
        coef0 = float(rng.choice([0, 1, 10 ** rng.uniform(-300, 300)]))
        return {"gamma": gamma, "degree": int(rng.integers(1, 6)), "coef0": coef0}
    return {} if name in ("linear", "cosine") else {"gamma": gamma}


def draw_rows(rng, shape):
    """Return rows >= 0 of any magnitude and offset, and their scale."""
    scale = 10 ** rng.choice([rng.uniform(-323, 300), rng.uniform(-170, 170), 0])
    X = rng.integers(0, 4, shape) if rng.integers(2) else rng.uniform(0, 3, shape)
    offset = 10 ** rng.uniform(0, 17) * (rng.integers(3) == 0)
    return (X + min(offset, 1e300 / max(scale, 1))) * scale, scale


def mixed_frame(frame, table):
    return frame({"id": [row[0] for row in table], "x": [0.5] * len(table)})


def objects(convert):
    return lambda table: np.array([[convert(v) for v in r] for r in table], object)


# Ways to hold a table of integers of about 2**60, whose second column is zero.
WIDE = {
    "list": lambda t: t,
    "list with floats": lambda t: [[row[0], 0.5] for row in t],
    "list of scalars": lambda t: [[np.int64(row[0]), np.float32(0.5)] for row in t],
    "list of arrays": lambda t: [np.array(row, np.int64) for row in t],
    "int64": lambda t: np.array(t, np.int64),
    "uint64": lambda t: np.array(t, np.uint64),
    "object": objects(int),
    "object scalars": objects(np.int64),
    "Decimal": objects(Decimal),
    "Fraction": objects(Fraction),
    "pandas": lambda t: mixed_frame(pd.DataFrame, t),
    "pandas nullable": lambda t: mixed_frame(pd.DataFrame, t).convert_dtypes(),
    "polars": lambda t: mixed_frame(pl.DataFrame, t),
    "csr": lambda t: sparse.csr_array(np.array(t, np.int64)),
    "coo": lambda t: sparse.coo_matrix(np.array(t, np.uint64)),
}
if np.finfo(np.longdouble).nmant > 60:
    WIDE["longdouble"] = lambda t: np.array(t, np.int64).astype(np.longdouble)
