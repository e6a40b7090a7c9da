"""The English benchmarks, as `datasets.Dataset` objects with one sentence a row.

Every loader gives the columns of `LabelledSentence`. A word that a benchmark does not score has the label `UNKNOWN`.
"""

from __future__ import annotations

import ast
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from .sources import read_source

if TYPE_CHECKING:
    from datasets import Dataset

UNKNOWN = -100
# Whole texts of VUA-20's training part that are kept for development, from all four genres.
VUA20_DEV_TEXTS = {
    *("a1m-fragment01", "a3e-fragment03", "a7y-fragment03", "ahc-fragment60"),
    *("crs-fragment01", "cdb-fragment04", "kbw-fragment11", "kcf-fragment14"),
}

# The published files went through several wrong encodings, each in its own way. Longest first.
_GARBLED = {
    **dict.fromkeys(["åäÌÝÌÕ", "Î_\x92_\x92ê", "äóñ", "â\x80\x93"], "–"),
    **dict.fromkeys(["Ì´å£", "\x92ÇÎ£", "\x8c£"], "£"),
    **dict.fromkeys(["ÌÎå©", "\x92\x91Î©", "í©"], "é"),
    **dict.fromkeys(["ÌÎåÂ", "\x92\x91Î\x8c", "íÂ"], "è"),
    **dict.fromkeys(["\x92\x91Î\x8e", "íÈ"], "ê"),
    **dict.fromkeys(["ÌÎå¢", "í¢"], "â"),
    **dict.fromkeys(["\x92\x91Î±", "í±"], "ñ"),
    **dict.fromkeys(["\x92\x91_", "í_"], "ü"),
    **dict.fromkeys(["ÌÎÌÔ", "í\x84"], "×"),
    **dict.fromkeys(["Ì´_", "\x8c_"], "-"),
    **dict.fromkeys(["äóÖ", "â\x80\x98"], "‘"),
    **dict.fromkeys(["äóî", "â\x80\x94"], "—"),
    **dict.fromkeys(["äó_", "â\x80¦"], "…"),
    **{"äó»": "’", "¡": "á", "©": "é", "ª": "ê", "¨": "è", "¯": "ï", "-LRB-": "(", "-RRB-": ")"},
}
_GARBLE = re.compile("|".join(map(re.escape, _GARBLED)))


class LabelledSentence(TypedDict):
    """Tokens with a label each (1 metaphor, 0 literal, `UNKNOWN`) and a part of speech each ("" if not known)."""

    doc: str
    genre: str
    words: list[str]
    labels: list[int]
    pos: list[str]


def labelled(
    words: list[str], labels: list[int], pos: list[str] | None = None, doc: str = "", genre: str = ""
) -> LabelledSentence:
    """A sentence with a label for every token."""
    return {"doc": doc, "genre": genre, "words": words, "labels": labels, "pos": pos or [""] * len(words)}


def with_targets(words: list[str], targets: Iterable[tuple[int, int, str]], doc: str = "") -> LabelledSentence:
    """A sentence in which only some tokens are labelled, each given as (index, label, part of speech)."""
    sentence = labelled(words, [UNKNOWN] * len(words), doc=doc)
    for index, label, pos in targets:
        sentence["labels"][index], sentence["pos"][index] = label, pos
    return sentence


def from_prefixed(text: str, doc: str = "") -> LabelledSentence:
    """A sentence from space-separated tokens in which `M_` marks the metaphors."""
    tokens = text.split()
    return labelled([token.replace("M_", "") for token in tokens], [int("M_" in token) for token in tokens], doc=doc)


def as_dataset(rows: Iterable[Any]) -> Dataset:
    """Rows as an in-memory `datasets.Dataset`."""
    from datasets import Dataset

    return Dataset.from_list(list(rows))


def _table(name: str, encoding: str = "utf-8", **dialect: Any) -> list[dict[str, str]]:
    text = _GARBLE.sub(lambda match: _GARBLED[match[0]], read_source(name).decode(encoding))
    return list(csv.DictReader(io.StringIO(text, newline=""), **dialect))


def _vua18(split: str) -> dict[tuple[str, str], LabelledSentence]:
    name = {"train": "train.csv.gz", "dev": "val.csv", "test": "test.csv"}[split]
    return {
        (row["txt_id"], row["sen_ix"]): labelled(
            row["sentence"].split(),
            ast.literal_eval(row["label_seq"]),
            ast.literal_eval(row["pos_seq"]),
            row["txt_id"],
            row["genre"],
        )
        for row in _table(f"vua18/VUA_seq_formatted_{name}", "utf-8" if split == "test" else "latin-1")
    }


def _vua20_training(split: str) -> Iterable[LabelledSentence]:
    tagged = _vua18("train") | _vua18("dev")
    genres = {sentence["doc"]: sentence["genre"] for sentence in tagged.values()}
    for row in _table("vua20/vuamc_corpus_train.csv", "latin-1"):
        sentence = from_prefixed(row["sentence_txt"], row["txt_id"])
        if not sentence["words"] or (row["txt_id"] in VUA20_DEV_TEXTS) != (split == "dev"):
            continue
        sentence["genre"] = genres[row["txt_id"]]
        # VUA-18 has most of the same sentences, tagged but without their quotation marks.
        if twin := tagged.get((row["txt_id"], row["sentence_id"])):
            tags = dict(zip(twin["words"], twin["pos"], strict=True))
            same = twin["words"] == sentence["words"]
            sentence["pos"] = twin["pos"] if same else [tags.get(word, "") for word in sentence["words"]]
        yield sentence


def _grouped(targets: Iterable[tuple[str, str, str, str, str, str]]) -> Iterable[LabelledSentence]:
    """One sentence for all rows of (document, sentence id, text, index, label, part of speech) that share it.

    The verb set lists some words twice. Published scores count both, so a repeat gets its own copy of the sentence.
    """
    groups: dict[tuple[str, str, str, int], list[tuple[int, int, str]]] = {}
    seen: Counter[tuple[str, ...]] = Counter()
    for doc, number, text, index, label, pos in targets:
        seen[doc, number, index] += 1
        groups.setdefault((doc, text, number, seen[doc, number, index]), []).append((int(index), int(label), pos))
    return (with_targets(text.split(), group, doc) for (doc, text, *_), group in groups.items())


def _vua_verbs() -> Iterable[LabelledSentence]:
    return _grouped(
        (row["text_idx"], row["sentence_idx"], row["sentence"], row["verb_idx"], row["label"], "VERB")
        for row in _table("vua18/VUA_formatted_test.csv")
    )


def _vua20_test() -> Iterable[LabelledSentence]:
    return _grouped(
        (row["index"].split()[0], row["index"], row["sentence"], row["w_index"], row["label"], row["POS"])
        for row in _table("vua20/test.tsv.gz", delimiter="\t", quoting=csv.QUOTE_NONE)
    )


def _one_verb_a_row(name: str, column: str) -> Iterable[LabelledSentence]:
    for row in _table(name):
        yield with_targets(row["sentence"].split(), [(int(row[column]), int(row["label"]), "VERB")])


BENCHMARKS: dict[str, dict[str, Callable[[], Iterable[LabelledSentence]]]] = {
    "vua18": {
        "train": lambda: _vua18("train").values(),
        "dev": lambda: _vua18("dev").values(),
        "test": lambda: _vua18("test").values(),
    },
    "vua-verbs": {"test": _vua_verbs},
    "vua20": {"train": partial(_vua20_training, "train"), "dev": partial(_vua20_training, "dev"), "test": _vua20_test},
    "mohx": {"test": partial(_one_verb_a_row, "mohx/MOH-X_formatted_svo_cleaned.csv", "verb_idx")},
    "trofi": {"test": partial(_one_verb_a_row, "trofi/TroFi_formatted_all3737.csv", "verb_idx")},
    "mohx-300": {"test": partial(_one_verb_a_row, "mohx/tsi_300.csv", "target_position")},
    "trofi-300": {"test": partial(_one_verb_a_row, "trofi/tsi_300.csv", "target_position")},
}


def load_english(name: str, split: str = "test") -> Dataset:
    """One split of a benchmark named in `BENCHMARKS`."""
    if name not in BENCHMARKS:
        raise ValueError(f"Unknown benchmark {name!r}. Choose from {', '.join(BENCHMARKS)}.")
    if split not in BENCHMARKS[name]:
        raise ValueError(f"{name} has no {split!r} split, only {', '.join(BENCHMARKS[name])}.")
    return as_dataset(BENCHMARKS[name][split]())
