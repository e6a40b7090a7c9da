"""Files that hold one document: plain text, Markdown and Word."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError, iterparse

from ..study.annotated import Document
from ..words import MAX_CHARACTERS
from .disk import check_archive, decode

MAX_BYTES = 4 * MAX_CHARACTERS
_TOO_LONG = f"The document is over the limit of {MAX_CHARACTERS:,} characters. Split it."
_NOT_PROSE = re.compile(
    r"""
      \A---\ *\n[\w-]+:.*?\n---\ *$                     # front matter
    | ^\ *(`{3,}(?=[^`\n]*$)|~{3,}).*?(?:^\ *\1|\Z)     # a block of code
    | ``?`?[^`\n]{1,500}`+                              # code within a line
    | (?<=\])\((?:[^()\n]|\([^()\n]*\)){0,2000}\)       # where a link leads
    | (?<=\])\[[^][\n]{0,100}\]                         # or its label
    | \[\^[^][\s]{1,100}\]:?                            # a footnote's mark
    | ^\ {0,3}\[[^][\n]{1,100}\]:\ *(?=[^\s./\#]*[./\#]\S)\S+(?:\ +"[^"\n]*")?\ *$   # where a label leads
    | <!--.*?(?:-->|\Z) | </?[A-Za-z][^<>\n]{0,500}> | &\#?\w{2,8};     # HTML
    | ^\ *(?:\#{1,6}|>|[*+-](?:\ \[[ xX]\])?|\d{1,3}[.)])(?=\ )         # headings, quotations and lists
    | \*+ | \b_+ | (?<!_)_+\b                           # emphasis
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_WORD_MARKS = {"p": "\n\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
_WORD_UNSEEN = ("Fallback", "moveFrom", "del", "pPr", "rt")  # second copies, deletions, tab stops and ruby


def read_prose(path: Path, name: str, encoding: str | None, legacy: str) -> Document:
    """A file as a document. Markdown's code, links and marks are ignored, and stay in the text."""
    if path.suffix.lower() == ".docx":
        return Document(name, _read_word(path))
    with path.open("rb") as file:
        document = Document(name, read_text(file, encoding, legacy))
    if path.suffix.lower() in (".md", ".markdown"):
        document.ignored = [list(match.span()) for match in _NOT_PROSE.finditer(document.text)]
    return document


def read_text(file: IO[bytes], encoding: str | None, legacy: str) -> str:
    """A whole stream, with each line end as one character whichever system saved it."""
    if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise ValueError(_TOO_LONG)
    return decode(data, encoding, legacy).replace("\r\n", "\n").replace("\r", "\n")


def _read_word(path: Path) -> str:
    """The body and its tables, with tracked changes accepted and a blank line between paragraphs."""
    check_archive(path)
    pieces, length = [], 0
    try:
        with zipfile.ZipFile(path) as archive:
            body = next(name for name in archive.namelist() if re.fullmatch(r"word/document\d*\.xml", name))
            for piece in _word_pieces(archive.open(body)):
                pieces.append(piece)
                if (length := length + len(piece)) > MAX_CHARACTERS:
                    raise ValueError(_TOO_LONG)
    except (StopIteration, ParseError, zipfile.BadZipFile, zlib.error):
        raise ValueError("This is not a Word document, or it is damaged.") from None
    return "".join(pieces).rstrip("\n")


def _word_pieces(xml: IO[bytes]) -> Iterator[str]:
    hidden = 0
    for event, element in iterparse(xml, ("start", "end")):
        tag = element.tag.rpartition("}")[2]
        if tag in _WORD_UNSEEN:
            hidden += 1 if event == "start" else -1
        elif event == "start":
            if tag == "txbxContent" and not hidden:  # a text box stands inside another paragraph
                yield "\n\n"
        else:
            if not hidden and (piece := element.text if tag == "t" else _WORD_MARKS.get(tag)):
                yield piece
            element.clear()
