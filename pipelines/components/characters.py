"""Chinese text and options to the components model's tensors. Training and inference both go through here.

A unit is one character, or one run of Latin letters or digits, and becomes one piece. White space is passed over and
traditional characters are read as simplified ones, so neither changes a result.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor

from ...corpus.triples import Triple
from ..batching import pad

MAX_SENTENCE = 112  # units of a sentence that are searched in one window
MARGIN = 24  # units of context on each side of such a window
MAX_QUESTION = 320  # units of a text that the selector reads
MAX_PART = 40  # units of an option's tenor, vehicle or ground

_UNIT = regex.compile(r"[\p{Latin}\d]++|(?![\s\p{C}])\X")
_MARKER = r"[就真好活又多很还也更倒]?(?:像|仿佛|彷彿|[犹猶宛]如|如同|好[似比]|恰似)"
# A sentence that opens with "like ..." has its tenor in the one before, so the two stay together.
_SENTENCE_END = regex.compile(rf"[。！？!?]++[”’」』）)\"]*+(?!\s*+{_MARKER})|(?>\r\n|[\n\r])[^\S\r\n]*+[\r\n]")
_SIMILE = regex.compile(_MARKER)
_CLAUSE = regex.compile(r"[^，,；;。！？!?]++[，,；;。！？!?]*+")
_NO_SUBJECT = regex.compile(
    r"(?:\W|[远遠近]看|看[上起][去来來]|[时時]而|有[时時]候?|有[的些]|一[会會][儿兒]|[简簡]直|[既却卻而但则則都不正它们們他她])*+"
)
_SPELLING = str.maketrans("“”‘’—…", "\"\"''-.")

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


class Pieces(NamedTuple):
    """A reading as the model's four inputs."""

    input_ids: list[int]
    position_ids: list[int]
    segments: list[int]
    roles: list[int]


@cache
def _converter(direction: str) -> Any:
    from opencc import OpenCC

    return OpenCC(direction)


@lru_cache(maxsize=1 << 15)
def _simplified_character(character: str) -> str:
    return _converter("t2s").convert(character)[:1] if "\u3400" <= character <= "\u9fff" else character


def simplified(text: str) -> str:
    """A text in simplified script, character for character."""
    return "".join(map(_simplified_character, text))


def in_script_of(text: str, phrase: str) -> str:
    """A phrase given in simplified script, in the script that `text` uses."""
    changed = sum(map(str.__ne__, text, simplified(text)))
    return _converter("s2t").convert(phrase) if changed > len(text) // 20 else phrase


def sentence_readings(text: str) -> Iterator[Reading]:
    """Readings that between them answer once for each unit of a text."""
    ends = [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    for sentence in pairwise([0, *ends]):
        for context, start, end in _parallel_parts(text, *sentence):
            before = [match.span() for match in _UNIT.finditer(text, context, start)][-MARGIN:]
            units = before + [match.span() for match in _UNIT.finditer(text, start, end)]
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
    units = [match.span() for match in _UNIT.finditer(text)]
    if len(units) > MAX_QUESTION:
        pairs = {simplified(part)[i : i + 2] for option in options for part in option for i in range(len(part) - 1)}
        plain = simplified(text)
        hits = np.array([plain[start : start + 2] in pairs for start, _ in units], float)
        first = int(np.convolve(hits, np.hanning(MAX_QUESTION) + 1, "valid").argmax())
        units = units[first : first + MAX_QUESTION]
    return Reading(text, units, range(len(units)), options)


class PieceMaker:
    """Turns readings into the model's inputs."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.first, self.last = tokenizer.cls_token_id, tokenizer.sep_token_id
        self.piece = lru_cache(maxsize=1 << 15)(self._piece)

    def __call__(self, reading: Reading) -> Pieces:
        """Piece 0 is the opening mark, so unit `i` is piece `i + 1`. An option reads "tenor 像 vehicle ， ground"."""
        ids = [self.first, *(self.piece(reading.text[start:end]) for start, end in reading.units), self.last]
        length = len(ids)
        pieces = Pieces(ids, list(range(length)), [0] * length, [-1] * length)
        for segment, option in enumerate(reading.options, 1):
            before = len(ids)
            for role, (part, joint) in enumerate(zip(option, ("像", "，", ""), strict=True)):
                units = _UNIT.findall(part)[:MAX_PART]
                ids += map(self.piece, [*units, *joint])
                pieces.roles.extend([role] * len(units) + [-1] * len(joint))
            pieces.position_ids.extend(range(length, length + len(ids) - before))
            pieces.segments.extend([segment] * (len(ids) - before))
        return pieces

    def collate(self, batch: Sequence[Pieces], device: torch.device) -> dict[str, Tensor]:
        """The model's inputs for a batch."""
        padding = self.tokenizer.pad_token_id, 0, -1, -1
        columns = zip(Pieces._fields, zip(*batch, strict=True), padding, strict=True)
        return {name: pad(rows, value).to(device) for name, rows, value in columns}

    def _piece(self, unit: str) -> int:
        spelling = simplified(unit[:30]).lower().translate(_SPELLING)
        return next(iter(self.tokenizer(spelling, add_special_tokens=False)["input_ids"]), self.tokenizer.unk_token_id)
