"""A store of arrays within a byte budget. It knows no mathematics."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

from .arrays import Floats


class Cache:
    """Arrays by key. A copy sent to another process starts empty."""

    def __init__(self, capacity: float) -> None:
        self.capacity = capacity
        self._used = 0
        self._arrays: OrderedDict[Hashable, Floats] = OrderedDict()
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.capacity,)

    def get(self, key: Hashable) -> Floats | None:
        """Return the array for `key`, if it is held."""
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
            return self._arrays.get(key)

    def put(self, key: Hashable, array: Floats, evict: bool = True) -> Floats:
        """Hold `array` if there is room, and return it.

        The least recently used arrays make room, unless `evict` is false. That suits
        repeated sweeps, where eviction would discard each array just before its use.
        """
        with self._lock:
            while evict and self._arrays and not self._fits(array):
                self._used -= self._arrays.popitem(last=False)[1].nbytes
            if self._fits(array) and key not in self._arrays:
                self._arrays[key] = array
                self._used += array.nbytes
        return array

    def retain(self, wanted: Callable[[Any], bool]) -> None:
        """Drop every array whose key is not `wanted`."""
        with self._lock:
            for key in [key for key in self._arrays if not wanted(key)]:
                self._used -= self._arrays.pop(key).nbytes

    def _fits(self, array: Floats) -> bool:
        return self._used + array.nbytes <= self.capacity
