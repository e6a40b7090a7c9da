"""What every LLM shares: the cache, the count of tokens, and requests in flight together."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from tqdm import tqdm

from ...errors import TropekitError
from .cache import DiskReplies, digest

Conversation = list[dict[str, str]]
_COUNTING = threading.Lock()


class LLMError(TropekitError):
    """An LLM cannot be loaded or reached, or turned a request down."""


@dataclass
class Usage:
    """Requests answered by the LLM, requests answered from the cache, and the tokens of the first kind."""

    calls: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Request(NamedTuple):
    """One reply to write. `seed` differs between prompts, runs and samples."""

    messages: Conversation
    max_tokens: int
    temperature: float
    seed: int


class Reply(NamedTuple):
    """What came back, and what it cost."""

    text: str | None
    prompt_tokens: int = 0
    completion_tokens: int = 0


Receiver = Callable[[int, Reply], None]


class LLM(ABC):
    """A chat model. Subclasses say how replies are written, and under what identity they may be cached."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.usage = Usage()
        self._in_memory: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def identity(self) -> Any:
        """Plain data that changes whenever this model's replies may. With `None`, nothing is cached."""
        return None

    def complete(
        self,
        conversations: Sequence[Conversation],
        *,
        max_tokens: int = 256,
        temperature: float = 0.0,
        run: int = 0,
        sample: int = 0,
        on_disk: bool = True,
    ) -> list[str | None]:
        """A reply to each conversation, less any `<think>` block; `None` for an empty one or a refusal.

        A reply is cached as it arrives, by model, prompt, settings, `run` and `sample`; in memory unless `on_disk`.
        """
        if not conversations:
            return []
        identity = self.identity
        cache: DiskReplies | dict[str, str] = DiskReplies() if on_disk and identity is not None else self._in_memory
        prompts = [digest(messages, max_tokens, float(temperature), run, sample) for messages in conversations]
        keys = [digest(identity, prompt) for prompt in prompts]
        replies = {key: cache.get(key) for key in keys}
        missing = list({key: index for index, key in enumerate(keys) if replies[key] is None}.values())
        with _COUNTING:
            self.usage.cached += len(keys) - len(missing)

        def receive(position: int, reply: Reply) -> None:
            key = keys[missing[position]]
            replies[key] = text = without_thoughts(reply.text)
            if text is not None and identity is not None:
                cache[key] = text
            with _COUNTING:
                self.usage.calls += 1
                self.usage.prompt_tokens += reply.prompt_tokens
                self.usage.completion_tokens += reply.completion_tokens
                progress.update()

        if requests := [Request(conversations[i], max_tokens, temperature, int(prompts[i][:15], 16)) for i in missing]:
            with tqdm(
                total=len(requests), desc=self.name, unit="reply", delay=2, leave=False, disable=None
            ) as progress:
                self._answer(requests, receive)
        return [replies[key] for key in keys]

    @abstractmethod
    def _answer(self, requests: list[Request], receive: Receiver) -> None:
        """Call `receive` with each request's position and reply as soon as it is known, in any order."""


class CallableChat(LLM):
    """A function from chat messages to a string. Never cached; called one at a time unless `concurrency` is set."""

    def __init__(self, function: Callable[[Conversation], str | None], concurrency: int = 1) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__))
        self.function, self.concurrency = function, concurrency

    def _answer(self, requests: list[Request], receive: Receiver) -> None:
        answer_together(self._ask, requests, receive, self.concurrency)

    def _ask(self, request: Request) -> Reply:
        text = self.function(request.messages)
        if not isinstance(text, str | None):
            raise ValueError(f"The llm function {self.name} must return a string, not {type(text).__name__}.")
        return Reply(text)


def answer_together(ask: Callable[[Request], Reply], requests: list[Request], receive: Receiver, at_once: int) -> None:
    """Ask `at_once` at a time. After a failure nothing more is sent, and replies in flight are still received."""
    failed = threading.Event()

    def answer(position: int) -> None:
        if failed.is_set():
            return
        try:
            receive(position, ask(requests[position]))
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(at_once) as pool:
        list((pool.map if at_once > 1 else map)(answer, range(len(requests))))


def without_thoughts(text: str | None) -> str | None:
    """What follows a reasoning model's `<think>` block, or `None` if nothing does."""
    return (text or "").rpartition("</think>")[2].partition("<think>")[0].strip() or None
