"""A whole card: the polyhedra of all classes over one list of terms."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices
from .._model.model import NEVER
from .._model.term import Term
from ._columns import weighted_median
from ._inputs import TrainingTable
from ._joint import fit_together
from ._points import ScoreScale, on_scale, to_points
from ._polyhedron import fit_polyhedron
from ._probability import LEAST_FLAT, calibrate
from ._rounding import DOUBLE_DIGITS, CardPolyhedron, in_user_units, without_ties
from ._task import REFIT_ROWS, CardTask, sample

# A class's terms are chosen against at most this many times the largest class's rows,
# or the least number. Otherwise the time would grow as the square of the classes.
REST_PER_ROW, LEAST_REST = 30, 600


class Card(NamedTuple):
    """The faces ``coef @ terms + intercept``, and what describes their scores."""

    terms: list[Term]
    coef: Floats
    intercept: Floats
    owners: Indices  # the class inside each face
    points_per_logit: float
    calibration: dict[str, float]
    typical: Floats  # each term's usual value in each class
    depth_range: tuple[float, float]  # of the training rows, in the first polyhedron


def fit_card(
    task: CardTask,
    labels: Indices,
    n_classes: int,
    inside: int | None,
    digits: int,
    scale: ScoreScale | None,
) -> Card:
    """Return the card. `inside` is the class to put there, or None for the better."""
    in_points = task.limits.mode == "steps"
    places = None if in_points else min(digits, DOUBLE_DIGITS)
    if n_classes == 2:
        sides = (True, False) if inside is None else (bool(inside),)
        polyhedra = [in_user_units(fit_polyhedron(task, labels == 1, sides), places)]
        owners = [int(polyhedra[0].holds_positive)]
    else:
        present = np.flatnonzero(np.bincount(labels, task.weight, n_classes))
        polyhedra = _one_for_each(task, labels, present, places)
        owners = present.tolist()

    picked, weight = sample(labels, task.weight, REFIT_ROWS, task.random)
    rows, labels = task.rows.take(picked), labels[picked]

    def depths(polyhedra: list[CardPolyhedron]) -> Floats:
        result = np.full((n_classes, len(picked)), NEVER if n_classes > 2 else 0.0)
        result[owners] = [polyhedron.depth(rows) for polyhedron in polyhedra]
        return result

    if scale is not None:
        # A total must mean the odds that the scale says, so the points are softened,
        # and the probabilities are not.
        softening = calibrate(depths(polyhedra), labels, weight, LEAST_FLAT)
        per_logit = scale.points_per_logit
        stretch = per_logit * softening["sharpness"]
        polyhedra = [on_scale(polyhedra[0], stretch, scale.offset)]
        calibration = {"sharpness": 1 / per_logit, "flat": LEAST_FLAT}
    elif in_points:
        polyhedra, stretch = to_points(polyhedra, digits)
        calibration = calibrate(depths(polyhedra) / stretch, labels, weight)
        calibration["sharpness"] /= float(stretch)
        per_logit = 1 / calibration["sharpness"]
    else:
        polyhedra, per_logit = without_ties(polyhedra), 1.0
        calibration = calibrate(depths(polyhedra), labels, weight)

    terms = sorted({c.term for p in polyhedra for c in p.candidates}, key=_position)
    faces = _stacked(dict(zip(owners, polyhedra, strict=True)), terms, n_classes)
    typical = _typical(terms, rows, labels, weight, n_classes)
    first = polyhedra[0].depth(rows)
    ends = float(first.min()), float(first.max())
    return Card(terms, *faces, per_logit, calibration, typical, ends)


def _one_for_each(
    task: CardTask, labels: Indices, present: Indices, places: int | None
) -> list[CardPolyhedron]:
    largest = np.bincount(labels[task.weight > 0]).max()
    most = max(REST_PER_ROW * largest, LEAST_REST)
    fits = (
        fit_polyhedron(task.for_class(label), labels == label, (True,), most)
        for label in present
    )
    polyhedra = [in_user_units(fit, places) for fit in fits]
    # The rows of an absent class have no weight, so any label will do for them.
    positions = np.minimum(np.searchsorted(present, labels), len(present) - 1)
    together = fit_together(task, positions, polyhedra)
    return [in_user_units(fit, places) for fit in together] if together else polyhedra


def _position(term: Term) -> tuple[int, bool, float, float, str]:
    return term.column, term.shape == "constant", term.low, term.high, repr(term)


def _stacked(
    polyhedra: dict[int, CardPolyhedron], terms: list[Term], n_classes: int
) -> tuple[Floats, Floats, Indices]:
    """Return all faces and their classes. A class with no weight gets a closed one."""
    places = {term: k for k, term in enumerate(terms)}
    coefs, intercepts, owners = [], [], []
    for label in range(n_classes) if n_classes > 2 else polyhedra:
        polyhedron = polyhedra.get(label)
        intercept = np.array([NEVER]) if polyhedron is None else polyhedron.intercept
        coef = np.zeros((len(intercept), len(terms)))
        if polyhedron is not None:
            coef[:, [places[c.term] for c in polyhedron.candidates]] = polyhedron.coef
        coefs.append(coef)
        intercepts.append(intercept)
        owners += [label] * len(intercept)
    return np.vstack(coefs), np.hstack(intercepts), np.array(owners)


def _typical(
    terms: list[Term],
    rows: TrainingTable,
    labels: Indices,
    weight: Floats,
    n_classes: int,
) -> Floats:
    """Return each class's share of a condition, and its median of any other term."""
    typical = np.zeros((n_classes, len(terms)))
    members = {label: np.flatnonzero(labels == label) for label in np.unique(labels)}
    for k, term in enumerate(terms):
        values = term(rows.cells(term.column))
        is_flag = np.isin(values, (0, 1)).all()
        for label, own in members.items():
            if is_flag:
                typical[label, k] = np.average(values[own], weights=weight[own])
            else:
                typical[label, k] = weighted_median(values[own], weight[own])
    return typical
