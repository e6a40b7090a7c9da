"""Instruction tuning of a causal LM with LoRA, which LaiDA's three trained stages share."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.modeling_outputs import CausalLMOutput

from ...modeling.adapter import LaidaAdapter
from ...pipelines.batching import pad
from ...pipelines.components.laida_prompt import within_context
from ...pipelines.llm import Conversation, LocalChat
from ..loop import Schedule, fit

# Section 4.3, and where it is silent, the authors' code.
PAPER = Schedule(epochs=3, learning_rate=8e-5, batch_size=2, accumulation=8, checkpoint_seconds=600.0)
_IGNORED = -100


@dataclass(frozen=True)
class Backbone:
    """The LLM to tune, and how. `start` is an adapter to carry on from, whose own rank then holds."""

    name: str
    rank: int = 32
    gradient_checkpointing: bool = True
    start: LaidaAdapter | None = None

    @cached_property
    def chat(self) -> LocalChat:
        """Turns prompts into tokens, as it does at inference. Its own copy of the weights is never loaded."""
        return LocalChat(self.name)

    @cached_property
    def config(self) -> Any:
        return AutoConfig.from_pretrained(self.name)


class Example(NamedTuple):
    """Token ids."""

    prompt: Sequence[int]
    reply: Sequence[int]


class ReplyLoss(nn.Module):
    """Cross-entropy on the reply alone. The prompt's logits, a vocabulary's worth a token, are never computed."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> CausalLMOutput:
        """All three are padded on the left: (batch, tokens), and `labels` (batch, longest reply)."""
        with torch.autocast("cuda", torch.bfloat16, enabled=input_ids.is_cuda):
            logits = self.model(
                input_ids=input_ids,
                attention_mask=attention_mask,
                position_ids=(attention_mask.cumsum(1) - 1).clamp(min=0),
                logits_to_keep=labels.shape[1],
                use_cache=False,
            ).logits[:, -labels.shape[1] :]
        loss = nn.functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), ignore_index=_IGNORED)
        return CausalLMOutput(loss=loss)


def collate(batch: Sequence[Example], device: torch.device) -> dict[str, Tensor]:
    """Each row ends one token before its reply does, so its last logits predict the reply."""
    rows = [[*example.prompt, *example.reply[:-1]] for example in batch]
    return {
        "input_ids": _pad_left(rows, 0).to(device),
        "attention_mask": _pad_left([[1] * len(row) for row in rows], 0).to(device),
        "labels": _pad_left([example.reply for example in batch], _IGNORED).to(device),
    }


def tune(
    backbone: Backbone,
    pairs: Iterable[tuple[Conversation, str]],
    schedule: Schedule,
    output: Path,
    accelerator: Accelerator,
) -> tuple[LoraConfig, dict[str, Tensor], list[float]]:
    """Train on (prompt, reply) pairs. Returns peft's config and weights, and each epoch's loss."""
    origin = backbone.start.fingerprint if backbone.start else backbone.name
    chat = backbone.chat
    end = [] if chat.tokenizer.eos_token_id is None else [chat.tokenizer.eos_token_id]
    examples = [
        Example(array("i", chat.encode(prompt)), chat.tokenizer.encode(reply, add_special_tokens=False) + end)
        for prompt, reply in pairs
    ]
    lengths = [len(example.prompt) + len(example.reply) for example in examples]
    longest = max(lengths, default=0)
    if longest - 2 > within_context(longest, backbone.config):
        raise ValueError(f"A prompt and its reply need {longest:,} tokens, more than {backbone.name} reads.")
    torch.manual_seed(schedule.seed)
    model = _with_lora(backbone, accelerator.device)
    batch = partial(collate, device=accelerator.device)
    losses = fit(ReplyLoss(model), examples, lengths, batch, schedule, output, accelerator, origin=origin)
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    return model.peft_config["default"], {key: weight.cpu().contiguous() for key, weight in weights.items()}, losses


def _with_lora(backbone: Backbone, device: torch.device) -> Any:
    """The frozen weights are bf16 on a GPU and float32 on a CPU. LoRA's own are always float32."""
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    base = AutoModelForCausalLM.from_pretrained(backbone.name, dtype=dtype)
    if backbone.gradient_checkpointing:
        base.gradient_checkpointing_enable({"use_reentrant": False})
    if backbone.start:
        return backbone.start.apply(base)
    rank = backbone.rank
    return get_peft_model(
        base, LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    )


def _pad_left(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    return pad([row[::-1] for row in rows], value).flip(1)
