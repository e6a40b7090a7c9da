"""Tables of documents, one a row, and tables of facts about files."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from statistics import median

from ..study.annotated import Document
from .cells import as_text
from .headers import Row, find_column, plain
from .tables import read_rows, read_table

_SAMPLE = 200
_FILE_COLUMNS = ("file", "filename", "file name")
_PHRASE = re.compile(r"[^\W\d]\s+[^\W\d]|[\u4e00-\u9fff]{4}")
# Unlike a name, a date or a category: three words that end in a small one, five of any kind, or a sentence's end.
_PROSE = re.compile(
    r"(?:[^\W\d]\W*\s\S*){2}\b[a-z]|(?:[^\W\d]{2}\W*\s+){4}[^\W\d]|\s[^\W\d]{3,}[.!?]\W*$"
    r"|[\u4e00-\u9fff]{8}|[\u4e00-\u9fff][。！？，]"
)


def read_records(
    path: Path, name: str, column: str | None, encoding: str | None, legacy: str, say: Callable[[str], None]
) -> Iterator[Document | ValueError]:
    """A document for each row, named `name#1` and so on, or the reason why the row is not one."""
    rows = read_rows(path, [column or "text"], encoding, legacy, say)
    head = list(islice(rows, _SAMPLE))
    if not (sample := [row for row in head if isinstance(row, dict)]):
        raise ValueError(str(head[0]) if head else "The table has no rows of data.")
    column = _text_column(sample, column)
    for number, row in enumerate(chain(head, rows), 1):
        if isinstance(row, ValueError):
            yield ValueError(f"{name}#{number}: {row}")
        elif (key := column if column in row else find_column(row, column)) is None:
            yield ValueError(f"{name}#{number}: The row has no {column!r}.")
        elif isinstance(text := row.pop(key), dict | list):
            yield ValueError(f"{name}#{number}: {column!r} holds a {type(text).__name__}, not text.")
        else:
            yield Document(f"{name}#{number}", as_text(text), row)


def _text_column(rows: list[Row], wanted: str | None) -> str:
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if wanted:
        if (found := find_column(names, wanted)) is None:
            raise ValueError(f"There is no column {wanted!r}, only {_listed(names)}.")
        return found
    cells = {
        name: [cell[:300] for row in rows if isinstance(cell := row.get(name), str) and cell.strip()] for name in names
    }
    lettered = [name for name in names if any(re.search(r"[^\W\d_]", cell) for cell in cells[name])]
    prose = [name for name in lettered if _mostly_prose(cells[name])]
    phrases = [name for name in lettered if len(names) == 1 or any(_PHRASE.search(cell) for cell in cells[name])]
    # Posts may be too short to look like prose, while their authors' profiles do.
    candidates = [name for name in names if name in prose or plain(name) == "text"] or phrases
    if len(candidates) == 1 and plain(only := candidates[0]) != "text":  # a few notes may be the only prose
        candidates += [name for name in phrases if len(cells[name]) >= 2 * len(cells[only])]
    if len(candidates) != 1:
        raise ValueError(f"Name the column that holds the text with --column: {_listed(candidates or names)}.")
    if _is_data(column := candidates[0], names, cells[column]):
        raise ValueError(f"The first row, {column!r:.60}, looks like text. Add a header, or use --column.")
    return column


def _is_data(name: str, header: list[str], cells: list[str]) -> bool:
    """Whether a column's name is really its first text. A survey's question is a name."""
    ending = name.rstrip("\"'”’」)")[-1:]
    like_cells = ending not in "?？:：" and bool(cells) and len(name) >= 0.6 * median(map(len, cells))
    return bool(_PROSE.search(name)) and (ending in ".!。！" or like_cells or any(map(str.isdigit, header)))


def _mostly_prose(cells: list[str]) -> bool:
    return 3 * sum(_PROSE.search(cell) is not None for cell in cells) >= len(cells)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in names)


def read_metadata(path: Path, files: Sequence[str], legacy: str, encoding: str | None) -> dict[str, Row]:
    """Each file's row in a table, one of whose columns names files: by path or name, with or without extension."""
    rows = list(read_table(path, _FILE_COLUMNS, encoding, legacy))
    aliases = {file: _aliases(file) for file in files}
    known = set(chain.from_iterable(aliases.values()))
    names = dict.fromkeys(chain.from_iterable(rows))
    keys = {name: [_key(as_text(row.get(name))) for row in rows] for name in names}
    if not (naming := {name: column for name, column in keys.items() if not known.isdisjoint(column)}):
        raise ValueError(f"{path}: No column holds the names of the input files, such as {files[0]!r}.")
    column = naming[find_column(naming, *_FILE_COLUMNS) or _file_column(path, naming, aliases)]
    by_key: dict[str, Row] = {}
    for key, row in zip(column, rows, strict=True):
        if key in known and by_key.setdefault(key, row) != row:
            raise ValueError(f"{path}: Two different rows describe {key!r}. Keep one.")
    return {file: found[0] for file in files if (found := [by_key[key] for key in aliases[file] if key in by_key])}


def _file_column(path: Path, keys: dict[str, list[str]], aliases: dict[str, list[str]]) -> str:
    """The column that names the most files. With 1.txt and 2.txt, any column of small numbers seems to name them."""
    files = {alias: file for file, own in aliases.items() for alias in own}
    named = {name: [files.get(key) for key in column] for name, column in keys.items()}
    counts = {name: len(set(column) - {None}) for name, column in named.items()}
    most = max(counts.values())
    best = [name for name, count in counts.items() if count == most]
    if any(named[name] != named[best[0]] for name in best):
        raise ValueError(f"{path}: Any of {_listed(best)} could name the files. Call the right column `file`.")
    return best[0]


def _key(name: str) -> str:
    return plain(name).replace("\\", "/").removeprefix("./")


def _aliases(file: str) -> list[str]:
    """What a table may call a file, the most exact first."""
    parts = PurePosixPath(_key(file)).parts
    tails = [PurePosixPath(*parts[start:]) for start in range(len(parts))]
    return [str(alias) for tail in tails for alias in (tail, tail.with_suffix(""))]
