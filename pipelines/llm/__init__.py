"""The one LLM interface: a local model, an OpenAI-compatible server or a function, behind `LLM.complete`."""

from os import PathLike, fspath
from typing import Any

from .base import LLM, CallableChat, Conversation, LLMError, Usage
from .local import LocalChat
from .server import OpenAIChat

__all__ = ["LLM", "CallableChat", "Conversation", "LLMError", "LocalChat", "OpenAIChat", "Usage", "as_llm"]


def as_llm(llm: Any, base_url: str | None = None, **hub: Any) -> LLM:
    """The LLM that an `llm=` value names. With `base_url`, a name is a model on that server.

    Nothing loads yet. `hub` says how to reach a Hub id.
    """
    if isinstance(llm, str) and (base_url is not None or llm.startswith("openai:")):
        return OpenAIChat(llm.removeprefix("openai:"), base_url=base_url)
    if base_url is not None:
        raise ValueError("A base URL needs the name of a model on that server, such as openai:MODEL.")
    if isinstance(llm, LLM):
        return llm
    if isinstance(llm, str | PathLike) and fspath(llm):
        return LocalChat(llm, **hub)
    if callable(llm):
        return CallableChat(llm)
    raise ValueError(f"llm must be a Hub id, a folder, 'openai:MODEL', a chat object or a function, not {llm!r}.")
