"""Benchmark files: read from `TROPEKIT_DATA`, or downloaded once from a pinned URL and checked."""

import gzip
import hashlib
import io
import json
import os
import zipfile
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from .files.disk import cache_folder, write_whole

SOURCES: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("sources.json").read_bytes())


def read_source(name: str) -> bytes:
    """The published bytes of a file listed in `sources.json`."""
    cached = cache_folder("data", name.removesuffix(".gz"))
    if (root := os.environ.get("TROPEKIT_DATA")) and (local := Path(root, name)).exists():
        data = local.read_bytes()
        return _checked(name, gzip.decompress(data) if local.suffix == ".gz" else data, local)
    if not cached.exists():
        write_whole(cached, _download(name))
    return _checked(name, cached.read_bytes(), cached)


def _download(name: str) -> bytes:
    url = SOURCES[name]["url"]
    try:
        with urlopen(url, timeout=60) as response:
            data = response.read()
    except OSError as error:
        raise OSError(
            f"Could not download {url} ({error}). Check the network, or set TROPEKIT_DATA to a folder with {name}."
        ) from error
    if url.endswith(".zip"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = {PurePosixPath(member).name: member for member in archive.namelist()}
        data = archive.read(members[PurePosixPath(name).name])
    return _checked(name, data, url)


def _checked(name: str, data: bytes, origin: Path | str) -> bytes:
    if hashlib.sha256(data).hexdigest() != SOURCES[name]["sha256"]:
        raise OSError(f"{origin} is not the published {name}: its sha256 differs. Remove any local copy and retry.")
    return data
