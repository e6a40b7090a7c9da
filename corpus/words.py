"""English text as sentences of tokens. A token is a word or a piece of punctuation."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import regex

MAX_CHARACTERS = 20_000_000
CONTENT_POS = ("NOUN", "VERB", "ADJ", "ADV")

_ABBREVIATION = r"(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Rev|Gen|Gov|Sen|Rep|Capt|Col|Sgt|Lt|Fig|vs|cf)\."
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTERS = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}\xad\u200b\u2060]--[{_UNSPACED}]]*+"
_TOKEN = regex.compile(
    rf"""
      (?:https?://|www\.)[!#-;=?-Z_a-z~]*[A-Za-z0-9/]           # a URL, less the punctuation after it
    | {_ABBREVIATION} | (?:[A-Za-z]\.){{2,}}+(?![A-Za-z])       # Dr.  U.S.
    | {_LETTERS}(?:(?:[-‐‑'’&@_]|(?<=\d)[.,:](?=\d)){_LETTERS})*+  # don't  well-worn  1,000.5
    | [{_UNSPACED}][{_UNSPACED}\p{{M}}]*+
    | \.{{2,}} | -{{2,}} | `` | ''
    | (?![\s\p{{C}}])\X                                         # one mark or emoji
    """,
    regex.VERBOSE | regex.V1,
)
_LINE_BREAK = r"(?>\r\n|[\n\r])"
_SENTENCE_END = regex.compile(
    rf"""
      [.!?](?<!\b{_ABBREVIATION}|\b[A-HJ-Z]\.|\.[A-Za-z]\.)["'’”)\]]*+(?=\s++[^\p{{Ll}}])
    | [。！？\u2029] | {_LINE_BREAK}[^\S\r\n]*+{_LINE_BREAK}
    """,
    regex.VERBOSE,
)
_WORD = regex.compile(r"[\p{L}\p{N}]")
_ATTACHES_LEFT = regex.compile(r"(?i)[.,;:!?%)\]’”']+|n['’]t|['’](?:s|re|ve|ll|d|m)")


class Sentence(NamedTuple):
    """Tokens, and where each starts in the text."""

    tokens: list[str]
    starts: list[int]


def check_length(text: str) -> None:
    """Refuse a document that is too long to annotate."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"A document has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Split it.")


@lru_cache(maxsize=1 << 16)
def is_word(token: str) -> bool:
    """Whether a token has a letter or digit. Punctuation and emoji do not."""
    return _WORD.search(token) is not None


def split_tokens(text: str) -> list[str]:
    """The tokens of a text, with no regard to sentences."""
    return list(chain.from_iterable(map(_split_unspaced, text.split())))


@lru_cache(maxsize=1 << 16)
def _split_unspaced(run: str) -> list[str]:
    """No token has a space in it, and runs between spaces recur, so the pattern is matched once for each."""
    return _TOKEN.findall(run)


def split_sentences(text: str) -> Iterator[Sentence]:
    """The sentences of a text. A blank line ends one; a single line break does not."""
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        if tokens := split_tokens(text[start:end]):
            starts = []
            for token in tokens:
                starts.append(start := text.index(token, start))
                start += len(token)
            yield Sentence(tokens, starts)
        start = end


def as_typed(tokens: Sequence[str]) -> tuple[str, list[int]]:
    """A corpus's tokens joined as a person would type them, and where each starts in that text."""
    parts: list[str] = []
    starts: list[int] = []
    length, after_opener, quoting = 0, True, False
    for token in tokens:
        quoting ^= token == '"'
        closes = _ATTACHES_LEFT.fullmatch(token) or (token == '"' and not quoting)
        space = "" if after_opener or closes else " "
        parts.append(space + token)
        starts.append(length + len(space))
        length += len(parts[-1])
        after_opener = token in ("(", "[", "‘", "“", "``", "$", "£") or (token == '"' and quoting)
    return "".join(parts), starts
