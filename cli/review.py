"""`tropekit review`: with -o it writes a sheet, and with sheets it reads them back."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..corpus.study.terminal import harmless
from .options import positive
from .printing import aligned, say
from .study import add_results_options, open_results

if TYPE_CHECKING:
    from ..corpus.study.results import Results

SIZE = 200
_WRITING, _READING = ("output", "size", "random", "seed", "pos"), ("merge", "replace", "encoding")


def add_arguments(parser: ArgumentParser) -> None:
    add_results_options(parser)
    parser.add_argument("sheets", nargs="*", type=Path, metavar="SHEET", help="checked sheets, one for each reviewer")
    writing = parser.add_argument_group("writing a sheet")
    writing.add_argument("-o", "--output", type=Path, metavar="SHEET", help="the sheet to write: xlsx, csv or tsv")
    writing.add_argument("-n", "--size", type=positive, metavar="N", help=f"rows (default {SIZE})")
    writing.add_argument("--random", action="store_true", help="a random sample, not the least certain words")
    writing.add_argument("--seed", type=int, help="one seed always gives one sample (default 0)")
    reading = parser.add_argument_group("reading sheets back")
    reading.add_argument("--merge", action="store_true", help="put the verdicts into the results and their output")
    reading.add_argument("--replace", action="store_true", help="let these verdicts overrule any merged earlier")
    reading.add_argument("--encoding", help="of a CSV sheet, if it is not read rightly")


def run(args: Namespace) -> None:
    if bool(args.sheets) == bool(args.output):
        raise ValueError("Give either -o SHEET, to write a sheet, or the names of checked sheets, to read them back.")
    for name in _WRITING if args.sheets else _READING:
        if getattr(args, name) not in (None, False):
            raise ValueError(f"--{name} is for {'writing a sheet' if args.sheets else 'reading sheets back'}.")
    results, pos = open_results(args)
    if args.sheets:
        _read(results, args)
    else:
        _write(results, pos, args)


def _write(results: Results, pos: list[str], args: Namespace) -> None:
    from ..corpus.study.review import write_sheet

    rows = write_sheet(results, args.output, args.size or SIZE, args.random, args.seed or 0, pos)
    say(f"Wrote {rows:,} rows to {args.output}. Under verdict, type metaphor or literal; leave it blank if unsure.")
    say(f"Then run: tropekit review {args.results} {args.output} --merge")


def _read(results: Results, args: Namespace) -> None:
    from ..corpus.study.review_agreement import Agreement, Review

    review = Review(results, args.sheets, args.encoding)
    print(aligned([Agreement._fields, *review.agreements()], names=3))
    settled, conflicts = review.settle(args.replace)
    for item, verdicts in conflicts:
        print(harmless(f"\nConflict in {item.doc}: {item.cells['sentence']}"))
        for where, metaphor in verdicts.items():
            print(f"  {'metaphor' if metaphor else 'literal':8}  {where}")
    if args.merge:
        changed = review.merge(settled)
        say(f"Merged into {results.output}. Verdicts: {len(settled):,}. Labels changed: {changed:,}.")
    else:
        say(f"Nothing was changed. Verdicts that --merge would put into {results.output}: {len(settled):,}.")
    if conflicts:
        say(
            f"Conflicts, whose labels stay as they are: {len(conflicts):,}. Make the sheets agree and merge again, "
            "with --replace to overrule a verdict merged earlier."
        )
