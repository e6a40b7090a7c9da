"""Checked sheets against their results: who agrees with whom, and what can be merged."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from .annotated import COMPONENTS
from .outputs import write_output
from .results import Results
from .review import Verdict, legacy_of, read_sheet
from .review_items import Item, Place, look_up, split_marked


class Agreement(NamedTuple):
    """Two labellers on the items that both judged. `only_first` counts those that only the first calls metaphors."""

    first: str
    second: str
    sample: str
    items: int
    agreement: float
    kappa: float | None
    only_first: int
    only_second: int


class Conflict(NamedTuple):
    """An item with opposite verdicts, and where each was given."""

    item: Item
    verdicts: dict[str, bool]


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """(p_o - p_e) / (1 - p_e). It is undefined when both labellers gave one and the same label throughout."""
    n = len(pairs)
    first, second = sum(a for a, _ in pairs), sum(b for _, b in pairs)
    observed, expected = n * sum(a == b for a, b in pairs), first * second + (n - first) * (n - second)
    return None if expected == n * n else (observed - expected) / (n * n - expected)


class Review:
    """Sheets that were written from some results, each taken to be one reviewer's."""

    def __init__(self, results: Results, paths: Sequence[str | Path], encoding: str | None = None) -> None:
        if len({Path(path).resolve() for path in paths}) < len(paths):
            raise ValueError("One sheet is named twice. Each reviewer needs a copy of their own.")
        self.results = results
        self.sheets = {str(path): read_sheet(path, encoding, legacy_of(results)) for path in paths}
        if empty := [path for path, sheet in self.sheets.items() if not sheet]:
            raise ValueError(f"{empty[0]} has no verdicts yet. Fill in its verdict column, and save it.")
        self.verdicts = [verdict for sheet in self.sheets.values() for verdict in sheet]
        name, self.items = look_up(results, {verdict.place for verdict in self.verdicts})
        for verdict in self.verdicts:
            self._check(verdict, name)

    def _check(self, verdict: Verdict, name: str) -> None:
        if verdict.results != name:
            raise ValueError(
                f"{verdict.where} comes from other results than {self.results.output}: the texts or the model differ."
            )
        item = self.items.get(verdict.place)
        if item is None or not _same_item(item.cells["sentence"], verdict):
            raise ValueError(f"{verdict.where} does not match its id. Were some columns sorted without the others?")

    def agreements(self) -> Iterator[Agreement]:
        """Each sheet with the model, then each pair of sheets.

        Kappa is given for the random sample alone: the least certain items are the hardest, and stand for no corpus.
        Nor is it given against the Chinese model, whose sheets hold only what it called metaphors.
        """
        model = {place: item.label for place, item in self.items.items()}
        for random, sample in ((True, "random"), (False, "least certain")):
            sheets = {
                path: {verdict.place: verdict.metaphor for verdict in sheet if verdict.random == random}
                for path, sheet in self.sheets.items()
            }
            with_model = [(sheet, ("model", model)) for sheet in sheets.items()]
            for (first, a), (second, b) in [*with_model, *combinations(sheets.items(), 2)]:
                if pairs := [(a[place], b[place]) for place in a if place in b]:
                    one_sided = b is model and self.results.run.task == COMPONENTS
                    kappa = cohens_kappa(pairs) if random and not one_sided else None
                    counts = Counter(pairs)
                    differing = counts[True, False], counts[False, True]
                    yield Agreement(
                        first, second, sample, len(pairs), 1 - sum(differing) / len(pairs), kappa, *differing
                    )

    def settle(self, replace: bool = False) -> tuple[dict[Place, bool], list[Conflict]]:
        """The verdicts that nobody disputes, and the rest. One merged earlier has its say too, unless `replace`."""
        opinions: dict[Place, dict[str, bool]] = {place: {} for place in sorted(self.items)}
        for place, item in self.items.items():
            if item.merged is not None and not replace:
                opinions[place]["merged earlier"] = item.merged
        for verdict in self.verdicts:
            opinions[verdict.place][verdict.where] = verdict.metaphor
        settled = {place: any(own.values()) for place, own in opinions.items() if len(set(own.values())) == 1}
        return settled, [Conflict(self.items[place], own) for place, own in opinions.items() if place not in settled]

    def merge(self, settled: dict[Place, bool]) -> int:
        """Store verdicts in the results and write their output again. Returns how many labels changed."""
        items = [(self.items[place], place[1], verdict) for place, verdict in settled.items()]
        self.results.correct({(item.doc, index): verdict for item, index, verdict in items})
        write_output(self.results)
        return sum(verdict != (item.label if item.merged is None else item.merged) for item, _, verdict in items)


def _same_item(sentence: str, verdict: Verdict) -> bool:
    """Whether a sheet marks the item that we marked, to judge by what survives the way that it was saved."""
    ours, theirs = split_marked(sentence)[1], split_marked(verdict.sentence)[1]
    chinese = verdict.pos is None and "?" not in theirs  # a spreadsheet writes ? for what its encoding lacks
    letters = re.compile("[A-Za-z0-9\u4e00-\u9fa5]" if chinese else "[A-Za-z0-9]")
    return letters.findall(ours) == letters.findall(theirs)
