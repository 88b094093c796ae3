"""Algorithms 2 and 3 and their set cover, against brute force and the level bounds."""

from functools import cache, reduce
from itertools import combinations, product
from math import inf
from operator import or_

import numpy as np
import pytest
from scipy.optimize import nnls

from polyhedral_sklearn._core.gram import FactorGram
from polyhedral_sklearn._core.paper.lp import LP, Perceptron, Rule
from polyhedral_sklearn._core.paper.setcover import find_cover, greedy_cover, members
from polyhedral_sklearn._core.paper.tree import Tree, separate, separate_improperly
from polyhedral_sklearn._core.problem import Problem
from polyhedral_sklearn.datasets import make_polyhedron


def make_tree(X, y, rule, max_nodes=inf):
    gram = FactorGram(np.asarray(X, dtype=float))
    problem = Problem(gram, np.asarray(y) == 1, np.ones(len(gram)), rule.gamma)
    return Tree(LP(problem, rule), problem.outside_rows, max_nodes)


def inside(tree, nodes):
    """Return which rows the nodes' faces all hold, computed in coordinates."""
    X, faces = tree.lp.gram.features, [tree.lp.face(node.state) for node in nodes]
    return np.all([X @ (coef @ X[rows]) + d > 0 for rows, coef, d in faces], axis=0)


def best_margin(X, y, t):
    """Return the greatest γ for which t faces separate, over every assignment."""
    P, N = X[y == 1], X[y == 0]

    @cache
    def half_distance(subset):
        # The shortest vector in the hull of all differences.
        D = (P[:, None] - N[list(subset)]).reshape(-1, X.shape[1])
        mass = nnls(np.vstack([D.T, np.ones(len(D))]), np.eye(X.shape[1] + 1)[-1])[0]
        return np.linalg.norm(mass @ D) / mass.sum() / 2

    if t >= len(N):
        return min(half_distance((row,)) for row in range(len(N)))
    return max(
        min(half_distance(tuple(np.flatnonzero(np.equal(faces, f)))) for f in {*faces})
        for faces in product(range(t), repeat=len(N))
    )


def ring(seed):
    """Return a few inside rows, amid six outside rows on the unit sphere."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9, 2 + seed % 2))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    X[:3] *= rng.uniform(0.2, 0.8, size=(3, 1))
    return X, np.arange(9) < 3


@pytest.mark.parametrize("kind", [Rule, Perceptron])
@pytest.mark.parametrize("t", [1, 2, 3, inf])
def test_verdicts_agree_with_brute_force_at_the_exact_margin(kind, t):
    search = separate_improperly if t == inf else separate
    seen = set()
    for X, y in map(ring, range(12)):
        best = best_margin(X, y, t)
        for gamma in {max(best, 0.02), max(2 * best, 0.02), 0.7}:
            tree = make_tree(X, y, kind(gamma))
            status, nodes = search(tree, t)
            seen.add(status)
            if status == "consistent":
                assert len(nodes) <= t
                assert (inside(tree, nodes) == y).all()
            else:
                assert status == "refuted"
                assert gamma > best
    assert seen == {"consistent", "refuted"}


@pytest.mark.parametrize("kind", [Rule, Perceptron])
@pytest.mark.parametrize(("t", "gamma"), [(1, 0.3), (2, 0.2), (3, 0.1)])
def test_level_bounds_on_planted_rows(kind, t, gamma):
    rule = kind(gamma)
    for seed in range(6):
        X, y = make_polyhedron(80, 3, n_faces=t, margin=gamma, random_state=seed)
        for search, most, factor in (separate, t, 1), (separate_improperly, inf, t):
            tree = make_tree(X, y, rule)
            status, nodes = search(tree, most)
            assert status == "consistent"
            assert (inside(tree, nodes) == y).all()
            assert tree.levels <= min((y == 0).sum(), factor * (rule.most_visits - 1))


def test_potential_rises_with_depth_and_each_set_is_solved_once():
    X, y = make_polyhedron(22, 3, n_faces=5, margin=0.1, random_state=2)
    rule = Rule(0.1)
    tree = make_tree(X, y, rule)
    assert separate(tree, 1).status == "refuted"
    assert 3 <= tree.levels <= rule.most_visits
    assert len({node.assigned for node in tree.nodes}) == len(tree.nodes)
    for node in tree.nodes:
        potential = tree.lp.evaluate(node.state).potential
        assert node.state.visits > node.assigned.bit_count()
        assert rule.gain * node.state.visits <= potential <= rule.threshold**-2
        assert node.assigned & ~node.rejected == 0


def test_improper_levels_can_exceed_four_over_gamma_squared():
    X, y = np.vstack([np.zeros(30), np.eye(30)]), np.arange(31) == 0
    tree = make_tree(X, y, Rule(0.49))
    assert separate_improperly(tree).status == "consistent"
    assert tree.levels == 30 > 4 / 0.49**2


@pytest.mark.parametrize(
    ("search", "most"), [(separate, 3), (separate_improperly, inf)]
)
def test_one_sided_margin_is_refuted_rather_than_endless(search, most):
    tree = make_tree([[0.9], [0.69]], [1, 0], Rule(0.2))
    assert search(tree, most).status == "refuted"


def test_improper_search_sets_a_hopeless_row_aside_and_goes_on():
    X, y = [[-0.4], [0.4], [0], [-1], [1]], [1, 1, 0, 0, 0]
    tree = make_tree(X, y, Rule(0.1))
    assert separate_improperly(tree).status == "refuted"
    assert inside(tree, tree.nodes).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("search", "most"), [(separate, 3), (separate_improperly, inf)]
)
def test_no_budget_refutes_separable_rows(search, most):
    X, y = make_polyhedron(40, 3, n_faces=3, margin=0.08, random_state=1)
    statuses = set()
    for budget in [*range(12), 30, 1000]:
        tree = make_tree(X, y, Rule(0.08), budget)
        statuses.add(search(tree, most).status)
        assert len(tree.nodes) <= tree.solved <= budget
    assert statuses == {"undecided", "consistent"}


def test_a_face_problem_cut_short_does_not_refute():
    tree = make_tree([[0.002], [0.0]], [1, 0], Perceptron(0.001), max_nodes=5)
    assert separate(tree, 1).status == "undecided"
    assert tree.steps == tree.max_steps


def random_sets(seed, count, size):
    flags = (
        np.random.default_rng(seed).uniform(size=(count, size)) < 0.2 + seed % 4 / 10
    )
    return [sum(1 << int(i) for i in np.flatnonzero(row)) for row in flags]


@pytest.mark.parametrize("most", [1, 2, 3, 4])
def test_find_cover_agrees_with_trying_every_tuple(most):
    for seed in range(150):
        size = 3 + seed % 11
        sets, full = random_sets(seed, 12, size), 2**size - 1
        exists = any(reduce(or_, some) == full for some in combinations(sets, most))
        found = find_cover(sets, size, most, inf)
        if exists:
            assert len(found) <= most
            assert reduce(or_, (sets[i] for i in found)) == full
        else:
            assert found == "none"


def test_find_cover_admits_when_it_ran_out_of_effort():
    sets = [0b0000000_1111111, 0b1111111_0000000, 0b1111000_1111000]
    sets += [0b0000110_0000110, 0b0000001_0000001]
    assert sorted(find_cover(sets, 14, 2, inf)) == [0, 1]
    triples = [sum(1 << i for i in some) for some in combinations(range(7), 3)]
    assert find_cover(triples, 7, 2, 0) == "unknown"
    assert find_cover(triples, 7, 2, inf) == "none"


def test_greedy_cover_gains_as_much_as_its_naive_twin():
    for seed in range(30):
        sets = random_sets(seed, 15, 20)
        weight = np.random.default_rng(seed).uniform(size=20)
        covered = 0
        for _ in range(3):
            gains = [weight[list(members(bits & ~covered))].sum() for bits in sets]
            covered |= sets[np.argmax(gains)]
        assert reduce(or_, (sets[i] for i in greedy_cover(sets, weight, 3))) == covered
