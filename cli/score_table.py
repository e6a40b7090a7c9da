"""One English set's results as text, in percent."""

from collections.abc import Iterator, Sequence
from typing import Any

from .printing import aligned

Result = dict[str, Any]
_COLUMNS = {
    "f1": "F1",
    "f1_low": "95% interval",
    "precision": "precision",
    "recall": "recall",
    "macro_f1": "macro-F1",
    "accuracy": "accuracy",
    "accuracy_low": "95% interval",
    "unreadable": "unreadable",
}


def report(results: Sequence[Result]) -> str:
    """A row for each method, the papers' rows under them, and what is needed to read the figures."""
    first = results[0]
    columns = [name for name in _COLUMNS if any(name in result["metrics"] for result in results)]
    rows = [["", *(_COLUMNS[name] for name in columns)]]
    rows += [[r["method"], *(_cell(name, r["metrics"], r["deviation"]) for name in columns)] for r in results]
    quoted = {row["name"]: row for result in results for row in result["published"]}
    rows += [[f"published: {title}", *(_cell(name, row, {}) for name in columns)] for title, row in quoted.items()]
    title = " ".join(filter(None, [first["dataset"], first["split"], "as typed" if first["typed"] else ""]))
    sampled = " (a sample)" if first["sampled"] else ""
    data = ", ".join(first["trained_on"]) or "unknown data"
    lines = [
        f"{title}: n = {first['n']:,}{sampled}, {first['metaphors']:,} metaphorical",
        f"model: {first['model']} ({first['precision']}), trained on {data}",
        "",
        aligned(rows),
        "",
        *{f"Published rows are not measured here. They are from {row['source']}." for row in quoted.values()},
    ]
    if first["seen"]:
        lines.append("The model was trained or tuned on this data, so these scores overstate it.")
    return "\n".join([*lines, *(note for result in results for note in _notes(result))]).rstrip()


def _cell(name: str, metrics: Result, deviation: Result) -> str:
    if name not in metrics:
        return ""
    if name.endswith("_low"):
        return f"{metrics[name]:.1f}–{metrics[name.replace('_low', '_high')]:.1f}"
    return f"{metrics[name]:.1f}" + (f" ± {deviation[name]:.1f}" if name in deviation else "")


def _notes(result: Result) -> Iterator[str]:
    method, metrics = result["method"], result["metrics"]
    if "calibration_error" in metrics:
        yield f"{method}: expected calibration error {metrics['calibration_error']:.1f}%"
    if usage := result.get("usage"):
        unreadable = "counted wrong" if result["unreadable_as"] == "wrong" else "left to the model"
        yield (
            f"{method}: {result['llm']}, {result['runs']} run(s), unreadable verdicts {unreadable}; "
            f"{usage['calls']:,} calls and {usage['cached']:,} cached replies, "
            f"{usage['prompt_tokens']:,} tokens in and {usage['completion_tokens']:,} out"
        )
    if "unreadable_implicit" in metrics:
        views = (f"{view} {metrics[f'unreadable_{view}']:.1f}%" for view in ("implicit", "explicit"))
        yield f"{method}: unreadable views: {', '.join(views)}"
    if genres := result["genres"]:
        rows = [[name, f"{g['n']:,}", f"{g['gold']:.1f}%", f"{g['predicted']:.1f}%"] for name, g in genres.items()]
        yield from ["", aligned([[f"{method}: metaphor density", "words", "gold", "predicted"], *rows])]
