"""`v_t`, the vector of a word alone (DMD's equation 2), computed once for each word type."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from ...corpus.files.disk import write_whole
from ...modeling.pooling import mean_of_pieces
from ..batching import inference_batches
from .windows import WindowMaker

Word = tuple[int, ...]
CAPACITY = 60_000
SAVE_AFTER = 200  # new words


def encode_alone(encoder: Any, maker: WindowMaker, words: Sequence[Word]) -> Tensor:
    """The vectors (words, hidden) of words given as piece ids."""
    batch = maker.collate([maker.alone(word) for word in words], encoder.device)
    hidden = encoder(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).last_hidden_state
    return mean_of_pieces(hidden.float(), batch["word_ids"], len(words))


class WordVectors:
    """A bounded cache of word vectors, in fp16.

    With a `file`, common words are kept between runs. A word is common if it is one piece of the encoder's
    vocabulary, so a user's rare words never reach the disk, though a common name may.
    """

    def __init__(self, encoder: Any, maker: WindowMaker, file: Path | None = None) -> None:
        self.encoder, self.maker, self.file = encoder, maker, file
        self.table = torch.empty(CAPACITY, encoder.config.hidden_size, dtype=torch.half, device=encoder.device)
        self.rows: dict[Word, int] = {}
        self.unsaved = 0
        if file:
            with suppress(OSError, SafetensorError):  # a cache that is absent or damaged is rebuilt
                stored = load_file(file)
                self._store([(piece,) for piece in stored["pieces"].tolist()], stored["vectors"])

    def __call__(self, words: Sequence[Word]) -> Tensor:
        """The vectors (words, hidden) of words that `prepare` was last given."""
        rows = np.fromiter(map(self.rows.__getitem__, words), np.int64, len(words))
        return self.table[torch.from_numpy(rows).to(self.table.device)]

    @torch.no_grad()
    def prepare(self, words: set[Word]) -> None:
        """Encode, in full batches, those of `words` that are new."""
        new = words.difference(self.rows)
        if len(self.rows) + len(new) > len(self.table):
            self.rows, new = {}, words
            self.table = self.table.new_empty(max(CAPACITY, len(new)), self.table.shape[1])
        for length, group in groupby(sorted(new, key=len), key=len):
            alike = list(group)
            for batch in inference_batches([length + 2] * len(alike), self.table.device):
                chosen = [alike[index] for index in batch]
                self._store(chosen, encode_alone(self.encoder, self.maker, chosen))
            self.unsaved += len(alike) * (length == 1)
        if self.file and self.unsaved >= max(SAVE_AFTER, len(self.rows) // 20):
            self._save(self.file)

    def _store(self, words: list[Word], vectors: Tensor) -> None:
        start = len(self.rows)
        self.table[start : start + len(words)] = vectors
        self.rows.update(zip(words, range(start, start + len(words)), strict=True))

    def _save(self, file: Path) -> None:
        common = sorted(word for word in self.rows if len(word) == 1)[: CAPACITY // 2]
        with suppress(OSError):  # a read-only or full disk costs only speed
            write_whole(file, save({"pieces": torch.tensor(common).flatten(), "vectors": self(common).cpu()}))
        self.unsaved = 0
