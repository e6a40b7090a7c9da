"""The detector, through the pipeline, against transformers' `token-classification` pipeline on roberta-base."""

import os
import tempfile
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers
from common import count_words, seconds, sentences, show

from tropekit import pipeline
from tropekit.corpus.words import split_tokens
from tropekit.pipelines.detection.datastore import open_datastore

BASE = "FacebookAI/roberta-base"
GPU = torch.cuda.is_available()
SHORT = "Prices soared while wages crawled through a long and bitter winter."


@cache
def stock() -> Any:
    """The baseline: fp32 on a CPU, bf16 on a GPU."""
    return transformers.pipeline("token-classification", BASE, dtype="bfloat16" if GPU else "float32")


def throughput(words: int) -> None:
    """Words a second on many sentences. The baseline gets the best of several batch sizes, tried on a part."""
    texts = sentences(words)
    part, total = texts[: len(texts) // 5], count_words(texts)
    stock()(part[:8])
    best = min((32, 128, 512) if GPU else (1, 4, 16), key=lambda n: seconds(partial(stock(), part, batch_size=n)))
    baseline = seconds(lambda: stock()(texts, batch_size=best))
    show(f"stock pipeline, batch size {best}", f"{total / baseline:,.0f} words/s", 1)

    def row(what: str, detect: Any, inputs: Any = texts) -> None:
        taken = seconds(lambda: detect(inputs))
        show(what, f"{total / taken:,.0f} words/s", baseline / taken)

    for name, keywords in {"default": {}, "fast": {"model": "fast"}, "default, float32": {"dtype": "float32"}}.items():
        with tempfile.TemporaryDirectory() as cache_folder, patch.dict(os.environ, TROPEKIT_CACHE=cache_folder):
            row(f"{name}, first run (empty word cache)", pipeline("metaphor-detection", **keywords))
            detect = pipeline("metaphor-detection", **keywords)
            detect(SHORT)
            row(f"{name} ({detect.precision}), word cache on disk", detect)
            if name == "default":
                row("default, as one document, all words", partial(detect, all_words=True), "\n\n".join(texts))


def latency(words: int) -> None:
    """One short sentence, warm."""
    detect = pipeline("metaphor-detection")
    baseline, ours = (seconds(partial(call, SHORT), repeats=31) for call in (stock(), detect))
    show("one short sentence", f"{1e3 * ours:.1f} ms against {1e3 * baseline:.1f} ms", baseline / ours)


def consistency(words: int) -> None:
    """Whether a text's labels depend on its batch."""
    texts, detect = sentences(words), pipeline("metaphor-detection", all_words=True)
    pairs = [
        pair for text, rows in zip(texts, detect(texts), strict=True) for pair in zip(detect(text), rows, strict=True)
    ]
    changed = sum(alone["label"] != batched["label"] for alone, batched in pairs)
    show("labels that differ between a text alone and in a batch", f"{changed} of {len(pairs):,}")


def explanations(words: int) -> None:
    """`explain=True` on the whole VUA-18 datastore, and how many of the true 8 nearest it finds."""
    import faiss

    texts, detect = sentences(words), pipeline("metaphor-detection", examples="vua18")
    opening = seconds(lambda: detect(SHORT, explain=True))
    show("first explanation (builds the VUA-18 datastore, or opens it if cached)", f"{opening:.1f} s")
    detect(texts)
    plain, explained = seconds(lambda: detect(texts)), seconds(lambda: detect(texts, explain=True))
    show("explain=True, share of plain speed", f"{count_words(texts) / explained:,.0f} words/s", plain / explained)

    index = open_datastore("vua18", detect.model, detect.scorer()).vectors
    output = detect.scorer()([split_tokens(text) for text in texts], vectors=True)
    queries = output.h_t[output.scores >= detect.model.config.threshold][:500].astype(np.float32)
    found = index.search(queries, 8)[0]
    exact = index.search(queries, 8, params=faiss.SearchParametersIVF(nprobe=index.nlist))[0]
    show(f"recall@8 over {index.ntotal:,} examples", f"{(found <= exact[:, -1:] + 1e-4).mean():.3f}")
