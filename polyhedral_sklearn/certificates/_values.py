"""Labels and kernel parameters as JSON, with no bit lost.

What JSON has no form for is an object with one key, which names the type.
"""

from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from typing import Any

import numpy as np

from .._verifier.data import exact

_ARRAY_KINDS = "biuf"  # the size of a cell of these does not depend on the file


def encode(value: Any) -> Any:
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
    for name, (kind, write, _) in _TYPES.items():
        if isinstance(value, kind):
            return {name: write(value)}
    raise ValueError(f"a {type(value).__name__} cannot be stored")


def decode(stored: Any) -> Any:
    """Return the value that `encode` was given, or one that is equal to it."""
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if len(stored) != 1 or not stored.keys() <= _TYPES.keys():
        raise ValueError(f"{stored!r:.40} is not a value of a known type")
    [(name, content)] = stored.items()
    return _TYPES[name][2](decode(content))


def _write_array(array: Any) -> Any:
    if array.dtype.kind not in _ARRAY_KINDS or array.dtype.type is np.longdouble:
        raise ValueError(f"an array of {array.dtype} cannot be stored")
    return [array.dtype.name, list(array.shape), encode(array.ravel().tolist())]


def _read_array(content: Any) -> Any:
    dtype, shape, cells = content
    if np.dtype(dtype).kind not in _ARRAY_KINDS:
        raise ValueError(f"an array cannot hold {dtype!r:.40}")
    return np.array(cells, dtype).reshape(shape)


_TYPES: dict[str, tuple[type, Any, Callable[[Any], Any]]] = {
    "float": (float, None, float),
    "ratio": (Fraction, None, lambda pair: Fraction(pair[0], pair[1])),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "microseconds": (
        timedelta,
        lambda span: span // timedelta.resolution,
        lambda number: timedelta.resolution * number,
    ),
    "tuple": (tuple, lambda items: encode(list(items)), tuple),
    "dict": (Mapping, lambda items: encode([list(p) for p in items.items()]), dict),
    "array": (np.ndarray, _write_array, _read_array),
}
