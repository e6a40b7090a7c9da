"""`tropekit report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .printing import say
from .study import add_results_options, open_results


def add_arguments(parser: ArgumentParser) -> None:
    add_results_options(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="PAGE", help="default: the name of RESULTS, with .html")


def run(args: Namespace) -> None:
    from ..corpus.study.report import write_report

    results, pos = open_results(args)
    path = args.output or results.output.with_suffix(".html")
    if not args.output and path.exists() and " · tropekit</title>".encode() not in path.read_bytes():
        raise ValueError(f"{path} exists, and is not a report. Name the page with -o.")
    write_report(results, path, pos)
    say(f"Wrote {path}. Open it in a browser.")
