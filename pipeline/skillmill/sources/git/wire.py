"""The two commands of git's protocol version 2 over HTTP. See gitprotocol-v2(5)."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from skillmill.sources.git import clones
from skillmill.sources.http import hosts
from skillmill.sources.http.web import Web
from skillmill.sources.records import CrawlError

_END, _NEXT_SECTION = b"0000", b"0001"
_DATA, _FATAL = b"\x01", b"\x03"
_REF = re.compile(rb"([0-9a-f]{40}) (\S+)(?: peeled:([0-9a-f]{40}))?")


def headers() -> dict[str, str]:
    return {"Git-Protocol": "version=2", "User-Agent": hosts.git_user_agent()}


def fetch_abilities(greeting: bytes) -> set[str]:
    """What a server's `fetch` can do; nothing, unless it speaks version 2 with SHA-1."""
    abilities = re.search(rb"[0-9a-f]{4}fetch=([ -~]*)", greeting[:4096])
    if not abilities or b"version 2" not in greeting[:64] or b"object-format=sha256" in greeting:
        return set()
    return set(abilities[1].decode().split())


def list_refs(web: Web, url: str, names: Sequence[str]) -> dict[str, str]:
    """Map refs to commits, through any annotated tag."""
    lines = _command(web, url, "ls-refs", ["peel", *(f"ref-prefix {name}" for name in names)])
    found = filter(None, map(_REF.match, lines))
    return {ref[2].decode(errors="replace"): (ref[3] or ref[1]).decode() for ref in found}


def fetch(web: Web, url: str, wants: Sequence[str], pack: Path) -> None:
    """Write the objects that are wanted, and no file that is not, as a pack."""
    options = ["filter blob:none", "ofs-delta", "no-progress", "done"]
    lines = _command(web, url, "fetch", [*wants, *options])
    if not any(line.rstrip() == b"packfile" for line in lines):
        raise CrawlError("malformed", "the server sent no pack")
    with pack.open("wb") as file:
        for line in lines:
            if line.startswith(_DATA):
                file.write(line[1:])
            elif line.startswith(_FATAL):
                raise CrawlError("server_error", "the server gave up on a pack", retry=True)


def _command(web: Web, url: str, name: str, arguments: Sequence[str]) -> Iterator[bytes]:
    body = b"".join([_line(f"command={name}"), _NEXT_SECTION, *map(_line, arguments), _END])
    kinds = {
        "Content-Type": "application/x-git-upload-pack-request",
        "Accept": "application/x-git-upload-pack-result",
        "Accept-Encoding": "identity",
    }
    with tempfile.TemporaryFile() as spool:
        reply = web.post(f"{url}/git-upload-pack", headers() | kinds, body, spool)
        if reply.code != 200:
            raise reply.failure()
        spool.seek(0)
        yield from _lines(spool)


def _line(text: str) -> bytes:
    data = f"{text}\n".encode()
    return b"%04x%b" % (len(data) + 4, data)


def _lines(reply: IO[bytes]) -> Iterator[bytes]:
    while (prefix := reply.read(4)) != _END:
        if not re.fullmatch(rb"[0-9a-f]{4}", prefix):
            raise CrawlError(
                "interrupted", "the server's reply is cut short or garbled", retry=True
            )
        line = reply.read(max(0, int(prefix, 16) - 4))
        if line.startswith(b"ERR "):
            raise clones.failure(line.decode(errors="replace"))
        yield line
