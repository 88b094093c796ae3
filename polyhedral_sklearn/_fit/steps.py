"""A fit, from top to bottom: build the Gram, state the problem, solve, and pack."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from math import inf
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from .._core import search
from .._core.arrays import Floats, Indices
from .._core.ball import robust_ball
from .._core.problem import Options, Problem
from .._core.search.landmarks import capped
from .._observations.repeats import DistinctRows, distinct_rows
from .._spaces.kernel import Attributes, Params
from .._spaces.space import Space, make_space
from .._spaces.width import resolve
from .._table import column_names
from .._validation.labels import take_inside
from . import paper
from .advice import advise, warn_of_missing_classes
from .data import Evidence, TrainingData, class_means, gather_evidence
from .pack import pack
from .progress import Monitor


def fit_state(
    params: Params, proper: bool, data: TrainingData, monitor: Monitor
) -> Attributes:
    """Return every fitted attribute, as plain arrays, scalars, lists and dicts."""
    rows = distinct_rows(data.X, data.labels, data.weight, data.form)
    default, many = params["solver"] == "auto", len(data.classes) > 2
    inside = take_inside(params["inside"], data.classes)
    options = _options(params, proper, len(rows.ids), inside is None and not many)
    # One face at a given margin leaves nothing to choose, and so needs no folds.
    needs_folds = default and options.most_faces > 1

    if needs_folds:
        space, evidence = _space_and_evidence(params, data, rows)
        monitor.say(evidence.describe())
    else:
        space = space_of(params, data, rows, rows.weight, shared=many)
        evidence = Evidence(rows.weight)
    present, problem = _problem(space, rows, evidence, params, inside)

    reports = monitor.open(present.tolist() if many else None)
    if default:
        face_space, outcomes = space, search.solve(problem, options, reports)
    else:
        face_space, outcomes = paper.solve(space, problem, options, reports, params)
    outcomes = [replace(each, label=int(present[each.label])) for each in outcomes]

    state, outcomes = pack(space, face_space, outcomes, data, rows, params, proper)
    if not needs_folds and np.all(state["status_"] == "consistent"):
        evidence = gather_evidence(data, rows, space)  # for `bounds`, which needs that
    state["_training"]["observations"] = evidence.source
    state["_training"]["weighted"] |= evidence.dependence.interpolated is not None
    if "coef_" in state:
        state["_typical"] = class_means(data, rows, problem.weight)
    monitor.conclude(outcomes)
    if not advise(params, space, problem, column_names(data.given)):
        warn_of_missing_classes(outcomes, rows, data.classes)
    if not default and space.definite:
        paper.warn_of_errors(outcomes, params, proper)
    return state


def _cap(params: Params, rows: DistinctRows) -> int | None:
    """Return `max_support`, unless there are no more rows than that."""
    cap = params["max_support"]
    return cap if cap is not None and cap < len(rows.ids) else None


def space_of(
    params: Params,
    data: TrainingData,
    rows: DistinctRows,
    weight: Floats,
    shared: bool,
) -> Space:
    """Return the rows in the kernel's space, which several solves use if `shared`."""
    kernel = resolve(params, data.X, rows.ids, weight)
    kernel.centred = params["solver"] == "auto"
    cache_bytes, cap = params["cache_size"] * 2**20, _cap(params, rows)
    return make_space(kernel, data.X, rows.ids, cache_bytes, cap, shared)


def _space_and_evidence(
    params: Params, data: TrainingData, rows: DistinctRows
) -> tuple[Space, Evidence]:
    """Find the observations first if possible, so that only real rows set the width."""
    if data.form == "numbers":
        evidence = gather_evidence(data, rows)
        return space_of(params, data, rows, evidence.weight, shared=True), evidence
    space = space_of(params, data, rows, rows.weight, shared=True)
    return space, gather_evidence(data, rows, space)


def _problem(
    space: Space,
    rows: DistinctRows,
    evidence: Evidence,
    params: Params,
    inside: int | None,
) -> tuple[Indices, Problem]:
    """Scale the space to the unit ball. Return the classes that have weight too."""
    weight, wild = evidence.weight, None
    if params["solver"] != "auto":  # the paper's need every row in the ball
        space.set_radius(float(space.gram.diagonal.max()))
    else:
        squared, shrink = robust_ball(
            space.gram, rows.labels, weight, space.about_origin()
        )
        space.set_radius(squared)
        if shrink.min() < 1:
            weight, wild = np.maximum(weight * shrink, 1e-300), shrink < 1
    has_weight = np.bincount(rows.labels) > 0
    labels = (np.cumsum(has_weight) - 1).astype(np.int16)[rows.labels]
    label = 1 if inside is None else inside
    problem = Problem(
        space.gram,
        labels,
        weight,
        float(params["gamma"]),
        label,
        wild,
        evidence.dependence,
    )
    if (cap := _cap(params, rows)) is not None and space.definite:
        problem = capped(problem, cap, params["cache_size"] * 2**20)
    return np.flatnonzero(has_weight), problem


def _options(params: Params, proper: bool, size: int, either_side: bool) -> Options:
    faces, nodes = params["t" if proper else "max_faces"], params["max_nodes"]
    most = inf if faces in (None, "auto") else min(faces, size)
    chosen = params["t"] or inf
    # The descent drops what it does not need, so it may as well start with many.
    first = min(chosen, 16) if 1 < chosen < inf else 4
    return Options(
        proper=proper,
        first_faces=int(min(most, first)),
        chosen_faces=chosen,
        most_faces=most,
        max_nodes={None: inf, "auto": None}.get(nodes, nodes),
        exact=nodes != "auto" or not (proper or faces == "auto"),
        either_side=either_side,
        seed=int(check_random_state(params["random_state"]).randint(2**31 - 1)),
        run=partial(_run, params["n_jobs"]),
    )


def _run(
    n_jobs: int | None, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
) -> Iterable[Any]:
    if len(tasks) <= 1 or effective_n_jobs(n_jobs) == 1:
        return starmap(function, tasks)  # lazy, so that an early success saves the rest
    results: list[Any] = Parallel(n_jobs)(delayed(function)(*task) for task in tasks)
    return results
