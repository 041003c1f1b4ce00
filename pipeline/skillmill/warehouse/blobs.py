"""Every fetched file, compressed and stored once under its SHA-256."""

import hashlib

import zstandard

from skillmill.core.errors import RunError
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout


def location(layout: Layout, sha256: str) -> str:
    return layout.private("blobs", sha256[:2], sha256)


def put(layout: Layout, data: bytes) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    target = location(layout, sha256)
    if not storage.exists(target):
        storage.write(target, zstandard.compress(data, 1))
    return sha256


def get(layout: Layout, sha256: str) -> bytes:
    source = location(layout, sha256)
    try:
        data = zstandard.decompress(storage.read(source))
    except (FileNotFoundError, zstandard.ZstdError):
        data = None
    if data is None or hashlib.sha256(data).hexdigest() != sha256:
        raise RunError(
            f"{source} is missing or damaged: run `skillmill prune --fetched` and build again"
        )
    return data
