"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..training.loop import Schedule


def add_training_options(parser: ArgumentParser) -> None:
    """What every training stage takes. An option that is left out keeps the stage's own default."""
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where to save the result")
    parser.add_argument("--epochs", type=positive)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--batch-tokens", type=positive, help="tokens a batch")
    parser.add_argument("--batch-size", type=positive, help="examples a batch, in place of --batch-tokens")
    parser.add_argument("--accumulation", type=positive, help="batches a step")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--limit", type=positive, metavar="N", help="use only N examples, for a trial run")
    parser.add_argument("--push-to-hub", metavar="REPO", help="publish the result; a new repository is private")


def schedule_from(args: Namespace, default: Schedule) -> Schedule:
    """A stage's schedule, with what the user gave in place of its defaults."""
    given = {field.name: getattr(args, field.name, None) for field in fields(default)}
    changes: dict[str, Any] = {"batch_size": None} if args.batch_tokens else {}
    return replace(default, **changes | {name: value for name, value in given.items() if value is not None})


def positive(text: str) -> int:
    """An argument type: a whole number from 1 up."""
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number
