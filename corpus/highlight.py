"""A document's rows, which a notebook shows as highlighted text."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

# Red, green and blue of Okabe and Ito's palette, whose colours stay distinct to colour-blind readers.
COLOURS = {"metaphor": "230 159 0", "tenor": "86 180 233", "vehicle": "230 159 0", "ground": "0 158 115"}
SHOWN_CHARACTERS = 20_000
SHOWN_ROWS = 200


class Highlighted(list[dict[str, Any]]):
    """The rows of either task: a list in every way, which also remembers the text that its offsets refer to."""

    __slots__ = ("text",)

    def __init__(self, rows: Iterable[dict[str, Any]] = (), text: str = "") -> None:
        super().__init__(rows)
        self.text = text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self), self.text)

    def _repr_html_(self) -> str:
        text = self.text[:SHOWN_CHARACTERS]
        rest = f" <em>… and {len(self.text) - len(text):,} more characters</em>" if text != self.text else ""
        # The two classes stop a notebook from typesetting "$5 or $6" as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><div style="white-space:pre-wrap;line-height:1.8">'
            f"{''.join(_marked(text, _marks(self)))}{rest}</div>{_table(self)}</div>"
        )


class _Mark(NamedTuple):
    start: int
    end: int
    role: str
    score: float


def _marks(rows: Iterable[dict[str, Any]]) -> Iterator[_Mark]:
    for row in rows:
        if row.get("label") == "metaphor":
            yield _Mark(row["start"], row["end"], "metaphor", row["score"])
        for role, span in row.get("spans", {}).items():
            if span:
                yield _Mark(span[0], span[1], role, row["score"])


def _marked(text: str, marks: Iterable[_Mark]) -> Iterator[str]:
    """The text in pieces of HTML. Where marks overlap, the shortest shows."""
    owners: dict[int, _Mark] = {}
    for mark in sorted(marks, key=lambda mark: mark.start - mark.end):
        owners.update(dict.fromkeys(range(mark.start, min(mark.end, len(text))), mark))
    edges = {edge for mark in owners.values() for edge in (mark.start, min(mark.end, len(text)))}
    for start, end in pairwise(sorted({0, len(text), *edges})):
        piece = escape(text[start:end])
        if owner := owners.get(start):
            shade = f"rgb({COLOURS[owner.role]} / {0.1 + 0.55 * owner.score**2:.2f})"
            style = f"background:{shade};color:inherit;border-radius:3px"
            piece = f'<mark title="{owner.role} {owner.score:.2f}" style="{style}">{piece}</mark>'
        yield piece


def _table(rows: list[dict[str, Any]]) -> str:
    """The rows themselves, folded away unless they are options, which have no place in the text."""
    if not rows:
        return ""
    keys = [key for key in rows[0] if key not in ("explanation", "spans")]
    head = "".join(f"<th>{escape(key)}</th>" for key in keys)
    body = "".join(f"<tr>{''.join(_cell(row.get(key)) for key in keys)}</tr>" for row in rows[:SHOWN_ROWS])
    count = "1 row" if len(rows) == 1 else f"{len(rows):,} rows"
    if len(rows) > SHOWN_ROWS:
        count += f", the first {SHOWN_ROWS}"
    opened = " open" if "option" in keys else ""
    return f"<details{opened}><summary>{count}</summary><table><tr>{head}</tr>{body}</table></details>"


def _cell(value: Any) -> str:
    shown = f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)
    return f"<td>{escape(shown)}</td>"
