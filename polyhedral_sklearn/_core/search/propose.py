"""Propose polyhedra with more and more faces, for as long as held-out rows agree."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, largest
from ..complete.hull import lone_conflict
from ..problem import Options, Polyhedron, Problem, Progress, Report
from ..proof import Witness
from ..thresholds import CLEARLY, FEWEST_ROWS, MOST_DESCENDED
from .descent import descend
from .plane import Plane, first_plane, is_bent, plane_candidate
from .sample import Sample
from .select import Candidate, beats, choose, loss


class Proposal(NamedTuple):
    """What the local search found with one class inside.

    `flat` and `many` are the candidates with one face and with more, if those were
    tried, and `best` is one of them. `closest` has the fewest training errors, and
    `copies` are its held-out twins if it has several faces. It is `settled` if it has
    no error and needs no trial. `witness` refutes any number of faces.
    """

    plane: Plane
    closest: Polyhedron
    witness: Witness | None = None
    settled: bool = False
    flat: Candidate | None = None
    many: Candidate | None = None
    best: Candidate | None = None
    copies: Floats | None = None

    def is_plainly_flat(self, sample: Sample, problem: Problem) -> bool:
        """Return whether held-out rows speak clearly against more faces than one."""
        if self.flat is None or self.many is None or not sample.can_judge(problem):
            return False
        one, more = (
            loss(sample, problem, each.depth) for each in (self.flat, self.many)
        )
        return beats(sample, one, more, 2 * CLEARLY)


def insists(sample: Sample, problem: Problem, options: Options) -> bool:
    """Return whether a consistent model is to be kept without a trial.

    Many classes are judged together, so there one small class does not prevent it.
    """
    together = problem.labels.max() > 1 and len(problem.labels) >= FEWEST_ROWS
    return options.insist or not (together or sample.can_judge(problem))


def propose(
    sample: Sample,
    label: int,
    options: Options,
    report: Report,
    start: Proposal,
) -> Proposal:
    """Return the candidates around class `label`, going on from its single face."""
    problem = sample.problem.around(label)
    plane = start.plane.model
    if start.settled or options.most_faces == 1 or not sample.has_both_sides(problem):
        return start
    if sample.can_judge(problem):
        if not (sample.is_flat or is_bent(problem, plane)):
            return start
    elif not insists(sample, problem, options):
        return start
    flat = start.flat or plane_candidate(sample, problem, plane)
    found = start._replace(flat=flat, best=flat)
    for count in ladder(options):
        found, many = _try(sample, problem, options, found, count)
        assert many.faces is not None
        report(Progress("local search", len(many.faces), found.closest.errors))
        helped = found.best is many and len(many.faces) > count / 2
        first = count == options.first_faces and not found.is_plainly_flat(
            sample, problem
        )
        if not (found.closest.errors and (helped or first)):
            break
    return found


def opening(
    sample: Sample,
    problem: Problem,
    options: Options,
    report: Report,
    plane: Plane | None = None,
) -> Proposal:
    """Solve one face, and if it errs, look for a row that refutes any number."""
    plane = plane or first_plane(sample, problem, options.most_faces == 1)
    model = plane.model
    report(Progress("one face", 1, model.errors))
    if plane.exact and not model.errors:
        return Proposal(plane, model, settled=True)
    return Proposal(plane, model, probe(problem, model, centre=True))


def probe(problem: Problem, model: Polyhedron, centre: bool = False) -> Witness | None:
    """Try the outside rows deepest in `model`, or nearest to the inside mean."""
    inside, outside = problem.inside_rows, problem.outside_rows
    witness = lone_conflict(problem, outside[largest(model.depth[outside], 2 - centre)])
    if (
        witness is not None
        or not centre
        or problem.gram.unprojected.dimension == np.inf
    ):
        return witness
    along = problem.gram.combine(np.full(len(inside), 1 / len(inside)), inside, outside)
    closeness = 2 * along - problem.gram.diagonal[outside]
    return lone_conflict(problem, outside[largest(closeness, 1)])


def ladder(options: Options) -> list[int]:
    """Return the numbers of faces to try, for as long as each improves on the last."""
    top = int(min(options.most_faces, MOST_DESCENDED))
    counts = [min(options.first_faces, top)]
    while counts[-1] < top:
        counts.append(min(counts[-1] * (4 if counts[-1] <= 4 else 2), top))
    return counts


def polyhedron_of(sample: Sample, problem: Problem, faces: Floats) -> Polyhedron:
    """Return faces in the sample's frame, scored on every row."""
    return Polyhedron(problem, [sample.frame.face(face) for face in faces])


def _try(
    sample: Sample, problem: Problem, options: Options, found: Proposal, count: int
) -> tuple[Proposal, Candidate]:
    """Descend with `count` faces, judge them."""
    task = sample.task(problem)
    faces, copies = descend(task, count, options.seed)
    held = np.flatnonzero(sample.held_out)
    many = Candidate(task.depth(copies)[sample.fold[held], held], faces)

    assert found.best is not None
    found = found._replace(
        many=choose(sample, problem, found.many, many) if found.many else many,
        best=choose(sample, problem, found.best, many),
    )
    if found.witness is not None:
        return found, many
    model = polyhedron_of(sample, problem, faces)
    if model.errors <= found.closest.errors:
        found = found._replace(closest=model, copies=copies)
    return found._replace(witness=probe(problem, model) if model.errors else None), many
