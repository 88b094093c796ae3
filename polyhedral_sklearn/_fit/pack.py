"""From the solver's outcomes to the fitted attributes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Labels
from .._core.problem import Face, Outcome, Trial
from .._model.model import NEVER
from .._observations.repeats import DistinctRows
from .._spaces.kernel import Attributes, Params
from .._spaces.space import Space
from .confirm import Claim, confirm_consistent, confirm_refuted
from .data import TrainingData

# A class without weight gets an empty polyhedron, which lies deeper than no other.
_NOWHERE = Face(np.empty(0, np.intp), np.empty(0), NEVER)


def pack(
    space: Space,
    face_space: Space,
    outcomes: list[Outcome],
    data: TrainingData,
    rows: DistinctRows,
    params: Params,
    proper: bool,
) -> tuple[Attributes, list[Outcome]]:
    """Return the fitted attributes, and the outcomes as they were confirmed."""
    solved = {outcome.label: outcome for outcome in outcomes}
    labels = range(len(data.classes)) if len(data.classes) > 2 else solved
    every = [solved.get(k, Outcome(k, [_NOWHERE], "consistent", 0.0)) for k in labels]
    state = face_space.fitted_arrays([face for each in every for face in each.faces])
    every = confirm_consistent(space, state, every, rows, data.classes)
    every, certificates = _certified(space, every, data, rows, params, proper)
    # The paper's solvers choose no margin, and so report none.
    gamma = outcomes[0].gamma or float(params["gamma"])
    state["selection_results_"] = _selection_results(outcomes, data.classes, gamma)
    state |= _verdicts(every, data.classes, certificates)
    state |= {"classes_": data.classes, "gamma_": gamma}
    state["_training"] = {
        **{k: params[k] for k in ("t", "gamma", "solver", "inside", "kernel_gamma")},
        "proper": proper,
        "n_rows": len(data.weight),
        "weighted": bool((data.weight != 1).any()),
        "definite": space.definite,
        "runs": [each.record for each in every],
    }
    return state, [each for each in every if each.label in solved]


def _certified(
    space: Space,
    every: list[Outcome],
    data: TrainingData,
    rows: DistinctRows,
    params: Params,
    proper: bool,
) -> tuple[list[Outcome], list[dict[str, Any] | None]]:
    """Return the outcomes with only verified refutations, and their certificates."""
    t, margin = params["t"] if proper else None, float(params["gamma"]) * space.radius
    claim = Claim(t, margin, space.kernel.name, dict(space.kernel.params))
    if params["solver"] != "auto":
        # The paper's solvers rest on several proofs about one face each, and keep none.
        every = confirm_refuted(space, every, data, rows, claim._replace(t=1))
        return every, [None] * len(every)
    every = confirm_refuted(space, every, data, rows, claim)
    names = data.classes.tolist()
    return every, [
        claim.certificate(each.grounds[0], space.index, names[each.label])
        if each.status == "refuted"
        else None
        for each in every
    ]


def _selection_results(
    outcomes: list[Outcome], classes: Labels, gamma: float
) -> dict[str, NDArray[Any]]:
    """Return the candidates by column. A fit that had no choice lists its model."""
    first, faces = outcomes[0], max(len(each.faces) for each in outcomes)
    trials = first.trials or [Trial(first.label, faces, gamma, np.nan, True)]
    labels, *columns = map(np.array, zip(*trials, strict=True))
    inside = classes[labels] if len(classes) == 2 else np.full(len(trials), None)
    names = "inside_class", "n_faces", "gamma", "held_out_loss", "chosen"
    return dict(zip(names, [inside, *columns], strict=True))


def _verdicts(
    every: list[Outcome],
    classes: Labels,
    certificates: list[dict[str, Any] | None],
) -> Attributes:
    """Return the attributes that have an entry for each polyhedron."""
    state: Attributes = {
        "status_": np.array([outcome.status for outcome in every]),
        "n_faces_": np.array([len(outcome.faces) for outcome in every]),
        "margin_": np.array([outcome.margin for outcome in every]),
        "n_nodes_": np.array([outcome.nodes for outcome in every]),
    }
    insides = classes[[outcome.label for outcome in every]]
    face_class = np.repeat(insides, state["n_faces_"])
    if len(every) > 1:
        return state | {"certificate_": certificates, "face_class_": face_class}
    return {name: values.item() for name, values in state.items()} | {
        "certificate_": certificates[0],
        "face_class_": face_class,
        "inside_class_": insides[0],
    }
