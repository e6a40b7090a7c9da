"""What the explicit view knows about a word (the paper's I): its lemma, and that lemma's senses and examples."""

import re
import sys
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from ...corpus.words import CONTENT_POS
from .base import Dictionary, DictionaryError, Sense, Unstorable
from .oxford import Oxford
from .sense_file import SenseFile
from .wordnet import WordNet

__all__ = [
    "Dictionary",
    "DictionaryError",
    "Oxford",
    "Sense",
    "SenseFile",
    "Unstorable",
    "WordNet",
    "as_dictionary",
    "lemma",
    "senses_for",
]

NEAR_MATCH = 0.6
_LOOK_UP_AS = {"PROPN": "NOUN", "AUX": "VERB", "X": ""}
_CLITIC = re.compile(r"(?<=\w)(?:n't|'(?:s|re|ve|ll|d|m))$")
_PLACEHOLDER = re.compile(r"\b(?:somebody|someone|one)'s")
_NEGATED = {"can't": "can", "won't": "will", "shan't": "shall", "ain't": "be"}


def as_dictionary(value: Any) -> Dictionary | None:
    """The dictionary that a `dictionary=` value names; `None` for `False`. Nothing is downloaded yet."""
    if value is False:
        return None
    if value is None or value is True or value == "wordnet":
        return WordNet()
    if value == "oxford":
        return Oxford()
    if isinstance(value, Dictionary):
        return value
    if isinstance(value, str | PathLike) and (file := Path(value).expanduser()).is_file():
        return SenseFile(file)
    raise ValueError(f"dictionary must be 'wordnet', 'oxford', False or a file of senses that exists, not {value!r}.")


def lemma(word: str, pos: str = "") -> str:
    """A word's dictionary form, in lower case. A name, or a word that WordNet lacks, is only put in lower case."""
    return _lemmas(word, pos)[0]


def senses_for(
    dictionary: Dictionary | None, word: str, pos: str, sentence: str, required: bool = False
) -> list[Sense]:
    """The senses of a word's lemma in its part of speech, less any example that is nearly `sentence` itself.

    A dictionary that cannot be had is an error if it is `required`; otherwise that is said once, and there are none.
    """
    if dictionary is None:
        return []
    try:
        senses = _look_up(dictionary, word, _LOOK_UP_AS.get(pos, pos))
    except DictionaryError as error:
        if required:
            raise
        _say_once(str(error))
        return []
    return [
        {
            "definition": sense["definition"],
            "examples": [text for text in sense["examples"] if not _near(text, sentence)],
        }
        for sense in senses
    ]


@lru_cache(maxsize=1 << 17)
def _lemmas(word: str, pos: str) -> list[str]:
    folded = word.lower().replace("’", "'").encode(errors="replace").decode()
    form = _NEGATED.get(folded) or _CLITIC.sub("", folded)
    part = _LOOK_UP_AS.get(pos, pos)
    if pos == "PROPN" or part not in (*CONTENT_POS, ""):
        return [form]
    try:
        return WordNet().lemmas(form, part) or [form]
    except DictionaryError as error:
        _say_once(str(error))
        return [form]


def _look_up(dictionary: Dictionary, word: str, pos: str) -> list[Sense]:
    """The senses of every reading, as "lie" and "lay" for "lay". A content word with none was mistagged: try any."""
    senses = [sense for headword in _lemmas(word, pos) for sense in dictionary.senses(headword, pos)]
    return _look_up(dictionary, word, "") if not senses and pos in CONTENT_POS else senses


def _near(example: str, sentence: str) -> bool:
    """MOH-X is WordNet's own examples, trimmed and reworded, so most of the shorter one's words make a match."""
    a, b = _words(example), _words(sentence)
    return len(a & b) >= NEAR_MATCH * min(len(a), len(b))


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> frozenset[str]:
    """A text's words, less a dictionary's placeholders. A long one is known by its ends, in case of a misspelling."""
    words = re.findall(r"[^\W_]+", _PLACEHOLDER.sub("", text.lower()))
    return frozenset(word if len(word) < 8 else f"{word[:2]}…{word[-4:]}" for word in words)


@cache
def _say_once(problem: str) -> None:
    print(f"tropekit: {problem} Going on without it.", file=sys.stderr)
