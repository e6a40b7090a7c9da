"""Chinese passages with their metaphors: the rows that every loader gives, and how to tell that two are one text."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypedDict

Span = list[int]
SHARED_RUN = 8


class Metaphor(TypedDict):
    """A part that is unknown is `None`, and so is the span of one that is not written in the text.

    `kind` says what `vehicle` holds: the "vehicle" itself or, only in CMRE, its "action", "part" or "attribute".
    """

    tenor: str | None
    vehicle: str | None
    ground: str | None
    tenor_span: Span | None
    vehicle_span: Span | None
    ground_span: Span | None
    kind: str


class Passage(TypedDict):
    """A text and its metaphors. A literal one has none."""

    id: int
    text: str
    metaphors: list[Metaphor]


def normalised(text: str) -> str:
    """A text without case, width, spaces and punctuation, for finding it in another corpus."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def same_passage(a: str, b: str) -> bool:
    """Whether one text holds the other, or they share a line's worth of characters, as windows of one source do."""
    short, long = sorted((normalised(a), normalised(b)), key=len)
    if len(short) <= SHARED_RUN:
        return short in long if short else not long
    return any(short[start : start + SHARED_RUN] in long for start in range(len(short) - SHARED_RUN + 1))


def from_spans(text: str, tenor: Span, vehicle: Span, kind: str = "vehicle") -> Metaphor:
    """A metaphor whose tenor and vehicle are marked in the text."""
    return Metaphor(
        tenor=text[slice(*tenor)],
        vehicle=text[slice(*vehicle)],
        ground=None,
        tenor_span=tenor,
        vehicle_span=vehicle,
        ground_span=None,
        kind=kind,
    )


def located(text: str, tenor: str | None, vehicle: str | None, ground: str | None) -> Metaphor:
    """A metaphor given as strings. A part that is written several times gets the place nearest to the others."""
    tenors, vehicles = _occurrences(text, tenor), _occurrences(text, vehicle)
    vehicle_span = _nearest(vehicles, tenors)
    anchor = [vehicle_span] if vehicle_span else []
    tenor_span = _nearest(tenors, anchor)
    return Metaphor(
        tenor=tenor or None,
        vehicle=vehicle or None,
        ground=ground or None,
        tenor_span=tenor_span,
        vehicle_span=vehicle_span,
        ground_span=_nearest(_occurrences(text, ground), anchor),
        kind="vehicle",
    )


def from_records(records: Iterable[Mapping[str, Any]]) -> list[Passage]:
    """Passages from a user's records of `text`, `tenor`, `vehicle` and `ground`, one metaphor a record.

    A record with no tenor and no vehicle is unknown and left out, unless its `label` is "literal".
    """
    found: dict[str, list[Metaphor]] = {}
    for number, record in enumerate(records, 1):
        text = record.get("text")
        tenor, vehicle, ground, label = (
            str(record.get(key) or "").strip() for key in ("tenor", "vehicle", "ground", "label")
        )
        if tenor or vehicle or label.lower() == "literal":
            if not isinstance(text, str) or not text.strip():
                raise ValueError(f"Record {number} is labelled but has no `text`.")
            metaphors = found.setdefault(text, [])
            if label.lower() != "literal":
                metaphors.append(located(text, tenor, vehicle, ground))
    return [Passage(id=id_, text=text, metaphors=metaphors) for id_, (text, metaphors) in enumerate(found.items())]


def _occurrences(text: str, part: str | None) -> list[Span]:
    return [list(match.span()) for match in islice(re.finditer(re.escape(part), text), 50)] if part else []


def _nearest(spans: list[Span], others: list[Span]) -> Span | None:
    """The span that is closest to one of `others` without lying over it, if there is such a one."""

    def distance(span: Span) -> tuple[bool, int]:
        gaps = (max(span[0] - other[1], other[0] - span[1]) for other in others)
        return min(((gap < 0, gap) for gap in gaps), default=(False, 0))

    return min(spans, key=distance, default=None)
