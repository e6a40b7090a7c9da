"""Distillation: trained models' scores as targets, on labelled sentences or on plain text."""

import hashlib
import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from tqdm import tqdm

from ...corpus.english import UNKNOWN
from ...corpus.files.disk import cache_folder, write_whole
from ...modeling.melbert import POS_TAGS
from ...pipelines.batching import groups
from ...pipelines.detection.scoring import Scorer
from .calibration import sigmoid

CHUNK_TOKENS = 10_000


def distil(teachers: Sequence[Scorer], sentences: Sequence[dict[str, Any]], share: float) -> list[dict[str, Any]]:
    """Sentences in which the teachers' score stands in for unknown labels, and has this `share` in known ones."""
    chunks = list(groups((sentence["words"] for sentence in sentences), len, CHUNK_TOKENS))
    opinions = [[_opinion(teacher, chunk) for chunk in tqdm(chunks, "Asking a teacher")] for teacher in teachers]
    logits = np.mean([np.concatenate([part["logits"] for part in parts]) for parts in opinions], axis=0)
    labels, scores = labels_of(sentences), sigmoid(logits)
    tags = np.concatenate([part["pos"] for part in opinions[0]])
    return relabelled(sentences, np.where(labels == UNKNOWN, scores, (1 - share) * labels + share * scores), tags)


def _opinion(teacher: Scorer, sentences: list[list[str]]) -> dict[str, NDArray]:
    """A teacher's logits and tags. They are kept on disk, for a run that resumes and for other students."""
    config = teacher.model.config
    key = json.dumps([teacher.model.fingerprint, config.slope, config.intercept, config.rules, sentences])
    file = cache_folder("teachers", f"v1-{hashlib.sha256(key.encode()).hexdigest()[:24]}.safetensors")
    if not file.exists():
        output = teacher(sentences)
        write_whole(file, save({"logits": output.logits, "pos": output.pos.astype(np.uint8)}))
    return load_file(file)


def labels_of(sentences: Sequence[dict[str, Any]]) -> NDArray:
    """Every token's label, through all the sentences."""
    return np.fromiter(chain.from_iterable(sentence["labels"] for sentence in sentences), float)


def relabelled(sentences: Sequence[dict[str, Any]], labels: NDArray, tags: NDArray) -> list[dict[str, Any]]:
    """The sentences with these labels, and with these tags where they have none."""
    cuts = np.cumsum([len(sentence["words"]) for sentence in sentences])[:-1]
    return [
        {
            **sentence,
            "labels": targets.round(3).tolist(),
            "pos": [given or POS_TAGS[guess] for given, guess in zip(sentence["pos"], guesses, strict=True)],
        }
        for sentence, targets, guesses in zip(sentences, np.split(labels, cuts), np.split(tags, cuts), strict=True)
    ]
