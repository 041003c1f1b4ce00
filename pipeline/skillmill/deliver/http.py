"""The MCP server over streamable HTTP: where it listens, and whom it answers."""

import hashlib
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from skillmill.core import progress
from skillmill.core.errors import UsageError

TOKEN = "SKILLMILL_SERVE_TOKEN"
_SHORTEST_TOKEN = 16
_HOST = r"[\w.-]+|\[[\da-f:.]+\]"


@dataclass(frozen=True)
class Door:
    host: str
    """As a URL has it: an IPv6 address is in brackets."""
    port: int
    names: tuple[str, ...]
    """What a request's Host and Origin may name."""
    token: str | None = field(repr=False)


def read_door(address: str, names: Sequence[str]) -> Door:
    """Read `[HOST:]PORT`, and the token from the environment. Refuse what would be unsafe."""
    given = re.fullmatch(rf"(?ai)(?:({_HOST}):)?(\d{{1,5}})", address.strip())
    if not given or int(given[2]) > 65535:
        raise UsageError(f"--http takes a port or HOST:PORT, as in 127.0.0.1:8000, not {address!r}")
    for name in names:
        if not re.fullmatch(f"(?ai){_HOST}", name):
            raise UsageError(f"--allow-host takes a name alone, with no scheme or port: {name!r}")
    host, token = given[1] or "127.0.0.1", os.environ.get(TOKEN)
    if token is not None and not re.fullmatch("[!-~]+", token := token.strip()):
        raise UsageError(f"{TOKEN} must be one word of ASCII, and not empty")
    # A name besides loopback's means that a proxy brings requests from elsewhere.
    if not all(map(_is_loopback, (host, *names))) and len(token or "") < _SHORTEST_TOKEN:
        raise UsageError(
            f"other machines could reach this server: set {TOKEN} to a secret of at least "
            f"{_SHORTEST_TOKEN} characters"
        )
    if host in ("0.0.0.0", "[::]") and not names:
        raise UsageError(f"say by what name clients will reach {host}: give --allow-host")
    return Door(host, int(given[2]), (host, *names, "localhost", "127.0.0.1", "[::1]"), token)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def serve_http(server: MCPServer, door: Door) -> None:
    """Answer at `/mcp` until interrupted."""
    hosts = [f"{name}{port}" for name in door.names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    app = server.streamable_http_app(
        # With no sessions, a restart or a second server behind a proxy goes unnoticed.
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
    )
    family = socket.AF_INET6 if ":" in door.host else socket.AF_INET
    try:
        listener = socket.create_server((door.host.strip("[]"), door.port), family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {door.host}:{door.port}: {error.strerror}") from None
    config = uvicorn.Config(
        _guarded(app, door.token) if door.token else app,
        ws="none",
        log_level="warning",
        timeout_graceful_shutdown=5,
    )
    with listener:
        progress.note(f"listening at http://{door.host}:{listener.getsockname()[1]}/mcp")
        await uvicorn.Server(config).serve([listener])


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    # Digests are compared, so that the time does not even give away the token's length.
    expected = hashlib.sha256(token.encode()).digest()
    refusal = PlainTextResponse("Give the bearer token.", 401, {"WWW-Authenticate": "Bearer"})

    def has_token(scope: Scope) -> bool:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        digest = hashlib.sha256(given.strip()).digest()
        return hmac.compare_digest(digest, expected) and scheme.lower() == b"bearer"

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        admitted = scope["type"] == "lifespan" or has_token(scope)
        await (app if admitted else refusal)(scope, receive, send)

    return guard
