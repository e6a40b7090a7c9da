"""From a trained network to decisions: its lexicon, calibration and threshold, all set on development data.

LoRA is slow to learn how often each word is a metaphor, which counting tells at once. So the network's logit is
weighed together with the training data's log odds for the word's spelling and for its stem.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ...corpus.english import UNKNOWN
from ...modeling.melbert import LEXICON_SIZE, MelBertForMetaphorDetection
from ...pipelines.detection.scoring import Scorer
from .calibration import best_threshold, calibrate, sigmoid
from .melbert import Sentences

SMOOTHING = 0.5  # occurrences at the overall rate that are added to every word's own


class _Tokens(NamedTuple):
    lexicon_ids: NDArray
    labels: NDArray
    docs: NDArray

    @classmethod
    def of(cls, sentences: Sentences, scorer: Scorer) -> Self:
        return cls(
            np.array([scorer.maker.pieces(word).lexicon_ids for s in sentences for word in s["words"]], int).reshape(
                -1, 2
            ),
            np.array([label for s in sentences for label in s["labels"]], int),
            np.array([s["doc"] for s in sentences for _ in s["words"]], str),
        )


def set_decision_rule(model: MelBertForMetaphorDetection, scorer: Scorer, train: Sentences, dev: Sentences) -> float:
    """Fit the model's lexicon, calibration and threshold to `dev`, and return the F1 there."""
    # Only sentences that are labelled throughout show true rates; a bank's or a review's words were picked.
    counted = _Tokens.of([sentence for sentence in train if UNKNOWN not in sentence["labels"]], scorer)
    held = _Tokens.of(dev, scorer)
    # A word recurs in one sense within a text, so a development word's odds come from other texts.
    odds = np.zeros(held.lexicon_ids.shape)
    for doc in np.unique(held.docs):
        others = (counted.docs != doc) | (doc == "")
        odds[held.docs == doc] = _log_odds(counted, others)[held.lexicon_ids[held.docs == doc]]

    known = held.labels != UNKNOWN
    logits, labels = scorer([sentence["words"] for sentence in dev]).logits[known], held.labels[known]
    slope, intercept, *weights = calibrate(logits, labels, *odds[known].T).tolist()

    config = model.config
    config.slope, config.intercept = slope * config.slope, slope * config.intercept + intercept
    lexicon = _log_odds(counted, slice(None)) * np.tile(weights, LEXICON_SIZE // 2)
    model.lexicon.copy_((slope * model.lexicon.cpu() + torch.from_numpy(lexicon)).half())
    config.threshold, f1 = best_threshold(sigmoid(slope * logits + intercept + odds[known] @ weights), labels)
    return f1


def _log_odds(tokens: _Tokens, chosen: NDArray | slice) -> NDArray:
    """For each place in the lexicon, how far its log odds of metaphor lie from the overall ones; 0 if it is unseen."""
    places, labels = tokens.lexicon_ids[chosen].ravel(), tokens.labels[chosen].repeat(2)
    rate = (labels.sum() + 1) / (len(labels) + 2)
    metaphors, literals = (np.bincount(places, labels == label, LEXICON_SIZE) for label in (1, 0))
    return np.log1p(metaphors / (SMOOTHING * rate)) - np.log1p(literals / (SMOOTHING * (1 - rate)))
