"""Check each status by code that the solver does not use. In doubt it is undecided."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Labels, chunks, take
from .._core.problem import Outcome
from .._core.proof import Proof
from .._model.kernel_model import KernelModel
from .._observations.repeats import DistinctRows
from .._spaces.kernel import Attributes, Params
from .._spaces.space import Space
from .._verifier import verify
from .._verifier.data import points
from .data import TrainingData


class Claim(NamedTuple):
    """That no polyhedron of `t` faces, or of any number for None, has this margin."""

    t: int | None
    margin: float
    kernel: object
    kernel_params: Params

    def certificate(
        self, proof: Proof, index: Indices, inside: object
    ) -> dict[str, Any]:
        """Return the proof in terms of the user's rows, as `verify` reads it."""
        tree = np.array(proof.tree)
        tree[tree >= 0] = index[tree[tree >= 0]]
        return self._asdict() | {
            "inside_class": inside,
            "tree": tree,
            "offsets": np.cumsum([0, *(len(w.support) for w in proof.witnesses)]),
            "rows": index[np.concatenate([w.support for w in proof.witnesses])],
            "weights": np.abs(np.concatenate([w.coef for w in proof.witnesses])),
        }


def confirm_consistent(
    space: Space,
    state: Attributes,
    every: list[Outcome],
    rows: DistinctRows,
    classes: Labels,
) -> list[Outcome]:
    """Where rounding could matter, confirm "consistent" with `predict`'s own code."""
    owners = np.array([each.label for each in every for _ in each.faces])
    model = KernelModel.from_state(state, classes=classes, owners=owners)
    spans = model.polyhedra()
    with np.errstate(over="ignore", invalid="ignore"):
        doubtful = {
            k
            for k, outcome in enumerate(every)
            if outcome.status == "consistent"
            and not outcome.clearance > space.score_error(state, spans[k])
        }
    wrong = set()
    for chunk in chunks(len(rows.ids) if doubtful else 0, 4096):
        for span, scores, _ in model.chunks(take(space.X, rows.ids[chunk])):
            for k in doubtful:
                sign = np.where(rows.labels[chunk][span] == every[k].label, 1, -1)
                if (sign * scores[spans[k]].min(axis=0) <= 0).any():
                    wrong.add(k)
    return [_undecided(each) if k in wrong else each for k, each in enumerate(every)]


def confirm_refuted(
    space: Space,
    every: list[Outcome],
    data: TrainingData,
    rows: DistinctRows,
    claim: Claim,
) -> list[Outcome]:
    """Keep only the refutations that the verifier accepts, on the rows as given."""
    if not (refuted := [each for each in every if each.status == "refuted"]):
        return every
    witnesses = [w for each in refuted for p in each.grounds for w in p.witnesses]
    used = np.unique(np.concatenate([witness.support for witness in witnesses]))
    # Rows that float64 has rounded may have been merged, and their radius with them.
    if (
        space.kernel.form == "numbers"
        and points(data.given, space.index[used]).dtype == object
    ):
        return [_undecided(e) if e.status == "refuted" else e for e in every]
    if _are_verified(refuted, space, data, rows, claim):
        return every
    space.check_definite(used)

    def stands(outcome: Outcome) -> bool:
        return len(refuted) > 1 and _are_verified([outcome], space, data, rows, claim)

    return [e if e.status != "refuted" or stands(e) else _undecided(e) for e in every]


def _are_verified(
    outcomes: list[Outcome],
    space: Space,
    data: TrainingData,
    rows: DistinctRows,
    claim: Claim,
) -> bool:
    if not space.definite or space.noisy:
        return False
    X, y, index = data.given, data.labels, space.index
    if callable(claim.kernel) and data.weight.all():
        # The values that the fit holds spare the user's callable. The verifier may
        # also look at rows without weight, of which the fit knows nothing.
        order = np.argsort(index)
        X, y, index = order[:, None], rows.labels[order], np.argsort(order)
        claim = claim._replace(kernel=_by_position, kernel_params={"space": space})
    proofs = [
        claim.certificate(proof, index, each.label)
        for each in outcomes
        for proof in each.grounds
    ]
    return verify(proofs, X, y)


def _by_position(A: Floats, B: Floats, space: Space) -> Floats:
    """Return the fit's kernel values, in the precision that the callable gave them."""
    assert space.values is not None
    values = space.values(A[:, 0].astype(np.intp), B[:, 0].astype(np.intp), False)
    # Only float32 values have so large an error, and the verifier goes by the type.
    return values.astype(np.float32) if space.kernel.error > 1e-9 else values


def _undecided(outcome: Outcome) -> Outcome:
    return replace(
        outcome, status="undecided", grounds=(), margin=min(outcome.margin, 0.0)
    )
