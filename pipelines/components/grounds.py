"""Grounds that a text leaves unsaid: the selector picks among those that are usual for the vehicle."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ...corpus.banks import chinese_grounds
from ...corpus.scripts import in_script_of, simplified
from ...corpus.triples import Triple
from .reader import Reader
from .readings import question_reading

LONGEST_VEHICLE = 6
_usual_grounds = cache(chinese_grounds)


def infer_grounds(reader: Reader, sentences: Sequence[str], triples: Sequence[Triple]) -> list[str | None]:
    """Each triple's ground: its own, or else the best of its vehicle's usual ones, or else `None`."""
    grounds: list[str | None] = [triple.ground or None for triple in triples]
    readings = {
        index: question_reading(sentences[index], [triple._replace(ground=ground) for ground in candidates])
        for index, triple in enumerate(triples)
        if not triple.ground and (candidates := _candidates(triple.vehicle))
    }
    for (index, reading), outcome in zip(readings.items(), reader(list(readings.values())), strict=True):
        best = (outcome.logits - np.arange(len(outcome.logits))).argmax()  # the most usual come first
        grounds[index] = in_script_of(reading.text, reading.options[int(best)].ground)
    return grounds


def _candidates(vehicle: str) -> list[str]:
    """A Chinese phrase ends in its head, so the longest known ending is looked up."""
    ending = simplified("".join(vehicle.split()))[-LONGEST_VEHICLE:]
    known = _usual_grounds()
    return next((known[ending[start:]] for start in range(len(ending)) if ending[start:] in known), [])
