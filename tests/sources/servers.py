"""A web site and git host on loopback, which answers as it is told to and remembers who asked."""

import base64
import gzip
import io
import json
import os
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

_GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}

STALL = object()
"""A reply that never comes."""
CUT = object()
"""A reply whose connection closes half way."""
CHALLENGE = (403, {"cf-mitigated": "challenge"}, "<!DOCTYPE html><title>Just a moment...</title>")
PLAIN = {"Content-Type": "text/plain; charset=utf-8"}
LOG_IN = PLAIN | {"WWW-Authenticate": 'Basic realm="GitHub"'}


class Request(NamedTuple):
    path: str
    query: dict
    headers: dict
    body: bytes


class Site(ThreadingHTTPServer):
    """`routes` maps a path to a reply, or to a function from a request to one.

    A reply is text, bytes, JSON, a status, (status, headers, body), STALL or CUT. Where there is
    none, repositories under `root` are served over git's smart protocol.
    """

    request_queue_size = 128

    def __init__(self, root, latency=0, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        self.root, self.latency = Path(root), latency
        self.host = f"{address[0]}:{self.server_port}"
        self.url = f"http://{self.host}"
        self.routes, self.requests, self.packs = {}, [], []
        self.passwords, self.tokens = {}, {}
        """Of private repositories by name; and the private ones that each valid token opens."""
        self.filters = self.version_2 = True
        self.closing = threading.Event()

    def publish(self, name, files):
        """Commit these files, and no others, to a repository. Return the commit."""
        return commit(self.root / name, files)

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


@contextmanager
def serving(root, *args, **options):
    with Site(root, *args, **options) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = gzip.decompress(body) if self.headers.get("content-encoding") else body
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(url.path, dict(parse_qsl(url.query)), headers, body)
        site.requests.append(request)
        site.closing.wait(site.latency)
        reply = site.routes.get(url.path)
        reply = reply(request) if callable(reply) else reply
        self._send(self._git(request) if reply is None else reply)

    do_POST = do_GET

    def _git(self, request):
        site = self.server
        name = request.path.removesuffix("/info/refs").removesuffix("/git-upload-pack")
        if name == request.path:
            return 404
        name = name.strip("/").removesuffix(".git").lower()
        given, password = login_of(request), site.passwords.get(name)
        is_there = (site.root / name).is_dir()
        # Like GitHub, it does not tell a missing repository from a private one.
        if given.startswith("x-access-token:"):
            if (opened := site.tokens.get(given.partition(":")[2])) is None:
                return 401, LOG_IN, "Invalid username or token."
            if not is_there or (password and name not in opened):
                return 404, PLAIN, "Repository not found."
        elif not is_there or (password and given != password):
            return 401, LOG_IN, "Repository not found."
        protocol = request.headers.get("git-protocol", "") if site.version_2 else ""
        greeting = request.path.endswith("/info/refs")
        command = ["git", "-c", f"uploadpack.allowFilter={site.filters}", "upload-pack"]
        command += ["--stateless-rpc", *["--advertise-refs"] * greeting, site.root / name]
        environment = _GIT | {"GIT_PROTOCOL": protocol}
        output = subprocess.run(
            command, input=request.body, capture_output=True, env=environment
        ).stdout
        if greeting and not protocol:
            output = b"001e# service=git-upload-pack\n0000" + output
        if b"packfile\n" in output:
            site.packs.append((name, len(output)))
        kind = "advertisement" if greeting else "result"
        return 200, {"Content-Type": f"application/x-git-upload-pack-{kind}"}, output

    def _send(self, reply):
        if reply is STALL:
            self.server.closing.wait()
            self.close_connection = True
            return
        if reply is CUT:
            reply, self.close_connection = (200, {"Content-Length": "1000"}, '{"skills": ['), True
        elif isinstance(reply, int):
            reply = reply, {}, ""
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
        body = json.dumps(body) if isinstance(body, dict | list) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


def login_of(request):
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    return base64.b64decode(value).decode() if scheme == "Basic" else ""


def git_error(words, kind="result"):
    """A refusal within git's protocol, in a greeting (`advertisement`) or after it."""
    start = "001e# service=git-upload-pack\n0000" if kind == "advertisement" else ""
    headers = {"Content-Type": f"application/x-git-upload-pack-{kind}"}
    return 200, headers, f"{start}{len(words) + 8:04x}ERR {words}"


def clawhub(skills):
    """ClawHub's routes for `skills`, which maps (owner, slug, version) to a download's reply."""

    def download(request):
        asked = [request.query.get(name) for name in ("ownerHandle", "slug", "version")]
        found = [key for key in skills if key[1] == asked[1] and asked[0] in (None, key[0])]
        if len(found) > 1:
            return 409, PLAIN, f'Ambiguous skill slug "{asked[1]}". Retry with ownerHandle.'
        if not found or asked[2] not in (None, found[0][2]):
            return 404, PLAIN, "Version not found" if found else "Skill not found"
        return skills[found[0]]

    def details(request):
        slug = request.path.rpartition("/")[2]
        matches = [{"ownerHandle": key[0], "slug": slug} for key in skills if key[1] == slug]
        if len(matches) == 1:
            return {"skill": {"slug": slug}}
        return 409, {}, {"code": "AMBIGUOUS_SKILL_SLUG", "slug": slug, "matches": matches}

    return {"/api/v1/download": download} | {f"/api/v1/skills/{key[1]}": details for key in skills}


def first(*replies):
    """A route that gives these replies in turn, and the last from then on."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def git(folder, *args, stdin=None):
    done = subprocess.run(
        ["git", "-C", folder, *args], input=stdin, env=_GIT, check=True, capture_output=True
    )
    return done.stdout.decode().strip()


def commit(folder, files, branch="trunk", when=b"1700000000 +0000"):
    """`files` maps a path to text, bytes or (git's mode, either)."""
    if not Path(folder).exists():
        Path(folder).mkdir(parents=True)
        git(folder, "init", "--bare", "--template=", f"--initial-branch={branch}")
    stream = [b"commit refs/heads/%b\nmark :1\n" % branch.encode()]
    stream.append(b"committer Test <test@example.org> %b\ndata 0\n" % when)
    if Path(folder, "refs/heads", branch).exists():
        stream.append(b"from refs/heads/%b^0\ndeleteall\n" % branch.encode())
    for path, content in files.items():
        mode, data = content if isinstance(content, tuple) else (0o100644, content)
        data = data.encode() if isinstance(data, str) else data
        if mode == 0o160000:
            stream.append(b"M 160000 %b %b\n" % (data, os.fsencode(path)))
        else:
            stream.append(
                b"M %o inline %b\ndata %d\n%b\n" % (mode, os.fsencode(path), len(data), data)
            )
    return git(folder, "fast-import", "--quiet", stdin=b"".join([*stream, b"\nget-mark :1\n"]))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            mode, data = content if isinstance(content, tuple) else (0o100644, content)
            member = zipfile.ZipInfo(path)
            member.external_attr = mode << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            mode, text = content if isinstance(content, tuple) else (0o100644, content)
            member = tarfile.TarInfo(path)
            if mode == 0o120000:
                member.type, member.linkname = tarfile.SYMTYPE, text
            else:
                member.size, member.mode = len(text.encode()), mode & 0o777
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


def sitemap(*urls, index=False):
    outer, inner = ("sitemapindex", "sitemap") if index else ("urlset", "url")
    entries = "".join(f"<{inner}><loc>{url}</loc></{inner}>" for url in urls)
    return f'<{outer} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{outer}>'
