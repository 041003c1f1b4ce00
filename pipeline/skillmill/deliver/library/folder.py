"""A library on disk: a folder of ordinary skills, to which several agents may write at once.

    NAME/                        a skill, with its `agent-provenance.json`
    .library/drafts/NAME.json    a script that no run has passed yet
    .library/runs/NAME.json      how its runs went
    .library/replaced/           every skill and draft that a later one replaced

Nothing under `.library/` is a SKILL.md, so builds and agents pass over it.
"""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from skillmill.core import provenance
from skillmill.core.errors import UsageError
from skillmill.core.provenance import Provenance
from skillmill.core.records import digest
from skillmill.deliver import trees
from skillmill.deliver.names import slug
from skillmill.rules.parse.fields import LIMITS
from skillmill.sources.trees import is_skill_file
from skillmill.warehouse import storage

Files = Mapping[str, bytes]
"""By path within a skill's folder."""
Notes = Literal["drafts", "runs"]


def folder_of(name: str) -> str:
    """`get_user` and `Get User` are both `get-user`. Other scripts and long names stay distinct."""
    is_plain = name.isascii() and len(name) <= LIMITS["name"][0]
    return slug(name) if is_plain else slug(name, digest(name.strip())[:6])


class Library:
    def __init__(self, root: Path) -> None:
        """The folder is made if need be."""
        self.root, self._own = root, root / ".library"
        self._lock = FileLock(self._own / "lock")
        with self.locked():
            storage.write(str(self._own / ".gitignore"), b"*\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes out. Each method does so, and calls may nest."""
        try:
            with self._lock:
                yield
        except OSError as error:
            raise UsageError(f"cannot use the library {self.root}: {error.strerror}") from None

    def names(self) -> list[str]:
        """Of the skills and the drafts."""
        with self.locked():
            skills = {
                file.parent.name for file in self.root.glob("*/*") if is_skill_file(file.name)
            }
            return sorted(skills | {file.stem for file in self._own.glob("drafts/*.json")})

    def read(self, name: str) -> dict[str, bytes]:
        """A skill's files, or none. Links are not followed."""
        folder = folder_of(name)
        with self.locked():
            found = trees.survey(self.root, folder, only=())
            paths = (self.root / path for path, kind in found.items() if kind != trees.LINK)
            within = (path for path in paths if path.is_file())
            return {p.relative_to(self.root / folder).as_posix(): p.read_bytes() for p in within}

    def save(self, name: str, files: Files, origin: Provenance) -> str:
        """Write a skill in place of any that an agent saved under this name. Return its folder."""
        folder, files = folder_of(name), {**files, provenance.FILE: origin.encode()}
        for path in files:
            if path.startswith("/") or ".." in path.split("/"):
                raise UsageError(f"the skill {folder} cannot hold {path!r}: it lies outside")
        with self.locked():
            self.check_name(name)
            if (before := self.read(name)) and before != files:
                self._retire(folder, _archive(before), "tar")
            present = trees.survey(self.root, folder, only=())
            trees.remove(self.root, present)
            # With the SKILL.md last, nobody finds half a skill, or one without its provenance.
            for path in sorted(files, key=lambda p: (p != provenance.FILE, is_skill_file(p))):
                storage.write(str(self.root / folder / path), files[path])
                if files[path].startswith(b"#!"):
                    (self.root / folder / path).chmod(0o755)
        return folder

    def add(self, name: str, files: Files, origin: Provenance) -> str:
        """Save a skill, but beside any other of its name: that is how trials pool their work."""
        wanted = _fingerprint(files)
        with self.locked():
            if (before := self.read(name)) and _fingerprint(before) != wanted:
                name = slug(name, wanted[:6])
                files = {path: _named(path, data, name) for path, data in files.items()}
            # A copy changes nothing, unless it shows that the skill holds an answer.
            if self.read(name) and not origin.repeats_answer:
                return folder_of(name)
            return self.save(name, files, origin)

    def check_name(self, name: str) -> None:
        """Refuse a name that is taken by what a person put in the folder."""
        place = self.root / folder_of(name)
        is_taken = place.is_file() or any(place.glob("*"))
        if place.is_symlink() or (is_taken and not (place / provenance.FILE).is_file()):
            raise UsageError(f"no agent wrote {place.name}, so it stays: choose another name")

    def note(self, kind: Notes, name: str) -> dict[str, Any] | None:
        with self.locked():
            if not (file := self._own / kind / f"{folder_of(name)}.json").is_file():
                return None
            try:
                return dict(json.loads(file.read_bytes()))
            except (ValueError, TypeError):
                raise UsageError(f"{file} is damaged: delete it") from None

    def write_note(self, kind: Notes, name: str, note: Mapping[str, Any] | None) -> None:
        """None removes it."""
        file = self._own / kind / f"{folder_of(name)}.json"
        with self.locked():
            if note is None:
                file.unlink(missing_ok=True)
                return
            if kind == "drafts" and file.is_file():
                self._retire(file.stem, file.read_bytes(), "json")
            storage.write(str(file), json.dumps(note, indent=2).encode())

    def _retire(self, folder: str, data: bytes, suffix: str) -> None:
        name = f"{folder}-{hashlib.sha256(data).hexdigest()[:12]}.{suffix}"
        storage.write(str(self._own / "replaced" / name), data)


def _named(path: str, data: bytes, name: str) -> bytes:
    """A skill's name must be that of its folder."""
    return (
        re.sub(rb"(?m)^name:[^\r\n]*", b"name: " + name.encode(), data, count=1)
        if is_skill_file(path)
        else data
    )


def _fingerprint(files: Files) -> str:
    written = sorted(path for path in files if path != provenance.FILE)
    return digest(*(f"{hashlib.sha256(files[path]).hexdigest()} {path}" for path in written))


def _archive(files: Files) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, data in sorted(files.items()):
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return archive.getvalue()
