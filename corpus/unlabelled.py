"""Plain English text for teachers to label: a mix of NLTK's corpora, or a user's files."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .banks import english_ratings, sentence_key
from .english import UNKNOWN, LabelledSentence, labelled
from .files.inputs import Reading, Say, find_files, read_documents
from .words import is_word, split_sentences

MIX = "nltk-mix"
RATED = "nltk-mix-rated"  # the same sentences, with a language model's rating of each word that was in doubt
# Each corpus's share of the sentences. Brown itself has fifteen genres; of the web text, overheard talk is used.
SHARES = {"brown": 0.56, "reuters": 0.08, "abc": 0.1, "movie_reviews": 0.08, "state_union": 0.06, "webtext": 0.12}
MIX_SENTENCES = 40_000
LENGTHS = range(4, 46)  # in words


def load_unlabelled(names: Sequence[str], say: Say, encoding: str | None = None) -> list[LabelledSentence]:
    """The sentences of any files or folders that `tropekit detect` reads, and then those of `MIX` or `RATED`."""
    sentences = []
    if paths := [Path(name) for name in names if name not in (MIX, RATED)]:
        for document in read_documents(find_files(paths, None, say), Reading(encoding=encoding), say):
            if isinstance(document, ValueError):
                raise document
            sentences += [_rated(sentence.tokens, {}) for sentence in split_sentences(document.masked)]
        if not sentences:
            raise ValueError(f"There is no text in {', '.join(map(str, paths))}.")
    if MIX in names or RATED in names:
        ratings = english_ratings() if RATED in names else {}
        sentences += [_rated(words, ratings.get(sentence_key(words), {})) for words in _mix()]
    return sentences


def _rated(words: list[str], ratings: dict[int, float]) -> LabelledSentence:
    labels: list[Any] = [ratings.get(place, UNKNOWN) for place in range(len(words))]
    return labelled(words, labels)


def _mix() -> list[list[str]]:
    rng, sentences = random.Random(0), []
    for name, share in SHARES.items():
        usable = [words for words in _nltk_sentences(name) if _is_prose(words)]
        sentences += rng.sample(usable, round(share * MIX_SENTENCES))
    return rng.sample(sentences, len(sentences))


def _nltk_sentences(name: str) -> Iterator[list[str]]:
    import nltk.corpus

    corpus = getattr(nltk.corpus, name)
    try:
        files = ["overheard.txt"] if name == "webtext" and corpus.fileids() else corpus.fileids()[:3000]
    except LookupError as error:
        raise OSError(f"{MIX} needs NLTK's corpora. Run `python -m nltk.downloader {' '.join(SHARES)}`.") from error
    if name == "brown":  # tagged, and with its semicolons and question marks doubled
        for words in corpus.sents():
            yield [word for place, word in enumerate(words) if is_word(word) or words[place - 1 : place] != [word]]
        return
    for file in files:
        lines = corpus.raw(file).splitlines()
        if name == "webtext":
            lines = [line.partition(": ")[2] for line in lines]
        text = " ".join(lines[1:]) if name == "reuters" else "\n\n".join(lines)  # Reuters wraps, under a headline
        yield from (sentence.tokens for sentence in split_sentences(text))


def _is_prose(tokens: list[str]) -> bool:
    return sum(map(is_word, tokens)) in LENGTHS and sum(map(str.isalpha, tokens)) > 0.7 * len(tokens)
