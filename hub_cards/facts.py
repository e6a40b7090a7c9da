"""What a training run records about its result, with nothing in it that belongs to one machine or person."""

import json
import os
import re
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from .folders import read_json

FORMAT_VERSION = 1
_ROOT = r"(?:~\w*|\.\.?|[A-Za-z]:|\\)?[/\\]"
_PATH = re.compile(rf"""(["']){_ROOT}[^\n]*?\1|(?<![^\s=(\[,`]){_ROOT}[^\s,)\]`]+""")
# A word or quotation with a slash in it. Only the disk can tell a relative path from a Hub id.
_MAYBE_PATH = re.compile(r"""(?<![^\s=])(?:(["'])[^"'\n/\\]+[/\\][^"'\n]*\1|[^\s="'/\\]+[/\\]\S*)""")
_PRIVATE_SETTING = re.compile(r"(^|_)(key|token|secret|password|url|push_to_hub)$", re.IGNORECASE)
_PRIVATE_TEXT = {
    r"\s*--push-to-hub[= ]\S+": "",
    r"(--[\w-]*(?:key|token|secret|password|url)[= ]|\b[A-Z_]+(?:KEY|TOKEN|SECRET|PASSWORD|URL)=)\S+": r"\1...",
    r"\b(?:sk-[\w-]{8,}|hf_[A-Za-z0-9]{20,})": "...",
    r"(?<=://)[^\s/]+@": "",
}


def shareable(value: Any) -> Any:
    """`value` as plain JSON, with paths cut down to their last part, and without keys or servers' addresses."""
    if isinstance(value, dict):
        return {str(key): shareable(item) for key, item in value.items() if not _PRIVATE_SETTING.search(str(key))}
    if isinstance(value, list | tuple):
        return [shareable(item) for item in value]
    if hasattr(value, "tolist"):  # from NumPy or torch
        return value.tolist()
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    if isinstance(value, PurePath) or (re.match(_ROOT, text) and " -" not in text):
        return _last_part(text)
    for pattern, replacement in _PRIVATE_TEXT.items():
        text = re.sub(pattern, replacement, text)
    return _MAYBE_PATH.sub(_shortened_if_here, _PATH.sub(_shortened, text))


def _shortened(path: re.Match[str]) -> str:
    quote = path[1] or ""
    return quote + _last_part(path[0].strip("\"'")) + quote


def _shortened_if_here(path: re.Match[str]) -> str:
    folder = os.path.dirname(path[0].strip("\"'"))  # noqa: PTH120  (pathlib raises on a name that is too long)
    return _shortened(path) if os.path.isdir(folder) else path[0]  # noqa: PTH112


def _last_part(path: str) -> str:
    return "~" if Path(path) == Path.home() else PureWindowsPath(path).name  # which splits at both kinds of slash


def write_facts(folder: Path, kind: str, facts: dict[str, Any]) -> None:
    """Store a model's facts. An index keeps its own in `index.json`."""
    write_json(folder / "facts.json", {"format_version": FORMAT_VERSION, "kind": kind, "facts": shareable(facts)})


def read_facts(folder: Path) -> dict[str, Any]:
    """The facts of a saved model, adapter or index; empty if it has none."""
    for file in (folder / "facts.json", folder / "index.json"):
        if file.is_file():
            return read_json(file, FORMAT_VERSION).get("facts", {})
    return {}


def write_json(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
