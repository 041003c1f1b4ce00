"""Released skills as installable folders, byte for byte, with their licences.

A release may have come from anyone, so no name, path or mode in it is trusted, and only plain
files are made. Folders are written in a temporary one, and moved into place when all are whole.
"""

import hashlib
import itertools
import os
import re
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.installed import TERMS
from skillmill.sources.limits import DEPTH
from skillmill.warehouse.database import Database
from skillmill.warehouse.missing import missing_files
from skillmill.warehouse.reader import Warehouse, database_of
from skillmill.warehouse.releases import Location

_NAME_BYTES = 100
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


@dataclass(frozen=True)
class _Entry:
    """One file to write: a blob, or a text that the release holds in full."""

    path: str
    sha256: str | None
    mode: int = 0o100644
    text: str = ""


def export_skills(
    warehouse: Warehouse, skill_ids: Iterable[str], to: Location, overwrite: bool = False
) -> dict[str, Path]:
    """Write each skill into a folder of its own under `to`, and map the ids to those folders.

    If a folder is already there, nothing at all is written unless `overwrite` is set.
    """
    database = database_of(warehouse)
    ids = list(dict.fromkeys(skill_ids))
    if not ids:
        return {}
    names = _folder_names(database, ids)
    folders = {skill_id: Path(to, names[skill_id]) for skill_id in ids}
    for folder in folders.values():
        _check_free(folder, overwrite)
    entries = _entries(database, names)
    try:
        os.makedirs(to, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".skillmill-", dir=to)
    except OSError as error:
        raise UsageError(f"cannot write to {os.fspath(to)}: {error.strerror}") from None
    with scratch:
        new, old = Path(scratch.name, "new"), Path(scratch.name, "old")
        _write(database, {new / names[skill_id]: entries[skill_id] for skill_id in ids})
        old.mkdir()
        for folder in folders.values():
            if overwrite and os.path.lexists(folder):
                folder.rename(old / folder.name)
            (new / folder.name).rename(folder)
    for skill in _rows(database, "SELECT skill_id, risk FROM skills", ids):
        if skill["risk"] == "suspect":
            name, why = names[skill["skill_id"]], f"skillmill why {skill['skill_id']}"
            progress.note(f"{name} is suspect: read `{why}` before you use it")
    return folders


def _rows(database: Database, select: str, ids: Sequence[str]) -> list[dict[str, Any]]:
    return database.dicts(f"{select} WHERE skill_id IN (SELECT unnest(?)) ORDER BY ALL", [ids])


def _folder_names(database: Database, ids: Sequence[str]) -> dict[str, str]:
    """Name folders after their skills. Skills that would share a name add their ids."""
    rows = _rows(database, "SELECT skill_id, name FROM skills", ids)
    names = {row["skill_id"]: _safe_name(row["name"] or "") for row in rows}
    for skill_id in ids:
        if skill_id not in names:
            raise UsageError(f"{skill_id} is not a skill of release {database.release.name}")
    # This repeats only if a skill is named like another's name and id together.
    for _ in ids:
        uses = Counter(map(_folded, names.values()))
        if len(uses) == len(names):
            return names
        for skill_id, name in names.items():
            if uses[_folded(name)] > 1:
                names[skill_id] = f"{name}-{_safe_name(skill_id)}"
    raise RunError("the release's skill ids are not distinct: run `skillmill verify`")


def _safe_name(name: str) -> str:
    words = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFC", name))
    short = words.encode()[:_NAME_BYTES].decode(errors="ignore").strip("-.") or "skill"
    return f"skill-{short}" if _DEVICE.match(short) else short


def _folded(name: str) -> str:
    """What a file system that ignores case and composition would compare."""
    return unicodedata.normalize("NFD", name).casefold()


def _check_free(folder: Path, overwrite: bool) -> None:
    if not os.path.lexists(folder):
        return
    if not overwrite:
        raise UsageError(f"{folder} exists, so nothing was written: give --overwrite to replace it")
    # A skill chooses its own name, which must not be a way to delete `Documents`.
    replaceable = folder.is_symlink() or (
        folder.is_dir()
        and any(name.lower() == "skill.md" for name in os.listdir(folder) or ["skill.md"])
    )
    if not replaceable:
        raise UsageError(f"{folder} is not a skill's folder, so it will not be replaced")


def _entries(database: Database, names: Mapping[str, str]) -> dict[str, list[_Entry]]:
    ids = list(names)
    entries: dict[str, list[_Entry]] = {skill_id: [] for skill_id in ids}
    for skill_id, path, cause in missing_files(database, ids):
        progress.note(f"{names[skill_id]}: {path} is not in the release ({cause})")
    for file in _rows(database, "SELECT skill_id, path, sha256, mode FROM files", ids):
        name, path = names[file["skill_id"]], file["path"] or ""
        if file["sha256"] is None:
            continue
        if not _is_safe(path):
            raise RunError(f"{name} has an unsafe path, so nothing was written: {path[:200]!r}")
        entries[file["skill_id"]].append(_Entry(path, file["sha256"], file["mode"] or 0))
    for skill_id, found in entries.items():
        if not found:
            raise RunError(f"the release has no files for {skill_id}: run `skillmill verify`")
    texts = "SELECT skill_id, kind, path, sha256, license, if(sha256 IS NULL, text, '') AS text"
    for text in _rows(database, f"{texts} FROM license_texts", ids):
        _add_license(entries[text["skill_id"]], text)
    return entries


def _is_safe(path: str) -> bool:
    forbidden = "\0\\:" if os.name == "nt" else "\0"
    # Git runs what the configuration and hooks in a `.git` folder say.
    parts = set(path.lower().split("/"))
    is_plain = not parts & {"", ".", "..", ".git"} and not set(forbidden) & set(path)
    return is_plain and path.count("/") <= DEPTH


def _add_license(entries: list[_Entry], text: Mapping[str, Any]) -> None:
    """Put a licence or notice beside the SKILL.md, unless the folder has that text already."""
    if text["sha256"] and any(entry.sha256 == text["sha256"] for entry in entries):
        return
    given = PurePosixPath(text["path"]).name if text["path"] else f"LICENSE-{text['license']}.txt"
    name = re.sub(r"(?i)^(?:licen[cs]e|copying|notice)", lambda word: word[0].upper(), given)
    if not TERMS.fullmatch(name):
        name = f"{'NOTICE' if text['kind'] == 'notice' else 'LICENSE'}-{name}"
    wanted = PurePosixPath(_safe_name(name))
    taken = {_folded(entry.path.partition("/")[0]) for entry in entries}
    numbered = (f"{wanted.stem}-{n}{wanted.suffix}" for n in itertools.count(2))
    choices = itertools.chain([wanted.name], numbered)
    free = next(choice for choice in choices if _folded(choice) not in taken)
    entries.append(_Entry(free, text["sha256"], text=text["text"] or ""))


def _write(database: Database, folders: Mapping[Path, Sequence[_Entry]]) -> None:
    places: dict[str, list[tuple[Path, _Entry]]] = defaultdict(list)
    for folder, entries in folders.items():
        for entry in entries:
            (folder / entry.path).parent.mkdir(parents=True, exist_ok=True)
            if entry.sha256:
                places[entry.sha256].append((folder, entry))
            else:
                _create(folder / entry.path, entry.text.encode(), entry.mode)
    for sha256, content in _blobs(database, list(places)):
        for folder, entry in places.pop(sha256, ()):
            _create(folder / entry.path, content, entry.mode)
    if places:
        folder, entry = places.popitem()[1][0]
        raise RunError(f"the release lacks {folder.name}/{entry.path}: run `skillmill verify`")


def _blobs(database: Database, wanted: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    query = "SELECT sha256, content FROM blobs WHERE sha256 IN (SELECT unnest(?))"
    for sha256, content in database.stream(query, [wanted])[1]:
        if hashlib.sha256(content or b"").hexdigest() != sha256:
            raise RunError(f"the blob {sha256} has been altered: run `skillmill verify`")
        yield sha256, content or b""


def _create(path: Path, content: bytes, mode: int) -> None:
    try:
        with open(path, "xb") as file:
            file.write(content)
    except FileExistsError:
        raise RunError(f"a skill has two files named {path.name}: nothing was written") from None
    path.chmod(0o755 if mode & 0o100 else 0o644)
