"""Chinese text cut into what the encoder reads at one time.

A unit is one character, or one run of Latin letters or digits. White space is passed over, so it changes no result.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from ...corpus.scripts import simplified
from ...corpus.triples import Triple

MAX_SENTENCE = 112  # units of a sentence that are searched in one window
MARGIN = 24  # units of context on each side of such a window
MAX_QUESTION = 320  # units of a text that the selector reads

UNIT = regex.compile(r"[\p{Latin}\d]++|(?![\s\p{C}])\X")
_MARKER = r"[就真好活又多很还還也更倒]?(?:像|仿佛|彷彿|[犹猶宛]如|如同|好[似比]|恰似)"
# A sentence that opens with "like ..." has its tenor in the one before, so the two stay together.
_SENTENCE_END = regex.compile(rf"[。！？!?]++[”’」』）)\"]*+(?!\s*+{_MARKER})|(?>\r\n|[\n\r])[^\S\r\n]*+[\r\n]")
_SIMILE = regex.compile(_MARKER)
_CLAUSE = regex.compile(r"[^，,；;。！？!?]++[，,；;。！？!?]*+")
_NO_SUBJECT = regex.compile(
    r"(?:\W|[远遠近]看|看[上起][去来來]|[时時]而|有[时時]候?|有[的些]|一[会會][儿兒]|[简簡]直|[既却卻而但则則都不正它们們他她])*+"
)

Span = tuple[int, int]


class Reading(NamedTuple):
    """One input of the encoder: the `units` of `text` that it sees, the `own` ones that it answers for, and options."""

    text: str
    units: list[Span]
    own: range
    options: Sequence[Triple] = ()

    def span(self, first: int, last: int) -> list[int]:
        """Offsets in the text of the units from `first` to `last`."""
        return [self.units[first][0], self.units[last][1]]


def sentence_readings(text: str) -> Iterator[Reading]:
    """Readings that between them answer once for each unit of a text."""
    ends = [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    for sentence in pairwise([0, *ends]):
        for context, start, end in _parallel_parts(text, *sentence):
            before = [match.span() for match in UNIT.finditer(text, context, start)][-MARGIN:]
            units = before + [match.span() for match in UNIT.finditer(text, start, end)]
            for first in range(len(before), len(units), MAX_SENTENCE):
                left, last = max(0, first - MARGIN), min(len(units), first + MAX_SENTENCE)
                yield Reading(text, units[left : last + MARGIN], range(first - left, last - left))


def _parallel_parts(text: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """A sentence cut before each simile, after its first, that has a subject of its own: 眼睛像星星，眉毛像柳叶.

    The model learned from single metaphors, and reads such parts better one at a time. Each is given as where its
    context starts, which is after the simile before it, and where the part itself starts and ends.
    """
    context, after_simile = start, None
    for clause in _CLAUSE.finditer(text, start, end):
        if marker := _SIMILE.search(clause[0]):
            if after_simile and not _NO_SUBJECT.fullmatch(clause[0][: marker.start()]):
                yield context, start, clause.start()
                context, start = after_simile, clause.start()
            after_simile = clause.end()
    yield context, start, end


def question_reading(text: str, options: Sequence[Triple]) -> Reading:
    """A text with its options. Of a long text, the stretch is read that has most in common with them."""
    units = [match.span() for match in UNIT.finditer(text)]
    if len(units) > MAX_QUESTION:
        pairs = {simplified(part)[i : i + 2] for option in options for part in option for i in range(len(part) - 1)}
        plain = simplified(text)
        hits = np.array([plain[start : start + 2] in pairs for start, _ in units], float)
        first = int(np.convolve(hits, np.hanning(MAX_QUESTION) + 1, "valid").argmax())
        units = units[first : first + MAX_QUESTION]
    return Reading(text, units, range(len(units)), options)
