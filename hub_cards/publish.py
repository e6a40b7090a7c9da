"""A saved folder to the Hub, in one commit."""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from ..errors import TropekitError
from .cards import base_model, render_card
from .facts import read_facts
from .folders import KEY_FILES, KIND_FILES, LAYOUT, damaged, kind_of, saved_files
from .terms import source

Upload = dict[str, Path | bytes]
SAMPLES = 3


class Publishable:
    """Gives `push_to_hub` to anything with `save_pretrained`. Put it before a transformers class among the bases."""

    save_pretrained: Any

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = True,
        token: str | bool | None = None,
        commit_message: str | None = None,
        dry_run: bool = False,
        **saving: Any,
    ) -> str | None:
        """Save and `publish`. Other keywords, such as `merged`, go to `save_pretrained`."""
        check_repo_id(repo_id)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "saved")
            self.save_pretrained(folder, **saving)
            return publish(
                folder, repo_id, private=private is not False, token=token, message=commit_message, dry_run=dry_run
            )

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing. transformers would copy our source files into each repository, where they cannot be imported."""


def check_repo_id(repo: str) -> None:
    """Raise a `ValueError` for a name that the Hub would not take."""
    from huggingface_hub.utils import validate_repo_id

    validate_repo_id(repo)


def publish(
    folder: Path,
    repo: str,
    *,
    private: bool = True,
    token: str | bool | None = None,
    message: str | None = None,
    dry_run: bool = False,
) -> str | None:
    """List what a folder would disclose, upload it, and return the repository's address.

    A dry run prints the list and the card, and makes no request.
    """
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError, HTTPError, OfflineModeIsEnabled

    check_repo_id(repo)
    if not kind_of(folder):
        raise ValueError(f"{folder} holds no tropekit model, adapter or index.")
    if (base := base_model(folder)) and Path(base).is_absolute():
        raise ValueError(
            f"This needs the base model in {base}, a folder that no other machine has. Put that model on the Hub, "
            "and write its id in place of the path in the saved JSON files."
        )
    upload = _upload(folder, repo)
    listing = _listing(folder, upload)
    if dry_run:
        card = render_card(folder, str(kind_of(folder)), read_facts(folder), repo)
        print(f"Would upload to {repo} ({'private' if private else 'public'}):\n{listing}\n\n{card}")
        return None
    print(f"Uploading to {repo}:\n{listing}", file=sys.stderr)
    try:
        return _commit(HfApi(token=token), folder, repo, private, message or f"Upload {kind_of(folder)} with tropekit")
    except HfHubHTTPError as error:
        denied = error.response.status_code in (401, 403)
        advice = " Run `hf auth login` with a token that may write there." if denied else ""
        reason = error.server_message or error.response.status_code
        raise TropekitError(f"The Hub refused the push to {repo} ({reason}).{advice}") from error
    except (HTTPError, OfflineModeIsEnabled) as error:
        raise TropekitError(f"Could not reach the Hub to push {repo}. Check the network and HF_HUB_OFFLINE.") from error


def _commit(api: Any, folder: Path, repo: str, private: bool, message: str) -> str:
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    url = api.create_repo(repo, private=private, exist_ok=True)
    repo = url.repo_id  # with its namespace
    info = api.model_info(repo)
    if private and info.private is False:
        raise ValueError(f"{repo} is public. To publish there, use `tropekit push --public` or private=False.")
    upload = _upload(folder, repo)
    present = {file.rfilename for file in info.siblings or []}.intersection(LAYOUT)
    if present.intersection(KEY_FILES) and _kind_on_hub(api, repo, present) != kind_of(folder):
        raise ValueError(f"{repo} holds something else, which this {kind_of(folder)} would replace. Use another name.")
    stale = sorted(present - upload.keys())
    operations = [CommitOperationAdd(file, content) for file, content in upload.items()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It seems that you are about to commit a data file")  # the examples
        api.create_commit(repo, [*operations, *map(CommitOperationDelete, stale)], commit_message=message)
    print(f"Pushed to {url} ({'private' if info.private else 'public'}).", file=sys.stderr)
    return str(url)


def _kind_on_hub(api: Any, repo: str, present: set[str]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        for file in present.intersection(KIND_FILES):
            api.hf_hub_download(repo, file, local_dir=folder)
        return kind_of(Path(folder))


def _upload(folder: Path, repo: str) -> Upload:
    """The saved files, with each card written afresh to name the repository."""
    upload: Upload = {file: folder / file for file in saved_files(folder)}
    for part in {file.rpartition("/")[0] for file in upload}:
        card = render_card(folder / part, str(kind_of(folder / part)), read_facts(folder / part), repo, part)
        upload[f"{part}/README.md".lstrip("/")] = card.encode()
    return dict(sorted(upload.items()))


def _listing(folder: Path, upload: Upload) -> str:
    lines = [
        f"  {len(content) if isinstance(content, bytes) else content.stat().st_size:>13,} bytes  {file}"
        for file, content in upload.items()
    ]
    for file in upload:
        if file.endswith("examples.parquet"):
            texts = _texts(folder / file)
            lines.append(f"{file} holds the full text of its examples ({len(texts):,} distinct), such as:")
            lines += [f"  {text[:100]!r}" for text in texts[:SAMPLES]]
            names = read_facts((folder / file).parent).get("data", [])
            lines += [f"  from {name} (terms: {source(name).terms})" for name in names]
    return "\n".join(lines)


def _texts(file: Path) -> list[str]:
    import pyarrow.parquet as pq

    try:
        rows = pq.read_table(file)
    except (OSError, ValueError) as error:
        raise damaged(file, error) from error
    return rows["text"].unique().drop_null().to_pylist() if "text" in rows.column_names else []
