"""A document with what was found in it, and the run that found it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..words import CONTENT_POS

DETECTION, COMPONENTS = "metaphor-detection", "metaphor-components"
PARTS = ("tenor", "vehicle", "ground")
_POS = (*CONTENT_POS, "ADP", "CCONJ", "DET", "INTJ", "NUM", "PART", "PRON", "PROPN", "PUNCT", "SYM", "X")
SUFFIX = ".results"


@dataclass
class Document:
    """English fills the lists, with an item for every word. Chinese fills `metaphors` with the pipeline's rows."""

    name: str  # unique in a run
    text: str
    columns: dict[str, Any] = field(default_factory=dict)
    length: int = 0  # words of English or characters of Chinese, less punctuation and whatever was ignored
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    pos: list[str] = field(default_factory=list)
    lemmas: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    labels: list[bool] = field(default_factory=list)  # the model's own, or its LLM judge's
    extras: dict[int, dict[str, Any]] = field(default_factory=dict)  # by word: "explanation", "decided_by"
    metaphors: list[dict[str, Any]] = field(default_factory=list)
    corrections: dict[int, bool] = field(default_factory=dict)  # reviewers' verdicts, by word or by metaphor
    ignored: list[list[int]] = field(default_factory=list)  # spans of the text that the model is not shown
    tokenised: bool = False  # the words are the user's own tokens, punctuation too, and make one sentence

    @property
    def masked(self) -> str:
        """The text with spaces over what is ignored, so that offsets into it are offsets into `text`."""
        pieces, done = [], 0
        for start, end in sorted(self.ignored):
            if end > done:
                pieces += [self.text[done:start], " " * (end - max(start, done))]
                done = end
        return "".join(pieces) + self.text[done:]

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in zip(self.starts, self.ends, strict=True)]

    @property
    def verdicts(self) -> list[bool]:
        """For each word, or each Chinese metaphor, whether it counts as a metaphor once corrections are applied."""
        verdicts = list(self.labels) or [True] * len(self.metaphors)
        for index, verdict in self.corrections.items():
            verdicts[index] = verdict
        return verdicts

    @property
    def keys(self) -> list[str]:
        """A name for each word or metaphor that holds from one run to the next, as its index may not."""
        if self.metaphors:
            return [json.dumps([[row[part], row["spans"][part]] for part in PARTS]) for row in self.metaphors]
        return [f"{start}:{end}" for start, end in zip(self.starts, self.ends, strict=True)]


@dataclass
class Run:
    """What made the results, and how its output was asked for."""

    task: str = DETECTION
    model: str = ""
    fingerprint: str = ""
    threshold: float | None = 0.5
    options: dict[str, Any] = field(default_factory=dict)
    all_words: bool = False
    pos: list[str] = field(default_factory=list)  # the parts of speech that the output keeps; all if empty
    columns: dict[str, str] = field(default_factory=dict)  # the inputs' other columns, each with `cells.kind_of` it
    failures: list[str] = field(default_factory=list)  # a message for each document that was left out


def store_of(output: Path) -> Path:
    """Where an output's results are kept."""
    return output.with_name(output.name + SUFFIX)


def parts_of_speech(given: Sequence[str]) -> list[str]:
    """The tags that a user means by the words after `--pos`: content words if there are none, and [] for `all`."""
    names = " ".join(given).replace(",", " ").split() or ["content"]
    tags: list[str] = []
    for name in names:
        if name.upper() not in (*_POS, "CONTENT", "ALL"):
            raise ValueError(f"--pos takes `content`, `all` or any of {', '.join(_POS)}. Got {name!r}.")
        tags += CONTENT_POS if name.upper() == "CONTENT" else [name.upper()]
    return [] if "ALL" in tags else tags
