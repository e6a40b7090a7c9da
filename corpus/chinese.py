"""The Chinese corpora, as `datasets.Dataset` objects.

- "cmdag", "similes" and "cmre" have the columns of `Passage`.
- "nlpcc2024" has `id`, `text`, `options` (each `[tenor, vehicle, ground]`) and `answer`, an index into them.
- "distractors" has `id`, `text`, `answer` (a triple) and `distractors` (three more).

The corpora share sentences, across their splits. A training split comes without those held out elsewhere.
"""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cmdag import read_cmdag, without_debris
from .files.disk import CHINESE
from .passages import Passage, Span, from_records, from_spans, normalised
from .sources import read_source

if TYPE_CHECKING:
    from datasets import Dataset

SPLITS = ("train", "dev", "test")
CORPORA = {"cmdag": SPLITS, "similes": SPLITS, "cmre": SPLITS, "nlpcc2024": ("dev", "test"), "distractors": ("train",)}
CMRE_KINDS = {"喻体": "vehicle", "喻体动作": "action", "喻体部件": "part", "喻体属性": "attribute"}
# Whose development and test sentences a corpus's training split is known to hold.
_OVERLAPS = {"cmdag": (), "similes": ("similes", "cmre"), "cmre": ("similes", "cmre"), "distractors": ("cmdag",)}
# One validation item was published with no answer. This is the one that LaiDA's authors gave it.
_BLANK_ANSWER = "A"


def load_chinese(name: str, split: str = "test") -> Dataset:
    """One split of a corpus named in `CORPORA`."""
    from datasets import Dataset, Features, List, Value

    rows = read_corpus(name, split)
    if "metaphors" not in rows[0]:
        return Dataset.from_list(rows)
    # Stated, since a corpus with no grounds would get other types and could not be joined with the rest.
    string, span, parts = Value("string"), List(Value("int64")), ("tenor", "vehicle", "ground")
    metaphor = dict.fromkeys(parts, string) | {f"{part}_span": span for part in parts} | {"kind": string}
    return Dataset.from_list(rows, Features({"id": Value("int64"), "text": string, "metaphors": List(metaphor)}))


def read_corpus(name: str, split: str) -> list[Any]:
    """The rows of `load_chinese` as a plain list."""
    if name not in CORPORA:
        raise ValueError(f"Unknown corpus {name!r}. Choose from {', '.join(CORPORA)}.")
    if split not in CORPORA[name]:
        raise ValueError(f"{name} has no {split!r} split, only {', '.join(CORPORA[name])}.")
    rows = list(_READERS[name](split))
    return _without_held_out(rows, _OVERLAPS[name]) if split == "train" else rows


def read_passages(path: str | Path, encoding: str | None = None) -> list[Passage]:
    """A user's table with the columns `text`, `tenor`, `vehicle` and `ground`, as `from_records` reads them."""
    from .files.tables import read_table

    if not (passages := from_records(read_table(path, ["text"], encoding, CHINESE))):
        raise ValueError(f"{path} has no labelled row. It needs the columns text, tenor, vehicle and ground.")
    return passages


def _without_held_out(rows: list[Any], corpora: Iterable[str]) -> list[Any]:
    """Rows that neither equal a held-out sentence of `corpora` nor contain an NLPCC validation sentence."""
    keys = [normalised(row["text"]) for row in rows]
    held_out = {normalised(row["text"]) for name in corpora for split in SPLITS[1:] for row in _READERS[name](split)}
    everything = "\n".join(keys)
    questions = [key for row in _nlpcc("dev") if (key := normalised(row["text"])) in everything]
    return [
        row
        for row, key in zip(rows, keys, strict=True)
        if key not in held_out and not any(question in key for question in questions)
    ]


def _similes(split: str) -> Iterator[Passage]:
    """A sentence may have several tenors for its vehicle, or the reverse: each pair is a metaphor."""
    text = read_source(f"simile_zh/Chinese-Simile-Recognition-Dataset-{split.title()}.tsv").decode("utf-8-sig")
    for id_, block in enumerate(text.replace("\r\n", "\n").strip().split("\n\n")):
        sentence = ""
        spans: dict[str, list[Span]] = {"t": [], "v": []}
        for line in block.split("\n")[1:]:
            word, _, tag = line.rpartition("\t")
            if tag[1:] in ("s", "b"):
                spans[tag[0]].append([len(sentence), len(sentence)])
            sentence += word
            if tag != "O":
                spans[tag[0]][-1][1] = len(sentence)
        metaphors = [from_spans(sentence, tenor, vehicle) for tenor, vehicle in product(spans["t"], spans["v"])]
        yield Passage(id=id_, text=sentence, metaphors=metaphors)


def _cmre(split: str) -> Iterator[Passage]:
    """The text was published as BERT's pieces. A sentence called metaphorical with no pair is left out."""
    lines = read_source(f"cmre/{split}_data.jsonlines{'.gz' if split == 'train' else ''}").splitlines()
    for id_, record in enumerate(map(json.loads, lines)):
        pieces = ["", *(piece.removeprefix("##").replace("[UNK]", "□") for piece in record["sentences"][0][1:-1])]
        text, starts = "".join(pieces), [0, *accumulate(map(len, pieces))]
        types = {tuple(span): name for span, name in record["spans_type"]}
        metaphors = []
        for pair in record["clusters"]:
            spans = {types[first, last]: [starts[first], starts[last + 1]] for first, last in pair}
            if tenor := spans.pop("本体", None):
                metaphors += [from_spans(text, tenor, span, CMRE_KINDS[name]) for name, span in spans.items()]
        if metaphors or record["label"] == "0":
            yield Passage(id=id_, text=text, metaphors=metaphors)


def _nlpcc(split: str) -> Iterator[dict[str, Any]]:
    files = ["validation"] if split == "dev" else ["testA", "testB"]
    tables = (read_source(f"nlpcc2024/subtask2_{name}.csv").decode("utf-8-sig") for name in files)
    rows = (row for table in tables for row in csv.DictReader(io.StringIO(table, newline="")))
    for id_, row in enumerate(rows):
        options = [[_values(row[f"答案{letter}_{part}"]) for part in ("本体", "喻体", "共性")] for letter in "ABCD"]
        letter = row["正确答案"].strip() or (_BLANK_ANSWER if split == "dev" else "")
        yield {"id": id_, "text": row["比喻句"].strip(), "options": options, "answer": list("ABCD").index(letter)}


def _distractors(split: str) -> Iterator[dict[str, Any]]:
    """Records in which ChatGPT wrote something other than triples are left out."""
    for record in json.loads(read_source("nlpcc2024/laida_distractor_seed.json")):
        text, _, answer = record["input"].rpartition("\n")
        lines = [answer, *record["output"].split("\n")]
        right, *wrong = ([_values(part) for part in line.strip(" []").split(", ")] for line in lines)
        if all(len(triple) == 3 for triple in (right, *wrong)):
            yield {"id": record["metaphor_id"], "text": without_debris(text), "answer": right, "distractors": wrong}


def _values(cell: str) -> str:
    """A cell on one line. Several values, published as a numbered list, are joined with `；`."""
    return "；".join(filter(None, (value.strip() for value in re.split(r"(?:^|\s)\d\.(?!\d)|[\t\r\n]", cell))))


_READERS: dict[str, Callable[[str], Iterable[Any]]] = {
    "cmdag": read_cmdag,
    "similes": _similes,
    "cmre": _cmre,
    "nlpcc2024": _nlpcc,
    "distractors": _distractors,
}
