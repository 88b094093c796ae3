"""From clean input to the fitted attributes, without touching the estimator."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from ._canonical import canonical_rows
from ._core.arrays import Floats, Indices, chunks, take
from ._core.problem import Outcome
from ._core.proof import Proof
from ._entries import combination_lengths, stored_kernel
from ._kernel import Kernel, resolve, scale_error
from ._lattice import SnappedSpace
from ._progress import Monitor, warn
from ._scoring import Scorer, polyhedra
from ._space import Space, make_space
from ._training import Job, train
from ._validation import check_width


def fit_state(
    params: Mapping[str, Any],
    proper: bool,
    X: Any,
    form: str,
    classes: Any,
    labels: Indices,
    weight: Floats,
    monitor: Monitor,
) -> dict[str, Any]:
    """Return every fitted attribute, as plain arrays, scalars, lists and dicts."""
    if form == "numbers":
        check_width(X.shape[1], len(classes), params["kernel"])
    rows = canonical_rows(X, labels, weight, form)
    kernel = resolve(params, X, rows.index, rows.weight)
    centre, cache_bytes = params["solver"] == "auto", params["cache_size"] * 2**20
    space = make_space(kernel, X, rows, centre, cache_bytes)
    job = Job(space, params, proper, kernel, X)
    outcomes = train(job, len(classes), params["inside"], params["n_jobs"], monitor)
    _withdraw_unfounded_proofs(space, outcomes)

    insides = (
        np.arange(len(classes))
        if len(classes) > 2
        else np.array([int(not outcomes[0].flipped)])
    )
    state = _faces(job.face_space, kernel, X, outcomes) | {"_kernel": kernel}
    _confirm_consistency(space, Scorer.of(state), X, outcomes, insides)

    claim = {
        "t": int(params["t"]) if proper else None,
        "margin": job.gamma * space.radius,
        "kernel": kernel["name"],
        "kernel_params": kernel["params"],
    }
    return (
        state
        | _verdicts(space, outcomes, classes[insides], claim)
        | {
            "classes_": classes,
            "radius_": space.radius,
            "_objects": form == "objects",
            "_training": _record(params, proper, space, weight, outcomes),
        }
    )


def _verdicts(
    space: Space, outcomes: list[Outcome], insides: Any, claim: dict[str, Any]
) -> dict[str, Any]:
    """Return the attributes that have an entry for each polyhedron."""
    state: dict[str, Any] = {
        "status_": np.array([outcome.status for outcome in outcomes]),
        "n_faces_": np.array([len(outcome.faces) for outcome in outcomes]),
        "margin_": np.array([outcome.margin for outcome in outcomes]),
        "n_nodes_": np.array([outcome.nodes for outcome in outcomes]),
    }
    certificates = [
        _certificate(outcome.proof, space, {**claim, "inside_class": name})
        for outcome, name in zip(outcomes, insides.tolist(), strict=True)
    ]
    face_class = np.repeat(insides, state["n_faces_"])
    if len(outcomes) > 1:
        return state | {"certificate_": certificates, "face_class_": face_class}
    return {name: values.item() for name, values in state.items()} | {
        "certificate_": certificates[0],
        "face_class_": face_class,
        "inside_class_": insides[0],
    }


def _confirm_consistency(
    space: Space, scorer: Scorer, X: Any, outcomes: list[Outcome], insides: Indices
) -> None:
    """Where rounding could matter, hold the finished model to "consistent" too."""
    doubtful = [
        (outcome, faces, label)
        for outcome, faces, label in zip(
            outcomes, polyhedra([len(o.faces) for o in outcomes]), insides, strict=True
        )
        if outcome.status == "consistent"
        and outcome.clearance <= space.score_error(outcome.faces)
    ]
    rows = space.rows
    for chunk in chunks(len(rows.index) if doubtful else 0, 4096):
        for span, scores, _ in scorer.scores(take(X, rows.index[chunk])):
            for outcome, faces, label in doubtful:
                sign = np.where(rows.labels[chunk][span] == label, 1, -1)
                if (sign * scores[faces].min(axis=0) <= 0).any():
                    outcome.status = "undecided"


def _withdraw_unfounded_proofs(space: Space, outcomes: list[Outcome]) -> None:
    """Distances, and so witnesses, mean nothing under an indefinite kernel."""
    for outcome in outcomes:
        if outcome.proof is not None:
            space.confirm_definite(outcome.proof.rows)
    if space.definite:
        return
    warn(
        "The kernel is not positive semi-definite on this data, so its values are not "
        "inner products (is it a distance matrix?). The model is usable, but its "
        "margin has no geometric meaning and status_ cannot be 'refuted'.",
        UserWarning,
    )
    for outcome in outcomes:
        if outcome.status == "refuted":
            outcome.status, outcome.proof = "undecided", None


def _faces(
    space: Space, kernel: Kernel, X: Any, outcomes: list[Outcome]
) -> dict[str, Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        weights = space.export([face for outcome in outcomes for face in outcome.faces])
    if not (
        np.isfinite(weights.dual_coef).all() and np.isfinite(weights.intercept).all()
    ):
        raise ValueError(scale_error("A coefficient of the model"))
    support = space.rows.index[weights.support]
    order = np.argsort(support)
    order = order[np.count_nonzero(weights.dual_coef, axis=0)[order] > 0]
    support = support[order]
    state = {
        "support_": support,
        "support_vectors_": np.empty((0, 0)),
        "dual_coef_": weights.dual_coef.take(order, axis=1),
        "intercept_": weights.intercept,
    }
    if weights.coef is not None:
        state["coef_"] = weights.coef
    if isinstance(space, SnappedSpace):
        state["support_vectors_"] = space.vectors(weights.support[order])
    elif kernel["name"] == "precomputed":
        # The matrix will be gone by the time anyone asks.
        entries = stored_kernel(X, support)
        state["_face_lengths"] = combination_lengths(entries, state["dual_coef_"])
    elif weights.coef is None:
        vectors = take(X, support)
        state["support_vectors_"] = (
            vectors.astype(np.float64)
            if vectors.dtype.kind == "f"
            else deepcopy(vectors)
        )
    return state


def _certificate(
    proof: Proof | None, space: Space, claim: dict[str, Any]
) -> dict[str, Any] | None:
    """Return the proof in terms of the user's rows; `certificates.verify` reads it."""
    if proof is None:
        return None
    index, tree = space.rows.index, np.array(proof.tree)
    tree[tree >= 0] = index[tree[tree >= 0]]
    return claim | {
        "kernel_params": dict(claim["kernel_params"]),
        "tree": tree,
        "offsets": np.cumsum([0, *(len(w.support) for w in proof.witnesses)]),
        "rows": index[np.concatenate([w.support for w in proof.witnesses])],
        "weights": np.abs(np.concatenate([w.coef for w in proof.witnesses])),
    }


def _record(
    params: Mapping[str, Any],
    proper: bool,
    space: Space,
    weight: Floats,
    outcomes: list[Outcome],
) -> dict[str, Any]:
    """Return the facts about the run on which a generalisation bound depends."""
    names = ("t", "gamma", "solver", "inside", "kernel_gamma")
    return {name: np.array(params[name]).item() for name in names} | {
        "proper": proper,
        "n_rows": len(weight),
        "weighted": bool((weight != 1).any()),
        "definite": space.definite,
        "runs": [outcome.record for outcome in outcomes],
    }
