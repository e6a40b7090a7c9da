"""Linear layers that multiply in 8 bits on x86 CPUs, through oneDNN.

Each token is scaled by itself, so its result does not depend on the batch, and nothing has to be compiled.
"""

from typing import Any

import torch
from torch import Tensor, nn

PROBE_TOKENS = 32


def supports_int8() -> bool:
    """Whether int8 is faster than fp32 here. It is about twice as fast with AVX2, and more with VNNI."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Int8Matrix:
    """A weight matrix of shape (out, in), rounded row by row and packed for oneDNN."""

    def __init__(self, weight: Tensor) -> None:
        # Without VNNI, products are summed in pairs in 16 bits, which only 7-bit weights cannot overflow.
        top = 127 if torch.cpu._is_vnni_supported() else 63
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / top
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = (weight / self.scales[:, None]).round_().to(torch.int8).contiguous()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def multiply(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`x @ weight.T` as a product and a step for each row to multiply it by. Overwrites `x`."""
        step = torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_()).div_(127).clamp_(min=1e-30)
        rounded = x.div_(step).add_(128.5).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product, step


class Int8Linear(nn.Module):
    """A frozen `nn.Linear` in int8. With `backward`, gradients pass through it, also in int8.

    BERT-like encoders have a few channels far larger than the rest, which would use up the 8 bits. So inputs are
    centred and evened out by the statistics of `sample`, and the weights and bias take the opposite change.
    """

    def __init__(self, linear: nn.Linear, sample: Tensor, backward: bool) -> None:
        super().__init__()
        mean = sample.mean(0)
        spread = (sample - mean).abs().amax(0).clamp(min=1e-6)
        smoothing = (spread / spread.median()).clamp(min=1).sqrt()
        self.gain, self.shift, self.bias = 1 / smoothing, -mean / smoothing, linear(mean)
        self.matrix = Int8Matrix(linear.weight * smoothing)
        self.transposed = Int8Matrix(linear.weight.T.contiguous()) if backward else None

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        y = _WithGradient.apply(rows, self) if x.requires_grad else self.project(rows)
        return y.unflatten(0, x.shape[:-1])

    def project(self, rows: Tensor) -> Tensor:
        product, step = self.matrix.multiply(torch.addcmul(self.shift, rows, self.gain))
        return torch.addcmul(self.bias, product, step, out=product)


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, layer: Int8Linear) -> Tensor:
        ctx.transposed = layer.transposed
        return layer.project(rows)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        product, step = ctx.transposed.multiply(gradients[0].clone(memory_format=torch.contiguous_format))
        return product.mul_(step), None


@torch.no_grad()
def quantize(encoder: Any, backward: bool = False, skip: int = 0) -> dict[str, nn.Linear]:
    """Replace an encoder's linear layers with `Int8Linear`, and return the originals by name.

    With `backward`, layers that are being trained stay as they are. `skip` leaves opening positions out of the
    statistics, since a causal model's first tokens are unlike all others.
    """
    linears = {
        name: module
        for name, module in encoder.named_modules()
        if type(module) is nn.Linear and not (backward and module.weight.requires_grad)
    }
    samples: dict[nn.Module, Tensor] = {}
    hooks = [
        linear.register_forward_pre_hook(lambda module, inputs: samples.update({module: inputs[0].flatten(0, -2)}))
        for linear in linears.values()
    ]
    # The large channels belong to the model, not to the text, so a fixed run of frequent tokens shows them.
    config = encoder.config
    probe = torch.linspace(0, min(config.vocab_size - 1, 3100), PROBE_TOKENS).long()
    encoder.eval()(input_ids=probe[None, : config.max_position_embeddings - 2])
    for hook in hooks:
        hook.remove()
    for name, linear in linears.items():
        if linear in samples:
            encoder.set_submodule(name, Int8Linear(linear, samples[linear][skip:], backward))
    return linears
