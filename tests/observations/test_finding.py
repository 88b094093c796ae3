"""Which rows are found to be one observation, where the truth is known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, BorderlineSMOTE
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from polyhedral_sklearn._observations import find_observations
from polyhedral_sklearn._validation.labels import take_groups


def find(X, y, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    return find_observations(X, np.asarray(y, np.intp), weight, None)


def subjects(count=100, visits=10, d=10, jitter=0.3):
    rng = np.random.default_rng(0)
    subject = np.arange(count).repeat(visits)
    X = rng.standard_normal((count, d))[subject]
    y = rng.integers(2, size=count)[subject]
    return X + jitter * rng.standard_normal(X.shape), y, subject


def independent(kind, m=600):
    rng = np.random.default_rng(0)
    return {
        "line": lambda: rng.standard_normal((m, 1)),
        "plane": lambda: rng.random((m, 2)),
        "wide": lambda: rng.standard_normal((m, 200)),
        "heavy tails": lambda: rng.standard_t(2, (m, 8)),
        "one factor": lambda: rng.lognormal(size=(m, 1)) + 0.2 * rng.random((m, 6)),
        "one-hot": lambda: np.eye(3)[rng.integers(3, size=(m, 8))].reshape(m, -1),
        "rounded": lambda: rng.random((m, 2)).round(2),
        "one quantity twice": lambda: np.column_stack(
            [np.outer(rng.random(m), [1, 1.8]), rng.integers(3, size=m)]
        ),
        "turned lattice": lambda: rng.permutation(
            np.indices((25, 24)).reshape(2, -1).T @ rng.standard_normal((2, 3))
        ),
    }[kind]()


@pytest.mark.parametrize("order", ["shuffled", "by label", "by column"])
@pytest.mark.parametrize(
    "kind",
    [
        *("line", "plane", "wide", "heavy tails", "one factor", "one-hot", "rounded"),
        *("one quantity twice", "turned lattice"),
    ],
)
def test_independent_rows_stay_as_they_are_even_if_sorted(kind, order):
    X = independent(kind)
    y = X[:, 0] + np.random.default_rng(1).standard_normal(len(X)) > X[:, 0].mean()
    key = {"shuffled": np.arange(len(y)), "by label": y, "by column": X[:, 0]}[order]
    rows = np.argsort(key, kind="stable")
    found = find(X[rows], y[rows])
    assert found.source == "rows"
    np.testing.assert_array_equal(found.weight, 1)


@pytest.mark.parametrize(("count", "visits"), [(300, 2), (100, 10), (80, 30)])
@pytest.mark.parametrize("d", [20, 300])
def test_runs_are_the_subjects_and_no_fold_parts_them(count, visits, d):
    X, y, subject = subjects(count, visits, d)
    found = find(X, y)
    assert found.source == "order"
    assert adjusted_rand_score(subject, found.runs) > 0.9
    assert len(set(zip(subject, found.ids, strict=True))) <= 1.05 * count


def test_the_form_and_the_units_of_a_table_do_not_matter():
    X, y, _ = subjects(d=100)
    np.testing.assert_array_equal(find(sparse.csr_matrix(X), y).ids, find(X, y).ids)
    X = X[:, :10]
    np.testing.assert_array_equal(
        find(X * 10.0 ** np.arange(10), y).ids, find(X, y).ids
    )


def test_a_weight_equals_repeating_even_with_missing_cells():
    X, y, _ = subjects()
    X[::7, 0] = np.nan
    weight = np.random.default_rng(1).integers(4, size=len(y))
    rows = np.arange(len(y)).repeat(weight)
    weighted = find(X, y, 1.0 * weight)
    assert weighted.source == "order"
    np.testing.assert_array_equal(find(X[rows], y[rows]).ids, weighted.ids[rows])


def test_a_rare_class_at_the_end_of_a_series_can_still_be_held_out():
    X, _, _ = subjects(20, 50)
    X = np.vstack([X, np.random.default_rng(1).standard_normal((50, 10)) + 2])
    assert len(set(find(X, np.arange(1050) >= 1000).ids[1000:])) >= 5


@pytest.mark.parametrize("jitter", [1e-6, 0.05])
@pytest.mark.parametrize(("m", "repeats"), [(60, 2), (100, 3), (40, 12), (1500, 3)])
def test_near_twins_are_one_observation_and_strangers_are_not(m, repeats, jitter):
    X, _, origin = subjects(m, repeats, jitter=jitter)
    rows = np.random.default_rng(1).permutation(len(X))
    found = find(X[rows], origin[rows] % 2)
    assert len(set(zip(origin[rows], found.ids, strict=True))) <= 1.02 * m
    assert len(set(found.ids)) >= 0.97 * m


def test_a_tight_class_is_not_one_observation():
    rng = np.random.default_rng(0)
    y = rng.permutation(300) % 50
    X = rng.standard_normal((50, 5))[y] + 0.01 * rng.standard_normal((300, 5))
    assert find(X, y).ids is None


@pytest.mark.parametrize(
    ("sampler", "d", "dtype"),
    [
        (SMOTE(), 2, "f8"),
        (SMOTE(), 10, "f4"),
        (SMOTE(), 300, "f8"),
        (SMOTE(sampling_strategy=0.2), 10, "f8"),
        (ADASYN(), 10, "f8"),
        (BorderlineSMOTE(), 10, "f8"),
        (SMOTENC([0, 1]), 10, "f8"),
    ],
    ids=str,
)
def test_interpolated_rows_hand_their_weight_to_the_real_ones(sampler, d, dtype):
    rng = np.random.default_rng(0)
    y = np.arange(700) < 50
    X = (rng.standard_normal((700, d)) + y[:, None] / d**0.5).astype(dtype)
    if isinstance(sampler, SMOTENC):
        X[:, :2] = rng.integers(3, size=(700, 2))
    X, y = sampler.set_params(random_state=0).fit_resample(X, y)
    rows = rng.permutation(len(y))
    weight = find(X[rows], y[rows]).weight
    assert (weight[rows < 700] > 0).mean() > 0.98
    assert (weight[rows >= 700] == 0).mean() > 0.95
    expected = np.bincount(y) * np.count_nonzero(weight) / len(y)
    np.testing.assert_allclose(np.bincount(y[rows], weight), expected)


def test_interpolated_rows_are_found_in_a_class_of_several_blocks():
    y = np.arange(2800) < 200
    X = np.random.default_rng(0).standard_normal((2800, 6)) + y[:, None]
    weight = find(*SMOTE(random_state=0).fit_resample(X, y)).weight
    assert (weight[:2800] > 0).mean() > 0.98
    assert (weight[2800:] == 0).mean() > 0.9


@pytest.mark.parametrize("saved", ["whole numbers", "three decimals"])
def test_interpolated_rows_are_found_after_rounding(saved):
    y = np.arange(700) < 50
    X = np.random.default_rng(0).standard_normal((700, 10)) + 0.4 * y[:, None]
    X = (50 * X).astype(int) if saved == "whole numbers" else X
    X, y = SMOTE(random_state=0).fit_resample(X, y)
    weight = find(X.round(3), y).weight
    assert (weight[:700] > 0).mean() > 0.98
    assert (weight[700:] == 0).mean() > 0.8


@pytest.mark.parametrize("share", [0.025, 0.3, 0.6])
@pytest.mark.parametrize("only_one_class", [False, True])
def test_rows_that_far_cells_flatten_are_not_interpolated(share, only_one_class):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((600, 2))
    y = X.sum(axis=1) > 0
    for far in -99, -9999, -999999:
        X[(rng.random(600) < share) & (y | (not only_one_class)), 0] = far
        assert find(X, y).weight.all()


def test_nearly_equal_columns_are_not_interpolated():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((600, 1)), np.arange(600) % 2
    for gap in 10.0 ** -np.arange(1, 10):
        noise = np.where(y, gap, 1)[:, None] * rng.standard_normal((600, 2))
        assert find(x + noise, y).weight.all()


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_a_class_of_whole_numbers_on_a_thin_sheet_is_not_interpolated(rank):
    rng = np.random.default_rng(0)
    sheet = rng.standard_normal((1000, rank)) @ rng.standard_normal((rank, 8))
    X = np.vstack([sheet, rng.standard_normal((1000, 8))])
    for scale in 3, 10, 30, 100, 1000:
        assert find((scale * X).round(), np.arange(2000) < 1000).weight.all()


@pytest.mark.parametrize(
    "groups",
    [
        ["b", "a", "b"],
        [1, "1", 1],
        [("a", 1), ("a", 2), ("a", 1)],
        np.array([[2**62 + 1], [2**62], [2**62 + 1]]),
        np.array(["2020-01-02", "2020-01-01", "2020-01-02"], "M8[ns]"),
        pd.Series(["b", "a", "b"], [7, 5, 6], dtype="category"),
        pl.Series(["b", "a", "b"]),
    ],
    ids=lambda groups: type(groups).__name__,
)
def test_groups_may_be_any_hashable_labels(groups):
    first, second, third = take_groups(groups, 3)
    assert first == third != second


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], r"shape \(2,\); expected \(3,\)"),
        ("abc", "shape"),
        ([[1], [2], [3]], "hashable"),
        (["a", None, "b"], "missing label, at row 1"),
        (np.array([1, 2, np.nan]), "missing label, at row 2"),
        (pd.Series([1, None, 2], dtype="Int64"), "missing label, at row 1"),
        (pd.Series(["a", None, "b"], dtype="string"), "missing label, at row 1"),
        (pd.to_datetime(["2020", None, "2021"]), "missing label, at row 1"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "missing label, at row 1"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=f"groups.*{message}"):
        take_groups(groups, 3)
