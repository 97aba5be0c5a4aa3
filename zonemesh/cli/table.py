"""Plain tables, which stay quick at any length and are the same in a terminal and a pipe."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row. A column that is empty throughout takes no room. No cell can steer the terminal."""
    rows = [row if "".join(row).isprintable() else [repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True) if w).rstrip() for row in rows]
