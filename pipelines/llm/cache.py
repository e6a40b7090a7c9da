"""Replies on disk, one small file each, so that processes can share them and an interrupted run loses none."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ...corpus.files.disk import cache_folder, write_whole
from ...errors import TropekitError

VERSION = 1


def digest(*parts: Any) -> str:
    """A name for everything that a reply depends on. Only this is stored, never the prompt."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class DiskReplies:
    """The part of a dict's interface that `LLM` needs, over `replies/` in the cache folder."""

    def get(self, key: str) -> str | None:
        """The stored reply. A damaged file counts as none, and is replaced by the next reply."""
        path = self._path(key)
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] > VERSION:
                raise TropekitError(f"{path} was written by a newer tropekit. Upgrade, or delete {path.parents[1]}.")
            return stored["reply"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def __setitem__(self, key: str, reply: str) -> None:
        cache_folder("replies").mkdir(mode=0o700, parents=True, exist_ok=True)  # replies quote the user's text
        write_whole(self._path(key), json.dumps({"version": VERSION, "reply": reply}).encode())

    def _path(self, key: str) -> Path:
        return cache_folder("replies", key[:2], f"{key}.json")
