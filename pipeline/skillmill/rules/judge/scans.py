"""What is known of a skill's safety, with the evidence, and whether that withholds the skill."""

from dataclasses import dataclass
from typing import NamedTuple

from skillmill.core.records import Drop
from skillmill.core.rubric import FLAGS, LOWEST_SAFETY, RISKS, Reason, Risk, gate, gravest


class Evidence(NamedTuple):
    """A row of the `findings` table."""

    flag: str | None
    rule: str
    file: str
    line: int
    quotation: str
    risk: Risk = "clear"


@dataclass(frozen=True, kw_only=True)
class Scan:
    risk: Risk
    safety: int
    findings: list[Evidence]
    unread_files: list[str]
    unread_executables: list[str]
    has_credential: bool

    @property
    def flags(self) -> list[str]:
        return sorted({finding.flag for finding in self.findings if finding.flag})

    @property
    def withheld(self) -> Drop | None:
        """Why no setting would release the skill."""
        reason = gate(
            self.safety,
            self.flags,
            credential=self.has_credential,
            unread_executable=bool(self.unread_executables),
        )
        return Drop(reason, _detail(self, reason)) if reason else None

    def withheld_at(
        self, max_risk: Risk, pardoned: Risk | None = None, min_safety: int = LOWEST_SAFETY
    ) -> Drop | None:
        """`pardoned` is the risk that a person accepted in these files. It covers no credential."""
        if pardoned and gravest(self.risk, pardoned) == pardoned and not self.has_credential:
            return None
        if self.withheld:
            return self.withheld
        if RISKS.index(self.risk) > RISKS.index(max_risk):
            return Drop("over_max_risk", f"its risk is {self.risk}, and --max-risk is {max_risk}")
        if self.safety < min_safety:
            detail = f"its safety is {self.safety}, and --min-safety is {min_safety}"
            return Drop("under_min_safety", detail)
        return None


def _detail(scan: Scan, reason: Reason) -> str:
    if reason == "unread_executable":
        return f"could not read {', '.join(scan.unread_executables[:3])}, which may be a program"
    heading = "embeds a credential" if reason == "credential" else f"safety {scan.safety}"
    for finding in scan.findings:
        flag = FLAGS.get(finding.flag or "")
        decisive = {
            "credential": finding.flag == "secret_leak",
            "hard_flag": flag and flag.hard,
            "low_safety": not flag or flag.facet == "safety",
        }
        if decisive[reason]:
            return f"{heading}: {finding.flag or finding.rule} at {finding.file}:{finding.line}"
    return heading
