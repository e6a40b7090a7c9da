"""CMDAG: lyrics, poems and prose with a tenor, vehicle and ground for each metaphor."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from operator import itemgetter

from .passages import Metaphor, Passage, located, normalised
from .sources import read_source

FILES = 28
# The authors' own split. Neighbouring ids are often windows of one text, so a random split would leak.
IDS = {"train": range(24676), "dev": range(24676, 28293), "test": range(28293, 31307)}

# The passages were cut from scraped records, whose field names and artists came along, often in pieces.
_FIELDS = re.compile(
    r"^\S{0,12} ?l ?yrics?|\b(?:singer|author)\b ?[^\sl]*|\b(?:l ?)?yrics?\b|\b(?:name|title|paragraphs)(?![a-z])",
    re.ASCII,
)
_ENTITY = re.compile(
    r"(?:& ?|\b)(quot|nbsp|[lr][ds]quo|mdash|hellip|middot|amp);|& ?# ?\d+;|&[#a-z ]{0,7}$|^[#a-z\d]{1,6};", re.ASCII
)
_GLOSS = re.compile(r"（[^（）]*）")


def without_debris(text: str) -> str:
    """A passage on one line, without the scraper's field names and broken HTML entities."""
    text = _ENTITY.sub(lambda match: html.unescape(f"&{match[1]};") if match[1] else " ", text)
    return " ".join(_FIELDS.sub(" ", re.sub("[\ufeff\ufffd]", "", text)).split())


def read_cmdag(split: str) -> Iterator[Passage]:
    """One split's passages. Those whose fields do not line up are left out."""
    for id_, text, record in _records():
        if id_ in IDS[split] and (metaphors := metaphors_of(text, record)):
            yield Passage(id=id_, text=text, metaphors=metaphors)


@cache
def _records() -> list[tuple[int, str, Mapping[str, str]]]:
    """Every record with its id and clean text. A passage that recurs is kept once, in its last place."""
    records = {}
    id_ = -1
    for number in range(1, FILES + 1):
        for record in json.loads(read_source(f"cmdag/subcorpora/annotated_subcorpus_{number}.json")):
            id_ = record.get("metaphor_id", id_ + 1)
            text = without_debris(record.pop("context"))
            records[normalised(text)] = id_, text, record
    return sorted(records.values(), key=itemgetter(0))


def metaphors_of(text: str, record: Mapping[str, str]) -> list[Metaphor]:
    """A record's metaphors, or none if its three fields do not line up."""
    try:
        triples = dict.fromkeys(_triples(record))
    except ValueError:
        return []
    return [located(text, *(_as_written(part, text) for part in triple)) for triple in triples if triple[1]]


def _triples(record: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """`；` separates tenors in all three fields; `，` separates one tenor's vehicles, and their grounds."""
    fields = (re.split("[；;]", record.get(key, "").strip("；; ")) for key in ("tenor", "vehicle", "ground"))
    for tenor, vehicles, grounds in zip(*fields, strict=True):
        for vehicle, ground in zip(vehicles.split("，"), grounds.split("，"), strict=True):
            yield tenor.strip(), vehicle.strip(), ground.strip()


def _as_written(part: str, text: str) -> str:
    """A part without its annotator's gloss in brackets, if the rest is in the text."""
    bare = _GLOSS.sub("", part)
    return bare if bare and bare in text and part not in text else part
