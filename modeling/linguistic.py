"""LaiDA's linguistic encoder (equations 2 to 4): graph attention over the tokens of a frozen BERT."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .delta import DeltaConfig, DeltaModel

LOSSES = ("bce", "paper")


class LinguisticConfig(DeltaConfig):
    """Tokens are linked where their adjacency is above `delta`. `contrastive_loss` is one of `LOSSES`."""

    model_type = "linguistic-encoder"

    def __init__(
        self,
        *args: Any,
        node_size: int = 128,
        embedding_size: int = 512,
        delta: float = 0.5,
        tau: float = 0.1,
        contrastive_loss: str = "bce",
        **kwargs: Any,
    ) -> None:
        if contrastive_loss not in LOSSES:
            raise ValueError(f"Unknown loss {contrastive_loss!r}. Choose from {', '.join(LOSSES)}.")
        if not 0 <= delta < 1:
            raise ValueError(f"delta must be at least 0 and below 1, not {delta}.")
        self.node_size = node_size
        self.embedding_size = embedding_size
        self.delta = delta
        self.tau = tau
        self.contrastive_loss = contrastive_loss
        super().__init__(*args, **kwargs)


@dataclass
class LinguisticOutput(ModelOutput):
    """`embeddings` (B, embedding) are the sentences' `E^Lig`, of length 1."""

    loss: Tensor | None = None
    embeddings: Tensor | None = None


class LinguisticEncoder(DeltaModel):
    """Gives near vectors to sentences that are built alike. Its `index` holds a bank of examples."""

    config_class = LinguisticConfig

    def __init__(self, config: LinguisticConfig, encoder: PreTrainedModel | None = None) -> None:
        from torch_geometric.nn import GATConv

        super().__init__(config, encoder)
        self.encoder.requires_grad_(False)
        size = config.node_size
        self.nodes = nn.Linear(config.encoder_config.hidden_size, size)
        self.w_lig = nn.Parameter(torch.randn(size, size) / size)
        self.gat = GATConv(size, size, add_self_loops=False, bias=False)
        self.norm = nn.LayerNorm(size)
        self.projection = nn.Linear(size, config.embedding_size)
        self.post_init()

    def read(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """BERT's token vectors (B, T, hidden). Training never changes them."""
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_vectors: Tensor | None = None,
        labels: Tensor | None = None,
        **unused: Any,
    ) -> LinguisticOutput:
        """Encode B sentences of T tokens.

        Args:
            token_vectors: (B, T, hidden). What `read` gave, in place of `input_ids`.
            labels: (B, B). True where the column's sentence is a positive of the row's.
        """
        if attention_mask is None:
            raise ValueError("The linguistic encoder needs the tokenizer's attention_mask.")
        if token_vectors is None:
            if input_ids is None:
                raise ValueError("The linguistic encoder needs input_ids or token_vectors.")
            token_vectors = self.read(input_ids, attention_mask)
        tokens = self.attend(self.nodes(token_vectors.float()), attention_mask.bool())
        embeddings = functional.normalize(self.projection(mean_of_tokens(tokens, attention_mask)).float(), dim=-1)
        loss = None
        if labels is not None:
            loss = contrastive_loss(embeddings, labels, self.config.tau, self.config.contrastive_loss)
        return LinguisticOutput(loss=loss, embeddings=embeddings)

    def attend(self, h: Tensor, mask: Tensor) -> Tensor:
        """Equations 2 and 3: nodes (B, T, size) to token representations of the same shape.

        `GATConv` gives the attention on each edge. Its own messages would leave `w_lig` without a gradient, so they
        are summed here, weighted by the adjacency too, in one product that needs no vector for each edge.
        """
        length = h.shape[1]
        adjacency = torch.sigmoid(h @ self.w_lig @ h.mT)
        linked = (adjacency > self.config.delta) | torch.eye(length, dtype=torch.bool, device=h.device)
        sentence, i, j = (linked & mask[:, :, None] & mask[:, None, :]).nonzero(as_tuple=True)
        edges = torch.stack([j, i]) + sentence * length
        messages = self.gat.lin(h)
        scores = tuple(messages.flatten(0, 1) @ a.view(-1, 1) for a in (self.gat.att_src, self.gat.att_dst))
        on_edges = self.gat.edge_updater(edges, alpha=scores, edge_attr=None, size=None)[:, 0]
        alpha = on_edges.new_zeros(adjacency.shape).index_put((sentence, i, j), on_edges)
        return self.norm((alpha * adjacency) @ messages)


def mean_of_tokens(vectors: Tensor, mask: Tensor) -> Tensor:
    """Token vectors (B, T, width) averaged over each sentence's own tokens."""
    weights = mask / mask.sum(1, keepdim=True)
    return (weights[:, None, :] @ vectors.float())[:, 0]


def contrastive_loss(embeddings: Tensor, positives: Tensor, tau: float, kind: str) -> Tensor:
    """Equation 4 as a mean ("paper"), or the binary cross-entropy of each pair ("bce").

    A sentence is neither its own positive nor its own negative, and does not count unless it has one of each.
    """
    logits = embeddings @ embeddings.T / tau
    others = ~torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    positives, negatives = positives & others, ~positives & others
    rows = positives.any(1) & negatives.any(1)
    logits, positives, negatives = logits[rows], positives[rows], negatives[rows]
    if kind == "paper":
        terms = logits.sigmoid().exp()
        losses = -((terms * positives).sum(1) / (terms * negatives).sum(1)).log()
    else:
        # Cosines cannot average below 0, which is even odds, yet few pairs are positive. Left so, the loss would only
        # push all sentences apart. So each row is centred on the odds of a positive.
        others = others[rows]
        mean = (logits * others).sum(1, keepdim=True) / others.sum(1, keepdim=True)
        odds = positives.sum(1, keepdim=True) / negatives.sum(1, keepdim=True)
        centred = logits - mean + odds.log()
        losses = functional.binary_cross_entropy_with_logits(
            centred[others], positives[others].float(), reduction="none"
        )
    return losses.sum() / max(1, len(losses))
