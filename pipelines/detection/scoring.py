"""MelBERT over sentences of tokens: windows, batches by length, and the results put back in order."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..batching import run_batches
from .windows import WindowMaker
from .word_vectors import WordVectors


class Scores(NamedTuple):
    """A row for each token, through all the sentences. `pos` indexes `POS_TAGS`; `h_t` has no columns unless asked."""

    scores: NDArray[np.float32]
    logits: NDArray[np.float32]
    pos: NDArray[np.int64]
    h_t: NDArray[np.float16]


class Scorer:
    """Runs a MelBERT model as it is given, at whatever precision and on whatever device."""

    def __init__(self, model: Any, word_file: Path | None = None) -> None:
        self.model = model
        self.maker = WindowMaker(model.tokenizer, model.config.encoder_config.max_position_embeddings)
        self.word_vectors = WordVectors(model.word_encoder(), self.maker, word_file)
        self._lock = threading.Lock()

    def __call__(self, sentences: Sequence[Sequence[str]], vectors: bool = False) -> Scores:
        windows = [window for tokens in sentences if tokens for window in self.maker.windows(tokens)]
        starts = np.cumsum([0, *(len(window.words) for window in windows)])
        total, device = starts[-1], self.model.device
        result = Scores(
            np.empty(total, np.float32),
            np.empty(total, np.float32),
            np.empty(total, np.int64),
            np.empty((total, 2 * self.model.config.head_size * vectors), np.float16),
        )

        def score(batch: list[int]) -> None:
            chosen = [windows[index] for index in batch]
            v_t = self.word_vectors([word.alone for window in chosen for word in window.words])
            output = self.model(**self.maker.collate(chosen, device), v_t=v_t)
            rows = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in batch])
            result.scores[rows], result.logits[rows] = output.scores.cpu().numpy(), output.logits.cpu().numpy()
            result.pos[rows] = output.pos_logits.argmax(-1).cpu().numpy()
            if vectors:
                result.h_t[rows] = output.h_t.half().cpu().numpy()

        with self._lock:
            self.word_vectors.prepare({word.alone for window in windows for word in window.words})
            run_batches(score, [len(window.ids) for window in windows], device)
        return result
