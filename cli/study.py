"""What `review`, `stats` and `report` share. None of them loads a model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..corpus.study.annotated import COMPONENTS, parts_of_speech

if TYPE_CHECKING:
    from ..corpus.study.results import Results


def add_results_options(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the output of tropekit detect or components")
    parser.add_argument(
        "--pos", nargs="*", metavar="TAG", help="parts of speech, as in detect (default: those of the output)"
    )


def open_results(args: Namespace) -> tuple[Results, list[str]]:
    """The results, and the parts of speech to work on: all, if there are none."""
    from ..corpus.study.results import Results

    results = Results(args.results)
    if args.pos is None:
        return results, results.run.pos
    if results.run.task == COMPONENTS:
        raise ValueError("--pos is for English results.")
    return results, parts_of_speech(args.pos)
