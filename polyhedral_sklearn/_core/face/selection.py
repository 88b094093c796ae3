"""Which rows to solve for, and which to score, given their slacks.

Both are chosen by rank and not by distance from the margin. In a kernel's space most
rows can lie just beyond the margin, and yet never reach it.
"""

import numpy as np

from ..arrays import Floats, Indices, Mask, draw

FEW_ROWS = 128  # a round with fewer new rows costs mainly its overhead
_FRINGE = 1.1  # rows in a working set for each active one; products cost its square
_POOL = 4  # rows scored in a round for each active one, at about the cost of solving


def near_margin(slack: Floats) -> Mask:
    """Mark the rows with positive slack, and a fringe of those next in rank."""
    return _highest(slack, int(_FRINGE * np.count_nonzero(slack > 0)) + FEW_ROWS // 2)


def pool_of(slack: Floats) -> Mask:
    """Mark the rows that the next few faces are likely to miss."""
    return _highest(slack, _POOL * (int(np.count_nonzero(slack > 0)) + FEW_ROWS))


def next_rows(
    working: Indices, slack: Floats, support: Mask, gradual: bool = True
) -> Indices:
    """Return the next working set, with the `support`; if `gradual`, at most twice it.

    That suits methods whose cost grows faster than their rows.
    """
    outside = np.ones(len(slack), dtype=bool)
    outside[working] = False
    missed = np.flatnonzero(outside & (slack > 0))
    room = max(int(support.sum()), FEW_ROWS)
    if gradual and len(missed) > room:
        # The worst rows are all alike, so a draw tells more about the face.
        return np.append(working[support], missed[draw(slack[missed], room)[0]])
    wanted = near_margin(slack)
    wanted[working[support]] = True
    return np.flatnonzero(wanted)


def _highest(slack: Floats, count: int) -> Mask:
    """Mark the `count` highest slacks and their ties, but none that is unknown."""
    least = np.partition(slack, -count)[-count] if count < len(slack) else -np.inf
    return (slack >= least) & (slack > -np.inf)
