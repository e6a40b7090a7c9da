"""The components pipeline against a plain fp32 loop over the same model, one item at a time."""

from typing import Any

from common import seconds, show

from tropekit import pipeline
from tropekit.corpus.chinese import read_corpus


def components(words: int) -> None:
    """Choosing among options, and extracting, on NLPCC's validation items."""
    rows = read_corpus("nlpcc2024", "dev")[: max(10, words // 40)]
    tuned, plain = pipeline("metaphor-components"), pipeline("metaphor-components", dtype="float32")
    _compare("choosing", [{"text": row["text"], "options": row["options"]} for row in rows], tuned, plain)
    _compare("extracting", [row["text"] for row in rows], tuned, plain)


def _compare(what: str, items: list[Any], tuned: Any, plain: Any) -> None:
    tuned(items[0]), plain(items[0])
    ours: list[Any] = []
    exact: list[Any] = []
    fast, slow = seconds(lambda: ours.extend(tuned(items))), seconds(lambda: exact.extend(map(plain, items)))
    same = sum(_top(a) == _top(b) for a, b in zip(ours, exact, strict=True))
    figure = f"{len(items) / fast:.1f} items/s against {len(items) / slow:.1f}; the same on {same} of {len(items)}"
    show(f"components, {what}", figure, slow / fast)


def _top(rows: list[dict[str, Any]]) -> list[tuple[str, str]]:
    return [(row.get("option", row["tenor"]), row["vehicle"]) for row in rows[:1]]
