"""What a dictionary is."""

from typing import Any, Protocol, runtime_checkable

from ...errors import TropekitError

Sense = dict[str, Any]  # {"definition": str, "examples": list[str]}


@runtime_checkable
class Dictionary(Protocol):
    """Any object with this method can be given as `dictionary=`."""

    def senses(self, lemma: str, pos: str) -> list[Sense]:
        """The senses of a lower-case headword as a Universal Dependencies part of speech; for "", all of them."""


class DictionaryError(TropekitError):
    """A dictionary cannot be had, or cannot be reached."""


class Unstorable(str):
    """A definition whose licence forbids storing it. A reply that may repeat it is never cached on disk."""
