"""Tracing each column that reaches the classifier back to one column of the table."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from ._wrappers import layers

NAN = float("nan")  # the one object that stands for every NaN, so that dicts find it


class Encoding(NamedTuple):
    """The number that each value turns into, and that of all the others."""

    levels: Mapping[Any, float]
    default: float
    known: frozenset[Any]  # the values that the encoder has seen
    strict: bool  # whether it refuses the others


class Column(NamedTuple):
    """``scale * encode(fill(x)) + shift``, for x in the table's column `source`."""

    source: int
    fills: Mapping[Any, Any] = {}
    encoding: Encoding | None = None
    encoder: str | None = None  # the name of the step that took x for a category
    scale: float = 1.0
    shift: float = 0.0
    box: tuple[float, float] | None = None  # centre ± reach, before any scaling
    scalings: int = 0
    travel: float = 0.0  # the sum of the sizes of all shifts, before any scaling

    def usual(self) -> float:
        """Return the column's value for a zero, or for a cell that has no level."""
        return self.shift + (self.scale * self.encoding.default if self.encoding else 0)


def plain(value: Any) -> Any:
    """Return a cell as a Python value, and NaN or pandas' NA as `NAN`."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()  # but not a time, which would become an integer
    equal = value == value  # NA compares as NA, which has no truth value
    return value if equal is True or equal is np.True_ else NAN


def trace(model: Any, columns: list[Column]) -> list[Column]:
    """Return the columns that a fitted transformer makes of `columns`."""
    for step in layers(model):
        # By exact type, since a subclass may transform in any way.
        tracer = _TRACERS.get(
            SelectorMixin if isinstance(step, SelectorMixin) else type(step)
        )
        if tracer is None:
            raise unfoldable(
                type(step).__name__,
                "only scalers, SimpleImputer, OneHotEncoder, OrdinalEncoder and steps "
                "that select or join columns can",
            )
        check_is_fitted(step)
        columns = tracer(step, columns)
    return columns


def unfoldable(name: str, reason: str) -> ValueError:
    """Return the error for a step that the faces cannot absorb."""
    return ValueError(
        f"The step {name} cannot be folded into the faces: {reason}. To work in the "
        "units of its output, pass only the later steps, such as model[-1]."
    )


def _through_identity(step: Any, columns: list[Column]) -> list[Column]:
    if step.func is not None:
        name = getattr(step.func, "__name__", type(step.func).__name__)
        raise unfoldable(f"FunctionTransformer({name})", "its function may be anything")
    return columns


def _through_selector(step: Any, columns: list[Column]) -> list[Column]:
    return [columns[j] for j in step.get_support(indices=True)]


def _through_union(step: Any, columns: list[Column]) -> list[Column]:
    result = []
    for name, branch in step.transformer_list:
        if branch != "drop":
            result += _weighted(trace(branch, columns), step, name)
    return result


def _through_branches(step: Any, columns: list[Column]) -> list[Column]:
    result, rest = [], set(range(len(columns)))
    for name, branch, chosen in step.transformers_:
        positions = sorted(rest) if name == "remainder" else _positions(step, chosen)
        rest.difference_update(positions)
        if positions and branch != "drop":
            outputs = trace(branch, [columns[j] for j in positions])
            result += _weighted(outputs, step, name)
    return result


def _positions(step: Any, chosen: Any) -> list[int]:
    """Return the columns chosen by name, position, mask or slice."""
    index = {name: j for j, name in enumerate(getattr(step, "feature_names_in_", []))}
    if isinstance(chosen, slice):
        stop = index[chosen.stop] + 1 if chosen.stop in index else chosen.stop
        chosen = slice(index.get(chosen.start, chosen.start), stop, chosen.step)
    else:
        chosen = [index.get(key, key) for key in np.atleast_1d(chosen).tolist()]
    return np.arange(step.n_features_in_)[chosen].tolist()


def _weighted(columns: list[Column], step: Any, name: str) -> list[Column]:
    weight = (step.transformer_weights or {}).get(name)
    if weight is None:
        return columns
    weights = np.broadcast_to(weight, len(columns)).tolist()
    return [_scaled(c, w, 0.0) for c, w in zip(columns, weights, strict=True)]


def _scaled(column: Column, factor: float, offset: float) -> Column:
    scale, shift = column.scale * factor, column.shift * factor + offset
    if math.isnan(shift):  # a scaler that saw only missing values gives nothing else
        return Column(column.source, encoding=Encoding({}, NAN, frozenset(), False))
    travel = column.travel + (abs(shift / scale) if scale else 0.0)
    return column._replace(
        scale=scale, shift=shift, scalings=column.scalings + 1, travel=travel
    )


def _through_scaler(step: Any, columns: list[Column]) -> list[Column]:
    if getattr(step, "clip", False):
        raise unfoldable(f"{type(step).__name__}(clip=True)", "clipping is not affine")
    factors, offsets = _affine_map(step)
    located = [_located(column, step, j) for j, column in enumerate(columns)]
    return list(map(_scaled, located, factors.tolist(), offsets.tolist()))


def _affine_map(scaler: Any) -> tuple[Any, Any]:
    if isinstance(scaler, MinMaxScaler):
        return scaler.scale_, scaler.min_
    centre, unit = np.zeros(scaler.n_features_in_), np.ones(scaler.n_features_in_)
    if getattr(scaler, "with_mean", False):
        centre += scaler.mean_
    if getattr(scaler, "with_centering", False):
        centre += scaler.center_
    if scaler.scale_ is not None:
        unit *= scaler.scale_
    return 1 / unit, -centre / unit


def _located(column: Column, scaler: Any, j: int) -> Column:
    """Note a box that the training rows touch, from the first scaler to know one."""
    if column.box or not column.scale:
        return column
    if hasattr(scaler, "max_abs_"):
        reach = float(scaler.max_abs_[j]) / abs(column.scale)
        return column._replace(box=(-column.shift / column.scale, reach))
    for name in ("mean_", "center_", "data_min_"):
        if (point := getattr(scaler, name, None)) is not None:
            centre = (float(point[j]) - column.shift) / column.scale
            return column._replace(box=(centre, 0.0))
    return column


def _through_imputer(step: Any, columns: list[Column]) -> list[Column]:
    fills = step.statistics_
    if getattr(step, "_fit_dtype", None) == np.float32:  # an encoder sees them rounded
        fills = fills.astype(np.float32)
    filled = [
        _filled(column, plain(step.missing_values), fill)
        for column, fill in zip(columns, map(plain, fills), strict=True)
        if fill is not NAN or step.keep_empty_features
    ]
    return filled + (trace(step.indicator_, columns) if step.add_indicator else [])


def _filled(column: Column, marker: Any, fill: Any) -> Column:
    if (column.scale, column.shift) != (1, 0):
        if marker is not NAN or not column.scale:
            raise unfoldable("SimpleImputer", "it looks for a number after scaling")
        fill = (fill - column.shift) / column.scale

    def replaced(values: Mapping[Any, Any]) -> dict[Any, Any]:
        return {key: {marker: fill}.get(old, old) for key, old in values.items()}

    if (old := column.encoding) is None:
        return column._replace(fills={marker: fill} | replaced(column.fills))
    default = {marker: fill}.get(old.default, old.default)
    return column._replace(
        encoding=old._replace(levels=replaced(old.levels), default=default)
    )


def _through_indicator(step: Any, columns: list[Column]) -> list[Column]:
    marker = plain(step.missing_values)
    flag = Encoding({marker: 1.0}, 0.0, frozenset([marker]), strict=False)
    return [_encoded(columns[j], flag, step) for j in step.features_]


def _encoded(column: Column, new: Encoding, step: Any) -> Column:
    """Return `column` followed by an encoding."""
    name = type(step).__name__
    if (column.scale, column.shift) != (1, 0) and new.known != {NAN}:
        raise unfoldable(name, "it compares values that have been scaled")
    if (old := column.encoding) is not None:
        levels = {key: new.levels.get(x, new.default) for key, x in old.levels.items()}
        new = old._replace(
            levels=levels,
            default=new.levels.get(old.default, new.default),
            strict=old.strict or (new.strict and old.default not in new.known),
        )
    encoder = column.encoder if isinstance(step, MissingIndicator) else name
    return Column(column.source, column.fills, new, encoder)


def _categories(encoder: Any, j: int) -> tuple[list[Any], list[Any]]:
    """Return a column's frequent categories, and those that are pooled as rare."""
    pooled = getattr(encoder, "infrequent_categories_", None)
    rare = [] if not pooled or pooled[j] is None else list(map(plain, pooled[j]))
    is_rare = set(rare).__contains__
    return [x for x in map(plain, encoder.categories_[j]) if not is_rare(x)], rare


def _through_one_hot(step: Any, columns: list[Column]) -> list[Column]:
    result, strict = [], step.handle_unknown == "error"
    for j, column in enumerate(columns):
        frequent, rare = _categories(step, j)
        known = frozenset(frequent + rare)
        groups = [([x], Encoding({x: 1.0}, 0.0, known, strict)) for x in frequent]
        if rare and _pools_unknown(step):
            groups.append(
                (rare, Encoding(dict.fromkeys(frequent, 0.0), 1.0, known, strict))
            )
        elif rare:
            groups.append(
                (rare, Encoding(dict.fromkeys(rare, 1.0), 0.0, known, strict))
            )
        if step.drop_idx_ is not None and step.drop_idx_[j] is not None:
            dropped = plain(step.categories_[j][step.drop_idx_[j]])
            groups = [group for group in groups if dropped not in group[0]]
        result += [_encoded(column, encoding, step) for _, encoding in groups]
    return result


def _pools_unknown(step: Any) -> bool:
    """Return whether an unseen category counts as rare. Versions differ on "warn"."""
    if step.handle_unknown == "error":
        return False
    trial = OneHotEncoder(handle_unknown=step.handle_unknown, min_frequency=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        trial.set_output(transform="default").fit([[0]])
        return bool(trial.transform([[1]]).sum())


def _through_ordinal(step: Any, columns: list[Column]) -> list[Column]:
    result, strict = [], step.handle_unknown == "error"
    default = NAN if strict else plain(step.unknown_value)
    for j, column in enumerate(columns):
        frequent, rare = _categories(step, j)
        levels = {x: i for i, x in enumerate(x for x in frequent if x is not NAN)}
        levels |= dict.fromkeys(rare, len(levels))
        if NAN in frequent:
            levels[NAN] = plain(step.encoded_missing_value)
        encoding = Encoding(levels, default, frozenset(levels), strict)
        result.append(_encoded(column, encoding, step))
    return result


_TRACERS: dict[type, Callable[[Any, list[Column]], list[Column]]] = {
    ColumnTransformer: _through_branches,
    FeatureUnion: _through_union,
    FunctionTransformer: _through_identity,
    MaxAbsScaler: _through_scaler,
    MinMaxScaler: _through_scaler,
    MissingIndicator: _through_indicator,
    OneHotEncoder: _through_one_hot,
    OrdinalEncoder: _through_ordinal,
    RobustScaler: _through_scaler,
    SelectorMixin: _through_selector,
    SimpleImputer: _through_imputer,
    StandardScaler: _through_scaler,
}
