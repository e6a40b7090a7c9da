"""Finding the header in a grid of cells that may start with a title, and naming the cells below it."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

HEAD = 60  # rows that are looked at to find the header
Row = dict[str, Any]


def plain(name: object) -> str:
    """A name as it is compared: whatever its case, stray spaces or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).replace("\u200b", "").casefold().split())


def find_column(names: Iterable[str], *wanted: str) -> str | None:
    """The column that has the first of the wanted names that any has."""
    names = list(names)
    for name in wanted:
        if name in names:
            return name
        if len(matches := [column for column in names if plain(column) == plain(name)]) > 1:
            raise ValueError(f"{name!r} could mean any of the columns {', '.join(map(repr, matches))}.")
        if matches:
            return matches[0]
    return None


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def extent(cells: Sequence[Any]) -> int:
    """How many cells there are up to the last that is not blank."""
    count = len(cells)
    while count and is_blank(cells[count - 1]):
        count -= 1
    return count


def has_any(cells: Sequence[Any], names: Sequence[str]) -> bool:
    return not set(map(plain, cells)).isdisjoint(map(plain, names))


def find_header(head: Sequence[Sequence[Any]], expect: Sequence[str]) -> int:
    """The index of the header among a table's first rows, of which one at least is not blank.

    It is the first row as wide as the table, since titles are narrower. A row with an expected name wins over that
    one if it stands above it, or after a blank row, or in a table of one column.
    """
    extents = [extent(cells) for cells in head]
    widths = Counter(filter(None, extents))
    width = max(widths, key=lambda width: (widths[width], width))
    first = next(index for index, count in enumerate(extents) if count >= width)
    below = next((index for index in range(first + 1, len(head)) if extents[index]), first)
    if extents[first] == 1 and below > first + 1 and extents[below] > 1 and any(extents[below + 1 : below + 2]):
        first = below  # a title, over a table whose other columns are mostly empty
    for index in (first, *range(len(head))):
        possible = index <= first or width == 1 or not extents[index - 1]
        if possible and has_any(head[index], expect):
            return index
    return first


def name_cells(header: Sequence[Any], grid: Iterable[Sequence[Any]], parsed: bool) -> Iterator[Row | ValueError]:
    """The rows below a header as dicts. Blank rows, repeats of the header and blank unnamed cells are passed over.

    If the cells were `parsed` out of lines, a row that is wider than the header was parsed wrongly.
    """
    names: dict[int, str] = {}
    for index, cell in enumerate(header):
        if not is_blank(cell):
            name = str(cell).strip()
            names[index] = f"{name}_{index + 1}" if name in names.values() else name
    empty = "" if parsed else None
    for cells in grid:
        if (count := extent(cells)) > len(header) and parsed:
            yield ValueError(
                f"The row has {count} cells but the header has {len(header)}; the last is {cells[count - 1]!r:.60}. "
                "Name every column, and put quotes around text that holds the separator."
            )
        elif count and (cells != header or len(names) == 1):
            row = {name: cells[index] if index < len(cells) else empty for index, name in names.items()}
            unnamed = (index for index in range(count) if index not in names and not is_blank(cells[index]))
            yield row | {f"column_{index + 1}": cells[index] for index in unnamed}
