"""Readers of exported text and SQL that know nothing of the model."""

import ast
import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from polyhedral_sklearn import PolyhedralRuleClassifier

VALUE = r'"(?:[^"\\]|\\.)*"|[\w.+-]*\w'
NAME = r"[A-Za-z]\w*"
SUBJECT = rf"{NAME}|\({NAME}(?:, or (?:{VALUE}) if (?:{VALUE}))+\)"
CONDITION = rf"\(({SUBJECT}) is( not)? (?:in \[((?:{VALUE}|, )*)\]|({VALUE}))\)"
TERM = rf"([+-]) (?:([\d.e+-]+) \* )?(?:{CONDITION}|({SUBJECT}))"
WORDS = {"missing": None, "True": True, "False": False, "NaN": "NaN"}


def records(table):
    """Return the rows as dicts of Python values, with None for what is missing."""
    if isinstance(table, np.ndarray):
        table = pd.DataFrame(table).add_prefix("x")
    cells = {name: table[name].to_list() for name in table.columns}
    return [
        {name: None if pd.isna(x) else x for name, x in zip(cells, row, strict=True)}
        for row in zip(*cells.values(), strict=True)
    ]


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


def value_of(word):
    return WORDS[word] if word in WORDS else json.loads(word)


def notes_of(text):
    fills = {}
    for cell, entries in re.findall(rf"^If ({VALUE}), count (.*)", text, re.MULTILINE):
        for name, fill in re.findall(rf"({NAME}) as ({VALUE})", entries):
            fills[name, value_of(cell)] = value_of(fill)
    return fills


def slack_of(rule, fills, row):
    """Return by how much a row meets an inequality, and whether zero is enough."""

    def cell(subject, noted=True):
        name = re.search(NAME, subject)[0]
        own = re.findall(rf"or ({VALUE}) if ({VALUE})", subject)
        cases = fills | {(name, value_of(b)): value_of(a) for a, b in own}
        return cases.get((name, row[name]), row[name]) if noted else row[name]

    if rule in ("always", "never"):
        return np.inf if rule == "always" else -np.inf, False
    left, sign, closed, bound = re.fullmatch(r"(.*) ([<>])(=?) (\S+)", rule).groups()
    if re.fullmatch(r"-?[\d.e+-]+", left):
        return float(left), False
    assert not re.sub(TERM, "", f"+ {left}").strip()
    total = -float(bound)
    for plus, factor, subject, no, many, one, number in re.findall(TERM, f"+ {left}"):
        if number:
            value = cell(number)
        else:
            values = list(map(value_of, re.findall(VALUE, many or one)))
            found = cell(subject) in values or (
                bool(one) and cell(subject, noted=False) in values
            )
            value = found != bool(no)
        total += float(plus + (factor or "1")) * value
    return total if sign == ">" else -total, bool(closed)


def by_text(text, table):
    text = re.sub(r"\n {3,}", " ", text)
    fills, labels, polyhedra = notes_of(text), [], []
    for line in text.splitlines():
        if two := re.fullmatch("Class (.*) if all of .*, and otherwise (.*):", line):
            labels, polyhedra = list(map(ast.literal_eval, two.groups())), [[]]
        elif line.startswith("Class "):
            labels.append(ast.literal_eval(line[6:-1]))
            polyhedra.append([])
        elif line.startswith("  face "):
            polyhedra[-1].append(line.split(": ", 1)[1])

    def predict(row):
        depths = [min(slack_of(rule, fills, row) for rule in p) for p in polyhedra]
        if len(depths) > 1:
            return labels[np.argmax([depth for depth, _ in depths])]
        depth, closed = depths[0]
        return labels[0 if depth > 0 or (closed and depth == 0) else 1]

    return list(map(predict, records(table)))


def with_faces(coef, intercept, owners, classes):
    """Return a rule classifier with these faces, as if it had learned them."""
    model = PolyhedralRuleClassifier(1, 1).fit([[0]] * len(classes), classes)
    model.coef_, model.intercept_ = np.array(coef, float), np.array(intercept, float)
    model.face_class_, model.n_features_in_ = np.array(owners), len(coef[0])
    if len(classes) == 2:
        model.n_faces_, model.inside_class_ = len(owners), model.face_class_[0]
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
