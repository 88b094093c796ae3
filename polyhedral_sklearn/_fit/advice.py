"""Warnings about data on which a fit would otherwise be silently poor."""

from functools import reduce

import numpy as np
from scipy import sparse

from .._core.arrays import Indices, Labels, Matrix, dense, spread, take
from .._core.problem import Outcome, Problem
from .._observations.repeats import DistinctRows
from .._spaces.kernel import Params, middle, rows_per_chunk, shifted
from .._spaces.space import Space
from .._spaces.width import distances, tame, width_rule
from .._warnings import warn

_DROWNED = 50  # a column this much smaller than another is thinner than a usual margin
_SKEWED = 5  # a mean step this many times the median one comes from a few large cells
_CONSTANT = 0.02  # if a typical pair's value is exp(−x) for a smaller x, all are near 1
_IDENTITY = 3  # if a typical nearest pair's has a larger x, all are near 0
# Enough rows to see a difference of orders of magnitude, at no cost.
_JUDGED_ROWS = 64
_WEIGHTLESS = 50  # a class with rows this much lighter may be given up on purpose
_FEWEST_ROWS = 40  # fewer are a toy, or too few to tell


def advise(
    params: Params, space: Space, problem: Problem, names: list[str] | None
) -> bool:
    """Warn of the kernel's values and the data's scales; return whether it did."""
    if not space.definite:
        cause = "they are estimates" if space.noisy else "is it a distance matrix?"
        warn(
            "The kernel is not positive semi-definite on this data, so its values are "
            f"not inner products ({cause}). The model is usable, but its margin has no "
            "geometric meaning and status_ cannot be 'refuted'.",
            UserWarning,
        )
    index = space.index if problem.wild is None else space.index[~problem.wild]
    if space.kernel.form != "numbers" or len(index) < _FEWEST_ROWS:
        return not space.definite
    few = index[
        spread(len(index), np.clip(rows_per_chunk(space.X), _JUDGED_ROWS, 1024))
    ]
    with np.errstate(all="ignore"):
        # Other kernels can bring a wild row within the ball, where it does no harm.
        few = few if space.kernel.has_coef else few[tame(space.X, few)]
    message = _of_columns(space.X, few, names)
    if message is None and width_rule(params) == "scale":
        message = _of_width(space, index)
    if message is not None:
        warn(message, UserWarning)
    return message is not None or not space.definite


def warn_of_missing_classes(
    outcomes: list[Outcome], rows: DistinctRows, classes: Labels
) -> None:
    """Warn once of the classes that no training row is given to.

    A class whose rows the user has made next to weightless is not missed.
    """
    depths = [each.depth for each in outcomes if each.depth is not None]
    if not depths or len(rows.ids) < _FEWEST_ROWS:
        return
    labels, best = [each.label for each in outcomes], reduce(np.maximum, depths)
    found = [k for k, own in zip(labels, depths, strict=True) if (own == best).any()]
    if len(classes) == 2:
        ends = best.min(), best.max()
        found = [labels[0] if each > 0 else 1 - labels[0] for each in ends]
    counts = np.maximum(np.bincount(rows.labels), 1)
    usual = np.bincount(rows.labels, rows.weight) / counts
    wanted = np.flatnonzero(usual >= min(usual.max() / _WEIGHTLESS, 1))
    if len(missing := np.setdiff1d(wanted, found)):
        warn(
            f"The model never predicts {classes[missing][:10].tolist()} on its own "
            "rows. If the columns do tell such a class apart, try "
            "class_weight='balanced', more faces (a larger t, or "
            "ImproperPolyhedralClassifier), kernel='rbf' or a smaller gamma.",
            UserWarning,
        )


def _of_columns(X: Matrix, few: Indices, names: list[str] | None) -> str | None:
    """Compare the widest column's spread with the steps that the others take.

    A step is a usual distance from the median, among the rows that are not at it. So a
    rare word or category does not count as a small column.
    """
    with np.errstate(all="ignore"):
        offsets, columns = abs(shifted(take(X, few), middle(X, few))), None
        if sparse.issparse(offsets):
            offsets = offsets[:, (columns := np.unique(offsets.indices))]
        moved, total = (np.ravel(part.sum(axis=0)) for part in (offsets > 0, offsets))
        steps = total[moved > 0] / moved[moved > 0]
        widest = total.max(initial=0) / len(few)
    drowned = np.count_nonzero(steps < widest / _DROWNED)
    if not drowned or drowned < len(steps) / 10:
        return None
    place = int(total.argmax() if columns is None else columns[total.argmax()])
    remedy = "Scale the columns first, with StandardScaler."
    if np.median(dense(offsets[:, [total.argmax()]])) < widest / _SKEWED:
        remedy = (
            "Most of its cells are alike and a few are large, which a scaler that goes "
            "by quartiles leaves as it is. Use StandardScaler or QuantileTransformer."
        )
    elif np.isclose(dense(take(X, few)[:, [place]]).std(), 1, rtol=0.2):
        remedy = (
            "It has been standardised, so a few wild cells may have squashed the "
            "others. Clip those cells, or use RobustScaler."
        )
    return (
        f"The columns of X are on very different scales: {drowned} of them vary over "
        f"{_DROWNED} times less than the column {names[place] if names else place!r}, "
        f"and can hardly affect the model. {remedy}"
    )


def _of_width(space: Space, index: Indices) -> str | None:
    rows = take(space.X, index[spread(len(index), _JUDGED_ROWS)])
    with np.errstate(all="ignore"):
        exponent = np.sort(distances(space.kernel, rows))[:, 1:]
        exponent *= space.kernel.params["gamma"]
    constant = np.median(exponent) < _CONSTANT
    if not (constant or np.median(exponent[:, 0]) > _IDENTITY):
        return None
    return (
        "kernel_gamma='scale' makes the Gram matrix nearly "
        f"{'constant' if constant else 'the identity'} on this data, so the model "
        "may be poor. kernel_gamma='median' takes the width from the rows' distances."
    )
