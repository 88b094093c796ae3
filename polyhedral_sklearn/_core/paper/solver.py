"""The paper's solvers from end to end: a search tree for each side, and its outcome."""

import numpy as np

from ..arrays import Indices
from ..gram import Gram
from ..problem import Face, Options, Outcome, Polyhedron, Problem, Report, face_scores
from ..proof import Proof
from .lp import LP, Rule
from .salvage import lost_weight, mean_of, salvage, unit_polyhedron
from .setcover import greedy_cover
from .tree import Tree, separate, separate_improperly


def automatic_budget(n_rows: int) -> int:
    """Return a number of nodes that takes a few seconds at most.

    A level has more nodes the more rows there are, so the budget first rises with them.
    Every node also scores all the rows, so for many rows it falls again.
    """
    return min(max(40 * n_rows, 1000), 8000, max(8_000_000 // n_rows, 200))


def solve(
    problem: Problem, options: Options, report: Report, rule: Rule, lattice: Gram | None
) -> Outcome:
    """Return a polyhedron for `problem`, or for its other class if that does better.

    `lattice` is as in `LP`.
    """
    first, lost = _solve_side(LP(problem, rule, lattice), options, report)
    if not options.either_side or first.status == "consistent":
        return first
    other = problem.around(1 - problem.label)
    second, also_lost = _solve_side(LP(other, rule, lattice), options, report)
    # A tie that only rounding breaks goes to the first side.
    return second if also_lost < lost * (1 - 1e-9) else first


def hardest_first(problem: Problem) -> Indices:
    """Return the outside rows, nearest to the inside mean first.

    Unlike the rows' own order, this is the same in every form of the kernel.
    """
    rows = problem.outside_rows
    heights = face_scores(problem.gram, [mean_of(problem, problem.inside_rows)], rows)
    distance = problem.gram.diagonal[rows] - 2 * heights[0]
    return rows[np.argsort(np.round(distance, 10), kind="stable")]


def _solve_side(lp: LP, options: Options, report: Report) -> tuple[Outcome, float]:
    """Return the outcome, and the weight of its errors."""
    problem, budget = lp.problem, options.max_nodes
    budget = automatic_budget(len(problem.gram)) if budget is None else budget
    tree = Tree(lp, hardest_first(problem), budget, report)
    search = separate if options.proper else separate_improperly
    status, cover = search(tree, options.most_faces)
    record: dict[str, int | float] = {
        "steps": tree.steps,
        "levels": tree.levels,
        "longest": tree.longest,
        "spent": int(tree.spent),
    }
    if cover:
        model = unit_polyhedron(problem, lp.gram, [lp.face(n.state) for n in cover])
        # Only faces that are exactly the LP's are described by their visits.
        record["visits"] = sum(node.state.visits for node in cover)
    else:
        faces = _best_faces(tree, options.most_faces)
        model = salvage(problem, lp.gram, faces, options.most_faces)
    if not model.errors:
        status = "consistent"
    elif cover:
        status = "undecided"  # the margin is lost in rounding
    grounds = [Proof.of_one_face(w) for w in tree.witnesses if status == "refuted"]
    margin = _margin(problem, model)
    outcome = Outcome(
        problem.label, model.faces, status, margin, tree.solved, 0.0, grounds, record
    )
    return outcome, lost_weight(problem, model)


def _best_faces(tree: Tree, most: float) -> list[Face]:
    weight = tree.lp.problem.weight[tree.outside]
    chosen = greedy_cover(tree.rejections, weight, most)
    return [tree.lp.face(tree.nodes[position].state) for position in chosen]


def _margin(problem: Problem, model: Polyhedron) -> float:
    """Return `Polyhedron.margin` for unit normals, which may index a lattice."""
    if not any(face.coef.any() for face in model.faces):
        return 0.0
    return float((problem.sign * model.depth).min())
