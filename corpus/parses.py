"""Parsed sentences, from spaCy or from a file. Only training the linguistic encoder needs them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import TropekitError

PARSER = "zh_core_web_sm"


class Parse(NamedTuple):
    """For each word: its part of speech, its head's index (its own, for a root), and its relation to that head."""

    text: str
    tags: list[str]
    heads: list[int]
    relations: list[str]


def stored_parse(row: Mapping[str, Any]) -> Parse | None:
    """The parse in a table's row, if it has one."""
    tags, heads, relations = lists = [row.get(name) for name in Parse._fields[1:]]
    if not any(lists):
        return None
    if not (
        isinstance(tags, list)
        and isinstance(heads, list)
        and isinstance(relations, list)
        and len(tags) == len(heads) == len(relations)
        and all(isinstance(head, int) and 0 <= head < len(heads) for head in heads)
    ):
        raise ValueError(
            f"The parse of {row['text'][:20]!r} needs the lists tags, heads and relations, with one item a word. "
            "Heads count from 0, and a root is its own head."
        )
    return Parse(row["text"], list(map(str, tags)), heads, list(map(str, relations)))


def parse(texts: Sequence[str], parser: str = PARSER) -> list[Parse]:
    """Parse with a spaCy pipeline, given by name or folder."""
    try:
        import spacy

        nlp = spacy.load(parser, exclude=["ner"])
    except (ImportError, OSError) as error:
        raise TropekitError(
            f"Could not load the parser {parser}. Install tropekit's `parser` extra, then run "
            f"`python -m spacy download {PARSER}`, or give --parser a spaCy pipeline's folder."
        ) from error
    if not nlp.has_pipe("parser"):
        raise ValueError(f"The spaCy pipeline {parser} has no dependency parser.")
    return [
        Parse(text, [word.tag_ for word in doc], [word.head.i for word in doc], [word.dep_ for word in doc])
        for text, doc in zip(texts, nlp.pipe(texts, batch_size=64), strict=True)
    ]
