"""The components model over readings: batches by length, and the results put back in order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.scripts import simplified
from ...corpus.triples import Triple, character_f1
from ..batching import run_batches
from .characters import PieceMaker
from .extraction import Found, extract
from .readings import Reading, question_reading, sentence_readings


class Outcome(NamedTuple):
    """What the extractor `found` in a reading, whatever its score, and the selector's logit for each option."""

    found: list[Found]
    logits: NDArray


class Reader:
    """Runs a components model as it is given, at whatever precision and on whatever device."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.maker = PieceMaker(model.tokenizer)

    def __call__(self, readings: Sequence[Reading]) -> list[Outcome]:
        pieces = list(map(self.maker, readings))
        outcomes: dict[int, Outcome] = {}

        def read(batch: list[int]) -> None:
            output = self.model(**self.maker.collate([pieces[index] for index in batch], self.model.device))
            columns = output.presence.sigmoid(), output.anchors.sigmoid(), output.pointers.softmax(-1), output.options
            for index, presence, anchors, pointers, logits in zip(
                batch, *(c.cpu().numpy() for c in columns), strict=True
            ):
                reading = readings[index]
                found = extract(reading, float(presence), anchors, pointers)
                outcomes[index] = Outcome(found, logits[: len(reading.options)])

        run_batches(read, [len(item.input_ids) for item in pieces], self.model.device)
        return [outcomes[index] for index in range(len(readings))]

    def clues(self, texts: Sequence[str], options: Sequence[Sequence[Triple]]) -> list[NDArray]:
        """For each question, the clues (options, `CLUES`) that the judge weighs.

        Options are read once each and in sorted order, so not even rounding depends on the order they came in.
        """
        readings = [question_reading(text, sorted(set(given))) for text, given in zip(texts, options, strict=True)]
        tables = []
        for reading, outcome, given in zip(readings, self(readings), options, strict=True):
            extracted = [found.triple(reading.text) for found in outcome.found]
            logits = dict(zip(reading.options, outcome.logits, strict=True))
            tables.append(np.array([[logits[option], *_agreement(option, extracted)] for option in given], np.float32))
        return tables

    def choose(self, texts: Sequence[str], options: Sequence[Sequence[Triple]]) -> list[list[float]]:
        """For each question, its options' probabilities."""
        judge = self.model.judge.cpu().numpy().astype(np.float64)
        weights = (np.exp((logits := (table * judge).sum(1)) - logits.max()) for table in self.clues(texts, options))
        return [(weight / np.sort(weight).sum()).tolist() for weight in weights]

    def find(self, texts: Sequence[str]) -> list[list[Found]]:
        """For each text, the candidates in all of its sentences, whatever their score."""
        readings = [(index, reading) for index, text in enumerate(texts) for reading in sentence_readings(text)]
        found: list[list[Found]] = [[] for _ in texts]
        for (index, _), outcome in zip(readings, self([reading for _, reading in readings]), strict=True):
            found[index] += outcome.found
        return found


def _agreement(option: Triple, extracted: Sequence[Triple]) -> list[float]:
    """For each part of an option, its best character F1 with the same part of an extracted metaphor."""
    return [
        max((character_f1(simplified(part), simplified(found[role])) for found in extracted if found[role]), default=0)
        for role, part in enumerate(option)
    ]
