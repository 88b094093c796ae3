"""Whole fits at every magnitude: "refuted" is never false, and implies `verify`."""

import warnings
from itertools import pairwise

import exact
import numpy as np
import pytest
from exact import NAMED, WIDE
from scipy import sparse

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.certificates import verify

BIG = 2**60


def is_refuted(model, X, y, rows=None):
    """Fit, and hold a refutation to exact arithmetic on `rows`, the values of X."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            model.fit(X, y)
        except ValueError as error:
            if "float64" not in str(error):  # a refusal must name its cause
                raise
            return False
    proof = model.certificate_
    assert (proof is not None) == (model.status_ == "refuted")
    if proof is None:
        return False
    rows = exact.fractions(X if rows is None else rows)
    for a, b in pairwise(proof["offsets"]):
        used = proof["rows"][a:b]
        K = exact.gram(model.kernel, proof["kernel_params"], [rows[r] for r in used])
        inside = np.array(y)[used] == proof["inside_class"]
        assert exact.distance(K, inside, proof["weights"][a:b]) < 2 * proof["margin"]
    if model.kernel in ("linear", "poly") and len({*map(tuple, rows)}) > 1:
        # Underflow must not inflate the radius, and with it the margin that is refuted.
        K = exact.gram(model.kernel, proof["kernel_params"], rows)
        longest = exact.decimal(max(map(max, K))).sqrt()
        assert not longest or model.radius_ / 1.001 <= longest
    assert verify(proof, X, y, strict=True)
    return True


@pytest.mark.parametrize("name", NAMED)
def test_any_magnitude(name):
    rng, refuted = np.random.default_rng(NAMED.index(name)), 0
    for _ in range(20):
        y = [0, 1, *rng.integers(0, 2, rng.integers(4))]
        X, scale = exact.draw_rows(rng, (len(y), rng.integers(1, 3)))
        params = exact.draw_params(name, rng, scale)
        t, gamma = rng.choice([1, 2, None]), rng.choice([1e-6, 0.05, 0.9])
        model = (Proper if t else Improper)(t, gamma, kernel=name, kernel_params=params)
        held = sparse.csr_array(X) if rng.integers(4) == 0 else X
        refuted += is_refuted(model, held, y, X)
    assert refuted >= 2


@pytest.mark.parametrize("form", WIDE)
@pytest.mark.parametrize("name", ["linear", "rbf"])
def test_rows_that_float64_would_merge(name, form):
    X = WIDE[form]([[BIG, 0], [BIG + 100, 0]])
    model = Proper(1, kernel=name, kernel_gamma=1.0)
    assert not is_refuted(model, X, [0, 1], [[BIG], [BIG + 100]])


def test_rows_whose_squares_underflow():
    model = Proper(1, kernel="chi2", kernel_gamma=1e170)
    assert not is_refuted(model, [[1e-170], [3e-170]], [0, 1])


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "poly", "coef0": -1},
        {"kernel": "poly", "coef0": -1e-9, "degree": 1},
        {"kernel": "sigmoid"},
        {"kernel": "additive_chi2"},
    ],
    ids=str,
)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_formula_that_is_not_definite_never_refutes(params, scale):
    X = np.array([[100], [101], [102]]) * scale
    assert not is_refuted(Proper(1, **params), X, [0, 1, 0])
