"""From the extractor's logits to spans of the text."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.triples import Triple
from .characters import Reading

MAX_PHRASE = 20  # units
FURTHER = 0.5  # how likely an anchor must be to give a sentence a second metaphor
UNWRITTEN = {"tenor": 0.85, "ground": 0.5}  # how sure the model must be that a part is not in the text


class Found(NamedTuple):
    """A metaphor's score, and the `[start, end]` of its sentence and of each part that is written."""

    score: float
    tenor: list[int] | None
    vehicle: list[int]
    ground: list[int] | None
    sentence: list[int]

    def triple(self, text: str) -> Triple:
        return Triple(*(text[slice(*span)] if span else "" for span in self[1:4]))


def extract(reading: Reading, presence: float, anchors: NDArray, pointers: NDArray) -> list[Found]:
    """A reading's likeliest metaphor, however unlikely, and any further ones. The arguments are probabilities."""
    size = len(reading.units)
    anchors, edges = anchors[1 : size + 1], np.array([reading.text[start].isalnum() for start, _ in reading.units])
    order = [int(unit) for unit in np.argsort(-anchors, kind="stable") if edges[unit]]
    found: list[Found] = []
    taken = np.zeros(size, bool)
    for rank, anchor in enumerate(order):
        if rank and anchors[anchor] < FURTHER:
            break
        to_units = pointers[anchor + 1, :, 1 : size + 1] * edges
        nearest = max(0, anchor - MAX_PHRASE + 1)
        first = nearest + int((to_units[0] + 1e-9 * edges)[nearest : anchor + 1].argmax())
        if taken[first : anchor + 1].any():
            continue
        taken[first : anchor + 1] = True
        parts: list[list[int] | None] = []
        for name, row in (("tenor", 1), ("ground", 3)):
            best = _best_span(to_units[row], to_units[row + 1], first, anchor)
            parts.append(reading.span(*best) if best and pointers[anchor + 1, row + 1, 0] < UNWRITTEN[name] else None)
        if anchor in reading.own:
            score = min(presence, float(anchors[anchor])) if rank else presence
            found.append(Found(score, parts[0], reading.span(first, anchor), parts[1], reading.span(0, -1)))
    return found


def _best_span(starts: NDArray, ends: NDArray, first: int, last: int) -> tuple[int, int] | None:
    """The likeliest phrase that does not touch the vehicle, which runs from `first` to `last`."""
    joint = np.tril(np.triu(np.outer(starts, ends)), MAX_PHRASE - 1)
    joint[: last + 1, first:] = 0
    start, end = np.unravel_index(joint.argmax(), joint.shape)
    return (int(start), int(end)) if joint[start, end] > 0 else None
