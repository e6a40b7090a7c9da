"""Bytes to text, files that are replaced whole or not at all, and where caches are kept."""

import codecs
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from uuid import uuid4

ENGLISH, CHINESE = "cp1252", "gb18030"  # each task's legacy encoding
MAX_UNPACKED = 1 << 30
_BLOCK = 1 << 20
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding."


def decode(data: bytes, encoding: str | None = None, legacy: str = ENGLISH) -> str:
    """The text of some bytes, less any byte order mark."""
    with _decoding():
        return data.decode(encoding or _encoding_of(data, legacy)).removeprefix("\ufeff")


def check_encoding(name: str | None) -> None:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise ValueError(f"There is no encoding named {name!r}. Try utf-8, utf-16-le, cp1252 or big5.") from None


def mended(text: str) -> str:
    """A text with U+FFFD for each half of an emoji that was cut in two, which no file can hold."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


@contextmanager
def open_text(path: Path, encoding: str | None = None, legacy: str = ENGLISH) -> Iterator[TextIO]:
    """A text file of any size as a stream, with its line ends as they are."""
    check_encoding(encoding)
    name = codecs.lookup(encoding or _encoding_of(_sample(path), legacy)).name
    with _decoding(), path.open(encoding="utf-8-sig" if name == "utf-8" else name, newline="") as file:
        yield file


def _encoding_of(data: bytes, legacy: str) -> str:
    from charset_normalizer import from_bytes

    # The default threshold of disorder, 0.2, refuses short texts for their curly quotes.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", legacy], threshold=0.5).best()
    if match is None or "\0" in str(match)[:8]:
        raise ValueError(f"This is not text in UTF-8, UTF-16 or {legacy}. {_ADVICE}")
    return match.encoding


def _sample(path: Path) -> bytes:
    """The first block of whole lines that says anything about the encoding, which ASCII does not."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline():
            if not block.isascii():
                return block + file.read(len(block) % 2) if block.startswith(codecs.BOM_UTF16_LE) else block
    return b""


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"This is not {error.encoding} text throughout. {_ADVICE}") from None


def check_archive(path: Path) -> None:
    """Refuse an xlsx or docx file that is not one, or that unpacks to too much."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise ValueError(f"This is not a {path.suffix} file, or it is damaged or has a password.") from None
    if size > MAX_UNPACKED:
        raise ValueError(f"This file unpacks to {size:,} bytes; the limit is 1 GB.")


@contextmanager
def drafting(path: Path, writer: str = "") -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` once it is safely on disk.

    Without a `writer` the draft's name is always the same, so a rerun clears what a killed run left.
    """
    draft = path.with_name(f".{path.name}{writer}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    """Write a file that other processes may be reading, or writing too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafting(path, f".{uuid4().hex}") as draft:
        draft.write_bytes(data)


def cache_folder(*parts: str) -> Path:
    """A folder under `TROPEKIT_CACHE` (default `~/.cache/tropekit`). It may not exist yet."""
    return Path(os.environ.get("TROPEKIT_CACHE") or Path.home() / ".cache" / "tropekit", *parts)
