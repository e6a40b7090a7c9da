"""Metaphor density by group, with intervals that resample documents.

Words in one document are not independent: a speech that starts on storms stays on them. So the document is the unit
that the bootstrap draws, and its words come with it.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..files.cells import as_text
from ..files.headers import find_column, plain
from .annotated import COMPONENTS, Document
from .results import Results
from .review_items import in_scope

RESAMPLES = 2_000
_CELLS = 1_000_000  # numbers drawn at a time
_Z = 1.959964  # the normal distribution's 97.5th percentile

Group = tuple[str, ...]


class Density(NamedTuple):
    """Metaphors per 100 units of `size` (words or characters), and its 95% interval where there is one."""

    group: Group
    documents: int
    size: int
    metaphors: int
    per_100: float | None
    low: float | None
    high: float | None

    @property
    def name(self) -> str:
        return ", ".join(value or "(blank)" for value in self.group) or "all"


def unit_of(results: Results) -> str:
    """What the length of a document counts."""
    return "characters" if results.run.task == COMPONENTS else "words"


def group_columns(results: Results, names: Sequence[str]) -> list[str]:
    """The inputs' columns that a user means by some names. `doc` is the document's own name."""
    known = [*map(_beside_doc, results.run.columns), "doc"]
    columns = []
    for name in names:
        if (column := find_column(known, name, name.removeprefix("input_"))) is None:
            raise ValueError(f"{results.output} has no column {name!r} to group by. Choose from {', '.join(known)}.")
        columns.append(column)
    return list(dict.fromkeys(columns))


def _beside_doc(column: str) -> str:
    return f"input_{column}" if plain(column) == "doc" else column


def density_by(results: Results, by: Sequence[str] = (), pos: Collection[str] = (), seed: int = 0) -> list[Density]:
    """Density for each value of some columns, corrections included. With `pos`, only such metaphors are counted."""
    columns = group_columns(results, by)

    def measure(document: Document) -> tuple[Group, int, int]:
        values = {_beside_doc(name): value for name, value in document.columns.items()} | {"doc": document.name}
        verdicts = document.verdicts
        group = tuple(as_text(values.get(column)).strip() for column in columns)
        return group, sum(verdicts[index] for index in in_scope(document, pos)), document.length

    return densities(map(measure, results), seed)


def densities(documents: Iterable[tuple[Group, int, int]], seed: int = 0) -> list[Density]:
    """Each group's density, from every document's (group, metaphors, size). The documents' order has no effect."""
    groups: defaultdict[Group, Counter[tuple[int, int]]] = defaultdict(Counter)
    for group, metaphors, size in documents:
        groups[group][metaphors, size] += 1
    return [_density(group, groups[group], seed) for group in sorted(groups, key=_natural)]


def _density(group: Group, kinds: Counter[tuple[int, int]], seed: int) -> Density:
    """`kinds` counts the documents of each (metaphors, size): 100,000 posts are a few hundred kinds."""
    table = np.array([(*kind, times) for kind, times in sorted(kinds.items()) if kind[1]], dtype=np.int64)
    if not len(table):
        return Density(group, kinds.total(), 0, 0, None, None, None)
    counts, times = table[:, :2], table[:, 2]
    metaphors, size = (times @ counts).tolist()
    per_100 = 100 * metaphors / size
    # One document, or several of one density, look the same in every resample: that is no measure of certainty.
    varies = (counts[:, 0] * size != counts[:, 1] * metaphors).any()
    low, high = _interval(per_100, counts, times, seed) if varies else (None, None)
    return Density(group, kinds.total(), size, metaphors, per_100, low, high)


def _interval(estimate: float, counts: np.ndarray, times: np.ndarray, seed: int) -> tuple[float, float]:
    """The percentile bootstrap, stretched by Student's t: unstretched, it is far too narrow for a few documents."""
    rng, n = np.random.default_rng(seed), int(times.sum())
    step = max(1, _CELLS // len(times))
    blocks = (rng.multinomial(n, times / n, size=min(step, RESAMPLES - done)) for done in range(0, RESAMPLES, step))
    totals = np.concatenate([drawn @ counts for drawn in blocks])  # (RESAMPLES, 2)
    percentiles = np.percentile(100 * totals[:, 0] / totals[:, 1], [2.5, 97.5])
    stretch = _student(n - 1) / _Z * math.sqrt(n / (n - 1))
    low, high = np.clip(estimate + stretch * (percentiles - estimate), 0, 100).tolist()
    return low, high


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, from its expansion in powers of 1 / freedom."""
    series = sum(term / freedom**power for power, term in enumerate([_Z, 2.3723, 2.8225, 2.5558, 1.5895]))
    return {1: 12.706, 2: 4.303}.get(freedom, series)


def _natural(group: Group) -> list[Any]:
    """A sort key that puts "week 9" before "week 10"."""

    def pieces(value: str) -> list[Any]:
        parts = re.split(r"(\d{1,18})", value.casefold())  # text and digits by turns
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return [list(map(pieces, group)), group]
