"""`tropekit train STAGE`. Each stage's module adds its own subcommands, with a `stage` function to run."""

from argparse import ArgumentParser, Namespace

from . import train_bundled, train_components, train_encoder, train_laida, train_melbert


def add_arguments(parser: ArgumentParser) -> None:
    stages = parser.add_subparsers(required=True, metavar="STAGE")
    for module in (
        train_melbert,
        train_components,
        train_encoder,
        train_laida,
        train_bundled,
    ):
        module.add_stages(stages)


def run(args: Namespace) -> None:
    args.stage(args)
