"""The Hugging Face Hub's data sets on loopback, answering as huggingface_hub's source expects.

Large files travel by Git LFS. Xet, the client's other way, is a binary protocol and is turned off.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import pathspec
import pytest
import yaml

TOKEN = "hf_dummy"
ATTRIBUTES = {".gitattributes": b"*.parquet filter=lfs diff=lfs merge=lfs -text\n"}


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class RefusedError(Exception):
    """Its arguments are a status, a message, and perhaps the Hub's X-Error-Code."""


@dataclass
class Repository:
    private: bool = False
    commits: dict = field(default_factory=dict)
    """The files of each commit, oldest first."""
    tags: dict = field(default_factory=dict)
    objects: dict = field(default_factory=dict)
    """What LFS holds, by SHA-256, whether or not it was committed."""

    def commit(self, files):
        history = [*self.commits, {path: _sha256(data) for path, data in files.items()}]
        oid = hashlib.sha1(repr(history).encode()).hexdigest()
        self.commits[oid] = dict(files)
        return oid

    def resolve(self, revision="main"):
        oid = list(self.commits)[-1] if revision == "main" else self.tags.get(revision, revision)
        if oid not in self.commits:
            raise RefusedError(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return oid

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)]


class Hub(ThreadingHTTPServer):
    """`before` is called with each request, and may raise RefusedError or change a repository."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.requests = {}, []
        self.before = lambda request: None
        self.lock = threading.Lock()

    def put(self, name, files, *, tag=None, private=False):
        """Commit these files, and no others, to a data set. Return the commit."""
        repository = self.repositories.setdefault(name, Repository(private))
        oid = repository.commit(ATTRIBUTES | files)
        if tag:
            repository.tags[tag] = oid
        return oid

    def environment(self):
        """What leads another process here."""
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}

    def answer(self, request):
        self.requests.append(request)
        self.before(request)
        if request.headers.get("authorization") not in (None, f"Bearer {TOKEN}"):
            raise RefusedError(401, "Invalid credentials in Authorization header")
        for methods, pattern, route in _ROUTES:
            if request.method in methods.split() and (found := re.fullmatch(pattern, request.path)):
                parts = {key: unquote(part) for key, part in found.groupdict().items() if part}
                if "name" in parts:
                    parts["repository"] = self._opened(parts.pop("name"), request, route)
                return route(self, request, **parts)
        raise RefusedError(404, "Sorry, we can't find the page you are looking for.")

    def _opened(self, name, request, route):
        repository = self.repositories.get(name)
        # An upload's address is signed, so the client sends no token there.
        known = "authorization" in request.headers or route is _store
        if repository is None or (repository.private and not known):
            raise RefusedError(404 if known else 401, "Repository not found", "RepoNotFound")
        if route in (_preupload, _batch, _commit, _tag) and not known:
            raise RefusedError(401, "Invalid username or password.")
        return repository


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def _git_oid(data):
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


def _is_large(path, size, sample):
    return path.endswith(".parquet") or size > 10_000_000 or b"\0" in sample


def _entry(path, data):
    entry = {"type": "file", "path": path, "size": len(data), "oid": _git_oid(data)}
    if _is_large(path, len(data), data[:512]):
        entry["lfs"] = {"oid": _sha256(data), "size": len(data), "pointerSize": 130}
    return entry


def _content_id(path, data):
    entry = _entry(path, data)
    return entry.get("lfs", entry)["oid"]


def _entries(files):
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents[:-1]}
    listed = [{"type": "directory", "path": path, "oid": "0" * 40, "size": 0} for path in folders]
    listed += [_entry(path, data) for path, data in files.items()]
    return sorted(listed, key=lambda entry: entry["path"])


def _create(hub, request):
    if "authorization" not in request.headers:
        raise RefusedError(401, "Invalid username or password.")
    asked = json.loads(request.body)
    assert asked["type"] == "dataset"
    name = f"{asked['organization']}/{asked['name']}"
    url = {"url": f"{hub.url}/datasets/{name}"}
    if name in hub.repositories:
        return 409, {}, url | {"error": "You already created this dataset repo"}
    hub.put(name, {}, private=asked.get("visibility") == "private")
    return url


def _validate(hub, request):
    try:
        yaml.safe_load(json.loads(request.body)["content"].split("---\n")[1])
    except yaml.YAMLError as error:
        return 400, {}, {"errors": [{"message": str(error)}], "warnings": []}
    return {"errors": [], "warnings": []}


def _info(hub, request, repository, revision="main"):
    name = next(name for name, one in hub.repositories.items() if one is repository)
    siblings = [{"rfilename": path} for path in repository.files(revision)]
    oid = repository.resolve(revision)
    return {"id": name, "sha": oid, "private": repository.private, "siblings": siblings}


def _refs(hub, request, repository):
    def listed(kind, refs):
        return [{"name": n, "ref": f"refs/{kind}/{n}", "targetCommit": refs[n]} for n in refs]

    branches = listed("heads", {"main": repository.resolve()})
    return {"branches": branches, "converts": [], "tags": listed("tags", repository.tags)}


def _tree(hub, request, repository, revision, folder=""):
    inside = f"{folder}/".lstrip("/")
    entries = [e for e in _entries(repository.files(revision)) if e["path"].startswith(inside)]
    if not entries:
        raise RefusedError(404, f"{folder} does not exist on {revision}", "EntryNotFound")
    deep = request.query.get("recursive", [""])[0].lower() == "true"
    return [entry for entry in entries if deep or "/" not in entry["path"][len(inside) :]]


def _paths(hub, request, repository, revision):
    asked = parse_qs(request.body.decode())["paths"]
    return [entry for entry in _entries(repository.files(revision)) if entry["path"] in asked]


def _download(hub, request, repository, revision, path):
    headers = {"X-Repo-Commit": repository.resolve(revision), "Accept-Ranges": "bytes"}
    if (data := repository.files(revision).get(path)) is None:
        return 404, headers | {"X-Error-Code": "EntryNotFound"}, b"Entry not found"
    headers["ETag"] = f'"{_content_id(path, data)}"'
    if asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", "")):
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return 206, headers, data[first : last + 1]
    return 200, headers, data


def _preupload(hub, request, repository, revision):
    asked, held = json.loads(request.body), repository.files(revision)
    ignoring = asked.get("gitIgnore") or held.get(".gitignore", b"").decode()
    ignored = pathspec.GitIgnoreSpec.from_lines(ignoring.splitlines())
    answers = []
    for file in asked["files"]:
        path = file["path"]
        large = _is_large(path, file["size"], base64.b64decode(file["sample"]))
        answers.append(
            {
                "path": path,
                "uploadMode": "lfs" if large else "regular",
                "shouldIgnore": ignored.match_file(path),
                **({"oid": _content_id(path, held[path])} if path in held else {}),
            }
        )
    return {"files": answers}


def _batch(hub, request, repository):
    objects = json.loads(request.body)["objects"]
    for one in objects:
        if one["oid"] not in repository.objects:
            address = f"{hub.url}{request.path.removesuffix('batch')}{one['oid']}"
            one["actions"] = {"upload": {"href": address}}
    return {"transfer": "basic", "objects": objects}


def _store(hub, request, repository, oid):
    if _sha256(request.body) != oid:
        raise RefusedError(400, "The content does not match its oid")
    repository.objects[oid] = request.body
    return {}


def _commit(hub, request, repository):
    header, *operations = map(json.loads, request.body.splitlines())
    if header["value"].get("parentCommit", repository.resolve()) != repository.resolve():
        raise RefusedError(412, "A commit has happened since. Please refresh and try again.")
    files = dict(repository.files())
    for operation in operations:
        match operation["key"], operation["value"]:
            case "file", {"path": path, "content": content}:
                files[path] = base64.b64decode(content)
            case "lfsFile", {"path": path, "oid": oid} if oid in repository.objects:
                files[path] = repository.objects[oid]
            case "deletedFile", {"path": path} if path in files:
                del files[path]
            case _:
                raise RefusedError(400, f"Cannot apply {operation}")
    oid = repository.commit(files)
    page = request.path.removeprefix("/api").removesuffix("main")
    return {"commitOid": oid, "commitUrl": f"{hub.url}{page}{oid}"}


def _tag(hub, request, repository, revision):
    if (tag := json.loads(request.body)["tag"]) in repository.tags:
        raise RefusedError(409, "Tag reference exists already")
    repository.tags[tag] = repository.resolve(revision)
    return {}


_NAME, _REVISION = r"/datasets/(?P<name>[^/]+/[^/]+)", r"(?P<revision>[^/]+)"
_ROUTES = (
    ("POST", "/api/repos/create", _create),
    ("POST", "/api/validate-yaml", _validate),
    ("GET", f"/api{_NAME}(?:/revision/{_REVISION})?", _info),
    ("GET", f"/api{_NAME}/refs", _refs),
    ("GET", f"/api{_NAME}/tree/{_REVISION}(?:/(?P<folder>.+))?", _tree),
    ("POST", f"/api{_NAME}/paths-info/{_REVISION}", _paths),
    ("GET HEAD", f"{_NAME}/resolve/{_REVISION}/(?P<path>.+)", _download),
    ("POST", f"/api{_NAME}/preupload/{_REVISION}", _preupload),
    ("POST", rf"{_NAME}\.git/info/lfs/objects/batch", _batch),
    ("PUT", rf"{_NAME}\.git/info/lfs/objects/(?P<oid>\w+)", _store),
    ("POST", f"/api{_NAME}/commit/main", _commit),
    ("POST", f"/api{_NAME}/tag/{_REVISION}", _tag),
)


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        address = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        if len(body := self.rfile.read(size)) < size:
            return
        request = Request(self.command, address.path, parse_qs(address.query), headers, body)
        try:
            with self.server.lock:
                reply = self.server.answer(request)
        except RefusedError as error:
            status, *words = error.args
            named = dict(zip(("X-Error-Message", "X-Error-Code"), words, strict=False))
            reply = status, named, {"error": words[0]}
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        if not isinstance(body, bytes):
            headers, body = (
                headers | {"Content-Type": "application/json"},
                json.dumps(body).encode(),
            )
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hub, to which this process and its children are led, with caches of their own.

    It has no models. Those that this machine has downloaded stay at hand.
    """
    from huggingface_hub import HfFileSystem, constants, hf_api

    cache = tmp_path / "hub-cache"
    cache.mkdir()
    for model in Path(constants.HF_HUB_CACHE).glob("models--*"):
        (cache / model.name).symlink_to(model)
    with serving() as server:
        caches = {"HF_HUB_CACHE": str(cache), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        for name, value in (server.environment() | caches | {"HF_HUB_OFFLINE": "0"}).items():
            monkeypatch.setenv(name, value)
        # The client reads its environment once, when it is imported.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        HfFileSystem.clear_instance_cache()
        yield server
    HfFileSystem.clear_instance_cache()
