"""Rid one class's polyhedron of its errors, or prove that this cannot be done.

These steps are exact, and know nothing of held-out rows. Each takes the polyhedron
with the fewest errors so far.
"""

from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..arrays import draw, largest
from ..complete.branch import CompleteSearch
from ..complete.cover import cover
from ..complete.hull import Hull, Separator, lone_conflict
from ..face import single_face
from ..lowrank import KERNEL_RANK
from ..problem import Face, Options, Polyhedron, Problem, Progress, Report
from ..proof import Proof, Witness, checked_witness
from .parts import SeveralFaces
from .refine import drop_redundant, has_few_errors, polish, simplify
from .sample import Sample

_MOST_NODES = 1000  # the automatic budget: under a second in few dimensions,
_NODE_DIMENSION = 35  # and half of it in this many, as a node costs their square
_FIRST_NODES = 64  # most refutations take fewer, and are cheaper than a repair
_FIRST_REPAIRS = 2  # then get their turn. If these fail, a proof is the likelier end,
_LATE_NODES = 1024  # so the others wait for this many nodes, or for the budget's end
_NODES_PER_REPORT = 256  # so that callbacks hear from a long search
_NODES_PER_FACE = 4  # what adding a face costs, about
_MOST_RESTARTED = 32  # faces; a larger `t` is a loose limit, and no guess at the data


class Effort(IntEnum):
    """How far to go for a verdict."""

    PROBE = 0  # try a few likely rows for a proof
    POLISH = 1  # and solve the faces exactly
    REFUTE = 2  # or search briefly: on noisy data a proof comes at once or not at all
    REPAIR = 3  # all of these, and search to the end of the budget


class Verdict(NamedTuple):
    """A consistent polyhedron, or a proof that none has margin γ, or neither."""

    model: Polyhedron | None = None
    proof: Proof | None = None
    nodes: int = 0


def probe(problem: Problem, model: Polyhedron | None = None) -> Proof | None:
    """Look for one outside row that refutes any number of faces.

    It tries those deepest in `model`, and then the one nearest to the inside mean.
    """
    gram, inside, outside = problem.gram, problem.inside_rows, problem.outside_rows
    suspects = [] if model is None else [largest(model.depth[outside], 2)]
    if gram.unprojected.dimension < np.inf:
        along = gram.combine(np.full(len(inside), 1 / len(inside)), inside, outside)
        suspects.append(largest(2 * along - gram.diagonal[outside], 1))
    if not suspects:
        return None
    witness = lone_conflict(problem, outside[np.concatenate(suspects)])
    return None if witness is None else Proof.of_one_face(witness)


def of_one_face(problem: Problem, plane: Polyhedron, proper: bool) -> Verdict:
    """Settle whether one face is enough, given that the best one has errors."""
    if proof := probe(problem, plane):
        return Verdict(proof=proof)
    if (strict := problem.strict()) is not problem:
        plane = single_face(strict, plane.depth)
        if not plane.errors:
            return Verdict(plane)
    result: Witness | Separator | None = None
    if np.isinf(problem.gram.unprojected.dimension):
        result = _dual_witness(problem, plane.faces[0])
    if result is None:
        outside = problem.outside_rows[np.argsort(plane.depth[problem.outside_rows])]
        result = Hull(problem, problem.inside_rows).separate(outside)
    if isinstance(result, Separator):
        plane = Polyhedron(problem, [result.scaled_face()])
        return Verdict(None if plane.errors else plane)
    if result is not None and (proper or len(result.outside) == 1):
        return Verdict(proof=Proof.of_one_face(result))
    return Verdict()


def settle(
    sample: Sample,
    label: int,
    model: Polyhedron,
    options: Options,
    report: Report,
    effort: Effort,
) -> Verdict:
    """Return the verdict that `effort` gets, going on from `model`."""
    problem = sample.problem.around(label).strict()
    # Even without errors, a row that refutes γ shows that the data is not clean.
    thin = not options.exact and model.margin(problem) < problem.gamma
    if (model.errors or thin) and (proof := probe(problem, model)):
        return Verdict(proof=proof)
    repair = effort in (Effort.POLISH, Effort.REPAIR)
    if (
        repair
        and has_few_errors(problem, model)
        and (model.errors or len(model.faces) > 1)
    ):
        model = polish(problem, model)
    if not model.errors:
        return Verdict(model)
    # Under a cap the errors are the cap's, and a proof needs the kernel's own.
    if effort < Effort.REFUTE or (sample.is_cut and not options.exact):
        return Verdict()
    budget = node_budget(sample, options)
    if not options.proper:
        return (
            add_faces(problem, options, report, model, budget) if repair else Verdict()
        )
    if repair:
        repairs = _repairs(sample, problem, options, report, model)
        return _branch(problem, options, report, model, budget, repairs)
    return _branch(problem, options, report, model, min(budget, _FIRST_NODES), iter([]))


def node_budget(sample: Sample, options: Options) -> float:
    """Return the nodes that one polyhedron may use."""
    if options.exact and not options.proper:
        return np.inf
    if options.max_nodes is not None:
        return options.max_nodes
    dimension = sample.dimension
    if np.isinf(dimension):
        dimension = min(KERNEL_RANK, len(sample.problem.gram))
    nodes = _MOST_NODES / (1 + (dimension / _NODE_DIMENSION) ** 2)
    # Many classes share the budget.
    return int(nodes / max(sample.problem.labels.max(), 1))


def _dual_witness(problem: Problem, face: Face) -> Witness | None:
    """Return the dual weights of a best face that errs, or a sample that will do.

    An error costs 2/γ², which puts their hulls within √2·γ. Checking takes the square
    of their number, and drawing k of them moves the hulls by only about 1/√k.
    """
    mass = np.maximum(face.coef * problem.sign[face.support], 0)
    for doublings in range(max(len(mass).bit_length() - 4, 1)):
        drawn, share = draw(mass, 32 << doublings)
        witness = checked_witness(
            problem.gram, problem.inside, face.support[drawn], share, problem.gamma
        )
        if witness is not None:
            return witness
    return None


def add_faces(
    problem: Problem,
    options: Options,
    report: Report,
    start: Polyhedron,
    budget: float,
) -> Verdict:
    """Add faces until no error remains, up to the most allowed."""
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
    repairs: Iterator[Verdict],
) -> Verdict:
    """Run the complete search, and between its instalments the cheaper repairs."""
    limit, turn = min(budget, _FIRST_NODES), islice(repairs, _FIRST_REPAIRS)
    search = CompleteSearch(problem, closest, int(options.most_faces))
    while True:
        search.run(limit)
        nodes = search.nodes
        report(Progress("search", len(closest.faces), closest.errors, nodes, budget))
        if search.found is not None:
            return Verdict(polish(problem, search.found), nodes=nodes)
        if search.proof is not None:
            return Verdict(proof=search.proof, nodes=nodes)
        is_over = search.finished or limit >= budget
        for verdict in repairs if is_over or limit >= _LATE_NODES else turn:
            if verdict.model is not None or verdict.proof is not None:
                return verdict._replace(nodes=nodes)
        if is_over:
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
    few = has_few_errors(problem, closest)
    if few or options.most_faces - len(closest.faces) >= closest.errors:
        yield add_faces(problem, options, report, closest, np.inf)
    if not (few and sample.is_flat):
        return
    count = len(closest.faces)
    if options.most_faces < _MOST_RESTARTED:
        count = int(options.most_faces)
    # Too many faces, thinned out afterwards, miss a true one less often.
    for restart, faces in enumerate([2 * count, count] * 2, start=1):
        part = SeveralFaces((problem.label,), faces, options.seed + restart)
        (model,) = part.at(sample, problem.gamma).finish(sample)
        if has_few_errors(problem, model):
            model = polish(problem, model)
        if not model.errors:
            model = simplify(problem, model)
        fits = not model.errors and len(model.faces) <= options.most_faces
        yield Verdict(model if fits else None)
