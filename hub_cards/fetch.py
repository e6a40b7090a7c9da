"""A folder, a bundled name or a Hub id, as a local folder."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import CheckpointError
from .bundle import BUNDLED, bundled
from .folders import LAYOUT, kind_of

# These hold for every repository, so they also go to whatever a model, adapter or pipeline loads later.
ACCESS_KEYWORDS = ("token", "cache_dir", "local_files_only")
HUB_KEYWORDS = (*ACCESS_KEYWORDS, "revision", "subfolder", "force_download")


def hub_access(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `keywords` that say how to reach the Hub."""
    return {key: keywords[key] for key in ACCESS_KEYWORDS if keywords.get(key) is not None}


def fetch(name: str | Path, *, subfolder: str | None = None, files: Sequence[str] = LAYOUT, **hub: Any) -> Path:
    """The local folder for `name`. From the Hub, those of `files` that exist are downloaded, all from one commit."""
    location = local_folder(name)
    if not location.is_dir():
        if isinstance(name, Path) or location.is_absolute() or location.exists():
            raise CheckpointError(f"There is no folder {location}. Give a saved folder, a bundled name or a Hub id.")
        location = _download(name, [str(PurePosixPath(subfolder or "", file)) for file in files], hub)
    return location.resolve() / (subfolder or "")


def local_folder(name: str | Path) -> Path:
    """Where `name` would be on this machine. A saved folder comes before a bundled model of the same name."""
    is_bundled = isinstance(name, str) and name in BUNDLED and not kind_of(Path(name))
    return bundled(str(name)) if is_bundled else Path(name).expanduser()


def is_hub_id(name: object) -> bool:
    """Whether `name` has the form NAMESPACE/NAME, and is no path on this machine."""
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)) and not Path(name).exists()


def _download(repo: str, files: list[str], hub: dict[str, Any]) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(str(snapshot_download(repo, allow_patterns=files, **hub)))
    except errors.HFValidationError as error:
        raise CheckpointError(f"{repo!r} is not a folder, a bundled name or a Hub id. Check its spelling.") from error
    except errors.RevisionNotFoundError as error:
        raise CheckpointError(
            f"{repo} has no revision {hub.get('revision')!r}. Name a branch, tag or commit."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise CheckpointError(
            f"{repo} is not a folder here, nor a repository that you can read on the Hub. Check its spelling; "
            "if it is private or gated, run `hf auth login` or pass token=."
        ) from error
    except (errors.LocalEntryNotFoundError, errors.HTTPError) as error:
        raise CheckpointError(
            f"{repo} is not a folder or in the cache, and the Hub is out of reach. Check the network and "
            "HF_HUB_OFFLINE, or copy the saved folder here from another machine."
        ) from error
