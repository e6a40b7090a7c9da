"""Labelled English sentences by name: a benchmark, one of the bundled banks, or a user's file."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...corpus.banks import ENGLISH_BANKS, english_bank
from ...corpus.english import BENCHMARKS, UNKNOWN, load_english
from ...corpus.files.labelled import read_labelled

# A bank labels one word in a sentence where a corpus labels them all, so that word counts for more.
BANK_WEIGHT = 2.0
VUA = {"vua18", "vua20"}


def read_sentences(name: str, split: str, encoding: str | None = None) -> list[Any]:
    """A benchmark's `split`, or all of a bank or a file."""
    if name in BENCHMARKS:
        return load_english(name, split).to_list()
    if name in ENGLISH_BANKS:
        return english_bank(name)
    if not Path(name).is_file():
        known = [*(name for name, splits in BENCHMARKS.items() if split in splits), *ENGLISH_BANKS]
        raise ValueError(f"{name!r} is neither a file nor one of {', '.join(known)}.")
    return read_labelled(Path(name), encoding)


def load_labelled(names: Sequence[str], split: str = "train", encoding: str | None = None) -> list[dict[str, Any]]:
    """The sentences of all `names`, to learn from. A benchmark that is only a test set is refused."""
    sentences: list[Any] = []
    for name in names:
        if name in BENCHMARKS and split not in BENCHMARKS[name]:
            raise ValueError(f"{name} is a test set. Use it with `tropekit evaluate` only.")
        rows = read_sentences(name, split, encoding)
        sentences += map(_weighted, rows) if name in ENGLISH_BANKS else rows
    return sentences


def _weighted(sentence: dict[str, Any]) -> dict[str, Any]:
    return {**sentence, "weights": [1.0 if label == UNKNOWN else BANK_WEIGHT for label in sentence["labels"]]}


def has_seen(facts: Mapping[str, Any], name: str, split: str | None) -> bool:
    """Whether a model with these facts was trained or tuned on a set. The two VUA releases share their texts."""
    tuned = [part for result in facts.get("results", ()) for part in result["dataset"].split("+")]
    same = VUA if name in VUA else {Path(name).name}
    return split != "test" and not same.isdisjoint([*facts.get("data", ()), *tuned])


def split_off(sentences: list[Any], seed: int, share: float = 0.1) -> tuple[list[Any], list[Any]]:
    """Training and development sentences: whole documents apart if there are enough of them, or else sentences."""
    by_document = len({sentence["doc"] for sentence in sentences}) >= 1 / share
    units = [(by_document and sentence["doc"]) or " ".join(sentence["words"]) for sentence in sentences]
    distinct = sorted(set(units))
    held = set(random.Random(seed).sample(distinct, round(share * len(distinct))))
    train = [sentence for sentence, unit in zip(sentences, units, strict=True) if unit not in held]
    return train, [sentence for sentence, unit in zip(sentences, units, strict=True) if unit in held]
