"""CSV and TSV."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any, BinaryIO, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from .cells import FORMULA, NUMBER
from .disk import open_text
from .headers import HEAD, Row, extent, find_header, has_any, name_cells


def read_delimited(path: Path, expect: Sequence[str], encoding: str | None, legacy: str) -> Iterator[Row | ValueError]:
    """The rows of a file whose cells are parted by commas, semicolons, tabs or bars."""
    csv.field_size_limit(2**31 - 1)
    with open_text(path, encoding, legacy) as file:
        delimiters = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"
        delimiter = max(delimiters, key=lambda delimiter: _fit(_head(file, delimiter), expect))
        # Programs write tab-separated files with no quoting, and spreadsheets with it.
        raw = delimiter == "\t" and not _is_well_quoted(file)
        dialect: dict[str, Any] = {"quoting": csv.QUOTE_NONE} if raw else {}
        if not any(map(extent, head := _head(file, delimiter, **dialect))):
            return
        header = find_header(head, expect)
        # A space after the delimiter is padding if the header has it too.
        padded = len(head[header]) > 1 and all(cell.startswith(" ") for cell in head[header][1:])
        reader = _reader(file, delimiter, skipinitialspace=padded, strict=not padded, **dialect)
        try:
            yield from name_cells(next(islice(reader, header, None)), reader, parsed=True)
        except csv.Error:
            raise ValueError(
                f"A quotation mark at or before line {reader.line_num} opens a cell and does not close it. "
                "Quotation marks inside a quoted cell must be doubled."
            ) from None


def _reader(file: TextIO, delimiter: str, **dialect: Any) -> Any:
    file.seek(0)
    return csv.reader(file, delimiter=delimiter, **dialect)


def _head(file: TextIO, delimiter: str, **dialect: Any) -> list[list[str]]:
    return list(islice(_reader(file, delimiter, **dialect), HEAD))


def _fit(head: list[list[str]], expect: Sequence[str]) -> tuple[float, ...]:
    """How much like a table some rows are: named as expected, headed by names and not prose, and of even width."""
    if not any(map(extent, head)):
        return ()
    header, *rows = head[find_header(head, expect) :]
    widths = [len(row) for row in rows if extent(row)] or [len(header)]
    even = widths.count(len(header)) / len(widths)
    prose = header[extent(header) - 1].rstrip('" ').endswith((".", "。", "!"))
    return has_any(header, expect), not prose, len(header) > 1 and even >= 0.5, even, len(header)


def _is_well_quoted(file: TextIO) -> bool:
    file.seek(0)
    if any('\t" ' in line for line in file):  # a quotation mark that is a token of a tokenised sentence
        return False
    file.seek(0)
    tabs = Counter(line.count("\t") for line in file if line.strip())
    try:
        rows = sum(extent(row) > 0 for row in _reader(file, "\t", strict=True))
    except csv.Error:
        return False
    # If every line is a whole row, then a quotation that joins lines is the writer's own.
    return rows >= tabs.total() or len(tabs) > 1 or 0 in tabs


def write_delimited(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch], delimiter: str) -> None:
    """Write a header and rows. CSV starts with a byte order mark, without which Excel misreads UTF-8."""
    mark, line_end = ("\ufeff", "\r\n") if delimiter == "," else ("", "\n")
    header = _cells(pa.array(schema.names, pa.string()), delimiter).to_pylist()
    file.write((mark + delimiter.join(header) + line_end).encode())
    for batch in batches:
        write_lines(file, [_cells(column, delimiter) for column in batch.columns], delimiter, line_end)


def write_lines(file: IO[bytes], pieces: Sequence[pa.Array | str], separator: str, line_end: str = "\n") -> int:
    """Join columns of strings into lines, and write them. Returns how many bytes that took."""
    if not len(lines := pc.binary_join_element_wise(*pieces, separator, null_handling="replace")):
        return 0
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), line_end)
    return file.write(text[0].as_buffer()) + file.write(line_end.encode())


def _cells(column: pa.Array, delimiter: str) -> pa.Array:
    """Cells quoted where they need it. This is `cells.escape` too, for a whole column at once."""
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary, delimiter).take(column.indices)
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    if (formula := pc.match_substring_regex(column, FORMULA.pattern)).true_count:
        formula = pc.and_not(formula, pc.match_substring_regex(column, NUMBER.pattern))
        column = pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)
    # Excel parts cells at semicolons in much of Europe, so those are quoted too.
    special = '[,;\t"\r\n]' if delimiter == "," else '[\t"\r\n]'
    if (awkward := pc.match_substring_regex(column, special)).true_count:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', "")
        column = pc.if_else(awkward, quoted, column)
    return column
