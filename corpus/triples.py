"""A metaphor's three components, and ways to compare them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_SILENT = re.compile(r"[\W_]+|(?<=.)[的地得之]")


class Triple(NamedTuple):
    """What is described, what it is likened to, and what the two share. An unknown part is `""`."""

    tenor: str
    vehicle: str
    ground: str


def as_triple(option: Any) -> Triple:
    """Three strings, or a dict with the three keys, as a `Triple`. `None` becomes `""`."""
    parts = option
    if isinstance(option, Mapping) and all(role in option for role in Triple._fields):
        parts = [option[role] for role in Triple._fields]
    if (
        isinstance(parts, str)
        or not isinstance(parts, Sequence)
        or len(parts) != len(Triple._fields)
        or not all(part is None or isinstance(part, str) for part in parts)
    ):
        raise ValueError(
            f"An option is three strings, [tenor, vehicle, ground], or a dict with those keys, not {option!r:.80}."
        )
    return Triple(*(part or "" for part in parts))


def character_f1(a: str | None, b: str | None) -> float:
    """F1 between the characters of two phrases, in any order and without white space. Two empty phrases match."""
    first, second = (Counter("".join((phrase or "").split())) for phrase in (a, b))
    total = first.total() + second.total()
    return 2 * (first & second).total() / total if total else 1.0


def wording(phrase: str) -> str:
    """A phrase without what a mere respelling changes: width, case, punctuation, spaces and linking particles."""
    return _SILENT.sub("", unicodedata.normalize("NFKC", phrase).casefold().strip())


def wordings(triple: Triple) -> Triple:
    """Equal for two triples when one merely respells the other."""
    return Triple(*map(wording, triple))
