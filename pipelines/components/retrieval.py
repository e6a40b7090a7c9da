"""LaiDA's in-context examples: the linguistically nearest in a bank, or those that one of its baselines would give."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from ...corpus.chinese import read_corpus
from ...corpus.files.disk import cache_folder
from ...corpus.passages import same_passage
from ...corpus.triples import Triple
from ...modeling.engine import choose_precision, tuned
from ...modeling.index import ExampleIndex, as_index
from ...modeling.linguistic import LinguisticEncoder, mean_of_tokens
from ..batching import inference_batches, pad
from . import RETRIEVAL_MODES

MAX_TOKENS = 256
_QUERIES_AT_ONCE = 512

Example = dict[str, Any]


class Embedder:
    """Texts to vectors, by default at the hardware's best precision. A text counts by its first `MAX_TOKENS`."""

    def __init__(self, encoder: LinguisticEncoder, dtype: Any = None) -> None:
        self.engine = tuned(encoder, choose_precision(dtype or encoder.requested_dtype, encoder.device))
        self.device = encoder.device

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Batches of like length: which texts, BERT's token vectors (B, T, hidden), and their mask (B, T)."""
        tokenizer = self.engine.tokenizer
        limit = min(MAX_TOKENS, self.engine.encoder.config.max_position_embeddings - 2)
        openings = [text.lstrip()[: 8 * limit].encode(errors="replace").decode() for text in texts]
        ids = tokenizer(openings, truncation=True, max_length=limit).input_ids
        batches = inference_batches([len(row) for row in ids], self.device)
        for batch in tqdm(batches, desc="Encoding", unit="batch", delay=5, leave=False, mininterval=2):
            mask = pad([[1] * len(ids[index]) for index in batch], 0).to(self.device)
            input_ids = pad([ids[index] for index in batch], tokenizer.pad_token_id).to(self.device)
            yield batch, self.engine.read(input_ids, mask), mask

    @torch.no_grad()
    def __call__(self, texts: Sequence[str], mode: str = "gat") -> NDArray:
        """One row a text: its `E^Lig` or, for "bert", the mean of BERT's token vectors."""
        distinct = list(dict.fromkeys(texts))
        vectors: dict[str, NDArray] = {}
        for batch, tokens, mask in self.read(distinct):
            if mode == "bert":
                pooled = mean_of_tokens(tokens, mask)
            else:
                pooled = self.engine(token_vectors=tokens, attention_mask=mask).embeddings
            vectors.update(zip((distinct[index] for index in batch), pooled.cpu().numpy(), strict=True))
        return np.stack([vectors[text] for text in texts])


def build_bank(encoder: LinguisticEncoder, rows: Iterable[Mapping[str, Any]], **facts: Any) -> ExampleIndex:
    """An index of examples: rows of `text`, `tenor`, `vehicle` and `ground`, or a loader's passages."""
    examples = _examples_of(rows)
    vectors = Embedder(encoder)([example["text"] for example in examples])
    return ExampleIndex.build(vectors, examples, encoder.fingerprint, **facts)


def check_mode(mode: str) -> None:
    """Refuse a name that is not one of `RETRIEVAL_MODES`."""
    if mode not in RETRIEVAL_MODES:
        raise ValueError(f"Unknown retrieval mode {mode!r}. Choose from {', '.join(RETRIEVAL_MODES)}.")


class Retriever:
    """Finds examples in a bank: the encoder's own, "cmdag", an `ExampleIndex`, or its folder or Hub id.

    `mode` is "gat" (LaiDA), "bert" (Euclidean distance between plain BERT's vectors), "random", "fixed" (the bank's
    first) or "none". The bank is opened, or built, on first use.
    """

    def __init__(self, encoder: LinguisticEncoder, examples: Any = None, mode: str = "gat", dtype: Any = None) -> None:
        check_mode(mode)
        self.encoder, self.examples, self.mode, self.dtype = encoder, examples, mode, dtype

    def nearest(self, texts: Sequence[str], k: int = 3, exclude_own: bool = False) -> list[list[Example]]:
        """For each text, up to `k` examples of different texts, nearest first.

        `distance` is squared L2, or `None` in a mode that measures none. Training questions need `exclude_own`, which
        passes over the question's own passage and those that overlap it.
        """
        if k < 0:
            raise ValueError(f"The number of examples cannot be negative, as {k} is.")
        if self.mode == "none" or not k:
            return [[] for _ in texts]
        if self.mode in ("random", "fixed"):
            return [_first(self._drawn(text), k, text if exclude_own else None) for text in texts]
        found = []
        for start in range(0, len(texts), _QUERIES_AT_ONCE):
            found += self._searched(texts[start : start + _QUERIES_AT_ONCE], k, exclude_own)
        return found

    def _searched(self, texts: Sequence[str], k: int, exclude_own: bool) -> list[list[Example]]:
        """Search ever deeper for the texts whose nearest rows were passed over."""
        index, vectors = self._index, self._embedder(texts, self.mode)
        found: list[list[Example]] = [[] for _ in texts]
        waiting, depth = list(range(len(texts))), 4 * k
        while waiting:
            for place, rows in zip(waiting, index.search(vectors[waiting], depth), strict=True):
                found[place] = _first(rows, k, texts[place] if exclude_own else None)
            waiting = [place for place in waiting if len(found[place]) < k and depth < len(index)]
            depth *= 4
        return found

    def _drawn(self, text: str) -> Iterator[Example]:
        """The bank's rows in order or, for "random", from a draw that depends only on the text."""
        rows = self._rows
        rng = Random(text.encode(errors="replace"))
        if self.mode == "random":
            yield from (row | {"distance": None} for row in rng.sample(rows, min(len(rows), 64)))
        yield from (row | {"distance": None} for row in rows)

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self.encoder, self.dtype)

    @cached_property
    def _rows(self) -> list[Example]:
        return _examples_of(read_corpus("cmdag", "train") if self.examples == "cmdag" else self._bank.rows.to_pylist())

    @cached_property
    def _bank(self) -> ExampleIndex:
        if self.examples is None:
            if self.encoder.index is None:
                raise ValueError("This linguistic encoder has no bank of examples. Pass examples='cmdag' or an index.")
            return self.encoder.index
        bank = as_index(self.examples, "cmdag", **self.encoder.hub_access)
        if missing := [name for name in ("text", *Triple._fields) if name not in bank.rows.column_names]:
            raise ValueError(f"This index is not a bank of Chinese metaphors: its rows have no {missing[0]}.")
        return bank

    @cached_property
    def _index(self) -> ExampleIndex:
        """The bank under this mode's vectors."""
        if self.examples == "cmdag":
            folder = cache_folder("indexes", f"cmdag-{self.mode}-{self.encoder.fingerprint}")
            if not folder.exists():
                self._indexed(data=["cmdag"]).save_pretrained(folder)
            return ExampleIndex.from_pretrained(folder)
        if self.mode == "bert":
            return self._indexed()
        self._bank.check_encoder(self.encoder.fingerprint)
        return self._bank

    def _indexed(self, **facts: Any) -> ExampleIndex:
        vectors = self._embedder([row["text"] for row in self._rows], self.mode)
        # Marked, so that BERT's vectors are never taken for the GAT's.
        maker = self.encoder.fingerprint + ("-bert" if self.mode == "bert" else "")
        return ExampleIndex.build(vectors, self._rows, maker, **facts)


def _examples_of(rows: Iterable[Mapping[str, Any]]) -> list[Example]:
    examples = [
        {"text": row["text"], **{part: metaphor.get(part) for part in Triple._fields}}
        for row in rows
        for metaphor in row.get("metaphors", [row])
        if metaphor.get("kind", "vehicle") == "vehicle" and (metaphor.get("tenor") or metaphor.get("vehicle"))
    ]
    if not examples:
        raise ValueError("There is nothing to index: no text has a tenor or a vehicle.")
    return examples


def _first(rows: Iterable[Example], k: int, own: str | None) -> list[Example]:
    """The first `k` rows whose texts differ from each other and are not of the passage `own`."""

    def usable() -> Iterator[Example]:
        seen = set()
        for row in rows:
            if row["text"] not in seen and (own is None or not same_passage(own, row["text"])):
                yield row
            seen.add(row["text"])

    return list(islice(usable(), k))
