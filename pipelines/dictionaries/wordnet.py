"""WordNet's senses and lemmas.

NLTK finds or downloads WordNet. Its reader takes seconds to start, so the files are turned once into a small database,
and later runs open that and never import NLTK.
"""

import json
import os
import re
import sqlite3
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ...corpus.files.disk import cache_folder
from .base import DictionaryError, Sense

VERSION = 1
MISSING = "WordNet is not installed and could not be downloaded. Run `python -m nltk.downloader wordnet`."
_FILES = {"NOUN": "noun", "VERB": "verb", "ADJ": "adj", "ADV": "adv"}
_SENSE_KEY_POS = {"1": "NOUN", "2": "VERB", "3": "ADJ", "4": "ADV", "5": "ADJ"}
# WordNet's rules of detachment (morphy): an ending, and what replaces it.
_ENDINGS = {
    pos: [tuple(rule.split(">")) for rule in rules.split()]
    for pos, rules in {
        "NOUN": "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
        "VERB": "s> ies>y es>e es> ed>e ed> ing>e ing>",
        "ADJ": "er>e est>e er> est>",
        "ADV": "",
    }.items()
}
_SCHEMA = """
    CREATE TABLE headwords (lemma, pos, frequency, synsets, PRIMARY KEY (lemma, pos)) WITHOUT ROWID;
    CREATE TABLE irregular (form, pos, lemma, PRIMARY KEY (form, pos, lemma)) WITHOUT ROWID;
    CREATE TABLE glosses (pos, synset, gloss, PRIMARY KEY (pos, synset)) WITHOUT ROWID;
"""
_QUERYING = threading.Lock()


class WordNet:
    """Princeton WordNet. It has nouns, verbs, adjectives and adverbs, each with its senses in order of frequency."""

    def senses(self, lemma: str, pos: str) -> list[Sense]:
        return _senses(lemma, pos)

    def lemmas(self, word: str, pos: str) -> list[str]:
        """The headwords that a lower-case word can be a form of, commonest first: "fell" gives "fall" and "fell"."""
        readings: dict[str, int] = {}
        for part in [pos] if pos else _FILES:
            irregular = [row[0] for row in _query("SELECT lemma FROM irregular WHERE form = ? AND pos = ?", word, part)]
            regular = [word.removesuffix(old) + new for old, new in _ENDINGS.get(part, ()) if word.endswith(old)]
            for form in [word, *(irregular or regular)]:
                if row := _query("SELECT frequency FROM headwords WHERE lemma = ? AND pos = ?", form, part):
                    readings[form] = readings.get(form, 0) + row[0][0]
                    if form != word:
                        break
        return sorted(readings, key=readings.__getitem__, reverse=True)


@lru_cache(maxsize=1 << 13)
def _senses(lemma: str, pos: str) -> list[Sense]:
    found = _query("SELECT pos, synsets FROM headwords WHERE lemma = ? AND ? IN (pos, '')", lemma, pos)
    glosses = [
        _query("SELECT gloss FROM glosses WHERE pos = ? AND synset = ?", part, synset)[0][0]
        for part, synsets in found
        for synset in json.loads(synsets)
    ]
    return [
        {"definition": gloss.partition('"')[0].strip(";:, "), "examples": re.findall(r'"([^"]+)"', gloss)}
        for gloss in glosses
    ]


def _query(sql: str, *values: Any) -> list[Any]:
    with _QUERYING:
        if (database := _database()) is None:
            raise DictionaryError(MISSING)
        return database.execute(sql, values).fetchall()


@cache
def _database() -> sqlite3.Connection | None:
    """`None` is remembered too, so that a process tries the download once."""
    path = cache_folder(f"wordnet-v{VERSION}.sqlite").absolute()
    if not path.exists():
        if (root := _installed() or _downloaded()) is None:
            return None
        try:
            _build(root, path)
        except OSError:  # the cache is read-only
            return _fill(sqlite3.connect(":memory:", check_same_thread=False), root)
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)


def _installed() -> Any:
    import nltk

    for name in ("corpora/wordnet/", "corpora/wordnet.zip/wordnet/"):
        with suppress(LookupError):
            return nltk.data.find(name)
    return None


def _downloaded() -> Any:
    import nltk

    if os.environ.get("TROPEKIT_DOWNLOAD_WORDNET") == "0":
        return None
    print("Downloading WordNet (11 MB), once.", file=sys.stderr)
    with suppress(OSError, ValueError, SyntaxError):  # the last for a proxy's page in place of NLTK's XML index
        nltk.download("wordnet", quiet=True)
    return _installed()


def _build(root: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with closing(sqlite3.connect(draft)) as database:
            _fill(database, root)
        draft.replace(path)


def _fill(database: sqlite3.Connection, root: Any) -> sqlite3.Connection:
    """Copy WordNet's files, whose formats are in its manual pages wndb(5) and cntlist(5)."""

    def lines(name: str) -> Iterator[str]:
        with root.join(name).open() as file:
            return (line for line in file.read().decode().splitlines() if line and not line.startswith(" "))

    frequency: Counter[tuple[str, str]] = Counter()
    for key, _, count in map(str.split, lines("cntlist.rev")):
        lemma, _, kind = key.partition("%")
        frequency[lemma, _SENSE_KEY_POS[kind[0]]] += int(count)
    database.executescript(_SCHEMA)
    with database:
        for pos, name in _FILES.items():
            headwords = (
                (lemma, pos, frequency[lemma, pos], str([int(synset) for synset in rest[-int(count) :]]))
                for lemma, _, count, *rest in map(str.split, lines(f"index.{name}"))
                if "_" not in lemma
            )
            irregular = ((form, pos, lemma) for form, *rest in map(str.split, lines(f"{name}.exc")) for lemma in rest)
            glosses = ((pos, int(line[:8]), line.partition("|")[2].strip()) for line in lines(f"data.{name}"))
            database.executemany("INSERT INTO headwords VALUES (?, ?, ?, ?)", headwords)
            database.executemany("INSERT OR IGNORE INTO irregular VALUES (?, ?, ?)", irregular)
            database.executemany("INSERT INTO glosses VALUES (?, ?, ?)", glosses)
    return database
