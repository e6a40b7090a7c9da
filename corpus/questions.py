"""Multiple-choice questions for LaiDA: choosing the passages, and the file that preprocessing hands to fine-tuning."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from .files.disk import write_whole
from .triples import Triple, as_triple

FORMAT_VERSION = 1
SINGLES_TO_A_MULTIPLE = 9


class Item(NamedTuple):
    """A passage and its metaphors, before it has wrong options."""

    text: str
    metaphors: tuple[Triple, ...]

    @property
    def answer(self) -> Triple:
        """The right option. It names all the metaphors, joined part by part with `；`."""
        return Triple(*("；".join(parts) if any(parts) else "" for parts in zip(*self.metaphors, strict=True)))


class Question(NamedTuple):
    """`answer` indexes `options`. `source` says who wrote the wrong ones, and `metaphors` are the passage's own."""

    text: str
    options: list[Triple]
    answer: int
    metaphors: list[Triple]
    source: str


def items_of(passages: Iterable[Mapping[str, Any]]) -> list[Item]:
    """The passages that have a metaphor."""
    return [Item(row["text"], tuple(map(as_triple, row["metaphors"]))) for row in passages if row["metaphors"]]


def sample_items(items: Sequence[Item], rng: Random, limit: int | None = None) -> list[Item]:
    """Passages in random order, with at most one of several metaphors to nine of one.

    Where those of several are too few for that, none of the others is dropped; where there are no others, all stay.
    """
    shuffled = rng.sample(items, len(items))
    single = [item for item in shuffled if len(item.metaphors) == 1]
    multiple = [item for item in shuffled if len(item.metaphors) > 1]
    if single:
        multiple = multiple[: round(len(single) / SINGLES_TO_A_MULTIPLE)]
    if limit and limit < (total := len(single) + len(multiple)):
        multiple = multiple[: round(limit * len(multiple) / total)]
        single = single[: limit - len(multiple)]
    return rng.sample(single + multiple, len(single) + len(multiple))


def write_questions(path: Path, questions: Iterable[Question], facts: Mapping[str, Any]) -> None:
    """JSON lines: a header with the version and `facts`, then a question a line."""
    records = [{"format_version": FORMAT_VERSION, "facts": facts}, *(question._asdict() for question in questions)]
    write_whole(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode())


def read_questions(path: Path) -> tuple[list[Question], dict[str, Any]]:
    """A file's questions, and the facts of how they were made."""
    first, *lines = path.read_bytes().splitlines() or [b""]
    try:
        header = json.loads(first)
        is_newer, facts = header["format_version"] > FORMAT_VERSION, dict(header.get("facts", {}))
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is not a questions file. `tropekit train laida-questions` writes one.") from None
    if is_newer:
        raise ValueError(f"{path} has format {header['format_version']}, from a newer tropekit. Upgrade.")
    return [_question(line, f"{path}, line {number}") for number, line in enumerate(lines, 2) if line.strip()], facts


def _question(line: bytes, place: str) -> Question:
    try:
        text, options, answer, metaphors, source = Question(**json.loads(line))
        if not isinstance(text, str) or not 2 <= len(options) <= len(LETTERS):
            raise ValueError(f"It needs a text and 2 to {len(LETTERS)} options.")
        if type(answer) is not int or not 0 <= answer < len(options):
            raise ValueError(f"Its answer must be from 0 to {len(options) - 1}.")
        return Question(text, list(map(as_triple, options)), answer, list(map(as_triple, metaphors)), source)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{place} is not a question. {error}") from None
