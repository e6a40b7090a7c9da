"""A user's own dictionary."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .base import Sense

_SHORT_POS = {"N": "NOUN", "V": "VERB", "A": "ADJ", "ADJECTIVE": "ADJ", "ADVERB": "ADV", "PREPOSITION": "ADP"}


class SenseFile:
    """A table with a sense in each row: `lemma`, `definition`, and optionally `pos` and `examples` (split at `|`).

    A `.json` file maps each lemma to a list of such rows, or of bare definitions. A sense with no `pos` suits any.
    """

    def __init__(self, path: Path) -> None:
        self._entries: dict[str, list[tuple[str, Sense]]] = {}
        for number, cells in enumerate(_rows(path), 1):
            row = {str(name).strip().lower(): value for name, value in cells.items()}
            lemma, definition, pos = (str(row.get(name) or "").strip() for name in ("lemma", "definition", "pos"))
            if not lemma or not definition:
                raise ValueError(f"{path}: sense {number} needs both a 'lemma' and a 'definition'.")
            examples = row.get("examples") or row.get("example") or []
            texts = map(str, examples) if isinstance(examples, list) else str(examples).split("|")
            sense = {"definition": definition, "examples": [text.strip() for text in texts if text.strip()]}
            self._entries.setdefault(lemma.lower(), []).append((_SHORT_POS.get(pos.upper(), pos.upper()), sense))
        if not self._entries:
            raise ValueError(f"{path} has no senses.")

    def senses(self, lemma: str, pos: str) -> list[Sense]:
        return [sense for part, sense in self._entries.get(lemma, ()) if not pos or part in (pos, "")]


def _rows(path: Path) -> Iterable[Mapping[str, Any]]:
    if path.suffix.lower() != ".json":
        from ...corpus.files.tables import read_table

        return read_table(path, expect=["definition"])
    try:
        return [
            {"lemma": lemma, **({"definition": sense} if isinstance(sense, str) else sense)}
            for lemma, senses in json.loads(path.read_bytes()).items()
            for sense in (senses if isinstance(senses, list) else [senses])
        ]
    except (ValueError, AttributeError, TypeError) as error:
        raise ValueError(f"{path} must be a JSON object that maps each lemma to a list of senses ({error}).") from None
