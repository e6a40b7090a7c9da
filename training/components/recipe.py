"""`tropekit train components` from start to finish.

The model is pre-trained on several corpora and then adapted to a small set of questions. That last, short stage is
also repeated on folds, which gives honest scores on those questions and unseen ones for the judge to be fitted on.
"""

import copy
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from numpy.typing import NDArray

from ...corpus.chinese import read_corpus
from ...hub_cards.bundle import bundled
from ...modeling.components import MetaphorComponentsModel
from ...modeling.engine import choose_precision, layer_stack, tuned
from ...modeling.linguistic import LinguisticEncoder
from ...pipelines.components.extraction import Found
from ...pipelines.components.reader import Reader
from ..finish import check_output, finish
from ..loop import Schedule
from ..sampling import sample
from .data import Lesson, load_lessons
from .evaluation import score_choices, score_extraction
from .heads import fit_components, fit_judge

PRETRAINING = Schedule(epochs=1, learning_rate=7e-4, warmup=0.06, average=0.05)
ADAPTATION = Schedule(epochs=2, learning_rate=2.5e-4)
# The most lessons that pre-training takes from a corpus. Named twice, a corpus is taken twice.
SAMPLE_SIZES = {"similes": 4000, "cmdag": 2500}
LITERAL_SHARE = 0.5  # literal sentences from pre-training that go with each question, lest all become metaphors
LITERAL_REJECTED = 0.87  # the share of literal development sentences that the threshold must keep out


@dataclass(frozen=True)
class Recipe:
    """What to train, and on what. `docs/training.md` describes the fields as options."""

    data: list[str]
    pretrain: list[str]
    base: str = "google-bert/bert-base-chinese"
    start: str | None = None
    retriever: str | None = None
    rank: int = 32
    folds: int = 3
    limit: int | None = None
    command: str | None = None


def train_components(recipe: Recipe, schedule: Schedule, output: Path, push_to_hub: str | None = None) -> None:
    """Train the selector and extractor, and save them with a retriever and a card to `output`."""
    check_output(output, "components", push_to_hub)
    accelerator, rng, stages = Accelerator(), random.Random(schedule.seed), Path(f"{output}.checkpoint")
    set_seed(schedule.seed)
    sizes = [(name, recipe.limit or SAMPLE_SIZES.get(name)) for name in recipe.pretrain]
    background = [lesson for name, size in sizes for lesson in load_lessons(name, rng, size)]
    lessons = [lesson for name in recipe.data for lesson in load_lessons(name, rng, recipe.limit)]
    model = _starting_model(recipe)
    if pretrains := bool(background) and not recipe.start:
        pretraining = replace(PRETRAINING, seed=schedule.seed)
        fit_components(model, background, pretraining, recipe.rank, stages / "pretraining", accelerator)
    literal = [lesson for lesson in background if lesson.metaphors == []]
    literal = sample(literal, round(LITERAL_SHARE * len(lessons)) + 1, schedule.seed)

    def adapt(start: Any, chosen: list[Lesson], stage: str) -> Reader:
        print(f"Adapting: {stage}", file=sys.stderr)
        fit_components(start, chosen + literal, schedule, recipe.rank, stages / stage, accelerator)
        return Reader(tuned(start, choose_precision(None, accelerator.device)))

    held_out: list[_HeldOut] = []
    seen = any(Path(name).name in model.facts.get("data", []) for name in recipe.data)  # then no fold is unseen
    for fold, texts in enumerate([] if seen else _folds(lessons, recipe.folds, rng)):
        reader = adapt(copy.deepcopy(model), [lesson for lesson in lessons if lesson.text not in texts], f"fold-{fold}")
        held_out += _predict(reader, [lesson for lesson in lessons if lesson.text in texts and lesson.options], fold)
    reader = adapt(model, lessons, "final")

    if "similes" in recipe.pretrain:
        model.config.threshold = _threshold(reader, recipe.limit, schedule.seed)
    results = []
    if held_out:
        # A trained model's judge was fitted on real questions. A user's few, with rule-made options, would spoil it.
        kept = model.judge.cpu().numpy() if recipe.start else None
        if kept is None:
            model.judge.copy_(torch.from_numpy(fit_judge([item.clues for item in held_out])))
        name = "+".join(Path(name).name for name in recipe.data)
        metrics = _out_of_fold(held_out, model.config.threshold, kept)
        results.append({"dataset": name, "split": "dev, out of fold", "n": len(held_out), "metrics": metrics})
        print(f"Out of fold: {metrics}", file=sys.stderr)
    # With --from, only the literal sentences of `pretrain` are used, but that is training on it too.
    sources = [*model.facts.get("data", []), *(Path(name).name for name in recipe.pretrain + recipe.data)]
    settings = {"lora_rank": model.lora_rank, "folds": recipe.folds, "threshold": model.config.threshold}
    settings |= {"sentences": len(lessons), **schedule.settings()}
    if pretrains:
        settings["pretraining_sentences"] = len(background)
    model.facts = {
        "data": list(dict.fromkeys(sources)),
        "settings": {name: value for name, value in settings.items() if value is not None},
        "results": results,
        "command": recipe.command,
    }
    finish(model, output, accelerator, push_to_hub)


def _starting_model(recipe: Recipe) -> MetaphorComponentsModel:
    if recipe.start:
        model = MetaphorComponentsModel.from_pretrained(recipe.start)
    else:
        model = MetaphorComponentsModel.from_base(recipe.base)
        model.config.frozen_layers = len(layer_stack(model.encoder)) // 3
    if recipe.retriever or not recipe.start:
        model.retriever = LinguisticEncoder.from_pretrained(recipe.retriever or bundled("linguistic-encoder"))
    return model


def _folds(lessons: Sequence[Lesson], count: int, rng: random.Random) -> list[set[str]]:
    """The texts of the questions, dealt into `count` folds; none if there are too few to deal."""
    texts = list(dict.fromkeys(lesson.text for lesson in lessons if lesson.options))
    rng.shuffle(texts)
    return [set(texts[fold::count]) for fold in range(count)] if 1 < count <= len(texts) else []


@dataclass
class _HeldOut:
    """A question, and what a model that never saw it made of it."""

    lesson: Lesson
    fold: int
    clues: NDArray
    clues_without_text: NDArray
    found: list[Found]


def _predict(reader: Reader, lessons: list[Lesson], fold: int) -> list[_HeldOut]:
    texts, options = [lesson.text for lesson in lessons], [lesson.options for lesson in lessons]
    columns = reader.clues(texts, options), reader.clues([""] * len(texts), options), reader.find(texts)
    return list(map(_HeldOut, lessons, repeat(fold), *columns))


def _threshold(reader: Reader, size: int | None, seed: int) -> float:
    texts = sample([row["text"] for row in read_corpus("similes", "dev") if not row["metaphors"]], size, seed)
    scores = [max((found.score for found in candidates), default=0.0) for candidates in reader.find(texts)]
    return round(float(np.quantile(scores, LITERAL_REJECTED).clip(0.5, 0.95)), 2)


def _out_of_fold(items: list[_HeldOut], threshold: float, judge: NDArray | None) -> dict[str, float]:
    """Scores in percent. Without a `judge`, each fold's is fitted on the other folds."""
    judges = {
        fold: fit_judge([item.clues for item in items if item.fold != fold]) if judge is None else judge
        for fold in {item.fold for item in items}
    }
    gold = [{"options": item.lesson.options, "answer": 0} for item in items]

    def choices(logits: Sequence[NDArray]) -> dict[str, float]:
        # The right option is the first, so a tie goes to the last.
        return score_choices(gold, [len(row) - 1 - int(row[::-1].argmax()) for row in logits])

    extracted = [
        [{**f.triple(item.lesson.text)._asdict(), "score": f.score} for f in item.found if f.score >= threshold]
        for item in items
    ]
    scores = {
        **choices([item.clues @ judges[item.fold] for item in items]),
        "accuracy_without_judge": choices([item.clues[:, 0] for item in items])["accuracy"],
        "accuracy_options_only": choices([item.clues_without_text @ judges[item.fold] for item in items])["accuracy"],
        **{name: share for name, share in score_extraction(gold, extracted).items() if "ground" not in name},
    }
    return {name: round(100 * share, 1) for name, share in scores.items()}
