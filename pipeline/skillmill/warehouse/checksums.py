"""Holding a file to the size and SHA-256 that were recorded when it was written."""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal

from skillmill.core.errors import RunError
from skillmill.warehouse import storage

Fault = Literal["missing", "truncated", "altered"]


class DamagedError(RunError):
    """A file is not as it was written. The message names it, and the remedy."""


def entry(data: bytes) -> dict[str, Any]:
    return {"sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}


def measure(location: str) -> dict[str, Any]:
    """Return the `entry` of a stored file."""
    if storage.is_remote(location):
        return entry(storage.read(location))
    with open(location, "rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "bytes": file.tell()}


def fault(location: str, expected: Mapping[str, Any]) -> tuple[Fault, str] | None:
    try:
        found = measure(location)
    except FileNotFoundError:
        return "missing", "it is missing"
    if found["bytes"] != expected["bytes"]:
        sizes = f"{found['bytes']:,} bytes, not {expected['bytes']:,}"
        return "truncated" if found["bytes"] < expected["bytes"] else "altered", sizes
    if found["sha256"] != expected["sha256"]:
        return "altered", "its SHA-256 is not the one recorded"
    return None
