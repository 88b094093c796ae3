"""Steps folded into terms, against the pipeline that runs them."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exports import by_sql, for_sqlite, slow, with_random_faces
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer as branches
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline as chain
from sklearn.pipeline import make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

from polyhedral_sklearn import PolyhedralRuleClassifier, ProperPolyhedralClassifier
from polyhedral_sklearn._unwrap import read_model
from polyhedral_sklearn.inspection import (
    certified_radius,
    export_text,
    rejection_reasons,
)
from polyhedral_sklearn.regions import minimize

pytestmark = pytest.mark.filterwarnings(
    "ignore:The current default behavior", "ignore:Bins whose width"
)

RNG = np.random.default_rng(0)
# Tenths lie on the edges of quantile bins, where the steps' rounding decides.
X = RNG.integers(0, 20, (150, 2)) / 10
GAPS = np.where(RNG.random(X.shape) < 0.15, np.nan, X)
Y = np.minimum(X[:, 0], 0.8) + (X[:, 1] > 1) / 2 + np.isnan(GAPS[:, 0]) > 0.9

MEDIAN, LOG = SimpleImputer(strategy="median"), FunctionTransformer(np.log1p)
NEGATED = make_union("passthrough").set_params(transformer_weights={"passthrough": -3})
BEFORE = {
    "filled": [MEDIAN],
    "filled, scaled": [MEDIAN, StandardScaler()],
    "scaled, filled": [MinMaxScaler(), MEDIAN, RobustScaler()],
    "negated": [MEDIAN, NEGATED],
    "logged, filled": [LOG, MEDIAN],
    "filled, logged, scaled": [MEDIAN, LOG, StandardScaler()],
    "binned, scaled": [MEDIAN, KBinsDiscretizer(6, encode="ordinal"), MinMaxScaler()],
    "ranked, logged": [OrdinalEncoder(), LOG, MEDIAN],
}
AFTER = {
    "nothing": "passthrough",
    "bins": KBinsDiscretizer(4),
    "single bins": KBinsDiscretizer(4, encode="ordinal", dtype=np.float32),
    "above zero": make_union(Binarizer(), Binarizer(threshold=-1.5)),
}


def assert_same_scores(model, table):
    expected = model[-1].face_scores(model[:-1].transform(table))
    assert_allclose(read_model(model).face_scores(table), expected, atol=1e-9)
    depth = by_sql(for_sqlite(model, output="score"), table)
    assert_allclose(depth, model.decision_function(table), atol=1e-9)


@pytest.mark.parametrize(
    ("before", "after"),
    [slow(*pair) if k % 3 else pair for k, pair in enumerate(product(BEFORE, AFTER))],
)
def test_steps_in_a_row(before, after):
    head = clone(chain(*BEFORE[before], AFTER[after]))
    assert_same_scores(with_random_faces([head], GAPS), GAPS)


@pytest.mark.parametrize("terms", ["capped", "steps"])
@pytest.mark.parametrize(
    "steps",
    [*BEFORE.values(), [StandardScaler()], [NEGATED], [LOG]],
    ids=[*BEFORE, "scaled", "only negated", "logged"],
)
def test_a_cards_terms_behind_steps(steps, terms):
    model = clone(chain(*steps, PolyhedralRuleClassifier(5, 1, terms=terms)))
    assert model.fit(GAPS, Y)[-1].term_coef_.any()
    assert_same_scores(model, GAPS)


@pytest.mark.parametrize("terms", ["linear", slow("capped"), "steps"])
@pytest.mark.parametrize("code", [-999.9, slow(99999.0)])
def test_a_code_that_a_card_finds_behind_a_scaler(terms, code):
    rows = np.where(np.isnan(GAPS), code, GAPS)
    model = chain(StandardScaler(), PolyhedralRuleClassifier(5, 1, terms=terms))
    assert_same_scores(model.fit(rows, Y), rows)
    assert str(code).removesuffix(".0") in export_text(model)


@pytest.mark.parametrize(
    ("code", "dtype", "scaler"),
    [
        (0, np.float32, StandardScaler()),
        (9999999, np.float32, RobustScaler()),
        (2**31 - 1, np.float64, StandardScaler()),
        slow(-99999.99, np.float32, StandardScaler()),
        slow(10**14 - 1, np.float64, MinMaxScaler()),
        slow(-1234.5678901234567, np.float64, RobustScaler()),
    ],
)
@pytest.mark.parametrize("filled", [False, slow(True)])
def test_a_code_of_any_length_and_precision_behind_a_scaler(
    code, dtype, scaler, filled
):
    is_code = np.arange(len(X)) % 5 == 0
    rows = np.where(is_code, np.nan if filled else code, 100 + X[:, 0])
    rows, y = rows[:, None].astype(dtype), np.where(is_code, X[:, 1] > 0.3, X[:, 0] > 1)
    imputer = SimpleImputer(strategy="constant", fill_value=code)
    steps = [imputer, scaler] if filled else [scaler]
    model = clone(chain(*steps, PolyhedralRuleClassifier(2, 1))).fit(rows, y)
    scores = by_sql(for_sqlite(model, output="score"), rows[is_code])
    assert_allclose(scores, model.decision_function(rows[is_code]), atol=0.02)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
@pytest.mark.parametrize(("fitted", "given"), [("f8", "f4"), ("f4", "f8")])
def test_a_code_behind_a_scaler_is_found_in_the_other_precision(scaler, fitted, given):
    is_code = np.arange(len(X)) % 5 == 0
    y = np.where(is_code, X[:, 1] > 0.3, X[:, 0] > 1)
    for code in 999, 9999, 77777:
        rows = np.where(is_code, code, X[:, 0])[:, None]
        model = clone(chain(scaler, PolyhedralRuleClassifier(2, 1)))
        model.fit(rows.astype(fitted), y)
        own, other = (np.array([[code]], dtype) for dtype in (fitted, given))
        assert model.decision_function(other) == model.decision_function(own)


@pytest.mark.parametrize(
    "steps", [["passthrough"], [StandardScaler()]], ids=["bare", "scaled"]
)
def test_a_cell_near_a_found_code_is_a_measurement(steps):
    rows = np.where(np.arange(len(X)) % 5 == 0, -9999, X[:, 0])[:, None]
    y = (rows[:, 0] < 1) & (rows[:, 0] > -9999)
    model = clone(chain(*steps, PolyhedralRuleClassifier(2, 1, inside=True))).fit(
        rows, y
    )
    near = np.array([[-9999], [-9999.001], [-9998.999]])
    assert model.predict(near).tolist() == [False, True, True]
    assert_same_scores(model, near)
    assert minimize(model, [1], bounds=(-9999, 5)).x == pytest.approx(-9999)


@pytest.mark.parametrize("fraction", [0, 0.123456])
def test_a_code_within_the_rounding_of_real_times_swallows_none(fraction):
    seconds = 1.7e9 + np.arange(300.0)[:, None]
    seconds[:5] = 1.7e9 - 2000 + fraction
    y = seconds[:, 0] > 1.7e9 + 150
    assert PolyhedralRuleClassifier(2, 1).fit(seconds, y).score(seconds, y) == 1


def test_a_cut_at_the_least_float32_cell():
    rows = np.float32(np.random.default_rng(0).normal(size=(4, 12)))
    bins = Binarizer(threshold=0.0)
    assert_same_scores(with_random_faces([MinMaxScaler(), bins], rows), rows)


def test_a_float32_cell_that_a_robust_scaler_puts_at_a_cut():
    rows = np.float32(np.arange(3, 24) / 10)[:, None]
    scaler = RobustScaler().fit(rows)
    for cut in scaler.transform(rows).ravel().tolist():
        model = with_random_faces([scaler, Binarizer(threshold=cut)], rows)
        assert_allclose(read_model(model).decision(rows), model.decision_function(rows))


def test_text_that_is_both_encoded_and_given_to_a_card_is_refused():
    table = pd.DataFrame({"word": np.resize(["a", "b", "c"], 60)})
    both = make_union(OrdinalEncoder(), "passthrough")
    model = chain(both, PolyhedralRuleClassifier()).fit(table, table["word"] == "b")
    with pytest.raises(ValueError, match="both encoded and passed on"):
        for_sqlite(model)


def test_a_cards_categories_behind_an_imputer():
    words = pd.Series(RNG.choice(list("abcd"), 150), dtype=object).mask(X[:, 0] > 1.5)
    table = pd.DataFrame({"word": words})
    fill = SimpleImputer(strategy="constant", fill_value="b")
    model = chain(fill.set_output(transform="pandas"), PolyhedralRuleClassifier())
    assert_same_scores(model.fit(table, ~words.isin(["a", "c"])), table)


@pytest.mark.parametrize("y", [Y, np.digitize(X[:, 0], [0.5, 1])], ids=["2", "3"])
def test_target_encoding_of_seen_and_unseen_levels(y):
    model = with_random_faces([TargetEncoder(), StandardScaler()], GAPS, y)
    assert_same_scores(model, np.r_[GAPS, [[7, 0.1]]])


@pytest.mark.parametrize(
    ("steps", "cell"),
    [
        ([KBinsDiscretizer(3)], np.nan),
        ([Binarizer()], np.nan),
        ([LOG, Binarizer(threshold=0.5)], -3),
    ],
)
def test_cells_that_the_steps_refuse(steps, cell):
    model, rows = with_random_faces(steps, X), np.array([[cell, 1]])
    with pytest.raises(ValueError, match="NaN"), np.errstate(invalid="ignore"):
        model.predict(rows)
    with pytest.raises(ValueError, match="in the column 0"):
        read_model(model).predict(rows)
    assert by_sql(for_sqlite(model), rows) == [None]


def test_a_missing_indicator_reads_text():
    table = pd.DataFrame({"word": pd.Series(["a", np.nan, "b"], dtype=object)})
    assert_same_scores(with_random_faces([MissingIndicator()], table), table)


def test_a_selector_with_its_own_transform_is_named():
    class Squaring(VarianceThreshold):
        def transform(self, X):
            return super().transform(X) ** 2

    with pytest.raises(ValueError, match="step Squaring cannot be folded"):
        for_sqlite(with_random_faces([Squaring()], X))


@pytest.mark.parametrize("seen", [None, "a"], ids=["null in fit", "no null in fit"])
def test_none_in_polars_text_is_not_imputed(seen):
    table = pl.DataFrame({"word": ["a", "a", "b", seen], "x": [1.0, 2, 3, 4]})
    words = chain(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    model = with_random_faces([branches((words, [0]), ("passthrough", [1]))], table)
    new = pl.DataFrame({"word": [None, "a", "b"], "x": [-9.0, 9, 0]})
    new = pl.concat([new, new.with_columns(-pl.col("x"))])
    assert_allclose(read_model(model).decision(new), model.decision_function(new))
    texts = [str(x) for row in rejection_reasons(model, new) for x in row]
    assert any("missing" in text for text in texts)
    assert not any("counted as" in text for text in texts)
    if seen is None:
        assert_same_scores(model, new)


def test_none_that_pandas_turns_into_nan_after_an_imputer_is_not_filled():
    table = pl.DataFrame({"word": ["aa", "aa", "bb", None]})
    imputer = SimpleImputer(strategy="most_frequent").set_output(transform="pandas")
    assert_same_scores(with_random_faces([imputer, OneHotEncoder()], table), table)


@pytest.mark.parametrize("accepted", [["a"], [None], ["a", None]])
def test_none_that_an_imputer_passes_to_the_rules_stays_missing(accepted):
    words = ["a", "a", "b", "c", "d", None] * 20
    table, y = pl.DataFrame({"word": words}), [word in accepted for word in words]
    imputer = SimpleImputer(strategy="most_frequent")
    model = chain(imputer, PolyhedralRuleClassifier()).fit(table, y)
    assert by_sql(for_sqlite(model), table) == y
    mixed = pd.DataFrame({"word": pd.Series(["b", None, np.nan], dtype=object)})
    assert_allclose(read_model(model).decision(mixed), model.decision_function(mixed))


def test_none_that_an_imputer_leaves_among_numbers_is_refused():
    rows = np.where(np.isnan(GAPS), None, GAPS)
    imputer = SimpleImputer(strategy="most_frequent")
    model = chain(imputer, PolyhedralRuleClassifier(2)).fit(rows, Y)
    with pytest.raises(ValueError, match="left None unfilled"):
        for_sqlite(model)


def test_categories_that_floats_cannot_tell_apart_are_refused():
    table = pd.DataFrame({"account": 2**60 + np.arange(30) % 3})
    with pytest.raises(ValueError, match=r"'account' has categories beyond 2\*\*53"):
        export_text(with_random_faces([OneHotEncoder()], table))


def test_a_pyarrow_table_reads_as_a_frame_does():
    frame = pd.DataFrame(X, columns=["dose", "time"])
    table = pa.table(frame)
    model = chain(StandardScaler(), ProperPolyhedralClassifier(1)).fit(frame, Y)
    assert export_text(model, X=table) == export_text(model, X=frame)
    reasons = [rejection_reasons(model, x, inside_class=True) for x in (table, frame)]
    assert reasons[0] == reasons[1]
    assert_allclose(certified_radius(model, table), certified_radius(model, frame))


def test_the_radius_of_capped_terms():
    model = PolyhedralRuleClassifier(terms="capped").fit(
        X, np.minimum(X, 1).sum(1) > 1.5
    )
    assert any({"low", "high"} & term.keys() for term in model.terms_)
    radius, angles = certified_radius(model, X), np.linspace(0, 2 * np.pi, 24)
    assert np.median(radius) > 0.1
    for step in np.c_[np.cos(angles), np.sin(angles)]:
        assert (model.predict(X + radius[:, None] * step) == model.predict(X)).all()
    steps = PolyhedralRuleClassifier(terms="steps").fit(X, Y)
    with pytest.raises(ValueError, match="has steps"):
        certified_radius(steps, X)
    assert (certified_radius(steps, X, space="feature") > 0).all()
