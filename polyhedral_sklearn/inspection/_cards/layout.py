"""Lines and tables of plain text, no wider than a terminal."""

import re
from collections.abc import Iterable, Sequence

WIDTH = 80
# A table's first column keeps this much room, however wide the others are.
_LEAST_ROOM = 30
# A line may break at any space but one inside a quoted name or category.
_WORD = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|\S)+""")


def wrapped(
    pieces: Iterable[str], start: str = "", indent: str = "    ", width: int = WIDTH
) -> list[str]:
    """Fill lines with pieces, such as terms. Only one that fits no line is broken."""
    room = width - len(indent)
    first, *others = (
        part
        for piece in pieces
        for part in (_WORD.findall(piece) if len(piece) > room else [piece])
    )
    lines = [start + first]
    for part in others:
        if len(lines[-1]) + 1 + len(part) > width:
            lines.append(indent + part)
        else:
            lines[-1] += f" {part}"
    return lines


def paragraph(*sentences: str) -> list[str]:
    """Fill lines with prose."""
    return wrapped(_WORD.findall(" ".join(sentences)), indent="")


def table(rows: Sequence[Sequence[str]], left: int = 0) -> list[str]:
    """Return aligned lines: the first `left` columns to the left, the rest right.

    A first cell that is too long wraps, and the other cells follow its last line. A row
    of one cell is a heading.
    """
    full = [row for row in rows if len(row) > 1]
    first, *widths = (max(map(len, cells)) for cells in zip(*full, strict=True))
    room = min(first, max(WIDTH - 2 - sum(width + 2 for width in widths), _LEAST_ROOM))
    lines = []
    for head, *cells in rows:
        parts = [head]
        if cells and len(head) > room:
            margin = " " * (len(head) - len(head.lstrip()))
            parts = wrapped(_WORD.findall(head), margin, margin + "    ", room)
            parts += [""] * (len(parts[-1]) > room)  # a word too long for the column
        parts[-1] = f"{parts[-1]:{'<' if left else '>'}{room}}" + "".join(
            f"  {cell:{'<' if k < left else '>'}{width}}"
            for k, (cell, width) in enumerate(zip(cells, widths, strict=False), 1)
        )
        lines += [f"  {part}".rstrip() for part in parts]
    return lines


def percent(share: float) -> str:
    """Return a chance in percent, with a decimal near either end."""
    if not 0.001 <= share <= 0.999:
        return "<0.1%" if share < 0.5 else ">99.9%"
    # From 9.95% on, the decimal form would read 10.0%.
    return f"{share:.1%}" if min(share, 1 - share) < 0.0995 else f"{share:.0%}"


def rough_percent(share: float) -> str:
    """Return a chance to the nearest 5%, or near either end to the nearest 1%."""
    if not 0.01 <= share <= 0.99:
        return "<1%" if share < 0.5 else ">99%"
    return f"{round(20 * share) / 20 if 0.1 < share < 0.9 else share:.0%}"


def span(low: str, high: str) -> str:
    """Return a range, or its one value."""
    return low if low == high else f"{low} to {high}"
