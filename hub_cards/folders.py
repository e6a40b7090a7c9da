"""Saved folders: which files are ours, and replacing them so that a failure loses nothing."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import CheckpointError

KINDS = {
    "MelBertForMetaphorDetection": "melbert",
    "MetaphorComponentsModel": "components",
    "LinguisticEncoder": "linguistic-encoder",
}
# A folder cannot be loaded without one of these, and it says which family the folder belongs to.
KEY_FILES = ("config.json", "adapter_config.json", "index.json")
KIND_FILES = ("facts.json", "config.json", "index.json")
INDEX_FILES = ("index.json", "index.faiss", "examples.parquet")
FILES = (
    *("README.md", "facts.json", "modeling_tropekit.py"),
    *("config.json", "delta.safetensors", "model.safetensors"),
    *("adapter_config.json", "adapter_model.safetensors", "laida.json"),
    *("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"),
    *INDEX_FILES,
)
PARTS = ("index", "retriever", "retriever/index")
# Nothing else is ever deleted, uploaded or downloaded.
LAYOUT = (*FILES, *(f"{part}/{file}" for part in PARTS for file in FILES))


def read_json(file: Path, version: int) -> dict[str, Any]:
    """One of our JSON files, unless its `format_version` is newer than `version`."""
    try:
        content = json.loads(file.read_bytes())
        found = int(content.get("format_version", version))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise damaged(file, error) from error
    if found > version:
        raise CheckpointError(f"{file} has format {found}, and this tropekit reads up to {version}. Upgrade tropekit.")
    return content


def damaged(file: Path, cause: object) -> CheckpointError:
    """The error for a file that is missing, cut short or at odds with its neighbours."""
    return CheckpointError(
        f"{file} is damaged or incomplete ({cause}). Copy it again or, for the Hub, load with force_download=True."
    )


def kind_of(folder: Path) -> str | None:
    """What tropekit saved in a folder: a kind of model, `"laida-adapter"` or `"index"`. `None` for anything else."""
    for file in KIND_FILES:
        with suppress(OSError, ValueError, LookupError, TypeError):
            content = json.loads((folder / file).read_bytes())
            if "format_version" not in content:
                continue
            if file == "index.json":
                return "index" if "encoder" in content else None
            return content["kind"] if file == "facts.json" else KINDS[content["architectures"][0]]
    return None


def saved_files(folder: Path) -> list[str]:
    """The files of what is saved in a folder, with its index and retriever, as paths within it."""
    ours = {folder / part for part in (".", *PARTS) if kind_of(folder / part)}
    return [file for file in LAYOUT if folder in ours and (folder / file).parent in ours and (folder / file).is_file()]


def check_replaceable(folder: Path, kind: str | None = None, files: Collection[str] = FILES) -> None:
    """Raise unless writing `files` of a `kind` to a folder would succeed, and replace only an earlier save."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"Cannot save to {folder}: {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"Cannot save to {folder}: {nearest} is not writable.")
    if kind and (present := kind_of(folder)) not in (None, kind):
        raise FileExistsError(f"{folder} holds a saved {present}, which this {kind} would replace. Use another folder.")
    for file in files:
        path = folder / file
        if path.parent.is_file() or path.is_dir() or (path.exists() and not kind_of(path.parent)):
            raise FileExistsError(
                f"{path} is in the way, and tropekit did not write it. Move it or use another folder."
            )


@contextmanager
def replacing(folder: str | Path) -> Iterator[Path]:
    """Yield an empty draft. If the block succeeds, its files take the place of the earlier save in `folder`.

    Other files in the folder stay, and so does the folder itself, which may be a mount or the working directory.
    """
    folder = Path(folder).expanduser().resolve()
    check_replaceable(folder, files=())
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".tropekit-", dir=folder if folder.exists() else folder.parent))
    draft, aside = scratch / "draft", scratch / "earlier"
    try:
        draft.mkdir()
        yield draft
        files = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
        for file in files:  # safetensors makes its files readable by their owner alone
            (draft / file).chmod(draft.stat().st_mode & 0o666)
        if folder.exists():
            check_replaceable(folder, kind_of(draft), files)
            _swap(folder, draft, files, aside)
        else:
            draft.rename(folder)
    finally:
        if not aside.exists():  # or else it holds earlier files that could not be put back
            shutil.rmtree(scratch, ignore_errors=True)


def _swap(folder: Path, draft: Path, files: list[str], aside: Path) -> None:
    """The key file leaves first and arrives last, so that a mixture of two saves can never be loaded."""
    earlier = {*saved_files(folder), *(file for file in files if (folder / file).exists())}
    moves = [(folder / file, aside / file) for file in sorted(earlier, key=lambda file: file not in KEY_FILES)]
    moves += [(draft / file, folder / file) for file in sorted(files, key=lambda file: file in KEY_FILES)]
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.rename(source)
        shutil.rmtree(aside, ignore_errors=True)
        raise
    shutil.rmtree(aside, ignore_errors=True)
    for part in reversed(PARTS):
        if any(file.startswith(f"{part}/") for file in earlier):
            with suppress(OSError):  # it is not empty
                (folder / part).rmdir()
