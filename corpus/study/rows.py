"""The table that a user gets: a row for each word or Chinese metaphor, built by column for speed."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from ..files.headers import plain
from .annotated import DETECTION, PARTS, Document, Run

CONTEXT_WORDS, CONTEXT_CHARACTERS = 8, 200
LONG_CELL = 2000  # characters
_BLOCK = 8192
_LABELS = ("literal", "metaphor")
_WORD_KINDS = {
    **dict.fromkeys(["doc", "left", "word", "right", "lemma", "pos", "label"], "str"),
    "score": "float",
    **dict.fromkeys(["start", "end", "word_index"], "int"),
}
_METAPHOR_KINDS = {"doc": "str", **dict.fromkeys(PARTS, "str"), "score": "float", "context": "str", "spans": "json"}
_SENTENCE_END = re.compile(r"[。！？!?\n][”’」]?")


class Layout:
    """A run's columns. `kinds` has the kind of each; `shared` maps those that hold for a whole document to its own."""

    def __init__(self, run: Run, corrected: bool = False) -> None:
        self.run, self.corrected = run, corrected
        self.kinds = dict(_WORD_KINDS if run.task == DETECTION else _METAPHOR_KINDS)
        if corrected:
            self.kinds |= {"model_label": "str", "reviewed": "bool"} if run.task == DETECTION else {"reviewed": "bool"}
        if run.options.get("llm"):
            self.kinds["decided_by"] = "str"
        if run.options.get("llm") or run.options.get("explain"):
            self.kinds["explanation"] = "json"
        self.shared: dict[str, str] = {}
        own = set(self.kinds)
        for source, kind in run.columns.items():
            name = source
            while plain(name) in own or name in self.kinds or (name != source and name in run.columns):
                name = f"input_{name}"
            self.kinds[name], self.shared[name] = kind, source

    def shown(self, document: Document) -> Sequence[int]:
        """Which words or metaphors get a row."""
        verdicts = document.verdicts
        shown = range(len(verdicts)) if self.run.all_words else list(compress(range(len(verdicts)), verdicts))
        return [index for index in shown if document.pos[index] in self.run.pos] if self.run.pos else shown

    def blocks(self, document: Document) -> Iterator[tuple[dict[str, Any], dict[str, Sequence[Any]]]]:
        """A few thousand rows at a time: the cells that they share, and the others by column.

        A long cell, such as a translation, is in the document's first row only, or the table would grow as its square.
        """
        shown, verdicts = self.shown(document), document.verdicts
        facts = {"doc": document.name} | {name: document.columns.get(source) for name, source in self.shared.items()}
        long = {name: None for name, value in facts.items() if len(str(value)) > LONG_CELL}
        if long and shown:
            yield facts, self._columns(document, shown[:1], verdicts)
        for first in range(bool(long), len(shown), _BLOCK):
            yield facts | long, self._columns(document, shown[first : first + _BLOCK], verdicts)

    def _columns(self, document: Document, rows: Sequence[int], verdicts: list[bool]) -> dict[str, Sequence[Any]]:
        if self.run.task == DETECTION:
            columns, extras = _words(document, rows, verdicts), document.extras
        else:
            columns, extras = _metaphors(document, rows), dict(enumerate(document.metaphors))
        if self.corrected:
            columns["reviewed"] = [index in document.corrections for index in rows]
        if self.corrected and document.labels:
            columns["model_label"] = [_LABELS[document.labels[index]] for index in rows]
        for name, default in (("decided_by", "model"), ("explanation", None)):
            if name in self.kinds and name not in self.shared:
                columns[name] = [extras.get(index, {}).get(name, default) for index in rows]
        return columns


def _words(document: Document, rows: Sequence[int], verdicts: list[bool]) -> dict[str, Sequence[Any]]:
    text, starts, ends = document.text, document.starts, document.ends
    reach, last = CONTEXT_WORDS, len(starts) - 1 - CONTEXT_WORDS
    left = [text[starts[i - reach] if i > reach else 0 : starts[i]][-CONTEXT_CHARACTERS:].strip() for i in rows]
    right = [text[ends[i] : ends[i + reach] if i < last else None][:CONTEXT_CHARACTERS].strip() for i in rows]
    return {
        "left": _on_one_line(left),
        "word": [text[starts[i] : ends[i]] for i in rows],
        "right": _on_one_line(right),
        "lemma": [document.lemmas[i] for i in rows],
        "pos": [document.pos[i] for i in rows],
        "label": [_LABELS[verdicts[i]] for i in rows],
        "score": [document.scores[i] for i in rows],
        "start": [starts[i] for i in rows],
        "end": [ends[i] for i in rows],
        "word_index": rows,
    }


def _on_one_line(cells: list[str]) -> list[str]:
    if (joined := "|".join(cells)).isprintable() and "  " not in joined:
        return cells
    return [cell if cell.isprintable() and "  " not in cell else " ".join(cell.split()) for cell in cells]


def _metaphors(document: Document, rows: Sequence[int]) -> dict[str, Sequence[Any]]:
    found = [document.metaphors[index] for index in rows]
    columns: dict[str, Sequence[Any]] = {name: [row[name] for row in found] for name in (*PARTS, "score", "spans")}
    return columns | {"context": _on_one_line([_sentence(document.text, row["spans"]) for row in found])}


def _sentence(text: str, spans: dict[str, list[int] | None]) -> str:
    """The sentence or sentences that hold a metaphor's parts."""
    edges = [edge for span in spans.values() for edge in span or ()] or [0]
    start, end = min(edges), max(edges)
    before, after = rest_of_sentence(text, start, end, CONTEXT_CHARACTERS)
    return (before + text[start:end] + after).strip()


def rest_of_sentence(text: str, start: int, end: int, reach: int) -> tuple[str, str]:
    """What comes before and after a span in its Chinese sentence, up to `reach` characters of each."""
    stop = _SENTENCE_END.search(text, end, end + reach)
    return _SENTENCE_END.split(text[max(0, start - reach) : start])[-1], text[end : stop.end() if stop else end + reach]
