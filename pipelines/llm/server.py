"""A model behind an OpenAI-compatible API. The `openai` client does the retrying, and honours `Retry-After`."""

import os
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from .base import LLM, LLMError, Receiver, Reply, Request, answer_together, without_thoughts

OPENAI_URL = "https://api.openai.com/v1"
THINKING_TOKENS = 4096
NO_KEY = "no-key"
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")


class OpenAIChat(LLM):
    """`model` at OpenAI (or `OPENAI_BASE_URL`), or at `base_url`, with `concurrency` requests in flight.

    `OPENAI_API_KEY` is never sent to a `base_url`: that gets `api_key`, or else `TROPEKIT_API_KEY`.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        concurrency: int = 8,
        max_retries: int = 4,
        timeout: float = 300,
    ) -> None:
        super().__init__(model)
        if not model:
            raise ValueError("Name the server's model, as in openai:MODEL.")
        if concurrency < 1:
            raise ValueError(f"concurrency must be at least 1, not {concurrency}.")
        self.concurrency, self.max_retries, self.timeout = concurrency, max_retries, timeout
        self._elsewhere = base_url is not None
        self._url = (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL) if base_url is None else base_url
        self._key = (api_key or os.environ.get("TROPEKIT_API_KEY" if self._elsewhere else "OPENAI_API_KEY", "")).strip()
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("The base URL must start with http:// or https://, as in http://localhost:8080/v1.")
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._rejected: set[str] = set()
        self._thinks = False

    @property
    def identity(self) -> Any:
        return ["server", self.address, self.name]

    def __getstate__(self) -> dict[str, Any]:
        """A client cannot be pickled, which `datasets.map` does to its function. It is made again on demand."""
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @cached_property
    def _client(self) -> Any:
        import openai

        if not self._key and self.address == OPENAI_URL:
            variable = "TROPEKIT_API_KEY" if self._elsewhere else "OPENAI_API_KEY"
            raise LLMError(f"{self.address} needs a key. Set {variable}, or pass api_key=.")
        account: Any = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.Omit())
        return openai.OpenAI(
            base_url=self._url,
            api_key=self._key or NO_KEY,
            default_headers=account if self._elsewhere else None,
            max_retries=self.max_retries,
            timeout=openai.Timeout(self.timeout, connect=10),
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_spent_quota_is_final]}),
        )

    def _answer(self, requests: list[Request], receive: Receiver) -> None:
        answer_together(partial(self._ask, self._client), requests, receive, self.concurrency)

    def _ask(self, client: Any, request: Request) -> Reply:
        """One reply. What a reasoning model needs is learnt from its first answers, and remembered."""
        import openai

        thinks = self._thinks
        limit = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        settings = {limit: request.max_tokens + THINKING_TOKENS * thinks, "temperature": request.temperature}
        settings = {name: value for name, value in settings.items() if name not in self._rejected}
        try:
            response = client.chat.completions.create(model=self.name, messages=request.messages, **settings)
            choice, usage = response.choices[0], response.usage
            text = None if choice.finish_reason in _FILTERED or choice.message.refusal else choice.message.content
            reply = Reply(text, *(getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens")))
            ran_out = without_thoughts(text) is None and choice.finish_reason == "length"
        except openai.APIStatusError as error:
            if error.status_code == 400 and error.param in settings:
                self._rejected.add(str(error.param))
                return self._ask(client, request)
            if error.status_code == 400 and error.code in _FILTERED:
                return Reply(None)
            raise self._error(_complaint(error)) from None
        except openai.APIConnectionError as error:
            raise self._error(f"cannot be reached ({error.__cause__ or error})") from None
        except (openai.APIError, ValueError, AttributeError, LookupError, TypeError):
            raise self._error("did not answer with a chat completion. Does its address lack /v1?") from None
        if not ran_out or thinks:
            return reply
        self._thinks = True
        again = self._ask(client, request)
        return Reply(again.text, reply[1] + again.prompt_tokens, reply[2] + again.completion_tokens)

    def _error(self, problem: str) -> LLMError:
        """Servers echo keys in their messages, so the client's own exception is not chained to this one."""
        problem = problem.replace(self._key, "***") if self._key else problem
        return LLMError(f"The LLM server at {self.address} {' '.join(problem.split())[:400]}")


def _complaint(error: Any) -> str:
    if error.status_code in (401, 403):
        return (
            f"rejected the key (HTTP {error.status_code}). Pass api_key=, or set OPENAI_API_KEY for OpenAI "
            "and TROPEKIT_API_KEY for a base URL."
        )
    message = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    return f"answered HTTP {error.status_code}{f' ({error.code})' if error.code else ''}: {message}"


def _spent_quota_is_final(response: Any) -> None:
    if response.status_code == 429 and b"insufficient_quota" in response.read():
        response.headers["x-should-retry"] = "false"
