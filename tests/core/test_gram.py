"""Both forms of the Gram interface against the matrix itself, and the cache."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from polyhedral_sklearn._core import arrays, linalg
from polyhedral_sklearn._core.cache import Cache
from polyhedral_sklearn._core.gram import FactorGram, KernelGram
from polyhedral_sklearn._core.lowrank import sketch
from polyhedral_sklearn._core.span import SpanGram

Z = np.random.default_rng(0).standard_normal((1100, 7)) * np.logspace(0, -3, 7)
G = Z @ Z.T


def computed(cache_bytes):
    gram = KernelGram(
        lambda rows, columns, rough: 4 * G[np.ix_(rows, columns)],
        4 * G.diagonal(),
        1e-15,
        cache_bytes=cache_bytes,
    )
    gram.divide(2)
    return gram


FORMS = {
    "dense": lambda: FactorGram(Z),
    "sparse": lambda: FactorGram(sparse.csr_matrix(Z)),
    "cached": lambda: computed(1e9),
    "uncached": lambda: computed(1e4),
    "span": lambda: SpanGram(
        computed(0), sketch(computed(0), np.arange(1100), 9)[0], 0
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_operation_matches_the_matrix(form):
    gram, rng = FORMS[form](), np.random.default_rng(1)
    rows, support = rng.permutation(1100)[:1050], rng.permutation(1100)[:600]
    coef, vector = rng.standard_normal(600), rng.standard_normal(1050)
    block = G[np.ix_(support, rows)]
    for _ in range(2):  # the second time, from the cache
        pairs = [
            (gram.diagonal, G.diagonal()),
            (gram.row(5), G[5]),
            (gram.block(support, rows), block),
            (gram.combine(coef, support, rows), coef @ block),
            (gram.view(rows)(coef, support), coef @ block),
            (gram.operator(rows)(vector), G[np.ix_(rows, rows)] @ vector),
            (gram.squared_lengths(coef, support), np.sum((coef @ Z[support]) ** 2)),
        ]
        for got, expected in pairs:
            np.testing.assert_allclose(got, expected, atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_sketch_keeps_distances_and_turns_back_into_faces(form):
    gram, rows = FORMS[form](), np.arange(1100)
    span, coordinates = sketch(gram, rows, 20)
    assert span.rank == 7
    distances = [np.linalg.norm(F - F[3], axis=1) for F in (coordinates, Z)]
    np.testing.assert_allclose(*distances, atol=1e-7)
    scores = span.basis @ G[span.pivots] - span.shift[:, None]
    np.testing.assert_allclose(scores, coordinates.T, atol=1e-8)

    span, coordinates = sketch(gram, rows, 3)
    edges = (Z[span.pivots[1:]] - Z[span.pivots[0]]).T
    missed = np.linalg.lstsq(edges, (Z - Z[span.pivots[0]]).T, rcond=None)[1]
    np.testing.assert_allclose(
        span.residual(gram, rows, coordinates), missed, atol=1e-9
    )


@pytest.mark.parametrize("size", [1, 47, 48, 49, 200])
def test_cholesky_agrees_with_numpy(size):
    root = np.random.default_rng(size).standard_normal((size, size))
    matrix, vector = root @ root.T, root[0]
    lower = linalg.cholesky(matrix, 0.5)
    loaded = matrix + 0.5 * np.eye(size)
    np.testing.assert_allclose(lower, np.linalg.cholesky(loaded), atol=1e-9)
    np.testing.assert_allclose(linalg.inverse(lower), np.linalg.inv(lower), atol=1e-9)
    np.testing.assert_allclose(loaded @ linalg.solve(lower, vector), vector, atol=1e-9)
    assert linalg.try_cholesky(-matrix, 0) is None


def test_cache_drops_the_least_recently_used_and_travels_empty():
    cache = Cache(16)
    for key in "ab":
        cache.put(key, np.ones(1))
    cache.get("a")
    cache.put("c", np.ones(1))
    cache.put("d", np.ones(1), evict=False)
    assert [cache.get(key) is not None for key in "abcd"] == [True, False, True, False]
    assert pickle.loads(pickle.dumps(cache)).get("a") is None


@pytest.mark.parametrize("shape", [(90_000,), (3000, 50), (4, 70_000)])
def test_a_long_copy_in_pieces_takes_the_same_rows(shape, monkeypatch):
    monkeypatch.setattr(arrays, "_LONG_COPY", 10)
    rng = np.random.default_rng(0)
    matrix = np.asfortranarray(rng.random(shape))
    rows = rng.integers(len(matrix), size=len(matrix) + 1)
    np.testing.assert_array_equal(arrays.take(matrix, rows), matrix[rows])
