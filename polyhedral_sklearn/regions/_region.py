"""A model's inside as a sum over its columns, and the model's own word on it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer

from .._core.arrays import Floats, Indices, Mask
from .._model.table import Table, column_names, plain
from .._model.term_model import RawColumn, TermModel
from ..inspection._constraint import facing
from ..inspection._pipeline import Parts, read_model, take_apart
from ._axis import Axis, axis_of
from ._columns import Columns, as_frame
from ._tables import cells_of, dates_like, is_frame, with_cells

IMPRECISE = (
    "No answer could be confirmed by the model's predict. The region is too thin for "
    "the precision of the columns."
)


@dataclass(frozen=True, eq=False)
class Region:
    """The points where `intercept` and the axes' scores sum to over 0 on every face.

    These depths are in the units of margins: the faces' scores, divided by `unit`.
    """

    estimator: Any
    label: Any  # of the class inside
    columns: Columns
    named: bool  # whether the estimator has to be given a frame
    axes: tuple[Axis, ...]
    intercept: Floats
    unit: Floats
    closed: bool = False  # whether a point on a face is inside

    def depths(self, values: Floats) -> Floats:
        """Return the depths of rows without missing cells, on each face."""
        parts = (axis.scores(values[:, j]) for j, axis in enumerate(self.axes))
        return sum(parts, start=self.intercept)

    def mask(self, attribute: str) -> Mask:
        """Return for which axes an attribute is true."""
        return np.array([bool(getattr(axis, attribute)) for axis in self.axes])

    @property
    def text(self) -> Mask:
        return np.array([axis.kind == "text" for axis in self.axes])

    def read(self, X: Any) -> tuple[Floats, Mask]:
        """Return the values in one of the region's tables, and which are missing."""
        table = Table(X)
        values = [axis.read(table, j) for j, axis in enumerate(self.axes)]
        missing = [
            axis.is_missing(x) for axis, x in zip(self.axes, values, strict=True)
        ]
        return np.transpose(values), np.transpose(missing)

    def cells(self, values: Floats) -> Any:
        """Return rows as an array, of objects if there is text or a date."""
        if all(axis.kind in ("number", "boolean") for axis in self.axes):
            return values
        cells = [list(map(Axis.cell, self.axes, row)) for row in values]
        return np.array(cells, dtype=object).reshape(values.shape)

    def rewritten(
        self, X: Any, rows: Indices, old: Floats, new: Floats, whole: Mask
    ) -> Any:
        """Return a copy of X in which the values of some rows have changed."""
        table, names = Table(X), column_names(X)
        if names is None:
            X = X.astype(object if X.dtype == object else np.float64)
        elif hasattr(type(X), "copy"):
            X = X.copy()
        for j in np.flatnonzero((new != old).any(axis=0)).tolist():
            axis, changed = self.axes[j], new[:, j] != old[:, j]
            places, cells = (
                rows[changed].tolist(),
                list(map(axis.cell, new[changed, j])),
            )
            if axis.kind == "date":
                cells = dates_like(table.raw(j), cells)
            if names is None:
                X[places, j] = [np.nan if cell is None else cell for cell in cells]
            else:
                by_row = dict(zip(places, cells, strict=True))
                X = with_cells(X, names[j], by_row, whole[j] or not axis.is_measured)
        return X

    def as_input(self, X: Any) -> Any:
        """Return a copy of a table, with names if the estimator was fitted with any."""
        if not self.named:
            return np.array(X)
        if not is_frame(X):
            return as_frame(X.copy(), self.columns.names or [])
        return X.copy() if hasattr(type(X), "copy") else X  # a step may work in place

    def accepts(self, X: Any, what: str | None = None) -> Mask:
        """Return which rows are predicted inside; `what` names them in an error."""
        if not X.shape[0]:
            return np.zeros(0, dtype=bool)
        try:
            return self.estimator.predict(self.as_input(X)) == self.label
        except (TypeError, ValueError) as error:
            if what is None:
                raise
            raise ValueError(f"{what} is not usable as rows: {error}") from error


def two_class_parts(estimator: Any) -> Parts:
    """Return the parts of a fitted model, which must have one region."""
    parts = take_apart(estimator)
    if not parts.inner.binary:
        raise ValueError(
            "A region needs a model of two classes, but this one has "
            f"{len(parts.inner.classes)} classes. Fit one class against the rest."
        )
    return parts


def columns_of(parts: Parts, *tables: Any) -> Columns:
    """Return the model's columns, named by the first frame if it has no names."""
    labels = next(filter(None, map(column_names, tables)), None)
    size = parts.model.n_features
    return Columns(
        size, parts.model.names or (labels if len(labels or ()) == size else None)
    )


def region_of(
    estimator: Any,
    columns: Columns,
    tables: Sequence[Any],
    inside_class: Any,
    fixed: Collection[int] = (),
) -> Region:
    """Return a linear model's region. The tables show what its columns hold."""
    model = facing(read_model(estimator), inside_class)
    # Only the sign matters of a face that accepts or rejects everything.
    flat = ~model.coef.any(axis=1)
    unit = np.where(flat, np.abs(model.intercept), model.margin_scores(1.0))
    unit = np.where(unit > 0, unit, 1)
    places = defaultdict(list)
    for k in model.used():
        places[model.terms[k].column].append(k)
    schema = _real_levels(model, take_apart(estimator).steps, tables)
    for j in places:
        kinds = [
            model.terms[k].kind for k in places[j] if not model.terms[k].only_missing
        ]
        schema.setdefault(j, RawColumn(kinds[0])) if kinds else None
    axes = [
        _with_terms(axis, model, places[j], unit)
        for j, axis in enumerate(axes_of(columns, schema, tables))
    ]
    label, named = model.classes[model.inside], model.names is not None
    intercept = model.intercept / unit
    return Region(
        estimator,
        plain_label(label),
        columns,
        named,
        tuple(axes),
        intercept,
        unit,
        model.closed,
    )


def with_precision_of(region: Region, bounds: Any) -> Region:
    """Return the region with float32 axes where `bounds` holds such numbers."""
    axes = list(region.axes)
    for side in bounds if isinstance(bounds, (tuple, list)) else ():
        if getattr(side, "dtype", None) == np.float32:
            axes = [replace(axis, precision=side.dtype) for axis in axes]
    return replace(region, axes=tuple(axes))


def plain_label(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def axes_of(
    columns: Columns, schema: dict[int, RawColumn], tables: Sequence[Any]
) -> list[Axis]:
    """Return the columns as axes without terms."""
    read = [Table(X) for X in tables]
    names = columns.label(np.ones(columns.size))
    return [axis_of(name, j, schema.get(j), read) for j, name in enumerate(names)]


def _with_terms(axis: Axis, model: TermModel, places: list[int], unit: Floats) -> Axis:
    linear = [k for k in places if model.terms[k].shape == "linear"]
    # A coefficient fitted to a margin may be mere noise, and say nothing of the scale.
    if model.radius:
        steps = [model.radius * model.origins[k].unit for k in linear]
    else:
        steps = [1 / np.abs(model.coef[:, k]).max() for k in linear]
    return replace(
        axis,
        terms=tuple(model.terms[k] for k in places),
        coef=model.coef[:, places].T / unit,
        reach=min(steps, default=np.inf),
        centre=max((abs(model.origins[k].centre) for k in places), default=0.0),
    )


def _real_levels(
    model: TermModel, steps: list[Any], tables: Sequence[Any]
) -> dict[int, RawColumn]:
    """Return the schema, without the categories that only an imputer has made up."""
    nested = [x for step in steps for x in (step, *step.get_params().values())]
    made_up = {
        plain("missing_value" if step.fill_value is None else step.fill_value)
        for step in nested
        if isinstance(step, SimpleImputer) and step.strategy == "constant"
    }
    schema = dict(model.schema)
    for j, fill in {(t.column, fill) for t in model.terms for _, fill in t.fills}:
        if fill in made_up and j in schema and len(schema[j].levels) > 1:
            cells = (map(plain, cells_of(Table(X).raw(j))) for X in tables)
            if not any(fill in column for column in cells):
                levels = tuple(x for x in schema[j].levels if x != fill)
                schema[j] = schema[j]._replace(levels=levels)
    return schema
