"""MelBERT, as equations 1 to 5 of the DMD paper have it: one pass over a sentence scores all of its words."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .delta import DeltaConfig, DeltaModel
from .engine import lower_layers
from .pooling import mean_of_pieces

POS_TAGS = "ADJ ADP ADV CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SYM VERB X".split()  # noqa: SIM905
POS_LOSS_WEIGHT = 0.1
LEXICON_SIZE = 1 << 18
RULE_LOGIT = 16.0


class MelBertConfig(DeltaConfig):
    """`slope` and `intercept` calibrate the classifier, and a word is a metaphor from the score `threshold` up.

    `rules` names the parts of speech that a user's corrections made never (0) or always (1) metaphors.
    """

    model_type = "melbert"

    def __init__(
        self,
        *args: Any,
        head_size: int = 256,
        head_dropout: float = 0.1,
        slope: float = 1.0,
        intercept: float = 0.0,
        threshold: float = 0.5,
        rules: dict[str, int] | None = None,
        **kwargs: Any,
    ) -> None:
        self.head_size = head_size
        self.head_dropout = head_dropout
        self.slope = slope
        self.intercept = intercept
        self.threshold = threshold
        self.rules = rules or {}
        super().__init__(*args, **kwargs)


@dataclass
class MelBertOutput(ModelOutput):
    """For a batch's N words: calibrated `logits` and `scores` (N), `pos_logits` (N, tags), `h_t` (N, 2 × head)."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    scores: Tensor | None = None
    pos_logits: Tensor | None = None
    h_t: Tensor | None = None


class MelBertForMetaphorDetection(DeltaModel):
    """An encoder with MIP and SPV heads, and a part-of-speech head trained alongside.

    `lexicon` adds a prior for each spelling and stem, by hash. It is fitted after training, and is zero until then.
    """

    config_class = MelBertConfig

    def __init__(self, config: MelBertConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        width = config.encoder_config.hidden_size
        self.dropout = nn.Dropout(config.head_dropout)
        self.mip = nn.Sequential(nn.Linear(2 * width, config.head_size), nn.GELU())
        self.spv = nn.Sequential(nn.Linear(2 * width, config.head_size), nn.GELU())
        self.classifier = nn.Linear(2 * config.head_size, 1)
        self.tagger = nn.Linear(width, len(POS_TAGS))
        self.register_buffer("lexicon", torch.zeros(LEXICON_SIZE))
        self.post_init()

    def word_encoder(self) -> nn.Module:
        """What reads a word alone: the frozen lower layers, whose output can be cached, or else the whole encoder."""
        return lower_layers(self.encoder, self.config.frozen_layers) if self.config.frozen_layers else self.encoder

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        word_ids: Tensor,
        v_t: Tensor,
        lexicon_ids: Tensor,
        labels: Tensor | None = None,
        weights: Tensor | None = None,
        pos_labels: Tensor | None = None,
    ) -> MelBertOutput:
        """Score N words in B sentences of T pieces.

        Args:
            word_ids: (B, T). For each piece, the word it belongs to, counted through the batch; -1 for context.
            v_t: (N, hidden). Each word encoded alone (equation 2).
            lexicon_ids: (N, 2). The places of each word's spelling and stem in `lexicon`.
            labels: (N). 1 for a metaphor, 0 for literal, between for a teacher's score, negative for unknown.
            weights: (N). How much each label counts.
            pos_labels: (N). Indices into `POS_TAGS`, -100 for unknown.
        """
        hidden = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state.float()
        v_st = self.dropout(mean_of_pieces(hidden, word_ids, len(v_t)))  # equation 1
        v_s = mean_of_pieces(hidden[:, :1].expand_as(hidden), word_ids, len(v_t))
        h_mip = self.mip(torch.cat([v_st, self.dropout(v_t.float())], dim=-1))  # equation 3
        h_spv = self.spv(torch.cat([v_s, v_st], dim=-1))  # equation 4
        h_t = torch.cat([h_mip, h_spv], dim=-1)  # equation 5
        logits = self.config.slope * self.classifier(h_t).squeeze(-1) + self.config.intercept
        logits, pos_logits = logits + self.lexicon[lexicon_ids].sum(-1), self.tagger(v_st)
        for tag, label in self.config.rules.items():
            logits = logits + (RULE_LOGIT if label else -RULE_LOGIT) * (pos_logits.argmax(-1) == POS_TAGS.index(tag))

        loss = None
        if labels is not None:
            counted = (labels >= 0) * (1.0 if weights is None else weights)
            loss = functional.binary_cross_entropy_with_logits(logits, labels.float().clamp(min=0), counted)
            if pos_labels is not None:
                pos_loss = functional.cross_entropy(pos_logits, pos_labels, reduction="none").mean()
                loss = loss + POS_LOSS_WEIGHT * pos_loss
        return MelBertOutput(loss=loss, logits=logits, scores=logits.sigmoid(), pos_logits=pos_logits, h_t=h_t)
