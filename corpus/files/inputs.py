"""What a user asks to have annotated: finding the files, and reading them all before any model is loaded."""

import hashlib
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from ..study.annotated import SUFFIX, Document, store_of
from . import conll
from .cells import FORMATS, kind_of
from .disk import ENGLISH, mended, open_text
from .headers import has_any, plain
from .prose import read_prose, read_text

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".docx", *FORMATS, *conll.SUFFIXES)
STANDARD_INPUT = Path("-")
Say = Callable[[str], None]


@dataclass(frozen=True)
class Reading:
    """How files become documents."""

    column: str | None = None
    encoding: str | None = None
    legacy: str = ENGLISH
    metadata: Path | None = None


def find_files(paths: Sequence[Path], metadata: Path | None, say: Say) -> dict[str, Path]:
    """The files to read, in order, by name: within its folder or, if two would share that, as the user gave it."""
    found: dict[str, tuple[str, Path]] = {}
    for path in paths:
        if path.is_dir():
            files = [file for file in _walk(path) if not (metadata and _same(file, metadata)) and not _is_ours(file)]
            if others := [file for file in files if file.suffix.lower() not in SUFFIXES]:
                say(f"Passing over {len(others):,} file(s) of other kinds in {path}, such as {others[0].name}.")
            named = [(file.relative_to(path).as_posix(), file) for file in files if file.suffix.lower() in SUFFIXES]
        elif path != STANDARD_INPUT and not path.exists():
            raise ValueError(f"There is no file or folder {str(path)!r:.200}. To annotate a sentence, use --text.")
        else:
            named = [("stdin" if path == STANDARD_INPUT else path.name, path)]
        for name, file in named:
            found.setdefault(os.path.realpath(file), (name, file))
    if not found:
        raise ValueError(f"There is no file to read in {paths[0]}. Their names must end in {', '.join(SUFFIXES)}.")
    uses = Counter(name for name, _ in found.values())
    return {mended(name if uses[name] == 1 else file.as_posix()): file for name, file in found.values()}


def _walk(folder: Path) -> Iterator[Path]:
    """A folder's files, less hidden ones, Office's lock files, and what earlier runs wrote."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.suffix == SUFFIX or store_of(path).is_dir():
            continue
        if not path.is_dir():
            yield path
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link back up would never end
            yield from _walk(path)


def _is_ours(path: Path) -> bool:
    """Whether a file is a review sheet or a table of densities."""
    if path.suffix.lower() not in FORMATS:
        return False
    from .tables import first_row

    row = first_row(path)
    return bool(re.match(r"tk\d+-", str(row.get("id")))) or row.keys() >= {"per_100", "low", "high"}


def _same(a: Path, b: Path) -> bool:
    return a.exists() and b.exists() and a.samefile(b)


def check_not_input(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(_same(output, path) for path in inputs):
        raise ValueError(f"{output} is one of the inputs. Choose another name for the output.")


def read_documents(files: dict[str, Path], reading: Reading, say: Say) -> Iterator[Document | ValueError]:
    """Every document in order or, for one that cannot be read, an error that starts with its name."""
    facts = {}
    if reading.metadata:
        from .records import read_metadata

        rows = read_metadata(reading.metadata, [p.as_posix() for p in files.values()], reading.legacy, reading.encoding)
        facts = {name: rows[path.as_posix()] for name, path in files.items() if path.as_posix() in rows}
        if missing := [name for name in files if name not in facts]:
            say(f"{reading.metadata} has no row for {len(missing):,} file(s): {', '.join(missing[:10])}.")
    for name, path in files.items():
        count = 0
        try:
            for document in _read_file(path, name, reading, say):
                if name in facts and isinstance(document, Document):
                    own = document.columns
                    own |= {f"metadata_{key}" if key in own else key: value for key, value in facts[name].items()}
                count += 1
                yield document
        except (ValueError, OSError) as error:
            yield ValueError(f"{name}, after row {count:,}: {error}" if count else f"{name}: {error}")


def _read_file(path: Path, name: str, reading: Reading, say: Say) -> Iterator[Document | ValueError]:
    encoding, legacy = reading.encoding, reading.legacy
    if path == STANDARD_INPUT:
        yield Document(name, read_text(sys.stdin.buffer, encoding, legacy))
    elif conll.is_conll(path):
        for number, tokens in enumerate(conll.read_conll(path, encoding, legacy), 1):
            words = [token.word for token in tokens]
            *starts, _ = accumulate((len(word) + 1 for word in words), initial=0)
            ends = [start + len(word) for start, word in zip(starts, words, strict=True)]
            yield Document(f"{name}#{number}", " ".join(words), starts=starts, ends=ends, tokenised=True)
    elif path.suffix.lower() in FORMATS or _is_tabbed_table(path, reading):
        from .records import read_records

        yield from read_records(path, name, reading.column, encoding, legacy, say)
    elif path.suffix.lower() in ("", *SUFFIXES):
        yield read_prose(path, name, encoding, legacy)
    else:
        raise ValueError(f"Cannot read {path.suffix} files. Save it as one of {', '.join(SUFFIXES)}.")


def _is_tabbed_table(path: Path, reading: Reading) -> bool:
    """Whether a .txt file is Excel's tab-separated export: its first line names the text's column among others."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with path.open("rb") as start:
        if b"\t" not in start.readline(2000):
            return False
    with open_text(path, reading.encoding, reading.legacy) as file:
        names = file.readline(2000).strip().split("\t")
    return len(names) > 1 and has_any(names, [reading.column or "text"])


class Inputs:
    """All of a run's documents, read once into a temporary file, with what must be known before the first is annotated.

    So mistakes show at once, the progress bar has a total, and a file that changes during the run does no harm.
    """

    def __init__(self, spool: IO[bytes]) -> None:
        self.count = self.characters = 0
        self.columns: dict[str, str] = {}
        self.failures: list[str] = []
        self.digest = hashlib.sha256()
        self._spool = spool
        self._spellings: dict[str, str] = {}

    def read(
        self, documents: Iterable[Document | ValueError], ignore: Sequence[re.Pattern], check: Callable[[str], None]
    ) -> None:
        """Take in documents, and note a failure for each that is bad. `check` raises for a text that will not do."""
        for document in documents:
            if failure := str(document) if isinstance(document, ValueError) else self._add(document, ignore, check):
                self.failures.append(failure)

    def _add(self, document: Document, ignore: Sequence[re.Pattern], check: Callable[[str], None]) -> str | None:
        for pattern in ignore:
            document.ignored += [list(match.span()) for match in pattern.finditer(document.text) if match[0]]
        try:
            check(document.masked)
        except ValueError as error:
            return f"{document.name}: {error}"
        document.columns = self._respelled(document.columns)
        line = json.dumps({name: value for name, value in vars(document).items() if value or name == "text"}).encode()
        self._spool.write(line + b"\n")
        self.digest.update(line)
        self.count += 1
        self.characters += len(document.text)
        for name, value in document.columns.items():
            self.columns[name] = kind_of(value, self.columns.get(name, ""))
        return None

    def _respelled(self, row: dict[str, Any]) -> dict[str, Any]:
        """`Party` in one table and `party` in the next are one column, unless a table has both."""
        if row.keys() <= self.columns.keys():
            return row
        same = {self._spellings.setdefault(plain(name), name): value for name, value in row.items()}
        return same if len(same) == len(row) else row

    def __iter__(self) -> Iterator[Document]:
        self._spool.seek(0)
        return (Document(**json.loads(line.decode())) for line in self._spool)
