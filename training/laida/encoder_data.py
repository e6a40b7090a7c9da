"""Short parsed sentences for the linguistic encoder, in three splits that share none."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from random import Random

from ...corpus.chinese import SPLITS, read_corpus
from ...corpus.files.disk import CHINESE
from ...corpus.files.tables import read_table
from ...corpus.parses import Parse, parse, stored_parse
from ...corpus.passages import Passage, normalised

CORPORA = ("similes", "cmdag", "cmre")
HELD_OUT = 500
_CLAUSE = re.compile(r"[^\s，。！？；]+[，。！？；]*")

Sentence = str | Parse


def load_parses(
    names: Sequence[str], parser: str, longest: int, limit: int | None, seed: int, encoding: str | None = None
) -> dict[str, list[Parse]]:
    """Up to `limit` training sentences, and `HELD_OUT` each for development and test, from the sources in turn."""
    rng = Random(seed)
    sources = [_corpus(name) if name in CORPORA else _file(name, longest, encoding, rng) for name in names]
    seen = {""}
    chosen: dict[str, list[Sentence]] = {}
    for split in reversed(SPLITS):
        pools = []
        for source in sources:
            pool = []
            for sentence in rng.sample(source[split], len(source[split])):
                if len(_text(sentence)) <= longest and (key := normalised(_text(sentence))) not in seen:
                    seen.add(key)
                    pool.append(sentence)
            pools.append(pool)
        in_turn = [sentence for turn in zip_longest(*pools) for sentence in turn if sentence]
        chosen[split] = in_turn[: limit if split == "train" else min(limit or HELD_OUT, HELD_OUT)]
    if len(chosen["train"]) < 10 or min(map(len, chosen.values())) < 2:
        raise ValueError(f"There are too few different sentences of up to {longest} characters: 20 are the least.")
    texts = [sentence for split in SPLITS for sentence in chosen[split] if isinstance(sentence, str)]
    parsed = iter(parse(texts, parser) if texts else [])
    return {split: [next(parsed) if isinstance(s, str) else s for s in chosen[split]] for split in SPLITS}


def clauses(passage: Passage) -> Iterator[str]:
    """For each metaphor whose vehicle is written, the clauses from its first written part to its last."""
    text = passage["text"]
    bounds = [match.span() for match in _CLAUSE.finditer(text)]
    for metaphor in passage["metaphors"]:
        if vehicle := metaphor["vehicle_span"]:
            ends = vehicle + (metaphor["tenor_span"] or [])
            if kept := [text[start:end] for start, end in bounds if start < max(ends) and end > min(ends)]:
                yield "".join(part if part[-1] in "，。！？；" else f"{part}，" for part in kept).rstrip("，；")


def _corpus(name: str) -> dict[str, list[Sentence]]:
    """A corpus's metaphorical sentences. CMDAG's passages, which are long, give one stretch of clauses each."""

    def sentences(passage: Passage) -> list[str]:
        if name == "cmdag":
            return list(clauses(passage))[:1]
        return [passage["text"]] if passage["metaphors"] else []

    return {split: [text for row in read_corpus(name, split) for text in sentences(row)] for split in SPLITS}


def _file(name: str, longest: int, encoding: str | None, rng: Random) -> dict[str, list[Sentence]]:
    """A table's `text` column, with any stored parses. A tenth is for development and a tenth for the test."""
    rows = [row for row in read_table(name, ["text"], encoding, CHINESE) if isinstance(row.get("text"), str)]
    if not rows:
        raise ValueError(f"{name} has no sentences in a column named text.")
    short = [row for row in rows if len(row["text"]) <= longest]
    if len(short) < len(rows):
        print(f"{name}: left out {len(rows) - len(short)} texts of over {longest} characters.", file=sys.stderr)
    sentences = list({normalised(row["text"]): stored_parse(row) or row["text"] for row in short}.values())
    rng.shuffle(sentences)
    held = min(len(sentences) // 10, HELD_OUT)
    return {"test": sentences[:held], "dev": sentences[held : 2 * held], "train": sentences[2 * held :]}


def _text(sentence: Sentence) -> str:
    return sentence if isinstance(sentence, str) else sentence.text
