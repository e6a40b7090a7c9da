"""A run's results as one web page, which needs no server and makes no request.

The page is the files of `report_page/` with the results as blocks of JSON, written a batch at a time. Its script draws
only the page of text that is being read, so a novel opens as readily as a speech.
"""

import base64
import hashlib
import json
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment

from ..files.disk import drafting
from ..highlight import COLOURS
from ..words import CONTENT_POS
from .annotated import COMPONENTS, PARTS, Document
from .results import Results
from .review_items import in_scope
from .stats import unit_of

LOWEST = 0.1  # the slider's lower end; words that score less are left out of the page's data
BATCH_CHARACTERS = 200_000
_METAPHOR, _RULED = 1, 2  # bits of a finding's state, as in findings.js
_COLUMNS = ("start", "end", "score", "state", "term")
_ASSETS = Path(__file__).with_name("report_page")


def write_report(results: Results | str | Path, path: str | Path, pos: Collection[str] | None = None) -> None:
    """Write the page, for the parts of speech in `pos`: by default those that the run's output keeps, all if empty."""
    results, path = results if isinstance(results, Results) else Results(results), Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"A report's name ends in .html. Got {path.name}.")
    colours = "".join(f"--{role}: {colour};" for role, colour in COLOURS.items())
    style = f":root {{ {colours} }}\n{_asset('page.css')}"
    script = "\n".join(['"use strict";', *map(_asset, ("findings.js", "explanation.js", "page.js"))])
    data = _PageData(results, results.run.pos if pos is None else pos)
    pieces = (
        Environment(autoescape=True)
        .from_string(_asset("page.html"))
        .generate(
            title=results.output.stem,
            chinese=data.chinese,
            unit=unit_of(results),
            style=style,
            style_hash=_hash(style),
            script=script,
            script_hash=_hash(script),
            blocks=((kind, _as_json(block)) for kind, block in data.blocks()),
        )
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafting(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(pieces)


class _PageData:
    """The blocks that findings.js reads. Terms, examples and senses are stored once, and referred to by number."""

    def __init__(self, results: Results, pos: Collection[str]) -> None:
        self.results, self.pos = results, pos
        self.chinese = results.run.task == COMPONENTS
        self.threshold = results.run.threshold or 0.0
        # A Chinese run keeps only the metaphors that it found, so there is nothing below its threshold to show.
        self.lowest = math.floor(100 * (self.threshold if self.chinese else min(LOWEST, self.threshold))) / 100
        self.terms: dict[tuple[str, str], int] = {}
        self.quoted: dict[str, int] = {}
        self.reviewed, self.explained = 0, False

    def blocks(self) -> Iterator[tuple[str, Any]]:
        for documents in self._batches():
            batch: dict[str, list[Any]] = {name: [] for name in ("documents", *_COLUMNS)}
            details = {}
            for document in documents:
                first = len(batch["start"])
                for values, detail in self._findings(document):
                    if detail:
                        details[len(batch["start"])] = detail
                    for name, value in zip(_COLUMNS, values, strict=True):
                        batch[name].append(value)
                batch["documents"].append([document.name, document.text, document.length, len(batch["start"]) - first])
                self.reviewed += len(document.corrections)
            yield "batch", batch
            yield "details", details
        yield "quoted", list(map(json.loads, self.quoted))
        yield "study", self._study()

    def _batches(self) -> Iterator[list[Document]]:
        batch, characters = [], 0
        for document in self.results:
            batch.append(document)
            if (characters := characters + len(document.text) + 1) >= BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        yield batch

    def _findings(self, document: Document) -> Iterator[tuple[tuple[int, ...], dict[str, Any]]]:
        """For each item that the slider can show, its values of `_COLUMNS`, and what a click on it shows."""
        verdicts, units = document.verdicts, _utf16_offsets(document.text)
        scores = document.scores or [row["score"] for row in document.metaphors]
        for index in in_scope(document, self.pos):
            row = document.metaphors[index] if self.chinese else document.extras.get(index, {})
            decider = "reviewer" if index in document.corrections else row.get("decided_by", "model")
            if scores[index] < self.lowest and not verdicts[index] and decider == "model":
                continue
            detail = self._explanation(row.get("explanation")) | ({} if decider == "model" else {"decided_by": decider})
            if self.chinese:
                spans = {part: span and list(map(units, span)) for part, span in row["spans"].items()}
                edges = [edge for span in spans.values() for edge in span or ()] or [0]
                start, end, term = min(edges), max(edges), (row["vehicle"] or "", "")
                detail |= {part: row[part] for part in PARTS} | {"spans": spans}
            else:
                start, end = units(document.starts[index]), units(document.ends[index])
                term = (document.lemmas[index], document.pos[index])
            state = _METAPHOR * verdicts[index] | _RULED * (decider != "model")
            thousandths = int(1000 * scores[index] + 1e-6)  # rounded down, so that "at least 0.50" stays exact
            yield (start, end, thousandths, state, self.terms.setdefault(term, len(self.terms))), detail

    def _explanation(self, explanation: dict[str, Any] | None) -> dict[str, Any]:
        if not explanation:
            return {}
        self.explained = True
        return explanation | {key: list(map(self._quote, explanation.get(key) or ())) for key in ("examples", "senses")}

    def _quote(self, entry: dict[str, Any]) -> int:
        lasting = {key: value for key, value in entry.items() if key != "distance"}
        return self.quoted.setdefault(json.dumps(lasting), len(self.quoted))

    def _study(self) -> dict[str, Any]:
        run = self.results.run
        notes = {
            f"model: {Path(run.model).name}": run.model,
            f"only {', '.join(self.pos)}": self.pos and not self.chinese,
            f"{self.reviewed:,} checked by reviewers": self.reviewed,
            f"{len(run.failures):,} could not be read": run.failures,
        }
        return {
            "chinese": self.chinese,
            "unit": unit_of(self.results),
            "threshold": self.threshold,
            "lowest": self.lowest,
            "explained": self.explained,
            "notes": [note for note, applies in notes.items() if applies],
            "terms": [[lemma, pos, self.chinese or pos in (*CONTENT_POS, "PROPN")] for lemma, pos in self.terms],
        }


def _utf16_offsets(text: str) -> Callable[[int], int]:
    """From Python's offsets to JavaScript's, in which an emoji counts as two."""
    wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]
    return (lambda offset: offset + bisect_left(wide, offset)) if wide else int


def _as_json(value: Any) -> str:
    """JSON with no `<`, which is all that could end its element early."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """The name by which the page's security policy allows its own script and style, and nothing else."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
