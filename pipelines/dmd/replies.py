"""Reading a reply by its structure. A "yes" that is merely somewhere in it decides nothing."""

import json
import re
from contextlib import suppress
from typing import Literal, TypedDict

Label = Literal["metaphor", "literal"]

_LABELS: dict[str, Label] = {
    **dict.fromkeys(["yes", "true", "metaphor", "metaphoric", "metaphorical", "metaphorically"], "metaphor"),
    **dict.fromkeys(["no", "false", "literal", "literally"], "literal"),
}
_ANY = "|".join(_LABELS)
# A verdict is a clause by itself, and is not followed by its opposite: not "No doubt", "No-one" or "Yes, and no".
_VERDICT = rf"""(?P<quoted>["'“])?(?P<verdict>{_ANY})(?(quoted)["'”])"""
_HEDGE = rf"(?![\s,.;–—-]*(?:and|or|but)(?: also)? (?:{_ANY})\s*(?:[.,;:!]|$))"
_CLAUSE_END = r"(?=[ \t]*(?:$|[.,;:!(–—]|-\s|because\b))"
_FIELD = r"(?P<final>final )?(?:answer|verdict|label)(?: is:?|[ \t]*:)\s*"
_FLAGS = re.IGNORECASE | re.MULTILINE
# Not a verdict but a heading or an adverb: "Metaphor: no", "Literally, it means ...".
_LEAD_IN = r"(?:metaphor|literal)\w*[ \t]*:\s*(?:no|not|none|false|to)\b|\w+ly,(?! because\b)"
_OPENING = re.compile(rf"\A(?!{_LEAD_IN}){_VERDICT}{_HEDGE}{_CLAUSE_END}", _FLAGS)
_ANSWER_LINE = re.compile(rf"^[ \t#-]*(?:\d+[.)] )?{_FIELD}{_VERDICT}{_HEDGE}{_CLAUSE_END}", _FLAGS)
_LAST_SENTENCE = re.compile(
    rf"(?:^|(?<=[.!?] ))(?:(?:so|therefore|thus),? )?(?:the |my )?{_FIELD}{_VERDICT}\.?\Z", _FLAGS
)
_STATEMENT = re.compile(
    r"""\A(?:the (?:marked |target )?(?:word|verb|noun) )?["'“][^\s"”]+["'”] is (?:being )?(?P<negated>not )?"""
    r"(?:being )?(?:used )?(?P<verdict>metaphorical|literal)(?:ly)?"
    rf"""(?: here| in th(?:is|e) (?:sentence|context))?(?:{_CLAUSE_END}|(?<=sentence) ["“])""",
    _FLAGS,
)
_STEP = re.compile(r"^[ \t#]*(?:step )?\d+[.):][ \t]+(\S.*)$", _FLAGS)


class View(TypedDict):
    """One answer of the LLM. `label` is `None` if it cannot be read; `reason` is then the whole reply."""

    label: Label | None
    reason: str


def read_view(reply: str | None) -> View:
    """The verdict that opens a reply, has an `Answer:` line, or is a field of its JSON. Two that clash are none."""
    reply = re.sub(r"\[\[([^\[\]]*)\]\]", r"\1", reply or "").strip()  # an echoed mark would reach the judge escaped
    text = _plain(reply)
    with suppress(ValueError, AttributeError, RecursionError):
        fields = {name.lower(): value for name, value in json.loads(text).items()}
        labels = {_LABELS.get(str(fields[name]).lower()) for name in ("answer", "verdict", "label") if name in fields}
        reason = str(fields.get("reason") or fields.get("explanation") or "")
        return View(label=labels.pop(), reason=reason) if len(labels) == 1 else View(label=None, reason=reply)
    found = [*_OPENING.finditer(text), *_ANSWER_LINE.finditer(text), *_LAST_SENTENCE.finditer(text)]
    found = [match for match in found if match.groupdict().get("final")] or found
    if len({_LABELS[match["verdict"].lower()] for match in found}) == 1:
        before, after = text[: found[0].start()], text[found[0].end() :].lstrip(" \t\n.,;:!–—-")
        reason = re.sub(r"(?i)\A(?:reason|explanation):\s*", "", f"{before}{after}".strip())
        return View(label=_LABELS[found[0]["verdict"].lower()], reason=reason)
    if not found and (statement := _STATEMENT.match(text)):
        metaphor = (statement["verdict"].lower() == "metaphorical") != bool(statement["negated"])
        return View(label="metaphor" if metaphor else "literal", reason=text)
    return View(label=None, reason=reply)


def read_list(reply: str | None) -> list[str]:
    """The distinct items of a numbered list, less a last one that was cut off."""
    items = [item.strip() for item in _STEP.findall(_plain(reply or ""))]
    if items and not items[-1].endswith((".", "?", "!", '"', ")")):
        items.pop()
    return list(dict.fromkeys(items))


def _plain(reply: str) -> str:
    """A reply without Markdown's code fences and emphasis."""
    return re.sub(r"```[a-z]*(?=\s)|[*`\r]|\b_+|_+\b", "", reply).strip()
