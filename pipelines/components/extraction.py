"""From the extractor's probabilities to spans of the text."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.scripts import simplified
from ...corpus.triples import Triple
from .readings import Reading

MAX_PHRASE = 20  # units
FURTHER = 0.5  # how likely an anchor must be to give a sentence a second metaphor
UNWRITTEN = {"tenor": 0.85, "ground": 0.75}  # how sure the model must be that a part is not in the text
CANDIDATES = 10
SHARED = 0.1  # the odds that a part lies in the clause of an earlier metaphor

_CLAUSE_ENDS = set("，,。；;！!？?：:")
_NEVER_FIRST = set("的地得之着了上中里下般与和")
_NEVER_LAST = {"p", "c", "d", "uj", "ul", "uv", "ud", "uz"}  # jieba's prepositions, conjunctions, adverbs, particles
_BINDS_NEXT = set("不没无未非被")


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
    phrases, size = _Phrases(reading), len(reading.units)
    anchors = anchors[1 : size + 1]
    order = [int(unit) for unit in np.argsort(-anchors, kind="stable") if phrases.letters[unit]]
    order = order[:1] + [unit for unit in order[1:] if anchors[unit] >= FURTHER]
    found: list[Found] = []
    taken = np.zeros(size, bool)
    for rank, anchor in enumerate(order):
        to_units = pointers[anchor + 1, :, 1 : size + 1] + 1e-12
        first, _ = phrases.best(np.outer(to_units[0], np.arange(size) == anchor)) or (anchor, anchor)
        if taken[first : anchor + 1].any():
            continue
        taken[first : anchor + 1] = True
        reach = phrases.reach(anchor, order)
        parts: list[list[int] | None] = []
        for name, row in (("tenor", 1), ("ground", 3)):
            joint = np.outer(to_units[row] * reach, to_units[row + 1])
            joint[: anchor + 1, first:] = 0  # phrases that touch the vehicle
            best = pointers[anchor + 1, row : row + 2, 0].mean() < UNWRITTEN[name] and phrases.best(joint)
            parts.append(reading.span(best[0], phrases.with_particle(best[1])) if best else None)
        if anchor in reading.own:
            score = min(presence, float(anchors[anchor])) if rank else presence
            found.append(Found(score, parts[0], reading.span(first, anchor), parts[1], reading.span(0, -1)))
    return found


class _Phrases:
    """Which runs of a reading's units can be a phrase, and which of those start and end where words do."""

    def __init__(self, reading: Reading) -> None:
        import rjieba

        self.characters = characters = simplified("".join(reading.text[start] for start, _ in reading.units))
        self.letters = np.array([character.isalnum() for character in characters], bool)
        self.clause = clause = np.cumsum([character in _CLAUSE_ENDS for character in characters])
        openers = self.letters & np.array([character != "像" for character in characters], bool)
        possible = np.outer(openers, self.letters) & (clause[:, None] == clause)
        self.possible = np.tril(np.triu(possible), MAX_PHRASE - 1)
        self.starts, self.ends = np.zeros((2, len(characters)), bool)
        end = 0
        for word, tag in rjieba.tag(characters):
            start, end = end, end + len(word)
            after_binder = characters[start - 1 : start] in _BINDS_NEXT
            self.starts[start] = not (word in _NEVER_FIRST or word[0] in "的般" or after_binder)
            self.ends[end - 1] = tag not in _NEVER_LAST

    def reach(self, anchor: int, anchors: list[int]) -> NDArray:
        """How likely each unit is to belong to the metaphor at `anchor`, given the sentence's other metaphors.

        In 眼睛是星星，眉毛是柳叶 each clause keeps to itself; a later clause may still share an earlier one's tenor.
        """
        own, others = self.clause[anchor], self.clause[anchors]
        earlier, later = others[others < own].max(initial=-1), others[others > own].min(initial=len(self.clause) + 1)
        return np.where(self.clause <= earlier, SHARED, self.clause < later)

    def with_particle(self, last: int) -> int:
        """A phrase's last unit, taking in a 的 that closes its clause, as in 弯弯的。"""
        following = self.characters[last + 1 : last + 3]
        return last + (following[:1] == "的" and not following[1:].isalnum())

    def best(self, joint: NDArray) -> tuple[int, int] | None:
        """The first and last unit of a phrase, from the probabilities (first, last) of all.

        People differ on how much of 一条无声的河流 is the vehicle, so the likeliest span is often an extreme one.
        Of the likely spans that are whole words, the one is taken that overlaps the others best (minimum Bayes risk).
        """
        joint = joint * self.possible
        places = np.flatnonzero(joint)
        places = places[np.argsort(-joint.flat[places], kind="stable")[:CANDIDATES]]
        if not len(places):
            return None
        (first, last), likelihood = np.unravel_index(places, joint.shape), joint.flat[places]
        whole = self.starts[first] & (self.ends[last] | (last == last[0])) | (likelihood >= likelihood.sum() / 2)
        shared = (np.minimum.outer(last, last) - np.maximum.outer(first, first) + 1).clip(min=0)
        overlap = 2 * shared / np.add.outer(last - first + 1, last - first + 1)
        gain = ((overlap >= 0.5) + overlap / 2) @ np.sqrt(likelihood)  # the root tempers an overconfident model
        chosen = (gain * whole).argmax()
        return int(first[chosen]), int(last[chosen])
