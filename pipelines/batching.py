"""The one batching routine: like lengths together, under a budget of padded tokens."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Item = TypeVar("Item")


def token_batches(
    lengths: Sequence[int], budget: int, order: Iterable[int] | None = None, max_padding: float = math.inf
) -> list[list[int]]:
    """Indices grouped so that a batch's size times its longest length is within `budget`, shortest first.

    `order` replaces the sort by length. An item longer than the budget is a batch by itself.
    """
    batches: list[list[int]] = []
    longest = total = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__) if order is None else order:
        longest, total = max(longest, lengths[index]), total + lengths[index]
        if batches and (len(batches[-1]) + 1) * longest <= min(budget, total + max_padding):
            batches[-1].append(index)
        else:
            batches.append([index])
            longest = total = lengths[index]
    return batches


def inference_batches(lengths: Sequence[int], device: torch.device) -> list[list[int]]:
    """Batches that fill a GPU or, on a CPU, that stay in its cache and waste no more than another batch would cost."""
    return token_batches(lengths, 768, max_padding=32) if device.type == "cpu" else token_batches(lengths, 32768)


def run_batches(run: Callable[[list[int]], None], lengths: Sequence[int], device: torch.device) -> None:
    """Call `run`, without gradients, on each inference batch.

    On a CPU with enough batches, each core takes whole ones. Cores that share a batch spend a fifth of their time
    waiting for each other.
    """
    run, batches, cores = torch.inference_mode()(run), inference_batches(lengths, device), torch.get_num_threads()
    if device.type != "cpu" or not 1 < cores <= len(batches) // 2:
        for batch in batches:
            run(batch)
        return
    try:
        with ThreadPoolExecutor(cores, initializer=_use_one_core) as pool:
            list(pool.map(run, batches))
    finally:
        torch.set_num_threads(cores)  # the default for new threads, which the workers changed


def _use_one_core() -> None:
    torch.get_num_threads()  # sets the thread up now; doing so later would undo the next line
    torch.set_num_threads(1)


def pad(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    """Rows of unequal length as one (rows, longest) tensor."""
    padded = np.full((len(rows), max(map(len, rows))), value, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def groups(items: Iterable[Item], size: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Consecutive items, a group ending as soon as their sizes add up to `limit`."""
    group: list[Item] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= limit:
            yield group
            group, total = [], 0
    if group:
        yield group
