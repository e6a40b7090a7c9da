"""The command line. Each command is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import gc
import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import TropekitError

COMMANDS = {
    "detect": "find the metaphorical words in English text",
    "components": "find each metaphor's tenor, vehicle and ground in Chinese text",
    "review": "write a sheet of words to check, or read checked sheets back",
    "stats": "compare metaphor density between groups of documents",
    "report": "show a run's results as one web page",
    "train": "train a model, or one stage of LaiDA",
    "index": "build an index of labelled examples",
    "evaluate": "score a model and method on a benchmark or a labelled file",
    "push": "publish a model or an index on the Hugging Face Hub",
}


def program() -> int:
    """`main` as a process of its own.

    Importing torch and transformers makes a million long-lived objects. Sparing the garbage collector from walking
    them again and again, and once more on exit, saves over a second. oneDNN would keep a thousand kernels, over 100 MB,
    though batches are sorted by length and need only the latest.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = _parse(list(sys.argv[1:] if argv is None else argv))
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except (ValueError, OSError, TropekitError) as error:
        print(f"tropekit: {error}", file=sys.stderr)
        return 1


def _parse(words: list[str]) -> argparse.Namespace:
    """Only the named command's module is imported."""
    parser = argparse.ArgumentParser(prog="tropekit", description="Find metaphors in text, and say why.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.set_defaults(run=module.run, command=shlex.join(["tropekit", *words]))
            if name != "train":  # options may stand between file names, except where there are subcommands
                return command.parse_intermixed_args(words[1:])
    return parser.parse_args(words)
