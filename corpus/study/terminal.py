"""Results on standard output: highlighted text for a person, or a plain table for a program."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, TextIO

from ..files.cells import as_text, escape
from .annotated import PARTS, Document
from .rows import Layout

LISTED = 20  # more metaphors than this are only highlighted, lest their list push the text off the screen
_STYLES = {"metaphor": "1;4;33", "tenor": "1;4;36", "vehicle": "1;4;33", "ground": "1;4;32", "name": "1"}
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """A text that cannot move a terminal's cursor, recolour it or reverse a line."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def print_tsv(documents: Iterable[Document], layout: Layout, file: TextIO) -> None:
    """Tab-separated rows under a header, each on one line."""
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_cell, layout.kinds))
    for document in documents:
        for shared, block in layout.blocks(document):
            facts = {name: repeat(_cell(value)) for name, value in shared.items()}
            columns = [facts.get(name) or _cells(block[name], kind) for name, kind in layout.kinds.items()]
            writer.writerows(zip(*columns, strict=False))
        file.flush()


def _cells(values: Iterable[Any], kind: str) -> Iterable[Any]:
    return values if kind in ("int", "float") else map(_cell, values)


def _cell(value: Any) -> str:
    text = as_text(value)
    return text if text.isalnum() else escape(text if text.isprintable() else harmless(" ".join(text.split())))


def print_highlighted(documents: Iterable[Document], layout: Layout, file: TextIO, named: bool) -> None:
    """Each text with its metaphors in colour, and then a line for each of them."""
    for document in documents:
        shown = layout.shown(document)
        if named:
            print(_styled(document.name, "name"), file=file)
        print("".join(_highlighted(document.text, _marks(document, shown))).strip("\n"), end="\n\n", file=file)
        if len(shown) <= LISTED or layout.run.all_words or "explanation" in layout.kinds:
            lines = [line for index in shown for line in _described(document, index)]
            print(*lines or ["  No metaphors found."], sep="\n", end="\n\n" if named else "\n", file=file)


def _styled(text: str, role: str) -> str:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return f"[{harmless(text)}]"
    return f"\x1b[{_STYLES[role]}m{harmless(text)}\x1b[0m"


def _marks(document: Document, shown: Iterable[int]) -> list[tuple[int, int, str]]:
    if document.metaphors:
        spans = (item for index in shown for item in document.metaphors[index]["spans"].items())
        return sorted((span[0], span[1], part) for part, span in spans if span)
    return [(document.starts[index], document.ends[index], "metaphor") for index in shown if document.labels[index]]


def _highlighted(text: str, marks: Iterable[tuple[int, int, str]]) -> Iterator[str]:
    done = 0
    for start, end, role in marks:
        if end > done:
            yield harmless(text[done:start]) + _styled(text[max(start, done) : end], role)
            done = end
    yield harmless(text[done:])


def _described(document: Document, index: int) -> Iterator[str]:
    if document.metaphors:
        row = document.metaphors[index]
        yield f"  {row['score']:.2f}  " + "  ".join(f"{part} {_styled(row[part], part)}" for part in PARTS if row[part])
    else:
        row = document.extras.get(index, {})
        word = document.text[document.starts[index] : document.ends[index]]
        word = _styled(word, "metaphor") if document.labels[index] else harmless(word)
        yield f"  {document.scores[index]:.2f}  {document.pos[index]:<5}  {word}"
    for heading, text in _reasons(row.get("explanation") or {}):
        yield harmless(f"{'':8}{heading:<10}{' '.join(text.split())}")


def _reasons(explanation: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for example in explanation.get("examples", []):
        text = example["text"]
        if "label" in example:
            start, end = example["start"], example["end"]
            yield example["label"], f"{text[:start]}[{text[start:end]}]{text[end:]}"
        else:
            yield "example", f"{text} ({', '.join(example[part] for part in PARTS if example[part])})"
    for sense in explanation.get("senses", []):
        yield "sense", sense["definition"]
    for view, answer in explanation.items():
        if isinstance(answer, dict):
            yield view, f"{answer.get('label') or 'unreadable'}: {answer.get('reason') or ''}"
