"""What is particular to SQL: quoting, arithmetic, ties and SQLite's limits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from cards import by_text
from exports import by_sql, with_faces, with_random_faces
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from polyhedral_sklearn import ProperPolyhedralClassifier
from polyhedral_sklearn.inspection import export_sql, export_text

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
