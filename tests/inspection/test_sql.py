"""What is particular to SQL: quoting, arithmetic, ties and SQLite's limits."""

import sqlite3
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from cards import by_text
from exports import by_sql, with_faces, with_random_faces
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder

from polyhedral_sklearn import PolyhedralRuleClassifier, ProperPolyhedralClassifier
from polyhedral_sklearn.inspection import export_sql, export_text

DIALECTS = [
    "sqlite",
    "duckdb",
    "postgres",
    "mysql",
    "spark",
    "bigquery",
    "snowflake",
    "tsql",
]
AWKWARD = [
    *("it's", 'say "hi"', "two\nlines", "100%s", "$1 :a ?", "a -- b", "/* c", "a;b"),
    *(
        "{0} {",
        "back\\",
        "größe 年",
        "select",
        "NULL",
        "true",
        "label",
        "slack",
        "place",
    ),
]
GRID = np.array(list(product(range(-2, 3), repeat=2)))


@pytest.mark.parametrize("classes", [AWKWARD[:2], AWKWARD], ids=["two", "many"])
def test_any_text_stays_text(classes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(AWKWARD, 60) for name in AWKWARD})
    steps = [SimpleImputer(strategy="constant", fill_value="o'no"), OneHotEncoder()]
    owners = classes[:1] if len(classes) == 2 else sorted(classes)
    model = with_random_faces(steps, table, owners=owners, classes=classes)
    assert by_sql(export_sql(model), table) == model.predict(table).tolist()
    text = export_text(model)
    assert r'("two\nlines" is "two\nlines")' in text
    assert r'(größe 年 is "say \"hi\"")' in text


@pytest.mark.parametrize(
    "classes", [[False, True], [-1, 2**62 + 1], [-1.0, 2.0]], ids=str
)
def test_labels_keep_their_type(classes):
    model = with_faces([[1, 1]], [0.5], classes[1:], classes)
    table = pd.DataFrame(GRID, columns=["true", "false"])
    assert (
        by_sql(export_sql(model, table.columns), table) == model.predict(GRID).tolist()
    )


def test_integers_do_not_overflow_or_round():
    rows = np.array([[2**62, 2**62], [-(2**63), 1], [1, 0], [0, 1]])
    model = with_faces([[3, 0.5]], [-0.25], ["in"], ["in", "out"])
    assert by_sql(export_sql(model), rows) == ["in", "out", "in", "in"]


@pytest.mark.parametrize(
    ("owners", "classes"),
    [("aaa", "ab"), ("bbb", "ab"), ("abc", "abc"), ("abbc", "abc")],
)
def test_ties(owners, classes):
    coef = [[1, 0.5], [-1, 0], [0, 1], [0, 0]][: len(owners)]
    model = with_faces(coef, [1, 1, 1, 1][: len(owners)], list(owners), list(classes))
    assert by_sql(export_sql(model), GRID) == model.predict(GRID).tolist()
    assert by_text(export_text(model), GRID) == model.predict(GRID).tolist()


@pytest.mark.parametrize(("inside", "intercept"), list(product("ab", [-1, 0, 1])))
def test_a_model_with_no_terms(inside, intercept):
    model = with_faces([[0, 0]], [intercept], [inside], ["a", "b"])
    assert by_sql(export_sql(model), GRID) == model.predict(GRID).tolist()
    assert by_text(export_text(model), GRID) == model.predict(GRID).tolist()


@pytest.mark.parametrize("owners", ["bb", "abc"])
def test_null_is_no_label_even_if_another_face_decides(owners):
    coef = [[1, 0, 0], [0, 1, 0], [-1, 0, 0]][: len(owners)]
    model = with_faces(coef, [0] * len(owners), list(owners), sorted({"a", *owners}))
    rows = np.array([[-1, np.nan, 0], [1, 2, np.nan]])
    assert by_sql(export_sql(model), rows) == [None, "b"]


@pytest.mark.parametrize(
    ("n_columns", "n_faces", "n_classes"), [(1500, 1, 2), (2, 1200, 2), (2, 600, 3)]
)
def test_sizes_beyond_sqlites_limits(n_columns, n_faces, n_classes):
    rng = np.random.default_rng(0)
    rows, coef = (rng.normal(size=(size, n_columns)) for size in (20, n_faces))
    owners = np.sort(np.arange(n_faces) % (3 if n_classes == 3 else 1))
    model = with_faces(coef, np.full(n_faces, 4), owners, range(n_classes))
    assert len(set(model.predict(rows))) > 1
    assert by_sql(export_sql(model), rows) == model.predict(rows).tolist()


def test_what_sql_cannot_say():
    model = with_faces([[1, 1]], [0], ["a"], ["a", "b"])
    with pytest.raises(ValueError, match="'x' more than once"):
        export_sql(model, ["x", "x"])
    with pytest.raises(ValueError, match="NUL"):
        export_sql(model, ["x", "y\0"])
    days = np.array([["2020-01-01"], ["2021-01-01"]], "datetime64[ns]")
    with pytest.raises(ValueError, match=r"2020-01-01.* cannot be written in SQL"):
        export_sql(with_random_faces([OneHotEncoder()], days))
    curved = ProperPolyhedralClassifier(1, kernel="rbf").fit(GRID, GRID[:, 0] > 0)
    with pytest.raises(ValueError, match=r"kernel='linear'.*'rbf'"):
        export_sql(make_pipeline(curved))


def test_bad_arguments_are_named():
    two = with_faces([[1, 1]], [0], ["a"], ["a", "b"])
    three = with_faces(np.eye(3), [0] * 3, list("abc"), list("abc"))
    plain = ProperPolyhedralClassifier(1).fit(GRID, GRID[:, 0] > 0)
    for model, options, message in [
        (two, {"dialect": "oracle"}, "'sqlite', 'duckdb', .*'tsql'.* Got 'oracle'"),
        (two, {"output": "proba"}, "'label', 'score', 'probability'"),
        (two, {"output": "score", "inside_class": "c"}, "Got 'c'"),
        (three, {"output": "score"}, r"inside_class .* \['a', 'b', 'c'\]"),
        (plain, {"output": "probability"}, "CalibratedClassifierCV"),
        (two, {"feature_names": ["P", "p"], "dialect": "duckdb"}, "ignores case"),
        (two, {"feature_names": ["${a}", "b"], "dialect": "spark"}, "Rename"),
    ]:
        with pytest.raises(ValueError, match=message):
            export_sql(model, **options)


def test_only_a_dialect_needs_sqlglot(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    model = with_faces([[1, 1]], [0], ["a"], ["a", "b"])
    assert by_sql(export_sql(model), GRID) == model.predict(GRID).tolist()
    with pytest.raises(ImportError, match="'sql' extra"):
        export_sql(model, dialect="sqlite")


@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_the_last_step_alone_names_columns_that_the_table_lacks(dialect):
    table = pd.DataFrame(GRID, columns=["dose", "time"])
    model = with_random_faces([SimpleImputer()], table)
    with pytest.raises(sqlite3.OperationalError, match="no such column: x0"):
        by_sql(export_sql(model[-1], dialect=dialect), table)


def test_sqlite_reads_text_only_if_it_is_a_number():
    model = with_faces([[1]], [-1], ["a"], ["a", "b"])
    table = pd.DataFrame({"x0": ["2.5", "0", "", "n/a", "2 kg"]})
    expression = export_sql(model, dialect="sqlite")
    assert by_sql(expression, table) == ["a", "b", None, None, None]


def test_sqlite_reads_dates_with_offsets_and_no_other_text():
    days = pd.DataFrame({"d": pd.date_range("2021-01-01", periods=60)})
    model = PolyhedralRuleClassifier().fit(days, np.arange(60) > 30)
    texts = ["2021-01-09", "2021-02-01T23:59:59.9996+02:00", "2021-02-03 04:05", None]
    moments = pd.DataFrame({"d": pd.to_datetime(texts, utc=True, format="ISO8601")})
    expression = export_sql(model, dialect="sqlite", output="score")
    scores = by_sql(expression, pd.DataFrame({"d": [*texts, "3/2/2021", 2459000]}))
    assert scores == [*model.decision_function(moments), None, None]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_and_names_its_columns(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "it's": rng.choice(AWKWARD, 30),
            'say "hi"': rng.choice([1, 2, np.nan], 30),
            "[x]": pd.to_datetime(rng.integers(0, 3, 30), unit="D"),
            "a -- b": rng.random(30),
        }
    )
    step = make_column_transformer(
        *((OneHotEncoder(), [j]) for j in range(3)),
        (make_union(FunctionTransformer(np.log1p), Binarizer(threshold=0.5)), [3]),
    )
    classes = sorted(AWKWARD[:3])
    model = with_random_faces([step], table, None, classes, classes)
    for output in "label", "probability":
        text = export_sql(model, dialect=dialect, output=output, inside_class="it's")
        tree = sqlglot.parse_one(f"SELECT {text} FROM applicants", dialect)
        assert len(tree.expressions) == 1
        assert {x.name for x in tree.find_all(sqlglot.exp.Column)} == {*table.columns}


@pytest.mark.parametrize("edges", [[0, 5, 10], [0.0, 5.0, 10.0], [0, 0.5, np.inf]])
def test_intervals_match_however_pandas_writes_them(edges):
    table = pd.DataFrame({"band": pd.cut([0.3, 7] * 20 + [np.nan], edges)})
    y = np.arange(41) % 2
    encoded = with_random_faces([OneHotEncoder()], table)
    for model in encoded, PolyhedralRuleClassifier().fit(table, y):
        expression = export_sql(model, output="score")
        expected = model.decision_function(table)
        assert model.decision_function(table[:2]).tolist() == expected[:2].tolist()
        assert expected[0] != expected[1]
        for rows in table, table[:2]:
            texts = [str(x) if x == x else None for x in np.asarray(rows["band"])]
            found = by_sql(expression, pd.DataFrame({"band": texts}))
            assert found == pytest.approx(expected[: len(rows)])
