"""An encoder's frozen layers give the same output in every epoch, so on a CPU they are run only in the first."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from ..modeling.engine import layer_stack

CAPACITY = 1 << 29  # numbers kept, in fp16: one gigabyte


class _Memory(nn.Module):
    """Stands in for the frozen layers, and keeps their output for each row of token ids."""

    def __init__(self, layers: nn.ModuleList) -> None:
        super().__init__()
        self.layers = layers
        self.batch = threading.local()  # development data is scored in several threads
        self.known: dict[tuple[int, ...], Tensor] = {}
        self.size = 0

    def note_batch(self, encoder: nn.Module, args: Any, keywords: dict[str, Tensor]) -> None:
        lengths = keywords["attention_mask"].sum(1).tolist()
        padded = keywords["input_ids"].tolist()
        self.batch.rows = [tuple(ids[:length]) for ids, length in zip(padded, lengths, strict=True)]

    def forward(self, hidden: Tensor, *args: Any, **keywords: Any) -> Tensor:
        rows = self.batch.rows
        if all(row in self.known for row in rows):
            return nn.utils.rnn.pad_sequence([self.known[row] for row in rows], batch_first=True).to(hidden)
        for layer in self.layers:
            hidden = layer(hidden, *args, **keywords)
        for row, states in zip(rows, hidden, strict=True):
            if self.size < CAPACITY and row not in self.known:
                self.known[row] = states[: len(row)].half()
                self.size += self.known[row].numel()
        return hidden.half().to(hidden)  # as it will be remembered, so that a resumed run repeats an unbroken one


class _Skipped(nn.Module):
    def forward(self, hidden: Tensor, *args: Any, **keywords: Any) -> Tensor:
        return hidden


@contextmanager
def remembered(encoder: Any, count: int) -> Iterator[None]:
    """Inside this block the first `count` layers, which must be frozen and without dropout, read each row once."""
    if not count or encoder.device.type != "cpu" or encoder.config.model_type not in ("bert", "roberta", "xlm-roberta"):
        yield
        return
    stack = layer_stack(encoder)
    memory = _Memory(stack[:count])
    for place in range(count):
        stack[place] = _Skipped() if place else memory
    with encoder.register_forward_pre_hook(memory.note_batch, with_kwargs=True):
        yield
    for place, layer in enumerate(memory.layers):
        stack[place] = layer
