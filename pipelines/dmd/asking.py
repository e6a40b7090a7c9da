"""What DMD and its baselines share: the question, the decision, and a way to put one prompt about many words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..dictionaries import Sense, Unstorable
from ..llm import LLM
from ..templates import render
from .replies import Label, View, read_view

BRIEF = 80  # tokens for a verdict and a sentence or two
AT_LENGTH = 512  # tokens for reasoning that comes before its verdict


class Query(NamedTuple):
    """The word `text[start:end]` in its sentence, with its nearest labelled `examples` and its dictionary `senses`."""

    text: str
    start: int
    end: int
    pos: str = ""
    examples: Sequence[dict[str, Any]] = ()
    senses: Sequence[Sense] = ()

    @property
    def word(self) -> str:
        return self.text[self.start : self.end]


class Decision(NamedTuple):
    """The verdict, `None` if it could not be read, and each view that led to it."""

    label: Label | None
    explanation: dict[str, View]


@dataclass
class Asker:
    """Puts one prompt to the LLM for all the queries together, so that they are batched or in flight at once."""

    llm: LLM
    queries: Sequence[Query]
    run: int

    @property
    def on_disk(self) -> bool:
        senses = (sense for query in self.queries for sense in query.senses)
        return not any(isinstance(sense["definition"], Unstorable) for sense in senses)

    def replies(
        self, prompt: str, max_tokens: int, temperature: float = 0.0, sample: int = 0, **columns: Sequence[Any]
    ) -> list[str]:
        """A reply for each query, "" for none. The template gets `query`, and the query's entry in each column."""
        conversations = [
            render(prompt, query=query, **{name: column[index] for name, column in columns.items()})
            for index, query in enumerate(self.queries)
        ]
        settings: dict[str, Any] = {
            "temperature": temperature,
            "run": self.run,
            "sample": sample,
            "on_disk": self.on_disk,
        }
        return [reply or "" for reply in self.llm.complete(conversations, max_tokens=max_tokens, **settings)]

    def views(self, prompt: str, max_tokens: int = BRIEF, **keywords: Any) -> list[View]:
        """A verdict and its reason for each query."""
        return [read_view(reply) for reply in self.replies(prompt, max_tokens, **keywords)]


def decided_by(deciding: str, **views: list[View]) -> list[Decision]:
    """Each query's views, with the label of the one named."""
    explanations = (dict(zip(views, row, strict=True)) for row in zip(*views.values(), strict=True))
    return [Decision(explanation[deciding]["label"], explanation) for explanation in explanations]
