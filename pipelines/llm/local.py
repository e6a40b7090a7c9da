"""A transformers chat model in this process."""

import threading
from collections.abc import Sequence
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from .base import LLM, Conversation, LLMError, Receiver, Reply, Request

_HUB_OPTIONS = ("revision", "token", "cache_dir", "subfolder", "local_files_only")
_RUNNING = threading.Lock()


class LocalChat(LLM):
    """A chat model from the Hub or a folder, loaded on first use: on a GPU if there is one, else in float32.

    `model` may also be a loaded model, with its `tokenizer`. Its replies are then cached only if `identity` is given:
    any plain data that changes with the weights. `batch_tokens` bounds the tokens in memory at once.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        identity: Any = None,
        batch_tokens: int | None = None,
        **from_pretrained_kwargs: Any,
    ) -> None:
        named = isinstance(model, str | PathLike)
        if not named and tokenizer is None:
            raise ValueError("LocalChat needs the tokenizer of a model that is already loaded.")
        super().__init__(fspath(model) if named else getattr(model, "name_or_path", "") or type(model).__name__)
        self.batch_tokens = batch_tokens
        self._named, self._identity, self._options = named, identity, from_pretrained_kwargs
        self._hub = {name: value for name, value in self._options.items() if name in _HUB_OPTIONS}
        if not named:
            self.model = model.eval()
        if tokenizer is not None:
            self.tokenizer = tokenizer

    @property
    def identity(self) -> Any:
        """A Hub model's commit, or the sizes and times of a folder's files, so that retraining retires old replies."""
        if self._identity is None and self._named:
            if (folder := Path(self.name)).is_dir():
                files = sorted(path for path in (folder / self._hub.get("subfolder", "")).iterdir() if path.is_file())
                version: Any = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
            else:
                from transformers.utils import cached_file

                version = self._load(cached_file, "config.json", **self._hub).rpartition("snapshots")[2]
            options = {name: value for name, value in self._options.items() if name not in _HUB_OPTIONS}
            self._identity = ["local", self.name, version, options]
        return self._identity

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        trust = self._options.get("trust_remote_code", False)
        return self._load(AutoTokenizer.from_pretrained, trust_remote_code=trust, **self._hub)

    @cached_property
    def model(self) -> Any:
        import torch
        from transformers import AutoModelForCausalLM

        device = self._options.get("device_map") or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        defaults = {"device_map": device, "dtype": "float32" if str(device) == "cpu" else "auto"}
        options = defaults | self._options
        if options["dtype"] != "int8":
            return self._load(AutoModelForCausalLM.from_pretrained, **options).eval()
        from ...modeling.engine import choose_precision
        from ...modeling.int8 import quantize

        choose_precision("int8", torch.device(device))  # refuses a device that has no use for it
        model = self._load(AutoModelForCausalLM.from_pretrained, **options | {"dtype": "float32"}).eval()
        quantize(model.base_model, skip=2)
        return model

    def encode(self, messages: Conversation) -> list[int]:
        """A conversation's tokens, up to where the reply begins."""
        if not self.tokenizer.chat_template:
            raise LLMError(f"{self.name} has no chat template. Use an instruction-tuned model.")
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False, enable_thinking=False
        )

    def likelihoods(
        self, conversations: Sequence[Conversation], choices: Sequence[str] | Sequence[Sequence[str]]
    ) -> list[list[float]]:
        """The probability that each reply begins with each choice, normalised over the choices.

        `choices` is one list for all the conversations, or a list for each. They must differ in their first token.
        """
        from .decoding import next_token_logits

        each: Any = [choices] * len(conversations) if choices and isinstance(choices[0], str) else choices
        first_tokens = {group: self._first_tokens(group) for group in set(map(tuple, each))}
        wanted = [first_tokens[tuple(group)] for group, _ in zip(each, conversations, strict=True)]
        results: list[list[float]] = [[] for _ in conversations]
        with _RUNNING:
            prompts = [self._prompt(messages, 1) for messages in conversations]
            for index, logits in next_token_logits(self.model, prompts, self.batch_tokens):
                results[index] = logits[wanted[index]].cpu().double().softmax(-1).tolist()
                self.usage.calls += 1
                self.usage.prompt_tokens += len(prompts[index])
        return results

    def _answer(self, requests: list[Request], receive: Receiver) -> None:
        from .decoding import generate

        with _RUNNING:
            prompts = [self._prompt(request.messages, request.max_tokens) for request in requests]
            ends = self.model.generation_config.eos_token_id
            stops = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
            for index, tokens in generate(self.model, prompts, requests, stops, self.batch_tokens):
                text = self.tokenizer.decode(tokens, skip_special_tokens=True)
                receive(index, Reply(text, len(prompts[index]), len(tokens)))

    def _prompt(self, messages: Conversation, room: int) -> list[int]:
        tokens = self.encode(messages)
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        if limit and len(tokens) + room > limit:
            raise ValueError(f"A prompt and its reply need {len(tokens) + room:,} tokens; {self.name} reads {limit:,}.")
        return tokens

    def _first_tokens(self, choices: Sequence[str]) -> list[int]:
        tokens = [token for choice in choices for token in self.tokenizer.encode(choice, add_special_tokens=False)[:1]]
        if len(set(tokens)) != len(choices):
            raise ValueError(f"The choices {list(choices)} do not each begin with a different token.")
        return tokens

    def _load(self, loader: Any, *args: Any, **options: Any) -> Any:
        try:
            return loader(self.name, *args, **options)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise LLMError(f"Could not load the LLM {self.name} (for a server, write openai:MODEL). {cause}") from error
