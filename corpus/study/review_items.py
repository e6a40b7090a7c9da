"""Choosing what to review, and showing each item in its sentence. An item is a word or, in Chinese, a metaphor."""

import hashlib
import heapq
import json
import random
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ..words import is_word, split_sentences
from .annotated import PARTS, Document
from .results import Results
from .rows import rest_of_sentence

Place = tuple[int, int]  # a document's number in the results, and the item's index in that document
OPEN, CLOSE = "[[", "]]"  # ASCII, so that they survive being saved in any encoding
REACH = 400  # the most characters of a sentence that are shown on each side


class Item(NamedTuple):
    """What a reviewer is shown (`cells`), and what they are not."""

    doc: str
    cells: dict[str, str]
    label: bool  # the run's own, whatever has been merged since
    merged: bool | None


def least_certain(results: Results, size: int, pos: Collection[str] = (), seed: int = 0) -> list[Place]:
    """The unreviewed items that score nearest the threshold, shuffled so that their order gives nothing away."""
    threshold = results.run.threshold or 0.0

    def margins() -> Iterator[tuple[float, Place]]:
        seen = set()
        for number, document in enumerate(results):
            if (text := hash(document.text)) not in seen:  # or one post, copied 200 times, would be the whole sheet
                seen.add(text)
                scores = document.scores or [row["score"] for row in document.metaphors]
                for index in _reviewable(document, pos):
                    if index not in document.corrections:
                        yield abs(scores[index] - threshold), (number, index)

    places = [place for _, place in heapq.nsmallest(size, margins())]
    random.Random(seed).shuffle(places)
    return places


def random_sample(results: Results, size: int, pos: Collection[str] = (), seed: int = 0) -> list[Place]:
    """A simple random sample, which depends on the seed but not on any score or verdict."""
    draw = random.Random(seed).random
    places = ((number, index) for number, document in enumerate(results) for index in _reviewable(document, pos))
    return heapq.nsmallest(size, places, key=lambda _: draw())


def _reviewable(document: Document, pos: Collection[str]) -> Iterable[int]:
    """Where the user brought their own tokens, punctuation has a score too. Nobody is asked about it."""
    if len(document.starts) <= document.length:
        return in_scope(document, pos)
    words = document.words
    return [index for index in in_scope(document, pos) if is_word(words[index])]


def in_scope(document: Document, pos: Collection[str]) -> Iterable[int]:
    """The indices of a document's items: all, or those of the words with one of some parts of speech."""
    if pos and document.pos:
        return [index for index, tag in enumerate(document.pos) if tag in pos]
    return range(len(document.starts or document.metaphors))


def look_up(results: Results, places: Iterable[Place]) -> tuple[str, dict[Place, Item]]:
    """A short name for these results (one model on these texts), and the items at those places that they have."""
    wanted: dict[int, list[int]] = {}
    for number, index in places:
        wanted.setdefault(number, []).append(index)
    digest, items = hashlib.sha256(results.run.fingerprint.encode()), {}
    for number, document in enumerate(results):
        digest.update(json.dumps([document.name, document.text, document.starts or document.keys]).encode())
        for index in wanted.get(number, ()):
            if index < len(document.starts or document.metaphors):
                cells = (_metaphor_cells if document.metaphors else _word_cells)(document, index)
                label = bool(document.metaphors) or document.labels[index]
                items[number, index] = Item(document.name, cells, label, document.corrections.get(index))
    return digest.hexdigest()[:8], items


def _word_cells(document: Document, index: int) -> dict[str, str]:
    text, start, end = document.text, document.starts[index], document.ends[index]
    offset = max(0, start - REACH)
    first, last = start, end
    for tokens, starts in split_sentences(text[offset : end + REACH]):
        # Where the window cuts into the text, its outermost tokens may be parts of words.
        spans = [(offset + at, offset + at + len(token)) for token, at in zip(tokens, starts, strict=True)]
        spans = [span for span in spans if (span[0] > offset or not offset) and span[1] < end + REACH]
        if spans and spans[0][0] < end and start < spans[-1][1]:
            first, last = min(first, spans[0][0]), max(last, spans[-1][1])
    word = text[start:end][:REACH]
    return {"word": _tidy(word), "pos": document.pos[index], "sentence": _mark(text[first:start], word, text[end:last])}


def _metaphor_cells(document: Document, index: int) -> dict[str, str]:
    text, row = document.text, document.metaphors[index]
    spans = [span for part in ("vehicle", "tenor", "ground") if (span := row["spans"][part])]
    cells = {part: _tidy(row[part] or "") for part in PARTS}
    if not spans:
        return cells | {"sentence": _tidy(text[:REACH])}
    (start, end), first, last = spans[0], min(span[0] for span in spans), max(span[1] for span in spans)
    before, after = rest_of_sentence(text, first, last, REACH)
    return cells | {"sentence": _mark(before + text[first:start], text[start:end], text[end:last] + after)}


def _mark(left: str, item: str, right: str) -> str:
    return f"{_tidy(left)}{OPEN}{_tidy(item)}{CLOSE}{_tidy(right)}".strip()


def _tidy(text: str) -> str:
    """One line, in which the text's own doubled brackets cannot pass for our marks."""
    return re.sub(r"([\[\]])(?=\1)", r"\1 ", re.sub(r"[\s\x00-\x1f\ufffe\uffff]+", " ", text))


def split_marked(sentence: str) -> tuple[str, str, str]:
    """The text before the marked item, the item, and the text after. With no mark, the last two are empty."""
    match = re.fullmatch(r"(.*?)\[\[(?!\[)(.+?)\]\](.*)", sentence, re.DOTALL)
    return (match[1], match[2], match[3]) if match else (sentence, "", "")
