"""Results as one list of things to tell, each at a file and a line, for a forge to show."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from skillmill.check.results import CheckedSkill, Finding, Level
from skillmill.core.rubric import RISKS

Severity = Literal["error", "warning", "note"]


class Notice(NamedTuple):
    rule: str
    level: Severity
    """An error is what fails the check."""
    path: str
    line: int
    message: str
    advice: str
    risk: str | None = None
    pardon: str | None = None


def notices(skill: CheckedSkill, fail_on: Level, strict: bool) -> list[Notice]:
    told = [*_of_findings(skill, fail_on)]
    for one in skill.problems:
        level: Severity = "error" if strict or skill.risk == "not_scanned" else "warning"
        path = path_of(skill, one.file)
        told.append(Notice(one.code, level, path, one.line, one.message, one.mend))
    if skill.ruling and skill.ruling.kind == "drop":
        message = f"a ruling drops this skill: {skill.ruling.reason}"
        told.append(Notice("ruled_out", "error", skill.path, 1, message, "Remove the skill."))
    if skill.fails(fail_on, strict=strict) and all(one.level != "error" for one in told):
        message = f"its risk is {skill.risk}, with a safety of {skill.safety}"
        told.append(Notice("low_safety", "error", skill.path, 1, message, "Read it as a whole."))
    return [_in_archive(one, skill.archive) for one in told] if skill.archive else told


def heading(finding: Finding) -> str:
    risk = "note" if finding.risk == "clear" else finding.risk
    return f"{risk} {finding.rule}" + (f" ({finding.flag})" if finding.flag else "")


def path_of(skill: CheckedSkill, file: str) -> str:
    return file if skill.folder == "." else f"{skill.folder}/{file}"


def _of_findings(skill: CheckedSkill, fail_on: Level) -> Iterator[Notice]:
    pardon = skill.ruling.reason if skill.ruling and skill.ruling.kind == "keep" else None
    for one in skill.findings:
        level: Severity = "error" if RISKS.index(one.risk) >= RISKS.index(fail_on) else "warning"
        level = "note" if pardon or one.risk == "clear" else level
        path, message = path_of(skill, one.file), f"{heading(one)}: {one.quotation}"
        yield Notice(one.rule, level, path, one.line, message, one.advice, one.risk, pardon)


def _in_archive(notice: Notice, archive: str) -> Notice:
    """A forge can point only to the archive."""
    place = f"{notice.path.removeprefix(archive)[1:]}:{notice.line}"
    return notice._replace(path=archive, line=1, message=f"{place}: {notice.message}")
