"""The one reader and the one writer of tables: csv, tsv, xlsx, jsonl and Parquet, told apart by extension."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .cells import FORMATS, kind_of
from .delimited import read_delimited, write_delimited, write_lines
from .disk import ENGLISH, drafting, mended, open_text
from .headers import Row

_TYPES = {"bool": pa.bool_(), "int": pa.int64(), "float": pa.float64()}
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
# JSON allows these in a string, but many programs end a line at them.
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_HOLDS_JSON = {b"tropekit": b"json"}


def read_table(
    path: str | Path, expect: Sequence[str] = (), encoding: str | None = None, legacy: str = ENGLISH
) -> Iterator[Row]:
    """A table's rows as dicts, streamed. Cells of csv and tsv are strings; other formats keep their numbers.

    `expect` names columns, any of which marks the header among titles, and the right sheet among others.
    """
    try:
        for number, row in enumerate(read_rows(Path(path), expect, encoding, legacy), 1):
            if isinstance(row, ValueError):
                raise ValueError(f"Row {number}: {row}")
            yield row
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def first_row(path: Path) -> Row:
    """A table's first row of data, to tell what kind it is. It is empty if the file is absent or no table."""
    with suppress(ValueError, OSError):
        return next(read_table(path), {})
    return {}


def read_rows(
    path: Path, expect: Sequence[str], encoding: str | None, legacy: str, say: Callable[[str], None] = lambda _: None
) -> Iterator[Row | ValueError]:
    """As `read_table`, but a row that cannot be read gives its error, and the rest go on."""
    match ".tsv" if path.suffix.lower() == ".txt" else check_format(path):  # as Excel names it
        case ".xlsx":
            from .workbooks import read_workbook

            yield from map(_simplified, read_workbook(path, expect, say))
        case ".parquet":
            with pq.ParquetFile(path) as file:
                for batch in file.iter_batches(256, use_threads=False):
                    yield from map(_simplified, batch.to_pylist())
        case ".jsonl":
            with open_text(path, encoding, legacy) as lines:
                yield from (_json_row(line, number) for number, line in enumerate(lines, 1) if line.strip())
        case _:
            yield from read_delimited(path, expect, encoding, legacy)


def _json_row(line: str, number: int) -> Row | ValueError:
    try:
        row = _DECODER.decode(line)
        if "\\ud" in line or "\\uD" in line:
            row = _DECODER.decode(mended(json.dumps(row, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        return ValueError(f"Line {number} is not JSON ({getattr(error, 'msg', error)}). Each line must be one object.")
    return row if isinstance(row, dict) else ValueError(f"Line {number} is not a JSON object.")


def _simplified(value: Any) -> Any:
    """A value in JSON's types. Dates become ISO 8601."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int | ValueError):
        return value
    if isinstance(value, bytes):  # some programs do not mark their text as text
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict):
        return {name: _simplified(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_simplified, value))
    return value.isoformat() if isinstance(value, date | time) else str(value)


def field_of(name: str, kind: str) -> pa.Field:
    """The Arrow field for a column of some kind. A json column holds each value as JSON text."""
    return pa.field(name, _TYPES.get(kind, pa.string()), metadata=_HOLDS_JSON if kind == "json" else None)


def column_of(values: Sequence[Any], field: pa.Field) -> pa.Array:
    """Python values as a column of a field made by `field_of`."""
    if field.metadata == _HOLDS_JSON:
        values = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
    elif field.type == pa.float64():
        values = [None if value is None or not math.isfinite(value) else float(value) for value in values]
    return pa.array(values, field.type)


def check_format(path: Path) -> str:
    """A table's extension, if it is one that we know."""
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path.name} is not a table: its name must end in {', '.join(FORMATS)}.")
    return path.suffix.lower()


def write_table(path: str | Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Write a table that fits in memory. Columns come in the order given, then as they first appear."""
    rows = list(rows)
    kinds = dict.fromkeys(columns, "")
    for row in rows:
        for name, value in row.items():
            kinds[name] = kind_of(value, kinds.get(name, ""))
    schema = pa.schema([field_of(name, kind) for name, kind in kinds.items()])
    arrays = [column_of([row.get(field.name) for row in rows], field) for field in schema]
    write_batches(Path(path), schema, [pa.record_batch(arrays, names=schema.names)] if rows else [])


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Write a table of any length, which replaces `path` only when whole. Columns may be dictionary-encoded."""
    suffix = check_format(path)
    with drafting(path) as draft, draft.open("wb") as file:
        if suffix == ".jsonl":
            _write_json_lines(file, schema, batches)
            return
        batches = (_with_plain_strings(batch, schema) for batch in batches)
        if suffix == ".xlsx":
            from .workbooks import write_workbook

            write_workbook(file, schema, batches)
        elif suffix == ".parquet":
            with pq.ParquetWriter(file, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch.cast(schema))
        else:
            write_delimited(file, schema, batches, "," if suffix == ".csv" else "\t")


def _with_plain_strings(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Where a json column holds a string, formats other than jsonl show it without JSON's quotes."""
    for index, field in enumerate(schema):
        if field.metadata == _HOLDS_JSON:
            cells = batch[index].cast(pa.string())
            quoted = pc.starts_with(cells, '"').fill_null(False)
            strings = pa.array(map(json.loads, cells.filter(quoted).to_pylist()), pa.string())
            batch = batch.set_column(index, field.name, pc.replace_with_mask(cells, quoted, strings))
    return batch


def _write_json_lines(file: BinaryIO, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    for batch in batches:
        pieces: list[Any] = []
        for field, column in zip(schema, batch.columns, strict=True):
            pieces += [f"{', ' if pieces else '{'}{encode_basestring(field.name)}: "]
            pieces += [_json_values(column, field).fill_null("null")]
        write_lines(file, [*pieces, "}"], "")


def _json_values(column: pa.Array, field: pa.Field) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _json_values(column.dictionary, field).take(column.indices)
    if field.type != pa.string() or field.metadata == _HOLDS_JSON:
        return column.cast(pa.string())
    values = pc.binary_join_element_wise('"', column, '"', "")
    awkward = pc.match_substring_regex(column, r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]').fill_null(False)
    escaped = [
        json.dumps(cell, ensure_ascii=False).translate(_LINE_ENDS) for cell in column.filter(awkward).to_pylist()
    ]
    return pc.replace_with_mask(values, awkward, pa.array(escaped, pa.string()))
