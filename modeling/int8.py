"""Linear layers that multiply in 8 bits on x86 CPUs, through oneDNN.

Each token is scaled by itself, so its result does not depend on the batch, and nothing has to be compiled.
"""

import threading
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

PROBE_TOKENS = 32
_SHAPE_STEP = 32  # tokens
_ONE_BY_ONE = [1, 1], [0, 0], [1, 1], 1  # a convolution's stride, padding, dilation and groups


def supports_int8() -> bool:
    """Whether int8 is faster than fp32 here. It is about twice as fast with AVX2, and more with VNNI."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Rounded(NamedTuple):
    """Rows of bytes that stand for `(byte - 128) * step`, each row with its own step."""

    data: Tensor
    step: Tensor

    @classmethod
    def of(cls, x: Tensor) -> Self:
        """Overwrites `x`."""
        step = torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_()).div_(127).clamp_(min=1e-30)
        # Torch converts to signed bytes four times as fast as to unsigned ones.
        return cls(x.div_(step).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128), step)


class Int8Matrix:
    """A weight matrix of shape (out, in), rounded row by row and packed for oneDNN.

    Without VNNI, oneDNN's matrix product packs the weights again on every call, which is half the time that one
    sentence takes. Its 1×1 convolution gives the same sums and keeps them packed, so that is used there.
    """

    def __init__(self, weight: Tensor) -> None:
        self.vnni = torch.cpu._is_vnni_supported()
        top = 127 if self.vnni else 63  # without it, pairs of products are summed in 16 bits and could overflow
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / top
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = (weight / self.scales[:, None]).round_()
        self.offset = -128 * self.scales * rounded.sum(1)  # given a zero point, oneDNN would sum this on every call
        data = rounded.to(torch.int8).contiguous()
        if self.vnni:
            self.packed = torch.ops.onednn.qlinear_prepack(data, None)
        else:
            self.packed = torch.ops.onednn.qconv_prepack(data[..., None, None], self.scales, 1.0, 0, *_ONE_BY_ONE, None)

    def multiply(self, x: Rounded) -> Tensor:
        """`x @ weight.T`, in units of `x.step`."""
        operands = 1.0, 0, self.packed, self.scales, self.zeros, self.offset
        result: tuple[Any, ...] = 1.0, 0, torch.float32, "none", [], ""
        # oneDNN keeps a kernel for every shape, hundreds of megabytes in all, so long inputs come in few shapes.
        tokens = len(x.data)
        rows = x.data if tokens < 4 * _SHAPE_STEP else nn.functional.pad(x.data, (0, 0, 0, -tokens % _SHAPE_STEP))
        if self.vnni:
            return torch.ops.onednn.qlinear_pointwise(rows, *operands, *result)[:tokens]
        image = rows[None, None].permute(0, 3, 1, 2)  # one pixel high, with a pixel for each token
        return torch.ops.onednn.qconv_pointwise(image, *operands, *_ONE_BY_ONE, *result)[0, :, 0].T[:tokens]


class Rounder:
    """Rounds the input of one or several linear layers, such as query, key and value, once for all of them.

    BERT-like encoders have a few channels far larger than the rest, which would use up the 8 bits. So inputs are
    centred and evened out by the statistics of `sample`, and the layers' weights and biases take the opposite change.
    """

    def __init__(self, sample: Tensor) -> None:
        self.mean = sample.mean(0)
        spread = (sample - self.mean).abs().amax(0).clamp(min=1e-6)
        self.smoothing = (spread / spread.median()).clamp(min=1).sqrt()
        self.gain, self.shift = 1 / self.smoothing, -self.mean / self.smoothing
        self.users = 0
        self._waiting: dict[int, tuple[Tensor, list[Rounded]]] = {}

    def __call__(self, x: Tensor) -> Rounded:
        thread = threading.get_ident()
        source, copies = self._waiting.pop(thread, (None, []))
        if source is not x:
            copies = [Rounded.of(torch.addcmul(self.shift, x.detach().flatten(0, -2), self.gain))] * self.users
        if len(copies) > 1:
            self._waiting[thread] = x, copies[1:]
        return copies[0]


class Int8Linear(nn.Module):
    """A frozen `nn.Linear` in int8. With `backward`, gradients pass through it, also in int8."""

    def __init__(self, linear: nn.Linear, rounder: Rounder, backward: bool) -> None:
        super().__init__()
        self.rounder, self.bias = rounder, linear(rounder.mean)
        self.matrix = Int8Matrix(linear.weight * rounder.smoothing)
        self.transposed = Int8Matrix(linear.weight.T.contiguous()) if backward else None
        rounder.users += 1

    def forward(self, x: Tensor) -> Tensor:
        return _WithGradient.apply(x, self) if x.requires_grad else self.project(x)

    def project(self, x: Tensor) -> Tensor:
        rounded = self.rounder(x)
        product = self.matrix.multiply(rounded)
        return torch.addcmul(self.bias, product, rounded.step, out=product).view(*x.shape[:-1], -1)


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: Int8Linear) -> Tensor:
        ctx.transposed, ctx.shape = layer.transposed, x.shape
        return layer.project(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        rounded = Rounded.of(gradients[0].clone(memory_format=torch.contiguous_format).flatten(0, -2))
        return ctx.transposed.multiply(rounded).mul_(rounded.step).view(ctx.shape), None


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
        linear.register_forward_pre_hook(lambda module, inputs: samples.update({module: inputs[0]}))
        for linear in linears.values()
    ]
    # The large channels belong to the model, not to the text, so a fixed run of frequent tokens shows them.
    config = encoder.config
    probe = torch.linspace(0, min(config.vocab_size - 1, 3100), PROBE_TOKENS).long()
    encoder.eval()(input_ids=probe[None, : config.max_position_embeddings - 2])
    for hook in hooks:
        hook.remove()
    rounders = {id(sample): Rounder(sample.flatten(0, -2)[skip:]) for sample in samples.values()}
    for name, linear in linears.items():
        if linear in samples:
            encoder.set_submodule(name, Int8Linear(linear, rounders[id(samples[linear])], backward))
    return linears
