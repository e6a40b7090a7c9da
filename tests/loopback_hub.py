"""A stand-in for the Hub on this machine, for the real `huggingface_hub` client. It has no LFS or Xet."""

import base64
import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

TOKEN = "a-token-for-the-loopback-hub"
ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|preupload|commit|resolve)/([^/]+)(?:/(.*))?)?")


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.commits[hashlib.sha1(repr([self.head, files]).encode()).hexdigest()] = files
        return self.head


class Hub(ThreadingHTTPServer):
    """Writing, and reading a private repository, need `TOKEN`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos, self.requests = f"http://127.0.0.1:{self.server_port}", {}, []

    def add(self, name, folder):
        """Put a folder's files in a public repository."""
        self.repos[name] = Repo(private=False)
        self.repos[name].commit({path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()})
        return name

    def environment(self, home, **more):
        """For a process that knows only this Hub, and whose caches are under `home`."""
        others = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "TRANSFORMERS_"))}
        ours = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
        return others | ours | {"TROPEKIT_CACHE": str(home / "tropekit"), "NO_PROXY": "127.0.0.1"} | more


@contextmanager
def serving(home):
    """Run a `Hub`, with this process's client pointed at it and caching under `home`."""
    from huggingface_hub import constants, hf_api
    from transformers.utils.hub import hf_api as transformers_api

    with Hub() as hub, pytest.MonkeyPatch.context() as patch:
        for shared in (hf_api.api, transformers_api()):
            patch.setattr(shared, "endpoint", hub.url)
        patch.setattr(constants, "ENDPOINT", hub.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}")
        patch.setattr(constants, "HF_HUB_CACHE", str(home))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        patch.setenv("HF_TOKEN", TOKEN)
        patch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append((self.command, path))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content, headers = self.answer(path, body, self.headers.get("Authorization") == f"Bearer {TOKEN}")
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_HEAD = do_POST = do_GET

    def answer(self, path, body, signed_in):
        hub = self.server
        if self.command == "POST" and not signed_in:
            return 401, {"error": "Invalid username or password."}, {}
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked.get('organization') or 'me'}/{asked['name']}"
            status = 409 if name in hub.repos else 200
            hub.repos.setdefault(name, Repo(asked.get("private") or asked.get("visibility") == "private"))
            return status, {"url": f"{hub.url}/{name}"}, {}
        name, action, revision, file = route.groups() if (route := ROUTE.fullmatch(path)) else [None] * 4
        if not (repo := hub.repos.get(name)) or (repo.private and not signed_in):
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        sha = repo.head if revision in (None, "main") else revision
        if sha not in repo.commits:
            return 404, {}, {"X-Error-Code": "RevisionNotFound"}
        files, file = repo.commits[sha], unquote(file or "")
        if action == "preupload":
            plan = [{**entry, "uploadMode": "regular", "shouldIgnore": False} for entry in json.loads(body)["files"]]
            return 200, {"files": plan}, {}
        if action == "commit":
            sha = repo.commit(changed(files, body))
            return 200, {"commitUrl": f"{hub.url}/{name}/commit/{sha}", "commitOid": sha}, {}
        if action == "tree":
            found = {key: data for key, data in files.items() if key.startswith(file)}
            return 200, [{"type": "file", "path": key, "size": len(d), "oid": oid(d)} for key, d in found.items()], {}
        if action == "resolve" and file not in files:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}
        if action == "resolve":
            return 200, files[file], {"X-Repo-Commit": sha, "ETag": f'"{oid(files[file])}"'}
        siblings = [{"rfilename": key} for key in files]
        return 200, {"id": name, "sha": sha, "private": repo.private, "siblings": siblings}, {}

    def log_message(self, *args):
        pass


def changed(files, commit):
    files = dict(files)
    for line in map(json.loads, commit.splitlines()):
        if line["key"] == "file":
            files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        elif line["key"] == "deletedFile":
            del files[line["value"]["path"]]
    return files


def oid(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
