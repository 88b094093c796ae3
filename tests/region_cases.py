"""Models with known faces, and fitted ones in awkward units, for tests of regions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from exports import set_coef
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from polyhedral_sklearn import PolyhedralRuleClassifier, ProperPolyhedralClassifier

NAMES = ["heat", "time", "dose"]
# A column is `offset + unit * z`, and the oracles work on z.
UNITS = {
    "plain": (np.ones(3), np.zeros(3)),
    "scales": (np.array([1e-10, 1.0, 1e11]), np.zeros(3)),
    "offsets": (np.array([1e-3, 1e3, 1.0]), np.array([1e3, 1.7e9, -1e6])),
}


def quick(name, values, *more):
    """Parametrise a test over `values`, and under ``-m slow`` over `more` as well."""
    later = [
        pytest.param(*(x if isinstance(name, tuple) else [x]), marks=pytest.mark.slow)
        for x in more
    ]
    return pytest.mark.parametrize(name, [*values, *later])


def with_faces(coef, intercept, inside=1, names=None):
    """Return a model whose inside is ``coef @ x + intercept > 0``."""
    model, coef = PolyhedralRuleClassifier(inside=inside), np.array(coef, dtype=float)
    vars(model).update(
        classes_=np.array([0, 1]),
        inside_class_=inside,
        n_faces_=len(coef),
        face_class_=np.full(len(coef), inside),
        intercept_=np.array(intercept, dtype=float),
        n_features_in_=coef.shape[1],
    )
    if names:
        model.feature_names_in_ = np.array(names, dtype=object)
    set_coef(model, coef)
    model._schema = {}
    return model


def random_faces(seed, units="plain"):
    """Return faces over z, and the model that they make in the given units."""
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(7, 3)), rng.uniform(0.5, 1.5, 7)
    unit, offset = UNITS[units]
    return A, b, with_faces(A / unit, b - A / unit @ offset, inside=seed % 2)


def ball(n=400, seed=0):
    Z = np.random.default_rng(seed).uniform(-1, 1, (n, 3))
    return Z, np.linalg.norm(Z, axis=1) < 0.9


@cache
def fitted(kind, units="plain", inside="pass"):
    """Return a model of a ball labelled `inside`, with the rest labelled "other"."""
    Z, good = ball()
    unit, offset = UNITS[units]
    side = "positive" if inside > "other" else "negative"
    if kind == "rules":
        model = PolyhedralRuleClassifier(6, 6, digits=12, inside=side)
    else:
        classifier = ProperPolyhedralClassifier(t=6, gamma=0.05, inside=side)
        model = make_pipeline(StandardScaler(), classifier)
    return model.fit(offset + unit * Z, np.where(good, inside, "other"))


def with_terms(terms, coef, intercept, schema, inside=1):
    """Return a rule classifier over raw columns, which `schema` describes by name."""
    model = with_faces(coef, intercept, inside)
    model.feature_names_in_ = np.array(list(schema), dtype=object)
    model.n_features_in_, model._by_column = len(schema), False
    model._terms = [term.to_dict() for term in terms]
    model._schema = {
        j: {"kind": "number", "lenient": True, "complete": True} | column
        for j, column in enumerate(schema.values())
    }
    return model


def applicants(n=500, seed=0):
    """Return a raw table with text, counts, money, a flag and gaps, and its labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "home": rng.choice(["own", "rent", "parents"], n),
            "loans": rng.integers(0, 6, n),
            "income": rng.lognormal(10.3, 0.4, n).round(),
            "job": pd.Categorical(rng.choice(["fixed", "temp"], n)),
            "late": rng.random(n) < 0.3,
            "age": rng.integers(20, 70, n),
        }
    )
    score = 3 * np.log(X["income"] / 30_000) - 0.6 * X["loans"] - 1.5 * X["late"]
    score += (X["home"] == "own") + (X["job"] == "fixed") + rng.normal(1.2, 0.4, n)
    X.loc[rng.random(n) < 0.1, "income"] = np.nan
    X.loc[rng.random(n) < 0.05, "home"] = np.nan
    return X, np.where(score > 0, "good", "bad")


@cache
def lender(kind):
    """Return a model of the applicants: a pipeline, or a card with such terms."""
    if kind != "pipeline":
        model = PolyhedralRuleClassifier(8, terms=kind, inside="positive")
        return model.fit(*applicants())
    filler = SimpleImputer(strategy="constant", fill_value="unknown")
    steps = make_column_transformer(
        (make_pipeline(filler, OneHotEncoder(drop="first")), ["home"]),
        (OneHotEncoder(), ["job"]),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    classifier = ProperPolyhedralClassifier(2, inside="positive")
    return make_pipeline(steps, classifier).fit(*applicants())
