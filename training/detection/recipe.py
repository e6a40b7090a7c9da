"""`tropekit train melbert` from start to finish: data, training, decision rule, index, card."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import set_seed

from ...corpus.banks import english_bank
from ...corpus.english import BENCHMARKS, UNKNOWN
from ...corpus.files.inputs import Say
from ...corpus.unlabelled import RATED, load_unlabelled
from ...modeling.engine import choose_precision, layer_stack, tuned
from ...modeling.melbert import MelBertForMetaphorDetection
from ...pipelines.detection.datastore import build_datastore
from ...pipelines.detection.scoring import Scorer
from ..finish import check_output, finish
from ..loop import Schedule
from ..sampling import sample
from .correcting import anchor, learn_rules
from .data import load_labelled, split_off
from .decision import set_decision_rule
from .melbert import fit_melbert
from .teaching import distil

FROM_BASE = Schedule(epochs=3, learning_rate=5e-4, average=0.1)
FROM_TRAINED = Schedule(epochs=3, learning_rate=1.5e-4, batch_tokens=384)
FULL_LEARNING_RATE = 3e-5
# The teachers' share in the target of a word that has a label, or a rating. Ratings are already graded.
SHARE_IN_LABELS, SHARE_IN_RATINGS = 0.5, 0.25


@dataclass(frozen=True)
class Recipe:
    """What to train, and on what. `docs/training.md` describes the fields as options."""

    data: list[str]
    dev: list[str] = field(default_factory=list)
    base: str = "FacebookAI/roberta-base"
    start: str | None = None
    teachers: list[str] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)
    unlabelled_limit: int | None = None
    rank: int | None = 32
    layers: int | None = None
    frozen_layers: int | None = None
    limit: int | None = None
    encoding: str | None = None
    command: str | None = None


def train_melbert(recipe: Recipe, schedule: Schedule, output: Path, say: Say, push_to_hub: str | None = None) -> None:
    """Train a detector and save it, with its index and card, to `output`."""
    check_output(output, "melbert", push_to_hub)
    train, dev = _load(recipe, schedule.seed)
    accelerator = Accelerator()
    set_seed(schedule.seed)

    def scorer(model: Any) -> Scorer:
        return Scorer(tuned(model.to(accelerator.device), choose_precision(None, accelerator.device)))

    model, targets = _starting_model(recipe), train
    teachers = [MelBertForMetaphorDetection.from_pretrained(name) for name in recipe.teachers]
    inherited = [name for earlier in (model, *teachers) for name in earlier.facts.get("data", [])]
    sources = [*inherited, *(Path(name).name for name in recipe.data + recipe.unlabelled)]
    if {"vua20", RATED}.intersection(sources) and "vua18" in _dev_names(recipe):
        raise ValueError(f"vua20 and {RATED} draw on VUA-18's development data. Develop on vua20 instead.")
    if teachers:
        text: list[Any] = load_unlabelled(recipe.unlabelled, say, recipe.encoding)
        text = text[: recipe.unlabelled_limit][: recipe.limit]
        taught = distil(list(map(scorer, teachers)), text or train, SHARE_IN_RATINGS if text else SHARE_IN_LABELS)
        targets = train + taught if text else taught
        del teachers
    elif recipe.start:
        current = scorer(model)
        model.config.rules = learn_rules(current, train)
        for tag, label in model.config.rules.items():
            say(f"Following a rule: {tag} is {'always' if label else 'never'} a metaphor.")
        targets = anchor(current, train)

    history = fit_melbert(model, targets, dev, schedule, recipe.rank, output, accelerator)

    if accelerator.is_main_process:
        settings: dict[str, Any] = {
            "start": recipe.start and Path(recipe.start).name,
            "teachers": ", ".join(Path(name).name for name in recipe.teachers) or None,
        }
        settings |= {
            "lora_rank": model.lora_rank,
            "frozen_layers": model.config.frozen_layers,
            "sentences": len(targets),
        }
        settings |= schedule.settings()
        results = []
        engine = scorer(model)
        if dev:
            f1 = set_decision_rule(model, engine, train, dev)
            settings |= {"chosen_epoch": history.index(max(history)) + 1, "threshold": model.config.threshold}
            name = "+".join(Path(name).name for name in _dev_names(recipe) or recipe.data)
            words = sum(label != UNKNOWN for sentence in dev for label in sentence["labels"])
            results.append({"dataset": name, "split": "dev", "n": words, "metrics": {"f1": round(100 * f1, 1)}})
            say(f"Development F1 {100 * f1:.1f} at threshold {model.config.threshold}.")
        model.facts = {
            "data": list(dict.fromkeys(sources)),
            "settings": {name: value for name, value in settings.items() if value is not None},
            "results": results,
            "command": recipe.command,
        }
        model.index = build_datastore(engine, english_bank(), data=["english-bank"])
    finish(model, output, accelerator, push_to_hub)


def _load(recipe: Recipe, seed: int) -> tuple[list[Any], list[Any]]:
    """Training and development sentences. A model that is being corrected needs no development data."""
    train = load_labelled(recipe.data, "train", recipe.encoding)
    if not any(label != UNKNOWN for sentence in train for label in sentence["labels"]):
        raise ValueError(f"There is nothing to train on: no word in {', '.join(recipe.data)} has a label.")
    benchmarks = {name for name in [*recipe.data, *recipe.dev] if name in BENCHMARKS}
    if len(benchmarks) > 1:
        raise ValueError("VUA-20's training texts include all of VUA-18's training and development data. Use one.")
    dev = load_labelled(_dev_names(recipe), "dev", recipe.encoding)
    if not dev and (recipe.teachers or not recipe.start):
        train, dev = split_off(train, seed)
    return sample(train, recipe.limit, seed), sample(dev, recipe.limit, seed)


def _dev_names(recipe: Recipe) -> list[str]:
    if recipe.dev or (recipe.start and not recipe.teachers):
        return recipe.dev
    return [name for name in dict.fromkeys(recipe.data) if name in BENCHMARKS]


def _starting_model(recipe: Recipe) -> MelBertForMetaphorDetection:
    if recipe.start:
        model = MelBertForMetaphorDetection.from_pretrained(recipe.start)
    else:
        model = MelBertForMetaphorDetection.from_base(recipe.base)
    if recipe.layers:
        model.keep_layers(recipe.layers)
    layers = len(layer_stack(model.encoder))
    if not recipe.start:
        model.config.frozen_layers = layers // 3 if recipe.frozen_layers is None else recipe.frozen_layers
    if not 0 <= model.config.frozen_layers < max(layers, 1):
        raise ValueError(f"The encoder has {layers} layers, so {model.config.frozen_layers} cannot be frozen.")
    return model
