"""The one training loop, on Accelerate: batches by length, checkpoints and resume, and the choice of epoch."""

import hashlib
import json
import math
import random
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from tqdm import tqdm

from ..corpus.files.disk import write_whole
from ..pipelines.batching import token_batches

Example = TypeVar("Example")
CHECKPOINT_FORMAT = 1


@dataclass(frozen=True)
class Schedule:
    """How to optimise. A batch holds `batch_size` examples or, if that is `None`, about `batch_tokens` tokens.

    `average` is the share of the run that a moving average of the weights looks back over; 0 turns it off.
    """

    epochs: int = 3
    learning_rate: float = 5e-4
    batch_tokens: int = 512
    batch_size: int | None = None
    accumulation: int = 1
    warmup: float = 0.1
    weight_decay: float = 0.01
    average: float = 0.0
    seed: int = 0
    checkpoint_seconds: float = 120.0

    def settings(self) -> dict[str, Any]:
        """The values that shape the result, for a card."""
        unused = "checkpoint_seconds", "batch_tokens" if self.batch_size else "batch_size"
        return {name: value for name, value in asdict(self).items() if name not in unused}


def fit(
    model: nn.Module,
    examples: Sequence[Example],
    lengths: Sequence[int],
    collate: Callable[[list[Example]], dict[str, Any]],
    schedule: Schedule,
    output: Path,
    accelerator: Accelerator,
    score: Callable[[], float] | None = None,
    origin: Any = None,
) -> list[float]:
    """Train the parameters that require gradients on `model(**collate(batch)).loss`.

    `score` rates the model on development data after each epoch. The model is left, in eval mode, with the weights of
    the best epoch, or else the last. Returns each epoch's score, or its mean loss if there is no `score`.

    Progress is kept in `<output>.checkpoint` until `discard_checkpoint`; the same call carries on from it. `origin`
    is plain data that names the starting weights, so that a checkpoint from other ones is refused.
    """
    if not examples:
        raise ValueError("There is nothing to train on: no example has a label.")
    weights = {name: weight for name, weight in model.to(accelerator.device).named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=schedule.weight_decay, fused=True)
    state = _State(
        weights, optimizer, _checkpoint(output), _run_id(weights, [origin, *examples], schedule, accelerator)
    )
    wrapped = accelerator.prepare_model(model)
    epochs = [_plan(lengths, schedule, epoch, accelerator) for epoch in range(schedule.epochs)]
    total = sum(map(len, epochs))
    bar = tqdm(total=total, initial=state.step, unit="step", disable=not accelerator.is_main_process, mininterval=2)
    saved = time.monotonic()

    for epoch in range(len(state.history), schedule.epochs):
        wrapped.train()
        for batches in epochs[epoch][state.step - sum(map(len, epochs[:epoch])) :]:
            # Seeding each step lets a resumed run repeat an unbroken one exactly.
            torch.manual_seed(hash((schedule.seed, state.step, accelerator.process_index)))
            for batch in batches:
                with nullcontext() if batch is batches[-1] else accelerator.no_sync(wrapped):
                    loss = wrapped(**collate([examples[index] for index in batch])).loss / len(batches)
                    accelerator.backward(loss)
                state.loss += loss.item() / len(epochs[epoch])
            nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.param_groups[0]["lr"] = _learning_rate(schedule, state.step, total)
            optimizer.step()
            optimizer.zero_grad()
            state.advance(schedule.average)
            bar.update()
            if accelerator.is_main_process and time.monotonic() - saved > schedule.checkpoint_seconds:
                state.save()
                saved = time.monotonic()
        wrapped.eval()
        loss = state.loss
        state.end_epoch(score)
        if accelerator.is_main_process:
            rating = f", development score {state.history[-1]:.4f}" if score else ""
            bar.write(f"Epoch {epoch + 1}: loss {loss:.4f}{rating}", file=sys.stderr)
            state.save()

    bar.close()
    _assign(weights, state.best)
    accelerator.unwrap_model(wrapped, keep_fp32_wrapper=False).eval()
    accelerator.wait_for_everyone()
    return state.history


def discard_checkpoint(output: Path) -> None:
    """Remove a run's checkpoint, once its result is saved."""
    shutil.rmtree(_checkpoint(output).parent, ignore_errors=True)


def _checkpoint(output: Path) -> Path:
    return Path(f"{output.resolve()}.checkpoint", "state.safetensors")


def _plan(lengths: Sequence[int], schedule: Schedule, epoch: int, accelerator: Accelerator) -> list[list[list[int]]]:
    """This process's steps in one epoch, each a list of batches. All processes get as many."""
    rng = random.Random(f"{schedule.seed} {epoch}")
    if size := schedule.batch_size:
        order = rng.sample(range(len(lengths)), len(lengths))
        batches = [order[start : start + size] for start in range(0, len(order), size)]
    else:
        order = sorted(range(len(lengths)), key=lambda index: lengths[index] + 2 * rng.random())
        batches = token_batches(lengths, schedule.batch_tokens, order)
        rng.shuffle(batches)
    processes = accelerator.num_processes
    turns = range(accelerator.process_index, math.ceil(len(batches) / processes) * processes, processes)
    mine = [batches[turn % len(batches)] for turn in turns]
    return [mine[start : start + schedule.accumulation] for start in range(0, len(mine), schedule.accumulation)]


def _learning_rate(schedule: Schedule, step: int, total: int) -> float:
    """A linear rise over the warm-up, then a linear fall."""
    warmup = max(1, round(schedule.warmup * total))
    return schedule.learning_rate * min((step + 1) / warmup, (total - step) / max(1, total - warmup))


def _run_id(weights: dict[str, Any], examples: Sequence[Any], schedule: Schedule, accelerator: Accelerator) -> str:
    settings = asdict(schedule) | {"checkpoint_seconds": None, "processes": accelerator.num_processes}
    digest = hashlib.sha256(repr([settings, {name: weight.shape for name, weight in weights.items()}]).encode())
    for example in examples:
        digest.update(repr(example).encode())
    return digest.hexdigest()


def _snapshot(weights: dict[str, Any]) -> dict[str, Tensor]:
    return {name: weight.detach().clone() for name, weight in weights.items()}


@torch.no_grad()
def _assign(weights: dict[str, Any], values: dict[str, Tensor]) -> None:
    for name, value in values.items():
        weights[name].copy_(value)


class _State:
    """Everything that a run needs to carry on, kept in one safetensors file."""

    def __init__(self, weights: dict[str, Any], optimizer: torch.optim.Optimizer, file: Path, run: str) -> None:
        self.weights, self.optimizer, self.file, self.run = weights, optimizer, file, run
        self.step, self.loss = 0, 0.0
        self.history: list[float] = []
        self.best: dict[str, Tensor] = {}
        self.averaged: dict[str, Tensor] = {}
        if file.exists():
            self._load()

    def advance(self, average: float) -> None:
        self.step += 1
        if average:
            self.averaged = self.averaged or _snapshot(self.weights)
            for name, weight in self.weights.items():
                self.averaged[name].lerp_(weight.detach(), min(1.0, 1 / (average * self.step)))

    def end_epoch(self, score: Callable[[], float] | None) -> None:
        live = _snapshot(self.weights)
        _assign(self.weights, self.averaged)
        with torch.no_grad():
            self.history.append(score() if score else self.loss)
        if not score or self.history[-1] > max(self.history[:-1], default=-math.inf):
            self.best = _snapshot(self.weights)
        _assign(self.weights, live)
        self.loss = 0.0

    def save(self) -> None:
        groups = {"weights": self.weights, "best": self.best, "averaged": self.averaged}
        groups |= {str(index): moments for index, moments in self.optimizer.state_dict()["state"].items()}
        tensors = {f"{group}/{name}": t.detach().cpu() for group, part in groups.items() for name, t in part.items()}
        progress = {"step": self.step, "loss": self.loss, "history": self.history}
        metadata = {"format_version": str(CHECKPOINT_FORMAT), "run": self.run, "progress": json.dumps(progress)}
        write_whole(self.file, save(tensors, metadata))

    def _load(self) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        with safe_open(self.file, "pt", str(next(iter(self.weights.values())).device)) as file:
            if int(file.metadata()["format_version"]) > CHECKPOINT_FORMAT:
                raise ValueError(f"{self.file.parent} is from a newer tropekit. Upgrade to carry on from it.")
            if file.metadata()["run"] != self.run:
                raise ValueError(
                    f"{self.file.parent} is from an unfinished run with other data or settings. "
                    "Repeat that command to finish it, or delete the folder to start again."
                )
            vars(self).update(json.loads(file.metadata()["progress"]))
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        _assign(self.weights, groups.pop("weights"))
        self.best, self.averaged = groups.pop("best", {}), groups.pop("averaged", {})
        moments = {int(index): part for index, part in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
