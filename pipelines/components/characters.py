"""Readings to the components model's tensors. Training and inference both go through here.

Each unit becomes one piece. Traditional characters are read as simplified ones, so they change no result.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...corpus.scripts import simplified
from ..batching import pad
from .readings import UNIT, Reading

MAX_PART = 40  # units of an option's tenor, vehicle or ground
_SPELLING = str.maketrans("“”‘’—…", "\"\"''-.")


class Pieces(NamedTuple):
    """A reading as the model's four inputs."""

    input_ids: list[int]
    position_ids: list[int]
    segments: list[int]
    roles: list[int]


class PieceMaker:
    """Turns readings into the model's inputs."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.first, self.last = tokenizer.cls_token_id, tokenizer.sep_token_id
        self.piece = lru_cache(maxsize=1 << 15)(self._piece)

    def __call__(self, reading: Reading) -> Pieces:
        """Piece 0 is the opening mark, so unit `i` is piece `i + 1`. An option reads "tenor 像 vehicle ， ground"."""
        ids = [self.first, *(self.piece(reading.text[start:end]) for start, end in reading.units), self.last]
        length = len(ids)
        pieces = Pieces(ids, list(range(length)), [0] * length, [-1] * length)
        for segment, option in enumerate(reading.options, 1):
            before = len(ids)
            for role, (part, joint) in enumerate(zip(option, ("像", "，", ""), strict=True)):
                units = UNIT.findall(part)[:MAX_PART]
                ids += map(self.piece, [*units, *joint])
                pieces.roles.extend([role] * len(units) + [-1] * len(joint))
            pieces.position_ids.extend(range(length, length + len(ids) - before))
            pieces.segments.extend([segment] * (len(ids) - before))
        return pieces

    def collate(self, batch: Sequence[Pieces], device: torch.device) -> dict[str, Tensor]:
        """The model's inputs for a batch."""
        padding = self.tokenizer.pad_token_id, 0, -1, -1
        columns = zip(Pieces._fields, zip(*batch, strict=True), padding, strict=True)
        return {name: pad(rows, value).to(device) for name, rows, value in columns}

    def _piece(self, unit: str) -> int:
        spelling = simplified(unit[:30]).lower().translate(_SPELLING)
        return next(iter(self.tokenizer(spelling, add_special_tokens=False)["input_ids"]), self.tokenizer.unk_token_id)
