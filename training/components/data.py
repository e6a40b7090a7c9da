"""Chinese corpora as lessons for the components model: a text, its metaphors' spans, and perhaps options."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...corpus.banks import chinese_bank, chinese_literal
from ...corpus.chinese import read_corpus, read_passages
from ...corpus.passages import Metaphor, located
from ...corpus.triples import Triple, as_triple, character_f1
from ..sampling import sample
from .distractors import rule_distractors

MAX_CHARACTERS = 64  # longer sentences cost more than they teach
CMDAG_QUESTIONS = 0.12
NEAR = {"tenor": 0.5, "vehicle": 0.5, "ground": 0.65}  # the character F1 at which a phrase counts as written


class Lesson(NamedTuple):
    """The first of `options`, if there are any, is right.

    `metaphors` is `[]` for a literal sentence and `None` if their places are not known. With `heads_only`, spans cover
    only each phrase's last word, so they say nothing of where it starts.
    """

    text: str
    metaphors: list[Metaphor] | None
    options: Sequence[Triple] = ()
    heads_only: bool = False


def load_lessons(name: str, rng: random.Random, limit: int | None = None) -> list[Lesson]:
    """Lessons from a corpus's training part, from "nlpcc2024"'s validation items, or from a user's file."""
    if name not in SOURCES and not Path(name).is_file():
        raise ValueError(f"{name!r} is neither a file nor one of {', '.join(SOURCES)}.")
    lessons = list(SOURCES[name](rng) if name in SOURCES else _own_file(name, rng))
    return sample(lessons, limit, rng.randrange(1 << 30))


def question(text: str, answer: Triple, distractors: Sequence[Any]) -> Lesson:
    """A lesson for both heads. The answer's parts are looked for in the text, allowing for slight rewording."""
    metaphor = located(text, *(_as_written(text, part, NEAR[role]) for role, part in answer._asdict().items()))
    metaphor["ground"] = answer.ground or None
    return Lesson(text, [metaphor] if metaphor["vehicle_span"] else None, [answer, *map(as_triple, distractors)])


def _as_written(text: str, phrase: str, least: float) -> str:
    """The stretch of one clause that is most like `phrase`, if it is like enough; otherwise `phrase`."""
    if phrase in text:
        return phrase
    stretches = (
        clause[start:end]
        for clause in re.findall(r"[\w、]+", text)
        for start in range(len(clause))
        for end in range(start + 1, min(len(clause), start + len(phrase) + 6) + 1)
        if clause[start] in phrase and clause[end - 1] in phrase and "的" not in (clause[start], clause[end - 1])
    )
    best = max(stretches, key=lambda stretch: character_f1(stretch, phrase), default="")
    return best if character_f1(best, phrase) >= least else phrase


def _bank(name: str, rng: random.Random) -> Iterator[Lesson]:
    """Each bank brings all the literal sentences, lest their common style be learned as a sign of metaphor."""
    yield from (question(row["text"], as_triple(row), row["distractors"]) for row in chinese_bank(name))
    yield from (Lesson(text, []) for text in chinese_literal())


def _questions(rng: random.Random) -> Iterator[Lesson]:
    """The extractor learns more slowly than the selector, so it also gets each sentence without its options."""
    for lesson in _bank("chinese_questions", rng):
        yield lesson
        if lesson.metaphors:
            yield lesson._replace(options=())


def _short(name: str) -> list[Any]:
    return [row for row in read_corpus(name, "train") if len(row["text"]) <= MAX_CHARACTERS]


def _similes(rng: random.Random) -> Iterator[Lesson]:
    return (Lesson(row["text"], row["metaphors"], heads_only=True) for row in _short("similes"))


def _cmre(rng: random.Random) -> Iterator[Lesson]:
    """A sentence whose metaphors are all verbs or adjectives has no vehicle to extract, and is not literal either."""
    for row in _short("cmre"):
        proper = [metaphor for metaphor in row["metaphors"] if metaphor["kind"] == "vehicle"]
        if proper or (not row["metaphors"] and rng.random() < 0.4):
            yield Lesson(row["text"], proper)


def _cmdag(rng: random.Random) -> Iterator[Lesson]:
    """Passages cut to the clauses from tenor to vehicle and the one after.

    Their grounds are abstract, so they teach only the selector, and only some get options, which are costly to read.
    """
    rows = [row for row in read_corpus("cmdag", "train") if len(row["metaphors"]) == 1]
    pool = [as_triple(row["metaphors"][0]) for row in rows]
    for row in rng.sample(rows, min(len(rows), 5000)):
        text, metaphor = row["text"], row["metaphors"][0]
        if metaphor["tenor_span"] and metaphor["vehicle_span"] and metaphor["ground"]:
            start, *_, end = sorted([*metaphor["tenor_span"], *metaphor["vehicle_span"]])
            clauses = [match for match in re.finditer(r"\w+", text) if match.end() > start]
            kept = clauses[: 1 + sum(match.start() < end for match in clauses)]
            cut, answer = "，".join(match[0] for match in kept), as_triple(metaphor)
            placed = located(cut, answer.tenor, answer.vehicle, None)
            if len(cut) <= MAX_CHARACTERS and placed["tenor_span"] and placed["vehicle_span"]:
                asked = rng.random() < CMDAG_QUESTIONS
                yield Lesson(cut, [placed], [answer, *rule_distractors(cut, answer, rng, pool)] if asked else ())


def _nlpcc(rng: random.Random) -> Iterator[Lesson]:
    for row in read_corpus("nlpcc2024", "dev"):
        options = list(map(as_triple, row["options"]))
        yield question(row["text"], options.pop(row["answer"]), options)


def _own_file(name: str, rng: random.Random) -> Iterator[Lesson]:
    passages: Sequence[Mapping[str, Any]] = read_passages(Path(name))
    pool = [as_triple(metaphor) for row in passages for metaphor in row["metaphors"]]
    for row in passages:
        answers = list(map(as_triple, row["metaphors"]))
        options = [answers[0], *rule_distractors(row["text"], answers[0], rng, pool, answers)] if answers else []
        written = all(metaphor["vehicle_span"] for metaphor in row["metaphors"])
        yield Lesson(row["text"], row["metaphors"] if written else None, options)


SOURCES: dict[str, Callable[[random.Random], Iterator[Lesson]]] = {
    "chinese-bank": partial(_bank, "chinese"),
    "chinese-questions": _questions,
    "similes": _similes,
    "cmre": _cmre,
    "cmdag": _cmdag,
    "nlpcc2024": _nlpcc,
}
