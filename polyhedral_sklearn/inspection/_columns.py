"""A column on its way through a pipeline, as a function of one column of the table."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats
from .._model.table import NAN, Kind
from .._model.term import Term

FARTHEST = 1e100  # beyond any real cell or score, and far from overflowing
_PROBES = 256  # numbers tried at once, so that eight rounds tell all floats apart

Function = Callable[[Floats], Any]


class Encoding(NamedTuple):
    """The number that each listed value turns into, and that of all the others.

    Each cut is the last number of a bin, and there is a default for each bin.
    """

    levels: Mapping[Any, float]
    defaults: tuple[float, ...]
    known: frozenset[Any] = frozenset()  # the values that the encoder has seen
    strict: bool = False  # whether it refuses the others
    cuts: tuple[float, ...] = ()

    def mapped(self, function: Function) -> "Encoding":
        """Return the encoding followed by a function of its numbers."""
        numbers = np.array([*self.levels.values(), *self.defaults], np.float64)
        new = [x if x == x else NAN for x in np.asarray(function(numbers)).tolist()]
        levels = dict(zip(self.levels, new, strict=False))
        return self._replace(levels=levels, defaults=tuple(new[len(levels) :]))


class Column(NamedTuple):
    """``scale * f(fill(x)) + shift``, where f is the encoding, or else the curve."""

    source: int
    kind: Kind | None = None  # None until a step shows what x holds
    fills: Mapping[Any, Any] = {}
    curve: Term = Term(0)
    encoding: Encoding | None = None
    scale: float = 1.0
    shift: float = 0.0
    step: str | None = None  # the name of the step that made it other than linear
    codes: frozenset[Any] = frozenset()  # the values that stand for a missing one
    none_is_level: bool | None = None  # the first step to meet a None decides
    # A cell at a bin's edge needs the steps' own rounding. So these are their sums
    # since x or its encoding, and what those have made of the filled cells.
    arithmetic: tuple[Function, ...] = ()
    filled: Mapping[Any, Any] = {}
    box: tuple[float, float] | None = None  # centre ± reach, before any scaling
    travel: float = 0.0  # the sum of the sizes of all shifts, before any scaling

    def computed(self, x: Any) -> Floats:
        """Return what the steps make of numbers, to the last bit."""
        x = np.asarray(x, np.float64)
        with np.errstate(all="ignore"):
            for function in self.arithmetic:
                x = function(x)
        return x

    def inverse(self, value: float) -> float:
        """Return the x that gives a value, but for rounding. It must not be encoded."""
        value = (value - self.shift) / self.scale
        return float(np.expm1(value)) if self.curve.shape == "log1p" else value

    def is_raw(self) -> bool:
        """Return whether the column still holds the table's own cells, or fills."""
        straight = self.curve.is_straight and (self.scale, self.shift) == (1, 0)
        return straight and self.encoding is None


def unfoldable(name: str, reason: str) -> ValueError:
    """Return the error for a step that the faces cannot absorb."""
    return ValueError(
        f"The step {name} cannot be folded into the faces: {reason}. To work in the "
        "units of its output, pass only the later steps, such as model[-1]."
    )


def scaled(column: Column, factor: float, offset: float, exact: Function) -> Column:
    """Return ``factor * column + offset``, which the step computes by `exact`."""
    scale, shift = column.scale * factor, column.shift * factor + offset
    if math.isnan(shift):  # a scaler that saw only missing values gives nothing else
        return Column(column.source, encoding=Encoding({}, (NAN,)))
    travel = column.travel + (abs(shift / scale) if scale else 0.0)
    return then(column, exact)._replace(scale=scale, shift=shift, travel=travel)


def then(column: Column, function: Function) -> Column:
    """Note a rising or falling function that a step applies."""
    with np.errstate(all="ignore"):
        values = {
            cell: function(np.array(x, np.float64)).item()
            for cell, x in column.filled.items()
        }
    return column._replace(arithmetic=(*column.arithmetic, function), filled=values)


def filled(column: Column, marker: Any, fill: Any) -> Column:
    """Return the column with every `marker` replaced."""
    if column.encoding is not None:
        table = {marker: fill}
        return mapped(column, lambda x: [table.get(_one_nan(v), v) for v in x])
    if not column.is_raw() and (marker is not NAN or not column.scale):
        raise unfoldable("SimpleImputer", "it looks for a number after scaling")

    def replaced(values: Mapping[Any, Any], new: Any) -> dict[Any, Any]:
        return {marker: new} | {k: {marker: new}.get(x, x) for k, x in values.items()}

    raw = fill if column.is_raw() else column.inverse(fill)
    return column._replace(
        fills=replaced(column.fills, raw),
        filled=replaced(column.filled, fill),
        codes=column.codes | ({marker} - {None, NAN}),
    )


def mapped(column: Column, function: Function, step: str | None = None) -> Column:
    """Return an encoded column followed by any function."""
    assert column.encoding is not None
    encoding = column.encoding.mapped(lambda x: function(column.computed(x)))
    return _restarted(column, encoding, step)


def encoded(column: Column, new: Encoding, step: str, is_linear: bool) -> Column:
    """Return the column followed by an encoding that has no bins.

    It `is_linear` if it is constant on rows with no missing value.
    """
    name, (default,) = None if is_linear else step, new.defaults
    if old := column.encoding:
        result = mapped(
            column, lambda x: [new.levels.get(_one_nan(v), default) for v in x], name
        )
        others = map(_one_nan, column.computed(old.defaults))
        strict = old.strict or (new.strict and not new.known.issuperset(others))
        assert result.encoding is not None
        return result._replace(encoding=result.encoding._replace(strict=strict))
    if not column.is_raw() and not new.known <= {NAN}:
        raise unfoldable(step, "it compares values that have been scaled")
    codes = column.codes | (new.known - {None, NAN} if is_linear else set())
    return _restarted(column, new, name)._replace(codes=codes)


def binned(
    column: Column, cuts: Sequence[float], values: Sequence[float], step: str | None
) -> Column:
    """Return the column followed by a number for each bin. Missing cells stay so."""

    def by_bin(x: Floats) -> Floats:
        return np.where(np.isnan(x), NAN, np.take(values, np.searchsorted(cuts, x)))

    if column.encoding is not None:
        return mapped(column, by_bin, step)
    if not column.arithmetic:
        return _restarted(column, Encoding({}, tuple(values), cuts=tuple(cuts)), step)
    order = 1 if column.scale >= 0 else -1

    def is_past(cut: float, x: Floats) -> Any:
        return (column.computed(x) > cut) == (order > 0)

    ends = [turning_point(partial(is_past, cut))[0] for cut in cuts[::order]]
    levels = Encoding(column.filled, ()).mapped(by_bin).levels
    encoding = Encoding(levels, tuple(values[::order]), cuts=tuple(ends))
    return _restarted(column._replace(fills={}), encoding, step)


def logged(column: Column, step: str) -> Column:
    """Return ``log1p(column)``."""
    if column.encoding is not None:
        return mapped(column, Term(0, shape="log1p").curve, step)
    if not column.is_raw():
        raise unfoldable(step, "it takes the logarithm of values that have been scaled")
    return then(column, np.log1p)._replace(
        curve=Term(0, shape="log1p"), step=step, box=None
    )


def through_term(column: Column, term: Term, met_missing: bool) -> Column:
    """Return the column followed by one of the classifier's own terms.

    If the classifier `met_missing` cells although NaN was filled, they were None.
    """
    cases = {NAN if cell is None else cell: x for cell, x in term.cases.items()}

    def value(cell: Any) -> float:
        return cases[cell] if cell in cases else term.curve(np.array([cell])).item()

    if column.encoding is not None:
        return mapped(column, lambda x: [value(_one_nan(v)) for v in x])
    if not column.is_raw() and cases.keys() != {NAN}:
        raise unfoldable(
            "before the classifier", "the rules look for codes that have been scaled"
        )
    column = column._replace(kind=term.kind)
    if column.none_is_level is None:
        column = column._replace(none_is_level=False)
    if column.is_raw() and not column.fills:
        return column._replace(curve=term)
    if met_missing and NAN in column.fills:
        if term.shape != "constant":
            raise unfoldable("SimpleImputer", "it left None unfilled among numbers")
        with_none = Encoding(term.cases, (term.default,), frozenset([None]))
        return _restarted(column, with_none, None)
    if term.shape == "constant":
        return _restarted(column, Encoding(cases, (term.default,)), None)
    own = {k: value(x) for k, x in column.filled.items()}
    levels = {k: float(x) for k, x in (cases | own).items() if not math.isnan(x)}
    column = column._replace(fills={}, filled={})
    if term.shape == "interval":
        ends = np.array([term.low, term.high])
        cuts = np.nextafter(ends, -np.inf) if term.closed == "left" else ends
        column = binned(column, cuts.tolist(), [0.0, 1.0, 0.0], None)
        assert column.encoding is not None
        return column._replace(encoding=column.encoding._replace(levels=levels))
    return _capped(column, term, levels)


def _capped(column: Column, term: Term, levels: Mapping[Any, float]) -> Column:
    if not column.scale:  # a constant column is in no rule
        return _restarted(column, Encoding({}, (0.0,)), None)
    low, high = sorted(
        column.inverse(end) if math.isfinite(end) else end * column.scale
        for end in (term.low, term.high)
    )
    pairs = tuple(
        (None if cell is NAN else cell, (x - column.shift) / column.scale)
        for cell, x in levels.items()
    )
    return column._replace(
        curve=replace(column.curve, low=low, high=high, levels=pairs)
    )


def _restarted(column: Column, encoding: Encoding, step: str | None) -> Column:
    """Return the column with a new encoding, which takes in all scaling so far."""
    return column._replace(
        encoding=encoding,
        step=step or column.step,
        scale=1.0,
        shift=0.0,
        arithmetic=(),
        filled={},
        box=None,
        travel=0.0,
    )


def _one_nan(value: Any) -> float:
    return float(value) if value == value else NAN


def turning_point(holds: Function) -> tuple[float, float]:
    """Return the neighbouring floats between which a rising test starts to hold."""

    def numbers(ranks: list[int]) -> Floats:  # positive floats sort as their bits do
        signed = np.array(ranks, np.int64)
        return np.copysign(np.abs(signed).view(np.float64), signed)

    high = int(np.float64(FARTHEST).view(np.int64))
    low = -high
    at_start, at_end = holds(numbers([low, high]))
    if at_start or not at_end:
        return (-math.inf, -math.inf) if at_start else (math.inf, math.inf)
    while high - low > 1:
        ranks = [low + (high - low) * i // _PROBES for i in range(_PROBES + 1)]
        first = np.argmax(holds(numbers(ranks)))
        low, high = ranks[first - 1], ranks[first]
    last, following = numbers([low, high]).tolist()
    return last, following
