"""One skill as a value, which is what a rule takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from skillmill.core.records import File


@dataclass(frozen=True, kw_only=True)
class Document:
    """A SKILL.md as its author meant it. No text in it holds a NUL or a lone surrogate."""

    name: str
    description: str
    body: str
    front_matter: Mapping[str, Any]
    """Every field. Scalars are the text that was written; `tags` and `allowed-tools` are lists."""
    license_field: str | None
    tags: tuple[str, ...]
    """The author's own."""
    allowed_tools: tuple[str, ...]
    repairs: tuple[str, ...]
    """What the parser had to mend in order to read the file."""
    spec_issues: tuple[str, ...]
    """Where the file departs from the Agent Skills specification."""


@dataclass(frozen=True, kw_only=True)
class Skill(Document):
    """A SKILL.md with its bundle.

    `check.folders.read_skills` makes skills from a folder, and `warehouse.shards.skills` from rows.
    """

    path: str
    """Of the SKILL.md, within its repository."""
    files: tuple[File, ...]
    """The SKILL.md first, then its bundle, by path relative to the skill's folder."""
    load: Callable[[str], bytes] = field(compare=False, repr=False)
    """From a file's SHA-256 to its bytes, which stay where they are until a rule asks."""

    def read(self, file: File) -> bytes | None:
        """Return a file's bytes, or None if they were not stored."""
        return self.load(file.sha256) if file.sha256 else None
