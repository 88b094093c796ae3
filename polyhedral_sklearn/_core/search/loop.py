"""The selection loop, for any kernel and any number of classes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import log

import numpy as np

from ..problem import Options, Outcome, Problem, Progress, Report
from .certify import Certifier
from .parts import JointFaces, OneFace, Part, SeveralFaces
from .sample import Sample
from .select import CLEARLY, Candidate, advantage, choose, least_loss, loss
from .verdict import probe

_WORSE = 0.5  # standard errors; a walk goes on over a level stretch
_MOST_DESCENDED = 128  # more faces are added one at a time, where errors remain
_FIRST_CLASSES = 8  # enough to show whether more faces help, before all are searched


def solve(
    problem: Problem, options: Options, reports: Sequence[Report]
) -> list[Outcome]:
    """Return a polyhedron for each report: one for two classes, else one for each."""
    sample = Sample(problem)
    labels = list(range(len(reports))) if len(reports) > 1 else [problem.label]
    certifier = Certifier(sample, labels, options, reports)
    if outcomes := certifier.single_faces():
        return outcomes
    judged: list[Candidate] = []
    for candidate in _candidates(sample, labels, options, judged):
        judged.append(candidate)
        _report(candidate, reports)
        if outcomes := certifier.if_clean(candidate, judged):
            return outcomes
    return certifier.conclude(choose(judged), judged)


def _candidates(
    sample: Sample, labels: list[int], options: Options, judged: list[Candidate]
) -> Iterator[Candidate]:
    """Yield candidates from the simplest on. `judged` holds those yielded so far."""
    margins, many = _margins(sample.problem.gamma, options), len(labels) > 1
    # In a flat space, joint faces do all that many separate ones do, and sooner.
    joint = not options.exact and (sample.is_flat or (many and sample.is_curved))
    if not (joint and many and sample.is_flat):
        yield from _walk(sample, [OneFace((k,)) for k in labels], margins, options)
    if joint:
        yield from _walk(sample, [JointFaces(tuple(labels))], margins, options)
    if not _may_need_faces(choose(judged), options):
        return
    # The descent finds faces best at the thinnest margin, so its walk starts there.
    sides = _sides(sample.problem, labels, options)
    for count in _face_counts(options):
        winner, gaining = choose(judged), []
        for parts in _descents(sample, sides, count, options, winner):
            yield (first := Candidate(sample, parts))
            if advantage(winner.loss, first.loss) <= CLEARLY:
                yield from _walk(sample, parts, margins[-2::-1], options, first)
                if count == options.first_faces or choose(judged).size == count:
                    gaining.append(first.labels)
        sides = gaining


def _walk(
    sample: Sample,
    parts: Sequence[Part],
    margins: Iterable[float],
    options: Options,
    best: Candidate | None = None,
) -> Iterator[Candidate]:
    """Yield the model at each margin, started from the last, until it gets worse."""
    for gamma in margins:
        parts = list(options.run(_at, [(sample, part, gamma) for part in parts]))
        yield (candidate := Candidate(sample, parts))
        if best and advantage(best.loss, candidate.loss) > _WORSE:
            return
        best = least_loss([best or candidate, candidate])


def _at(sample: Sample, part: Part, gamma: float) -> Part:
    return part.at(sample, gamma)


def _margins(gamma: float, options: Options) -> list[float]:
    """Return margins from 1 down to `gamma`, at about ten times the cost each."""
    steps = 0 if options.exact else max(round(log(gamma**-2, 10)), int(gamma < 1))
    return [gamma ** (step / steps) for step in range(steps)] + [gamma]


def _face_counts(options: Options) -> list[int]:
    top = int(min(options.most_faces, _MOST_DESCENDED))
    counts = [min(options.first_faces, top)]
    while counts[-1] < top:
        counts.append(min(counts[-1] * (4 if counts[-1] <= 4 else 2), top))
    return counts


def _may_need_faces(winner: Candidate, options: Options) -> bool:
    """Where a thinner margin bends one face further, that is tried before more faces."""
    sample = winner.sample
    return (
        sample.is_flat
        or options.exact
        or not winner.has_learnt
        or (winner.gamma == sample.problem.gamma and not winner.nearly_fits)
    )


def _sides(problem: Problem, labels: list[int], options: Options) -> list[list[int]]:
    """Return the choices of inside classes. One that may be clean goes first."""
    if not options.either_side:
        return [labels]
    both = [problem.label, 1 - problem.label]
    return [[k] for k in sorted(both, key=lambda k: bool(probe(problem.around(k))))]


def _descents(
    sample: Sample,
    sides: list[list[int]],
    count: int,
    options: Options,
    winner: Candidate,
) -> Iterator[list[Part]]:
    """Yield `count` faces around the classes of each side.

    Of many classes, those that `winner` fits worst go first, and the rest are spared if
    more faces tell those apart less well.
    """

    def descend(labels: Iterable[int]) -> Iterator[Part]:
        parts = [SeveralFaces((label,), count, options.seed) for label in labels]
        return iter(
            options.run(_at, [(sample, p, sample.problem.gamma) for p in parts])
        )

    if sides and len(sides[0]) > _FIRST_CLASSES:
        order = np.argsort(-winner.wrong.sum(axis=1), kind="stable").tolist()
        first = Candidate(sample, list(descend(order[:_FIRST_CLASSES])))
        rival = loss(sample, first.labels, winner.depths[first.labels])
        if advantage(first.loss, rival) > 0 or first.is_accurate or options.exact:
            parts = [*first.parts, *descend(order[_FIRST_CLASSES:])]
            yield sorted(parts, key=lambda part: part.labels)
    else:
        found = descend(label for side in sides for label in side)
        yield from (list(islice(found, len(side))) for side in sides)


def _report(candidate: Candidate, reports: Sequence[Report]) -> None:
    part = candidate.parts[0]
    for report, wrong in zip(reports, candidate.wrong, strict=True):
        report(Progress(part.stage, part.n_faces, int(wrong.sum())))
