"""`tropekit train components`."""

from argparse import Namespace
from typing import Any

from .options import add_training_options, positive, schedule_from

PRETRAINING = ["chinese-bank", "chinese-questions", "similes", "cmre", "cmdag"]


def add_stages(stages: Any) -> None:
    parser = stages.add_parser("components", help="the Chinese selector and extractor, which need no LLM")
    parser.add_argument(
        "--data",
        nargs="+",
        default=["nlpcc2024"],
        metavar="NAME",
        help="what to adapt to: nlpcc2024 (default; its validation items), or files of text, tenor, vehicle, ground",
    )
    parser.add_argument(
        "--pretrain", nargs="*", metavar="NAME", help=f"what to learn from first (default {' '.join(PRETRAINING)})"
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--base", default="google-bert/bert-base-chinese", help="a BERT-like encoder")
    start.add_argument("--from", dest="start", metavar="MODEL", help="adapt a trained model, such as components")
    parser.add_argument("--retriever", metavar="MODEL", help="the linguistic encoder to include (default the bundled)")
    parser.add_argument(
        "--rank", type=positive, default=32, help="LoRA's rank (default 32; a trained model keeps its own)"
    )
    parser.add_argument("--folds", type=int, default=3, help="for out-of-fold scores and the judge (default 3)")
    add_training_options(parser)
    parser.set_defaults(stage=run)


def run(args: Namespace) -> None:
    from ..training.components.recipe import ADAPTATION, Recipe, train_components

    # A trained model is not pre-trained again; it needs only some literal sentences.
    pretrain = args.pretrain if args.pretrain is not None else ["chinese-bank"] if args.start else PRETRAINING
    recipe = Recipe(
        args.data, pretrain, args.base, args.start, args.retriever, args.rank, args.folds, args.limit, args.command
    )
    train_components(recipe, schedule_from(args, ADAPTATION), args.output, args.push_to_hub)
