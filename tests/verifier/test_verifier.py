"""The verifier: no false claim passes, and comfortably true ones do."""

import ast
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import exact
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exact import NAMED, WIDE, float_below
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

from polyhedral_sklearn import _verifier
from polyhedral_sklearn.certificates import verify

LINE = np.array([[0.0], [1], [2]])
BIG = 2**60


def by_hand(tree, witnesses, weights=None, **claim):
    rows = np.concatenate(witnesses)
    return {
        "t": 2,
        "margin": 0.5,
        "kernel": "linear",
        "kernel_params": {},
        "inside_class": 1,
        "tree": tree,
        "offsets": np.cumsum([0, *map(len, witnesses)]),
        "rows": rows,
        "weights": np.ones(len(rows)) if weights is None else weights,
    } | claim


def one_face(y, weights=None, **claim):
    """The claim that one face is too few, with all rows as its witness."""
    tree = [*np.flatnonzero(np.equal(y, 0)), ~0]
    return by_hand(tree, [np.arange(len(y))], weights, t=1, **claim)


def fails(step, certificate, X, y, reason=""):
    assert verify(certificate, X, y) is False
    with pytest.raises(ValueError, match=f"fails the {step} step.*{reason}"):
        verify(certificate, X, y, strict=True)


def test_verifier_shares_no_code_with_the_search():
    files = list(Path(_verifier.__file__).parent.rglob("*.py"))
    assert len(files) > 1
    for file in files:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert getattr(node, "level", 0) <= 1
                assert "polyhedral" not in ast.unparse(node)


# The form and the tree


def test_each_rule_of_the_tree_is_needed():
    X, y = [[0.0], [-1], [1], [2]], [1, 0, 0, 0]
    # Two faces separate this with margin 0.5, and one does not.
    assert verify(by_hand([1, 2, ~0], [[0, 1, 2]], t=1), X, y, strict=True)
    fails("tree", by_hand([1, 2, ~0], [[0, 1, 2]]), X, y, "lacks a child")
    fails("tree", by_hand([1, 2, ~0, ~0], [[0, 1, 2]]), X, y, "not on one face")
    fails("tree", by_hand([~0], [[0, 1, 2]]), X, y, "not on one face")
    fails("tree", by_hand([1, 1, 2, ~0], [[0, 1, 2]], t=1), X, y, "already has")
    fails("tree", by_hand([0, 1, 2, ~0], [[0, 1, 2]], t=1), X, y, "is inside")
    fails("tree", by_hand([1, 2, ~0, 3], [[0, 1, 2]], t=1), X, y, "complete before")
    fails("tree", by_hand([1, 2, ~0], [[1, 2]], t=1), X, y, "lacks an inside")
    fails("distance", by_hand([2, ~0], [[0, 2]]), X, y, "witness 0 may be 1.0")
    assert verify(by_hand([2, ~0], [[0, 2]], margin=0.5 + 1e-12), X, y)


def test_every_face_and_every_witness_counts():
    # The origin is inside, and any two of the other rows surround it to within 0.6.
    angles = 2 * np.pi * np.arange(3) / 3
    X, y = [[0, 0], *zip(np.cos(angles), np.sin(angles), strict=True)], [1, 0, 0, 0]
    tree, pairs = [1, 2, ~0, 3, ~1, ~2], [[0, 1, 2], [0, 1, 3], [0, 2, 3]]
    assert verify(by_hand(tree, pairs, margin=0.3), X, y, strict=True)
    fails("tree", by_hand(tree, pairs, margin=0.3, t=3), X, y, "lacks a child")
    lopsided = by_hand(tree, pairs, [1] * 8 + [0], margin=0.3)
    fails("distance", lopsided, X, y, "witness 2")


@pytest.mark.parametrize(
    "change",
    [
        {"weights": [1, 2, -1]},
        {"weights": [1, np.inf, 1]},
        {"weights": [1, 1]},
        {"rows": [0, 1, -1]},
        {"rows": [0, 1, 2.5]},
        {"offsets": [0, 2]},
        {"offsets": [1, 3]},
        {"offsets": [0, 3, 3]},
        {"tree": [1, ~1]},
        {"t": 0},
        {"t": 1.5},
        {"margin": np.inf},
        {"margin": 0},
        {"kernel_params": None},
        {"inside_class": [1]},
    ],
    ids=str,
)
def test_malformed_parts_are_named(change):
    y = [1, 0, 1]
    fails("form", one_face(y) | change, LINE, y, *change)


def test_data_that_does_not_fit_the_proof():
    y = [1, 0, 1]
    fails("data", one_face(y), LINE, [*y, 1], "y has 4")
    fails("data", one_face(y), LINE[:2], y[:2], "uses row 2")
    fails("data", one_face(y), LINE, [1, np.nan, 1], "missing")
    fails("kernel", one_face(y), [[0], [np.nan], [2]], y, "not a finite")
    fails("kernel", one_face(y), LINE + 1j, y, "not a finite real")
    fails("kernel", one_face(y), np.ma.masked_equal(LINE, 1), y, "masked")
    fails("kernel", one_face(y), [[0], [Decimal("1e-999999999")], [0]], y, "range")


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, pd.DataFrame])
def test_labels_are_compared_exactly(form):
    y = form([BIG + 1, BIG, BIG + 1])
    proof = one_face([1, 0, 1])
    assert verify(proof | {"inside_class": BIG + 1}, LINE, y)
    assert verify(proof | {"inside_class": np.int64(BIG + 1)}, LINE, y)
    rounded = proof | {"inside_class": np.float64(BIG)}
    assert not verify(rounded, LINE, form([BIG + 1, 0, BIG + 1]))
    assert not verify(proof | {"inside_class": "1"}, LINE, form([1, 0, 1]))


def test_a_list_passes_if_it_has_proofs_and_all_of_them_pass():
    y = [1, 0, 1]
    true, false = one_face(y), one_face(y, [1, 1, 0])
    assert verify([None, true, true], LINE, y, strict=True)
    for nothing in None, [], [None, None]:
        fails("form", nothing, LINE, y, "no proof")
    fails("form", [[true]], LINE, y, "dict")
    with pytest.raises(ValueError, match="Certificate 2 fails the distance step"):
        verify([true, None, false], LINE, y, strict=True)
    wide, narrow = (
        true | {"kernel": "rbf", "kernel_params": {"gamma": g}} for g in (0.01, 100.0)
    )
    assert verify([true, wide], LINE, y)
    assert not verify([wide, narrow], LINE, y)


# Named kernels


def check_against_exact(name, params, X, rows, y, weights):
    """No margin that the witness misses passes. Return whether twice as much does."""
    K = exact.gram(name, params, exact.fractions(rows))
    half = exact.distance(K, y, weights) / 2
    claim = one_face(y, weights, kernel=name, kernel_params=params)
    for margin in half, half / 2**30:
        assert not verify(claim | {"margin": float_below(margin)}, X, y)
    # Comfort is relative to the size of the kernel's values, where those round.
    size = max(abs(exact.decimal(Fraction(value))) for row in K for value in row).sqrt()
    if name == "linear":
        size = Decimal(float(np.ptp(np.array(rows, dtype=object), axis=0).max()))
    least = Decimal("1e-150") if name in ("rbf", "laplacian", "chi2") else 0
    margin = max(half * Decimal("1.001"), size / 10**5, least, Decimal("1e-323"))
    return verify(claim | {"margin": margin}, X, y)


@pytest.mark.parametrize("name", NAMED)
def test_any_magnitude_against_exact_arithmetic(name):
    rng = np.random.default_rng(NAMED.index(name))
    for _ in range(60):
        y = [0, 1, *rng.integers(0, 2, rng.integers(3))]
        X, scale = exact.draw_rows(rng, (len(y), rng.integers(1, 4)))
        X *= 1 if name == "chi2" else rng.choice([-1, 1], X.shape[1])
        params = exact.draw_params(name, rng, scale)
        weights = rng.uniform(size=len(y)) * 10 ** rng.uniform(-300, 300)
        held = sparse.csr_array(X) if rng.integers(4) == 0 else X
        assert check_against_exact(name, params, held, X, y, weights), (X, params)


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("form", ["very sparse", "arrow"])
def test_other_containers_against_exact_arithmetic(name, form):
    rng, y = np.random.default_rng(0), np.arange(12) % 2
    X = np.diag(rng.uniform(1, 2, 12))
    X[:3, 0] = 0.5
    held = sparse.csr_array(X) if form == "very sparse" else pa.table(pd.DataFrame(X))
    params = exact.draw_params(name, rng, 1.0)
    assert check_against_exact(name, params, held, X, y, np.ones(12))


@pytest.mark.parametrize("name", NAMED)
def test_cells_of_mixed_magnitudes_and_types_prove_nothing_false(name):
    rng, proved = np.random.default_rng(0), 0
    for trial in range(30):
        y = [0, 1, rng.integers(2)]
        X = np.hstack([exact.draw_rows(rng, (3, 1))[0] for _ in range(2)])
        params = exact.draw_params(name, rng, X[:, 0].max() or 1)
        if trial % 2:
            nudge = rng.integers(1, 9, X.shape) * Fraction(1, 10**20)
            X = np.array(exact.fractions(X)) * (1 + nudge)
        weights = 10 ** rng.uniform(-rng.choice([1, 320]), 0, 3)
        proved += check_against_exact(name, params, X, X, y, weights)
    assert proved > 15


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_very_sparse_rows(name, scale):
    rng = np.random.default_rng(0)
    X = np.zeros((10, 16))
    X[np.arange(1, 10), rng.integers(0, 16, 9)] = rng.uniform(1, 2, 9) * scale
    X[3], y = 0, np.arange(10) % 2
    params = exact.draw_params(name, np.random.default_rng(1), scale)
    assert check_against_exact(name, params, sparse.csr_array(X), X, y, np.ones(10))


def test_sparse_rows_far_from_the_origin():
    X = np.column_stack([np.full(40, 1e15), np.eye(40)])
    y = np.arange(40) % 2
    half = np.sqrt(2 / 20) / 2
    assert verify(one_face(y, margin=half * 1.001), sparse.csr_array(X), y)
    assert not verify(one_face(y, margin=half * 0.999), sparse.csr_array(X), y)


@pytest.mark.parametrize("name", NAMED)
def test_the_reference_agrees_with_scikit_learn(name):
    X = np.random.default_rng(0).uniform(size=(3, 2))
    params = exact.draw_params(name, np.random.default_rng(1), 1)
    K = np.array(exact.gram(name, params, exact.fractions(X)), dtype=float)
    assert np.ptp(K - pairwise_kernels(X, metric=name, **params)) < 1e-12 * abs(K).max()


@pytest.mark.parametrize("form", WIDE)
def test_rows_that_float64_would_merge(form):
    X, y = WIDE[form]([[BIG, 0], [BIG + 50, 0], [BIG + 100, 0]]), [1, 0, 1]
    kernels = [("linear", {}), ("rbf", {"gamma": 1e-3}), ("laplacian", {"gamma": 0.1})]
    for name, params in kernels:
        rows = [[0], [50], [100]]
        assert check_against_exact(name, params, X, rows, y, [3, 1, 1])
    claim = one_face(y, kernel="chi2", kernel_params={"gamma": 1e18}, margin=0.1)
    fails("distance", claim, X, y)


@pytest.mark.parametrize("unit", [Fraction(1, 10**400), 10**400, Decimal("1e-400")])
def test_rows_beyond_the_range_of_float64(unit):
    X, y = [[unit, 0], [0, unit]], [1, 0]
    assert check_against_exact("cosine", {}, X, X, y, [1, 1])
    params = {"gamma": 1 / Fraction(unit)}
    assert check_against_exact("chi2", params, X, X, y, [1, 1])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("poly", {"gamma": 1, "degree": 3, "coef0": -1}),
        ("poly", {"gamma": 1, "degree": 1.5, "coef0": 1}),
        ("poly", {"gamma": -1, "degree": 1, "coef0": 1}),
        ("rbf", {"gamma": -1e-9}),
        ("chi2", {"gamma": 1e-9}),
        ("sigmoid", {"gamma": 1, "coef0": 1}),
        ("additive_chi2", {}),
    ],
)
def test_a_formula_that_is_not_definite_proves_nothing(name, params):
    claim = one_face([1, 0, 1], kernel=name, kernel_params=params, margin=1e9)
    fails("kernel", claim, LINE - 1, [1, 0, 1], "positive semi-definite")


def test_a_gap_that_cancels_in_float64():
    params = {"gamma": 2.0**-80}
    assert check_against_exact("rbf", params, LINE, LINE, [1, 0, 1], [1, 1, 1])


def test_tiny_weights_do_not_hide_a_gap():
    X, y = [[0], [0], [1]], [0, 1, 1]
    assert check_against_exact("linear", {}, X, X, y, [1, 1, 1e-200])
    # Halved in float64, this weight becomes 2**-1073, and the two means the same.
    X, y = [[0], [0], [2.0**1000], [2.0**-73]], [1, 1, 1, 0]
    assert check_against_exact("linear", {}, X, X, y, [1, 1, 3 * 2.0**-1074, 1])


def test_only_the_rows_of_the_proof_are_read():
    class Rows:
        def __len__(self):
            return 10**6

        def __getitem__(self, row):
            return [[0], [1], [2]][row]

    y = np.ones(10**6)
    y[1] = 0
    assert verify(one_face([1, 0, 1]), Rows(), y, strict=True)


def test_repeated_sparse_entries_are_summed_and_left_as_they_are():
    X = sparse.csr_array(([3.0, -2, 2], [0, 0, 0], [0, 0, 2, 3]), shape=(3, 1))
    claim = one_face([1, 0, 1], kernel="chi2", kernel_params={"gamma": 0.01})
    assert verify(claim, X, [1, 0, 1])
    assert X.data.tolist() == [3, -2, 2]
    X = sparse.csr_array(([BIG, BIG, 100], [0, 0, 0], [0, 1, 3]), shape=(2, 1))
    fails("distance", one_face([0, 1], margin=49), X, [0, 1])


# Callable and precomputed kernels


def both_ways(K):
    """Yield a matrix as precomputed, and as a callable on the numbers of its rows."""
    yield "precomputed", K
    numbers = np.arange(len(K))[:, None]
    yield lambda A, B: K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))], numbers


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble, np.float32])
def test_given_values_of_any_magnitude_against_exact_arithmetic(dtype):
    rng = np.random.default_rng(0)
    low, high = (-149, 110) if dtype == np.float32 else (-1074, 1000)
    for exponent in [*rng.integers(low, high, 12), *range(low, low + 10)]:
        Z, y = rng.integers(-9, 9, (4, 2)), [0, 1, 0, 1]
        K = np.ldexp((Z @ Z.T).astype(dtype), exponent)
        weights = rng.uniform(size=4)
        half = float_below(exact.distance(exact.fractions(K), y, weights) / 2)
        for kernel, X in both_ways(K):
            claim = one_face(y, weights, kernel=kernel)
            assert not verify(claim | {"margin": half}, X, y)
            if exponent > low + 20:
                assert verify(claim | {"margin": 1.02 * half}, X, y)


@pytest.mark.parametrize("convert", [int, np.int64, Decimal, Fraction])
def test_given_values_that_float64_would_merge(convert):
    table = [[BIG + 100, BIG], [BIG, BIG + 100]]  # the rows are √200 apart
    for K in exact.objects(convert)(table), np.array(table, np.int64):
        for kernel, X in both_ways(K):
            fails("distance", one_face([0, 1], kernel=kernel, margin=7), X, [0, 1])
            assert verify(one_face([0, 1], kernel=kernel, margin=1e4), X, [0, 1])


@pytest.mark.parametrize(("dtype", "tiny"), [("f2", 1e-9), ("f4", 1e-50), ("f8", 0)])
def test_values_may_have_been_rounded_or_have_underflowed(dtype, tiny):
    small = tiny or Fraction(1, 10**330)
    for constant, gap in (0, small), (1, np.finfo(dtype).eps.item() / 4):
        K = np.array([[constant + gap, constant], [constant, constant + gap]], dtype)
        margin = exact.decimal(Fraction(gap) / 2).sqrt()
        for kernel, X in both_ways(K):
            fails("distance", one_face([0, 1], kernel=kernel, margin=margin), X, [0, 1])


@pytest.mark.parametrize("form", [np.ndarray.tolist, pd.DataFrame, sparse.coo_array])
def test_precomputed_in_any_container(form):
    claim = one_face([1, 0, 1], kernel="precomputed", margin=1e-3)
    assert verify(claim, form(LINE @ LINE.T), [1, 0, 1])
    fails("kernel", claim, form(np.ones((3, 4))), [1, 0, 1], "square")


def test_noise_asymmetry_and_indefiniteness_prove_nothing():
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((60, 2))
    Z[1], y = Z[0], np.arange(60) % 2
    K = rbf_kernel(Z)
    noisy = np.triu(rng.binomial(2**20, K) / 2**20)
    noisy += np.triu(noisy, 1).T
    skewed, wild = K.copy(), noisy.copy()
    skewed[5, 9] += 2e-5
    skewed[9, 5] -= 2e-5
    wild[-1, -1] = 1e4
    claim = by_hand([0, ~0], [[0, 1]])
    for kernel, X in both_ways(K.astype(np.float32).astype(float)):
        assert verify(claim | {"kernel": kernel}, X, y)
    for values, reason in (
        (noisy, "definite"),
        (wild, "definite"),
        (skewed, "symmetric"),
    ):
        for kernel, X in both_ways(values):
            fails("kernel", claim | {"kernel": kernel}, X, y, reason)


def test_indefiniteness_hidden_by_a_constant_proves_nothing():
    y = [1, 0, 1]
    claim = one_face(y, kernel="precomputed", margin=0.01)
    assert verify(claim, 1e6 + LINE @ LINE.T, y)
    assert not verify(claim, 1e6 + abs(LINE - LINE.T), y)
    # The witness has length 0, but rows 0 and 2 are at a squared distance of -4.
    K = 1e7 - LINE @ LINE.T
    fails("distance", claim, K, y)


def test_a_callable_is_asked_for_few_pairs_and_none_twice():
    asked = Counter()

    def kernel(A, B):
        asked.update((a, b) for a in A[:, 0] for b in B[:, 0])
        return A @ B.T

    X, y = np.arange(5000.0)[:, None], np.arange(5000) % 2
    proofs = [
        by_hand([row, ~0], [[row - 1, row, row + 1]], kernel=kernel)
        for row in (2, 4, 4000)
    ]
    assert verify(proofs, X, y, strict=True)
    assert max(asked.values()) == 1
    assert len(asked) <= 64**2


def test_a_witness_larger_than_the_check_of_definiteness():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((2200, 2)), np.arange(2200) % 2
    half = np.linalg.norm(X[::2].mean(axis=0) - X[1::2].mean(axis=0)) / 2
    for kernel in "linear", lambda A, B: A @ B.T:
        assert verify(one_face(y, kernel=kernel, margin=half * 1.001), X, y)
        assert not verify(one_face(y, kernel=kernel, margin=half * 0.999), X, y)
    params = {"gamma": 1, "degree": 1, "coef0": 0}
    claim = one_face(y, kernel="poly", kernel_params=params)
    assert verify(claim | {"margin": half * 1.001}, X, y)
    assert not verify(claim | {"margin": half * 0.999}, X, y)


def received(X):
    seen = []

    def kernel(A, B):
        seen.append(A)
        return np.ones((A.shape[0], B.shape[0]))

    assert verify(one_face([1, 0], kernel=kernel), X, [1, 0], strict=True)
    return seen[0]


@pytest.mark.parametrize(
    ("X", "dtype", "shape"),
    [
        ([[1, True], [np.nan, np.inf]], "f8", (2, 2)),
        (np.eye(2, dtype=bool), "f8", (2, 2)),
        (np.eye(2, dtype="f4"), "f8", (2, 2)),
        (np.array([[BIG], [1]], "i8"), "f8", (2, 1)),
        (pd.DataFrame({"a": [1, 2], "b": [True, False]}), "f8", (2, 2)),
        (sparse.coo_array(np.eye(2, dtype=int)), "f8", (2, 2)),
        (np.array([[BIG + 1], [1]], "u8"), "u8", (2, 1)),
        ([[BIG + 1], [1]], "i8", (2, 1)),
        ([[Fraction(1, 3)], [1]], "O", (2, 1)),
        (np.ones((2, 3, 3), "f4"), "f4", (2, 3, 3)),
        (np.array([["a"], ["b"]]), "O", (2, 1)),
        (pd.Series([1, 2], dtype="i8"), "i8", (2,)),
        ([["a"], ["b"]], "O", (2,)),
        ([[1], [1, 2]], "O", (2,)),
        ([np.eye(2), np.ones((2, 3))], "O", (2,)),
        ([b"ab", b"cd"], "O", (2,)),
    ],
)
def test_what_a_callable_receives(X, dtype, shape):
    assert (received(X).dtype, received(X).shape) == (dtype, shape)


@pytest.mark.parametrize("form", WIDE)
def test_a_callable_receives_wide_integers_whole(form):
    rows = received(WIDE[form]([[BIG, 0], [BIG + 1, 0]]))
    assert [int(rows[i, 0]) for i in range(2)] == [BIG, BIG + 1]


@pytest.mark.parametrize(
    "result",
    [lambda A, B: 1 / 0, lambda A, B: 1.0, lambda A, B: A @ B.T * np.nan, np.add],
)
def test_a_broken_callable_proves_nothing(result):
    fails("kernel", one_face([1, 0, 1], kernel=result), LINE, [1, 0, 1])
