"""An LLM chooses among a metaphor's options (LaiDA, section 3.5)."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import Any

from ...corpus.questions import LETTERS
from ...errors import CheckpointError
from ...hub_cards.fetch import fetch
from ...modeling.adapter import CONFIG_FILE, LaidaAdapter
from ..llm import LLM, LocalChat, as_llm
from .laida_prompt import MAX_TOKENS, Examples, Prompt, within_context

_REPLY_TOKENS = 256
_DECORATION = re.compile(r"""[*_`#"'“”「」{}]""")
# A letter that ends its line, or is followed by punctuation or an option's text, but not by another letter.
_ANOTHER = r"[)\]】]?[ .,、/]*(?:[或和与]者?|or|and)? *\(?[A-Z](?![A-Za-z])"
_LETTER = rf"[(\[【]?([A-Z])(?!{_ANOTHER})项?(?:\s*$|\s*[.。,:(\[)\]】、])"
_STATED = re.compile(
    rf"(?:答案|正确选项|^我?选择?|(?i:answer))\s*(?:应该?)?(?:是|为|is)?[\s:]*(?:选项)?\s*{_LETTER}", re.MULTILINE
)
_ALONE = re.compile(rf"^\s*(?:选项|(?i:option))?\s*{_LETTER}", re.MULTILINE)


class Chooser:
    """An LLM, with the prompt and examples that it expects: its adapter's, or else the package's own."""

    def __init__(self, llm: LLM, adapter: LaidaAdapter | None = None) -> None:
        self.llm, self.adapter = llm, adapter
        self.retrieval = adapter.config.retrieval if adapter else "gat"

    @property
    def retriever(self) -> Any:
        """The adapter's own `LinguisticEncoder`, whose index is its training set, or `None`."""
        return self.adapter.retriever if self.adapter else None

    @cached_property
    def prompt(self) -> Prompt:
        chat = self.llm if isinstance(self.llm, LocalChat) else None
        if self.adapter:
            return Prompt(self.adapter.config.template, self.adapter.config.max_tokens, chat)
        return Prompt.named("choose", within_context(MAX_TOKENS, chat.model.config) if chat else MAX_TOKENS, chat)

    def choose(
        self,
        texts: Sequence[str],
        options: Sequence[Sequence[Any]],
        examples: Sequence[Examples],
        confidences: Sequence[Sequence[float]] | None = None,
    ) -> list[list[float] | None]:
        """For each question, scores that sum to 1, or `None` if the reply cannot be read.

        A local model's scores are its likelihoods for the options' letters. Any other LLM's choice scores 1.
        """
        if not texts:
            return []
        hints = [None] * len(texts) if confidences is None else confidences
        conversations = [self.prompt.question(*parts) for parts in zip(texts, options, examples, hints, strict=True)]
        letters = [list(LETTERS[: len(own)]) for own in options]
        if isinstance(self.llm, LocalChat):
            return list(self.llm.likelihoods(conversations, letters))
        choices = map(parse_choice, self.llm.complete(conversations, max_tokens=_REPLY_TOKENS))
        return [
            [float(letter == choice) for letter in own] if choice in own else None
            for choice, own in zip(choices, letters, strict=True)
        ]


class AdaptedChat(LocalChat):
    """An adapter on its base model. LoRA stays unmerged, as in training: bf16 would round much of it away."""

    def __init__(self, adapter: LaidaAdapter) -> None:
        super().__init__(adapter.config.base_model, **adapter.hub_access)
        self.adapter = adapter

    @property
    def identity(self) -> Any:
        return [super().identity, self.adapter.fingerprint]

    @cached_property
    def model(self) -> Any:
        base = LocalChat(self.name, **self.adapter.hub_access).model
        return self.adapter.apply(base).get_base_model().eval()


def as_chooser(llm: Any, base_url: str | None = None, **hub: Any) -> Chooser:
    """The chooser for any `llm=` value, or for a LaiDA adapter, its folder or its Hub id."""
    if isinstance(llm, Chooser):
        return llm
    if base_url is None and _names_an_adapter(llm, hub):
        llm = LaidaAdapter.from_pretrained(llm, **hub)
    if isinstance(llm, LaidaAdapter):
        llm.require_stage("finetune")
        return Chooser(AdaptedChat(llm), llm)
    return Chooser(as_llm(llm, base_url, **hub))


def parse_choice(reply: str | None) -> str | None:
    """The one letter that a reply states as its answer or, if it states none, that opens a line. Else `None`."""
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", reply or ""))
    letters = set(_STATED.findall(text) or _ALONE.findall(text))
    return letters.pop() if len(letters) == 1 else None


def _names_an_adapter(llm: Any, hub: dict[str, Any]) -> bool:
    if isinstance(llm, str | PathLike) and not str(llm).startswith("openai:"):
        with suppress(CheckpointError):  # loading it as a chat model will say what is wrong
            return (fetch(str(llm), files=[CONFIG_FILE], **hub) / CONFIG_FILE).exists()
    return False
