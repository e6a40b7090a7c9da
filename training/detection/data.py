"""Labelled English sentences by name: a benchmark, one of the bundled banks, or a user's file."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...corpus.banks import ENGLISH_BANKS, english_bank
from ...corpus.english import BENCHMARKS

# A bank labels one word in a sentence where a corpus labels them all, so that word counts for more.
BANK_WEIGHT = 2.0


def load_labelled(names: Sequence[str], split: str = "train", encoding: str | None = None) -> list[dict[str, Any]]:
    """The sentences of all `names`. A benchmark gives its `split`; one that is only a test set is refused."""
    sentences: list[Any] = []
    for name in names:
        if name in ENGLISH_BANKS:
            sentences += [{**row, "weights": [BANK_WEIGHT] * len(row["words"])} for row in english_bank(name)]
        elif name in BENCHMARKS:
            if split not in BENCHMARKS[name]:
                raise ValueError(f"{name} is a test set. Use it with `tropekit evaluate` only.")
            sentences += BENCHMARKS[name][split]()
        elif Path(name).is_file():
            from ...corpus.files.labelled import read_labelled

            sentences += read_labelled(Path(name), encoding)
        else:
            known = [*(name for name, splits in BENCHMARKS.items() if split in splits), *ENGLISH_BANKS]
            raise ValueError(f"{name!r} is neither a file nor one of {', '.join(known)}.")
    return sentences


def split_off(sentences: list[Any], seed: int, share: float = 0.1) -> tuple[list[Any], list[Any]]:
    """Training and development sentences: whole documents apart if there are enough of them, or else sentences."""
    by_document = len({sentence["doc"] for sentence in sentences}) >= 1 / share
    units = [sentence["doc"] if by_document else " ".join(sentence["words"]) for sentence in sentences]
    distinct = sorted(set(units))
    held = set(random.Random(seed).sample(distinct, round(share * len(distinct))))
    train = [sentence for sentence, unit in zip(sentences, units, strict=True) if unit not in held]
    return train, [sentence for sentence, unit in zip(sentences, units, strict=True) if unit in held]
