"""The work of a run that has not finished: a file for each chunk, which is there whole or not at all."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..files.disk import drafting
from .annotated import Document, store_of
from .results import SCHEMA, VERSION, as_batch

_SETTINGS = "settings.json"


class Unfinished:
    """Saved chunks, in a folder named after `settings`, so that work done under other settings is never mixed in."""

    def __init__(self, output: Path, settings: Mapping[str, Any]) -> None:
        # Digests only: a server's address may hold a key.
        self.settings = {name: _digest(value) for name, value in {**settings, "version of the store": VERSION}.items()}
        self.folder = store_of(output) / "unfinished" / _digest(self.settings)

    def changes(self) -> list[str]:
        """Which settings differ from those of the last unfinished run, if this run cannot carry one on."""
        others = list(self.folder.parent.glob(f"*/{_SETTINGS}"))
        if not others or self.folder / _SETTINGS in others:
            return []
        before = json.loads(max(others, key=lambda path: path.stat().st_mtime).read_bytes())
        return [name for name in before | self.settings if before.get(name) != self.settings.get(name)]

    def begin(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with drafting(self.folder / _SETTINGS) as draft:
            draft.write_text(json.dumps(self.settings))

    def __contains__(self, number: int) -> bool:
        return self._path(number).exists()

    def save(self, number: int, documents: list[Document], failures: list[str]) -> None:
        schema = SCHEMA.with_metadata({"failures": json.dumps(failures)})
        with drafting(self._path(number)) as draft, draft.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            writer.write_batch(as_batch(documents))

    def failures(self, count: int) -> Iterator[str]:
        for number in range(count):
            with self._path(number).open("rb") as file:
                yield from json.loads(pa.ipc.open_stream(file).schema.metadata[b"failures"])

    def batches(self, count: int) -> Iterator[pa.RecordBatch]:
        """The first `count` chunks in order, with the pieces of each long document joined."""
        saved = (pa.ipc.open_stream(self._path(number).read_bytes()).read_next_batch() for number in range(count))
        for _, group in groupby(filter(len, saved), key=lambda batch: batch["name"][0].as_py()):
            pieces = list(group)
            yield _joined(pieces) if pieces[1:] else pieces[0]

    def discard(self) -> None:
        shutil.rmtree(self.folder.parent)

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:07}.arrows"


def _joined(pieces: list[pa.RecordBatch]) -> pa.RecordBatch:
    """One row from the rows of a document's pieces, whose words' offsets already refer to the whole."""
    whole = Document(pieces[0]["name"][0].as_py(), "", json.loads(pieces[0]["columns"][0].as_py() or "{}"))
    texts, words, characters = [], 0, 0
    for piece in pieces:
        [row] = piece.select(["text", "length", "extras", "ignored"]).to_pylist()
        whole.extras |= {words + int(index): extra for index, extra in json.loads(row["extras"] or "{}").items()}
        whole.ignored += [[characters + start, characters + end] for start, end in json.loads(row["ignored"] or "[]")]
        whole.length += row["length"]
        texts.append(row["text"])
        words, characters = words + len(piece["starts"].values), characters + len(row["text"])
    whole.text = "".join(texts)
    batch = as_batch([whole])
    for index, field in enumerate(SCHEMA):
        if pa.types.is_list(field.type):
            values = pa.concat_arrays([piece[index].values for piece in pieces])
            batch = batch.set_column(index, field, pa.ListArray.from_arrays([0, words], values))
    return batch


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
