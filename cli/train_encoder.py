"""`tropekit train encoder`."""

from argparse import Namespace
from typing import Any

from ..corpus.parses import PARSER
from .options import add_training_options, positive, schedule_from


def add_stages(stages: Any) -> None:
    parser = stages.add_parser("encoder", help="LaiDA's linguistic encoder, which retrieves Chinese examples")
    parser.add_argument(
        "--data",
        nargs="+",
        default=["similes", "cmdag"],
        metavar="NAME",
        help="similes and cmdag (default), cmre, or tables with a text column and, if you have them, parses",
    )
    parser.add_argument("--base", default="google-bert/bert-base-chinese", help="the encoder, which stays frozen")
    parser.add_argument("--parser", default=PARSER, help=f"a spaCy pipeline's name or folder (default {PARSER})")
    parser.add_argument("--loss", choices=["bce", "paper"], default="bce", help="bce (default), or equation 4")
    parser.add_argument("--delta", type=float, default=0.5, help="the adjacency that makes an edge (default 0.5)")
    parser.add_argument(
        "--max-characters", type=positive, default=50, metavar="N", help="leave out longer sentences (default 50)"
    )
    parser.add_argument("--encoding", help="of the files, if not UTF-8, UTF-16 or GB18030")
    add_training_options(parser)
    parser.set_defaults(stage=run)


def run(args: Namespace) -> None:
    from ..training.laida.encoder_recipe import SCHEDULE, Recipe, train_encoder

    recipe = Recipe(
        args.data,
        args.base,
        args.parser,
        args.loss,
        args.delta,
        args.max_characters,
        args.limit,
        args.encoding,
        args.command,
    )
    train_encoder(recipe, schedule_from(args, SCHEDULE), args.output, args.push_to_hub)
