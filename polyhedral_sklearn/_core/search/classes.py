"""Three or more classes: a polyhedron for each, chosen by how they do together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..face import single_face
from ..problem import Options, Outcome, Report
from ..thresholds import CLEARLY, FEW_ERRORS, FEW_ROWS, FIRST_CLASSES, OVERFIT, SOFTER
from .certify import Verdict, certify, outcome, refined
from .plane import Plane, plane_candidate
from .propose import Proposal, insists, opening, propose
from .sample import Sample
from .select import Candidate, beats, choose_team, joint_loss


def many_classes(
    sample: Sample, options: Options, reports: Sequence[Report]
) -> list[Outcome]:
    """Return an outcome for each class."""
    tasks = [(sample, label, options, report) for label, report in enumerate(reports)]
    starts = _softened(sample, options, list(options.run(_open_class, tasks)))
    found = _propose_classes(sample, options, tasks, starts)
    team: Sequence[Candidate | None] = [None] * len(found)
    promising = False
    if searched := any(own.many for own in found):
        team = chosen = choose_team(sample, _teams(sample, dict(enumerate(found))))
        wrong = joint_loss(sample, [each.depth for each in chosen]) > 0
        promising = wrong.sum() <= max(FEW_ROWS, FEW_ERRORS * len(wrong))
    steps = [(*task, own, promising) for task, own in zip(tasks, found, strict=True)]
    verdicts: list[Verdict] = list(options.run(_certify_one_of_many, steps))
    if searched and not options.insist:
        verdicts = _tried_together(sample, team, verdicts)
    return [
        outcome(sample, label, *parts)
        for label, parts in enumerate(zip(found, team, verdicts, strict=True))
    ]


def _propose_classes(
    sample: Sample,
    options: Options,
    tasks: list[tuple[Any, ...]],
    starts: list[Proposal],
) -> list[Proposal]:
    """Search the classes that one face fits worst, and the rest only if that pays."""
    errors = np.array([start.closest.errors for start in starts])
    order = np.argsort(-errors, kind="stable").tolist()
    found: dict[int, Proposal] = {}
    first = len(order) if insists(sample, sample.problem, options) else FIRST_CLASSES
    for batch in filter(None, (order[:first], order[first:])):
        if found and not _faces_pay(sample, found):
            return starts
        results = options.run(propose, [(*tasks[k], starts[k]) for k in batch])
        found |= zip(batch, results, strict=True)
    return [found[label] for label in range(len(tasks))]


def _open_class(
    sample: Sample, label: int, options: Options, report: Report
) -> Proposal:
    return opening(sample, sample.problem.around(label), options, report)


def _faces_pay(sample: Sample, found: dict[int, Proposal]) -> bool:
    """Return whether more faces tell these classes apart better, or without fault."""
    if not any(own.many for own in found.values()):
        return False
    teams = _teams(sample, found)
    flat, best, many = (
        joint_loss(sample, [each.depth for each in team], list(found)) for team in teams
    )
    clean = not (many.any() or any(own.witness for own in found.values()))
    return clean or any(beats(sample, each, flat, CLEARLY / 2) for each in (best, many))


def _teams(sample: Sample, found: dict[int, Proposal]) -> list[list[Candidate]]:
    """Return the classes' single faces, their own best, and those with more faces."""
    flat = [_flat(sample, label, own) for label, own in found.items()]
    best = [own.best or plane for own, plane in zip(found.values(), flat, strict=True)]
    many = [own.many or plane for own, plane in zip(found.values(), flat, strict=True)]
    return [flat, best, many]


def _flat(sample: Sample, label: int, found: Proposal) -> Candidate:
    problem = sample.problem.around(label)
    return found.flat or plane_candidate(sample, problem, found.plane.model)


def _softened(
    sample: Sample, options: Options, found: list[Proposal]
) -> list[Proposal]:
    """Return single faces at a wider margin, if held-out rows clearly prefer them.

    With few rows in a class, its face all but memorises them, and is then so steep that
    its depths cannot be compared with the other classes'.
    """
    if options.most_faces == 1 or insists(sample, sample.problem, options):
        return found
    if not sample.is_flat:
        return found
    flat = [_flat(sample, label, own) for label, own in enumerate(found)]
    found = [own._replace(flat=each) for own, each in zip(found, flat, strict=True)]
    held, rows = joint_loss(sample, [each.depth for each in flat]), sample.rows
    seen = [own.plane.model.depth[rows[sample.held_out]] for own in found]
    weight = sample.weight[sample.held_out]
    if np.average(held - joint_loss(sample, seen), weights=weight) < OVERFIT:
        return found
    softer = list(options.run(_softer, [(sample, *own) for own in enumerate(found)]))
    losses = joint_loss(sample, [own.flat.depth for own in softer])
    return softer if beats(sample, losses, held) else found


def _softer(sample: Sample, label: int, found: Proposal) -> Proposal:
    problem = replace(sample.problem, label=label, gamma=SOFTER * sample.problem.gamma)
    model = single_face(problem, found.plane.model.depth / 2)
    flat = plane_candidate(sample, problem, model)
    return Proposal(Plane(model, True), model, found.witness, not model.errors, flat)


def _certify_one_of_many(
    sample: Sample,
    label: int,
    options: Options,
    report: Report,
    found: Proposal,
    promising: bool,
) -> Verdict:
    insist = insists(sample, sample.problem.around(label), options)
    if not (
        insist
        or found.many
        or found.settled
        or found.witness
        or options.most_faces == 1
    ):
        # One face is plainly enough: the deepest class mends its errors.
        return Verdict()
    if promising := insist or promising:
        found = refined(sample, label, options, found)
    verdict = certify(sample, label, options, report, found, promising)
    if found.settled and found.many is not None and not insist:
        return verdict._replace(trial=(None, found.many.depth))
    return verdict


def _tried_together(
    sample: Sample,
    team: Sequence[Candidate | None],
    verdicts: list[Verdict],
) -> list[Verdict]:
    """Judge the consistent models as one: each class alone has too few rows to."""
    before = [each.depth for each in team if each is not None]
    after = [
        depth if verdict.trial is None else verdict.trial[1]
        for depth, verdict in zip(before, verdicts, strict=True)
    ]
    if not beats(sample, joint_loss(sample, before), joint_loss(sample, after)):
        return verdicts
    return [v if v.trial is None else v._replace(model=None) for v in verdicts]
