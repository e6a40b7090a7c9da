"""A trained model's scores as further targets: to distil it, or to keep what it knows while it is being corrected."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from ...corpus.english import UNKNOWN
from ...modeling.melbert import POS_TAGS
from ...pipelines.detection.scoring import Scorer
from .calibration import sigmoid

OVERRULED = 0.6  # the share of a part of speech's flagged words that must be corrected for it to count as a rule


def distil(teacher: Scorer, sentences: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sentences whose labels are averaged with the teacher's scores, which also stand in for unknown labels."""
    output = teacher([sentence["words"] for sentence in sentences])
    labels, scores = _labels(sentences), sigmoid(output.logits)
    return _relabelled(sentences, np.where(labels == UNKNOWN, scores, (labels + scores) / 2), output.pos)


def anchor(model: Scorer, sentences: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sentences in which unlabelled words hold the model to its present scores.

    Without this, a few hundred corrections drag every other word along with them. Words that the corrections speak
    against are left free: a corrected word in the same part of speech, and a part of speech that is overruled.
    """
    output = model([sentence["words"] for sentence in sentences])
    labels, flagged = _labels(sentences), output.scores >= model.model.config.threshold
    tokens = (pair for sentence in sentences for pair in zip(sentence["words"], sentence["pos"], strict=True))
    uses = [(word.lower(), given or POS_TAGS[guess]) for (word, given), guess in zip(tokens, output.pos, strict=True)]
    known = labels != UNKNOWN
    corrected = known & (flagged != (labels == 1))
    checked, rejected = Counter(output.pos[known & flagged].tolist()), Counter(output.pos[corrected & flagged].tolist())
    corrected_uses = set(compress(uses, corrected))
    free = np.isin(output.pos, [pos for pos in checked if rejected[pos] > OVERRULED * checked[pos]])
    free |= np.array([use in corrected_uses for use in uses])
    return _relabelled(sentences, np.where(known | free, labels, sigmoid(output.logits)), output.pos)


def _labels(sentences: Sequence[dict[str, Any]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(sentence["labels"] for sentence in sentences), float)


def _relabelled(sentences: Sequence[dict[str, Any]], labels: np.ndarray, tags: np.ndarray) -> list[dict[str, Any]]:
    cuts = np.cumsum([len(sentence["words"]) for sentence in sentences])[:-1]
    return [
        {
            **sentence,
            "labels": targets.round(3).tolist(),
            "pos": [given or POS_TAGS[guess] for given, guess in zip(sentence["pos"], guesses, strict=True)],
        }
        for sentence, targets, guesses in zip(sentences, np.split(labels, cuts), np.split(tags, cuts), strict=True)
    ]
