"""Prompts are Jinja files in `prompts/`. A file of the same name in the folder `TROPEKIT_PROMPTS` replaces ours.

A line `### system`, `### user` or `### assistant` starts a message; a file with none is one user message.

Every `{{ value }}` is printed as data: on one line, with quotation marks and brackets escaped as in JSON. So it cannot
close the quotation marks around it, start a message, or spell the [[target]] mark or a chat token such as <|im_end|>.
`{{ text | quote }}` adds the quotation marks, and `{{ text | mark(start, end) }}` also marks the target.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

_ROLE = re.compile(r"^### (system|user|assistant)[ \t]*$", re.MULTILINE)
_UNSAFE = re.compile(r"[<>\[\]\ud800-\udfff]")
_LONGEST_TARGET = 100


class _Escaped(str):
    """Text that is ready to print."""


def render(name: str, /, **values: Any) -> list[dict[str, str]]:
    """The chat messages of the template `name` (its path under `prompts/`, less `.jinja`)."""
    with _reported(f"{name}.jinja"):
        return _messages(_environment(os.environ.get("TROPEKIT_PROMPTS")).get_template(f"{name}.jinja").render(values))


def source(name: str) -> str:
    """The text of the template `name`, or of the user's replacement for it."""
    environment: Any = _environment(os.environ.get("TROPEKIT_PROMPTS"))
    with _reported(f"{name}.jinja"):
        return environment.loader.get_source(environment, f"{name}.jinja")[0]


def render_source(template: str, /, **values: Any) -> list[dict[str, str]]:
    """The chat messages of a template that is held as text, as an adapter holds the one that it was trained with."""
    with _reported("template"):
        return _messages(_compiled(template).render(values))


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except TemplateError as error:
        raise ValueError(f"The prompt {name} cannot be used: {type(error).__name__}: {error}") from error


def _messages(text: str) -> list[dict[str, str]]:
    parts = ["user", *_ROLE.split(text)]
    messages = zip(parts[::2], map(str.strip, parts[1::2]), strict=True)
    return [{"role": role, "content": content} for role, content in messages if content]


def escape(value: Any) -> str:
    """A value as the inside of a one-line JSON string that has no angle or square brackets."""
    if isinstance(value, _Escaped):
        return value
    inside = json.dumps(re.sub(r"\s+", " ", str(value)), ensure_ascii=False)[1:-1]
    return _Escaped(_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", inside))


def quote(value: Any) -> str:
    """A value, escaped, in quotation marks."""
    return _Escaped(f'"{escape(value)}"')


def mark(text: str, start: int, end: int, context: int = 400) -> str:
    """`text` quoted, with [[ ]] around `text[start:end]` and whole words up to `context` characters on each side."""
    before, after = text[max(0, start - context) : start], text[end : end + context]
    if start > context:
        before = "… " + re.sub(r"^\S*\s", "", before)
    if end + context < len(text):
        after = re.sub(r"\s\S*$", "", after) + " …"
    target = text[start:end][:_LONGEST_TARGET]
    return _Escaped(f'"{escape(before.lstrip())}[[{escape(target)}]]{escape(after.rstrip())}"')


@lru_cache
def _compiled(template: str) -> Template:
    return _environment(None).from_string(template)


@lru_cache
def _environment(replacements: str | None) -> SandboxedEnvironment:
    if replacements and not Path(replacements).is_dir():
        raise ValueError(f"TROPEKIT_PROMPTS names {replacements}, which is not a folder.")
    folders = [*filter(None, [replacements]), str(Path(__file__).with_name("prompts"))]
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(folders),
        undefined=StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(quote=quote, mark=mark)
    return environment
