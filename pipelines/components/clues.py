"""What the judge knows about each option: the selector's view, the extractor's, and how it stands among the others."""

from collections.abc import Sequence
from math import log1p

import numpy as np
from numpy.typing import NDArray

from ...corpus.triples import Triple
from .characters import simplified


def clues(text: str, options: Sequence[Triple], logits: NDArray, extracted: Sequence[Triple]) -> NDArray:
    """(options, `CLUES`): the selector's logit, two clues about swapped roles, and eight for each of the parts."""
    text = simplified(text)
    options, extracted = ([Triple(*map(simplified, triple)) for triple in group] for group in (options, extracted))
    rows = []
    for index, option in enumerate(options):
        others = [*options[:index], *options[index + 1 :]] or [option]
        row = [
            logits[index],
            max((_overlap(option.tenor, found.vehicle) for found in extracted), default=0.0),
            max((_overlap(option.vehicle, found.tenor) for found in extracted), default=0.0),
        ]
        for role, part in enumerate(option):
            rivals = [other[role] for other in others]
            row += [
                max((_overlap(part, found[role]) for found in extracted), default=0.0),
                bool(part) and part in text,
                sum(character in text for character in part) / max(1, len(part)),
                log1p(len(part)),
                sum(part == rival for rival in rivals) / len(rivals),
                sum(_overlap(part, rival) for rival in rivals) / len(rivals),
                any(part in rival and part != rival for rival in rivals),
                any(part == other[elsewhere] for other in others for elsewhere in range(3) if elsewhere != role),
            ]
        rows.append(row)
    return np.array(rows, np.float32)


def _overlap(a: str, b: str) -> float:
    """Dice's coefficient over distinct characters."""
    first, second = set(a), set(b)
    return 2 * len(first & second) / max(1, len(first) + len(second))
