"""Knowing a folder's unchanged files without reading them, as git does."""

import hashlib
import os
import struct
import time
from collections.abc import Container

_SETTLED_NS = 3 * 10**9
"""Two edits within one tick of a file system's clock leave the same times. FAT's tick is 2 s."""
_RECORD = struct.Struct("16s32s")
"""A stamp and a SHA-256."""


class Stamps:
    """The SHA-256 of files by their stamps. An edit, a move or a copy gives a file another."""

    def __init__(self) -> None:
        self.seen = bytearray()
        """For the next reading to `learn`."""
        self._known: dict[bytes, str] = {}
        self._settled = time.time_ns() - _SETTLED_NS

    def of(self, location: str, status: os.stat_result) -> bytes | None:
        """A file that has only just changed has no stamp, since it could change again unseen."""
        modified, changed = status.st_mtime_ns, status.st_ctime_ns
        if modified >= self._settled or changed >= self._settled:
            return None
        facts = f"{status.st_ino} {status.st_mode} {status.st_size} {modified} {changed} {location}"
        return hashlib.blake2b(facts.encode("utf-8", "surrogatepass"), digest_size=16).digest()

    def learn(self, seen: bytes, stored: Container[str]) -> None:
        records = ((stamp, sha256.hex()) for stamp, sha256 in _RECORD.iter_unpack(seen))
        self._known = {stamp: sha256 for stamp, sha256 in records if sha256 in stored}

    def recall(self, stamp: bytes) -> str | None:
        return self._known.pop(stamp, None)

    def remember(self, stamp: bytes, sha256: str) -> None:
        self.seen += _RECORD.pack(stamp, bytes.fromhex(sha256))
