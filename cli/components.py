"""`tropekit components`."""

from argparse import ArgumentParser, Namespace

from ..corpus.study.annotated import COMPONENTS, Run
from .annotate import add_shared_arguments, annotate


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_arguments(parser, ".csv, .tsv, .xlsx, .jsonl, .parquet or .html", "GB18030")


def run(args: Namespace) -> int:
    return annotate(args, Run(COMPONENTS))
