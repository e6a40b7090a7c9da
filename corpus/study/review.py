"""Review sheets: written for a spreadsheet, and read back from whatever it made of them.

A sheet shows no score, label or document name, which would sway the reviewer. Each row stands alone: its `id` holds
the format's version, the kind of sample, the results' short name and the item's place, and its `sentence` holds the
item in double brackets. So rows may be sorted, dropped or pasted together, and columns moved or added.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..english import UNKNOWN, LabelledSentence, labelled
from ..files.cells import as_text, unescape
from ..files.disk import CHINESE, ENGLISH
from ..files.headers import find_column, is_blank, plain
from ..files.tables import read_table, write_table
from ..words import is_word, split_tokens
from .annotated import COMPONENTS, PARTS
from .results import Results
from .review_items import Place, least_certain, look_up, random_sample, split_marked

VERSION = 1
_ID = re.compile(r"tk(\d+)-([ru])-([0-9a-f]{8})-(\d+)-(\d+)")
_YES = "yes,y,1,1.0,true,t,m,met,metaphor,metaphoric,metaphorical,figurative,mrw,✓,✔,是,对,比喻,隐喻,是比喻"
_NO = "no,n,0,0.0,false,f,l,lit,literal,not,not metaphor,not a metaphor,not metaphorical,non-metaphor,否,不是,不是比喻"
_VERDICTS = dict.fromkeys(_YES.split(","), True) | dict.fromkeys(_NO.split(","), False)
_OURS = {"id", "word", "pos", "sentence", *PARTS}  # the columns that a reviewer does not write in


class Verdict(NamedTuple):
    """A row that a reviewer has answered."""

    metaphor: bool
    where: str  # the sheet and row, for messages
    results: str
    random: bool
    place: Place
    sentence: str
    pos: str | None  # None in a sheet of Chinese metaphors


def write_sheet(
    results: Results, path: str | Path, size: int = 200, random: bool = False, seed: int = 0, pos: Collection[str] = ()
) -> int:
    """Write a sheet of the least certain items, or of a random sample. Returns how many rows it has."""
    path = Path(path)
    if path.suffix.lower() not in (".xlsx", ".csv", ".tsv"):
        raise ValueError(f"A review sheet's name ends in .xlsx, .csv or .tsv. Got {path.name}.")
    _check_unused(path, legacy_of(results))
    places = (random_sample if random else least_certain)(results, size, pos, seed)
    if not places:
        raise ValueError(f"There is nothing left to review in {results.output}.")
    name, items = look_up(results, places)
    prefix = f"tk{VERSION}-{'r' if random else 'u'}-{name}"
    rows = [
        {**items[number, index].cells, "verdict": None, "comment": None, "id": f"{prefix}-{number}-{index}"}
        for number, index in places
    ]
    _check_unused(path, legacy_of(results))  # choosing from a large corpus takes a while
    path.parent.mkdir(parents=True, exist_ok=True)
    write_table(path, rows)
    if path.suffix.lower() == ".xlsx":
        from .review_layout import lay_out

        lay_out(path)
    return len(rows)


def read_sheet(path: str | Path, encoding: str | None = None, legacy: str = ENGLISH) -> list[Verdict]:
    """The rows of a sheet that have a verdict. Every verdict that is unclear is named in one error."""
    verdicts: list[Verdict] = []
    unclear = []
    for number, row in _rows(Path(path), encoding, legacy):
        if is_blank(row["verdict"]):
            continue
        sentence, typed = unescape(as_text(row["sentence"])), as_text(row["verdict"])
        name = f"row {number} ({split_marked(sentence)[1] or sentence[:20]!r})"
        where = f"{path}, {name}"
        kind, results, place = _parse_id(as_text(row["id"]).strip(), where)
        if (metaphor := _VERDICTS.get(plain(typed).strip(".!。'\"‘’“”\ufe0f"))) is None:
            unclear.append(f"{typed!r:.40} in {name}")
        else:
            pos = None if "vehicle" in row else as_text(row.get("pos")).strip()
            verdicts.append(Verdict(metaphor, where, results, kind == "r", place, sentence, pos))
    if unclear:
        more = f", and {len(unclear) - 10} more" if len(unclear) > 10 else ""
        raise ValueError(
            f"{path} has unclear verdicts: {', '.join(unclear[:10])}{more}. "
            "Type metaphor or literal (or yes or no), or leave the cell blank."
        )
    first: dict[tuple[str, Place], Verdict] = {}
    for verdict in verdicts:
        if (twin := first.setdefault((verdict.results, verdict.place), verdict)).metaphor != verdict.metaphor:
            raise ValueError(f"{twin.where} and {verdict.where} give one item opposite verdicts.")
    return verdicts


def labelled_from_sheet(path: str | Path, encoding: str | None = None) -> list[LabelledSentence]:
    """A sheet's verdicts as sentences to train or score on, with every other word unknown. Needs only the sheet."""
    sentences: dict[tuple[Any, ...], LabelledSentence] = {}
    for verdict in read_sheet(path, encoding):
        if verdict.pos is None:
            raise ValueError(f"{path} reviews Chinese metaphors. Only a sheet of English words can be labelled data.")
        left, word, right = split_marked(verdict.sentence)
        if not word:
            raise ValueError(f"{verdict.where}: the sentence has lost the [[brackets]] around its word.")
        before = split_tokens(left)
        tokens = [*before, word, *split_tokens(right)]
        number, index = verdict.place
        key = (verdict.results, number, index - sum(map(is_word, before)), *tokens)  # one sentence of one document
        blank = labelled(tokens, [UNKNOWN] * len(tokens), doc=f"{verdict.results}-{number}")
        sentence = sentences.setdefault(key, blank)
        sentence["labels"][len(before)], sentence["pos"][len(before)] = int(verdict.metaphor), verdict.pos
    if not sentences:
        raise ValueError(f"{path} has no verdicts yet. Fill in its verdict column, and save it.")
    return [sentences[key] for key in sorted(sentences)]  # so that sorting a sheet changes no model


def legacy_of(results: Results) -> str:
    """The encoding in which a spreadsheet may have saved a CSV sheet of these results."""
    return CHINESE if results.run.task == COMPONENTS else ENGLISH


def _rows(path: Path, encoding: str | None, legacy: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Rows with their names in lower case, numbered as a spreadsheet numbers them under a header."""
    for number, row in enumerate(read_table(path, ["verdict"], encoding, legacy), 2):
        if missing := [name for name in ("id", "sentence", "verdict") if find_column(row, name) is None]:
            raise ValueError(f"{path} is not a review sheet, or has lost its {missing[0]!r} column.")
        yield number, {plain(name): value for name, value in row.items()}


def _parse_id(text: str, where: str) -> tuple[str, str, Place]:
    if (version := re.match(r"tk(\d+)-", text)) and int(version[1]) > VERSION:
        raise ValueError(f"{where} was written by a newer tropekit. Upgrade to read it.")
    if not (match := _ID.fullmatch(text)):
        raise ValueError(f"{where} has the id {text!r:.40}, which is not one that `tropekit review` wrote.")
    return match[2], match[3], (int(match[4]), int(match[5]))


def _check_unused(path: Path, legacy: str) -> None:
    """Only a sheet in which nobody has written may be replaced."""
    if not path.exists():
        return
    try:
        rows = [row for _, row in _rows(path, None, legacy)]
    except ValueError:
        rows = []
    if not rows or not all(_ID.fullmatch(as_text(row["id"])) for row in rows):
        raise ValueError(f"{path} exists, and is not a blank review sheet. Choose another name.")
    if not all(is_blank(value) for row in rows for name, value in row.items() if name not in _OURS):
        raise ValueError(f"{path} already holds verdicts or comments. Choose another name for the new sheet.")
