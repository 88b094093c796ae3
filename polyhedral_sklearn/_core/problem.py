"""What goes into a solver and what comes out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Mask
from .gram import Gram
from .proof import Proof

CLEAR = 1e-9  # a score nearer to zero than this counts as an error
_MOST_COST = 1e12  # beyond this price of slack, the regulariser is lost in rounding

Status = Literal["consistent", "refuted", "undecided"]


class Trial(NamedTuple):
    """A candidate as held-out rows judged it. Many classes have no one `label`."""

    label: int | None
    faces: int
    gamma: float
    loss: float
    chosen: bool = False


class Progress(NamedTuple):
    """One line of news from a running solver."""

    stage: str
    faces: int
    errors: int
    nodes: int = 0
    budget: float = inf
    trial: Trial | None = None


Report = Callable[[Progress], None]
# Applies a function to each tuple of arguments: perhaps lazily, perhaps elsewhere.
Runner = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], Iterable[Any]]


def silent(progress: Progress) -> None:
    """Ignore the news."""


@dataclass(frozen=True)
class Options:
    """What to learn, and with what budget.

    Held-out rows choose up to `chosen_faces` faces, and ridding a model of its errors
    may take up to `most_faces`. `max_nodes` is infinite for no budget, and ``None`` for
    the automatic one. With `exact`, the margin is taken literally, and a consistent
    model is kept whatever held-out rows say of it. With `either_side`, the other of two
    classes may be the one inside.
    """

    proper: bool = True
    first_faces: int = 4
    chosen_faces: float = inf
    most_faces: float = inf
    max_nodes: float | None = None
    exact: bool = False
    either_side: bool = False
    seed: int = 0
    run: Runner = starmap


class Dependence(NamedTuple):
    """How the rows fall short of being one observation each. None means not at all.

    Rows that share an `observation` are one. A row with several `repeats` was observed
    often enough for so many folds, and an `interpolated` row never.
    """

    observation: Indices | None = None
    repeats: Indices | None = None
    interpolated: Mask | None = None


@dataclass(frozen=True)
class Problem:
    """Enclose the rows of class `label` with margin `gamma`, leaving the others out.

    Rows of weight zero are held out: they are scored, and count for nothing. `wild`
    marks the rows that lie outside the unit ball.
    """

    gram: Gram
    labels: NDArray[np.integer[Any]]
    weight: Floats
    gamma: float
    label: int = 1
    wild: Mask | None = None
    dependence: Dependence = field(default_factory=Dependence)

    @cached_property
    def inside(self) -> Mask:
        return np.asarray(self.labels == self.label)

    @cached_property
    def sign(self) -> NDArray[np.int8]:
        """+1 for inside rows, -1 for outside rows and 0 for those held out."""
        return (2 * self.inside.view(np.int8) - 1) * (self.weight > 0)

    @cached_property
    def inside_rows(self) -> Indices:
        return np.flatnonzero(self.sign > 0)

    @cached_property
    def outside_rows(self) -> Indices:
        return np.flatnonzero(self.sign < 0)

    def cost(self, rows: Indices) -> Floats:
        """Return the price of each row's squared slack."""
        return cost_of(self.weight[rows], self.gamma)

    def around(self, label: int, gamma: float | None = None) -> "Problem":
        """Return the problem with another class inside, and perhaps another margin."""
        return replace(self, label=label, gamma=gamma or self.gamma)

    def strict(self) -> "Problem":
        """Return the problem in which no row is light enough to be given up."""
        light = (self.weight > 0) & (self.weight < 1)
        if not light.any():
            return self
        return replace(self, weight=np.where(light, 1.0, self.weight))

    def without(self, rows: Indices) -> "Problem":
        """Return the problem with `rows` held out."""
        weight = self.weight.copy()
        weight[rows] = 0
        return replace(self, weight=weight)


def cost_of(weight: Floats, gamma: float) -> Floats:
    """Return 2 · weight / γ², within the range that float64 can solve for."""
    heaviest = float(weight.max())
    top = max(min(heaviest * 2 / gamma**2, _MOST_COST), 1e-30)
    return top * np.maximum(weight / heaviest, 1e-230)


class Face(NamedTuple):
    """The halfspace ``coef @ G[support, x] + intercept > 0``."""

    support: Indices
    coef: Floats
    intercept: float

    def scaled(self, factor: float) -> "Face":
        """Return the face whose scores are `factor` times these."""
        return Face(self.support, self.coef * factor, self.intercept * factor)

    def compact(self, gram: Gram) -> "Face":
        """Return the face as a combination of the rows that `gram` allows."""
        return Face(*gram.compact(self.coef, self.support), self.intercept)

    def scores(
        self, gram: Gram, rows: Indices | None = None, rough: bool = False
    ) -> Floats:
        """Return the scores of `rows`, or of all."""
        return gram.combine(self.coef, self.support, rows, rough) + self.intercept


def stack(faces: Sequence[Face]) -> tuple[Indices, Floats, Floats]:
    """Return the faces' joint support, their coefficients on it, and intercepts."""
    used = np.zeros(max(face.support.max(initial=0) for face in faces) + 1, bool)
    for face in faces:
        used[face.support] = True
    support = np.flatnonzero(used)
    coef = np.zeros((len(faces), len(support)))
    for row, face in zip(coef, faces, strict=True):
        np.add.at(row, np.searchsorted(support, face.support), face.coef)
    return support, coef, np.array([face.intercept for face in faces])


def face_scores(
    gram: Gram, faces: Sequence[Face], rows: Indices | None = None
) -> Floats:
    """Return float64 scores of shape (n_faces, n_rows)."""
    if len(faces) == 1:
        return faces[0].scores(gram, rows)[None]
    support, coef, intercept = stack(faces)
    scores = gram.combine(coef, support, rows)
    scores += intercept[:, None]
    return scores


class Polyhedron:
    """Faces, with their scores and their errors on the rows of a problem."""

    def __init__(
        self, problem: Problem, faces: Sequence[Face], scores: Floats | None = None
    ) -> None:
        self.faces = list(faces)
        self.scores = face_scores(problem.gram, faces) if scores is None else scores
        self.depth: Floats = self.scores.min(0) if len(faces) > 1 else self.scores[0]
        self.wrong: Mask = ~(problem.sign * self.depth > CLEAR) & (problem.sign != 0)
        self.errors = int(np.count_nonzero(self.wrong))

    def margin(self, problem: Problem) -> float:
        """Return the least distance of a row from the wrong side; < 0 with errors."""
        distance = np.full(len(self.depth), np.inf)
        for (support, coef, intercept), scores in zip(
            self.faces, self.scores, strict=True
        ):
            squared = (
                problem.gram.squared_lengths(coef, support)
                if problem.gram.dimension < inf
                else coef @ (scores[support] - intercept)
            )
            if squared > 1e-300:
                np.minimum(distance, scores / np.sqrt(squared), out=distance)
        if np.isinf(distance[0]):
            return 0.0
        return float(
            np.min(problem.sign * distance, where=problem.sign != 0, initial=inf)
        )

    def select(self, problem: Problem, kept: Sequence[int]) -> "Polyhedron":
        """Return the polyhedron of some of the faces."""
        faces = [self.faces[face] for face in kept]
        return Polyhedron(problem, faces, self.scores[list(kept)])


@dataclass(frozen=True)
class Outcome:
    """A finished polyhedron around class `label`.

    `clearance` is how far the training rows' scores are from changing a label, if that
    is known. A refutation stands only if all its `grounds` do. `record` holds plain
    facts about the run, which the estimator keeps. The default solver also gives
    `gamma`, the margin that the faces were fitted to, each training row's `depth`, and
    the `trials` that they were chosen from.
    """

    label: int
    faces: list[Face]
    status: Status
    margin: float
    nodes: int = 0
    clearance: float = 0.0
    grounds: Sequence[Proof] = ()
    record: dict[str, int | float] = field(default_factory=dict)
    gamma: float | None = None
    depth: Floats | None = None
    trials: Sequence[Trial] = ()
