"""The selection loop, for any kernel and any number of classes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from math import log10

import numpy as np

from ..problem import Options, Outcome, Problem, Progress, Report
from .certify import Certifier
from .parts import JointFaces, OneFace, Part, SeveralFaces, train
from .sample import Sample
from .select import SLIGHTLY, Candidate, advantage, choose, loss
from .verdict import probe

_MOST_DESCENDED = 128  # more faces are added one at a time, where errors remain
_NEARLY_ALL = 2 / 3  # of its faces; a descent that keeps fewer had enough to spare
_FIRST_CLASSES = 8  # enough to show whether more faces help, before all are searched


def solve(
    problem: Problem, options: Options, reports: Sequence[Report]
) -> list[Outcome]:
    """Return a polyhedron for each report: one for two classes, else one for each."""
    sample = Sample(problem)
    labels = list(range(len(reports))) if len(reports) > 1 else [problem.label]
    certifier = Certifier(sample, labels, options, reports)
    if outcomes := certifier.if_single_faces_serve():
        return outcomes
    judged: list[Candidate] = []
    for candidate in _candidates(sample, labels, options, judged):
        judged.append(candidate)
        part = candidate.parts[0]
        news = Progress(part.stage, part.n_faces, 0, trial=candidate.trial)
        for report, wrong in zip(reports, candidate.wrong, strict=True):
            report(news._replace(errors=int(wrong.sum())))
        if outcomes := certifier.if_clean(judged):
            return outcomes
    return certifier.conclude(judged)


def _candidates(
    sample: Sample, labels: list[int], options: Options, judged: list[Candidate]
) -> Iterator[Candidate]:
    """Yield candidates from the simplest on. `judged` holds those yielded so far."""
    margins = _margins(sample.problem.gamma, options)
    for parts in _single_faces(sample, labels, options):
        start = len(judged)
        yield from _walk(sample, parts, margins, options)
        # Dependent rows often want wider margins still, so there a hint is enough.
        bar = SLIGHTLY * sample.n_observations / len(sample.rows)
        widest, *thinner = judged[start:]
        if not options.exact and all(widest.beats(each, bar) for each in thinner):
            yield from _walk(sample, widest.parts, sample.wider_margins, options)
    yield from _several_faces(sample, margins, options, judged)


def _several_faces(
    sample: Sample, margins: list[float], options: Options, judged: list[Candidate]
) -> Iterator[Candidate]:
    """Yield more and more faces around each side, while that side gains by them."""
    sides: list[Sequence[Part]] = [
        [SeveralFaces((label,), seed=options.seed) for label in labels]
        for labels in _sides(choose(judged), options)
    ]
    for last, count in pairwise([1, *_face_counts(options)]):
        winner, start = choose(judged), len(judged)
        if count > options.chosen_faces:  # these can only serve to fit clean data
            sides = [side for side in sides if _may_be_clean(sample.problem, side)]
        if not sides or (last > options.first_faces and not _needs_all(winner, last)):
            return
        for parts in _descents(winner, sides, count, options):
            yield Candidate(sample, parts, options.run)
        descended = [each for each in judged[start:] if not winner.beats(each)]
        # The descent finds faces best at the thinnest margin, so it widens. Faces
        # that were added to a model which is best at that margin need not.
        may_widen = winner.n_faces == 1 or winner.gamma > sample.problem.gamma
        for first in descended:
            if may_widen and not any(other.beats(first) for other in descended):
                yield from _walk(sample, first.parts, margins[-2::-1], options, first)
        sides = [each.parts for each in descended]


def _walk(
    sample: Sample,
    parts: Sequence[Part],
    margins: Iterable[float],
    options: Options,
    start: Candidate | None = None,
) -> Iterator[Candidate]:
    """Yield the model at each margin, started from the last, while it is preferred."""
    walked = [start] if start else []
    for gamma in margins:
        parts = list(train(sample, parts, gamma, options.run))
        walked.append(last := Candidate(sample, parts, options.run))
        yield last
        if choose(walked) is not last:
            return


def _margins(gamma: float, options: Options) -> list[float]:
    """Return margins from 1 down to `gamma`, each at about ten times the cost."""
    steps = 0 if options.exact else max(round(-2 * log10(gamma)), int(gamma < 1))
    return [gamma ** (step / steps) for step in range(steps)] + [gamma]


def _single_faces(
    sample: Sample, labels: list[int], options: Options
) -> list[list[Part]]:
    """Return the ways to give each class one face: apart, together, or both."""
    apart: list[Part] = [OneFace((label,)) for label in labels]
    together: list[Part] = [JointFaces(tuple(labels))]
    many = len(labels) > 1
    if options.exact:
        return [apart]
    if not sample.is_flat:  # the frame is a sketch, or has very many columns
        return [apart, together] if many and np.isinf(sample.dimension) else [apart]
    # For two classes the fits differ only in what they grant to a rare one.
    uneven = sample.class_sizes.max() > 3 * sample.class_sizes.min()
    return [together] if many else [apart, together] if uneven else [apart]


def _sides(winner: Candidate, options: Options) -> list[list[int]]:
    """Return the inside classes to try more faces for; one that may be clean first.

    Where a thinner margin bends one face further, more faces are tried only if the
    thinnest leaves many errors, or if nothing has been learnt.
    """
    problem = winner.sample.problem
    spent = winner.gamma == problem.gamma and not winner.nearly_fits
    if winner.sample.bends and winner.has_learnt and not (spent or options.exact):
        return []
    if not options.either_side:
        return [winner.labels]
    both = [[problem.label], [1 - problem.label]]
    return both[::-1] if probe(problem) else both


def _needs_all(winner: Candidate, count: int) -> bool:
    """Return whether the winner keeps nearly `count` faces, so that more may help."""
    if winner.n_faces < count:
        return False
    kept = [len(polyhedron.faces) for polyhedron in winner.polyhedra]
    return bool(np.mean(kept) > _NEARLY_ALL * count)


def _may_be_clean(problem: Problem, side: Sequence[Part]) -> bool:
    return not any(probe(problem.around(part.labels[0])) for part in side)


def _face_counts(options: Options) -> list[int]:
    """Return the numbers of faces to try, among them the most that may be chosen."""
    top = int(min(options.most_faces, _MOST_DESCENDED))
    counts = [min(options.first_faces, top)]
    while (last := counts[-1]) < top:
        stop = min(options.chosen_faces, top) if last < options.chosen_faces else top
        # Few faces are cheap, so their number grows faster.
        counts.append(int(min(last * (4 if last <= 4 else 2), stop)))
    return counts


def _descents(
    winner: Candidate, sides: list[Sequence[Part]], count: int, options: Options
) -> Iterator[list[Part]]:
    """Yield `count` faces around the classes of each side.

    Of many classes, those that `winner` fits worst go first, and the rest are spared if
    more faces tell those apart less well.
    """
    sample = winner.sample

    def descend(parts: Iterable[Part]) -> Iterator[Part]:
        parts = [replace(part, n_faces=count) for part in parts]
        return train(sample, parts, sample.problem.gamma, options.run)

    if len(sides[0]) > _FIRST_CLASSES and not options.exact:
        worst_first = np.argsort(-winner.wrong.sum(axis=1), kind="stable")
        order = [sides[0][label] for label in worst_first]
        first = Candidate(sample, list(descend(order[:_FIRST_CLASSES])), options.run)
        rival = loss(sample, first.labels, winner.depths[first.labels])
        if advantage(first.loss, rival) > 0:
            parts = [*first.parts, *descend(order[_FIRST_CLASSES:])]
            yield sorted(parts, key=lambda part: part.labels)
    else:
        found = descend(part for side in sides for part in side)
        yield from (list(islice(found, len(side))) for side in sides)
