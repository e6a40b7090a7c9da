"""Writing systems: refusing text that a task cannot read, and converting between the two Chinese scripts."""

import unicodedata
from functools import cache, lru_cache
from typing import Any

import regex

_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Latin}")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_LANGUAGES = {"CJK": "Chinese", "LATIN": "English or another language in Latin script", "HANGUL": "Korean"}
_TASKS = (
    "metaphor-detection (`tropekit detect`) reads English; metaphor-components (`tropekit components`) reads Chinese"
)


def require_english(text: str) -> None:
    """Refuse a text that has letters, none of them Latin."""
    if not _LATIN.search(text):
        _refuse(text)


def require_chinese(text: str) -> None:
    """Refuse a text that has letters, none of them Chinese characters."""
    if not has_chinese(text):
        _refuse(text)


def has_chinese(text: str) -> bool:
    """Whether a text has a Chinese character."""
    return _HAN.search(text) is not None


@lru_cache(maxsize=1 << 16)
def is_readable(token: str) -> bool:
    """Whether the English model may flag a token: it has a Latin letter, or is a number."""
    return bool(_LATIN.search(token) or (not _LETTER.search(token) and any(map(str.isdigit, token))))


def _refuse(text: str) -> None:
    if letter := _LETTER.search(text):
        script = unicodedata.name(unicodedata.normalize("NFKC", letter[0])[0], "another").split()[0]
        language = "Japanese" if _KANA.search(text) else _LANGUAGES.get(script, f"{script.title()} script")
        raise ValueError(f"The text {text.strip()[:20]!r} is in {language}. {_TASKS}.")


@cache
def _converter(direction: str) -> Any:
    from opencc import OpenCC

    return OpenCC(direction)


@lru_cache(maxsize=1 << 15)
def _simplified_character(character: str) -> str:
    return _converter("t2s").convert(character)[:1] if "\u3400" <= character <= "\u9fff" else character


def simplified(text: str) -> str:
    """A text in simplified script, character for character."""
    return "".join(map(_simplified_character, text))


def in_script_of(text: str, phrase: str) -> str:
    """A phrase given in simplified script, in the script that `text` uses."""
    changed = sum(map(str.__ne__, text, simplified(text)))
    return _converter("s2t").convert(phrase) if changed > len(text) // 20 else phrase
