"""The user's own terms and cuts, checked against the columns of the training table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np

from .._core.arrays import Floats, Label
from .._model.term import Pairs, Term
from .._table import Cell, RawColumn, read_cells
from .._validation.parameters import is_integer
from ._catalogue import Included
from ._points import ScoreScale
from ._task import Limits

Entry: TypeAlias = str | int | Mapping[str, Any]  # a column, or a term as in `terms_`

# The keys that make a term more than its column as it is.
_SHAPING = {"low", "high", "levels", "fills"}
_KEYS = {"name", "column", "kind", "shape", "closed", "faces", "classes", *_SHAPING}


def only_columns(include: Sequence[Entry]) -> bool:
    """Return whether nothing is included but columns as they are."""
    terms = (entry for entry in include if isinstance(entry, Mapping))
    return not any(term.keys() & _SHAPING for term in terms)


def take_scale(given: object, mode: str, n_classes: int) -> ScoreScale | None:
    """Return `score_scale`, checked."""
    if given is None:
        return None
    if not (
        isinstance(given, Mapping)
        and given.keys() == set(ScoreScale._fields)
        and all(isinstance(x, Real) and isfinite(x) for x in given.values())
        and min(given["odds"], given["pdo"]) > 0
    ):
        raise ValueError(
            "The 'score_scale' parameter must be a dict of the numbers 'points', "
            f"'odds' and 'pdo', of which the last two are positive. Got {given!r}."
        )
    if mode != "steps" or n_classes > 2:
        raise ValueError(
            f"score_scale needs terms='steps' and two classes, but terms={mode!r} and "
            f"y has {n_classes}."
        )
    return ScoreScale(**{key: float(value) for key, value in given.items()})


def take_cuts(
    given: Mapping[str | int, Any] | None,
    columns: list[RawColumn],
    names: list[str] | None,
) -> dict[int, Floats]:
    """Return `cuts` as rising numbers, by the position of their column."""
    cuts = {}
    for key, values in (given or {}).items():
        try:
            j = _position(key, names, len(columns))
            if columns[j].is_categorical:
                raise ValueError("the column holds categories, which have no cuts.")
            cuts[j] = np.unique([_cut(cell, columns[j], key) for cell in values])
        except (TypeError, ValueError) as error:
            raise ValueError(f"cuts has {key!r}: {values!r}, but {error}") from None
    return cuts


def take_include(
    given: Sequence[Entry],
    columns: list[RawColumn],
    names: list[str] | None,
    classes: list[Label],
    limits: Limits,
) -> tuple[Included, ...]:
    """Return what `include` asks of each polyhedron, or name the entry at fault."""
    included: list[Included] = []
    for entry in given:
        try:
            included += _read_entry(entry, columns, names, classes, limits)
        except (TypeError, ValueError) as error:
            raise ValueError(f"include has {entry!r}, but {error}") from None
    if len(classes) == 2:  # there is one polyhedron
        owner = next((x.owner for x in included if x.owner is not None), None)
        included = [
            x if x.owner is not None else x._replace(owner=owner) for x in included
        ]
    included = _renumbered(_without_repeats(included))
    counts = Counter[int]()
    for each in included:
        counts.update(range(len(classes)) if each.owner is None else [each.owner])
        if max(counts.values()) > limits.max_terms:
            raise ValueError(
                f"include has more than max_terms={limits.max_terms} terms, from "
                f"{each.entry} on. A term counts once for each of its faces."
            )
        if (each.face or 0) >= limits.max_faces:
            raise ValueError(
                f"include has {each.entry}, which makes more than t={limits.max_faces} "
                "faces."
            )
    return tuple(included)


def included_inside(
    included: Sequence[Included], inside: int | None, n_classes: int
) -> int | None:
    """Return which of two classes is inside, if `inside` or an included face says."""
    for each in included if n_classes == 2 else ():
        if inside is not None and each.owner not in (None, inside):
            raise ValueError(
                f"include has {each.entry}, whose faces are of the class outside."
            )
        inside = each.owner if inside is None else inside
    return inside


def _read_entry(
    entry: Entry,
    columns: list[RawColumn],
    names: list[str] | None,
    classes: list[Label],
    limits: Limits,
) -> Iterator[Included]:
    """Yield a column, or a term once for each of its faces."""
    if not isinstance(entry, Mapping):
        yield Included(repr(entry), _position(entry, names, len(columns)))
        return
    if unknown := entry.keys() - _KEYS:
        raise ValueError(f"a term has no key {unknown.pop()!r}.")
    if not (places := _places(entry, classes)):  # a column that its card did not use
        return
    by_name = "name" in entry and (names is not None or "column" not in entry)
    j = _position(
        entry["name"] if by_name else entry.get("column"), names, len(columns)
    )
    term = _term(entry, j, columns[j])
    if limits.mode == "steps" and not term.is_condition:
        raise ValueError("terms='steps' gives points only to conditions.")
    ends = {end for end in (term.low, term.high) if isfinite(end)}
    if not ends <= set(limits.cuts.get(j, ends)):
        raise ValueError("its cut is not among the column's cuts.")
    sign = limits.signs[j] and limits.signs[j] * _direction(term, columns[j])
    for face, owner in places:
        yield Included(repr(entry), j, term, sign, face, owner)


def _position(key: object, names: list[str] | None, n_columns: int) -> int:
    if isinstance(key, str) and names and key in names:
        return names.index(key)
    if isinstance(key, Integral) and is_integer(key, 0) and int(key) < n_columns:
        return int(key)
    hint = " Its columns have no names." if isinstance(key, str) and not names else ""
    raise ValueError(f"X has no column {key!r}.{hint}")


def _places(
    entry: Mapping[str, Any], classes: list[Label]
) -> list[tuple[int | None, int | None]]:
    """Return each face that a term must be in, and with many classes whose it is."""
    if "faces" not in entry:
        return [(None, None)]
    faces = entry["faces"]
    if np.ndim(faces) != 1 or not all(is_integer(face, 0) for face in faces):
        raise ValueError("its faces must be a list of integers >= 0.")
    owners = list(entry.get("classes", ()))
    if len(classes) == 2:  # all faces are of one class, which need not be named
        if not owners:
            return [(int(face), None) for face in faces]
        owners = owners[:1] * len(faces)
    if len(owners) != len(faces) or not set(owners) <= set(classes):
        raise ValueError(f"its 'classes' must have one of {classes} for each face.")
    return [(int(f), classes.index(c)) for f, c in zip(faces, owners, strict=True)]


def _term(entry: Mapping[str, Any], j: int, raw: RawColumn) -> Term:
    """Return an entry as a term of a column, in the column's own spelling."""
    name, shape = entry.get("name", j), entry.get("shape", "linear")
    shapes = ("constant",) if raw.is_categorical else ("linear", "interval", "constant")
    if raw.kind == "boolean" and shape == "linear" and not entry.keys() & _SHAPING:
        return Term.among(j, "boolean", [True])  # as a card of plain numbers has it
    if shape not in shapes or entry.get("kind", raw.kind) != raw.kind:
        raise ValueError(
            f"this column's terms have the kind {raw.kind!r} and a shape in {shapes}."
        )
    levels = _pairs(entry, "levels", raw, name, float)
    fills = _pairs(entry, "fills", raw, name, lambda fill: _cell(fill, raw, name))
    term = Term(
        j, raw.kind, shape, *_ends(entry, raw, name), levels=levels, fills=fills
    )
    has_end = isfinite(term.low) or isfinite(term.high)
    if shape != "linear" and has_end != (shape == "interval"):
        raise ValueError("an 'interval' needs low or high, and a 'constant' neither.")
    if shape == "constant" and not (term.is_condition and any(dict(levels).values())):
        raise ValueError("its levels must pair some cells with 1, as in [['a', 1]].")
    # A term from an earlier card, which has faces, may list what these rows lack.
    unknown = dict(levels).keys() - {None, *raw.levels, *raw.order, *raw.codes}
    if unknown and "faces" not in entry:
        raise ValueError(f"{unknown.pop()!r} is no code, nor a level of enough rows.")
    return term


def _ends(
    entry: Mapping[str, Any], raw: RawColumn, name: object
) -> tuple[float, float, Literal["right", "left"]]:
    """Return a term's `low`, `high` and `closed`."""
    low, high = (
        _cut(entry[key], raw, name) if entry.get(key, far) not in (far, None) else far
        for key, far in (("low", -inf), ("high", inf))
    )
    closed = entry.get("closed", "right")
    if low >= high or closed not in ("right", "left"):
        raise ValueError("it needs low < high, and closed 'right' or 'left'.")
    return low, high, closed


def _pairs(
    entry: Mapping[str, Any],
    key: str,
    raw: RawColumn,
    name: object,
    read_second: Callable[[Any], Cell],
) -> Pairs:
    """Return a term's `levels` or `fills`, each of which begins with a cell."""
    pairs = entry.get(key, ())
    if not all(isinstance(pair, (list, tuple)) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"its {key} must be pairs, as in [['a', 1]].")
    return tuple((_cell(cell, raw, name), read_second(x)) for cell, x in pairs)


def _cell(value: object, raw: RawColumn, name: object) -> Cell:
    """Return a value as a cell of the column is read: a date becomes days, say."""
    if value is None or (raw.kind == "number" and isinstance(value, Real)):
        return value.item() if isinstance(value, np.generic) else value
    return raw.conform(read_cells(np.array([value], object), name), name).cell(0)


def _cut(value: object, raw: RawColumn, name: object) -> float:
    cell = _cell(value, raw, name)
    if cell is None or not isfinite(cell):
        raise ValueError(f"{value!r} is not a finite {raw.kind}.")
    return float(cell)


def _direction(term: Term, raw: RawColumn) -> int:
    """Return 1 if a term rises with its column, -1 if it falls, and 0 if neither."""
    if raw.is_categorical:
        cells = raw.order or sorted({*raw.levels, *term.cases} - {None})
        steps = np.diff([term.at(cell) for cell in cells if cell not in raw.codes])
    elif term.shape == "interval":
        steps = np.array([isfinite(term.low), -isfinite(term.high)])
    else:  # a constant lists only gaps, which have no place in the order
        return int(term.shape == "linear")
    rises, falls = (steps > 0).any(), (steps < 0).any()
    if rises and falls:
        raise ValueError("it both rises and falls, which monotonic_cst forbids.")
    return int(rises) - int(falls)


def _without_repeats(included: list[Included]) -> list[Included]:
    """Drop each entry that an earlier one repeats, or that a more exact one meets."""
    distinct = {each._replace(entry=""): each for each in reversed(included)}

    def is_met(each: Included) -> bool:
        rivals = (
            x
            for x in distinct.values()
            if x is not each and x.owner in (None, each.owner)
        )
        if each.term is None:
            return any(x.column == each.column and x.term for x in rivals)
        return each.face is None and any(x.term == each.term for x in rivals)

    return [each for each in reversed(distinct.values()) if not is_met(each)]


def _renumbered(included: list[Included]) -> list[Included]:
    """Number the faces of each polyhedron from 0, with none left out."""

    faces = {(x.owner, x.face) for x in included if x.face is not None}

    def rank(owner: int | None, face: int) -> int:
        return sum(other == owner and earlier < face for other, earlier in faces)

    return [
        x if x.face is None else x._replace(face=rank(x.owner, x.face))
        for x in included
    ]
