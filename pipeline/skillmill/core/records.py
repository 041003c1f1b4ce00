"""The values that stages hand to each other, and how ids and hashes derive from them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Tier = Literal["vendor", "curated", "community", "aggregator", "agent"]
TIERS: tuple[Tier, ...] = ("vendor", "curated", "community", "aggregator", "agent")
"""How far a source is trusted, from most to least. A skill that an agent wrote has the last."""


@dataclass(frozen=True, slots=True)
class File:
    """A file of a repository. Its bytes are in the blob store under `sha256`."""

    path: str
    sha256: str | None
    """None when the bytes were not stored, in which case `problem` says why."""
    size: int
    mode: int
    """As git records it: 0o100644, 0o100755, 0o120000 (link) or 0o160000 (submodule)."""
    problem: str | None = None
    pack: str | None = field(default=None, compare=False, repr=False)
    """The pack that holds its bytes in a warehouse, unless they are loose."""


@dataclass(frozen=True, slots=True)
class Folder:
    """One SKILL.md as found, before anything has read it."""

    path: str
    """Of the SKILL.md, within its repository."""
    files: tuple[File, ...]
    """The SKILL.md first, then its bundle, by path relative to the skill's folder."""
    inherited: tuple[File, ...] = ()
    """Files outside the bundle that may state its licence, by path within the repository: licence
    files, NOTICEs, READMEs and manifests. Those above a checkout's subfolder start with `../`.
    Those over a link's target are here too, with the SKILL.md of any skill that it lies in."""
    refusal: tuple[str, str] | None = None
    """A reason code and its detail, when the skill is past a limit or could not be read."""
    stated_license: str | None = None
    """For a row of a table: what its licence column says."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One repository, or one download, at one commit."""

    repo: str
    commit: str
    tier: Tier
    source: str
    """The registry entry that names it, else the first by name of those that listed it."""
    parts: tuple[tuple[str, int], ...]
    """Blobs that each list a few hundred `Folder`s, with how many; see `warehouse.blobs`."""
    site_license: str | None = None
    """For a download: the licence that its registry entry declares for the whole site."""
    first_party: bool = False


class Drop(NamedTuple):
    """Why a rule refuses a skill: a stable reason code, and the cause in words."""

    reason: str
    detail: str


def digest(*parts: str) -> str:
    """Hash a sequence of strings to 32 hex digits, with no ambiguity about where each ends."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass")
        hasher.update(b"%d:%b" % (len(data), data))
    return hasher.hexdigest()[:32]


def skill_id(repo: str, path: str) -> str:
    """Identify a skill by where it lives, so that the id outlives edits."""
    return digest(repo, path)[:16]


def content_hash(files: Iterable[File]) -> str:
    """Hash a whole skill folder: every file's name, mode and bytes."""
    ordered = sorted(files, key=lambda file: file.path)
    return digest(*(f"{f.mode:o} {f.sha256 or f.problem} {f.path}" for f in ordered))
