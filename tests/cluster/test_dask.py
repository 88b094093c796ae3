"""`polyhedral_sklearn.dask.fit`, against fits and scores of the rows in memory."""

import pickle
import subprocess
import sys
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import PolyhedralRuleClassifier as Rules
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn import bounds
from polyhedral_sklearn.certificates import conflicts, verify
from polyhedral_sklearn.dask import fit
from polyhedral_sklearn.datasets import make_polyhedron

X, Y = make_polyhedron(20_000, 3, margin=0.03, random_state=0)
NOISY = Y ^ (np.random.default_rng(0).random(len(Y)) < 0.05)
CHUNKS = (0, 7000, 1, 0, 2999, 5000, 5000, 0)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def samples(monkeypatch):
    """The arguments of each call of the proper classifier's own fit."""
    calls, own = [], Proper.fit
    monkeypatch.setattr(
        Proper, "fit", lambda self, *data: calls.append(data) or own(self, *data)
    )
    return calls


def lazy(*arrays):
    return [da.from_array(a, (CHUNKS, *a.shape[1:]), name=False) for a in arrays]


def frame_of(parts):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda k: parts[k], range(len(parts)), meta=parts[0][:0])


def least_margin(model, X, y):
    lengths = np.linalg.norm(model.coef_, axis=1) * model.radius_
    depth = (model.face_scores(X) / lengths).min(axis=1)
    return np.where(y == model.inside_class_, depth, -depth).min()


def test_clean_rows_sorted_by_label_are_all_right(cls):
    order = np.argsort(Y)
    model = fit(cls(gamma=0.03), *lazy(X[order], Y[order]), max_rows=600)
    assert model.status_ == "consistent"
    assert model.score(X, Y) == 1
    assert model.margin_ == pytest.approx(least_margin(model, X, Y))
    assert model.radius_ == pytest.approx(np.linalg.norm(X, axis=1).max())
    coef = model.dual_coef_ @ X[order][model.support_]
    np.testing.assert_allclose(coef, model.coef_, atol=1e-6)


@pytest.mark.slow
def test_a_thin_margin_is_found_from_small_samples(cls):
    X, y = make_polyhedron(50_000, 6, n_faces=4, margin=0.005, random_state=1)
    model = fit(cls(gamma=0.005), da.from_array(X), da.from_array(y), max_rows=1000)
    assert (model.status_, model.score(X, y)) == ("consistent", 1)


def test_one_wrong_label_that_the_sample_lacks_is_found_and_proved(samples):
    y, wrong = Y.copy(), int(np.linalg.norm(X - X[Y == 1].mean(0), axis=1).argmin())
    y[wrong] = 0
    model = fit(Proper(gamma=0.03, inside=1), *lazy(X, y), max_rows=400)
    assert not (samples[0][0] == X[wrong]).all(axis=1).any()
    assert model.status_ == "refuted"
    assert model.margin_ == pytest.approx(least_margin(model, X, y))
    assert model.certificate_["margin"] == pytest.approx(0.03 * model.radius_)
    assert wrong in conflicts(model.certificate_)
    assert verify(model.certificate_, X, y)
    assert not verify(model.certificate_, X, Y)


def test_verify_reads_only_the_partitions_that_hold_the_proof():
    certificate = Proper(t=1).fit(X[:50], NOISY[:50]).certificate_
    rows, y = lazy(X, NOISY)
    rest = rows[7000:].map_blocks(lambda rows: 1 / 0, meta=X)
    assert verify(certificate, da.concatenate([rows[:7000], rest]), y, strict=True)


def test_when_the_passes_run_out_the_status_is_undecided(monkeypatch):
    monkeypatch.setattr("polyhedral_sklearn.dask._MOST_PASSES", 3)
    X, y = make_polyhedron(20_000, 10, n_faces=1, margin=0, random_state=0)
    model = fit(Proper(t=1, gamma=1e-5), *lazy(X, y), max_rows=40)
    assert model.score(X, y) < 1
    assert model.status_ == "undecided"
    assert model.margin_ == pytest.approx(least_margin(model, X, y))


def test_a_later_fit_that_is_clearly_worse_is_passed_over(monkeypatch):
    own, signs = Proper.fit, iter([1, -1])
    monkeypatch.setattr(
        Proper, "fit", lambda self, X, *rest: own(self, next(signs) * X, *rest)
    )
    model = fit(Proper(t=1), *lazy(X, NOISY), max_rows=500)
    assert model.score(X, NOISY) > 0.6
    assert verify(model.certificate_, X, NOISY)


def test_each_of_many_classes_has_its_own_true_status():
    y = np.array(["a", "b", "in"])[np.where(Y, 2, NOISY)]
    model = fit(Improper(gamma=0.03), *lazy(X, y), max_rows=900)
    assert model.status_.tolist() == ["refuted", "refuted", "consistent"]
    assert ((model.decision_function(X)[:, 2] > 0) == Y).all()
    assert np.sign(model.margin_).tolist() == [-1, -1, 1]
    assert verify(model.certificate_, X, y, strict=True)


def test_a_kernel_models_support_and_margin_are_those_of_the_table():
    model = fit(Proper(t=1, kernel="rbf", kernel_gamma=2), *lazy(X, Y), max_rows=300)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    coef = model.dual_coef_[0]
    length = np.sqrt(coef @ rbf_kernel(model.support_vectors_, gamma=2) @ coef)
    least = ((2 * Y - 1) * model.decision_function(X)).min()
    assert model.margin_ == pytest.approx(least / length / model.radius_, rel=1e-4)
    assert (model.status_ == "consistent") == (least > 0)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_weights_mean_what_they_do_in_memory(class_weight, samples):
    random = np.random.default_rng(0)
    y = X[:, 0] + random.normal(0, 0.3, len(X)) > 0.6
    weight = np.where(X[:, 1] > 0, 1 + 4 * y, 0.5) * (X[:, 2] < 0.5)
    model = Proper(t=1, class_weight=class_weight)
    fit(model, *lazy(X, y, weight), max_rows=4000)
    for rows, labels, drawn, _ in samples:
        assert len(rows) <= 4010
        np.testing.assert_allclose(np.bincount(labels, drawn), np.bincount(y, weight))
    expected = clone(model).fit(X, y, weight)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=0.12)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=0.05)


def test_rows_and_classes_without_weight_do_not_count_against_the_status():
    weight = 1.0 * (NOISY == Y)
    y = np.where((NOISY > Y) | (np.arange(len(Y)) == 9000), 2, NOISY)
    weight[y == 2] = 1
    model = Improper(gamma=0.03, max_faces=None, class_weight={2: 0})
    fit(model, *lazy(X, y, weight), max_rows=600)
    assert model.status_[1:].tolist() == ["consistent"] * 2


def test_a_class_of_one_row_in_100000_is_drawn_whole(samples):
    X = np.random.default_rng(0).normal(size=(300_000, 2))
    y = np.arange(len(X)) % 100_000 == 77
    X[y] += 8
    model = fit(Proper(), da.from_array(X, 50_000), da.from_array(y), max_rows=300)
    assert [weight[y].tolist() for _, y, weight, _ in samples] == [[1] * 3] * 2
    assert model.status_ == "consistent"
    assert (model.predict(X) == y).all()


@pytest.mark.parametrize("model", [Proper(t=1), Rules(2)], ids=["proper", "rules"])
def test_a_small_table_is_fitted_as_in_memory(model):
    data = X[:200], NOISY[:200], 1 + np.arange(200) % 30
    model = fit(clone(model), *(da.from_array(each, 70) for each in data))
    expected = clone(model).fit(*data)
    np.testing.assert_equal(vars(model), vars(expected))


def test_the_seed_decides_the_model_and_the_container_does_not():
    def coef(X, y, seed=0):
        return fit(Proper(t=1, random_state=seed), X, y, max_rows=500).coef_

    rows, y = lazy(X, NOISY)
    expected, everything = coef(rows, y), y >= 0
    frame = dd.from_dask_array(rows)
    for form in [
        (rows.rechunk({1: 1}), y.rechunk(333)[:, None]),
        (rows[everything], y[everything]),  # lengths unknown
        (rows.map_blocks(sparse.coo_matrix, meta=X), y),
        (frame, dd.from_dask_array(y)),
        (frame, y),
    ]:
        np.testing.assert_allclose(coef(*form), expected, rtol=1e-6)
    assert not np.allclose(coef(rows, y, seed=1), expected, rtol=1e-3)


def test_a_pass_reads_each_partition_of_a_frame_once():
    reads, table = Counter(), pd.DataFrame(X, columns=[*"abc"]).assign(y=NOISY)

    def part(k):
        reads[k] += 1
        return table[k::4]

    frame = dd.from_map(part, range(4), meta=table[:0])
    model = fit(Proper(t=1), frame[[*"abc"]], frame["y"], max_rows=500)
    assert reads == dict.fromkeys(range(4), 3)
    assert model.feature_names_in_.tolist() == [*"abc"]


def test_a_parquet_folder_is_fitted_and_its_rows_are_named_in_order(tmp_path):
    table = pd.DataFrame(X, columns=[*"abc"]).assign(y=NOISY.astype(str))
    table["c"] = table["c"].astype(np.float32)
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame, table = frame[frame["a"] > -0.5], table[table["a"] > -0.5]
    model = fit(Proper(t=1), frame[[*"abc"]], frame["y"], max_rows=500)
    for each in table, frame:
        assert verify(model.certificate_, each[[*"abc"]], each["y"], strict=True)


def test_rules_take_raw_frames_whose_partitions_differ():
    random, size = np.random.default_rng(0), 6000
    table = pd.DataFrame(
        {
            "dose": random.uniform(0, 100, size),
            "town": random.choice(["Ayr", "Bath", "Cork"], size),
            "shift": np.repeat(["day", "night", "late"], size // 3),
            "day": np.datetime64("2020-01-01") + random.integers(0, 999, size),
            "note": pd.array([None] * (size - 1) + ["late"], "string"),
        }
    )
    y = np.where((table["dose"] < 70) & (table["town"] != "Bath"), "well", "ill")
    table.loc[4321, "dose"] = np.nan
    parts = [
        table.assign(y=y)[start:stop].astype({"shift": "category"})
        for start, stop in [(0, 2000), (0, 0), (2000, 3000), (3000, size)]
    ]
    frame = frame_of(parts)
    model = fit(Rules(2), frame.drop(columns="y"), frame["y"], max_rows=400)
    assert pickle.loads(pickle.dumps(model)).score(table, y) > 0.99


def test_rules_learn_of_a_single_missing_cell():
    holed = X.copy()
    holed[12_345, 0] = np.nan
    model = fit(Rules(1), *lazy(holed, X[:, 0] > 0), max_rows=200)
    assert model.score(holed, X[:, 0] > 0) > 0.99


def test_bounds_do_not_take_the_sample_for_a_plain_draw():
    model = fit(Proper(gamma=0.03), *lazy(X, Y), max_rows=600)
    assert model.status_ == "consistent"
    with pytest.raises(ValueError, match="held_out_bound"):
        bounds.vc_bound(model)


def test_a_warning_is_given_once():
    with pytest.warns(UserWarning, match="different scales") as caught:
        fit(Proper(t=1), *lazy(X * [1e4, 1, 1], X[:, 0] > 0), max_rows=300)
    assert [each.filename for each in caught] == [__file__]


def test_fits_in_threads_leave_later_warnings_alone(monkeypatch):
    """The first fit to start is the first to end, which upsets `catch_warnings`."""
    own, started, ended = Proper.fit, [Event(), Event()], Event()

    def overlapping(self, *data):
        started[self.random_state].set()
        assert (ended if self.random_state else started[1]).wait(60)
        return own(self, *data)

    monkeypatch.setattr(Proper, "fit", overlapping)
    data = da.from_array(X[:99] * [1e4, 1, 1]), da.from_array(X[:99, 0] > 0)
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("always")
        first = pool.submit(fit, Proper(t=1, random_state=0), *data)
        assert started[0].wait(60)
        second = pool.submit(fit, Proper(t=1, random_state=1), *data)
        first.result()
        ended.set()
        second.result()
        warnings.warn("later", stacklevel=1)
    assert ["scales" in str(each.message) for each in caught] == [True, True, False]


@pytest.mark.parametrize("own_levels", [False, True])
def test_ordered_categories_keep_their_order_over_partitions(own_levels):
    levels = ["low", "mid", "high"]
    grade = pd.Categorical.from_codes(np.arange(600) // 200, levels, ordered=True)
    table = pd.DataFrame({"grade": grade, "y": grade > "low"})
    parts = [table[:300], table[300:]]
    if own_levels:
        parts = [
            p.assign(grade=p["grade"].cat.remove_unused_categories()) for p in parts
        ]
    model = fit(Rules(monotonic_cst={"grade": 1}), frame_of(parts), "y", max_rows=300)
    assert model.score(table[["grade"]], table["y"]) == 1


def spoilt(array, value):
    array = array.astype(float)
    array[15_000] = value
    return array


ROWS, LABELS = lazy(X, Y)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lazy(spoilt(X, np.nan), Y), "X contains NaN"),
        (lazy(spoilt(X, np.inf), Y), "infinity"),
        (lazy(X, spoilt(Y, np.nan)), "y contains NaN"),
        (lazy(X, Y, spoilt(Y, -1)), "negative"),
        (lazy(X, Y, 1 + Y, spoilt(Y, np.nan)), "groups has a missing label"),
        ((ROWS, LABELS, None, LABELS[LABELS > 0]), "but groups has"),
        ((ROWS, "y"), "name of a column if X is a Dask frame"),
        ((dd.from_dask_array(ROWS), "y"), "y='y' is not a column"),
        (lazy(X, X[:, 0]), "not measurements"),
        (lazy(X, 0 * Y), "only one class"),
        ((ROWS[:0], LABELS[:0]), "no rows"),
        ((ROWS, LABELS[:5000]), "numbers of partitions differ"),
        ((ROWS, LABELS[LABELS > 0]), "rows in X, but y has"),
        ((X, LABELS), "X must be a Dask array or frame"),
    ],
)
def test_bad_data_is_named_and_changes_nothing(data, message):
    model = Proper(t=1).fit([[0], [1]], [0, 1])
    with pytest.raises((ValueError, TypeError), match=message):
        fit(model, *data, max_rows=100)
    assert model.predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("model", "max_rows", "message"),
    [
        (make_pipeline(Proper()), 100, "got Pipeline"),
        (Proper(kernel="precomputed"), 100, "precomputed"),
        (Proper(), 1e5, "max_rows must be an integer"),
    ],
)
def test_bad_arguments_are_named(model, max_rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(model, ROWS, LABELS, max_rows=max_rows)


@pytest.mark.parametrize("model", [Proper(t=1), Rules(1)], ids=["proper", "rules"])
@pytest.mark.parametrize(
    "form",
    [lambda rows: rows, lambda rows: rows[LABELS[:300] >= 0], dd.from_dask_array],
    ids=["array", "unknown length", "frame"],
)
def test_an_estimators_own_fit_computes_a_dask_collection(model, form):
    expected = clone(model).fit(X[:300], Y[:300])
    model = clone(model).fit(form(ROWS[:300]), form(LABELS[:300]))
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    assert getattr(model, "status_", "refuted") == "refuted"
    labels = model.predict(form(ROWS[:300]))
    np.testing.assert_array_equal(labels, expected.predict(X[:300]))


@pytest.mark.slow
def test_the_package_imports_without_dask():
    hidden = "import sys; sys.modules['dask'] = sys.modules['pandas'] = None"
    subprocess.run(
        [sys.executable, "-c", f"{hidden}; import polyhedral_sklearn"], check=True
    )
