"""A document, and what was found in it."""

import json
from dataclasses import dataclass, field
from typing import Any

DETECTION, COMPONENTS = "metaphor-detection", "metaphor-components"
PARTS = ("tenor", "vehicle", "ground")
CONTENT_POS = ("NOUN", "VERB", "ADJ", "ADV")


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
