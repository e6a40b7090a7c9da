"""English tokens to MelBERT's tensors. Training and inference both go through here.

Each token is brought to one spelling and cut into pieces by itself. So a sentence gives the same pieces whether it
was typed (`“Don’t go,” she said.`) or comes from a corpus (`‘ Do n't go , ’ she said .`), however it is spaced.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import regex
import torch
from torch import Tensor

from ...corpus.words import is_word, split_tokens
from ...modeling.melbert import LEXICON_SIZE
from ..batching import pad

MAX_WINDOW_PIECES = 160
MAX_WORD_PIECES = 12
MAX_WORD_CHARACTERS = 100

_CLITIC = regex.compile(r"(?i)(.*?)(n't|'(?:s|re|ve|ll|d|m))")
_ENDING = regex.compile(r"(?<=...)(?:ie[sd]|ing|ed|es|ly|s|e|y)$")
_DOUBLED = regex.compile(r"(?<=..(.))\1$")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}]")
_SPELLING = {
    **dict.fromkeys(["'", "‘", "“", "”", "„", "«", "»", "`", "``", "''"], '"'),
    **dict.fromkeys(["--", "---", "–", "-"], "—"),
}
_NO_SPACE_BEFORE = frozenset([*".,;:!?)]%", "..."])


class Pieces(NamedTuple):
    """One token for the encoder: its `ids`, which are `scored` (1 or 0), the word `alone`, its `lexicon_ids`."""

    ids: tuple[int, ...]
    scored: tuple[int, ...]
    alone: tuple[int, ...]
    lexicon_ids: tuple[int, int] = (0, 0)


class Window(NamedTuple):
    """One input of the encoder. It scores `words`, which start at token `first` of their sentence."""

    ids: list[int]
    first: int
    words: list[Pieces]
    offset: int  # pieces before the first word


class WindowMaker:
    """Cuts sentences into windows that fit an encoder."""

    def __init__(self, tokenizer: Any, max_positions: int) -> None:
        self.tokenizer = tokenizer
        self.pad_id = tokenizer.pad_token_id
        self.size = min(MAX_WINDOW_PIECES, max_positions - 4)
        marked = tokenizer("a", return_special_tokens_mask=True)
        inside = [i for i, special in enumerate(marked["special_tokens_mask"]) if not special]
        self.prefix, self.suffix = marked["input_ids"][: inside[0]], marked["input_ids"][inside[-1] + 1 :]
        self.pieces = lru_cache(maxsize=1 << 16)(self._pieces)

    def windows(self, tokens: Sequence[str]) -> Iterator[Window]:
        """Windows that score each token once. Those of a long sentence overlap, to give context at their edges."""
        words = list(map(self.pieces, tokens))
        ids = list(chain.from_iterable([word.ids for word in words]))
        if len(ids) <= self.size:
            yield Window([*self.prefix, *ids, *self.suffix], 0, words, len(self.prefix))
            return
        margin = self.size // 5
        starts = np.cumsum([0, *(len(word.ids) for word in words)])
        first = 0
        while first < len(words):
            left = max(0, starts[first] - margin)
            right = min(len(ids), left + self.size)
            limit = right if right == len(ids) else right - margin
            last = max(first + 1, int(np.searchsorted(starts, limit, side="right")) - 1)
            offset = len(self.prefix) + int(starts[first] - left)
            yield Window([*self.prefix, *ids[left:right], *self.suffix], first, words[first:last], offset)
            first = last

    def alone(self, ids: Sequence[int]) -> Window:
        """A word with no sentence around it."""
        word = Pieces(tuple(ids), (1,) * len(ids), tuple(ids))
        return Window([*self.prefix, *ids, *self.suffix], 0, [word], len(self.prefix))

    def collate(self, windows: Sequence[Window], device: torch.device) -> dict[str, Tensor]:
        """`input_ids`, `attention_mask`, `word_ids` and `lexicon_ids` for a batch."""
        input_ids = pad([window.ids for window in windows], self.pad_id)
        positions = np.arange(input_ids.shape[1])
        scored = [word.scored for window in windows for word in window.words]
        sizes = np.fromiter(map(len, scored), np.int64, len(scored))
        ends = np.cumsum(sizes)[np.cumsum([len(window.words) for window in windows]) - 1]
        inside = positions - np.array([[window.offset] for window in windows])
        word_ids = np.full(input_ids.shape, -1)
        word_ids[(inside >= 0) & (inside < np.diff(ends, prepend=0)[:, None])] = np.where(
            np.fromiter(chain.from_iterable(scored), bool), np.arange(len(scored)).repeat(sizes), -1
        )
        mask = positions < np.array([[len(window.ids)] for window in windows])
        lexicon_ids = chain.from_iterable([word.lexicon_ids for window in windows for word in window.words])
        return {
            "input_ids": input_ids.to(device),
            "attention_mask": torch.from_numpy(mask).to(device),
            "word_ids": torch.from_numpy(word_ids).to(device),
            "lexicon_ids": torch.from_numpy(np.fromiter(lexicon_ids, np.int64)).view(-1, 2).to(device),
        }

    def _pieces(self, token: str) -> Pieces:
        """A token's pieces. In `that's` or `(soared),` the first word is scored and the rest is context."""
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", token[:MAX_WORD_CHARACTERS].replace("´", "'")))
        text = text.replace("’", "'").replace("‐", "-")
        parts: list[str] = []
        for part in [text] if _CLITIC.fullmatch(text) and text[0] == "'" else split_tokens(text) or [""]:
            clitic = _CLITIC.fullmatch(part)
            parts += filter(None, clitic.groups()) if clitic else [_SPELLING.get(part, part)]
        head = next((i for i, part in enumerate(parts) if is_word(part)), 0)
        encoded = [self._encode(part) for part in parts]
        before = list(chain.from_iterable(encoded[:head]))[-2:]
        ids = (*before, *chain.from_iterable(encoded[head:]))[:MAX_WORD_PIECES]
        scored = tuple(int(0 <= i - len(before) < len(encoded[head])) for i in range(len(ids)))
        lower = parts[head].lower()
        alone = tuple(encoded[head] if lower == parts[head] else self._encode(lower))
        return Pieces(ids, scored, alone, _lexicon_ids(lower))

    def _encode(self, part: str) -> list[int]:
        attached = part in _NO_SPACE_BEFORE or _CLITIC.fullmatch(part)
        backend = self.tokenizer.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        ids = backend.encode(part if attached else f" {part}", add_special_tokens=False).ids if part else []
        return ids[:MAX_WORD_PIECES] or [self.tokenizer.unk_token_id or self.pad_id]


def _lexicon_ids(word: str) -> tuple[int, int]:
    """Spellings hash to even places and stems to odd ones. Saved models depend on this, the crude stem included."""
    stem = _DOUBLED.sub("", _ENDING.sub("", word))
    return 2 * crc32(word.encode()) % LEXICON_SIZE, 2 * crc32(stem.encode()) % LEXICON_SIZE + 1
