"""The order of the steps, for two classes and for more."""

from collections.abc import Sequence

import numpy as np

from ..problem import Options, Outcome, Problem, Report, Status, few, silent
from ..thresholds import FEW_ERRORS, FEW_ROWS
from .certify import Verdict, certify, insists, is_clean, refined
from .plane import plane_candidate
from .propose import Proposal, opening, polyhedron_of, propose
from .refine import honour_weights, simplify
from .sample import Sample
from .select import Candidate, beats, choose_team, joint_loss, loss


def solve(
    problem: Problem, options: Options, reports: Sequence[Report]
) -> list[Outcome]:
    """Return a polyhedron for each report: one for two classes, else one for each."""
    sample = Sample(problem)
    if len(reports) == 1:
        return [_two_classes(sample, options, reports[0])]
    return _many_classes(sample, options, reports)


def _two_classes(sample: Sample, options: Options, report: Report) -> Outcome:
    found = _propose_sides(sample, options, report)
    winner = _better_side(sample, found)
    best, verdicts = found[winner], {}
    for label, own in found.items():
        problem = sample.problem.around(label)
        if best.settled and not few(own.closest.wrong, problem.sign):
            continue
        verdict = certify(
            sample, label, options, report, own, _promises(sample, label, options, own)
        )
        if verdict.trial is not None:
            before, after = verdict.trial
            if before is None or best.many is not None:
                assert best.best is not None
                before = best.best.depth * (1 if label == winner else -1)
            if beats(
                sample, loss(sample, problem, before), loss(sample, problem, after)
            ):
                verdict = verdict._replace(model=None)
        if verdict.model is not None:
            return _outcome(sample, label, own, None, verdict)
        verdicts[label] = verdict
    return _outcome(sample, winner, best, best.best, verdicts[winner])


def _propose_sides(
    sample: Sample, options: Options, report: Report
) -> dict[int, Proposal]:
    """Return a proposal for each class that may be inside, the preferred one first."""
    first = sample.problem
    found = {first.label: (start := opening(sample, first, options, report))}
    if options.either_side and options.most_faces > 1 and not start.settled:
        other = first.around(1 - first.label)
        plane = start.plane.flipped(other)
        found[other.label] = opening(sample, other, options, silent, plane)
    # A side that may yet be consistent goes first, as it can spare the other's search.
    order = sorted(found, key=lambda label: found[label].witness is not None)
    tasks = [(sample, label, options, report, found[label]) for label in order]
    for label, proposal in zip(order, options.run(propose, tasks), strict=True):
        if _promises(sample, label, options, proposal):
            proposal = refined(sample, label, options, proposal)
        found[label] = proposal
        if proposal.settled:
            break
    return found


def _promises(sample: Sample, label: int, options: Options, found: Proposal) -> bool:
    """Return whether a consistent model has a chance with the held-out rows."""
    problem = sample.problem.around(label)
    if insists(sample, problem, options):
        return True
    # A poor local optimum lets outside rows in. Only wrong labels lie far outside.
    if np.count_nonzero(found.closest.depth[problem.inside_rows] < -1) > FEW_ROWS:
        return False
    if found.best is not found.flat:
        return True
    if found.flat is not None and found.flat.is_useless:
        return True
    return is_clean(sample, problem, found.flat) and not found.is_plainly_flat(
        sample, problem
    )


def _better_side(sample: Sample, found: dict[int, Proposal]) -> int:
    """Return the class whose best polyhedron has the least held-out loss."""
    weight = (
        sample.weight[sample.held_out] if any(p.many for p in found.values()) else 0
    )

    def rank(label: int) -> tuple[bool, float]:
        own = found[label]
        if own.best is None or own.best is own.flat:
            return not own.settled, np.inf
        losses = loss(sample, sample.problem.around(label), own.best.depth)
        return not own.settled, float(np.float32(losses @ (weight / np.max(weight))))

    return min(found, key=rank)


def _many_classes(
    sample: Sample, options: Options, reports: Sequence[Report]
) -> list[Outcome]:
    tasks = [(sample, label, options, report) for label, report in enumerate(reports)]
    found: list[Proposal] = list(options.run(propose, tasks))
    team: Sequence[Candidate | None] = [None] * len(found)
    promising = (
        False  # where one face is plainly enough, the deepest class mends its errors
    )
    if searched := any(own.many for own in found):
        team = chosen = _team(sample, found)
        wrong = joint_loss(sample, [each.depth for each in chosen]) > 0
        promising = wrong.sum() <= max(FEW_ROWS, FEW_ERRORS * len(wrong))
    steps = [(*task, own, promising) for task, own in zip(tasks, found, strict=True)]
    verdicts: list[Verdict] = list(options.run(_certify_one_of_many, steps))
    if searched and not options.insist:
        verdicts = _tried_together(sample, team, verdicts)
    return [
        _outcome(sample, label, *parts)
        for label, parts in enumerate(zip(found, team, verdicts, strict=True))
    ]


def _team(sample: Sample, found: list[Proposal]) -> Sequence[Candidate]:
    """Return each class's candidate, chosen so that their depths are comparable."""
    flat = [
        own.flat or plane_candidate(sample, sample.problem.around(k), own.plane.model)
        for k, own in enumerate(found)
    ]
    best = [own.best or plane for own, plane in zip(found, flat, strict=True)]
    many = [own.many or plane for own, plane in zip(found, flat, strict=True)]
    return choose_team(sample, [flat, best, many])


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


def _outcome(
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
