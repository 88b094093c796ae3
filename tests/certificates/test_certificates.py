"""Certificates: true ones pass, and no false claim does."""

import pickle
import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from oracles import best_margin, noisy_problem, radius, tiny_problem
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.certificates import conflicts, fewest_faces, verify
from polyhedral_sklearn.datasets import make_polyhedron

ARRAYS = ["tree", "offsets", "rows", "weights"]


@pytest.fixture(scope="module")
def refutation():
    X, y = make_polyhedron(600, 8, n_faces=4, margin=0.04, random_state=0)
    model = Proper(3, 0.04, inside="positive").fit(X, y)
    assert len(model.certificate_["tree"]) > 8
    return model, X, y


def test_certificate_is_plain_and_states_its_claim(refutation):
    model, X, y = refutation
    certificate = pickle.loads(pickle.dumps(model.certificate_))
    claim = [certificate[key] for key in ("t", "margin", "kernel", "inside_class")]
    assert claim == [3, 0.04 * model.radius_, "linear", 1]
    assert all(type(certificate[key]) is np.ndarray for key in ARRAYS)
    assert verify(certificate, X, y)
    assert verify(certificate, X.tolist(), y.tolist())
    assert verify(certificate, sparse.coo_matrix(X), y)


@pytest.mark.parametrize(
    ("kernel", "t"),
    [
        *product(["linear", "rbf", "precomputed"], [1, 2, None]),
        *zip(
            ["poly", "laplacian", "cosine", "chi2", Matern()],
            [2, 1, None, 2, None],
            strict=True,
        ),
    ],
    ids=str,
)
def test_every_kernel_gives_a_certificate_that_verifies(kernel, t):
    X, y = noisy_problem(200, 2, classes=3)
    X = X - X.min() if kernel != "precomputed" else X @ X.T
    model = (Improper if t is None else Proper)(t, 0.7, kernel=kernel).fit(X, y)
    assert list(model.status_) == ["refuted"] * 3
    for label, certificate in enumerate(model.certificate_):
        assert (certificate["t"], certificate["inside_class"]) == (t, label)
        assert verify(certificate, X, y)
    assert verify(model.certificate_, X, y)


def test_false_claims_fail(refutation):
    model, X, y = refutation
    certificate = model.certificate_
    # The planted faces show that each of these claims is false.
    for t in 4, 5, None:
        assert not verify(certificate | {"t": t}, X, y)
    assert not verify(certificate, X * 100, y)
    assert not verify(certificate, X, X[:, 0] > 0)
    assert not verify(certificate, X + 10 * y[:, None], y)
    assert not verify(
        certificate
        | {"kernel": "rbf", "kernel_params": {"gamma": 1e6}, "margin": 1e-3},
        X,
        y,
    )


def test_every_truncation_fails(refutation):
    model, X, y = refutation
    for key in ARRAYS:
        for length in range(len(model.certificate_[key])):
            cut = model.certificate_[key][:length]
            assert not verify(model.certificate_ | {key: cut}, X, y)
    for key in model.certificate_:
        rest = {
            name: value for name, value in model.certificate_.items() if name != key
        }
        assert not verify(rest, X, y)


@pytest.mark.parametrize(
    "junk", [None, "x", -1, np.nan, [], {}, [[1]], np.array([0.5]), object()], ids=type
)
def test_junk_gives_false(refutation, junk):
    model, X, y = refutation
    assert verify(junk, X, y) is False
    assert verify(model.certificate_, junk, y) is False
    assert verify(model.certificate_, X, junk) is False
    for key in [*ARRAYS, "margin", "kernel", "inside_class", "t"]:
        assert verify(model.certificate_ | {key: junk}, X, y) is False


def mutate(certificate, rng):
    key = rng.choice(ARRAYS)
    values = certificate[key].copy()
    at = rng.integers(len(values))
    change = rng.integers(4)
    if change == 0:
        values = np.delete(values, at)
    elif change == 1:
        values = np.insert(values, at, rng.choice(values))
    elif change == 2:
        values[at] = rng.choice(values)
    else:
        values[at] = rng.integers(-3, 12)
    return certificate | {key: values}


def test_no_mutant_proves_a_claim_that_brute_force_shows_false():
    rng, tried = np.random.default_rng(0), 0
    for seed in range(25):
        X, y = tiny_problem(seed)
        best = best_margin(X, y == 1, 2)
        model = Proper(2, np.clip(3 * best, 0.1, 1), inside="positive").fit(X, y)
        if model.status_ != "refuted":
            continue
        claims = [(t, best_margin(X, y == 1, t)) for t in (2, 3, None)]
        for t, margin in claims:
            for _ in range(60 * (margin > 0)):
                mutant = model.certificate_ | {"t": t, "margin": margin * (1 - 1e-12)}
                for _ in range(rng.integers(4)):
                    mutant = (
                        mutate(mutant, rng)
                        if all(len(mutant[k]) for k in ARRAYS)
                        else mutant
                    )
                assert not verify(mutant, X, y)
                tried += 1
    assert tried > 300


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_certificate_far_from_the_origin(form):
    X, y = form(np.array([[0.0], [1], [2]]) + 1e12), [1, 0, 1]
    assert verify(Proper(gamma=1e-6, inside="positive").fit(X, y).certificate_, X, y)


def test_conflicts_name_a_wrong_label_and_suffice_for_the_proof():
    X, y, coef, intercept = make_polyhedron(400, 3, return_faces=True, random_state=0)
    wrong = (X @ coef.T + intercept).min(axis=1).argmax()
    y[wrong] = 0
    weight = np.arange(400) % 7 > 0
    weight[wrong] = True
    certificate = Proper(3, 0.05, inside="positive").fit(X, y, weight).certificate_
    rows = conflicts(certificate)
    assert wrong in rows
    assert len(rows) <= 5
    assert weight[rows].all()
    assert best_margin(X[rows], y[rows] == 1, 3) < certificate["margin"]
    with pytest.raises(ValueError, match="refuted"):
        conflicts(None)


@pytest.mark.parametrize("seed", range(12))
def test_fewest_faces_against_brute_force(seed):
    X, y = tiny_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = fewest_faces(Proper(gamma=0.03, inside="positive"), X, y)
    margin = 0.03 * radius(X)
    thin = result.estimator is not None and result.estimator.margin_ < 0.03
    hopeless = best_margin(X, y == 1, None) < margin
    assert ["No number" in str(w.message) for w in caught] == [hopeless] * thin
    if result.status == "impossible":
        assert best_margin(X, y == 1, None) < margin
        assert (result.n_faces, result.estimator, result.certificate["t"]) == (
            None,
        ) * 3
    else:
        assert (
            result.n_faces == result.estimator.n_faces_ == result.lower == result.upper
        )
        assert result.estimator.score(X, y) == 1
    if result.n_faces == 1:
        assert result.certificate is None
    else:
        assert verify(result.certificate, X, y)
    if (result.n_faces or 0) > 1:
        assert result.certificate["t"] == result.n_faces - 1
        assert best_margin(X, y == 1, result.n_faces - 1) < margin


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_fewest_faces_warns_when_no_number_of_faces_keeps_the_margin(kernel):
    X, y = make_polyhedron(400, 4, n_faces=4, margin=0.05, random_state=0)
    rows = X if kernel == "linear" else X @ X.T
    with pytest.warns(ConvergenceWarning, match="No number of faces") as caught:
        result = fewest_faces(Proper(1, 0.5, kernel=kernel, inside="positive"), rows, y)
    assert [w.filename for w in caught] == [__file__]
    assert result.estimator.margin_ < 0.5
    row = int(re.search(r"row (\d+)", str(caught[0].message))[1])
    assert y[row] == 0
    assert np.linalg.norm(X[y == 1] - X[row], axis=1).min() < result.estimator.radius_


def test_fewest_faces_warns_when_the_margin_takes_more_faces():
    # One face passes 0.1 from the origin, and two keep a distance of 0.5.
    X, y = [[0, 0], [1, 0.2], [-1, 0.2]], [1, 0, 0]
    with pytest.warns(ConvergenceWarning, match="n_faces_=1 .* 2 are enough"):
        fewest_faces(Proper(gamma=0.3, inside="positive"), X, y)


def test_fewest_faces_of_a_pipeline():
    X = pd.DataFrame(list(product("ab", "cd")), columns=["u", "v"])
    y, last = [0, 1, 1, 0], make_pipeline(StandardScaler(), Proper())
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), last)
    result = fewest_faces(pipeline, X, y)
    assert (result.n_faces, result.estimator.predict(X).tolist()) == (2, y)
    assert verify(result.certificate, 2 * pd.get_dummies(X) - 1, y, strict=True)
    assert not hasattr(last[0], "mean_")
    twice = pd.concat([X, X])
    assert fewest_faces(pipeline, twice, [0] * 4 + [1] * 4).status == "impossible"


def test_fewest_faces_on_planted_data_and_out_of_budget():
    X, y = make_polyhedron(2000, 20, n_faces=4, margin=0.03, random_state=0)
    estimator = Improper(gamma=0.03, max_nodes=None)
    result = fewest_faces(estimator, X, 1 - y)
    assert (result.n_faces, result.certificate["inside_class"]) == (4, 0)
    assert not hasattr(estimator, "classes_")

    result = fewest_faces(Proper(gamma=0.03, max_nodes=25), X, y)
    assert (result.status, result.n_faces, result.upper) == ("bracket", None, 4)
    assert result.certificate["t"] + 1 == result.lower < 4
    assert verify(result.certificate, X, y)


def test_fewest_faces_keeps_the_exact_promises_and_its_pickled_name():
    X, y = [[0], [1], [2]], [0, 1, 0]
    result = fewest_faces(Improper(max_faces=1), X, y)
    assert (result.n_faces, result.estimator.max_nodes) == (2, 1000)
    stored = pickle.dumps(result, protocol=0)
    assert b"polyhedral_sklearn.certificates\nFewestFaces" in stored
    assert pickle.loads(stored).n_faces == 2


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (Proper(), [0, 1, 2], "two classes"),
        (Proper(solver="perceptron"), [0, 1, 0], "solver"),
        (make_pipeline(StandardScaler()), [0, 1, 0], "Pipeline that ends in one"),
    ],
)
def test_fewest_faces_refuses_clearly(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        fewest_faces(estimator, [[0], [1], [2]], y)
