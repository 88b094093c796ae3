"""Algorithms 2 and 3 of the paper: search trees whose nodes are faces.

A node is a set of outside rows, with a state of the LP that separates them from all
inside rows. A child adds one row that its parent fails to reject, and goes on from the
parent's state, so the potential rises along every path and the depth is bounded.

Sets of outside rows are bitmasks, in which bit i stands for ``Tree.outside[i]``.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from ..arrays import Indices
from ..problem import Progress, Report, Status, silent
from ..proof import Witness
from .lp import EMPTY, LP, Iterate, State
from .setcover import NoCover, find_cover, greedy_cover, members, pack

STEPS_PER_NODE = 50  # on average; it bounds the fits that a tiny γ would make endless
_LEAST_STEPS = 10_000  # so that a small budget of nodes still solves them
_COVERS_PER_NODE = 10  # partial covers; trying one is far cheaper than solving a node
_FEWEST_COVERS = 10_000  # little work, which even a small tree may have
_FIRST_LOOK = 16  # nodes. Later looks for a cover are ever rarer, and so stay cheap.
_NODES_PER_REPORT = 1024  # a level can take long, and callbacks should hear of it


class Node(NamedTuple):
    """The paper's A and S(A), and the outside rows that S(A) rejects."""

    assigned: int
    state: State
    rejected: int


ROOT = Node(0, EMPTY, 0)  # the whole space, which is not a face


class Tree:
    """The nodes found so far, and the work spent on them.

    Attributes
    ----------
    outside : ndarray
        The outside rows, in the order in which to try them.
    nodes : list of Node
        Every node but the root, oldest first.
    left : int
        The outside rows that no node rejects.
    hopeless : int
        The outside rows that are refuted on their own, for any number of faces.
    complete : bool
        Whether every face problem asked for has had a verdict.
    witnesses : list of Witness
        What a refutation rests on: one for a hopeless row, or else every one found.
    """

    def __init__(
        self, lp: LP, outside: Indices, max_nodes: float = inf, report: Report = silent
    ) -> None:
        self.lp, self.outside, self.max_nodes = lp, outside, max_nodes
        self.max_steps = max(STEPS_PER_NODE * max_nodes, _LEAST_STEPS)
        self.nodes: list[Node] = []
        self.everything = self.left = (1 << len(outside)) - 1
        self.hopeless = self.solved = self.steps = self.levels = self.longest = 0
        self.complete = True
        self.witnesses: list[Witness] = []
        self._report, self._rows = report, outside.tolist()
        self._latest = lp.evaluate(EMPTY)

    @property
    def spent(self) -> bool:
        """Whether the budget is used up."""
        return self.solved >= self.max_nodes or self.steps >= self.max_steps

    @property
    def rejections(self) -> list[int]:
        """The rows that each node rejects."""
        return [node.rejected for node in self.nodes]

    def grow(self, parent: Node, position: int) -> None:
        """Solve LP(S(A), A ∪ {x}), and keep the child if it has a face."""
        assigned = parent.assigned | 1 << position
        rows = [self._rows[member] for member in members(assigned)]
        verdict, iterate = self.lp.solve(
            self._resume(parent), rows, self.max_steps - self.steps
        )
        state = iterate.state
        self.solved += 1
        self.steps += state.visits - parent.state.visits
        self.longest = max(self.longest, state.visits)
        if verdict == "feasible":
            rejected = pack(self.lp.slack(iterate)[self.outside] > 0)
            self.nodes.append(Node(assigned, state, rejected))
            self.left &= ~rejected
        elif verdict == "refuted" and (witness := self.lp.witness(state)):
            if parent is ROOT:
                self.hopeless, self.witnesses = self.hopeless | assigned, [witness]
            elif not self.hopeless:
                self.witnesses.append(witness)
        else:
            self.complete = False
        if not self.solved % _NODES_PER_REPORT:
            self.announce()

    def cover(self, t: float, budget: float) -> list[Node] | NoCover:
        """Seek `t` nodes that reject every row, for about as long as `budget` nodes."""
        effort = max(_COVERS_PER_NODE * budget, _FEWEST_COVERS)
        found = find_cover(self.rejections, len(self.outside), t, effort)
        return found if isinstance(found, str) else [self.nodes[k] for k in found]

    def announce(self) -> None:
        """Report the faces so far, and the rows that none of them rejects."""
        counts = len(self.nodes), self.left.bit_count(), self.solved, self.max_nodes
        self._report(Progress(f"level {self.levels}", *counts))

    def _resume(self, node: Node) -> Iterate:
        # Nodes keep no scores, which would take a float for every node and row.
        if self._latest.state is not node.state:
            self._latest = self.lp.evaluate(node.state)
        return self._latest


class TreeResult(NamedTuple):
    """How a search ended and, if it is "consistent", the nodes of the polyhedron."""

    status: Status
    nodes: list[Node]


def separate(tree: Tree, t: float) -> TreeResult:
    """Algorithm 2: grow level by level, until `t` nodes reject every outside row."""
    newest, next_look = [ROOT], _FIRST_LOOK
    while newest and not tree.hopeless:
        known = len(tree.nodes)
        for parent, position in _branchings(tree, newest):
            if tree.spent:
                tree.complete = False
                return _conclude(tree, t)
            tree.levels = parent.assigned.bit_count() + 1
            tree.grow(parent, position)
            # A level can be many times all before it, so don't wait for its end.
            if tree.solved >= next_look:
                next_look += next_look // 2
                if cover := _look_for_cover(tree, t):
                    return TreeResult("consistent", cover)
        tree.announce()
        if cover := _look_for_cover(tree, t):
            return TreeResult("consistent", cover)
        newest = tree.nodes[known:]
    return _conclude(tree, t)


def separate_improperly(tree: Tree, most_faces: float = inf) -> TreeResult:
    """Algorithm 3: give every node a row that none rejects, until none is left."""
    tried = 0
    while (waiting := tree.left & ~tried) and not tree.spent:
        position = next(members(waiting))
        tried |= 1 << position
        tree.levels += 1
        for parent in [ROOT, *tree.nodes]:
            tree.grow(parent, position)
            # After a refutation the tree has nothing left to prove. Children of the
            # root still reject every row that can be, without doubling it.
            if tree.hopeless or tree.spent or not tree.left:
                break
        tree.announce()
    failure: Status = "refuted" if tree.hopeless else "undecided"
    if tree.left:
        return TreeResult(failure, [])
    chosen = greedy_cover(tree.rejections, np.ones(len(tree.outside)), inf)
    cover = [tree.nodes[position] for position in chosen]
    if len(cover) > most_faces:
        cover = _look_for_cover(tree, most_faces)
    return TreeResult("consistent" if cover else failure, cover)


def _branchings(tree: Tree, level: list[Node]) -> Iterator[tuple[Node, int]]:
    """Yield each new set A ∪ {x} once, from the parents that reject most first."""
    seen = set()
    for parent in sorted(level, key=lambda node: -node.rejected.bit_count()):
        for position in members(tree.everything & ~parent.rejected):
            if (child := parent.assigned | 1 << position) not in seen:
                seen.add(child)
                yield parent, position


def _look_for_cover(tree: Tree, t: float) -> list[Node]:
    """Return at most `t` nodes that reject every row, if they are quickly found."""
    found = tree.cover(t, tree.solved)
    return [] if isinstance(found, str) else found


def _conclude(tree: Tree, t: float) -> TreeResult:
    """Judge a tree that grows no further.

    For each face of a γ-separating polyhedron, a complete tree has a node that rejects
    all that the face rejects by γ. So a complete tree without a cover refutes.
    """
    if tree.hopeless:
        return TreeResult("refuted", [])
    found = tree.cover(t, tree.max_nodes)
    if not isinstance(found, str):
        return TreeResult("consistent", found)
    proved = tree.complete and found == "none"
    return TreeResult("refuted" if proved else "undecided", [])
