"""A folder, a bundled name or a Hub id, as a local folder."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import CheckpointError
from .bundle import locate
from .folders import LAYOUT, kind_of

HUB_KEYWORDS = ("revision", "subfolder", "token", "cache_dir", "local_files_only", "force_download")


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
    return Path(name if kind_of(Path(name)) else locate(name)).expanduser()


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
