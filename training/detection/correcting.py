"""Teaching a trained model a few hundred corrections, without dragging every other word along with them."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from ...corpus.english import UNKNOWN
from ...modeling.melbert import POS_TAGS
from ...pipelines.detection.scoring import Scorer
from .calibration import sigmoid
from .teaching import labels_of, relabelled

ENOUGH = 20  # corrections to a part of speech before anything is concluded about all of it
SPELLINGS = 5  # and different words among them
UNANIMOUS = 0.97
DENIALS = 5  # verdicts against an earlier rule that end it
SURE = 0.85  # the probability from which the model counts as sure of its label
OVERRULED = 0.6  # the share of a part of speech's flagged words that must be rejected for the rest to be left free


def learn_rules(scorer: Scorer, sentences: Sequence[dict[str, Any]]) -> dict[str, int]:
    """The parts of speech that the corrections say are never (0) or always (1) metaphors.

    The verdicts on one must be unanimous and often overturn a sure label. Someone who marks only the model's mistakes
    is unanimous too, but mistakes are mostly unsure. An earlier rule stays unless the verdicts deny it.
    """
    rules = scorer.model.config.rules
    output, labels = scorer([sentence["words"] for sentence in sentences]), labels_of(sentences)
    words = np.array([word.lower() for sentence in sentences for word in sentence["words"]], object)
    flagged, learned = output.scores >= scorer.model.config.threshold, {}
    for index, tag in enumerate(POS_TAGS):
        checked = (output.pos == index) & (labels != UNKNOWN)
        if tag in rules and (labels[checked] != rules[tag]).sum() < max(DENIALS, (1 - UNANIMOUS) * checked.sum()):
            learned[tag] = rules[tag]
        for verdict in (0, 1):
            overturned = checked & (labels == verdict) & (flagged != verdict)
            if (
                overturned.sum() >= ENOUGH
                and len(set(words[overturned])) >= SPELLINGS
                and (labels[checked] == verdict).mean() >= UNANIMOUS
                and (abs(output.scores[overturned] - verdict) >= SURE).mean() >= 0.4
            ):
                learned[tag] = verdict
    return learned


def anchor(scorer: Scorer, sentences: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sentences in which unlabelled words hold the model to its present scores.

    Words that the corrections speak against are left free: a corrected word in the same part of speech, and a part of
    speech that is overruled.
    """
    output, labels = scorer([sentence["words"] for sentence in sentences]), labels_of(sentences)
    given = (pair for sentence in sentences for pair in zip(sentence["words"], sentence["pos"], strict=True))
    uses = [(word.lower(), tag or POS_TAGS[guess]) for (word, tag), guess in zip(given, output.pos, strict=True)]
    known, flagged = labels != UNKNOWN, output.scores >= scorer.model.config.threshold
    corrected = known & (flagged != (labels == 1))
    checked, rejected = (Counter(tag for _, tag in compress(uses, mask & flagged)) for mask in (known, corrected))
    overruled = {tag for tag, count in rejected.items() if count >= max(ENOUGH, OVERRULED * checked[tag])}
    corrected_uses = set(compress(uses, corrected))
    free = np.array([use in corrected_uses or use[1] in overruled for use in uses])
    return relabelled(sentences, np.where(known | free, labels, sigmoid(output.logits)), output.pos)
