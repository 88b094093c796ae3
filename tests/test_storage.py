"""Stored models: those of every released format load, and others fail clearly."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from oracles import noisy_problem
from scipy import sparse
from sklearn.base import clone

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn import _storage
from polyhedral_sklearn.certificates import verify

FOLDER = Path(__file__).parent / "stored"
STORED = sorted(FOLDER.glob("format*/*.pickle"))


def test_every_format_has_stored_models():
    formats = {f"format{n}" for n in range(1, _storage.FORMAT + 1)}
    assert {path.parent.name for path in STORED} == formats


@pytest.mark.parametrize("path", STORED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_stored_model_loads_whole(path):
    model = pickle.loads(path.read_bytes())
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    X, y = expected["X"], expected["y"]
    if isinstance(X, dict):
        X = pd.DataFrame(X).astype({"date": "datetime64[s]"})
    np.testing.assert_allclose(
        model.decision_function(X), expected["scores"], atol=1e-9
    )
    assert model.predict(X).tolist() == expected["labels"]
    assert np.ravel(getattr(model, "status_", [])).tolist() == expected["status"]
    if expected["status"]:
        proofs = model.certificate_ if len(model.classes_) > 2 else [model.certificate_]
        assert [verify(p, X, y) for p in proofs] == [
            s == "refuted" for s in expected["status"]
        ]
    # A new attribute or parameter needs a migration that supplies it.
    assert vars(model).keys() == vars(clone(model).fit(X, y)).keys()

    words = [
        arg
        for _, arg, _ in pickletools.genops(path.read_bytes())
        if isinstance(arg, str)
    ]
    assert not [w for w in words if w.startswith(("numpy.", "sklearn", "scipy"))]


@pytest.mark.parametrize(
    ("number", "message"), [(2, "newer version"), (None, "format")]
)
def test_unknown_format_is_refused(cls, number, message, monkeypatch):
    model = cls().fit([[0], [1]], [0, 1])
    with monkeypatch.context() as patch:
        patch.setattr(_storage, "FORMAT", number and _storage.FORMAT + 1)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        pickle.loads(stored)


def test_format_1_keeps_the_exact_promise_of_max_faces():
    old = pickle.loads((FOLDER / "format1" / "rbf.pickle").read_bytes())
    assert (old.max_faces, old.max_support) == (None, None)
    X = noisy_problem(200, 20)[0]
    y = (X[:, 0] > 0) ^ (np.arange(200) % 10 == 0)
    old.set_params(kernel="linear", gamma=0.003)
    assert old.fit(X, y).score(X, y) == 1
    assert old.set_params(max_faces="auto").fit(X, y).score(X, y) < 1


@pytest.mark.parametrize("name", ["rules", "capped_card", "points_card"])
def test_a_card_of_format_3_gains_the_new_attributes_and_reading(name):
    path = FOLDER / "format3" / f"{name}.pickle"
    old = pickle.loads(path.read_bytes())
    assert old.term_coef_.shape == (old.n_faces_, len(old.terms_))
    assert hasattr(old, "coef_") == (name == "rules")
    used = {term["column"] for term in old.terms_ if term["faces"]}
    assert set(np.flatnonzero(old.feature_importances_)) == used
    if name != "rules":
        expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
        X = pd.DataFrame(expected["X"])  # with its dates as text
        X = X.assign(home=X.home.str.upper(), pay=X.pay.astype(object).fillna("?"))
        np.testing.assert_allclose(old.decision_function(X), expected["scores"])


@pytest.mark.parametrize(("controls", "inside"), [(0, "auto"), (1, "positive")])
def test_subtypes_of_format_3_keep_their_controls_in_a_refit(controls, inside):
    path = FOLDER / "format3" / "subtypes.pickle"
    old = pickle.loads(path.read_bytes())
    labels = {"classes_": np.array([0, 1]), "inside_class_": controls}
    old.__setstate__(vars(old) | labels | {"inside": "auto", "_format": 3})
    assert old.inside == inside
    stored = json.loads(path.with_suffix(".json").read_text("utf-8"))
    y = np.where(np.array(stored["y"]) == "in", controls, 1 - controls)
    assert old.fit(stored["X"], y).inside_class_ == controls


def test_migrations_run_in_order(monkeypatch):
    stored, now = pickle.dumps(Proper(t=3)), _storage.FORMAT
    monkeypatch.setattr(_storage, "FORMAT", now + 2)
    monkeypatch.setitem(_storage.MIGRATIONS, now, lambda s: s | {"t": s["t"] + 1})
    monkeypatch.setitem(_storage.MIGRATIONS, now + 1, lambda s: s | {"t": s["t"] * 10})
    assert pickle.loads(stored).t == 40


@pytest.mark.parametrize("classes", [3, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["linear", "rbf", "sparse", "precomputed"])
def test_skops_needs_to_trust_only_the_class(cls, kind, classes):
    X, y = noisy_problem(60, 2, classes)
    X = {"sparse": sparse.csr_array(X), "precomputed": X @ X.T}.get(kind, X)
    y = np.array(list("abc"))[y]
    model = cls(gamma=0.6, kernel="rbf" if kind == "sparse" else kind).fit(X, y)
    stored = skops.io.dumps(model)
    assert skops.io.get_untrusted_types(data=stored) == [
        f"{cls.__module__}.{cls.__name__}"
    ]
    loaded = skops.io.loads(stored, trusted=[cls])
    np.testing.assert_array_equal(
        loaded.decision_function(X), model.decision_function(X)
    )
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert verify(loaded.certificate_[0] if classes > 2 else loaded.certificate_, X, y)
