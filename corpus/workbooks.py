"""Excel workbooks."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape

from .disk import check_archive
from .headers import HEAD, Row, extent, find_header, has_any, name_cells

MAX_ROWS, MAX_CELL = 1_048_576, 32_767
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def read_workbook(path: Path, expect: Sequence[str]) -> Iterator[Row | ValueError]:
    """The rows of each visible sheet that has an expected column; if none has, of the one table that there is."""
    check_archive(path)
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            tables = dict(_tables(book, expect))
            chosen = {title: table for title, table in tables.items() if has_any(table[0], expect)}
            if not chosen and len({tuple(header) for header, _ in tables.values()}) > 1:
                raise ValueError(
                    f"The sheets {', '.join(map(repr, tables))} hold different tables. "
                    "Name a column of the one you mean with --column, or save it alone."
                )
            for header, grid in (chosen or tables).values():
                yield from name_cells(header, grid, parsed=False)
    except (KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"This is not an Excel workbook, or it is damaged ({error}).") from None


def _tables(book: Any, expect: Sequence[str]) -> Iterator[tuple[str, tuple[list[Any], Iterator[list[Any]]]]]:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the table short
        grid = ([_value(cell) for cell in row] for row in sheet.iter_rows())
        if sheet.sheet_state == "visible" and any(map(extent, head := list(islice(grid, HEAD)))):
            header = find_header(head, expect)
            yield sheet.title, (head[header], chain(head[header + 1 :], grid))


def _value(cell: Any) -> Any:
    """A cell's value, as near as can be to what the user sees in it."""
    value = cell.value
    if isinstance(value, str):
        return unescape(value) if "_x" in value else value
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def write_workbook(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Write a table, going on in a new sheet whenever one is full."""
    book = openpyxl.Workbook(write_only=True)
    rows = (row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True))
    first = list(islice(rows, 1))
    while first or not book.worksheets:
        with closing(book.create_sheet(f"Sheet{len(book.worksheets) + 1}")) as sheet:
            sheet.freeze_panes = "A2"
            for row in chain([schema.names], first, islice(rows, MAX_ROWS - 2)):
                sheet.append([_cell(sheet, value) for value in row])
        first = list(islice(rows, 1))
    book.save(file)


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, int) and abs(value) >= 10**15:  # Excel keeps 15 digits, and a post's id has more
        return str(value)
    if not isinstance(value, str):
        return value
    value = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
    if len(value) > MAX_CELL:
        raise ValueError(
            f"A cell has {len(value):,} characters, and Excel's limit is {MAX_CELL:,}. Write .csv instead."
        )
    if not value.startswith(("=", "#")):
        return value
    cell = WriteOnlyCell(sheet, value)
    cell.data_type = "s"  # neither a formula nor an error code
    return cell
