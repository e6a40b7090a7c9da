"""`tropekit index`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..hub_cards.bundle import bundled


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="vua18, vua20, english-bank, labelled files or review sheets; with a Chinese model, cmdag or chinese-bank",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where to save the index")
    parser.add_argument("--model", default=bundled(), help="a bundled name, folder or Hub id (default melbert)")
    parser.add_argument("--encoding", help="of the files, if not UTF-8, UTF-16 or the language's usual legacy one")
    parser.add_argument("--push-to-hub", metavar="REPO", help="publish the index; a new repository is private")


def run(args: Namespace) -> None:
    from ..training.finish import check_output
    from ..training.indexing import build_index

    check_output(args.output, "index", args.push_to_hub)
    index = build_index(args.data, args.model, args.encoding)
    index.save_pretrained(args.output)
    print(f"Saved {len(index):,} examples. Use them with --examples {args.output}", file=sys.stderr)
    if args.push_to_hub:
        index.push_to_hub(args.push_to_hub)
