"""Many prompts through a causal model: their shared opening is read once, and the rest in batches by length.

Unlike `model.generate`, a finished reply leaves its batch at once, and each reply is sampled from its own seed, so it
does not depend on what else is in the batch.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer
from transformers.modeling_outputs import CausalLMOutputWithPast

from ..batching import pad, token_batches
from .base import Request

# transformers renamed this argument within the versions that we support.
_CACHE = "cache" if hasattr(CausalLMOutputWithPast, "cache") else "past_key_values"
# Writing a token reads all the weights, so even a CPU gains from a batch far larger than its cache.
_CPU_TOKENS = 6144
_GPU_TOKENS = 32768


class Batch:
    """Rows laid out as [shared prefix, padding, own tokens], with the keys and values of all that has been read."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.cache = DynamicCache(config=model.config)
        self.mask = torch.ones(1, 0, dtype=torch.long, device=model.device)

    @torch.no_grad()
    def read(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """Add tokens to every row, and return the logits (rows, vocabulary) of the next one only."""
        tokens = pad([row[::-1] for row in rows], -1).flip(1).to(self.mask.device)
        self.mask = torch.cat([self.mask.expand(len(rows), -1), (tokens >= 0).long()], dim=1)
        positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        inputs = {"input_ids": tokens.clamp(min=0), "attention_mask": self.mask, "position_ids": positions}
        return self.model(**inputs, **{_CACHE: self.cache}, use_cache=True, logits_to_keep=1).logits[:, -1].float()

    def keep(self, rows: list[int]) -> None:
        """Go on with these rows only. A row may be named more than once."""
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        self.mask = self.mask[index]


def next_token_logits(model: Any, prompts: list[list[int]], budget: int | None) -> Iterator[tuple[int, Tensor]]:
    """Each prompt's index, and the logits (vocabulary) of the token after it."""
    for indices, _, logits in _read_prompts(model, prompts, 0, budget):
        yield from zip(indices, logits, strict=True)


def generate(
    model: Any, prompts: list[list[int]], requests: list[Request], stops: Collection[int], budget: int | None
) -> Iterator[tuple[int, list[int]]]:
    """Each prompt's index and its reply's tokens, as the replies end."""
    room = max(request.max_tokens for request in requests)
    for indices, batch, logits in _read_prompts(model, prompts, room, budget):
        replies: dict[int, list[int]] = {index: [] for index in indices}
        dice = {index: torch.Generator().manual_seed(requests[index].seed) for index in indices}
        while replies:
            going = []
            for row, (index, token) in enumerate(zip(list(replies), logits.argmax(-1).tolist(), strict=True)):
                if temperature := requests[index].temperature:
                    token = int((logits[row] / temperature).softmax(-1).cpu().multinomial(1, generator=dice[index]))
                replies[index].append(token)
                if token in stops or len(replies[index]) >= requests[index].max_tokens:
                    yield index, replies.pop(index)
                else:
                    going.append(row)
            if going:
                if len(going) < len(logits):
                    batch.keep(going)
                logits = batch.read([reply[-1:] for reply in replies.values()])


def _read_prompts(
    model: Any, prompts: list[list[int]], room: int, budget: int | None
) -> Iterator[tuple[list[int], Batch, Tensor]]:
    """Batches that have read their prompts and can take `room` more tokens, with their indices and next logits."""
    opening, shared = Batch(model), 0
    # Padding after the prefix would take up a sliding window, or enter a recurrent state.
    if len(prompts) > 1 and all(type(layer) is DynamicLayer for layer in opening.cache.layers):
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    if shared:
        opening.read([prompts[0][:shared]])
    budget = budget or (_CPU_TOKENS if model.device.type == "cpu" else _GPU_TOKENS)
    for indices in token_batches([len(prompt) + room for prompt in prompts], budget):
        batch = copy.deepcopy(opening, memo={id(model): model})
        if shared:
            batch.keep([0] * len(indices))
        yield indices, batch, batch.read([prompts[index][shared:] for index in indices])
