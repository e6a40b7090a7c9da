"""The Oxford Dictionaries API, version 2. Its terms forbid storing entries, so they are cached in memory only."""

import json
import os
import time
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from .base import DictionaryError, Sense, Unstorable

OXFORD_URL = "https://od-api.oxforddictionaries.com/api/v2"
ATTEMPTS = 3
_CATEGORIES = {
    "noun": "NOUN",
    "verb": "VERB",
    "adjective": "ADJ",
    "adverb": "ADV",
    "preposition": "ADP",
    "conjunction": "CCONJ",
    "determiner": "DET",
    "pronoun": "PRON",
    "interjection": "INTJ",
    "numeral": "NUM",
    "particle": "PART",
}


class Oxford:
    """The dictionary of the DMD paper. Defaults come from `OXFORD_APP_ID`, `OXFORD_APP_KEY` and `OXFORD_BASE_URL`."""

    def __init__(self, app_id: str | None = None, app_key: str | None = None, base_url: str | None = None) -> None:
        self._credentials = {
            "app_id": (app_id or os.environ.get("OXFORD_APP_ID", "")).strip(),
            "app_key": (app_key or os.environ.get("OXFORD_APP_KEY", "")).strip(),
        }
        if not all(self._credentials.values()):
            raise ValueError("The Oxford dictionary needs an account. Set OXFORD_APP_ID and OXFORD_APP_KEY.")
        self.address = (base_url or os.environ.get("OXFORD_BASE_URL") or OXFORD_URL).rstrip("/")
        self._entries: dict[str, list[tuple[str, Sense]]] = {}
        self._refusal: str | None = None

    def senses(self, lemma: str, pos: str) -> list[Sense]:
        if lemma not in self._entries:
            try:
                self._entries[lemma] = list(_flattened(self._fetch(lemma)))
            except (OSError, HTTPException) as error:
                raise self._refused(f"cannot be reached ({error})") from None
            except (ValueError, AttributeError, TypeError):
                raise self._refused("did not answer with a dictionary entry") from None
        return [sense for part, sense in self._entries[lemma] if pos in (part, "")]

    def _fetch(self, lemma: str, attempt: int = 1) -> Any:
        if self._refusal:
            raise DictionaryError(self._refusal)
        request = Request(f"{self.address}/entries/en-gb/{quote(lemma, safe='')}")
        for name, value in self._credentials.items():
            request.add_unredirected_header(name, value)
        try:
            with urlopen(request, timeout=30) as response:
                return json.load(response)
        except HTTPError as error:
            status, wait = error.code, error.headers.get("Retry-After", "")
        if status in (404, 414):  # an unknown word, or one too long to be known
            return {}
        if (status == 429 or status >= 500) and attempt < ATTEMPTS:
            time.sleep(min(int(wait), 60) if wait.isdigit() else attempt)
            return self._fetch(lemma, attempt + 1)
        causes = {
            401: "Check the key.",
            403: "Check the key, and that your plan has this word.",
            429: "Its quota may be spent.",
        }
        raise self._refused(f"answered HTTP {status} for {lemma!r}", causes.get(status, ""))

    def _refused(self, problem: str, advice: str = "") -> DictionaryError:
        """Calls are rationed, so after one failure no more are made."""
        self._refusal = f"The Oxford API at {self.address} {problem}. {advice}".strip()
        return DictionaryError(self._refusal)


def _flattened(reply: Any) -> Iterator[tuple[str, Sense]]:
    """Each sense and subsense, with its part of speech. Every level of a reply is optional."""
    for result in reply.get("results") or ():
        for lexical in result.get("lexicalEntries") or ():
            pos = _CATEGORIES.get((lexical.get("lexicalCategory") or {}).get("id", ""), "X")
            for entry in lexical.get("entries") or ():
                yield from ((pos, sense) for sense in _with_subsenses(entry.get("senses")))


def _with_subsenses(senses: Any) -> Iterator[Sense]:
    for sense in senses or ():
        if definitions := sense.get("definitions"):
            examples = [example["text"] for example in sense.get("examples") or () if example.get("text")]
            yield {"definition": Unstorable("; ".join(definitions)), "examples": examples}
        yield from _with_subsenses(sense.get("subsenses"))
