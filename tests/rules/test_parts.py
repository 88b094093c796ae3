"""The steps of the rule classifier, each against a plainer way to the same answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime

from polyhedral_sklearn._model.term import Term
from polyhedral_sklearn._rules import _moves, _search
from polyhedral_sklearn._rules._candidates import Candidates
from polyhedral_sklearn._rules._catalogue import Catalogue, ScaledTerm
from polyhedral_sklearn._rules._columns import measure
from polyhedral_sklearn._rules._inputs import read_rows
from polyhedral_sklearn._rules._objective import (
    INTERCEPT,
    CardProblem,
    Faces,
    Fit,
    constant,
    minimize,
)
from polyhedral_sklearn._rules._task import Limits


def columns(d, n=500):
    return np.random.default_rng(0).normal(size=(d, n))


def candidates_of(X, mode="linear", signs=None, codes=np.nan):
    rows = read_rows(X, codes, None).take(np.arange(len(X)))
    signs = np.zeros(X.shape[1]) if signs is None else np.array(signs)
    return Candidates(rows, np.ones(len(X)), Limits(mode, 4, 2, signs, {}))


def problem_of(candidates, inside, flips=0.0):
    weight, width = np.ones(len(inside)), candidates.n_columns
    return CardProblem(
        candidates.catalogue, inside, True, weight, 0.5, 0.02, 0.7, width, flips
    )


def problem(table, inside, signs=None, flips=0.0):
    """A problem whose terms are the rows of `table`, as they are."""
    catalogue = Catalogue(read_rows(table.T, np.nan, None), 1e9)
    for j, sign in enumerate(signs or [0] * len(table)):
        catalogue.number(ScaledTerm(Term(j), 0, 1, sign, 0))
    weight = np.ones(len(inside))
    return CardProblem(
        catalogue, inside, True, weight, 0.5, 0.02, 0.7, len(table), flips
    )


def one_face(*coef):
    column = np.array([INTERCEPT, *range(len(coef))])
    return Faces(np.zeros_like(column), column, np.array([0.0, *coef]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_units_are_weighted_as_by_repeats(form):
    X = np.exp(2 * columns(4, 60).T) * (columns(4, 60).T > [-9, -0.5, 0.5, 1])
    counts = 1 + 5 * (X.max(axis=1) > 9)
    repeated = np.repeat(X, counts, axis=0)
    units = measure(form(X), counts * 1.0)
    assert_allclose(units, measure(repeated, np.ones(len(repeated))))
    assert_allclose(units.centre, np.quantile(repeated, 0.5, axis=0, method="lower"))


def test_the_gradient_is_that_of_the_loss():
    table = columns(3)
    faces = one_face(4, -1).plus([1, 1], [INTERCEPT, 2], [0.5, 2])
    fit = Fit(problem(table, table[0] > table[2], flips=0.1), faces)
    slopes = approx_fprime(faces.value, lambda value: fit.moved(value).loss, 1e-6)
    assert_allclose(fit.gradient, slopes, rtol=1e-3)


def test_one_row_can_cost_only_so_much():
    table = np.array([[-9.0, 9, 9, -1e6]])
    fit = Fit(problem(table, np.array([False, True, True, True])), one_face(1))
    assert fit.loss < 1 - np.log(0.02 * 0.75)


def test_a_refit_drops_a_term_rather_than_change_its_sign():
    table = columns(2)
    inside = table[0] > table[1]
    held = minimize(Fit(problem(table, inside, [1, 1]), one_face(1, 0.5)))
    alone = minimize(Fit(problem(table, inside), one_face(1)))
    assert held.faces.term.tolist() == [INTERCEPT, 0]
    assert held.loss == pytest.approx(alone.loss, abs=0.05)


def test_no_proposal_breaks_a_sign():
    table = columns(2)
    table[1] = 0.3 * table[1] - table[0]
    task = problem(table, table[0] + 2 * table[1] > 2 * columns(3)[2], [1, 1])
    fit = minimize(Fit(task, one_face(1, 1)))
    assert fit.faces.n_terms == 2
    faces = _moves.without_terms(fit)
    assert (faces.value[faces.is_term] > 0).all()


@pytest.mark.parametrize("kind", ["trend", "band"])
def test_the_shortlist_of_a_wide_table_has_the_useful_column(kind):
    table = columns(1000, 200)
    candidates = candidates_of(table.T)
    for useful in (7, 77, 777):
        inside = table[useful] > 0 if kind == "trend" else abs(table[useful]) < 1
        fit = constant(problem_of(candidates, inside))
        assert useful in _moves.ScoreTests(fit, candidates.block(fit), 0).terms.column


def test_a_fold_finds_faces_that_no_single_column_starts(monkeypatch):
    monkeypatch.setattr(_moves, "with_new_faces", lambda *_: [])
    table = columns(2)
    inside = table.sum(axis=0) + abs(table[0] - table[1]) / 2 < 1
    candidates = candidates_of(table.T)
    fit = _search.TermSearch(constant(problem_of(candidates, inside)), candidates).run()
    assert fit.faces.n_faces == 2
    assert np.mean((fit.depth > 0) == inside) > 0.98


@pytest.mark.parametrize("mode", ["linear", "capped", "steps"])
def test_sums_from_histograms_are_those_of_the_built_terms(mode):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "gaps": random.choice([np.nan, -7, -8, *range(20)], 200),
            "whole": random.normal(size=200),
            "text": random.choice([None, *"abcdefg"], 200),
            "grade": pd.Categorical(random.choice([*"abc"], 200), [*"cab"], True),
        }
    )
    candidates = candidates_of(X, mode, [0, 0, 0, 1], codes=[-7, -8])
    catalogue, amounts = candidates.catalogue, random.normal(size=(200, 2))
    block = candidates.block(constant(problem_of(candidates, amounts[:, 0] > 0)))
    terms = block.terms(np.c_[amounts, np.ones(200)], np.ones(200), {})
    numbers = [catalogue.number(terms.term(k)) for k in range(len(terms.price))]
    values = np.array([catalogue.values(number) for number in numbers])
    assert set(terms.column) == {0, 1, 2, 3}
    # They may differ by a constant, which the intercept takes up.
    means = terms.sums[:, 2] / 200
    values += (means - values.mean(axis=1))[:, None]
    assert_allclose(terms.sums[:, :2], values @ amounts, atol=1e-9)
    assert_allclose(terms.squares, (values**2).sum(axis=1), atol=1e-9)
