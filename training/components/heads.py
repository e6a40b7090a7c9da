"""Training the components model's encoder and heads, and fitting its judge."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from torch import Tensor

from ...corpus.english import UNKNOWN
from ...modeling.components import MASKED, POINTERS, MetaphorComponentsModel
from ...pipelines.components.characters import PieceMaker, Pieces
from ...pipelines.components.readings import question_reading
from ..adaptation import adapted
from ..loop import Schedule, fit
from .data import Lesson

JUDGE_PENALTY = 0.5


class Example(NamedTuple):
    """`pointers` has the targets for each anchor piece: none in a literal sentence, `None` if they are not known."""

    pieces: Pieces
    pointers: dict[int, list[int]] | None
    has_options: bool


def fit_components(
    model: MetaphorComponentsModel,
    lessons: Sequence[Lesson],
    schedule: Schedule,
    rank: int,
    output: Path,
    accelerator: Accelerator,
) -> None:
    """Train both heads, and the encoder through LoRA."""
    maker, device = PieceMaker(model.tokenizer), accelerator.device
    examples = [_example(maker, lesson) for lesson in lessons]

    def collate(batch: list[Example]) -> dict[str, Any]:
        labels = {name: target.to(device) for name, target in _labels(batch).items()}
        return {**maker.collate([example.pieces for example in batch], device), "labels": labels}

    lengths, origin = [len(e.pieces.input_ids) for e in examples], (model.config.base_model, model.fingerprint)
    with adapted(model.to(device), rank, device):
        fit(model, examples, lengths, collate, schedule, output, accelerator, origin=origin)


def fit_judge(tables: Sequence[NDArray]) -> NDArray:
    """Weights for the clues of questions whose first option is right, by softmax regression with an L2 penalty.

    The clues must come from a model that has not seen these questions, or the judge trusts the selector too much.
    """
    clues = torch.nn.utils.rnn.pad_sequence([torch.from_numpy(table) for table in tables], batch_first=True).double()
    absent = torch.arange(clues.shape[1]) >= torch.tensor([[len(table)] for table in tables])
    weights = torch.zeros(clues.shape[-1], dtype=torch.double, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        likelihood = (clues @ weights).masked_fill(absent, MASKED).log_softmax(1)[:, 0].sum()
        total = JUDGE_PENALTY * weights.square().sum() - likelihood
        total.backward()
        return total

    optimizer.step(loss)
    return weights.detach().numpy().astype(np.float16)


def _example(maker: PieceMaker, lesson: Lesson) -> Example:
    reading = question_reading(lesson.text, list(dict.fromkeys(lesson.options)))
    starts = [start for start, _ in reading.units]

    def pieces(span: list[int] | None, unwritten: int) -> list[int]:
        return [bisect_left(starts, span[0] + 1), bisect_left(starts, span[1])] if span else [unwritten] * 2

    pointers: dict[int, list[int]] | None = None if lesson.metaphors is None else {}
    for metaphor in lesson.metaphors or ():
        vehicle_start, anchor = pieces(metaphor["vehicle_span"], UNKNOWN)
        tenor_start, tenor_end = pieces(metaphor["tenor_span"], 0)
        if lesson.heads_only:
            vehicle_start = tenor_start = UNKNOWN
        ground = pieces(metaphor["ground_span"], 0 if metaphor["ground"] else UNKNOWN)
        pointers = (pointers or {}) | {anchor: [vehicle_start, tenor_start, tenor_end, *ground]}
    return Example(maker(reading), pointers, bool(lesson.options))


def _labels(batch: list[Example]) -> dict[str, Tensor]:
    length = max(example.pieces.segments.count(0) for example in batch)
    presence = torch.full((len(batch),), float(UNKNOWN))
    anchors = torch.full((len(batch), length), float(UNKNOWN))
    pointers = torch.full((len(batch), length, len(POINTERS)), UNKNOWN)
    for row, example in enumerate(batch):
        if example.pointers is not None:
            presence[row], anchors[row] = bool(example.pointers), 0
            for anchor, targets in example.pointers.items():
                anchors[row, anchor], pointers[row, anchor] = 1, torch.tensor(targets)
    options = torch.tensor([0 if example.has_options else UNKNOWN for example in batch])
    return {"presence": presence, "anchors": anchors, "pointers": pointers, "options": options}
