"""Whether a model without training errors takes the winner's place, and the statuses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..face import single_face
from ..problem import Options, Outcome, Polyhedron, Problem, Progress, Report, silent
from .parts import OneFace
from .refine import FEW_ROWS, has_few_errors, honour_weights, polish, simplify
from .sample import Sample
from .select import CLEARLY, Candidate, advantage, choose, least_loss, loss
from .verdict import Verdict, add_faces, node_budget, of_one_face, probe, search

_OWED_MARGIN = 0.5**0.5  # of γ: the best soft face keeps this on γ-separable rows
_ROWS_PER_COEFFICIENT = 2  # random labels can be fitted with up to this many


class Certifier:
    """Keeps what is proved about each class, so that nothing is searched for twice."""

    def __init__(
        self,
        sample: Sample,
        labels: list[int],
        options: Options,
        reports: Sequence[Report],
    ) -> None:
        self._sample, self._labels, self._options = sample, labels, options
        self._reports = list(reports) if len(reports) > 1 else [reports[0]] * 2
        self._verdicts: dict[int, Verdict] = {}
        self._polished: dict[Candidate, list[Polyhedron]] = {}
        rows = np.bincount(sample.problem.labels)
        too_few = rows.sum() <= FEW_ROWS or np.count_nonzero(rows > 1) < 2
        self._unjudged = options.exact or too_few

    def single_faces(self) -> list[Outcome] | None:
        """Return the best single faces at γ, if there is then nothing to choose."""
        only = self._options.most_faces == 1
        if not (only or self._unjudged):
            return None
        tasks = [
            (self._sample, k, self._options, self._reports[k]) for k in self._labels
        ]
        found = list(self._options.run(_single_face, tasks))
        return found if only or all(o.status == "consistent" for o in found) else None

    def if_clean(
        self, candidate: Candidate, judged: list[Candidate]
    ) -> list[Outcome] | None:
        """Return the candidate made consistent, if no later one could be preferred."""
        if candidate.gamma != self._sample.problem.gamma or candidate.size == 1.5:
            return None
        if not candidate.nearly_fits or not candidate.is_accurate:
            return None
        return self._if_kept(candidate, choose(judged), repair=False)

    def conclude(self, winner: Candidate, judged: list[Candidate]) -> list[Outcome]:
        """Return a consistent model if one is preferred, and else the winner."""
        self._probe(winner)
        for parent, repair in self._parents(winner, judged):
            if outcomes := self._if_kept(parent, winner, repair):
                return outcomes
        verdicts = self._search(winner.labels, winner.polyhedra, self._unjudged)
        found = zip(winner.labels, winner.polyhedra, verdicts, strict=True)
        return [
            _outcome(
                self._sample.problem.around(label),
                model,
                verdict if self._unjudged else verdict._replace(model=None),
                winner.gamma,
            )
            for label, model, verdict in found
        ]

    def _parents(
        self, winner: Candidate, judged: list[Candidate]
    ) -> Iterator[tuple[Candidate, bool]]:
        """Yield candidates at γ to rid of errors, and whether to repair them too."""
        gamma = self._sample.problem.gamma
        thinnest = [each for each in judged if each.gamma == gamma]
        several = [each for each in thinnest if each.size >= 2]
        single = least_loss([each for each in judged if each.size < 2])
        if single.nearly_fits and not self._is_refuted(self._labels):
            known = [each for each in thinnest if each.size == 1]
            yield known[0] if known else self._single_candidate(judged), not several
        sides = dict.fromkeys(tuple(each.labels) for each in [winner, *several])
        for side in map(list, sides):
            if own := [each for each in several if each.labels == side]:
                yield least_loss(own), True

    def _single_candidate(self, judged: list[Candidate]) -> Candidate:
        walked = [each.parts for each in judged if each.size == 1]
        parts = walked[-1] if walked else [OneFace((k,)) for k in self._labels]
        gamma = self._sample.problem.gamma
        return Candidate(self._sample, [part.at(self._sample, gamma) for part in parts])

    def _if_kept(
        self, parent: Candidate, winner: Candidate, repair: bool
    ) -> list[Outcome] | None:
        """Rid `parent` of its errors, and return that unless `winner` is preferred."""
        hopeful = advantage(winner.loss, parent.loss) <= CLEARLY and (
            parent.nearly_fits or not winner.has_learnt or parent.size == winner.size
        )
        if not (hopeful or self._unjudged) or self._is_refuted(parent.labels):
            return None
        self._probe(parent)
        if self._is_refuted(parent.labels):
            return None
        models = self._polish(parent)
        verdicts = [Verdict(None if model.errors else model) for model in models]
        if repair:
            verdicts = self._search(parent.labels, models, repair=True)
        models = [verdict.model for verdict in verdicts if verdict.model is not None]
        if len(models) < len(verdicts):
            return None
        if not (self._unjudged or self._is_preferred(models, parent, winner)):
            return None
        problem = self._sample.problem
        found = zip(parent.labels, models, verdicts, strict=True)
        return [_outcome(problem.around(k), *rest, problem.gamma) for k, *rest in found]

    def _is_preferred(
        self, models: list[Polyhedron], parent: Candidate, winner: Candidate
    ) -> bool:
        """Judge consistent models on held-out rows.

        They win a tie if chance cannot explain their fit, or if they are single faces
        that reach γ. Others have to reach γ and be no worse.
        """
        problems = [self._sample.problem.around(label) for label in parent.labels]
        margins = [m.margin(p) for m, p in zip(models, problems, strict=True)]
        reached = min(margins) >= _OWED_MARGIN * parent.gamma
        faces = max(len(model.faces) for model in models)
        unlikely = all(map(self._is_beyond_chance, problems, models, margins))
        if not (reached or unlikely):
            return False
        own = parent.loss
        if not reached or faces > parent.parts[0].n_faces:
            depths = [
                _repaired_depths(self._sample, p, self._options) for p in parent.parts
            ]
            own = loss(self._sample, parent.labels, np.array(depths))
        return advantage(winner.loss, own) <= CLEARLY * (unlikely or faces == 1)

    def _is_beyond_chance(
        self, problem: Problem, model: Polyhedron, margin: float
    ) -> bool:
        rows = 2 * min(len(problem.inside_rows), len(problem.outside_rows))
        rows *= len(np.unique(self._sample.group)) / len(self._sample.group)
        each = min(self._sample.dimension + 1, max(margin, 1e-9) ** -2)
        return bool(rows >= _ROWS_PER_COEFFICIENT * len(model.faces) * each)

    def _is_refuted(self, labels: list[int]) -> bool:
        """An exact budget wants every class consistent that can be; others want all."""
        known = (self._verdicts.get(label, Verdict()).proof for label in labels)
        return (all if self._options.exact else any)(known)

    def _probe(self, candidate: Candidate) -> None:
        for label, model in zip(candidate.labels, candidate.polyhedra, strict=True):
            problem = self._sample.problem.around(label)
            if label in self._verdicts or (self._options.exact and not model.errors):
                continue
            if model.margin(problem) < problem.gamma and (
                proof := probe(problem, model)
            ):
                self._verdicts[label] = Verdict(proof=proof)

    def _polish(self, parent: Candidate) -> list[Polyhedron]:
        if parent not in self._polished:
            self._polished[parent] = models = list(parent.polyhedra)
            for place, label in enumerate(parent.labels):
                problem = self._sample.problem.around(label)
                solved = parent.size == 1 and problem.strict() is problem
                if (
                    not solved
                    and label not in self._verdicts
                    and has_few_errors(problem, models[place])
                ):
                    models[place] = polish(problem.strict(), models[place])
        return self._polished[parent]

    def _search(
        self, labels: list[int], starts: list[Polyhedron], repair: bool
    ) -> list[Verdict]:
        """Return a verdict on each class, going on from its polyhedron in `starts`."""
        found = dict(zip(labels, starts, strict=True))
        todo = [k for k in labels if found[k].errors and k not in self._verdicts]
        options = replace(self._options, exact=self._unjudged)
        tasks = [
            (self._sample, k, found[k], options, self._reports[k], repair) for k in todo
        ]
        if tasks:
            self._verdicts |= zip(todo, self._options.run(search, tasks), strict=True)
        return [
            self._verdicts[k] if found[k].errors else Verdict(found[k]) for k in labels
        ]


def _single_face(
    sample: Sample, label: int, options: Options, report: Report
) -> Outcome:
    problem = sample.problem.around(label)
    model = single_face(problem)
    report(Progress("one face", 1, model.errors))
    verdict = Verdict(None if model.errors else model)
    if model.errors and options.most_faces == 1:
        verdict = of_one_face(problem, model, options.proper)
    return _outcome(problem, model, verdict, problem.gamma)


def _repaired_depths(sample: Sample, part: OneFace, options: Options) -> Floats:
    """Return held-out depths of copies that are rid of errors as the model was."""
    problem, depths = sample.problem.around(part.labels[0]).strict(), []
    for faces, seen in zip(part.copies(sample), sample.seen, strict=True):
        blind = problem.without(np.setdiff1d(sample.rows[~seen], sample.rows[seen]))
        model = polish(blind, Polyhedron(blind, faces))
        if model.errors:
            budget = node_budget(sample, options)
            model = add_faces(blind, options, silent, model, budget).model or model
        depths.append(model.depth[sample.rows])
    return sample.unseen(np.array(depths))


def _outcome(
    problem: Problem, soft: Polyhedron, verdict: Verdict, gamma: float
) -> Outcome:
    """Return the verdict's consistent model if it has one, and else `soft`."""
    model = soft
    if verdict.model is not None:
        model = honour_weights(problem, simplify(problem.strict(), verdict.model))
    grounds = [verdict.proof] if verdict.proof and model.errors else []
    return Outcome(
        problem.label,
        [face.compact(problem.gram) for face in model.faces],
        "consistent" if not model.errors else "refuted" if grounds else "undecided",
        model.margin(problem),
        verdict.nodes,
        float(np.abs(model.depth).min()),
        grounds,
        gamma=gamma,
    )
