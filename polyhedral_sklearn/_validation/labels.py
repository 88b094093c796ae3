"""Checks of what goes with each row: its label, its weight and its group."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._core.arrays import Floats, Indices, Label, Labels
from .._table import fold_text, kind_of_cell
from .._warnings import warn
from .parameters import SIDES, is_one_of

ClassWeight: TypeAlias = Mapping[Label, float] | Literal["balanced"] | None

MAX_CLASSES = 10_000  # more are nearly always measurements, passed by mistake


def take_y(y: ArrayLike | None, n_rows: int) -> tuple[Labels, Indices]:
    """Return the classes, and each row's position among them."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    y = _as_labels(y)
    if len(y) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows} rows and y has {len(y)}."
        )
    classes = np.unique(y)
    # The type of a target follows from its distinct values. Repeating them avoids a
    # warning about classes with one row each.
    check_classification_targets(np.repeat(classes, 3))
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}."
        )
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes[0]!r}; at least 2 are needed."
        )
    _warn_of_respelled(classes.tolist())
    return classes, np.searchsorted(classes, y)


def _warn_of_respelled(labels: list[object]) -> None:
    """Name two labels that look like one. They may differ, so they are not joined."""
    first: dict[str, str] = {}
    for label in labels:
        if not isinstance(label, str):
            return
        if (other := first.setdefault(fold_text(label).rstrip("."), label)) != label:
            warn(
                f"y has the labels {other!a} and {label!a}, which are fitted as two "
                "classes. If they mean the same, spell them alike."
            )
            return


def take_inside(inside: Label, classes: Labels) -> int | None:
    """Return the position of the class that `inside` names, or None to try both.

    With three or more classes each is inside its own polyhedron, so it names none.
    """
    labels = classes.tolist()
    is_side = is_one_of(inside, *SIDES)
    if not (is_side or inside in labels):
        raise ValueError(
            f"The 'inside' parameter must be one of {tuple(SIDES)} or of the labels "
            f"{labels[:20]}. Got {inside!r}. Wrappers such as CalibratedClassifierCV "
            "may number the labels, but 'positive' and 'negative' hold there too."
        )
    if len(labels) > 2:
        return None
    if not is_side:
        return int(labels.index(inside))
    position = SIDES[inside]
    if inside in labels and labels.index(inside) != position:
        meaning = "either class" if position is None else repr(labels[position])
        remedy = ("negative", "positive")[labels.index(inside)]
        warn(
            f"inside={inside!r} puts {meaning} inside, and does not name the label "
            f"{inside!r}. For that label, pass inside={remedy!r}."
        )
    return position


def _as_labels(y: Any) -> Labels:
    """Return y as a vector of one type, with no missing value."""
    if isinstance(y, (list, tuple)) and len({isinstance(v, str) for v in y}) > 1:
        y = np.array(y, dtype=object)  # NumPy would turn NaN into the label "nan"
    if not sparse.issparse(y):
        y = np.asarray(y)
    if y.dtype.kind == "O":
        values = y.ravel().tolist()
        if not all(hasattr(x, "__len__") or kind_of_cell(x) for x in values):
            raise ValueError("Input y contains NaN or another missing value.")
        kinds = {isinstance(value, str) for value in values}
        if len(kinds) > 1:
            raise ValueError("y mixes strings and other labels; use one type.")
        if kinds == {False} and not any(hasattr(value, "__len__") for value in values):
            y = np.array(values).reshape(y.shape)
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    return y


def take_weights(
    sample_weight: ArrayLike | None,
    class_weight: ClassWeight,
    classes: Labels,
    labels: Indices,
) -> Floats:
    """Return the product of each row's own weight and its class's."""
    weight = _sample_weight(sample_weight, len(labels))
    with np.errstate(over="ignore", invalid="ignore"):
        if class_weight is not None:
            totals: Any = np.bincount(labels, weight, len(classes))
            weight = weight * _class_weight(class_weight, classes, totals)[labels]
        if not np.isfinite(weight.sum()):
            raise ValueError("The weights are too large: their sum overflows.")
    if np.count_nonzero(np.bincount(labels, weight)) < 2:
        raise ValueError(
            "Fewer than 2 classes have a non-zero weight. Check sample_weight and "
            "class_weight."
        )
    return weight


def _sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weight = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weight.shape}; expected ({n_rows},)."
        )
    if not np.isfinite(weight).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weight < 0).any():
        raise ValueError("sample_weight contains negative values.")
    if not weight.any():
        raise ValueError("Every sample_weight is zero; at least 2 classes need weight.")
    return weight


def _class_weight(class_weight: Any, classes: Labels, totals: Floats) -> Floats:
    if class_weight == "balanced":
        even = totals.sum() / np.count_nonzero(totals)
        return np.divide(even, totals, out=np.zeros_like(totals), where=totals > 0)
    names = classes.tolist()
    unknown = [name for name in class_weight if name not in names]
    # A fold may lack a class. Only with a class left unweighted is it likely a typo.
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown}, which are not among {names}.")
    return np.array([class_weight.get(name, 1.0) for name in names], dtype=np.float64)


def take_groups(groups: ArrayLike | None, n_rows: int) -> Indices | None:
    """Return each row's group as a number. Any hashable labels will do."""
    if groups is None:
        return None
    if isinstance(groups, (list, tuple)):  # NumPy would unpack tuples, or make 1 "1"
        labels = np.fromiter(groups, object, len(groups))
    else:
        labels = np.asanyarray(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has shape {labels.shape}; expected ({n_rows},), with one label "
            "for each row of X."
        )
    if labels.dtype.kind in "iu" and not np.ma.is_masked(labels):
        return np.unique(labels.ravel(), return_inverse=True)[1]
    numbers: dict[object, int] = {}
    try:  # `tolist` turns masked cells and NaT into None
        ids = [numbers.setdefault(k, len(numbers)) for k in labels.ravel().tolist()]
    except TypeError as error:
        raise ValueError(f"groups must hold hashable labels: {error}") from error
    for label, number in numbers.items():
        if kind_of_cell(label) is None:
            raise ValueError(
                f"groups has a missing label, at row {ids.index(number)}. Give each "
                "row a group; a row that stands alone can have one of its own."
            )
    return np.array(ids, np.intp)
