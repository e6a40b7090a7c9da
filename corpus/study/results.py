"""What a run keeps beside its output, so that reviews, statistics and reports never need the model again.

The store of `words.csv` is the folder `words.csv.results`. In it, `documents.parquet` has a row for each document and
is only ever replaced whole. `corrections.json` has the reviewers' verdicts, which no run deletes.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from ..files.disk import drafting
from .annotated import SUFFIX, Document, Run, store_of

VERSION = 1
_DOCUMENTS, _CORRECTIONS = "documents.parquet", "corrections.json"
_JSON_FIELDS = ("columns", "extras", "metaphors", "ignored")
SCHEMA = pa.schema(
    {
        "name": pa.string(),
        "text": pa.large_string(),
        "length": pa.int64(),
        "tokenised": pa.bool_(),
        "starts": pa.list_(pa.int32()),
        "ends": pa.list_(pa.int32()),
        "pos": pa.list_(pa.string()),
        "lemmas": pa.list_(pa.string()),
        "scores": pa.list_(pa.float64()),
        "labels": pa.list_(pa.bool_()),
        **dict.fromkeys(_JSON_FIELDS, pa.large_string()),
    }
)


def as_batch(documents: Sequence[Document]) -> pa.RecordBatch:
    """Documents in the store's `SCHEMA`."""
    columns = {name: [getattr(document, name) for document in documents] for name in SCHEMA.names}
    for name in _JSON_FIELDS:
        columns[name] = [json.dumps(value) if value else None for value in columns[name]]
    return pa.RecordBatch.from_pydict(columns, SCHEMA)


class Results:
    """A finished run, opened from its store's path or its output's."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        self.path = path if (path / _DOCUMENTS).is_file() else store_of(path)
        if not (self.path / _DOCUMENTS).is_file():
            raise ValueError(
                f"{path} has no finished results. `tropekit detect PATH -o OUT` keeps them in the folder OUT{SUFFIX}."
            )
        self.output = self.path.with_name(self.path.name.removesuffix(SUFFIX))
        try:
            self._metadata = pq.read_metadata(self.path / _DOCUMENTS)
            facts = json.loads(self._metadata.metadata[b"tropekit"])
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"The results in {self.path} are damaged. Run the command that made them again.") from None
        self.run = Run(**_checked(facts, self.path)["run"])

    @classmethod
    def write(cls, output: Path, run: Run, batches: Iterable[pa.RecordBatch]) -> "Results":
        """Store batches made by `as_batch` beside `output`, in place of any earlier run's."""
        folder = store_of(output)
        folder.mkdir(parents=True, exist_ok=True)
        with drafting(folder / _DOCUMENTS) as draft, pq.ParquetWriter(draft, SCHEMA, write_statistics=False) as writer:
            for batch in batches:
                writer.write_batch(batch)
            writer.add_key_value_metadata({"tropekit": json.dumps({"version": VERSION, "run": asdict(run)})})
        return cls(folder)

    def __len__(self) -> int:
        return self._metadata.num_rows

    def __iter__(self) -> Iterator[Document]:
        """Every document in order, with its corrections. Only one batch is in memory at a time."""
        verdicts = self._read_corrections()
        for row in chain.from_iterable(map(_rows, self.batches())):
            parts = {name: json.loads(value) for name in _JSON_FIELDS if (value := row.pop(name))}
            document = Document(**row, **parts)
            if document.extras:
                document.extras = {int(index): extra for index, extra in document.extras.items()}
            if verdicts and (own := verdicts.get(_identity(document.name, document.text))):
                document.corrections = {index: own[key] for index, key in enumerate(document.keys) if key in own}
            yield document

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The documents by column, as the model left them: the fast way to read a few fields of `SCHEMA`."""
        with pq.ParquetFile(self.path / _DOCUMENTS) as file:
            for group in range(file.num_row_groups):
                yield from file.read_row_group(group, columns, use_threads=False).combine_chunks().to_batches()

    @property
    def corrected(self) -> bool:
        """Whether any verdicts have been merged."""
        return (self.path / _CORRECTIONS).exists()

    def correct(self, verdicts: Mapping[tuple[str, int], bool]) -> None:
        """Merge verdicts, each keyed by a document's name and an index into its words (in Chinese, its metaphors).

        A later verdict replaces an earlier one. The model's scores and labels stay as they are. To bring the output
        up to date, call `outputs.write_output(results)`.
        """
        wanted: dict[str, dict[int, bool]] = {}
        for (name, index), verdict in verdicts.items():
            wanted.setdefault(name, {})[index] = bool(verdict)
        with FileLock(self.path / "corrections.lock"):
            stored = self._read_corrections()
            for document in self:
                if own := wanted.pop(document.name, None):
                    keys = document.keys
                    if missing := [index for index in own if not 0 <= index < len(keys)]:
                        raise ValueError(f"{document.name} has no item {missing[0]} in {self.path}.")
                    merged = stored.setdefault(_identity(document.name, document.text), {})
                    merged.update({keys[index]: verdict for index, verdict in own.items()})
            if wanted:
                raise ValueError(f"{self.path} has no document named {next(iter(wanted))!r}.")
            self._write_corrections(stored)

    def carry_corrections(self) -> tuple[int, int]:
        """After a new run, let verdicts follow a text that changed its name. Returns how many apply, and how many not.

        Those that do not are kept, and apply again if their text comes back.
        """
        if not self.corrected:
            return 0, 0
        with FileLock(self.path / "corrections.lock"):
            stored = self._read_corrections()
            digests = {digest for _, digest in stored}
            everything = (_identity(**row) for batch in self.batches(["name", "text"]) for row in batch.to_pylist())
            present = [identity for identity in everything if identity[1] in digests]
            homeless = {identity[1]: identity for identity in sorted(stored.keys() - present)}
            for identity in present:
                if identity not in stored and identity[1] in homeless:
                    stored[identity] = stored.pop(homeless.pop(identity[1]))
            self._write_corrections(stored)
        applied = sum(len(document.corrections) for document in self)
        return applied, sum(map(len, stored.values())) - applied

    def _read_corrections(self) -> dict[tuple[str, str], dict[str, bool]]:
        if not self.corrected:
            return {}
        entries = _checked(json.loads((self.path / _CORRECTIONS).read_bytes()), self.path)["documents"]
        return {(entry["name"], entry["digest"]): entry["verdicts"] for entry in entries}

    def _write_corrections(self, stored: dict[tuple[str, str], dict[str, bool]]) -> None:
        entries = [{"name": name, "digest": digest, "verdicts": own} for (name, digest), own in stored.items()]
        with drafting(self.path / _CORRECTIONS) as draft:
            draft.write_text(json.dumps({"version": VERSION, "documents": entries}))


def check_store(output: Path) -> None:
    """Refuse to start a run whose results would replace those of a newer tropekit."""
    with suppress(OSError, KeyError, TypeError, pa.ArrowInvalid):  # there are none, or none worth keeping
        _checked(json.loads(pq.read_metadata(store_of(output) / _DOCUMENTS).metadata[b"tropekit"]), store_of(output))


def _checked(facts: dict[str, Any], store: Path) -> dict[str, Any]:
    if facts["version"] > VERSION:
        raise ValueError(f"{store} was written by a newer tropekit. Upgrade to use it.")
    return facts


def _rows(batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
    """As `batch.to_pylist()`, but quicker, and with one object for all the copies of a lemma or score."""
    columns = []
    for column in batch.columns:
        if pa.types.is_list(column.type):
            coded = column.values.dictionary_encode()
            values = coded.dictionary.to_numpy(zero_copy_only=False).astype(object)[coded.indices.to_numpy()]
            columns.append([values[start:end].tolist() for start, end in pairwise(column.offsets.to_pylist())])
        else:
            columns.append(column.to_pylist())
    names = batch.schema.names
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _identity(name: str, text: str) -> tuple[str, str]:
    return name, hashlib.sha256(text.encode()).hexdigest()[:32]
