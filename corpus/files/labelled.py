"""A user's labelled English, for training, indexing and evaluation."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..english import UNKNOWN, LabelledSentence, from_prefixed, labelled
from .cells import as_text
from .conll import is_conll, read_conll
from .disk import ENGLISH
from .headers import find_column, plain
from .tables import read_table

_LABELS = {
    **dict.fromkeys(["1", "1.0", "m", "metaphor", "b-metaphor", "i-metaphor", "b-met", "i-met", "true", "yes"], 1),
    **dict.fromkeys(["0", "0.0", "o", "l", "literal", "false", "no"], 0),
    **dict.fromkeys(["", "_", "?", str(UNKNOWN)], UNKNOWN),
}
_PREFIX = re.compile(r"(?<![A-Z_])M_")  # not as in @PM_Modi
_TEXT = ("sentence", "sentence_txt", "sentence txt", "text")
_TARGET = ("w_index", "w index", "v_index", "v index", "verb_idx", "target_position")


def read_labelled(path: str | Path, encoding: str | None = None) -> list[LabelledSentence]:
    """The sentences of a CoNLL file, one of MelBERT's tables, a table marked with `M_`, or a review sheet."""
    path = Path(path)
    if not (conll := is_conll(path)):
        rows = list(read_table(path, ("verdict", *_TEXT), encoding))
        if rows and find_column(rows[0], "verdict"):
            from ..study.review import labelled_from_sheet

            return labelled_from_sheet(path, encoding)
    try:
        sentences = list(_from_conll(path, encoding)) if conll else _from_table(rows)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if all(label == UNKNOWN for sentence in sentences for label in sentence["labels"]):
        raise ValueError(f"{path}: No word has a label.")
    return sentences


def _label(value: str, place: str) -> int:
    if (label := _LABELS.get(value, _LABELS.get(plain(value)))) is None:
        raise ValueError(f"{place} has the label {value!r}. Use 1 or B-METAPHOR, 0 or O, or leave it blank.")
    return label


def _from_conll(path: Path, encoding: str | None) -> Iterator[LabelledSentence]:
    for tokens in read_conll(path, encoding, ENGLISH):
        labels = [_label(token.label, f"Line {token.line}") for token in tokens]
        yield labelled([token.word for token in tokens], labels, [token.pos for token in tokens])


def _from_table(rows: list[dict]) -> list[LabelledSentence]:
    if not rows:
        return []
    names = list(dict.fromkeys(name for row in rows for name in row))
    text, label, target, pos, source = (
        find_column(names, *wanted) for wanted in (_TEXT, ["label"], _TARGET, ["pos"], ["txt_id", "index"])
    )
    cells = [[as_text(row.get(name)).strip() for name in (text, label, target, pos, source)] for row in rows]
    if text and target and label:
        return _word_a_row(cells)
    if any(_PREFIX.search(sentence) for sentence, *_ in cells):
        return [from_prefixed(sentence, source) for sentence, *_, source in cells if sentence]
    if text and label:
        return list(_sentence_a_row(cells))
    raise ValueError(
        "Expected a column `sentence`, with `M_` before each metaphor or with a column `label`. "
        f"The columns are {', '.join(map(repr, names))}."
    )


def _word_a_row(rows: list[list[str]]) -> list[LabelledSentence]:
    """Rows that share a sentence and an id become one sentence. A word labelled again starts a copy of it."""
    sentences: list[LabelledSentence] = []
    latest: dict[tuple[str, str], LabelledSentence] = {}
    for number, (text, label, target, pos, source) in enumerate(rows, 1):
        if not text:
            raise ValueError(f"Row {number} has no sentence.")
        words, place = text.split(), target.removesuffix(".0")
        if not place.isdecimal() or (index := int(place)) >= len(words):
            raise ValueError(f"Row {number} points at word {target!r}, but its words are 0 to {len(words) - 1}.")
        sentence = latest.get((source, text))
        if sentence is None or sentence["labels"][index] != UNKNOWN:
            sentence = latest[source, text] = labelled(words, [UNKNOWN] * len(words), doc=_document(source))
            sentences.append(sentence)
        sentence["labels"][index], sentence["pos"][index] = _label(label, f"Row {number}"), pos
    return sentences


def _sentence_a_row(rows: list[list[str]]) -> Iterator[LabelledSentence]:
    for number, (text, label, _, pos, source) in enumerate(rows, 1):
        words, tags = text.split(), pos.split()
        labels = [_label(value, f"Row {number}") for value in label.split()] or [UNKNOWN] * len(words)
        if len(labels) != len(words):
            raise ValueError(
                f"Row {number} has {len(words)} words and {len(labels)} labels. "
                "Give a label for each word, or the labelled word's place in a column `w_index`."
            )
        if words:
            yield labelled(words, labels, tags if len(tags) == len(words) else None, _document(source))


def _document(source: str) -> str:
    """MelBERT's ids are a text's name and a sentence's number, or just a row's number."""
    return "" if source.isdigit() else source.partition(" ")[0]
