"""Training the linguistic encoder, and measuring how alike the neighbours that it finds are."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...corpus.parses import Parse
from ...modeling.linguistic import LinguisticEncoder, mean_of_tokens
from ...pipelines.batching import pad, token_batches
from ...pipelines.components.retrieval import Embedder
from ..loop import Schedule, fit
from .likeness import POSITIVE_SHARE, positives, profiles

NEIGHBOURS = 3


class Sentences:
    """What no epoch changes, worked out once: each sentence's profile, and BERT's token vectors in fp16.

    Sentences are numbered through all the splits, and `splits` gives each one's numbers.
    """

    def __init__(self, model: LinguisticEncoder, splits: Mapping[str, Sequence[Parse]]) -> None:
        self.parses: list[Parse] = []
        self.splits: dict[str, list[int]] = {}
        for name, parses in splits.items():
            self.splits[name] = list(range(len(self.parses), len(self.parses) + len(parses)))
            self.parses += parses
        self.profiles = profiles(self.parses)
        self.tokens: dict[int, Tensor] = {}
        for batch, vectors, mask in Embedder(model).read([parse.text for parse in self.parses]):
            for number, row, length in zip(batch, vectors.half().cpu(), mask.sum(1).tolist(), strict=True):
                self.tokens[number] = row[:length]

    def lengths(self, numbers: Sequence[int]) -> list[int]:
        return [len(self.tokens[number]) for number in numbers]

    def inputs(self, numbers: Sequence[int], device: torch.device) -> dict[str, Tensor]:
        """The encoder's inputs for a batch."""
        vectors = pad_sequence([self.tokens[number] for number in numbers], batch_first=True)
        mask = pad([[1] * length for length in self.lengths(numbers)], 0)
        return {"token_vectors": vectors.to(device), "attention_mask": mask.to(device)}

    @torch.no_grad()
    def neighbour_likeness(self, split: str, embed: Callable[..., Tensor], device: torch.device) -> Tensor:
        """For each sentence of a split, equation 1's mean over the training sentences that `embed` puts nearest."""
        queries, bank = self.splits[split], self.splits["train"]
        numbers = queries + bank
        batches = token_batches(self.lengths(numbers), 4096)
        vectors = torch.cat([embed(**self.inputs([numbers[i] for i in batch], device)).cpu() for batch in batches])
        vectors = vectors[torch.tensor([i for batch in batches for i in batch]).argsort()]
        nearest = torch.cdist(vectors[: len(queries)], vectors[len(queries) :]).topk(NEIGHBOURS, largest=False).indices
        return self.likeness(split).gather(1, nearest).mean(1)

    def likeness(self, split: str) -> Tensor:
        """Equation 1 between a split's sentences (rows) and the training sentences."""
        return self.profiles[self.splits[split]] @ self.profiles[self.splits["train"]].T


def fit_encoder(
    model: LinguisticEncoder, sentences: Sentences, schedule: Schedule, output: Path, accelerator: Accelerator
) -> list[float]:
    """Train the graph layers. Returns each epoch's mean likeness of the development sentences' neighbours."""
    train, device = sentences.splits["train"], accelerator.device
    lengths = sentences.lengths(train)
    if POSITIVE_SHARE * ((schedule.batch_size or schedule.batch_tokens // max(lengths)) - 1) < 1:
        raise ValueError("Positives are a fifth of a batch, so a batch needs at least 6 sentences. Make it larger.")
    origin = model.config.base_model, model.config.delta, model.config.contrastive_loss
    examples = [(number, sentences.parses[number]) for number in train]

    def collate(batch: list[tuple]) -> dict[str, Tensor]:
        numbers = [number for number, _ in batch]
        return {**sentences.inputs(numbers, device), "labels": positives(sentences.profiles[numbers]).to(device)}

    def score() -> float:
        return _gat_likeness(model, sentences, "dev").mean().item()

    return fit(model, examples, lengths, collate, schedule, output, accelerator, score, origin)


def compare(model: LinguisticEncoder, sentences: Sentences, split: str) -> dict[str, tuple[float, float]]:
    """The mean likeness of a split's neighbours by each way of choosing them, and half its 95% interval.

    "random" is the expectation over all draws, and "best" takes the neighbours by equation 1 itself.
    """

    def plain_bert(token_vectors: Tensor, attention_mask: Tensor) -> Tensor:
        return mean_of_tokens(token_vectors, attention_mask)

    likeness = sentences.likeness(split)
    scores = {
        "gat": _gat_likeness(model, sentences, split),
        "bert": sentences.neighbour_likeness(split, plain_bert, model.device),
        "random": likeness.mean(1),
        "best": likeness.topk(NEIGHBOURS).values.mean(1),
    }
    scores["gat - bert"] = scores["gat"] - scores["bert"]
    return {name: (each.mean().item(), 1.96 * each.std().item() / len(each) ** 0.5) for name, each in scores.items()}


def _gat_likeness(model: LinguisticEncoder, sentences: Sentences, split: str) -> Tensor:
    return sentences.neighbour_likeness(split, lambda **inputs: model(**inputs).embeddings, model.device)
