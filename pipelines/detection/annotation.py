"""What metaphor detection found in one document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...corpus.highlight import Highlighted
from ...corpus.scripts import is_readable

UNSURE = 0.25  # how near the threshold a score must be for its word to go to the LLM


@dataclass
class Annotation:
    """Columns with an entry for every word. `extras` holds the further keys of some words' rows, by word index."""

    text: str
    words: list[str]
    starts: list[int]
    pos: list[str]
    scores: list[float]
    labels: list[bool]
    targets: list[int] | None = None
    extras: dict[int, dict[str, Any]] = field(default_factory=dict)

    @property
    def ends(self) -> list[int]:
        return [start + len(word) for start, word in zip(self.starts, self.words, strict=True)]

    def shown(self, all_words: bool) -> Sequence[int]:
        """The words that get a row: the targets if there are any, or else all words or just the metaphors."""
        if self.targets is not None:
            return self.targets
        return range(len(self.words)) if all_words else [index for index, label in enumerate(self.labels) if label]

    def unsure(self, threshold: float) -> list[tuple[float, int]]:
        """The margin and index of each word that scores near `threshold`, nearest first, less any in another script."""
        margins = ((abs(score - threshold), index) for index, score in enumerate(self.scores))
        return sorted(pair for pair in margins if pair[0] <= UNSURE and is_readable(self.words[pair[1]]))

    def rows(self, all_words: bool = False) -> list[dict[str, Any]]:
        """The pipeline's result."""
        words, starts, extras = self.words, self.starts, self.extras
        rows: list[dict[str, Any]] = [
            {
                "word": words[index],
                "start": starts[index],
                "end": starts[index] + len(words[index]),
                "word_index": index,
                "pos": self.pos[index],
                "label": "metaphor" if self.labels[index] else "literal",
                "score": self.scores[index],
            }
            for index in self.shown(all_words)
        ]
        if extras:
            for row in rows:
                row.update(extras.get(row["word_index"], ()))
        return Highlighted(rows, self.text)
