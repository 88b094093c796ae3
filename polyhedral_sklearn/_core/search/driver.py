"""The order of the steps, for two classes; `classes` has it for more."""

from collections.abc import Sequence

import numpy as np

from ..problem import Options, Outcome, Problem, Report, few, silent
from ..thresholds import FEW_ROWS
from .certify import certify, is_clean, outcome, refined
from .classes import many_classes
from .propose import Proposal, insists, opening, propose
from .sample import Sample
from .select import beats, loss


def solve(
    problem: Problem, options: Options, reports: Sequence[Report]
) -> list[Outcome]:
    """Return a polyhedron for each report: one for two classes, else one for each."""
    sample = Sample(problem)
    if len(reports) == 1:
        return [_two_classes(sample, options, reports[0])]
    return many_classes(sample, options, reports)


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
            return outcome(sample, label, own, None, verdict)
        verdicts[label] = verdict
    return outcome(sample, winner, best, best.best, verdicts[winner])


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
    if found.flat is None:  # more faces were not tried, and could only memorise errors
        return found.closest.errors <= FEW_ROWS
    if found.best is not found.flat or found.flat.is_useless:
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
