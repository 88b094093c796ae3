"""The five promises and the invariances, on generated problems."""

import os
import warnings

import numpy as np
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oracles import BOTH, best_margin, noisy_problem, radius
from scipy import sparse

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.certificates import verify

# PROPERTY_EXAMPLES=2000 runs the properties longer, and on new examples.
EXAMPLES = os.environ.get("PROPERTY_EXAMPLES")
settings.register_profile(
    "default",
    max_examples=int(EXAMPLES or 12),
    derandomize=EXAMPLES is None,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("default")

widths = st.integers(1, 3)
seeds = st.integers(0, 2**16)
gammas = st.sampled_from([1e-6, 1e-3, 0.03, 0.1, 0.4, 1.0])
kernels = st.sampled_from(["linear", "rbf", "poly", "laplacian"])
estimators = st.builds(
    lambda cls, **kw: cls(**kw),
    st.sampled_from(BOTH),
    gamma=st.sampled_from([0.03, 0.1, 0.4]),
    kernel=kernels,
)


@st.composite
def problems(draw, entries=None, columns=widths, classes=3, most=12):
    """Rows on a small lattice by default, which makes ties and repeats common."""
    entries = st.integers(-3, 3) if entries is None else entries
    m = draw(st.integers(2, most))
    X = draw(arrays(float, (m, draw(columns)), elements=entries, fill=st.nothing()))
    y = draw(arrays(int, m, elements=st.integers(0, classes - 1), fill=st.nothing()))
    y[:2] = 0, 1
    return X, y


@st.composite
def lattice_or_noisy(draw):
    if draw(st.booleans()):
        return draw(problems())
    return noisy_problem(
        draw(st.integers(10, 90)), 3, draw(st.integers(2, 3)), draw(seeds)
    )


def check_status(model, X, y):
    """No status is false, and the default solver decides these small problems."""
    scores = model.face_scores(X)
    assert np.isfinite(scores).all()
    binary = len(model.classes_) == 2
    labels = [model.inside_class_] if binary else model.classes_
    certificates = [model.certificate_] if binary else model.certificate_
    for label, status, proof in zip(
        labels, np.ravel(model.status_), certificates, strict=True
    ):
        inside = scores[:, model.face_class_ == label].min(axis=1) > 0
        if status == "consistent":
            np.testing.assert_array_equal(inside, y == label)
        assert verify(proof, X, y) == (status == "refuted")


@given(
    problems(columns=st.just(2), classes=2, most=7),
    st.sampled_from([1, 2, 3, None]),
    st.floats(0.01, 1),
    seeds,
)
def test_separable_data_ends_consistent(problem, t, share, seed):
    X, y = problem
    best = best_margin(X, y == 1, t)
    assume(best > 1e-9)
    weight = np.random.default_rng(seed).lognormal(0, 4 * (seed % 2), len(y))
    gamma = min(share * best / radius(X, weight), 1)
    model = Improper(gamma=gamma) if t is None else Proper(t, gamma, max_nodes=None)
    model.fit(X, y, weight)
    assert (model.status_, model.score(X, y)) == ("consistent", 1)
    assert t is None or model.n_faces_ <= t


@given(lattice_or_noisy(), st.sampled_from(BOTH), gammas, kernels, st.integers(1, 4))
def test_any_data_gets_a_true_status_and_no_warning(problem, cls, gamma, kernel, t):
    check_status(cls(t, gamma, kernel=kernel).fit(*problem), *problem)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-5)


@given(lattice_or_noisy(), estimators, seeds)
def test_row_order_and_cache_do_not_matter(problem, model, seed):
    X, y = problem
    order = np.random.default_rng(seed).permutation(len(y))
    expected = model.fit(X, y).decision_function(X + 0.3)
    model.set_params(cache_size=1e-4).fit(X[order], y[order])
    assert_same(model.decision_function(X + 0.3), expected)


@given(lattice_or_noisy(), estimators, st.permutations("abc"))
def test_label_names_do_not_matter(problem, model, names):
    X, y = problem
    assume(len(np.unique(X, axis=0)) == len(np.unique(np.column_stack([X, y]), axis=0)))
    renamed = np.array(names)[y]
    present = np.unique(y)
    expected = model.set_params(inside="positive").fit(X, y).decision_function(X + 0.3)
    swapped = names[0] > names[1]
    model.set_params(inside="negative" if swapped else "positive").fit(X, renamed)
    scores = model.decision_function(X + 0.3)
    if len(present) == 2:
        assert_same(-scores if swapped else scores, expected)
    else:
        assert_same(scores[:, np.argsort(np.argsort(names))], expected)


@given(lattice_or_noisy(), estimators, seeds)
def test_weights_are_repeats(problem, model, seed):
    X, y = problem
    counts = np.random.default_rng(seed).integers(4, size=len(y))
    counts[np.unique(y, return_index=True)[1]] += 1
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(
        X
    )
    assert_same(model.fit(X, y, counts).decision_function(X), expected)


@given(lattice_or_noisy(), estimators, st.floats(-30, 30))
def test_uniform_rescaling_does_not_matter(problem, model, power):
    X, y = problem
    assume(model.kernel != "laplacian" and np.ptp(X) > 0)  # "scale" suits squares
    expected = model.fit(X, y).decision_function(X + 0.3)
    model.fit(X * 10**power, y)
    assert_same(model.decision_function((X + 0.3) * 10**power), expected)


@given(
    problems(
        st.floats(allow_nan=False, allow_infinity=False) | st.floats(-9, 9), most=7
    ),
    st.sampled_from(BOTH),
    gammas,
    st.sampled_from(["linear", "rbf", "poly", "laplacian", "cosine", "sigmoid"]),
    st.sampled_from(["scale", 1.0]),
    st.sampled_from([np.asarray, sparse.csr_matrix]),
)
def test_any_magnitude_gives_a_true_model_or_a_clear_error(
    problem, cls, gamma, kernel, width, form
):
    X, y = form(problem[0]), problem[1]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The kernel is not positive")
        try:
            model = cls(gamma=gamma, kernel=kernel, kernel_gamma=width).fit(X, y)
        except ValueError as error:
            if "Rescale X" not in str(error):
                raise
        else:
            check_status(model, X, y)
