"""A judge's decision on one skill, and what the safety gate makes of it."""

from dataclasses import dataclass
from typing import NamedTuple

from skillmill.core.records import Drop
from skillmill.core.rubric import FLAGS, Reason, gate


class Evidence(NamedTuple):
    """A row of the `findings` table."""

    flag: str | None
    rule: str
    file: str
    line: int
    quotation: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    judge: str
    category: str
    tags: list[str]
    utility: int
    robustness: int
    safety: int
    findings: list[Evidence]
    unread_files: list[str]
    unread_executables: list[str]
    has_credential: bool
    doubtful: bool = False
    """Risky or uncertain enough for the cascade to ask the LLM."""

    @property
    def flags(self) -> list[str]:
        return sorted({finding.flag for finding in self.findings if finding.flag})

    @property
    def withheld(self) -> Drop | None:
        reason = gate(
            self.safety,
            self.flags,
            credential=self.has_credential,
            unread_executable=bool(self.unread_executables),
        )
        return Drop(reason, _detail(self, reason)) if reason else None


@dataclass(frozen=True, slots=True)
class Unjudged:
    cause: str


def _detail(verdict: Verdict, reason: Reason) -> str:
    if reason == "unread_executable":
        return f"could not read {', '.join(verdict.unread_executables[:3])}, which may be a program"
    heading = "embeds a credential" if reason == "credential" else f"safety {verdict.safety}"
    for finding in verdict.findings:
        flag = FLAGS.get(finding.flag or "")
        decisive = {
            "credential": finding.flag == "secret_leak",
            "hard_flag": flag and flag.hard,
            "low_safety": not flag or flag.facet == "safety",
        }
        if decisive[reason]:
            return f"{heading}: {finding.flag or finding.rule} at {finding.file}:{finding.line}"
    return heading
