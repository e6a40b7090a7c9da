"""What `review`, `stats` and `report` share. None of them loads a model."""

from __future__ import annotations

import sys
import unicodedata
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..corpus.study.annotated import COMPONENTS
from ..corpus.study.terminal import harmless
from .detect import _parts_of_speech

if TYPE_CHECKING:
    from ..corpus.study.results import Results


def add_results_options(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the output of tropekit detect or components")
    parser.add_argument(
        "--pos", nargs="*", metavar="TAG", help="parts of speech, as in detect, or all (default: those of the output)"
    )


def open_results(args: Namespace) -> tuple[Results, list[str]]:
    """The results, and the parts of speech to work on: all, if there are none."""
    from ..corpus.study.results import Results

    results = Results(args.results)
    if args.pos is None:
        return results, results.run.pos
    if results.run.task == COMPONENTS:
        raise ValueError("--pos is for English results.")
    return results, [] if args.pos == ["all"] else _parts_of_speech(args.pos)


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text to the left and numbers to the right, with a dash where there is no value."""
    rows = list(rows)
    is_text = [all(isinstance(row[index], str) for row in rows) for index in range(len(columns))]
    lines = [list(map(_shown, row)) for row in (columns, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (cell + gap if left else gap + cell for cell, gap, left in zip(line, gaps, is_text, strict=True))
        print("  ".join(cells).rstrip())


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return harmless(" ".join(value.split()))
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
