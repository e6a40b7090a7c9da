"""LaiDA's prompts. Training and inference both build them here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ...corpus.questions import LETTERS
from ...corpus.triples import as_triple
from ..llm import Conversation, LocalChat
from ..templates import render_source, source

MAX_TOKENS = 2048
Examples = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Prompt:
    """A template's text, and a limit in the tokens of `chat` or, without one, in characters."""

    template: str
    max_tokens: int = MAX_TOKENS
    chat: LocalChat | None = None

    @classmethod
    def named(cls, name: str, max_tokens: int = MAX_TOKENS, chat: LocalChat | None = None) -> Self:
        """One of the templates in `prompts/laida/`, or the user's replacement for it."""
        return cls(source(f"laida/{name}"), max_tokens, chat)

    def messages(self, **values: Any) -> Conversation:
        """The template, filled in."""
        return render_source(self.template, **values)

    def question(
        self, text: str, options: Sequence[Any], examples: Examples, confidences: Sequence[float] | None = None
    ) -> Conversation:
        """A question with as many of its examples as fit, nearest first. The question itself is never cut."""
        if not 2 <= len(options) <= len(LETTERS):
            raise ValueError(f"A question needs 2 to {len(LETTERS)} options, not {len(options)}.")
        hints = [None] * len(options) if confidences is None else confidences
        lettered = list(zip(LETTERS[: len(options)], map(as_triple, options), hints, strict=True))
        shown = [{"text": example["text"], **as_triple(example)._asdict()} for example in examples]
        while True:
            messages = self.messages(text=text, options=lettered, examples=shown)
            if not shown or self._length(messages) <= self.max_tokens:
                return messages
            shown.pop()

    def _length(self, messages: Conversation) -> int:
        return len(self.chat.encode(messages)) if self.chat else sum(len(message["content"]) for message in messages)


def within_context(max_tokens: int, config: Any) -> int:
    """`max_tokens`, or less if a model with this config would have no room left for a letter and an end token."""
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    return min(max_tokens, context - 2) if context else max_tokens
