"""Facts to a card: metadata for the Hub, and a page from one of the templates."""

import json
import math
import re
from pathlib import Path
from typing import Any

from .facts import read_facts, shareable, write_facts
from .folders import PARTS, kind_of
from .terms import MEANINGS, SOURCES, licence, source

TEMPLATES = Path(__file__).with_name("templates")
TASKS = {
    "melbert": "metaphor-detection",
    "components": "metaphor-components",
    "linguistic-encoder": "metaphor-components",
    "laida-adapter": "metaphor-components",
    "index": "metaphor-retrieval",
}
_REPO_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def write_card(folder: str | Path, kind: str, facts: dict[str, Any]) -> None:
    """Store the facts and write `README.md`. Call it last: the card also covers the folder's index and retriever."""
    if kind != "index":
        write_facts(Path(folder), kind, facts)
    Path(folder, "README.md").write_text(render_card(Path(folder), kind, facts), encoding="utf-8")


def render_card(folder: Path, kind: str, facts: dict[str, Any], repo: str | None = None, subfolder: str = "") -> str:
    """The card of what is saved in `folder`. Its example loads `repo` or, without one, the working directory."""
    from jinja2 import Environment, FileSystemLoader

    facts = shareable(facts)
    parts = [part for part in PARTS if kind_of(folder / part)]
    uses = _uses(kind, facts, {part: read_facts(folder / part) for part in parts})
    data = list(uses)
    terms = licence(data if facts.get("data") else [*data, "unrecorded"])
    base = base_model(folder)
    base = base if _REPO_ID.fullmatch(base or "") else None  # never a path
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["text"] = _as_text
    return templates.get_template(f"{kind}.md").render(
        metadata=_metadata(kind, repo or kind, base, facts.get("data", []), terms, facts.get("results", [])),
        facts=facts,
        repo=repo,
        location=repo or ".",
        subfolder=subfolder,
        base=base,
        parts=parts,
        is_delta=(folder / "delta.safetensors").exists(),
        sources={name: source(name) for name in data},
        uses=uses,
        licence=MEANINGS[terms],
    )


def _uses(kind: str, facts: dict[str, Any], parts: dict[str, dict[str, Any]]) -> dict[str, list[str]]:
    """What each dataset was used for, by the thing itself and by its index and retriever."""
    uses = {name: ["the examples" if kind == "index" else "training"] for name in facts.get("data", [])}
    for part, own in parts.items():
        for name in own.get("data", []):
            uses.setdefault(name, []).append("training the retriever" if part == "retriever" else "the index")
    return uses


def _metadata(kind: str, name: str, base: str | None, data: list[str], terms: str, results: list[dict]) -> str:
    from huggingface_hub import EvalResult, ModelCardData

    scores = [
        EvalResult(
            task_type=TASKS[kind],
            dataset_type=re.sub(r"[^\w.-]+", "-", result["dataset"], flags=re.ASCII).strip("-.") or "custom",
            dataset_name=result["dataset"],
            dataset_split=result.get("split"),
            metric_type=metric,
            metric_value=value,
        )
        for result in results
        for metric, value in result["metrics"].items()
        if isinstance(value, int | float) and math.isfinite(value)
    ]
    is_standard = terms in ("mit", "apache-2.0")
    return ModelCardData(
        base_model=base,
        language={"melbert": "en", "index": None}.get(kind, "zh"),
        license=terms if is_standard else "other",
        license_name=None if is_standard else terms,
        datasets=[dataset for dataset in data if dataset in SOURCES] or None,
        library_name={"laida-adapter": "peft", "index": "tropekit"}.get(kind, "transformers"),
        tags=["tropekit", "metaphor", TASKS[kind], kind],
        model_name=name.rpartition("/")[2],
        eval_results=scores or None,
        inference=False,
    ).to_yaml()


def base_model(folder: Path) -> str | None:
    """The model that the one in `folder` was trained from, if it names one."""
    for file, key in (("config.json", "base_model"), ("adapter_config.json", "base_model_name_or_path")):
        if (folder / file).exists():
            return json.loads((folder / file).read_bytes()).get(key)
    return None


def _as_text(value: Any) -> str:
    """A value as one line of Markdown in which nothing is markup."""
    text = f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
    return re.sub(r"([\\`*\[\]<>|])", r"\\\1", text)
