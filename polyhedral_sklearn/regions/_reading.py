"""From a fitted estimator, and the tables that come with it, to its region."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from math import isfinite
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer

from .._core.arrays import Floats
from .._model.table import Table, column_names, plain
from .._model.term_model import RawColumn, TermModel
from ..inspection._columns import Column
from ..inspection._constraint import facing
from ..inspection._pipeline import Parts, take_apart
from ..inspection._steps import _positions, trace
from ..inspection._wrappers import fold_wrappers, layers
from ._axis import Axis, axis_of
from ._columns import Columns
from ._region import Region
from ._tables import cells_of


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
    size, labels = parts.model.n_features, map(column_names, tables)
    fitting = (names for names in labels if names and len(names) == size)
    return Columns(size, parts.model.names or next(fitting, None))


def region_of(
    estimator: Any,
    columns: Columns,
    tables: Sequence[Any],
    inside_class: Any,
    fixed: Collection[int] = (),
) -> Region:
    """Return a linear model's region. The tables show what its columns hold.

    The scores leave out any step that can't be read and takes only `fixed` columns.
    """
    parts = take_apart(estimator)
    readable = replace(parts, steps=_readable_steps(parts, fixed)) if fixed else parts
    model = facing(fold_wrappers(parts.wrappers, readable.over_terms()), inside_class)
    # Only the sign matters of a face that accepts or rejects everything.
    flat = ~model.coef.any(axis=1)
    unit = np.where(flat, np.abs(model.intercept), model.margin_scores(1.0))
    unit = np.where(unit > 0, unit, 1)
    places, schema = defaultdict(list), _real_levels(model, parts.steps, tables)
    for k in model.used():
        term = model.terms[k]
        places[term.column].append(k)
        if not term.only_missing:
            schema.setdefault(term.column, RawColumn(term.kind))
    axes = axes_of(columns, schema, tables)
    return Region(
        estimator,
        label=model.classes.tolist()[model.inside],
        columns=columns,
        named=model.names is not None,
        axes=tuple(_with_terms(x, model, places[j], unit) for j, x in enumerate(axes)),
        intercept=model.intercept / unit,
        unit=unit,
        closed=model.closed,
    )


def _readable_steps(parts: Parts, fixed: Collection[int]) -> list[Any]:
    steps, inputs = [], [Column(j) for j in range(parts.model.n_features)]
    for step in parts.steps:
        if isinstance(step, ColumnTransformer):
            step = _without_unreadable_branches(step, inputs, set(fixed))
        steps.append(step)
        inputs = trace(step, inputs)
    return steps


def _without_unreadable_branches(
    step: Any, inputs: list[Column], fixed: set[int]
) -> Any:
    """Return a copy in which such a branch gives zeros, if its columns are fixed."""
    result, weights = copy(step), dict(step.transformer_weights or {})
    result.transformers_, result.transformer_weights = [], weights
    for name, branch, chosen in step.transformers_:
        positions, outputs = _positions(step, chosen), step.output_indices_[name]
        given = [inputs[j] for j in positions]
        size = outputs.stop - outputs.start
        if size and {column.source for column in given} <= fixed:
            try:
                trace(branch, given)
            except ValueError:
                branch, zeros = "drop", f"{name}__zeros"
                result.transformers_.append(
                    (zeros, "passthrough", positions[:1] * size)
                )
                weights[zeros] = 0.0
        result.transformers_.append((name, branch, chosen))
    return result


def with_precision_of(region: Region, bounds: Any) -> Region:
    """Return the region with float32 axes where `bounds` holds such numbers."""
    axes = list(region.axes)
    for side in bounds if isinstance(bounds, (tuple, list)) else ():
        if getattr(side, "dtype", None) == np.float32:
            axes = [replace(axis, precision=side.dtype) for axis in axes]
    return replace(region, axes=tuple(axes))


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
    terms = tuple(model.terms[k] for k in places)
    knots = [end for term in terms for end in (term.low, term.high) if isfinite(end)]
    if not steps and any(knots):
        steps = [np.ptp(knots) or abs(knots[0])]
    return replace(
        axis,
        terms=terms,
        coef=model.coef[:, places].T / unit,
        reach=min(steps, default=np.inf),
        centre=max((abs(model.origins[k].centre) for k in places), default=0.0),
    )


def _real_levels(
    model: TermModel, steps: list[Any], tables: Sequence[Any]
) -> dict[int, RawColumn]:
    """Return the schema with the categories as a table holds them.

    It leaves out those that only an imputer has made up.
    """
    made_up, objects = set[Any](), dict[str, Any]()
    for step in _leaves(steps):
        if isinstance(step, SimpleImputer) and step.strategy == "constant":
            made_up |= set(map(plain, step.statistics_))
        for levels in getattr(step, "categories_", ()):  # such as intervals
            objects |= {str(x): x for x in levels if hasattr(x, "closed_left")}
    fills = {(term.column, fill) for term in model.terms for _, fill in term.fills}
    schema = {}
    for j, raw in model.schema.items():
        unreal = {fill for fill in made_up if (j, fill) in fills}
        for X in tables if unreal else ():
            unreal -= set(map(plain, cells_of(Table(X).raw(j))))
        levels = [objects.get(x, x) for x in raw.levels if x not in unreal]
        schema[j] = raw._replace(levels=tuple(levels) or raw.levels)
    return schema


def _leaves(steps: Iterable[Any]) -> Iterator[Any]:
    """Yield the fitted transformers, and those in their branches."""
    for step in chain.from_iterable(map(layers, steps)):
        yield step
        branches = getattr(step, "transformers_", getattr(step, "transformer_list", ()))
        yield from _leaves(branch[1] for branch in branches)
