"""`tropekit train laida-*`: LaiDA's preprocessing, pre-training and fine-tuning, in the order that they run."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..pipelines.components import RETRIEVAL_MODES
from .options import add_training_options, positive, schedule_from

if TYPE_CHECKING:
    from ..training.laida.stages import Run

BASE = "Qwen/Qwen2-7B-Instruct"


def add_stages(stages: Any) -> None:
    sample = stages.add_parser("laida-sample", help="LaiDA 1a: a large LLM writes wrong options for a sample")
    sample.add_argument(
        "--llm", metavar="NAME", help="openai:MODEL, a Hub id or a folder (default: the authors' options)"
    )
    sample.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server")
    _add_question_options(sample, "how many passages (default 2,200)")
    sample.set_defaults(stage=_sample)

    writer = stages.add_parser("laida-writer", help="LaiDA 1b: a small LLM learns from the sample to write them")
    writer.add_argument("--sample", type=Path, required=True, metavar="FILE", help="from laida-sample")
    _add_tuning_options(writer)
    writer.set_defaults(stage=_writer)

    questions = stages.add_parser("laida-questions", help="LaiDA 1c: that LLM, or rules, write them for the rest")
    author = questions.add_mutually_exclusive_group(required=True)
    author.add_argument("--writer", metavar="ADAPTER", help="from laida-writer")
    author.add_argument("--rules", action="store_true", help="use no LLM")
    questions.add_argument("--sample", type=Path, metavar="FILE", help="questions to keep as they are")
    _add_question_options(questions, "how many passages besides the sample's (default all)")
    questions.set_defaults(stage=_questions)

    pretrain = stages.add_parser("laida-pretrain", help="LaiDA 2: pre-training on similes' tenors and vehicles")
    _add_tuning_options(pretrain)
    pretrain.set_defaults(stage=_pretrain)

    finetune = stages.add_parser("laida-finetune", help="LaiDA 4: fine-tuning on questions, with retrieved examples")
    finetune.add_argument("--questions", type=Path, required=True, metavar="FILE", help="from laida-questions")
    finetune.add_argument("--from", dest="start", metavar="ADAPTER", help="from laida-pretrain, to carry on from")
    finetune.add_argument(
        "--retrieval",
        choices=RETRIEVAL_MODES,
        default="gat",
        help="of examples (default gat)",
    )
    finetune.add_argument(
        "--retriever", default="linguistic-encoder", metavar="MODEL", help="a linguistic encoder (default: the bundled)"
    )
    finetune.add_argument("--mix", action="store_true", help="mix-tuning: also learn to name the components unaided")
    _add_tuning_options(finetune)
    finetune.set_defaults(stage=_finetune)


def _add_question_options(parser: ArgumentParser, limit: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="where to write the questions")
    parser.add_argument("--limit", type=positive, metavar="N", help=limit)
    parser.add_argument("--seed", type=int, default=0)


def _add_tuning_options(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="LLM", help=f"any causal LM with a chat template (default {BASE})")
    parser.add_argument("--rank", type=positive, help="LoRA's rank (default 32)")
    parser.add_argument("--max-tokens", type=positive, metavar="N", help="longer prompts lose examples (default 2,048)")
    parser.add_argument("--no-gradient-checkpointing", action="store_true", help="faster, in much more memory")
    add_training_options(parser)


def _sample(args: Namespace) -> None:
    from ..training.laida.preprocessing import write_sample

    _report(write_sample(args.output, args.llm, args.base_url, args.limit, args.seed), args.output)


def _questions(args: Namespace) -> None:
    from ..training.laida.preprocessing import write_rest

    _report(write_rest(args.output, args.writer, args.sample, args.limit, args.seed), args.output)


def _report(facts: dict[str, Any], output: Path) -> None:
    print(*facts["notes"], f"Wrote {output}.", sep="\n", file=sys.stderr)


def _writer(args: Namespace) -> None:
    from ..training.laida.stages import train_writer

    train_writer(_run(args), args.sample)


def _pretrain(args: Namespace) -> None:
    from ..training.laida.stages import pretrain

    pretrain(_run(args))


def _finetune(args: Namespace) -> None:
    from ..training.laida.stages import finetune

    finetune(_run(args, args.start), args.questions, args.retrieval, args.retriever, args.mix)


def _run(args: Namespace, start: str | None = None) -> Run:
    from ..modeling.adapter import LaidaAdapter
    from ..pipelines.components.laida_prompt import MAX_TOKENS
    from ..training.laida.instruction import PAPER, Backbone
    from ..training.laida.stages import Run

    base, rank = args.base or BASE, args.rank or Backbone.rank
    base = str(Path(base).resolve()) if Path(base).is_dir() else base  # the adapter must find it from any folder
    adapter = LaidaAdapter.from_pretrained(start) if start else None
    if adapter:
        own_base, own_rank = adapter.config.base_model, adapter.lora_config.r
        if (args.base and base != own_base) or (args.rank and rank != own_rank):
            raise ValueError(f"{start} is of rank {own_rank} on {own_base}. Leave out --base and --rank with --from.")
        base, rank = own_base, own_rank
    backbone = Backbone(base, rank, not args.no_gradient_checkpointing, adapter)
    schedule = schedule_from(args, PAPER)
    max_tokens = args.max_tokens or MAX_TOKENS
    return Run(backbone, schedule, args.output, max_tokens, args.limit, args.push_to_hub, args.command)
