"""All that can be found in a skill's files by reading them, before any score is guessed."""

from collections.abc import Sequence

from skillmill.core.records import File
from skillmill.core.rubric import HIGHEST_SAFETY, capped, gate, gravest
from skillmill.core.skill import Skill
from skillmill.rules.judge.quality import find_flaws
from skillmill.rules.judge.scans import Evidence, Scan
from skillmill.rules.safety.analysis import Analysis, analyse, scan


def scan_skill(skill: Skill) -> Scan:
    analysis = scan(skill)
    return _summarise(analysis, find_flaws(skill, analysis.texts))


def scan_files(files: Sequence[tuple[File, bytes | None]]) -> Scan:
    """Scan a folder whose SKILL.md could not be parsed. A laxer host may load it all the same."""
    return _summarise(analyse(files), [])


def _summarise(analysis: Analysis, flaws: list[Evidence]) -> Scan:
    findings = [
        Evidence(f.flag, f.rule, f.file, f.line, f.quotation, f.risk) for f in analysis.findings
    ]
    findings += (
        Evidence(None, "unread-executable", path, 1, "", "suspect")
        for path in analysis.unread_executables
    )
    flags = {finding.flag for finding in findings if finding.flag}
    safety = capped("safety", analysis.safety, flags)
    condemned = gate(safety, flags, credential=analysis.has_credential)
    risk = "dangerous" if condemned else gravest(analysis.risk, *(f.risk for f in findings))
    return Scan(
        risk=risk,
        safety=safety if condemned else min(safety, HIGHEST_SAFETY[risk]),
        findings=findings + flaws,
        unread_files=list(analysis.unread),
        unread_executables=list(analysis.unread_executables),
        has_credential=analysis.has_credential,
    )
