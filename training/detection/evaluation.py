"""Scoring English detection through the public pipeline. Results are in percent."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ...corpus.english import BENCHMARKS, UNKNOWN, LabelledSentence
from ...corpus.words import as_typed, is_word
from ...pipelines.dmd import METHODS
from ...pipelines.llm import LLM
from ..metrics import calibration_error, mean_and_deviation
from .data import has_seen, read_sentences
from .published import MODEL, published


@dataclass
class Gold:
    """Labelled sentences, and the (sentence, token) places of the words to score."""

    name: str
    split: str | None
    sentences: Sequence[LabelledSentence]
    places: list[tuple[int, int]]
    sampled: bool = False

    @classmethod
    def load(cls, name: str, split: str = "test", encoding: str | None = None) -> Self:
        """A benchmark's split, a bank, or a user's labelled file."""
        sentences = read_sentences(name, split, encoding)
        places = [
            (i, j) for i, row in enumerate(sentences) for j, label in enumerate(row["labels"]) if label != UNKNOWN
        ]
        if not places:
            raise ValueError(f"{name} has no labelled word to score.")
        return cls(name, split if name in BENCHMARKS else None, sentences, places)

    def sample(self, size: int, seed: int) -> Self:
        """`size` words, half of each label while both last. A larger sample holds the smaller one of the same seed."""
        if size >= len(self.places):
            return self
        words = [place for place, word in zip(self.places, self.is_word, strict=True) if word]
        random.Random(seed).shuffle(words)
        by_label = ([(i, j) for i, j in words if self.sentences[i]["labels"][j] == label] for label in (1, 0))
        in_turn = sorted((turn, place) for places in by_label for turn, place in enumerate(places))
        return type(self)(self.name, self.split, self.sentences, sorted(place for _, place in in_turn[:size]), True)

    @property
    def labels(self) -> NDArray:
        return np.array([self.sentences[i]["labels"][j] for i, j in self.places])

    @property
    def is_word(self) -> NDArray:
        """False for the punctuation that some corpora label."""
        return np.array([is_word(self.sentences[i]["words"][j]) for i, j in self.places])

    def most_calls(self, method: str, runs: int) -> int:
        """The LLM calls that a method makes if none is cached."""
        if method == MODEL:
            return 0
        return METHODS[method].most_calls(int(self.is_word.sum()) * runs)


class Prediction(NamedTuple):
    """The model's answer for one place, and the input that asks the pipeline about that word alone."""

    label: bool = False
    score: float = 0.0
    question: dict[str, Any] | None = None


class Evaluation:
    """A pipeline on one set. With `typed`, it is given each sentence as a person would type it, not as tokens."""

    def __init__(self, pipe: Any, gold: Gold, typed: bool = False) -> None:
        self.pipe, self.gold, self.typed = pipe, gold, typed
        tokens = {i: gold.sentences[i]["words"] for i, _ in gold.places}
        inputs = ({"text": as_typed(words)[0]} if typed else {"words": words} for words in tokens.values())
        annotations = tqdm(pipe.annotate(inputs), gold.name, len(tokens), leave=False, unit="sentence", disable=None)
        align = _on_typed_text if typed else _on_tokens
        found = {i: align(tokens[i], annotation) for i, annotation in zip(tokens, annotations, strict=True)}
        self.predictions = [found[i][j] for i, j in gold.places]
        self.labels = np.array([prediction.label for prediction in self.predictions], dtype=int)

    def of_model(self) -> dict[str, Any]:
        """The result with no LLM."""
        words, scores = self.gold.is_word, np.array([prediction.score for prediction in self.predictions])
        extra = {"calibration_error": calibration_error(scores[words], self.gold.labels[words])} if words.any() else {}
        return self._result(MODEL, [self.labels], [extra])

    def of_llm(self, llm: LLM, method: str, runs: int = 1, unreadable: str = "model") -> dict[str, Any]:
        """The result when the LLM is asked about every word. An `unreadable` verdict is the "model"'s, or "wrong"."""
        asked = [index for index in np.flatnonzero(self.gold.is_word) if self.predictions[index].question]
        questions = [self.predictions[index].question for index in asked]
        before, gold, labels, extras = asdict(llm.usage), self.gold.labels, [], []
        for run in range(runs):
            rows = [row for (row,) in self.pipe(questions, llm=llm, method=method, run=run)]
            labels.append(self.labels.copy())
            for index, row in zip(asked, rows, strict=True):
                failed = unreadable == "wrong" and row["decided_by"] != "judge"
                labels[-1][index] = 1 - gold[index] if failed else row["label"] == "metaphor"
            extras.append(_unreadable_shares(rows))
        usage = {name: count - before[name] for name, count in asdict(llm.usage).items()}
        return self._result(method, labels, extras) | {"llm": llm.name, "unreadable_as": unreadable, "usage": usage}

    def _result(self, method: str, runs: list[NDArray], extras: list[dict[str, float]]) -> dict[str, Any]:
        from .metric import MetaphorMetric

        gold, metric, sentences = self.gold, MetaphorMetric(keep_in_memory=True), [i for i, _ in self.gold.places]
        scores = [
            metric.compute(predictions=labels, references=gold.labels, sentences=sentences) | extra
            for labels, extra in zip(runs, extras, strict=True)
        ]
        spread = {name: mean_and_deviation([score[name] for score in scores]) for name in scores[0]}
        return {
            "dataset": gold.name,
            "split": gold.split,
            "method": method,
            "typed": self.typed,
            "sampled": gold.sampled,
            "n": len(gold.places),
            "metaphors": int(gold.labels.sum()),
            "runs": len(runs),
            "metrics": {name: _percent(mean) for name, (mean, _) in spread.items()},
            "deviation": {name: _percent(sd) for name, (_, sd) in spread.items()} if len(runs) > 1 else {},
            "genres": {} if gold.sampled else _densities(gold, np.mean(runs, axis=0)),
            "precision": self.pipe.precision,
            "trained_on": list(self.pipe.model.facts.get("data", ())),
            "seen": has_seen(self.pipe.model.facts, self.gold.name, self.gold.split),
            "published": published(gold.name, gold.split or "", method),
        }


def _on_tokens(tokens: list[str], annotation: Any) -> list[Prediction]:
    answers = enumerate(zip(annotation.labels, annotation.scores, strict=True))
    return [Prediction(label, score, {"words": tokens, "target": index}) for index, (label, score) in answers]


def _on_typed_text(tokens: list[str], annotation: Any) -> list[Prediction]:
    """A typed word's answer goes to its first token: "do" of "don't". Other tokens, and punctuation, are literal."""
    starts, ends, predictions, previous = annotation.starts, annotation.ends, [], None
    for token, start in zip(tokens, as_typed(tokens)[1], strict=True):
        index = bisect_right(ends, start)
        if index in (previous, len(ends)) or starts[index] >= start + len(token):
            predictions.append(Prediction())
            continue
        question = {"text": annotation.text, "target": [starts[index], ends[index]]}
        predictions.append(Prediction(annotation.labels[index], annotation.scores[index], question))
        previous = index
    return predictions


def _unreadable_shares(rows: list[dict[str, Any]]) -> dict[str, float]:
    """The share of words with no verdict, and for DMD the share with none from each view."""
    shares = {"unreadable": sum(row["decided_by"] != "judge" for row in rows) / max(1, len(rows))}
    if judged := [row["explanation"] for row in rows if {"implicit", "explicit"} <= row.get("explanation", {}).keys()]:
        for view in ("implicit", "explicit"):
            shares[f"unreadable_{view}"] = sum(views[view]["label"] is None for views in judged) / len(judged)
    return shares


def _percent(share: float) -> float:
    return round(100 * float(share), 2)


def _densities(gold: Gold, predicted: NDArray) -> dict[str, dict[str, float]]:
    """Each genre's share of metaphors among its scored words, in the corpus and as predicted."""
    genres = np.where(gold.is_word, [gold.sentences[i]["genre"] for i, _ in gold.places], "")
    labels, masks = gold.labels, {str(genre): genres == genre for genre in np.unique(genres) if genre}
    return {
        genre: {
            "n": int(mask.sum()),
            "gold": _percent(labels[mask].mean()),
            "predicted": _percent(predicted[mask].mean()),
        }
        for genre, mask in masks.items()
    }
