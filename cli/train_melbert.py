"""`tropekit train melbert`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from .options import add_training_options, positive, schedule_from
from .printing import say


def add_stages(stages: Any) -> None:
    parser = stages.add_parser("melbert", help="the English detector, from a base encoder or from a trained model")
    parser.add_argument(
        "--data",
        nargs="+",
        default=["vua18"],
        metavar="NAME",
        help="vua18 (default), vua20, english-bank, english-pairs, english-senses, labelled files or review sheets",
    )
    parser.add_argument("--dev", nargs="+", default=[], metavar="NAME", help="development data, named likewise")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--base", default="FacebookAI/roberta-base", help="any encoder with a fast tokenizer")
    start.add_argument("--from", dest="start", metavar="MODEL", help="carry on from a trained model, such as melbert")
    parser.add_argument("--teacher", nargs="+", default=[], metavar="MODEL", help="trained models to distil")
    parser.add_argument(
        "--unlabelled",
        nargs="+",
        default=[],
        metavar="NAME",
        help="text for them to label: nltk-mix, nltk-mix-rated or files",
    )
    parser.add_argument("--unlabelled-limit", type=positive, metavar="N", help="use only N of its sentences")
    method = parser.add_mutually_exclusive_group()
    method.add_argument(
        "--rank", type=positive, default=32, help="LoRA's rank (default 32; a trained model keeps its own)"
    )
    method.add_argument("--full", action="store_true", help="train the encoder's own weights, not LoRA")
    parser.add_argument("--layers", type=positive, metavar="N", help="keep only the encoder's first N layers")
    parser.add_argument(
        "--frozen-layers", type=int, metavar="N", help="lower layers left as they are (default a third)"
    )
    parser.add_argument("--encoding", help="of the files, if not UTF-8, UTF-16 or Windows-1252")
    add_training_options(parser)
    parser.set_defaults(stage=run)


def run(args: Namespace) -> None:
    from ..training.detection.recipe import FROM_BASE, FROM_TRAINED, FULL_LEARNING_RATE, Recipe, train_melbert

    if args.start and args.frozen_layers is not None:
        raise ValueError("--frozen-layers cannot change in a trained model. Leave it out with --from.")
    if args.unlabelled and not args.teacher:
        raise ValueError("--unlabelled needs a --teacher to label the text.")
    if args.unlabelled_limit and not args.unlabelled:
        raise ValueError("--unlabelled-limit needs --unlabelled.")
    if args.start and args.layers and not args.teacher:
        raise ValueError(
            "A trained model that loses layers must learn again. Name a --teacher, such as the model itself."
        )
    default = FROM_TRAINED if args.start and not args.teacher else FROM_BASE
    schedule = schedule_from(args, replace(default, learning_rate=FULL_LEARNING_RATE) if args.full else default)
    rank = None if args.full else args.rank
    recipe = Recipe(
        args.data,
        args.dev,
        args.base,
        args.start,
        args.teacher,
        args.unlabelled,
        args.unlabelled_limit,
        rank,
        args.layers,
        args.frozen_layers,
        args.limit,
        args.encoding,
        args.command,
    )
    train_melbert(recipe, schedule, args.output, say, args.push_to_hub)
