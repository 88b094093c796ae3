"""The complete search: find t faces that reject every outside row, or prove none do.

A node gives a few outside rows to each face. It takes a row that no face rejects yet;
in any γ-separating polyhedron that row belongs to some face, so it branches on which.
A branch is cut when the face's rows come within 2γ of the inside hull, and only on a
checked witness. If every branch is cut, the tree is the proof.

Nodes look at bounded pools of rows, so their cost does not grow with the data. A node
that covers its pool is checked against all rows, and its mistakes join the pools.
"""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Indices, largest, spread
from ..problem import CLEAR, Polyhedron, Problem
from ..proof import Proof, Witness
from .hull import Hull, Separator

POOL_ROWS = 3072  # of each side that a node looks at; its errors on the rest join them
_MEMO = 2048
_VISITS_PER_NODE = 16  # remembered faces are nearly free, but must not be unbounded


@dataclass
class _Solved:
    """A face, with the signed distance of each pooled outside row from it."""

    separator: Separator
    rows: frozenset[int]
    distance: Floats
    epoch: int


@dataclass
class _Branch:
    """A node of the proof: `children[f]` is what follows if face f rejects `row`."""

    row: int
    children: "list[_Branch | Witness | None]"


@dataclass
class _Frame:
    """A node on the stack, with the faces that remain to be tried, last first."""

    branch: _Branch
    faces: list[_Solved]
    todo: list[int] = field(default_factory=list)


class Search:
    """A depth-first search that can be run in instalments.

    When `finished`, at most one of `found` and `proof` is set; neither is if rounding
    left a face problem open.
    """

    def __init__(self, problem: Problem, guide: Polyhedron, t: int) -> None:
        self.problem, self.t = problem, t
        self.nodes = 0
        self.found: Polyhedron | None = None
        self.proof: Proof | None = None
        self._visits, self._epoch, self._sound = 0, 0, True
        self._memo: OrderedDict[frozenset[int], _Solved] = OrderedDict()
        self._conflicts: dict[int, list[tuple[frozenset[int], Witness]]]
        self._conflicts = defaultdict(list)
        self._outside = np.empty(0, np.intp)
        inside, outside = self.problem.inside_rows, self.problem.outside_rows
        self._widen(_pool(inside, -guide.depth), _pool(outside, guide.depth))
        first = int(outside[largest(guide.depth[outside], 1)[0]])
        self._root = _Branch(first, [None])
        self._stack = [_Frame(self._root, [], [0])]

    @property
    def finished(self) -> bool:
        return not self._stack

    def run(self, budget: float) -> None:
        """Go on until the search is finished or `nodes` reaches `budget`."""
        while self._stack:
            frame = self._stack[-1]
            if not frame.todo:
                self._stack.pop()
                if not self._stack and self._sound:
                    self.proof = _flatten(self._root)
            elif self.nodes >= budget or self._visits >= _VISITS_PER_NODE * budget:
                return
            else:
                self._descend(frame, frame.todo.pop())

    def _descend(self, frame: _Frame, index: int) -> None:
        """Give the frame's row to face `index`, then cut, branch or succeed."""
        self._visits += 1
        parent = frame.faces[index] if index < len(frame.faces) else None
        face = self._extend(parent, frame.branch.row)
        child: _Frame | Witness | None
        if isinstance(face, _Solved):
            faces = [*frame.faces[:index], face, *frame.faces[index + 1 :]]
            child = self._expand(faces)
        else:
            child = face
        if isinstance(child, _Frame):
            frame.branch.children[index] = child.branch
            self._stack.append(child)
        elif self.found is not None:
            self._stack.clear()
        elif child is None:
            self._sound = False
        elif len(child.outside) == 1:
            self.proof = Proof.of_one_face(child)
            self._stack.clear()
        else:
            frame.branch.children[index] = child

    def _expand(self, faces: list[_Solved]) -> _Frame | Witness | None:
        """Branch on the row that the faces are least able to take."""
        while True:
            for index, face in enumerate(faces):
                fresh = self._refresh(face)
                if not isinstance(fresh, _Solved):
                    return fresh
                faces[index] = fresh
            distance = np.array([face.distance for face in faces], dtype=float)
            depth = distance.min(axis=0)
            uncovered = depth > -2 * CLEAR
            if uncovered.any():
                break
            if not self._check_all_rows(faces):
                return None
        # The row should be deep inside all the faces at once, and near the inside rows.
        strain = np.log(np.maximum(distance, 0) + 5 * self.problem.gamma).sum(axis=0)
        strain = _standardised(strain) + 0.35 * self._centrality
        worst = int(np.where(uncovered, strain, -np.inf).astype(np.float32).argmax())
        row = int(self._outside[worst])
        if any(row in face.rows for face in faces):
            return None  # rounding has undone a face; branching again would not end
        todo = np.argsort(-distance[:, worst], kind="stable").tolist()
        if len(faces) < self.t:
            # A row that lies deep inside every face most likely needs a new one.
            hopeless = depth[worst] > 4 * self.problem.gamma
            todo.insert(len(todo) if hopeless else 0, len(faces))
        return _Frame(_Branch(row, [None] * len(todo)), faces, todo)

    def _extend(self, face: _Solved | None, row: int) -> _Solved | Witness | None:
        """Return `face` with `row` added, from memory if possible."""
        rows = frozenset([row]) if face is None else face.rows | {row}
        if rows in self._memo:
            self._memo.move_to_end(rows)
            return self._memo[rows]
        for conflict, witness in self._conflicts[row][-64:]:
            if conflict <= rows:
                return witness
        if face is None:
            return self._solve(np.array([row]), None)
        return self._solve(np.append(face.separator.outside, row), face.separator.near)

    def _refresh(self, face: _Solved) -> _Solved | Witness | None:
        """Return `face` solved for the pools as they now are."""
        face = self._memo.get(face.rows, face)
        if face.epoch == self._epoch:
            return face
        return self._solve(face.separator.outside, face.separator.near)

    def _solve(
        self, outside: Indices, near: Indices | None
    ) -> _Solved | Witness | None:
        self.nodes += 1
        result = self._hull.separate(outside, near)
        if isinstance(result, Witness):
            conflict = frozenset(result.outside.tolist())
            for row in conflict:
                self._conflicts[row].append((conflict, result))
        if not isinstance(result, Separator):
            return result
        support, coef, intercept = result.face
        distance = self._heights(coef, support) + intercept
        distance = np.clip(distance, -1e30, 1e30).astype(np.float32)
        solved = _Solved(result, frozenset(outside.tolist()), distance, self._epoch)
        self._memo[solved.rows] = solved
        if len(self._memo) > _MEMO:
            self._memo.popitem(last=False)
        return solved

    def _check_all_rows(self, faces: list[_Solved]) -> bool:
        """Set `found` if the faces fit all rows; else return whether the pools grew."""
        candidate = Polyhedron(
            self.problem, [face.separator.scaled_face() for face in faces]
        )
        if not candidate.errors:
            self.found = candidate
            return False
        size = len(self._hull.pool) + len(self._outside)
        inside, outside = self.problem.inside_rows, self.problem.outside_rows
        inside = inside[largest(-candidate.depth[inside], POOL_ROWS // 8 + 1)]
        outside = outside[largest(candidate.depth[outside], POOL_ROWS // 8 + 1)]
        self._widen(np.union1d(self._hull.pool, inside), outside)
        return len(self._hull.pool) + len(self._outside) > size

    def _widen(self, inside: Indices, more_outside: Indices) -> None:
        self._epoch += 1
        self._hull = Hull(self.problem, inside)
        self._outside = np.union1d(self._outside, more_outside)
        gram = self.problem.gram
        self._heights = gram.view(self._outside)
        few = inside if gram.dimension < np.inf else inside[spread(len(inside), 128)]
        along = self._heights(np.full(len(few), 1 / len(few)), few)
        self._centrality = _standardised(2 * along - gram.diagonal[self._outside])


def _standardised(values: Floats) -> Floats:
    values = np.clip(values, -1e100, 1e100)
    return (values - values.mean()) / (values.std() + 1e-9)


def _pool(rows: Indices, difficulty: Floats) -> Indices:
    """Return a bounded subset: the hardest rows, and an even spread of the rest."""
    if len(rows) <= POOL_ROWS:
        return rows
    hardest = largest(difficulty[rows], POOL_ROWS // 2)
    return rows[np.union1d(hardest, spread(len(rows), POOL_ROWS // 2))]


def _flatten(root: _Branch) -> Proof:
    proof = Proof([], [])
    numbers: dict[int, int] = {}
    stack: list[_Branch | Witness | None] = [root]
    while stack:
        node = stack.pop()
        assert node is not None, "an open branch cannot be part of a proof"
        if isinstance(node, _Branch):
            proof.tree.append(node.row)
            stack.extend(reversed(node.children))
            continue
        if id(node) not in numbers:
            numbers[id(node)] = len(proof.witnesses)
            proof.witnesses.append(node)
        proof.tree.append(~numbers[id(node)])
    return proof
