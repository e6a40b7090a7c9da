"""CoNLL: a token a line with its label last, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..study.annotated import Document
from ..words import split_sentences
from .disk import drafting, open_text

SUFFIXES = (".conll", ".conllu")
_TAGGED = re.compile(rb"\S+(?:[ \t]+\S+){0,3}[ \t]+(?:O|[BI]-(?i:met)\w*)\s*")
_COMMENT = re.compile(r"# ?[\w.-]+ ?[=:]|# newdoc|# newpar|# \S+ \S+ \S|-DOCSTART-")


class Token(NamedTuple):
    """`label` and `pos` are empty where the file has none."""

    word: str
    label: str
    pos: str
    line: int


def is_conll(path: Path) -> bool:
    """Whether a file is named as CoNLL, or is a .tsv or .txt that starts with tagged tokens, as published ones do."""
    if path.suffix.lower() not in (".tsv", ".txt") or not path.is_file():
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        start = file.read(2000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    lines = [line for line in start.splitlines()[:-1] if line.strip() and not line.startswith(b"#")]
    untagged = [line for line in lines if not _TAGGED.fullmatch(line)]
    return len(untagged) < len(lines) - 1 and all(len(line.split()) == 1 for line in untagged)


def read_conll(path: Path, encoding: str | None, legacy: str) -> Iterator[list[Token]]:
    """The sentences of a file. Tokens may be numbered, and ten columns of those are read as CoNLL-U."""
    sentence: list[Token] = []
    with open_text(path, encoding, legacy) as file:
        numbered = _is_numbered(file)
        file.seek(0)
        for number, line in enumerate(chain(file, [""]), 1):
            if not line.strip():
                if sentence:
                    yield sentence
                sentence = []
            elif not _COMMENT.match(line):
                cells = _cells(line)
                if len(cells) == 10 and cells[0][0].isdigit():
                    if cells[0].isdigit():  # not a range such as 1-2, whose parts follow
                        sentence.append(Token(cells[1], cells[9], cells[3], number))
                else:
                    word, *rest = cells[1:] if numbered and len(cells) > 1 else cells
                    sentence.append(Token(word, rest[-1] if rest else "", rest[0] if rest[1:] else "", number))


def _cells(line: str) -> list[str]:
    line = line.strip()
    return [cell.strip() for cell in line.split("\t" if "\t" in line else None)]


def _is_numbered(lines: Iterable[str]) -> bool:
    """Whether the first column counts the tokens, to judge by the first of them."""
    head = [_cells(line) for line in islice(lines, 100) if line.strip() and not _COMMENT.match(line)]
    return len(head) > 1 and all(len(cells) > 1 and cells[0].isdigit() for cells in head)


def write_conll(path: Path, documents: Iterable[Document], pos: list[str], named: bool) -> None:
    """Write every token, punctuation too. Only metaphors of the parts of speech in `pos`, if any, are tagged."""
    with drafting(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        for document in documents:
            words = zip(document.starts, document.pos, document.verdicts, strict=True)
            metaphors = {start for start, tag, verdict in words if verdict and (not pos or tag in pos)}
            if named and not document.tokenised:
                file.write(f"# newdoc id = {' '.join(document.name.split())}\n")
            own = [(document.words, document.starts)] if document.tokenised else None
            for tokens, starts in own or split_sentences(document.masked):
                tags = ["B-METAPHOR" if start in metaphors else "O" for start in starts]
                file.write("".join(map("{}\t{}\n".format, tokens, tags)) + "\n")
