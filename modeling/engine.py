"""The copy of a model that inference runs: the same definition, at the precision that the hardware does best."""

import copy
from collections.abc import Callable
from itertools import chain, groupby
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from .int8 import quantize, supports_int8

Module = TypeVar("Module", bound=nn.Module)
PRECISIONS = ("int8", "float16", "bfloat16", "float32")


def choose_precision(dtype: str | torch.dtype | None, device: torch.device) -> str:
    """The name of the precision to run at: `dtype`, or for `None` and `"auto"` the fastest sound one."""
    int8 = device.type == "cpu" and supports_int8()
    name = str(dtype or "auto").removeprefix("torch.")
    if name == "auto":
        return "int8" if int8 else "float16" if device.type == "cuda" else "float32"
    if name not in PRECISIONS:
        raise ValueError(f"Unknown dtype {name!r}. Choose from auto, {', '.join(PRECISIONS)}.")
    if name == "int8" and not int8:
        raise ValueError("dtype='int8' needs an x86 CPU with AVX2. Leave dtype out to get the best for this device.")
    return name


def tuned(model: Any, precision: str) -> Any:
    """`model` with its `encoder` at `precision`, for inference. The original keeps its exact weights."""
    engine = view(model).eval()
    if precision == "int8":
        quantize(engine.encoder.float())
        _use_attention(engine.encoder, _sdpa_unpadded)
    else:
        engine.encoder.to(getattr(torch, precision))
        if engine.device.type == "cuda":
            _use_attention(engine.encoder, _sdpa_unplanned)
    return engine


def _sdpa_unpadded(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Any, **keywords: Any) -> Any:
    """Attention over each run of equally long rows by itself, without their padding, which no position may see.

    Padding changes the order of a sum, and so its last bit. Rounding to int8 would now and then turn that bit into a
    whole step, and a text's labels would depend on the other texts in its batch.
    """
    if mask is None:
        return sdpa_attention_forward(module, query, key, value, None, **keywords)
    seen = (mask == 0 if mask.is_floating_point() else mask).any(2)[:, 0]
    output, start = torch.zeros_like(query).transpose(1, 2), 0
    for length, run in groupby(seen.sum(1).tolist()):
        rows = slice(start, start := start + len(list(run)))
        q, k, v, allowed = (part[rows, :, :length] for part in (query, key, value, mask[..., :length]))
        output[rows, :length] = sdpa_attention_forward(module, q, k, v, allowed, **keywords)[0]
    return output, None


def _sdpa_unplanned(*args: Any, **keywords: Any) -> Any:
    """Attention without cuDNN, which plans anew for every shape of batch and so takes longer than the model does."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return sdpa_attention_forward(*args, **keywords)


def _use_attention(encoder: Any, attention: Callable[..., Any]) -> None:
    """Give a view of an encoder one of the variants of SDPA above, if SDPA is what it uses."""
    if encoder.config._attn_implementation != "sdpa":
        return
    config = copy.copy(encoder.config)
    config._attn_implementation = name = f"tropekit{attention.__name__}"
    AttentionInterface.register(name, attention)
    AttentionMaskInterface.register(name, AttentionMaskInterface()["sdpa"])
    for module in encoder.modules():
        if "config" in vars(module):
            module.config = config


def view(module: Module) -> Module:
    """A copy of a module's structure that shares its weights' memory, so that parts can be swapped or cast."""
    twin = copy.copy(module)
    twin._parameters = {
        name: weight if weight is None else nn.Parameter(weight.detach(), requires_grad=False)
        for name, weight in module._parameters.items()
    }
    twin._buffers = dict(module._buffers)
    twin._forward_pre_hooks = copy.copy(module._forward_pre_hooks)
    twin._modules = {name: child if child is None else view(child) for name, child in module._modules.items()}
    return twin


def layer_stack(encoder: Any) -> nn.ModuleList:
    """An encoder's transformer layers; empty for one that reuses a single layer, as ALBERT does."""
    stacks = (module for module in encoder.modules() if isinstance(module, nn.ModuleList))
    return next(chain((s for s in stacks if len(s) == encoder.config.num_hidden_layers), [nn.ModuleList()]))


def keep_layers(encoder: Any, count: int) -> None:
    """Cut an encoder down to its first `count` layers."""
    del layer_stack(encoder)[count:]
    encoder.config.num_hidden_layers = count


def lower_layers(encoder: Module, count: int) -> Module:
    """A view of an encoder that stops after its first `count` layers."""
    lower = view(encoder).eval()
    del layer_stack(lower)[count:]
    return lower
