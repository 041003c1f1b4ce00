"""Serving the page on this machine alone."""

import errno
import socket

import uvicorn

from skillmill.core.errors import UsageError
from skillmill.review.site.app import make_app
from skillmill.review.site.desk import Desk

USUAL_PORT = 7455


def listen(port: int | None) -> socket.socket:
    """With no port, take the usual one or, if that is in use, any."""
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(0)
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise UsageError(f"cannot listen on port {port}: {cause}") from None


def make_server(desk: Desk) -> uvicorn.Server:
    config = uvicorn.Config(
        make_app(desk), log_level="warning", lifespan="off", ws="none", proxy_headers=False
    )
    return uvicorn.Server(config)
