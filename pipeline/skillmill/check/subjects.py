"""What is checked: a skill or a plugin, with its files and where they were found."""

import hashlib
import os
import posixpath
import tempfile
from dataclasses import dataclass
from typing import Literal

from skillmill.check.disk import DiskTree
from skillmill.core.records import File, Folder
from skillmill.sources.files import Files
from skillmill.sources.trees import above, as_text, folder_of

Kind = Literal["skill", "plugin"]

_IN_MEMORY = 64 << 20


@dataclass(frozen=True)
class Source:
    """A folder, an archive or a commit."""

    files: Files
    shown: str
    """Its place in the user's own words, as a prefix."""
    real: str
    """The same with no link in it, which is equal for two ways to one place."""
    repo: str
    """What a build would call it."""
    archive: str | None = None
    """The file on this machine that it is packed in."""

    @property
    def disk(self) -> DiskTree | None:
        return self.files.tree if isinstance(self.files.tree, DiskTree) else None

    def ships(self, home: str, path: str) -> bool:
        """Whether a file is known to come with its skill, and not to have been made here."""
        folder = home if path.startswith(home) else ""
        return not self.disk or self.disk.is_tracked(folder, path.removeprefix(folder))

    def holds(self, home: str, name: str) -> bool:
        """Whether a path leads somewhere, from a skill's folder or from one above it."""
        if self.disk:
            folders = above(f"{self.real}{home}")
            return any(os.path.exists(folder + name) for folder in folders if folder)
        paths = (posixpath.normpath(folder + name) for folder in above(home))
        return any(path in self.files.modes for path in paths)


@dataclass(frozen=True)
class Subject:
    source: Source
    path: str
    """Of the SKILL.md or the plugin's manifest, within the source."""
    folder: Folder
    """As a build would record it."""
    plugin_home: str | None = None
    extras: tuple[File, ...] = ()
    """The further files that an agent may come to, though a build would leave them out."""
    left_out: tuple[str, ...] = ()
    """The rest of those."""

    @property
    def kind(self) -> Kind:
        return "skill" if self.plugin_home is None else "plugin"

    @property
    def home(self) -> str:
        """The folder, as a prefix, that its files are named from."""
        return folder_of(self.path) if self.plugin_home is None else self.plugin_home

    @property
    def shown(self) -> str:
        return _shown(self.source.shown + self.path)

    @property
    def shown_home(self) -> str:
        return _shown(self.source.shown + self.home)

    @property
    def real(self) -> str:
        return self.source.real + self.path


def _shown(path: str) -> str:
    return as_text(path).rstrip("/") or "."


class Store:
    """Files by their SHA-256. Past the first few, they wait on disk."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._spans: dict[str, tuple[int, int]] = {}

    def put(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 not in self._spans:
            self._spans[sha256] = self._file.seek(0, os.SEEK_END), len(data)
            self._file.write(data)
        return sha256

    def get(self, sha256: str) -> bytes:
        start, size = self._spans[sha256]
        self._file.seek(start)
        return self._file.read(size)

    def close(self) -> None:
        self._file.close()
