"""A run's units of work. They depend on the input alone, so any number of processes and restarts agree on them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from ..words import split_sentences
from .annotated import Document

_OVERHEAD = 20  # what a document costs besides its text, in characters
_WINDOW = 3000


@dataclass
class Chunk:
    """Several whole documents, or one piece of a long one, which then starts `offset` characters into it."""

    documents: list[Document]
    offset: int = 0

    @property
    def characters(self) -> int:
        return sum(len(document.text) for document in self.documents)


def chunks_of(documents: Iterable[Document], size: int, divide: bool) -> Iterator[Chunk]:
    """Chunks of about `size` characters. With `divide`, a book is saved, shared out and shown to progress in pieces."""
    group: list[Document] = []
    total = 0
    for document in documents:
        long = divide and len(document.text) > 2 * size and not document.tokenised
        if not long:
            group.append(document)
            total += len(document.text) + _OVERHEAD
        if group and (long or total >= size):
            yield Chunk(group)
            group, total = [], 0
        if long:
            yield from _pieces(document, size)
    if group:
        yield Chunk(group)


def _pieces(document: Document, size: int) -> Iterator[Chunk]:
    edges = [0, *_cuts(document.masked, size), len(document.text)]
    pieces = list(pairwise(edges))
    spans: list[list[list[int]]] = [[] for _ in pieces]  # what is ignored in each piece
    for first, last in document.ignored:
        for number in range(bisect_right(edges, first) - 1, bisect_left(edges, last)):
            start, end = pieces[number]
            spans[number].append([max(first, start) - start, min(last, end) - start])
    for (start, end), ignored in zip(pieces, spans, strict=True):
        yield Chunk([Document(document.name, document.text[start:end], document.columns, ignored=ignored)], start)


def _cuts(text: str, size: int) -> Iterator[int]:
    """Offsets about `size` apart, each between two English sentences, which the model never reads across."""
    position = size
    while position < len(text):
        # The window may open in the middle of "Dr.", so its first sentence is not to be trusted.
        sentences = list(islice(split_sentences(text[position : position + _WINDOW]), 1, 3))
        if len(sentences) == 2 and all(re.search("[A-Za-z]", "".join(tokens)) for tokens, _ in sentences):
            yield position + sentences[1].starts[0]
            position += size
        position += _WINDOW
