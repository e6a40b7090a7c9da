"""`tropekit push`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..hub_cards.bundle import BUNDLED, bundled
from ..hub_cards.fetch import local_folder
from ..hub_cards.folders import KINDS, kind_of
from ..hub_cards.publish import check_repo_id


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="FOLDER", help="a saved model, adapter or index, or a bundled name"
    )
    parser.add_argument("repo", nargs="?", metavar="REPO", help="the repository, as NAMESPACE/NAME")
    parser.add_argument("--bundled", metavar="NAMESPACE", help="push every bundled model, as NAMESPACE/tropekit-NAME")
    parser.add_argument(
        "--dry-run", action="store_true", help="show the files, their text and the card; upload nothing"
    )
    parser.add_argument("--public", action="store_true", help="let anyone read it, the examples' text included")
    parser.add_argument("--merged", action="store_true", help="upload all weights, so that no base model is needed")


def run(args: Namespace) -> None:
    if args.bundled and not args.folder:
        pushes = [(bundled(name), f"{args.bundled}/tropekit-{name}") for name in BUNDLED]
    elif args.repo and not args.bundled:
        pushes = [(local_folder(args.folder), args.repo)]
    else:
        raise ValueError("Give FOLDER and REPO, or else --bundled NAMESPACE.")
    for folder, repo in pushes:
        if url := _push(folder, repo, args):
            print(url)


def _push(folder: Path, repo: str, args: Namespace) -> str | None:
    """Loading first checks every file, and gives a bundled model the tokenizer that it shares with its base."""
    check_repo_id(repo)
    if not (kind := kind_of(folder)):
        raise ValueError(f"{folder} is not a folder with a tropekit model, adapter or index.")
    if args.merged and kind not in KINDS.values():
        raise ValueError(f"Only a model has a merged form, and {folder} is a saved {kind}. Leave out --merged.")
    saving = {"merged": True} if args.merged else {}
    return _load(folder, kind).push_to_hub(repo, private=not args.public, dry_run=args.dry_run, **saving)


def _load(folder: Path, kind: str) -> Any:
    if kind == "index":
        from ..modeling.index import ExampleIndex

        return ExampleIndex.from_pretrained(folder)
    if kind == "laida-adapter":
        from ..modeling.adapter import LaidaAdapter

        return LaidaAdapter.from_pretrained(folder)
    from transformers import AutoModel

    from ..pipelines import factory  # noqa: F401  (it registers the models)

    return AutoModel.from_pretrained(folder, trust_remote_code=False)
