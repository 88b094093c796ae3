"""A model's inside as inequalities, and the model's own word on what is inside."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import EPS, Floats
from .._model.term_model import TermModel
from ..inspection._pipeline import Parts, read_model, take_apart
from ._columns import Columns, as_frame

# Rounding may take a point on a face outside, and so may a solver's tolerance. These
# depths are asked for in turn, until the model accepts the answer.
_CLEARANCES = (1e-9, 1e-7, 1e-5, 1e-4, 1e-2)
# On integer programs HiGHS has a tolerance of 1e-6, and fails if a face passes a whole
# point by about that much. So they start at this depth.
INTEGER_CLEARANCE = 1e-5
IMPRECISE = (
    "No answer could be confirmed by the model's predict. The region is too thin for "
    "the precision of the columns."
)


class Region(NamedTuple):
    """The points with ``coef @ x + intercept > 0``, a depth in the units of margins."""

    model: Any
    inside_class: Any
    columns: Columns
    named: bool  # whether the model has to be given a frame
    coef: Floats
    intercept: Floats
    closed: bool  # whether a point on a face is inside
    reach: Floats  # a step in each column that matters, or infinity if none is known

    def clearances(self, loose: Any, least: float = 0.0) -> Iterator[Floats]:
        """Yield growing depths to ask for on each face.

        `loose` marks the columns that a solver may set to any real number. A face that
        uses none of them is not blurred by its tolerance, so at first the answer may
        rest on such a face, if that counts as inside.
        """
        exact = self.closed & ~self.coef[:, loose].any(axis=1)
        for depth in _CLEARANCES:
            if depth >= least:
                yield np.where(exact & (depth <= INTEGER_CLEARANCE), 0, depth)

    def accepts(self, rows: Floats) -> Any:
        """Return which rows the model predicts inside."""
        if not len(rows):
            return np.zeros(0, dtype=bool)
        rows = rows.copy()  # a step may work in place
        X = as_frame(rows, self.columns.names or []) if self.named else rows
        return self.model.predict(X) == self.inside_class

    def confirms(self, rows: Floats, clearance: Floats) -> Any:
        """Return which rows are accepted, however the terms of a score are summed."""
        depth = rows @ self.coef.T + self.intercept
        rounding = 2 * EPS * (np.abs(rows) @ np.abs(self.coef).T)
        return self.accepts(rows) & ((depth > rounding) | (clearance == 0)).all(axis=1)


def two_class_parts(model: Any) -> Parts:
    """Return the parts of a fitted model, which must have one region."""
    parts = take_apart(model)
    classes = parts.inner.classes
    if len(classes) != 2:
        raise ValueError(
            f"A region needs a model of two classes, but this one has {len(classes)} "
            "classes. Fit one class against the rest."
        )
    return parts


def region_of(model: Any, labels: list[Any] | None = None) -> Region:
    """Return a linear model's region; `labels` name its columns if the model can't."""
    two_class_parts(model)
    fitted = read_model(model)
    coef, intercept = fitted.affine()
    # Only the sign matters of a face that accepts or rejects everything.
    flat = ~coef.any(axis=1)
    unit = np.where(flat, 1, fitted.margin_scores(1.0))
    intercept = np.where(flat, np.where(intercept > 0, 1, -1), intercept / unit)
    kept = ~flat | (intercept < 0)
    names = fitted.names
    return Region(
        model,
        fitted.classes[fitted.inside],
        Columns(coef.shape[1], names or labels),
        names is not None,
        (coef / unit[:, None])[kept],
        intercept[kept],
        fitted.closed,
        _reach(fitted, coef),
    )


def _reach(model: TermModel, coef: Floats) -> Floats:
    """Return the data's radius in each column, or the step that adds 1 to a score."""
    # A coefficient fitted to a margin may be mere noise, and say nothing of the scale.
    if model.radius is not None:
        return _ratio(model.radius, 1 / model.units())
    return _ratio(1, np.abs(coef).max(axis=0))


def _ratio(above: float, below: Floats) -> Floats:
    return np.divide(
        above, below, out=np.full_like(below, np.inf), where=above * below > 0
    )
