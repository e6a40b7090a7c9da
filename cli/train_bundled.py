"""`tropekit train bundled NAME`: the training commands that make each bundled model, run in turn."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from string import Formatter
from typing import Any

_LABELLED = "--data vua20 english-senses english-pairs english-bank --epochs 1"
_PLAIN = f"{_LABELLED} --teacher {{large}} {{base}} --unlabelled nltk-mix --unlabelled-limit 16000"
_RATED = "--teacher {pupil} --unlabelled nltk-mix-rated --accumulation 2"
# A name in braces is the folder of another stage, which is trained first.
STAGES = {
    "base": "melbert --data vua20 english-pairs english-bank --epochs 4 --learning-rate 6e-4 --frozen-layers 3",
    "large": "melbert --data vua20 --base FacebookAI/roberta-large --layers 20 --frozen-layers 8 --rank 16 "
    "--epochs 2 --learning-rate 4e-4",
    "pupil": f"melbert --from {{base}} {_PLAIN} --learning-rate 4e-4",
    "rated": f"melbert --from {{pupil}} --data english-senses --dev vua20 {_RATED} "
    "--epochs 2 --learning-rate 8e-4 --seed 1",
    "settled": f"melbert --from {{rated}} {_LABELLED} {_RATED} --unlabelled-limit 8000 --learning-rate 4e-4 --seed 2",
    "melbert": f"melbert --from {{settled}} {_LABELLED} {_RATED} --unlabelled-limit 14000 "
    "--learning-rate 3e-4 --seed 3",
    "small": "melbert --data vua20 english-bank --base distilbert/distilroberta-base --teacher {base} "
    "--frozen-layers 1 --epochs 2 --learning-rate 1e-3",
    "five": f"melbert --from {{small}} --layers 5 {_PLAIN} --learning-rate 8e-4",
    "three": f"melbert --from {{five}} --layers 3 {_PLAIN} --learning-rate 1.2e-3 --seed 1",
    "fast": f"melbert --from {{three}} {_LABELLED} {_RATED} --learning-rate 1.5e-3 --seed 2",
    "melbert-vua18": "melbert --data vua18",
    "components": "components",
}


def add_stages(stages: Any) -> None:
    parser = stages.add_parser("bundled", help="rebuild a bundled model, with any teachers that it needs")
    parser.add_argument("name", choices=["melbert", "fast", "melbert-vua18", "components"])
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where to save the result")
    parser.add_argument(
        "--stages", type=Path, default=Path("stages"), metavar="FOLDER", help="where earlier stages are kept and reused"
    )
    parser.set_defaults(stage=run)


def run(args: Namespace) -> None:
    from .train import add_arguments

    add_arguments(parser := ArgumentParser())
    for words in commands(args.name, args.output, args.stages):
        print(shlex.join(["tropekit", "train", *words]), file=sys.stderr)
        stage = parser.parse_args(words, Namespace(command=args.command))
        stage.stage(stage)


def commands(name: str, output: Path, stages: Path) -> list[list[str]]:
    """The arguments to `tropekit train` for each stage that `name` needs and `stages` lacks, and then for `name`."""
    needed = {field: stages / field for _, field, _, _ in Formatter().parse(STAGES[name]) if field}
    missing = [(stage, folder) for stage, folder in needed.items() if not (folder / "config.json").exists()]
    earlier = {tuple(words): words for stage, folder in missing for words in commands(stage, folder, stages)}
    return [*earlier.values(), [*(word.format(**needed) for word in STAGES[name].split()), "-o", str(output)]]
