"""Algorithm 1 and its two siblings, against Lemma 1 and a twin in coordinates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polyhedral_sklearn._core.gram import FactorGram
from polyhedral_sklearn._core.paper.lp import EMPTY, LP, Discretized, Perceptron, Rule
from polyhedral_sklearn._core.problem import Problem
from polyhedral_sklearn.datasets import make_polyhedron

RULES = [Rule, Perceptron, Discretized]


def make_lp(X, y, rule, seed=0):
    """Return the LP; a discretised one has copies moved as far as it allows."""
    X, lattice = np.asarray(X, dtype=float), None
    if isinstance(rule, Discretized):
        shift = np.random.default_rng(seed).normal(size=X.shape)
        shift *= rule.gamma / 4 / np.linalg.norm(shift, axis=1, keepdims=True)
        lattice = FactorGram(np.vstack([X, X + shift]))
    problem = Problem(FactorGram(X), np.asarray(y) == 1, np.ones(len(X)), rule.gamma)
    return LP(problem, rule, lattice)


def solve(lp):
    return lp.solve(lp.evaluate(EMPTY), lp.problem.outside_rows.tolist())


def walk(lp):
    """Return the iterates of a run that is resumed after every step."""
    path, verdict = [lp.evaluate(EMPTY)], "undecided"
    while verdict == "undecided":
        verdict, iterate = lp.solve(path[-1], lp.problem.outside_rows.tolist(), 1)
        assert iterate.state.visits == len(path)
        path.append(iterate)
    return path


def planted(seed, gamma, flip_y=0.0):
    return make_polyhedron(
        60, 2 + seed % 7, n_faces=1, margin=gamma, flip_y=flip_y, random_state=seed
    )


@pytest.mark.parametrize("flip_y", [0, 0.1])
@pytest.mark.parametrize(
    ("rule", "gain"),
    [
        (Rule(0.05, theta=0), 0.5),
        (Rule(0.05), 0.495),
        (Rule(0.05, theta=0.5), 0.125),
        (Discretized(0.05, theta=0), 0.139),
        (Discretized(0.05), 0.137),
    ],
)
def test_potential_gains_at_every_step(rule, gain, flip_y):
    gains = np.concatenate(
        [
            np.diff([it.potential for it in walk(make_lp(*data, rule))])
            for data in (planted(seed, 0.05, flip_y) for seed in range(8))
        ]
    )
    assert len(gains) > 50
    assert gains.min() >= gain
    assert rule.gain == pytest.approx(gain, abs=1e-3)


def test_perceptron_potential_keeps_up_with_its_visits():
    for seed in range(8):
        path = walk(make_lp(*planted(seed, 0.05, 0.1), Perceptron(0.05, theta=0)))
        assert len(path) > 2
        assert all(it.potential >= it.state.visits / 2 - 1e-9 for it in path)


@pytest.mark.parametrize("kind", RULES)
@pytest.mark.parametrize("gamma", [0.02, 0.1, 0.3])
def test_separable_rows_get_a_face_within_the_step_bound(kind, gamma):
    rule = kind(gamma)
    assert rule.most_visits <= (26 if kind is Discretized else 4) / gamma**2
    for seed in range(15):
        X, y = planted(seed, gamma)
        lp = make_lp(X, y, rule, seed)
        verdict, iterate = solve(lp)
        assert verdict == "feasible"
        assert iterate.state.visits <= rule.most_visits
        support, coef, intercept = lp.face(iterate.state)
        normal = coef @ lp.gram.features[support]
        distance = (2 * y - 1) * (X @ normal + intercept) / np.linalg.norm(normal)
        assert distance.min() >= rule.theta * rule.threshold


@pytest.mark.parametrize("kind", RULES)
def test_refutation_names_two_close_points_of_the_hulls(kind):
    rule = kind(0.1)
    for seed in range(15):
        X, y = planted(seed, 0.0, flip_y=0.3)
        verdict, iterate = solve(make_lp(X, y, rule, seed))
        support, mass, visits = iterate.state
        ends = [
            np.average(X[support], axis=0, weights=mass * (y[support] == label))
            for label in (0, 1)
        ]
        assert verdict == "refuted"
        assert np.linalg.norm(ends[0] - ends[1]) < 0.2
        assert visits <= rule.most_visits + 1


@pytest.mark.parametrize("kind", RULES)
@pytest.mark.parametrize("gamma", [0.01, 0.1, 0.25, 1 / 3, 0.5, 0.9, 1.0])
def test_tight_case_is_not_refuted(kind, gamma):
    for seed in range(4):
        lp = make_lp([[1], [1 - 2 * gamma]], [1, 0], kind(gamma), seed)
        assert solve(lp)[0] == "feasible"


@pytest.mark.parametrize("gamma", [0.05, 0.3, 0.7])
def test_threshold_is_attained_and_so_cannot_be_raised(gamma):
    share = np.linspace(0, 1, 200_001)[:, None]
    segment = share * [1, 1] - (1 - share) * [1 - 2 * gamma, 1]
    shortest = np.linalg.norm(segment, axis=1).min()
    assert Rule(gamma).threshold == pytest.approx(shortest, rel=1e-6)
    assert (
        solve(make_lp([[1], [1 - 1.99 * gamma]], [1, 0], Rule(gamma)))[0] == "refuted"
    )


def test_a_short_iterate_without_a_witness_does_not_refute():
    lp = make_lp([[0.5], [0.5]], [1, 0], Rule(0.1))
    assert solve(lp)[0] == "refuted"
    lp.problem.gram.longest = lambda coef, support: 1.0  # rounding hides the witness
    assert solve(lp)[0] == "undecided"


def test_von_neumann_steps_are_projections_of_the_origin():
    for seed in range(8):
        X, y = planted(seed, 0.03)
        Z = (2 * y - 1)[:, None] * np.column_stack([X, np.ones(len(X))])
        w = Z[np.flatnonzero(y == 0)[-1]]
        while (Z @ w).min() <= 0:
            z = Z[(Z @ w).argmin()]
            w = w + (w @ (w - z)) / ((w - z) @ (w - z)) * (z - w)
        lp = make_lp(X, y, Rule(0.03, theta=0))
        support, coef, intercept = lp.face(solve(lp)[1].state)
        assert_allclose([*coef @ X[support], intercept], w, atol=1e-10)


def test_perceptron_is_the_textbook_one_and_meets_its_mistake_bound():
    for seed in range(12):
        X, y, _, (bias,) = make_polyhedron(
            60, 4, n_faces=1, margin=0.1, return_faces=True, random_state=seed
        )
        Z = (2 * y - 1)[:, None] * np.column_stack([X, np.ones(len(X))])
        updates = [np.flatnonzero(y == 0)[-1]]
        while (agreement := Z @ Z[updates].sum(axis=0)).min() <= 0:
            updates.append(agreement.argmin())
        state = solve(make_lp(X, y, Perceptron(0.1, theta=0)))[1].state
        counts = np.bincount(state.support, state.mass, 60)
        assert counts.tolist() == np.bincount(updates, minlength=60).tolist()
        assert state.visits <= 2 * (1 + bias**2) / 0.1**2


def test_mistake_bound_without_a_bias_does_not_apply():
    # R²/ρ² would be 0.1² / 0.05² = 4.
    verdict, iterate = solve(make_lp([[0.1], [0.0]], [1, 0], Perceptron(0.05, theta=0)))
    assert verdict == "feasible"
    assert 150 < iterate.state.visits <= (0.1**2 + 1) * (1 + 0.05**2) / 0.05**2


@pytest.mark.parametrize("kind", RULES)
def test_warm_starts_share_one_step_bound(kind):
    X, y = planted(3, 0.05)
    lp = make_lp(X, y, kind(0.05))
    outside, iterate = lp.problem.outside_rows.tolist(), lp.evaluate(EMPTY)
    for count in range(1, len(outside) + 1):
        verdict, iterate = lp.solve(iterate, outside[:count])
        assert verdict == "feasible"
        assert set(iterate.state.support) <= {*outside[:count], *np.flatnonzero(y)}
    assert iterate.state.visits <= lp.rule.most_visits
    assert lp.solve(iterate, outside)[1].state.visits == iterate.state.visits


def test_a_step_reads_one_kernel_row():
    class Counting(FactorGram):
        cheap_products, reads = False, 0

        def row(self, index):
            self.reads += 1
            return super().row(index)

    X, y = make_polyhedron(300, 10, n_faces=1, margin=0.02, random_state=0)
    gram = Counting(X)
    state = solve(LP(Problem(gram, y == 1, np.ones(300), 0.02), Rule(0.02)))[1].state
    assert gram.reads == len(state.support) <= state.visits
