"""Training MelBERT, and choosing its epoch on development data."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator

from ...corpus.english import UNKNOWN
from ...modeling.melbert import POS_TAGS, MelBertForMetaphorDetection
from ...pipelines.detection.scoring import Scorer
from ...pipelines.detection.windows import Window
from ...pipelines.detection.word_vectors import encode_alone
from ..adaptation import adapted
from ..frozen import remembered
from ..loop import Schedule, fit
from .calibration import best_threshold

Sentences = Sequence[Mapping[str, Any]]
_POS_IDS = {tag: index for index, tag in enumerate(POS_TAGS)}


class Example(NamedTuple):
    """A window, with a label, its weight and a part of speech for each word that it scores."""

    window: Window
    labels: list[float]
    weights: list[float]
    pos_labels: list[int]


def fit_melbert(
    model: MelBertForMetaphorDetection,
    train: Sentences,
    dev: Sentences,
    schedule: Schedule,
    rank: int | None,
    output: Path,
    accelerator: Accelerator,
) -> list[float]:
    """Train on labelled sentences, which may carry `weights`. Returns each epoch's F1 on `dev`, if there is one."""
    device, origin = accelerator.device, (model.config.base_model, model.fingerprint)
    with adapted(model.to(device), rank, device):
        scorer = Scorer(model)
        examples = list(_examples(scorer, train))

        def collate(batch: list[Example]) -> dict[str, torch.Tensor]:
            alone = [word.alone for example in batch for word in example.window.words]
            if model.config.frozen_layers:
                scorer.word_vectors.prepare(set(alone))
                v_t = scorer.word_vectors(alone)
            else:
                v_t = encode_alone(model.encoder, scorer.maker, alone)
            targets = {
                field: torch.tensor([value for example in batch for value in getattr(example, field)], device=device)
                for field in ("labels", "weights", "pos_labels")
            }
            return {**scorer.maker.collate([example.window for example in batch], device), "v_t": v_t, **targets}

        def dev_f1() -> float:
            current = scorer if model.config.frozen_layers else Scorer(model)
            scores, labels = current([s["words"] for s in dev]).scores, np.concatenate([s["labels"] for s in dev])
            return best_threshold(scores[labels != UNKNOWN], labels[labels != UNKNOWN])[1]

        if model.config.frozen_layers:
            scorer.word_vectors.prepare({word.alone for example in examples for word in example.window.words})
        lengths = [len(example.window.ids) for example in examples]
        with remembered(model.encoder, model.config.frozen_layers if schedule.epochs > 1 else 0):
            return fit(
                model, examples, lengths, collate, schedule, output, accelerator, dev_f1 if dev else None, origin
            )


def _examples(scorer: Scorer, sentences: Sentences) -> Iterable[Example]:
    for sentence in sentences:
        weights = sentence.get("weights") or [1.0] * len(sentence["words"])
        for window in scorer.maker.windows(sentence["words"]):
            part = slice(window.first, window.first + len(window.words))
            labels = [float(label) for label in sentence["labels"][part]]
            if any(label != UNKNOWN for label in labels):
                tags = [_POS_IDS.get(tag, UNKNOWN) for tag in sentence["pos"][part]]
                yield Example(window, labels, weights[part], tags)
