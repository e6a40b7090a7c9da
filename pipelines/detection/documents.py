"""The forms of input to metaphor detection, checked and made into one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from numbers import Integral
from typing import Any, Self

from ...corpus.scripts import require_english
from ...corpus.words import Sentence, check_length, is_word, split_sentences
from ..plain import plain


@dataclass
class Document:
    """A text, with the caller's own `tokens` and `target` if there are any."""

    text: str
    tokens: list[str] | None = None
    target: Any = None

    @classmethod
    def of(cls, value: Any) -> Self:
        """A document from a string, `{"text": ...}` or `{"words": [...]}`."""
        fields = {"text": value} if isinstance(value, str) else value
        if not isinstance(fields, Mapping) or ("text" in fields) == ("words" in fields):
            raise ValueError(f"An input is a string, or a dict with either 'text' or 'words'. Got {value!r:.80}.")
        target = plain(fields.get("target"))
        if "words" in fields:
            words = plain(fields["words"])
            if isinstance(words, str) or not isinstance(words, Sequence) or not all(isinstance(w, str) for w in words):
                raise ValueError(f"'words' must be a list of strings. Got {words!r:.80}.")
            document = cls(" ".join(words), list(words), target)
        elif isinstance(fields["text"], str):
            document = cls(fields["text"], None, target)
        else:
            raise ValueError(f"'text' must be a string. Got {fields['text']!r:.80}.")
        check_length(document.text)
        require_english(document.text)
        return document

    @cached_property
    def sentences(self) -> list[Sentence]:
        """The caller's tokens are one sentence."""
        if self.tokens is None:
            return list(split_sentences(self.text))
        starts = list(accumulate((len(token) + 1 for token in self.tokens[:-1]), initial=0))
        return [Sentence(self.tokens, starts)] if self.tokens else []

    def words(self) -> tuple[list[int], list[str], list[int]]:
        """The tokens that get a row: their places among all tokens, their text, and their offsets."""
        tokens = list(chain.from_iterable([sentence.tokens for sentence in self.sentences]))
        starts = list(chain.from_iterable([sentence.starts for sentence in self.sentences]))
        if self.tokens is not None:
            return list(range(len(tokens))), tokens, starts
        places = [place for place, token in enumerate(tokens) if is_word(token)]
        return places, [tokens[place] for place in places], [starts[place] for place in places]

    def targets(self, words: list[str], starts: list[int]) -> list[int] | None:
        """Which of the document's `words` the caller asked about."""
        target = self.target
        if target is None:
            return None
        if self.tokens is not None:
            if not _is_integer(target) or not 0 <= target < len(words):
                raise ValueError(f"With 'words', the target is an index from 0 to {len(words) - 1}. Got {target!r}.")
            return [int(target)]
        if isinstance(target, str):
            found = [index for index, word in enumerate(words) if _folded(word) == _folded(target.strip())]
        elif isinstance(target, Sequence) and len(target) == 2 and all(map(_is_integer, target)):
            found = [i for i, start in enumerate(starts) if (start, start + len(words[i])) == tuple(target)]
        else:
            raise ValueError(f"With 'text', the target is a word or [start, end]. Got {target!r}.")
        if not found:
            raise ValueError(f"The target {target!r} is not one whole word of the text {self.text[:60]!r}.")
        return found


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _folded(word: str) -> str:
    return word.casefold().replace("’", "'")
