"""A reader of exported SQL that knows nothing of the model, and models to export."""

import sqlite3
from contextlib import closing
from datetime import date
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from polyhedral_sklearn import PolyhedralRuleClassifier
from polyhedral_sklearn._model.term import Term
from polyhedral_sklearn.inspection import export_sql

for_sqlite = partial(export_sql, dialect="sqlite")


def slow(*values, id=None):
    """Return a further case of a test, which runs only with ``-m slow``."""
    return pytest.param(*values, id=id, marks=pytest.mark.slow)


def days(moment):
    return (pd.Timestamp(moment) - pd.Timestamp(0)) / pd.Timedelta(days=1)


def records(table):
    """Return the rows as dicts, with None for what is missing and dates as days."""
    if isinstance(table, np.ndarray):
        table = pd.DataFrame(table).add_prefix("x")

    def cell(x):
        return None if pd.isna(x) else days(x) if isinstance(x, date) else x

    cells = {name: table[name].to_list() for name in table.columns}
    rows = zip(*cells.values(), strict=True)
    return [dict(zip(cells, map(cell, row), strict=True)) for row in rows]


def by_sql(expression, table):
    rows = records(table)
    names = ", ".join('"{}"'.format(name.replace('"', '""')) for name in rows[0])
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE applicants ({names})")
        database.executemany(
            f"INSERT INTO applicants VALUES ({', '.join('?' * len(rows[0]))})",
            [list(row.values()) for row in rows],
        )
        return [x for (x,) in database.execute(f"SELECT {expression} FROM applicants")]


def set_coef(card, coef):
    """Make a rule classifier linear in the columns of X, with these coefficients."""
    card._coef, card.n_features_in_ = coef, coef.shape[1]
    card._terms = [Term(j).to_dict() for j in range(coef.shape[1])]
    card._by_column, card._typical, card._decision_range = True, None, None


def with_faces(coef, intercept, owners, classes):
    """Return a rule classifier with these faces, as if it had learned them."""
    size = len(classes)
    model = PolyhedralRuleClassifier(1, 1).fit([[0]] * size, range(size))
    model.classes_ = np.unique(classes)
    set_coef(model, np.array(coef, float))
    model.intercept_, model.face_class_ = np.array(intercept, float), np.array(owners)
    if len(classes) == 2:
        model.n_faces_, model.inside_class_ = len(owners), model.face_class_[0]
        model.inside = "positive" if owners[0] == max(classes) else "negative"
    else:
        model.n_faces_ = np.unique(owners, return_counts=True)[1]
    return model


def with_random_faces(
    steps, table, y=None, owners=("yes", "yes"), classes=("no", "yes")
):
    """Return fitted steps, and then faces that depend on all that the steps give."""
    head = make_pipeline(*steps).fit(table, y)
    output = head.transform(table)
    rows = np.array(output.toarray() if hasattr(output, "toarray") else output, float)
    coef = np.random.default_rng(0).normal(size=(len(owners), rows.shape[1]))
    coef /= np.maximum(rows.std(axis=0), 0.3)
    intercept = 1e-3 - np.quantile(rows @ coef.T, 0.3, axis=0)
    classifier = with_faces(coef, intercept, owners, classes)
    if hasattr(output, "columns"):
        classifier.feature_names_in_ = np.array(output.columns, object)
    return make_pipeline(*steps, classifier)


def steps_card(table, y, **params):
    """Return a points card that tells these labels apart."""
    model = PolyhedralRuleClassifier(4, 1, terms="steps", **params).fit(table, y)
    assert model.score(table, y) > 0.9
    return model


@cache
def spelled():
    """Return a card on text, new cells that it reads, and some that exports cannot."""
    words = np.resize(["yes", "no", "Größe", "a.b", "other"], 200)
    table = pd.DataFrame({"word": [*words, "YES", "rare"]})
    model = steps_card(table, table["word"].isin(["yes", "YES", "Größe", "a.b"]))
    new = ["Yes", " yes  ", "NO", "Größe", "grosse", "A.B", "axb"]
    beyond_ascii = ["\uff59\uff45\uff53", "yes\u00a0", "yes\t", "yes\n", "GRÖSSE"]
    readable = pd.DataFrame({"word": ["yes", "YES", "rare", "unseen", *new]})
    return model, readable, pd.DataFrame({"word": beyond_ascii})


@cache
def tenths_and_codes():
    """Return a card with a step among tenths, a declared code and an undeclared one."""
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 10, 600) / 10, rng.normal(size=600).round(2)
    x[:60], z[60:120] = -999.9, -9999
    table = pd.DataFrame({"x": x, "z": z})
    y = (x > 0.3) | (x < 0) | (z < -99)
    return steps_card(table, y, missing_values={"x": [-999.9]}), table[::6]


@cache
def hourly():
    """Return a card on hourly timestamps, so that many rows tie, and its rows."""
    rng = np.random.default_rng(0)
    hours = rng.integers(0, 24, 900)
    table = pd.DataFrame(
        {
            "at": pd.Timestamp("2024-05-01") + pd.to_timedelta(hours, "h"),
            "count": rng.integers(0, 3, 900),
        }
    )
    y = hours / 4 + table["count"] + rng.logistic(size=900) > 4
    return PolyhedralRuleClassifier(2, 1, inside=True).fit(table, y), table, y
