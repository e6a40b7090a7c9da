"""`tropekit train encoder` from start to finish: sentences, parses, training, comparison, index, card."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import set_seed

from ...corpus.banks import chinese_bank
from ...modeling.linguistic import LinguisticEncoder
from ...pipelines.components.retrieval import build_bank
from ..finish import check_output, finish
from ..loop import Schedule
from .encoder import NEIGHBOURS, Sentences, compare, fit_encoder
from .encoder_data import load_parses

SCHEDULE = Schedule(epochs=12, learning_rate=4e-3, batch_size=64)


@dataclass(frozen=True)
class Recipe:
    """What to train, and on what. `docs/linguistic-encoder.md` describes the fields as options."""

    data: list[str]
    base: str
    parser: str
    loss: str
    delta: float
    max_characters: int
    limit: int | None = None
    encoding: str | None = None
    command: str | None = None


def train_encoder(recipe: Recipe, schedule: Schedule, output: Path, push_to_hub: str | None = None) -> None:
    """Train a linguistic encoder, print how it compares, and save it with the starter bank's index to `output`."""
    check_output(output, "linguistic-encoder", push_to_hub)
    accelerator = Accelerator()
    set_seed(schedule.seed)
    model = LinguisticEncoder.from_base(recipe.base, delta=recipe.delta, contrastive_loss=recipe.loss)
    splits = load_parses(
        recipe.data, recipe.parser, recipe.max_characters, recipe.limit, schedule.seed, recipe.encoding
    )
    sentences = Sentences(model.to(accelerator.device), splits)
    history = fit_encoder(model, sentences, schedule, output, accelerator)

    if accelerator.is_main_process:
        # A delta is saved in fp16. The figures and the index should come from the weights that will be loaded.
        model.load_state_dict({name: weight.half() for name, weight in model.heads().items()}, strict=False)
        scores, count = compare(model, sentences, "test"), len(splits["test"])
        title = (
            f"Similarity (equation 1) of the {NEIGHBOURS} neighbours of {count} unseen sentences, with 95% intervals"
        )
        lines = [f"{name}: {mean:.3f} ± {margin:.3f}" for name, (mean, margin) in scores.items()]
        print(f"{title}:", *lines, sep="\n  ")
        data = [Path(name).name for name in recipe.data]
        metrics = {f"{name}_similarity": round(scores[name][0], 3) for name in ("gat", "bert", "random")}
        options = _options(recipe, schedule)
        model.facts = {
            "data": data,
            "settings": options | {"sentences": len(splits["train"]), "chosen_epoch": history.index(max(history)) + 1},
            "command": recipe.command,
            "results": [{"dataset": "+".join(data), "split": "test", "n": count, "metrics": metrics}],
            "notes": [f"{title}: {'; '.join(lines)}."],
        }
        model.index = build_bank(model, chinese_bank(), data=["chinese-bank"])
    finish(model, output, accelerator, push_to_hub)


def _options(recipe: Recipe, schedule: Schedule) -> dict[str, Any]:
    """The options that shaped the result, without any path."""
    values = {name: getattr(recipe, name) for name in ("loss", "delta", "max_characters", "limit")}
    base = {} if Path(recipe.base).exists() else {"base": recipe.base}
    return base | {name: value for name, value in values.items() if value is not None} | schedule.settings()
