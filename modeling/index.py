"""Labelled examples, searchable by their vectors. Both tasks use it."""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import CheckpointError
from ..hub_cards.cards import write_card
from ..hub_cards.facts import shareable, write_json
from ..hub_cards.fetch import fetch, is_hub_id, local_folder
from ..hub_cards.folders import INDEX_FILES, damaged, read_json, replacing
from ..hub_cards.publish import Publishable
from .neighbours import build_faiss

FORMAT_VERSION = 1
# Where an index is in its own folder, a detector's, and a components model's or adapter's.
_PLACES = ("", "index/", "retriever/index/")


class _Unparsed(NamedTuple):
    """An index's files as they were on loading, whatever has become of their folder since."""

    folder: Path
    vectors: bytes
    rows: bytes

    def parse(self) -> tuple[Any, Any]:
        import faiss
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            vectors = faiss.deserialize_index(np.frombuffer(self.vectors, np.uint8))
            # An Arrow thread that still holds Python's bytes when the program ends could abort it.
            rows = pq.ParquetFile(pa.BufferReader(self.rows), pre_buffer=False).read(use_threads=False)
        except (RuntimeError, ValueError, OSError) as error:
            raise damaged(self.folder, "its vectors or examples cannot be read") from error
        if vectors.ntotal != len(rows):
            raise damaged(self.folder, f"{vectors.ntotal} vectors for {len(rows)} examples")
        return vectors, rows


class ExampleIndex(Publishable):
    """A FAISS index, `vectors`, and a table, `rows`, with one row for each of its vectors.

    `encoder` is the fingerprint of the model that made the vectors. `facts` are for the index's card. A loaded index
    imports faiss and pyarrow only when it is first used.
    """

    def __init__(self, vectors: Any, rows: Any, encoder: str, facts: dict[str, Any] | None = None) -> None:
        self._contents: tuple[Any, Any] | _Unparsed = vectors, rows
        self.encoder, self.facts = encoder, facts or {}

    @classmethod
    def build(cls, vectors: NDArray, rows: list[dict[str, Any]], encoder: str, **facts: Any) -> Self:
        """An index of `vectors` (examples, width) and their `rows`."""
        import pyarrow as pa

        return cls(build_faiss(vectors), pa.Table.from_pylist(rows), encoder, facts)

    @property
    def vectors(self) -> Any:
        return self._parsed()[0]

    @property
    def rows(self) -> Any:
        return self._parsed()[1]

    def _parsed(self) -> tuple[Any, Any]:
        if isinstance(contents := self._contents, _Unparsed):
            self._contents = contents = contents.parse()
        return contents

    def __len__(self) -> int:
        return len(self.rows)

    def check_encoder(self, fingerprint: str) -> None:
        """Refuse an index whose vectors came from other weights: its distances would mean nothing."""
        if fingerprint != self.encoder:
            raise CheckpointError("This index was built by another encoder. Rebuild it with `tropekit index --model`.")

    def search(self, queries: NDArray, k: int) -> list[list[dict[str, Any]]]:
        """For each query, its `k` nearest rows with their squared L2 `distance`, nearest first."""
        if not (k := min(k, len(self))) or not len(queries):
            return [[] for _ in queries]
        distances, ids = self.vectors.search(np.ascontiguousarray(queries, np.float32), k)
        distinct, places = np.unique(ids, return_inverse=True)
        rows = self.rows.take(distinct.clip(min=0)).to_pylist()
        columns = places.reshape(ids.shape).tolist(), distances.clip(min=0).tolist(), ids.tolist()
        return [
            [{**rows[place], "distance": distance} for place, distance, id_ in zip(*found, strict=True) if id_ >= 0]
            for found in zip(*columns, strict=True)
        ]

    @classmethod
    def from_pretrained(cls, name: str | Path, **hub: Any) -> Self:
        """Load an index, or a model's own index, from a folder or the Hub."""
        root = fetch(name, files=[place + file for place in _PLACES for file in INDEX_FILES], **hub)
        folder = next((root / place for place in _PLACES if (root / place / "index.json").is_file()), None)
        if folder is None:
            raise CheckpointError(f"{name} holds no index. Check the name and subfolder, or run `tropekit index`.")
        info = read_json(folder / "index.json", FORMAT_VERSION)
        try:
            index = cls(None, None, info["encoder"], info["facts"])
            index._contents = _Unparsed(folder, *((folder / file).read_bytes() for file in INDEX_FILES[1:]))
        except (KeyError, FileNotFoundError) as error:
            raise damaged(folder, error) from error
        return index

    def save_pretrained(self, folder: str | Path) -> None:
        """Save the vectors, the examples with their text, and a card."""
        import faiss
        import pyarrow.parquet as pq

        with replacing(folder) as draft:
            (draft / "index.faiss").write_bytes(faiss.serialize_index(self.vectors).data)
            pq.write_table(self.rows, draft / "examples.parquet", compression="zstd")
            info = {"format_version": FORMAT_VERSION, "encoder": self.encoder, "facts": shareable(self.facts)}
            write_json(draft / "index.json", info)
            write_card(draft, "index", self.facts)


def as_index(examples: Any, corpus: str, **hub: Any) -> ExampleIndex:
    """The index that an `examples=` value is or names. `corpus` is the name that the task takes besides."""
    if isinstance(examples, ExampleIndex):
        return examples
    if is_hub_id(examples) or (isinstance(examples, str | PathLike) and local_folder(str(examples)).is_dir()):
        return ExampleIndex.from_pretrained(examples, **hub)
    raise ValueError(
        f"examples must be {corpus!r}, an ExampleIndex, a folder that exists or a Hub id (NAMESPACE/NAME), "
        f"not {examples!r:.80}. `tropekit index` makes an index from a labelled file."
    )
