"""Reach a verdict on a soft polyhedron that has errors: replace it, or prove it must.

Every step takes the polyhedron with the fewest errors so far, and returns a better one,
a proof, or nothing.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..complete.branch import Search
from ..complete.cover import cover
from ..complete.hull import Hull, Separator
from ..face import single_face
from ..problem import (
    Face,
    Options,
    Outcome,
    Polyhedron,
    Problem,
    Progress,
    Report,
    Status,
    few,
    silent,
)
from ..proof import Proof, Witness, checked_witness
from ..thresholds import KERNEL_RANK, MOST_NODES, NODE_DIMENSION, OWED_MARGIN
from .descent import descend
from .plane import plane_copies
from .propose import Proposal, insists, ladder, polyhedron_of
from .refine import drop_redundant, honour_weights, polish, simplify
from .sample import Sample
from .select import Candidate

_FIRST_NODES = 64  # most refutations take fewer, and are cheaper than a repair
_NODES_PER_REPORT = 256
_NODES_PER_FACE = 4  # what adding a face costs, about


class Verdict(NamedTuple):
    """A consistent polyhedron, or a proof that none exists, or neither.

    If the polyhedron has yet to convince held-out rows, `trial` has their depths: in
    the single face, or ``None`` if they are known, and once rid of errors.
    """

    model: Polyhedron | None = None
    proof: Proof | None = None
    nodes: int = 0
    trial: tuple[Floats | None, Floats] | None = None


def refined(sample: Sample, label: int, options: Options, found: Proposal) -> Proposal:
    """Polish the closest polyhedron if it nearly fits, and see if that settles it.

    It does if its margin is near γ and held-out rows found the data clean.
    """
    problem, model = sample.problem.around(label), found.closest
    if found.settled or found.witness or options.most_faces == 1:
        return found
    if len(model.faces) > 1 and few(model.wrong, problem.sign):
        model = polish(problem.strict(), model)
    settled = not model.errors and (
        insists(sample, problem, options)
        or (
            found.best is not found.flat
            and is_clean(sample, problem, found.best)
            and model.margin(problem) >= OWED_MARGIN * problem.gamma
        )
    )
    return found._replace(closest=model, settled=settled)


def is_clean(sample: Sample, problem: Problem, candidate: Candidate | None) -> bool:
    """Return whether a candidate, if there is one, errs on few held-out rows."""
    if candidate is None:
        return True
    sign = problem.sign[sample.rows[sample.held_out]]
    return few(sign * candidate.depth <= 0, sign)


def certify(
    sample: Sample,
    label: int,
    options: Options,
    report: Report,
    found: Proposal,
    promising: bool,
) -> Verdict:
    """Return the verdict on class `label`, going on from what the local search found.

    Unless a consistent model is `promising`, only a proof is sought.
    """
    problem = sample.problem.around(label)
    if found.settled:
        return Verdict(found.closest)
    if found.witness is not None:
        return Verdict(proof=Proof.of_one_face(found.witness))
    if options.most_faces == 1:
        return _one_face(problem, found.closest, options.proper)
    insist = insists(sample, problem, options)
    strict, budget = problem.strict(), _budget(sample, options, insist)
    verdict = Verdict()
    if not found.closest.errors:
        verdict = Verdict(found.closest)
    elif sample.is_cut and not insist:
        return verdict  # the errors are the cap's, and a proof needs the kernel's own
    elif options.proper:
        repairs = _repairs(sample, strict, options, report, found.closest)
        verdict = _branch(
            strict, options, report, found.closest, budget, repairs if promising else []
        )
    elif promising:
        anyway = insist or (found.flat is not None and found.flat.is_useless)
        verdict = _add_faces(strict, options, report, found.closest, budget, anyway)
    if verdict.model is None or insist or not sample.has_both_sides(problem):
        return verdict
    if not promising:
        return verdict._replace(model=None)
    return verdict._replace(trial=_trial(sample, problem, options, found, budget))


def outcome(
    sample: Sample,
    label: int,
    found: Proposal,
    soft: Candidate | None,
    verdict: Verdict,
) -> Outcome:
    """Return the consistent model if there is one, and else the candidate `soft`."""
    problem = sample.problem.around(label)
    if verdict.model is not None:
        model = honour_weights(problem, simplify(problem.strict(), verdict.model))
    elif soft is not None and soft.faces is not None:
        model = polyhedron_of(sample, problem, soft.faces)
    else:
        model = found.plane.finished(problem)
    grounds = [verdict.proof] if verdict.proof and model.errors else []
    status: Status = "refuted" if grounds else "undecided"
    return Outcome(
        label,
        [face.compact(problem.gram) for face in model.faces],
        status if model.errors else "consistent",
        model.margin(problem),
        verdict.nodes,
        float(np.abs(model.depth).min()),
        grounds,
    )


def _budget(sample: Sample, options: Options, insist: bool) -> float:
    """Return the nodes that one polyhedron may use."""
    if insist and not options.proper:
        return np.inf
    if options.max_nodes is not None:
        return options.max_nodes
    dimension = sample.dimension
    if np.isinf(dimension):
        dimension = min(KERNEL_RANK, len(sample.problem.gram))
    nodes = MOST_NODES / (1 + (dimension / NODE_DIMENSION) ** 2)
    return int(nodes if insist else nodes / max(sample.problem.labels.max(), 1))


def _one_face(problem: Problem, plane: Polyhedron, proper: bool) -> Verdict:
    """Settle whether one face is enough, given that the best one has errors."""
    if (strict := problem.strict()) is not problem:
        plane = single_face(strict, plane.depth)
        if not plane.errors:
            return Verdict(plane)
    result: Witness | Separator | None = None
    if np.isinf(problem.gram.unprojected.dimension):
        # An error costs 2/γ², which puts the dual weights' hulls within √2·γ.
        support, coef, _ = plane.faces[0]
        mass = coef * problem.sign[support]
        result = checked_witness(
            problem.gram, problem.inside, support, mass, problem.gamma
        )
    if result is None:
        outside = problem.outside_rows[np.argsort(plane.depth[problem.outside_rows])]
        result = Hull(problem, problem.inside_rows).separate(outside)
    if isinstance(result, Separator):
        plane = Polyhedron(problem, [result.scaled_face()])
        return Verdict(None if plane.errors else plane)
    if result is not None and (proper or len(result.outside) == 1):
        return Verdict(proof=Proof.of_one_face(result))
    return Verdict()


def _add_faces(
    problem: Problem,
    options: Options,
    report: Report,
    start: Polyhedron,
    budget: float,
    anyway: bool,
) -> Verdict:
    """Add faces if few errors remain, or `anyway`, up to the most allowed."""
    if not (anyway or few(start.wrong, problem.sign)):
        return Verdict()
    room = min(
        options.most_faces, budget // _NODES_PER_FACE if budget < np.inf else budget
    )
    result = cover(problem, start, room, report) if room else None
    if isinstance(result, Witness):
        return Verdict(
            proof=Proof.of_one_face(result) if len(result.outside) == 1 else None
        )
    if result is not None:
        result = polish(problem, drop_redundant(problem, result), rounds=1)
        if not result.errors and len(result.faces) <= options.most_faces:
            return Verdict(result)
    return Verdict()


def _branch(
    problem: Problem,
    options: Options,
    report: Report,
    closest: Polyhedron,
    budget: float,
    repairs: Iterable[Verdict],
) -> Verdict:
    """Run the complete search. Early on, give the cheaper repairs their turn."""
    limit = min(budget, _FIRST_NODES)
    search = Search(problem, closest, int(options.most_faces))
    while True:
        search.run(limit)
        nodes = search.nodes
        report(Progress("search", len(closest.faces), closest.errors, nodes, budget))
        if search.found is not None:
            return Verdict(polish(problem, search.found), nodes=nodes)
        if search.proof is not None:
            return Verdict(proof=search.proof, nodes=nodes)
        for verdict in repairs:
            if verdict.model is not None or verdict.proof is not None:
                return verdict._replace(nodes=nodes)
        if search.finished or limit >= budget:
            return Verdict(nodes=nodes)
        limit = min(limit + _NODES_PER_REPORT, budget)


def _repairs(
    sample: Sample,
    problem: Problem,
    options: Options,
    report: Report,
    closest: Polyhedron,
) -> Iterator[Verdict]:
    """Add faces if there is room for them, and then start the descent afresh."""
    roomy = options.most_faces - len(closest.faces) >= closest.errors
    yield _add_faces(problem, options, report, closest, np.inf, roomy)
    if not (
        few(closest.wrong, problem.sign)
        and sample.is_flat
        and sample.has_both_sides(problem)
    ):
        return
    count = ladder(options)[-1] if options.most_faces < 32 else len(closest.faces)
    # Too many faces, thinned out afterwards, miss a true one less often.
    for restart, faces in enumerate([2 * count, count] * 2, start=1):
        place = descend(sample.task(problem), faces, options.seed + restart)[0]
        model = polyhedron_of(sample, problem, place)
        if (
            few(model.wrong, problem.sign)
            and not (model := polish(problem, model)).errors
        ):
            model = simplify(problem, model)
            yield Verdict(model if len(model.faces) <= options.most_faces else None)


def _trial(
    sample: Sample, problem: Problem, options: Options, found: Proposal, budget: float
) -> tuple[Floats | None, Floats]:
    """Rid each copy of its errors in the same way, without the rows that judge it."""
    held, fold = sample.rows[sample.held_out], sample.fold[sample.held_out]
    before, after = np.zeros((2, len(held)))
    starts = _copies(sample, problem, found)
    for copy, seen in enumerate(sample.seen(problem)):
        blind = problem.strict().without(sample.rows[~seen])
        model = Polyhedron(blind, starts[copy])
        before[fold == copy] = model.depth[held[fold == copy]]
        if (model := polish(blind, model)).errors:
            model = (
                _add_faces(blind, options, silent, model, budget, True).model or model
            )
        after[fold == copy] = model.depth[held[fold == copy]]
    return None if found.many else before, after


def _copies(sample: Sample, problem: Problem, found: Proposal) -> list[list[Face]]:
    if found.copies is None:
        return [[face] for face in plane_copies(sample, problem, found.plane.model)]
    return [[sample.frame.face(face) for face in copy] for copy in found.copies]
