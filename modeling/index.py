"""Labelled examples, searchable by their vectors. Both tasks use it."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import CheckpointError
from .neighbours import build_faiss

FORMAT_VERSION = 1


class ExampleIndex:
    """A FAISS index and a table with one row for each of its vectors.

    `encoder` is the fingerprint of the model that made the vectors. `facts` are for the index's card.
    """

    def __init__(self, vectors: Any, rows: Any, encoder: str, facts: dict[str, Any] | None = None) -> None:
        self.vectors, self.rows, self.encoder, self.facts = vectors, rows, encoder, facts or {}

    @classmethod
    def build(cls, vectors: NDArray, rows: list[dict[str, Any]], encoder: str, **facts: Any) -> Self:
        """An index of `vectors` (examples, width) and their `rows`."""
        import pyarrow as pa

        return cls(build_faiss(vectors), pa.Table.from_pylist(rows), encoder, facts)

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
        return [
            [{**rows[place], "distance": distance} for place, distance, id_ in zip(*found, strict=True) if id_ >= 0]
            for found in zip(places.reshape(ids.shape).tolist(), distances.clip(min=0).tolist(), ids.tolist(), strict=True)
        ]

    @classmethod
    def from_pretrained(cls, name: str | Path, **hub: Any) -> Self:
        import faiss
        import pyarrow.parquet as pq

        info = json.loads(Path(name, "index.json").read_bytes())
        vectors = faiss.read_index(str(Path(name, "index.faiss")))
        return cls(vectors, pq.read_table(Path(name, "examples.parquet")), info["encoder"], info["facts"])

    def save_pretrained(self, folder: str | Path) -> None:
        import faiss
        import pyarrow.parquet as pq

        Path(folder).mkdir(parents=True, exist_ok=True)
        faiss.write_index(self.vectors, str(Path(folder, "index.faiss")))
        pq.write_table(self.rows, Path(folder, "examples.parquet"))
        info = {"format_version": FORMAT_VERSION, "encoder": self.encoder, "facts": self.facts}
        Path(folder, "index.json").write_text(json.dumps(info, indent=2))
