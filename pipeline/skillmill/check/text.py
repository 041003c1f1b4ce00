"""Results for a person to read."""

from collections import Counter
from collections.abc import Iterator, Sequence

from skillmill.check.notices import heading, path_of
from skillmill.check.results import CheckedSkill, Level
from skillmill.core.rubric import RISKS
from skillmill.core.text import one_line

_UNREAD_NAMED = 5


def describe(skill: CheckedSkill) -> Iterator[str]:
    facts = [skill.risk.replace("_", " ")]
    if skill.safety is not None:
        facts.append(f"safety {skill.safety}")
    if skill.license_status:
        doubt = f" ({skill.license_status})" * (skill.license_status != "allowed")
        facts.append(
            "no licence"
            if skill.license_status == "none"
            else f"{skill.license or 'licence'}{doubt}"
        )
    kind = " (plugin)" if skill.kind == "plugin" else ""
    yield one_line(f"{skill.path}{kind}: {', '.join(facts)}")
    yield from (f"  {one_line(line)}" for line in _remarks(skill))
    for finding in skill.findings:
        yield _at(skill, finding.file, finding.line, heading(finding))
        if finding.quotation:
            yield f"    > {one_line(finding.quotation)}"
        yield f"    {finding.advice}"
    for problem in skill.problems:
        yield _at(skill, problem.file, problem.line, f"problem {problem.code}: {problem.message}")
        yield f"    {one_line(problem.mend)}"


def summary(skills: Sequence[CheckedSkill], fail_on: Level, strict: bool) -> str:
    kinds, risks = Counter(one.kind for one in skills), Counter[str](one.risk for one in skills)
    order = ("not_scanned", *reversed(RISKS))
    counts = [f"{risks[risk]:,} {risk.replace('_', ' ')}" for risk in order if risks[risk]]
    if problems := sum(len(one.problems) for one in skills):
        counts.append(_count(problems, "problem"))
    if pardoned := sum(bool(one.ruling and one.ruling.kind == "keep") for one in skills):
        counts.append(f"{pardoned:,} accepted by a ruling")
    statuses = Counter(one.status for one in skills if one.status)
    counts += (f"{count:,} {status}" for status, count in sorted(statuses.items()))
    failing = sum(one.fails(fail_on, strict=strict) for one in skills)
    verdict = f"{failing:,} failed" if failing else "Passed"
    checked = " and ".join(
        _count(count, kind) for kind, count in sorted(kinds.items(), reverse=True)
    )
    return (
        f"{checked}: {', '.join(counts)}. {verdict} at --fail-on {fail_on}{' --strict' * strict}."
    )


def _remarks(skill: CheckedSkill) -> Iterator[str]:
    if skill.hosts:
        yield f"loaded by {', '.join(skill.hosts)}"
    if copy := skill.nearest:
        alike = f"with {copy.similarity:.0%} of the text in common"
        yield f"{skill.status}: nearest is {copy.name} of {copy.repo} ({copy.skill_id}), {alike}"
    elif skill.status:
        yield f"{skill.status}: {skill.status_detail or 'the release has no copy of it'}"
    if skill.ruling:
        verb = "accepts" if skill.ruling.kind == "keep" else "drops"
        yield f"a ruling {verb} it: {skill.ruling.reason}"
    if unread := skill.unread_files:
        more = len(unread) - _UNREAD_NAMED
        yield f"not read: {', '.join(unread[:_UNREAD_NAMED])}" + f" and {more:,} more" * (more > 0)
    if skill.withheld and skill.withheld != "no_license" and skill.risk in ("clear", "caution"):
        yield f"a build would drop it as {skill.withheld}"


def _at(skill: CheckedSkill, file: str, line: int, words: str) -> str:
    """A whole path and a line, which a terminal or an editor makes a link."""
    return f"  {one_line(f'{path_of(skill, file)}:{line}: {words}')}"


def _count(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
