"""Messages and small tables, for a person to read."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ..corpus.study.terminal import harmless


def say(message: str) -> None:
    """Print a message to standard error."""
    print(harmless(message), file=sys.stderr)


def aligned(rows: Iterable[Sequence[Any]], names: int = 1) -> str:
    """Rows as a table. The first `names` columns stand to the left and the figures to the right; None is a dash."""
    cells = [list(map(_shown, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - _width(cell))
        return cell + gap if column < names else gap + cell

    return "\n".join("  ".join(padded(column, cell) for column, cell in enumerate(row)).rstrip() for row in cells)


def _shown(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if isinstance(value, float) else harmless(" ".join(str(value).split()))


def _width(text: str) -> int:
    """A Chinese character takes two of a terminal's columns."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
