"""What each kind of transformer makes of the columns that it is given."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.utils.validation import check_is_fitted

from .._model.table import NAN, kind_of_cell, plain
from ._columns import (
    Column,
    Encoding,
    binned,
    encoded,
    filled,
    logged,
    mapped,
    scaled,
    then,
    unfoldable,
)
from ._wrappers import layers


def trace(model: Any, columns: list[Column]) -> list[Column]:
    """Return the columns that a fitted transformer makes of `columns`."""
    for step in layers(model):
        # By exact type, since a subclass may transform in any way.
        tracer = _TRACERS.get(SelectorMixin if _only_selects(step) else type(step))
        if tracer is None:
            raise unfoldable(
                type(step).__name__,
                "only scalers, SimpleImputer, encoders, bins, np.log1p and steps that "
                "select or join columns can",
            )
        check_is_fitted(step)
        columns = tracer(step, columns)
    return columns


def _only_selects(step: Any) -> bool:
    return isinstance(step, SelectorMixin) and all(
        getattr(type(step), name, None) is getattr(SelectorMixin, name, None)
        for name in ("transform", "_transform")
    )


def _through_function(step: Any, columns: list[Column]) -> list[Column]:
    if step.func is None:
        return columns
    name = getattr(step.func, "__name__", type(step.func).__name__)
    name = f"FunctionTransformer({name})"
    if step.func is not np.log1p or step.kw_args:
        raise unfoldable(name, "its function may be anything")
    return [logged(column, name) for column in columns]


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
    pairs = zip(columns, weights, strict=True)
    return [scaled(c, w, 0.0, partial(np.multiply, w)) for c, w in pairs]


def _through_scaler(step: Any, columns: list[Column]) -> list[Column]:
    if getattr(step, "clip", False):
        raise unfoldable(f"{type(step).__name__}(clip=True)", "clipping is not affine")
    return [_scaled(_located(c, step, j), step, j) for j, c in enumerate(columns)]


def _scaled(column: Column, scaler: Any, j: int) -> Column:
    unit = 1.0 if scaler.scale_ is None else float(scaler.scale_[j])
    if isinstance(scaler, MinMaxScaler):
        offset = float(scaler.min_[j])
        return scaled(column, unit, offset, lambda x: x * unit + offset)
    centre = 0.0
    if getattr(scaler, "with_mean", False):
        centre = float(scaler.mean_[j])
    if getattr(scaler, "with_centering", False):
        centre = float(scaler.center_[j])
    return scaled(column, 1 / unit, -centre / unit, lambda x: (x - centre) / unit)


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
    result = [
        filled(_meeting(column, step, [fill]), plain(step.missing_values), _level(fill))
        for column, fill in zip(columns, fills, strict=True)
        if plain(fill) is not NAN or step.keep_empty_features
    ]
    return result + (trace(step.indicator_, columns) if step.add_indicator else [])


def _through_indicator(step: Any, columns: list[Column]) -> list[Column]:
    marker = plain(step.missing_values)
    flag = Encoding({marker: 1.0}, (0.0,), frozenset([marker]))
    chosen = (_meeting(columns[j], step, [step.missing_values]) for j in step.features_)
    return [encoded(column, flag, "MissingIndicator", True) for column in chosen]


def _meeting(column: Column, step: Any, values: Any) -> Column:
    """Note what a step's `values` show of the raw cells, and how it treats None."""
    if not column.is_raw():
        return column
    kind = column.kind or next(filter(None, map(kind_of_cell, values)), None)
    marker = getattr(step, "missing_values", NAN)
    if column.none_is_level is None and plain(marker) is NAN:  # pandas' NA matches None
        column = column._replace(none_is_level=isinstance(marker, float))
    return column._replace(kind=kind)


def _level(value: Any) -> Any:
    """Return a category as terms list it. Of other objects, only intervals are text."""
    is_text = isinstance(value, str) or hasattr(value, "closed_left")
    return value if kind_of_cell(value) == "text" and not is_text else plain(value)


def _encodings(step: Any, column: Column, j: int, new: list[Encoding]) -> list[Column]:
    column = _meeting(column, step, step.categories_[j])
    return [encoded(column, each, type(step).__name__, False) for each in new]


def _categories(encoder: Any, j: int) -> tuple[list[Any], list[Any]]:
    """Return a column's frequent categories, and those that are pooled as rare."""
    pooled = getattr(encoder, "infrequent_categories_", None)
    rare = [] if not pooled or pooled[j] is None else list(map(_level, pooled[j]))
    is_rare = set(rare).__contains__
    return [x for x in map(_level, encoder.categories_[j]) if not is_rare(x)], rare


def _through_one_hot(step: Any, columns: list[Column]) -> list[Column]:
    result, strict = [], step.handle_unknown == "error"
    for j, column in enumerate(columns):
        frequent, rare = _categories(step, j)
        none = Encoding({}, (0.0,), frozenset(frequent + rare), strict)
        groups = [([x], none._replace(levels={x: 1.0})) for x in frequent]
        if rare and _pools_unknown(step):
            levels = dict.fromkeys(frequent, 0.0)
            groups.append((rare, none._replace(levels=levels, defaults=(1.0,))))
        elif rare:
            groups.append((rare, none._replace(levels=dict.fromkeys(rare, 1.0))))
        if step.drop_idx_ is not None and step.drop_idx_[j] is not None:
            dropped = _level(step.categories_[j][step.drop_idx_[j]])
            groups = [group for group in groups if dropped not in group[0]]
        result += _encodings(step, column, j, [encoding for _, encoding in groups])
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
        encoding = Encoding(levels, (default,), frozenset(levels), strict)
        result += _encodings(step, column, j, [encoding])
    return result


def _through_target(step: Any, columns: list[Column]) -> list[Column]:
    result, means = [], np.atleast_1d(step.target_mean_).tolist()
    for j, column in enumerate(columns):
        levels = list(map(_level, step.categories_[j]))
        numbers = step.encodings_[j * len(means) : (j + 1) * len(means)]
        new = [
            Encoding(
                dict(zip(levels, x.tolist(), strict=True)), (mean,), frozenset(levels)
            )
            for x, mean in zip(numbers, means, strict=True)
        ]
        result += _encodings(step, column, j, new)
    return result


def _through_binarizer(step: Any, columns: list[Column]) -> list[Column]:
    return [
        binned(c, [float(step.threshold)], [0.0, 1.0], "Binarizer") for c in columns
    ]


def _through_bins(step: Any, columns: list[Column]) -> list[Column]:
    result = []
    for column, edges in zip(columns, step.bin_edges_, strict=True):
        if step.dtype is np.float32:  # it rounds the cells first
            column = then(column, lambda x: x.astype(np.float32).astype(np.float64))
        cuts = np.nextafter(edges[1:-1].astype(np.float64), -np.inf).tolist()
        places = np.arange(len(cuts) + 1.0)
        ordinal = binned(column, cuts, places.tolist(), "KBinsDiscretizer")
        if step.encode == "ordinal":
            result.append(ordinal)
        else:
            result += [mapped(ordinal, partial(_is_bin, place)) for place in places]
    return result


def _is_bin(place: float, bins: Any) -> Any:
    return np.where(np.isnan(bins), NAN, bins == place)


_TRACERS: dict[type, Callable[[Any, list[Column]], list[Column]]] = {
    Binarizer: _through_binarizer,
    ColumnTransformer: _through_branches,
    FeatureUnion: _through_union,
    FunctionTransformer: _through_function,
    KBinsDiscretizer: _through_bins,
    MaxAbsScaler: _through_scaler,
    MinMaxScaler: _through_scaler,
    MissingIndicator: _through_indicator,
    OneHotEncoder: _through_one_hot,
    OrdinalEncoder: _through_ordinal,
    RobustScaler: _through_scaler,
    SelectorMixin: _through_selector,
    SimpleImputer: _through_imputer,
    StandardScaler: _through_scaler,
    TargetEncoder: _through_target,
}
