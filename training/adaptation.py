"""Making a `DeltaModel`'s encoder trainable, with LoRA or in full, and folding the result back in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import nn

from ..modeling.delta import DeltaModel
from ..modeling.engine import layer_stack
from ..modeling.int8 import quantize, supports_int8


@contextmanager
def adapted(model: DeltaModel, rank: int | None, device: torch.device) -> Iterator[None]:
    """Inside this block the heads train, and so do the encoder's layers above `config.frozen_layers`.

    With a `rank` they train through LoRA, carrying on from the model's own factors if it has any; on a CPU the frozen
    matrices then multiply in int8. With `None` they train in full. On leaving, the model is as it would be if saved
    and loaded again.
    """
    frozen = layer_stack(model.encoder)[: model.config.frozen_layers]
    model.encoder.requires_grad_(not frozen)
    if frozen:
        layer_stack(model.encoder)[len(frozen) :].requires_grad_(True)
        trained = set(layer_stack(model.encoder)[len(frozen) :].modules())
        for dropout in set(model.encoder.modules()) - trained:
            if isinstance(dropout, nn.Dropout):
                dropout.p = 0.0
    if rank is None:
        yield
    else:
        with _lora(model, rank, int8=device.type == "cpu" and supports_int8()):
            yield
    model.load_state_dict({key: weight.half() for key, weight in model.heads().items()}, strict=False)


@contextmanager
def _lora(model: DeltaModel, rank: int, int8: bool) -> Iterator[None]:
    encoder, is_delta = model.encoder, model.is_base_plus_lora
    rank = (model.lora_rank if is_delta else None) or rank
    earlier = model.unmerge_lora() if is_delta else {}
    targets = [name for name, part in encoder.named_modules() if type(part) is nn.Linear and part.weight.requires_grad]
    inject_adapter_in_model(
        LoraConfig(r=rank, lora_alpha=model.config.lora_scale * rank, target_modules=targets), encoder
    )
    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, LoraLayer)}
    factors = {
        f"{name}.{side}": getattr(layer, side)["default"].weight
        for name, layer in layers.items()
        for side in ("lora_A", "lora_B")
    }
    for key, factor in earlier.items():
        factors[key].data.copy_(factor)
    exact = quantize(encoder, backward=True) if int8 else {}

    yield

    for name, linear in exact.items():
        encoder.set_submodule(name, linear)
    for name, layer in layers.items():
        model.set_submodule(name, layer.base_layer)
    del encoder.peft_config
    model.merge_lora({key: factor.detach().cpu().half() for key, factor in factors.items()}, onto_base=is_delta)
