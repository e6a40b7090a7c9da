"""Examples written for this project by a language model. All their labels are model-labelled.

`english` and `chinese` are the starter banks, `english_dev` is only for development, and the other sentences are only
for training. In the English tables, square brackets mark the labelled word. `english_ratings` labels others' text.
"""

import csv
import hashlib
from pathlib import Path
from typing import Any

from ..english import LabelledSentence, with_targets
from ..words import split_tokens

ENGLISH_BANKS = {
    "english-bank": "english",
    "english-pairs": "english_pairs",
    "english-senses": "english_senses",
    "english-dev": "english_dev",
}


def english_bank(name: str = "english-bank") -> list[LabelledSentence]:
    """Sentences with one labelled word each."""
    sentences = []
    for row in _read(ENGLISH_BANKS[name]):
        before, _, rest = row["text"].partition("[")
        words = split_tokens(before + rest.replace("]", "", 1))
        sentences.append(with_targets(words, [(len(split_tokens(before)), int(row["label"]), row["pos"])]))
    return sentences


def english_ratings() -> dict[str, dict[int, float]]:
    """For sentences of `nltk-mix`, by their `sentence_key`, the chance that the word at each rated place is a metaphor.

    The table gives `place:digit`, where the digit is the tenth in which that chance lies.
    """
    cells = {row["sentence"]: (cell.split(":") for cell in row["ratings"].split()) for row in _read("english_ratings")}
    return {key: {int(place): (int(digit) + 0.5) / 10 for place, digit in pairs} for key, pairs in cells.items()}


def sentence_key(words: list[str]) -> str:
    """Names a sentence without quoting it."""
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:10]


def chinese_bank(name: str = "chinese") -> list[dict[str, Any]]:
    """Sentences with their `tenor`, `vehicle` and `ground`, and three `distractors` each."""
    rows: list[dict[str, Any]] = _read(name)
    for row in rows:
        answer = row["tenor"], row["vehicle"], row["ground"]
        row["distractors"] = [
            [right if part == "=" else part for part, right in zip(option.split("|"), answer, strict=True)]
            for option in row["distractors"].split(";")
        ]
    return rows


def chinese_literal() -> list[str]:
    """Sentences with no metaphor."""
    return Path(__file__).with_name("chinese_literal.txt").read_text(encoding="utf-8").splitlines()


def chinese_grounds() -> dict[str, list[str]]:
    """For each common vehicle, what writers usually mean by it."""
    rows = _read("chinese_grounds")
    return {vehicle: row["grounds"].split("|") for row in rows for vehicle in row["vehicles"].split("|")}


def _read(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
