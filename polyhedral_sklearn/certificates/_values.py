"""Labels and kernel parameters as JSON, with no bit lost.

What JSON has no form for is an object with one key, which names the type.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._verifier.data import exact

Json: TypeAlias = Any  # what `json` reads and writes

_ARRAY_KINDS = "biuf"  # the size of a cell of these does not depend on the file
_MOST_COLLISIONS = 16  # a dict takes time in the square of its keys with one hash


def encode(value: object) -> Json:
    """Return the JSON form of a value, or raise a ValueError if it has none."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Fraction | Decimal | np.longdouble):
        top, bottom = exact(value).as_integer_ratio()
        return top if bottom == 1 else {"ratio": [top, bottom]}
    if isinstance(value, list):
        return [encode(item) for item in value]
    for name, form in _TYPES.items():
        if isinstance(value, form.kind):
            return {name: form.write(value)}
    raise ValueError(f"a {type(value).__name__} cannot be stored")


def decode(stored: Json) -> Any:
    """Return the value that `encode` was given, or one that is equal to it.

    Each type takes only the content that `encode` writes for it. Its constructor may
    take more, and spend any time on it, as `Fraction` does on ``"1e99999999"``.
    """
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if len(stored) != 1 or not stored.keys() <= _TYPES.keys():
        raise ValueError(f"{stored!r:.40} is not a value of a known type")
    [(name, content)] = stored.items()
    if type(content) is not _TYPES[name].content:
        raise ValueError(f"{name!r} cannot be made of {content!r:.40}")
    return _TYPES[name].read(decode(content))


def _list_of(kinds: set[type], content: Json) -> list[Any]:
    if not isinstance(content, list) or not set(map(type, content)) <= kinds:
        names = " or ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"expected a list of {names}")
    return content


def _read_ratio(content: Json) -> Fraction:
    top, bottom = _list_of({int}, content)
    return Fraction(top, bottom)


def _read_dict(content: Json) -> dict[Any, Any]:
    hashes = Counter(hash(key) for key, _ in _list_of({list}, content))
    if max(hashes.values(), default=0) > _MOST_COLLISIONS:
        raise ValueError("too many keys of a dict have the same hash")
    return dict(content)


def _write_array(array: NDArray[Any]) -> Json:
    if array.dtype.kind not in _ARRAY_KINDS or array.dtype.type is np.longdouble:
        raise ValueError(f"an array of {array.dtype} cannot be stored")
    return [array.dtype.name, list(array.shape), encode(array.ravel().tolist())]


def _read_array(content: Json) -> NDArray[Any]:
    dtype, shape, cells = content
    if not isinstance(dtype, str) or np.dtype(dtype).kind not in _ARRAY_KINDS:
        raise ValueError(f"an array cannot hold {dtype!r:.40}")
    cells = _list_of({bool, int, float}, cells)
    return np.array(cells, dtype).reshape(_list_of({int}, shape))


class _Form(NamedTuple):
    """A Python type, the JSON type that stands for it, and the ways between them."""

    kind: type
    content: type
    write: Any
    read: Callable[[Any], Any]


_TYPES = {
    "float": _Form(float, str, None, float),
    "ratio": _Form(Fraction, list, None, _read_ratio),
    "bytes": _Form(bytes, str, bytes.hex, bytes.fromhex),
    "datetime": _Form(datetime, str, datetime.isoformat, datetime.fromisoformat),
    "date": _Form(date, str, date.isoformat, date.fromisoformat),
    "microseconds": _Form(
        timedelta,
        int,
        lambda span: span // timedelta.resolution,
        lambda number: timedelta.resolution * number,
    ),
    "tuple": _Form(tuple, list, lambda items: encode(list(items)), tuple),
    "dict": _Form(
        Mapping, list, lambda items: encode(list(map(list, items.items()))), _read_dict
    ),
    "array": _Form(np.ndarray, list, _write_array, _read_array),
}
