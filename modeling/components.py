"""One encoder with two heads: an extractor that reads a sentence, and a selector that ranks options for it.

The sentence and all its options are one input. The sentence attends only to itself, and each option to the sentence
and itself, from the same starting position. So the sentence is encoded once, the extractor is blind to the options,
and their order cannot matter.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .delta import DeltaConfig, DeltaModel
from .pooling import mean_of_pieces

# A metaphor is anchored at its vehicle's last character, the head of the phrase. From there these are pointed to.
POINTERS = ("vehicle_start", "tenor_start", "tenor_end", "ground_start", "ground_end")
CLUES = 4  # the selector's logit, and how far an option's tenor, vehicle and ground agree with the extractor's
MAX_DISTANCE = 32
MASKED = -1e4


class MetaphorComponentsConfig(DeltaConfig):
    """A sentence has a metaphor when its score reaches `threshold`."""

    model_type = "metaphor-components"

    def __init__(self, *args: Any, pointer_size: int = 48, threshold: float = 0.5, **kwargs: Any) -> None:
        self.pointer_size = pointer_size
        self.threshold = threshold
        super().__init__(*args, **kwargs)


@dataclass
class MetaphorComponentsOutput(ModelOutput):
    """Logits, for B sentences of up to S pieces and O options.

    `presence` (B): the sentence has a metaphor. `anchors` (B, S): a vehicle ends here. `pointers` (B, S, 5, S): from
    each anchor to each of `POINTERS`, where piece 0 means "not written". `options` (B, O): this option is right.
    """

    loss: Tensor | None = None
    presence: Tensor | None = None
    anchors: Tensor | None = None
    pointers: Tensor | None = None
    options: Tensor | None = None


class MetaphorComponentsModel(DeltaModel):
    """Finds tenor, vehicle and ground in a Chinese sentence, or chooses among triples of them.

    `judge` weighs an option's `CLUES`. It is fitted after the rest.
    """

    config_class = MetaphorComponentsConfig

    def __init__(self, config: MetaphorComponentsConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        width = config.encoder_config.hidden_size
        self.presence = nn.Linear(width, 1)
        self.anchor = nn.Linear(width, 1)
        self.query = nn.Linear(width, len(POINTERS) * config.pointer_size)
        self.key = nn.Linear(width, len(POINTERS) * config.pointer_size)
        self.distance = nn.Parameter(torch.zeros(2 * MAX_DISTANCE + 1, len(POINTERS)))
        self.selector = nn.Linear(3 * width, 1)
        self.register_buffer("judge", torch.tensor([1.0] + [0.0] * (CLUES - 1)))
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        position_ids: Tensor,
        segments: Tensor,
        roles: Tensor,
        labels: dict[str, Tensor] | None = None,
    ) -> MetaphorComponentsOutput:
        """Run both heads.

        Args:
            segments: (B, T). 0 for the sentence, 1 up for the options, -1 for padding.
            roles: (B, T). Within an option 0, 1 or 2 for tenor, vehicle or ground; otherwise -1.
            labels: `presence` (B), `anchors` (B, S), `pointers` (B, S, 5) and `options` (B), with -100 for unknown.
        """
        sees = (segments[:, None, :] == 0) | (segments[:, None, :] == segments.clamp(min=0)[:, :, None])
        hidden = self.encoder(
            input_ids=input_ids,
            attention_mask=torch.where(sees, 0.0, MASKED)[:, None].to(self.encoder.dtype),
            position_ids=position_ids,
            token_type_ids=(segments > 0).long().clamp(max=self.encoder.config.type_vocab_size - 1),
        ).last_hidden_state.float()
        output = MetaphorComponentsOutput(
            **self._extract(hidden, segments == 0), options=self._select(hidden, segments, roles)
        )
        return output if labels is None else MetaphorComponentsOutput(loss=_loss(output, labels), **output)

    def _extract(self, hidden: Tensor, in_sentence: Tensor) -> dict[str, Tensor]:
        length = int(in_sentence.sum(1).max())
        hidden, outside = hidden[:, :length], ~in_sentence[:, :length]
        query, key = (layer(hidden).unflatten(-1, (len(POINTERS), -1)) for layer in (self.query, self.key))
        places = torch.arange(length, device=hidden.device)
        distances = (places - places[:, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        pointers = torch.einsum("bapd,btpd->bapt", query, key) / self.config.pointer_size**0.5
        # The factor lets a prior over distances be learned in few steps.
        pointers = pointers + 20 * self.distance[distances].transpose(1, 2) * (places > 0)
        return {
            "presence": self.presence(hidden[:, 0]).squeeze(-1),
            "anchors": (self.anchor(hidden).squeeze(-1) - 3).masked_fill(outside, MASKED),  # few pieces are anchors
            "pointers": pointers.masked_fill(outside[:, None, None], MASKED),
        }

    def _select(self, hidden: Tensor, segments: Tensor, roles: Tensor) -> Tensor:
        counts = segments.amax(1, keepdim=True)
        size, most = len(hidden), max(1, int(counts.max()))
        options = torch.arange(size, device=hidden.device)[:, None] * most + segments - 1
        parts = mean_of_pieces(hidden, torch.where(roles >= 0, 3 * options + roles, -1), 3 * size * most)
        logits = self.selector(parts.view(size, most, -1)).squeeze(-1)
        return logits.masked_fill(torch.arange(most, device=hidden.device) >= counts, MASKED)


def _loss(output: Any, labels: dict[str, Tensor]) -> Tensor:
    """The four losses, summed rather than averaged, so that a sentence counts alike in a batch of any size."""
    total = functional.cross_entropy(output.options, labels["options"], reduction="sum")
    pointers = output.pointers.flatten(0, 2)
    total = total + 0.5 * functional.cross_entropy(pointers, labels["pointers"].flatten(), reduction="sum")
    for name in ("presence", "anchors"):
        known = (labels[name] >= 0).float()
        total = total + functional.binary_cross_entropy_with_logits(
            output[name], labels[name] * known, known, reduction="sum"
        )
    return total / 16
