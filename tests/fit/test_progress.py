"""Progress reports, and fits that do not reach their end."""

import re

import numpy as np
import pytest
from oracles import noisy_problem
from sklearn.exceptions import NotFittedError

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn._validation.parameters import SOLVERS
from polyhedral_sklearn.datasets import make_polyhedron


def test_verbose_shows_faces_errors_and_nodes(capsys):
    X, y = make_polyhedron(1000, 20, n_faces=4, margin=0.03, random_state=0)
    model = Proper(3, 0.03, inside="positive", max_nodes=20).fit(X, y)
    assert capsys.readouterr().out == ""
    model.set_params(verbose=1).fit(X, y)
    lines = capsys.readouterr().out
    errors = np.count_nonzero(model.predict(X) != y)
    assert f"search: {model.n_faces_} faces, {errors} errors, 20 of 20 nodes" in lines
    assert re.search("undecided.*\n$", lines)


class Recorder:
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"+{context.task_name}")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append(f"-{context.task_name}")
        self.fitted = fitted_estimator

    def teardown(self, estimator, context):
        self.events.append("teardown")


def test_callbacks_hear_each_polyhedron_and_its_stages(cls):
    pytest.importorskip("sklearn.callback")
    X, y = noisy_problem(classes=3)
    model = cls().set_callbacks(recorder := Recorder()).fit(X, y)
    assert recorder.events[:3] == ["setup", "+fit", "+polyhedron"]
    assert recorder.events[-3:] == ["-polyhedron", "-fit", "teardown"]
    assert recorder.events.count("-polyhedron") == 3
    assert recorder.events.count("-local search") >= 3
    np.testing.assert_array_equal(recorder.fitted.predict(X), model.predict(X))


class Reader(Recorder):
    def on_fit_task_begin(self, estimator, context, *, X=None, y=None, metadata=None):
        if context.task_name == "fit":
            self.events.append((X, y, metadata))

    def on_fit_task_end(self, estimator, context, *, X=None, y=None, metadata=None):
        self.on_fit_task_begin(estimator, context, X=X, y=y, metadata=metadata)


@pytest.mark.parametrize("weight", [None, np.arange(30) % 3], ids=["none", "weights"])
def test_callbacks_receive_the_data_and_the_users_own_weights(cls, weight):
    pytest.importorskip("sklearn.callback")
    X, y = noisy_problem(30)
    cls(class_weight={0: 5}).set_callbacks(reader := Reader()).fit(X, y, weight)
    metadata = None if weight is None else {"sample_weight": weight}
    np.testing.assert_equal(reader.events[1:-1], [(X, y, metadata)] * 2)


@pytest.mark.parametrize("solver", SOLVERS[:3])
def test_interrupted_fit_leaves_the_estimator_as_it_was(cls, solver):
    calls = []

    def impatient(A, B):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return A @ B.T

    X, y = noisy_problem(200)
    fitted = cls(solver=solver).fit([[0], [1]], ["a", "b"])
    before = fitted.decision_function([[3]])
    fresh = cls(solver=solver)
    for model in fitted, fresh:
        calls.clear()
        with pytest.raises(KeyboardInterrupt):
            model.set_params(kernel=impatient).fit(X, y)
        with pytest.raises(ValueError, match="negative"):
            model.fit(X, y, -np.ones(200))
    assert fitted.decision_function([[3]]) == before
    assert fitted.classes_.tolist() == ["a", "b"]
    with pytest.raises(NotFittedError):
        fresh.predict(X)


def test_refit_leaves_nothing_of_the_last_model(cls):
    model = cls().fit(*noisy_problem(30))
    model.set_params(kernel="rbf").fit(*noisy_problem(30, classes=3))
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "inside_class_")
