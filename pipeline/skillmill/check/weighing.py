"""From what the rules found in a subject to its result, by the user's settings and rulings."""

from dataclasses import replace

from skillmill.check import gaps
from skillmill.check.advice import advice
from skillmill.check.examining import Examined
from skillmill.check.licenses import Licenses
from skillmill.check.results import Applied, CheckedSkill, Finding
from skillmill.check.subjects import Subject
from skillmill.check.terms import Terms
from skillmill.core.records import content_hash
from skillmill.core.rulings import pardons
from skillmill.rules.judge.scans import Scan
from skillmill.rules.license.policy import ruled_license
from skillmill.rules.license.verdicts import overrule
from skillmill.rules.safety.credentials import redact
from skillmill.sources.exclusions import is_private


def weigh(subject: Subject, found: Examined, terms: Terms, licenses: Licenses) -> CheckedSkill:
    problems = [*found.problems, *gaps.of_folder(subject, found.references)]
    result = CheckedSkill(
        path=subject.shown,
        name=found.name and redact(found.name),
        kind=subject.kind,
        folder=subject.shown_home,
        archive=subject.source.archive,
        problems=tuple(sorted(problems, key=lambda problem: (problem.file, problem.line))),
        withheld=found.drop.reason if found.drop else None,
    )
    if not (scan := found.scan):
        return result
    hashed = _hash(subject, scan)
    result = replace(
        result,
        risk=scan.risk,
        safety=scan.safety,
        flags=tuple(scan.flags),
        findings=tuple(Finding(**each._asdict(), advice=advice(each)) for each in scan.findings),
        unread_files=(*scan.unread_files, *subject.left_out),
        content_hash=hashed,
        ruling=_ruling(subject, scan, hashed, terms),
    )
    if subject.kind == "plugin":
        return result
    verdict = licenses.weigh(found.license_evidence)
    if ruling := terms.rulings.at(subject, "license"):
        verdict = overrule(verdict, ruled_license(ruling.value), ruling.reason, licenses.policy)
    withheld = _withheld(result, scan, terms)
    if not withheld and verdict.reason and terms.settings.license_policy != "any":
        withheld = verdict.reason.value
    return replace(
        result, license=verdict.license, license_status=verdict.status, withheld=withheld
    )


def _hash(subject: Subject, scan: Scan) -> str:
    """A pardon must cover all that was scanned, and outlive the user's own harmless `.env`."""
    cited = {finding.file for finding in scan.findings}
    extras = (file for file in subject.extras if file.path in cited or not is_private(file.path))
    return content_hash([*subject.folder.files, *extras])


def _ruling(subject: Subject, scan: Scan, hashed: str, terms: Terms) -> Applied | None:
    ruling = terms.rulings.at(subject, "drop") or terms.rulings.by_content.get(hashed)
    if ruling and ruling.kind == "drop":
        return Applied("drop", ruling.reason)
    if ruling and pardons(ruling, hashed, scan.risk) and not scan.has_credential:
        return Applied("keep", ruling.reason)
    return None


def _withheld(result: CheckedSkill, scan: Scan, terms: Terms) -> str | None:
    """No ruling reaches a skill that does not parse."""
    if result.ruling and result.name:
        return "ruled_out" if result.ruling.kind == "drop" else None
    drop = scan.withheld_at(terms.settings.max_risk, min_safety=terms.settings.min_safety)
    return result.withheld or (drop.reason if drop else None)
