"""Knowing a folder's unchanged files without reading them, as git does."""

import hashlib
import os
import time
from collections.abc import Mapping

_SETTLED_NS = 3 * 10**9
"""Two edits within one tick of a file system's clock leave the same times. FAT's tick is 2 s."""


class Stamps:
    """The SHA-256 of files by their stamps. An edit, a move or a copy gives a file another."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self.known = known
        self.seen: dict[str, str] = {}
        """For the next reading."""
        self._settled = time.time_ns() - _SETTLED_NS

    def of(self, location: str, status: os.stat_result) -> str | None:
        """A file that has only just changed has no stamp, since it could change again unseen."""
        modified, changed = status.st_mtime_ns, status.st_ctime_ns
        if max(modified, changed) >= self._settled:
            return None
        facts = f"{status.st_ino} {status.st_size} {modified} {changed} {location}"
        return hashlib.blake2b(os.fsencode(facts), digest_size=16).hexdigest()
