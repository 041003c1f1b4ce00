"""What a check finds. The fields are the keys of `--format json`."""

from dataclasses import dataclass
from typing import Literal

from skillmill.core.errors import UsageError
from skillmill.core.rubric import RISKS, Risk

Level = Literal["caution", "suspect", "dangerous"]


@dataclass(frozen=True)
class Finding:
    rule: str
    flag: str | None
    file: str
    line: int
    quotation: str
    risk: Risk
    advice: str


@dataclass(frozen=True)
class Problem:
    """What the Agent Skills specification or a host would refuse."""

    code: str
    file: str
    line: int
    message: str
    mend: str


@dataclass(frozen=True)
class Applied:
    """The ruling that decides whether a skill passes."""

    kind: Literal["keep", "drop"]
    reason: str


@dataclass(frozen=True)
class Copy:
    """A skill of the corpus, and the share of runs of words that it has in common with another."""

    skill_id: str
    name: str
    repo: str
    similarity: float


@dataclass(frozen=True, kw_only=True)
class CheckedSkill:
    """What `check` found in one skill, or in the plugin around some. See docs/check.md."""

    path: str
    name: str | None = None
    kind: Literal["skill", "plugin"] = "skill"
    risk: Risk | Literal["not_scanned"] = "not_scanned"
    safety: int | None = None
    flags: tuple[str, ...] = ()
    license: str | None = None
    license_status: str | None = None
    problems: tuple[Problem, ...] = ()
    findings: tuple[Finding, ...] = ()
    unread_files: tuple[str, ...] = ()
    folder: str
    """What the `file` of a finding or a problem is relative to."""
    archive: str | None = None
    content_hash: str | None = None
    withheld: str | None = None
    """Why a build with the same settings would not release it, duplicates aside."""
    ruling: Applied | None = None
    hosts: tuple[str, ...] = ()
    status: Literal["approved", "modified", "outdated", "withdrawn", "unknown"] | None = None
    status_detail: str | None = None
    nearest: Copy | None = None

    def fails(self, on: Level = "suspect", *, strict: bool = False) -> bool:
        """Whether it makes `skillmill check` exit with status 1."""
        if on not in RISKS[1:]:
            raise UsageError(f"the level must be one of {', '.join(RISKS[1:])}, not {on!r}")
        if self.risk == "not_scanned" or (strict and self.problems):
            return True
        if self.ruling:
            return self.ruling.kind == "drop"
        return RISKS.index(self.risk) >= RISKS.index(on)
