"""DMD's datastore (equation 6): `h_T` as the key, and a labelled word in its sentence as the value."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from tqdm import tqdm

from ...corpus.english import BENCHMARKS, UNKNOWN
from ...corpus.files.disk import cache_folder
from ...corpus.words import as_typed, is_word
from ...modeling.index import ExampleIndex, as_index
from ..batching import groups
from .scoring import Scorer


def build_datastore(scorer: Scorer, sentences: Sequence[Mapping[str, Any]], **facts: Any) -> ExampleIndex:
    """An index of every labelled word in `sentences`."""
    rows: list[dict[str, Any]] = []
    keys = []
    total = sum(len(sentence["words"]) for sentence in sentences)
    with tqdm(total=total, desc="Indexing", unit="word", delay=3) as bar:
        for group in groups(sentences, lambda sentence: len(sentence["words"]), 8192):
            entries = list(chain.from_iterable(map(_entries, group)))
            h_t = scorer([sentence["words"] for sentence in group], vectors=True).h_t
            keys.append(h_t[[entry is not None for entry in entries]])
            rows += filter(None, entries)
            bar.update(len(entries))
    if not rows:
        raise ValueError("There is nothing to index: no word has a label.")
    return ExampleIndex.build(np.concatenate(keys), rows, scorer.model.fingerprint, **facts)


def open_datastore(examples: Any, model: Any, scorer: Scorer) -> ExampleIndex:
    """The index that the keyword `examples` names, checked against the model."""
    if examples is None:
        index = model.index
        if index is None:
            raise ValueError("This model has no index. Pass examples='vua18', or build one with `tropekit index`.")
    elif examples == "vua18":
        folder = cache_folder("indexes", f"vua18-{model.fingerprint}")
        if not folder.exists():
            build_datastore(scorer, list(BENCHMARKS["vua18"]["train"]()), data=["vua18"]).save_pretrained(folder)
        index = ExampleIndex.from_pretrained(folder)
    else:
        index = as_index(examples, "vua18", **model.hub_access)
    index.check_encoder(model.fingerprint)
    return index


def _entries(sentence: Mapping[str, Any]) -> list[dict[str, Any] | None]:
    text, starts = as_typed(sentence["words"])
    return [
        {"text": text, "start": start, "end": start + len(word), "label": "metaphor" if label else "literal"}
        if label != UNKNOWN and is_word(word)
        else None
        for word, start, label in zip(sentence["words"], starts, sentence["labels"], strict=True)
    ]
