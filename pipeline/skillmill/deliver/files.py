"""Skills' files on a disk, byte for byte, with their licences.

A release may have come from anyone, so no path or mode in it is trusted, and only plain files
are made.
"""

import hashlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from skillmill.core.errors import RunError
from skillmill.core.installed import TERMS
from skillmill.deliver.names import folded, safe_name
from skillmill.deliver.subsets import rows_of
from skillmill.sources.limits import DEPTH
from skillmill.warehouse.database import Database


@dataclass(frozen=True)
class Entry:
    """One file to write: a blob, or a text that the release holds in full."""

    path: str
    sha256: str | None
    mode: int = 0o100644
    text: str = ""


def list_files(database: Database, names: Mapping[str, str]) -> dict[str, list[Entry]]:
    """Map each id to the files of its folder, whose name is for messages."""
    ids = list(names)
    entries: dict[str, list[Entry]] = {skill_id: [] for skill_id in ids}
    for file in rows_of(database, "SELECT skill_id, path, sha256, mode FROM files", ids):
        name, path = names[file["skill_id"]], file["path"] or ""
        if file["sha256"] is None:
            continue
        if not _is_safe(path):
            raise RunError(f"{name} has an unsafe path, so nothing was written: {path[:200]!r}")
        entries[file["skill_id"]].append(Entry(path, file["sha256"], file["mode"] or 0))
    for skill_id, found in entries.items():
        if not found:
            raise RunError(f"the release has no files for {skill_id}: run `skillmill verify`")
    texts = "SELECT skill_id, kind, path, sha256, license, if(sha256 IS NULL, text, '') AS text"
    for text in rows_of(database, f"{texts} FROM license_texts", ids):
        _add_license(entries[text["skill_id"]], text)
    return entries


def _is_safe(path: str) -> bool:
    forbidden = "\0\\:" if os.name == "nt" else "\0"
    # Git runs what the configuration and hooks in a `.git` folder say.
    parts = set(path.lower().split("/"))
    is_plain = not parts & {"", ".", "..", ".git"} and not set(forbidden) & set(path)
    return is_plain and path.count("/") <= DEPTH


def _add_license(entries: list[Entry], text: Mapping[str, Any]) -> None:
    """Put a licence or notice beside the SKILL.md, unless the folder has that text already."""
    if text["sha256"] and any(entry.sha256 == text["sha256"] for entry in entries):
        return
    given = PurePosixPath(text["path"]).name if text["path"] else f"LICENSE-{text['license']}.txt"
    name = re.sub(r"(?i)^(?:licen[cs]e|copying|notice)", lambda word: word[0].upper(), given)
    if not TERMS.fullmatch(name):
        name = f"{'NOTICE' if text['kind'] == 'notice' else 'LICENSE'}-{name}"
    wanted = PurePosixPath(safe_name(name))
    taken = {folded(entry.path.partition("/")[0]) for entry in entries}
    numbered = (f"{wanted.stem}-{n}{wanted.suffix}" for n in itertools.count(2))
    choices = itertools.chain([wanted.name], numbered)
    free = next(choice for choice in choices if folded(choice) not in taken)
    entries.append(Entry(free, text["sha256"], text=text["text"] or ""))


def write_files(database: Database, folders: Mapping[Path, Sequence[Entry]]) -> None:
    """Fill new folders. After a failure, some may be there in part."""
    places: dict[str, list[tuple[Path, Entry]]] = defaultdict(list)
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
