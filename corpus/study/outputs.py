"""A run's output, written from its results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..files.cells import FORMATS
from ..files.conll import write_conll
from ..files.tables import column_of, field_of, write_batches
from .annotated import DETECTION, Document
from .results import Results, check_store
from .rows import Layout

_BATCH_ROWS = 8192


def check_output(path: Path, task: str) -> None:
    """Fail now if writing to `path` would fail after the work."""
    suffixes = (*FORMATS, ".html", ".conll") if task == DETECTION else (*FORMATS, ".html")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"The output's name picks its format, so {path} must end in {', '.join(suffixes)}.")
    if path.is_dir():
        raise ValueError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent} to write {path.name} in.")
    check_store(path)


def write_output(results: Results, path: Path | None = None) -> None:
    """Write the results, with their corrections, to the run's own output or to `path`."""
    path = path or results.output
    check_output(path, results.run.task)
    if path.suffix.lower() == ".html":
        from .report import write_report

        write_report(results, path)
    elif path.suffix.lower() == ".conll":
        write_conll(path, results, results.run.pos, named=len(results) > 1)
    else:
        layout = Layout(results.run, results.corrected)
        schema = pa.schema([field_of(name, kind) for name, kind in layout.kinds.items()])
        write_batches(path, schema, _batches(results, layout, schema))


def _batches(documents: Iterable[Document], layout: Layout, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    cells: dict[str, list[Any]] = defaultdict(list)
    facts: list[dict[str, Any]] = []
    counts: list[int] = []
    for document in documents:
        for shared, block in layout.blocks(document):
            for name, column in block.items():
                cells[name] += column
            facts.append(shared)
            counts.append(len(block["score"]))
            if len(cells["score"]) >= _BATCH_ROWS:
                yield _batch(cells, facts, counts, schema)
                cells, facts, counts = defaultdict(list), [], []
    if counts:
        yield _batch(cells, facts, counts, schema)


def _batch(cells: dict[str, list], facts: list[dict], counts: list[int], schema: pa.Schema) -> pa.RecordBatch:
    """What a document's rows share is dictionary-encoded, so that it is converted and escaped once."""
    owners = pa.array(np.repeat(np.arange(len(counts)), counts))
    columns = []
    for field in schema:
        if field.name in cells:
            columns.append(column_of(cells[field.name], field))
        else:
            values = column_of([row[field.name] for row in facts], field)
            columns.append(pa.DictionaryArray.from_arrays(owners, values))
    return pa.record_batch(columns, names=schema.names)
