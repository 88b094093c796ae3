"""The paper's solvers from end to end: a search tree for each side, and its outcome."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Indices
from ..gram import Gram
from ..problem import Face, Outcome, Polyhedron, Problem, Report, face_scores, silent
from .lp import LP, Rule
from .salvage import lost_weight, mean_of, salvage, unit_polyhedron
from .setcover import greedy_cover
from .tree import Tree, separate, separate_improperly


@dataclass(frozen=True)
class Plan:
    """What to learn, by which step, and with what budget.

    `max_nodes` is infinite for no budget, and ``None`` for one that suits the rows.
    `lattice` is as in `LP`.
    """

    rule: Rule
    proper: bool
    most_faces: float
    max_nodes: float | None
    lattice: Gram | None = None


@dataclass(kw_only=True)
class Finding(Outcome):
    """An outcome, the weight of its errors, and the rows that its refutations use."""

    loss: float
    evidence: Indices


def automatic_budget(n_rows: int) -> int:
    """Return a number of nodes that takes a few seconds at most.

    More rows need more nodes at each level, until each node's pass over them tells.
    """
    return min(max(40 * n_rows, 1000), 8000, max(8_000_000 // n_rows, 200))


def learn(
    problem: Problem, plan: Plan, either_side: bool = False, report: Report = silent
) -> Finding:
    """Return a polyhedron for `problem`, or for its other class if that does better."""
    first = _learn_side(problem, plan, report)
    if not either_side or first.status == "consistent":
        return first
    second = _learn_side(problem.flipped(), plan, report)
    second.flipped = True
    return second if second.loss < first.loss * (1 - 1e-9) else first


def hardest_first(problem: Problem) -> Indices:
    """Return the outside rows, nearest to the inside mean first.

    Unlike the rows' own order, this is the same in every form of the kernel.
    """
    rows = problem.outside_rows
    heights = face_scores(problem.gram, [mean_of(problem, problem.inside_rows)], rows)
    distance = problem.gram.diagonal[rows] - 2 * heights[0]
    return rows[np.argsort(np.round(distance, 10), kind="stable")]


def _learn_side(problem: Problem, plan: Plan, report: Report) -> Finding:
    lp, budget = LP(problem, plan.rule, plan.lattice), plan.max_nodes
    budget = automatic_budget(len(problem.gram)) if budget is None else budget
    tree = Tree(lp, hardest_first(problem), budget, report)
    search = separate if plan.proper else separate_improperly
    status, cover = search(tree, plan.most_faces)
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
        faces = _best_faces(tree, plan.most_faces)
        model = salvage(problem, lp.gram, faces, plan.most_faces)
    if not model.errors:
        status = "consistent"
    elif cover:
        status = "undecided"  # the margin is lost in rounding
    return Finding(
        model.faces,
        status,
        _margin(model),
        nodes=tree.solved,
        record=record,
        loss=lost_weight(model),
        evidence=np.flatnonzero(tree.evidence),
    )


def _best_faces(tree: Tree, most: float) -> list[Face]:
    weight = tree.lp.problem.weight[tree.outside]
    chosen = greedy_cover(tree.rejections, weight, most)
    return [tree.lp.face(tree.nodes[position].state) for position in chosen]


def _margin(model: Polyhedron) -> float:
    """Return `Polyhedron.margin` for unit normals, which may index a lattice."""
    if not any(face.coef.any() for face in model.faces):
        return 0.0
    return float((model.problem.sign * model.depth).min())
