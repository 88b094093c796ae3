"""The kinds of model that compete, each as copies that have left out a fold.

A `Part` is the copies of one class's polyhedron, or of all classes' if they are fitted
together. It has held-out depths, can move to another margin from where it stands, and
can finish as a model of all rows.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from ..arrays import Floats
from ..face import best_face, single_face
from ..problem import Face, Polyhedron
from . import descent
from .sample import Sample
from .softmax import fit_softmax

_COPY_GAP = 0.02  # a face this near its optimum scores held-out rows as well


class Part(Protocol):
    """`size` orders the kinds from the simplest, and `stage` names one in reports."""

    stage: ClassVar[str]

    @property
    def labels(self) -> tuple[int, ...]: ...
    @property
    def gamma(self) -> float: ...
    @property
    def n_faces(self) -> int: ...
    @property
    def size(self) -> float: ...

    def at(self, sample: Sample, gamma: float) -> "Part":
        """Return the copies trained at this margin."""

    def depths(self, sample: Sample) -> Floats:
        """Return depths of shape (copies, polyhedra, sampled rows)."""

    def finish(self, sample: Sample) -> list[Polyhedron]:
        """Return the polyhedra, trained on the held-out rows too."""


@dataclass(frozen=True)
class OneFace:
    """The best face around class `label`. `scores` are each copy's, of the sample."""

    labels: tuple[int]
    gamma: float = 0.0
    faces: tuple[Face, ...] = ()
    scores: Floats | None = None
    n_faces, size, stage = 1, 1, "one face"

    def at(self, sample: Sample, gamma: float) -> "OneFace":
        problem = sample.problem.around(self.labels[0], gamma)
        faces, scores = [], np.zeros((len(sample.seen), len(problem.weight)))
        for copy, weight in enumerate(sample.copy_weights()):
            # Another copy at this margin is a nearer start than this at the last.
            guess = scores[copy - 1] if copy else self._guess(sample)
            seen, own = np.flatnonzero(weight), replace(problem, weight=weight)
            guess = None if guess is None else guess[seen]
            face, scores[copy, seen] = best_face(own, seen, guess, _COPY_GAP)
            held = sample.rows[~sample.seen[copy]]
            scores[copy, held] = face.scores(problem.gram, held)
            faces.append(face)
        return OneFace(self.labels, gamma, tuple(faces), scores[:, sample.rows])

    def depths(self, sample: Sample) -> Floats:
        return self.scores[:, None]

    def finish(self, sample: Sample) -> list[Polyhedron]:
        problem = sample.problem.around(self.labels[0], self.gamma)
        whole = len(sample.rows) >= len(problem.weight)
        guess = (
            self._guess(sample)
            if whole
            else self.faces[0].scores(problem.gram, rough=True)
        )
        return [single_face(problem, guess)]

    def copies(self, sample: Sample) -> list[list[Face]]:
        """Return each copy's faces."""
        return [[face] for face in self.faces]

    def _guess(self, sample: Sample) -> Floats | None:
        if self.scores is None:
            return None
        guess = np.zeros(len(sample.problem.weight))
        guess[sample.rows] = self.scores[0]
        return guess


@dataclass(frozen=True)
class SeveralFaces:
    """Faces around class `label` from the descent, in the sample's frame."""

    labels: tuple[int]
    n_faces: int
    seed: int
    gamma: float = 0.0
    faces: Floats | None = None
    stage = "local search"

    @property
    def size(self) -> float:
        return self.n_faces

    def at(self, sample: Sample, gamma: float) -> "SeveralFaces":
        task = sample.task(sample.problem.around(self.labels[0], gamma))
        if self.faces is None:
            faces = descent.descend(task, self.n_faces, self.seed)
        else:
            faces = descent.resume(task, self.faces, self.seed)
        return replace(self, gamma=gamma, faces=faces)

    def depths(self, sample: Sample) -> Floats:
        return sample.frame.points.scores(self.faces).min(axis=1, keepdims=True)

    def finish(self, sample: Sample) -> list[Polyhedron]:
        problem = sample.problem.around(self.labels[0], self.gamma)
        places = descent.finish(sample.task(problem), self.faces, self.seed)
        return [Polyhedron(problem, [sample.frame.face(place) for place in places])]

    def copies(self, sample: Sample) -> list[list[Face]]:
        """Return each copy's faces."""
        return [[sample.frame.face(place) for place in copy] for copy in self.faces]


@dataclass(frozen=True)
class JointFaces:
    """A face around each of `labels`, from the softmax of all classes' scores."""

    labels: tuple[int, ...]
    gamma: float = 0.0
    faces: Floats | None = None
    n_faces, size, stage = 1, 1.5, "joint faces"

    def at(self, sample: Sample, gamma: float) -> "JointFaces":
        task = sample.task(sample.problem.around(0, gamma))
        shape = len(task.seen), sample.problem.labels.max() + 1, len(task.metric)
        start = np.zeros(shape) if self.faces is None else self.faces
        return JointFaces(self.labels, gamma, fit_softmax(task, sample.labels, start))

    def depths(self, sample: Sample) -> Floats:
        return sample.frame.points.scores(self.faces.take(self.labels, axis=1))

    def finish(self, sample: Sample) -> list[Polyhedron]:
        task = sample.task(sample.problem.around(0, self.gamma))
        task = task._replace(seen=np.ones((1, len(sample.rows)), bool))
        start = self.faces.mean(axis=0, keepdims=True)
        places = fit_softmax(task, sample.labels, start)[0]
        # Only differences of scores were fitted. Put zero between the best two.
        places[:, -1] -= np.median(np.sort(task.points.scores(places), 0)[-2:].mean(0))
        return [
            Polyhedron(sample.problem.around(label), [sample.frame.face(places[label])])
            for label in self.labels
        ]
