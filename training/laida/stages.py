"""LaiDA's three trained stages. Each turns its data into prompts and replies, and hands them to `tune`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from accelerate import Accelerator

from ...corpus.chinese import read_corpus
from ...corpus.questions import LETTERS, Question, items_of, read_questions
from ...modeling.adapter import AdapterConfig, LaidaAdapter
from ...pipelines.components.laida_prompt import Prompt, within_context
from ...pipelines.llm import Conversation
from .. import sampling
from ..finish import check_output, finish
from ..loop import Schedule
from .instruction import Backbone, tune

Row = TypeVar("Row")
NEIGHBOURS = 3


@dataclass
class Run:
    """What every stage is told."""

    backbone: Backbone
    schedule: Schedule
    output: Path
    max_tokens: int
    limit: int | None = None
    push_to_hub: str | None = None
    command: str | None = None

    def __post_init__(self) -> None:
        check_output(self.output, "laida-adapter", self.push_to_hub)

    @cached_property
    def accelerator(self) -> Accelerator:
        return Accelerator()

    def prompt(self, name: str) -> Prompt:
        """One of the package's prompts, measured in the backbone's tokens."""
        return Prompt.named(name, within_context(self.max_tokens, self.backbone.config), self.backbone.chat)

    def limited(self, rows: Sequence[Row]) -> Sequence[Row]:
        """All the rows, or a sample of `limit`."""
        return sampling.sample(rows, self.limit, self.schedule.seed)


def train_writer(run: Run, sample: Path) -> None:
    """Section 3.2: teach an LLM to write three wrong options, from a sample of questions."""
    questions, facts = read_questions(sample)
    prompt = run.prompt("distractors")
    pairs = (
        (prompt.messages(text=text, answer=options[answer]), _lines(options[:answer] + options[answer + 1 :]))
        for text, options, answer, *_ in run.limited(questions)
    )
    _train(run, "writer", prompt, pairs, facts)


def pretrain(run: Run) -> None:
    """Section 3.3: teach an LLM to name the tenor and vehicle of the simile corpus's training sentences."""
    prompt = run.prompt("identify")
    items = run.limited(items_of(read_corpus("similes", "train")))
    pairs = ((prompt.messages(text=text, ground=False), _lines(m[:2] for m in metaphors)) for text, metaphors in items)
    _train(run, "pretrain", prompt, pairs, {"data": ["similes"]})


def finetune(run: Run, file: Path, retrieval: str, encoder: str, mix: bool = False) -> None:
    """Section 3.5: teach an LLM to choose, with three other training passages in its prompt.

    With `mix`, each question is also put as a passage whose components are to be named.
    """
    if run.backbone.start:
        run.backbone.start.require_stage("pretrain")
    everything, facts = read_questions(file)
    if not (questions := run.limited(everything)):
        raise ValueError(f"{file} holds no questions.")
    choose, identify = run.prompt("choose"), run.prompt("identify")
    retriever, examples = _retrieve(questions, retrieval, encoder, facts.get("data", []), run.accelerator)

    def pairs() -> Iterator[tuple[Conversation, str]]:
        for question, neighbours in zip(questions, examples, strict=True):
            yield choose.question(question.text, question.options, neighbours), LETTERS[question.answer]
            if mix:
                yield (
                    identify.messages(text=question.text, ground=True),
                    _lines(question.metaphors or [question.options[question.answer]]),
                )

    settings = {"retrieval": retrieval, "mix_tuning": mix, "pre_trained": run.backbone.start is not None}
    _train(run, "finetune", choose, pairs(), facts | {"settings": settings}, retriever)


def _retrieve(
    questions: Sequence[Question], mode: str, name: str, data: list[str], accelerator: Accelerator
) -> tuple[Any, list[list[dict[str, Any]]]]:
    """An encoder whose index is the training set, and each question's neighbours in it, its own passage aside."""
    if mode == "none":
        return None, [[] for _ in questions]
    from ...modeling.linguistic import LinguisticEncoder
    from ...pipelines.components.retrieval import Retriever, build_bank

    encoder = LinguisticEncoder.from_pretrained(name).to(accelerator.device)
    rows = [{"text": question.text, **question.options[question.answer]._asdict()} for question in questions]
    encoder.index = build_bank(encoder, rows, data=data)
    texts = [question.text for question in questions]
    examples = Retriever(encoder, mode=mode).nearest(texts, k=NEIGHBOURS, exclude_own=True)
    return encoder.cpu(), examples


def _train(
    run: Run,
    stage: str,
    prompt: Prompt,
    pairs: Iterable[tuple[Conversation, str]],
    facts: dict[str, Any],
    retriever: Any = None,
) -> None:
    backbone = run.backbone
    lora_config, weights, losses = tune(backbone, pairs, run.schedule, run.output, run.accelerator)
    settings = {
        "stage": stage,
        **facts.get("settings", {}),
        "lora_rank": backbone.rank,
        "max_tokens": prompt.max_tokens,
    }
    settings |= run.schedule.settings() | {"limit": run.limit}
    settings["loss_by_epoch"] = [round(loss, 4) for loss in losses]
    earlier = backbone.start.facts.get("data", []) if backbone.start else []
    own_facts = {
        "data": list(dict.fromkeys([*earlier, *facts.get("data", [])])),
        "settings": {name: value for name, value in settings.items() if value is not None},
        "command": run.command,
        "notes": facts.get("notes", []),
    }
    config = AdapterConfig(backbone.name, stage, prompt.template, prompt.max_tokens, settings.get("retrieval", "none"))
    adapter = LaidaAdapter(config, lora_config, weights, own_facts)
    adapter.retriever = retriever
    finish(adapter, run.output, run.accelerator, run.push_to_hub)


def _lines(triples: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(json.dumps(triple, ensure_ascii=False) for triple in triples)
