"""Excel workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from .delimited import write_lines
from .disk import MAX_UNPACKED, check_archive, mended
from .headers import HEAD, Row, extent, find_header, has_any, name_cells

MAX_ROWS, MAX_CELL = 1_048_576, 32_767
_MAX_LABEL = 60  # characters; a longer merged cell is a text, which must be counted once
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_AWKWARD = re.compile("[<>&\x00-\x08\x0b-\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_")
_SHEET_START = (
    b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
    b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetViews>'
    b'<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
    b"</sheetView></sheetViews><sheetData>"
)


def read_workbook(path: Path, expect: Sequence[str], say: Callable[[str], None]) -> Iterator[Row | ValueError]:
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
            if chosen and (others := [title for title in tables if title not in chosen]):
                say(f"Passing over sheet(s) of {path.name} with no column {expect[0]!r}: {', '.join(others)}.")
            for header, grid in (chosen or tables).values():
                yield from name_cells(header, grid, parsed=False)
    except (KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"This is not an Excel workbook, or it is damaged ({error}).") from None


def _tables(book: Any, expect: Sequence[str]) -> Iterator[tuple[str, tuple[list[Any], Iterator[list[Any]]]]]:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the table short
        grid = _grid(sheet)
        if sheet.sheet_state == "visible" and any(map(extent, head := list(islice(grid, HEAD)))):
            header = find_header(head, expect)
            yield sheet.title, (head[header], chain(head[header + 1 :], grid))


def _grid(sheet: Any) -> Iterator[list[Any]]:
    """A sheet's rows. A label that is merged down a column, such as a group's name, holds for each of its rows."""
    with sheet._get_source() as source:  # openpyxl lists merged cells only if it loads the whole workbook
        end = b"".join(deque(iter(lambda: source.read(1 << 22), b""), maxlen=2))  # they come after the rows
    merged = [range_boundaries(cells.decode()) for cells in _MERGED.findall(end)]
    tops = defaultdict(list)
    for column, top, _, bottom in merged:
        tops[top].append((column - 1, bottom))
    labels: dict[int, tuple[Any, int]] = {}
    for number, cells in enumerate(sheet.iter_rows(), 1):
        row = list(map(_value, cells))
        for column, (label, bottom) in labels.items():
            if number <= bottom and extent(row):
                row += [None] * (column + 1 - len(row))
                row[column] = label
        for column, bottom in tops.get(number, ()):
            if column < len(row) and len(str(row[column])) <= _MAX_LABEL:
                labels[column] = row[column], bottom
        yield row


def _value(cell: Any) -> Any:
    """A cell's value, as near as can be to what the user sees in it."""
    value = cell.value
    if isinstance(value, str):
        return mended(unescape(value)) if "_x" in value else value
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def write_workbook(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Write a table, going on in a new sheet whenever one is full.

    openpyxl makes the workbook around the sheets. Their cells are written by column, which is many times as quick.
    """
    header = [_xml(pa.array([name])) for name in schema.names]
    batches, book = iter(batches), openpyxl.Workbook(write_only=True)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        batch = next(batches, None)
        while batch is not None or not book.worksheets:
            book.create_sheet(f"Sheet{len(book.worksheets) + 1}").close()
            with archive.open(f"xl/worksheets/sheet{len(book.worksheets)}.xml", "w") as sheet:
                sheet.write(_SHEET_START)
                room = MAX_ROWS - 1
                size = write_lines(sheet, ["<row>", *header, "</row>"], "") if header else 0
                while batch is not None and room and size < MAX_UNPACKED:
                    rows = batch.slice(0, room)
                    size += write_lines(sheet, ["<row>", *map(_xml, rows.columns), "</row>"], "")
                    batch = batch.slice(room) if len(batch) > room else next(batches, None)
                    room -= len(rows)
                sheet.write(b"</sheetData></worksheet>")
        book.save(around := io.BytesIO())
        with zipfile.ZipFile(around) as parts:
            for name in sorted(set(parts.namelist()) - set(archive.namelist())):
                archive.writestr(name, parts.read(name))


def _xml(column: pa.Array) -> pa.Array:
    """A column's cells. A string is marked as one, so it is never a formula."""
    if pa.types.is_dictionary(column.type):
        return _xml(column.dictionary).take(column.indices)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, '<c t="b"><v>1</v></c>', '<c t="b"><v>0</v></c>').fill_null("<c/>")
    text = column.cast(pa.string())
    # Excel keeps 15 digits of a number, and a post's id has more.
    if pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and _longest(text) <= 15):
        return pc.binary_join_element_wise("<c><v>", text, "</v></c>", "").fill_null("<c/>")
    if (longest := _longest(text)) > MAX_CELL:
        raise ValueError(f"A cell has {longest:,} characters, and Excel's limit is {MAX_CELL:,}. Write .csv instead.")
    awkward = pc.match_substring_regex(text, _AWKWARD.pattern).fill_null(False)
    escaped = [_AWKWARD.sub(_escaped, cell) for cell in text.filter(awkward).to_pylist()]
    text = pc.replace_with_mask(text, awkward, pa.array(escaped, pa.string()))
    cells = pc.binary_join_element_wise('<c t="inlineStr"><is><t xml:space="preserve">', text, "</t></is></c>", "")
    return cells.fill_null("<c/>")


def _longest(text: pa.Array) -> int:
    return pc.max(pc.utf8_length(text)).as_py() or 0


def _escaped(match: re.Match) -> str:
    return f"&#{ord(match[0])};" if match[0] in "<>&\r" else f"_x{ord(match[0][0]):04X}_{match[0][1:]}"
