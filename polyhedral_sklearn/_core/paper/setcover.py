"""Set cover on bitmasks: which few faces reject every outside row between them."""

from collections.abc import Iterator, Sequence
from functools import reduce
from heapq import heappop, heappush
from itertools import count
from operator import or_
from typing import Literal

import numpy as np

from ..arrays import PIECE, Floats, Mask, chunks

NoCover = Literal["none", "unknown"]


def pack(flags: Mask) -> int:
    """Return the integer whose bit i is ``flags[i]``."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def unpack(sets: Sequence[int], size: int) -> Mask:
    """Return the first `size` bits of each set, one set a row."""
    width = -(-size // 8)
    data = b"".join(bits.to_bytes(width, "little") for bits in sets)
    table = np.frombuffer(data, np.uint8).reshape(len(sets), width)
    return np.unpackbits(table, axis=1, count=size, bitorder="little").view(bool)


def members(bits: int) -> Iterator[int]:
    """Yield the positions of the set bits, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def greedy_cover(sets: Sequence[int], weight: Floats, most: float) -> list[int]:
    """Return the positions of at most `most` sets that cover much of the weight."""
    chosen: list[int] = []
    left = weight.copy()
    queue = sorted(zip((-_weighed(sets, weight)).tolist(), count()))
    while queue and len(chosen) < most and left.any():
        # Gains only fall, so one that is still the largest when renewed is the best.
        _, best = heappop(queue)
        flags = unpack([sets[best]], len(weight))[0]
        renewed = -float(flags @ left), best
        if renewed[0] and queue and queue[0] < renewed:
            heappush(queue, renewed)
        elif renewed[0]:
            chosen.append(best)
            left[flags] = 0
    return without_redundant(sets, chosen)


def without_redundant(sets: Sequence[int], chosen: list[int]) -> list[int]:
    """Drop each chosen set that the others cover, trying the latest first."""
    earlier = [0]
    for position in chosen:
        earlier.append(earlier[-1] | sets[position])
    kept, later = [], 0
    for position, before in zip(chosen[::-1], earlier[-2::-1], strict=True):
        if sets[position] & ~(before | later):
            kept.append(position)
            later |= sets[position]
    return kept[::-1]


def find_cover(
    sets: Sequence[int], size: int, most: float, effort: float
) -> list[int] | NoCover:
    """Return the positions of at most `most` sets whose union is all `size` elements.

    "none" is certain. "unknown" means that `effort` partial covers were tried in vain.
    """
    if reduce(or_, sets, 0).bit_count() < size:
        return "none"
    chosen = greedy_cover(sets, np.ones(size), size)
    if len(chosen) <= most:
        return chosen
    kept = _maximal(sets, size)
    found = _branch([sets[position] for position in kept], size, int(most), effort)
    if isinstance(found, str):
        return found
    return without_redundant(sets, [kept[position] for position in found])


def _weighed(sets: Sequence[int], weight: Floats) -> Floats:
    """Return the total weight of each set's elements."""
    totals = np.zeros(len(sets))
    for span in chunks(len(sets), PIECE // len(weight)):
        totals[span] = unpack(sets[span], len(weight)) @ weight
    return totals


def _transposed(sets: Sequence[int], size: int) -> list[int]:
    """Return, for each element, the bitmask of the sets that hold it."""
    step = 8 * max(PIECE // size, 1)
    parts = [
        np.packbits(unpack(sets[span], size), axis=0, bitorder="little")
        for span in chunks(len(sets), step)
    ]
    return [int.from_bytes(bits.tobytes(), "little") for bits in np.vstack(parts).T]


def _holding_all(holders: Sequence[int], elements: int, candidates: int) -> int:
    """Return those of the candidate sets that hold all of `elements`."""
    while elements and candidates:
        lowest = elements & -elements
        candidates &= holders[lowest.bit_length() - 1]
        elements ^= lowest
    return candidates


def _maximal(sets: Sequence[int], size: int) -> list[int]:
    """Return the positions of the sets that no other contains, largest first."""
    order = sorted(range(len(sets)), key=lambda position: -sets[position].bit_count())
    holders = _transposed([sets[position] for position in order], size)
    kept = 0
    for place, position in enumerate(order):
        if not _holding_all(holders, sets[position], kept):
            kept |= 1 << place
    return [order[place] for place in members(kept)]


def _branch(
    sets: Sequence[int], size: int, most: int, effort: float
) -> list[int] | NoCover:
    """Branch on which set covers the rarest element left; `sets` is largest first."""
    holders = sorted(_transposed(sets, size), key=int.bit_count)
    sets = _transposed(holders, len(sets))
    # An entry: the sets chosen, the elements left, and the sets not yet ruled out.
    stack: list[tuple[tuple[int, ...], int, int]] = [
        ((), (1 << size) - 1, (1 << len(sets)) - 1)
    ]
    while stack:
        if (effort := effort - 1) < 0:
            return "unknown"
        chosen, left, allowed = stack.pop()
        if last := _holding_all(holders, left, allowed):
            return [*chosen, next(members(last))]
        room, options = most - len(chosen), holders[next(members(left))] & allowed
        if room < 2 or not options:
            continue
        # Go on only if that many of the largest set allowed could cover what is left.
        if room * sets[next(members(allowed))].bit_count() >= left.bit_count():
            option = next(members(options))
            allowed ^= 1 << option
            stack.append((chosen, left, allowed))
            stack.append(((*chosen, option), left & ~sets[option], allowed))
    return "none"
