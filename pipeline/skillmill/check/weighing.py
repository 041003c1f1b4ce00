"""From what the rules found in a subject to its result, by the user's settings and rulings."""

from dataclasses import replace
from itertools import chain, combinations

from skillmill.check import gaps
from skillmill.check.advice import advice
from skillmill.check.examining import Examined
from skillmill.check.licenses import Licenses
from skillmill.check.results import Applied, CheckedSkill, Finding
from skillmill.check.subjects import Subject
from skillmill.check.terms import Terms
from skillmill.core.installed import TERMS
from skillmill.core.records import content_hash
from skillmill.core.rulings import pardons
from skillmill.rules.judge.scans import Scan
from skillmill.rules.license.policy import ruled_license
from skillmill.rules.license.verdicts import overrule
from skillmill.rules.safety.credentials import redact
from skillmill.sources.exclusions import is_private

_MOST_LEGAL = 5
"""Each licence file doubles the hashes to try."""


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
    hashes = _hashes(subject, scan)
    result = replace(
        result,
        risk=scan.risk,
        safety=scan.safety,
        flags=tuple(scan.flags),
        findings=tuple(Finding(**each._asdict(), advice=advice(each)) for each in scan.findings),
        unread_files=(*scan.unread_files, *subject.left_out),
        content_hash=hashes[0],
        ruling=_ruling(subject, scan, hashes, terms),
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


def _hashes(subject: Subject, scan: Scan) -> list[str]:
    """Return the hash of the files, and then those that they may have had before an export.

    A pardon must cover all that was scanned. It outlives the user's own `.env`, and the licence
    files that an export adds, unless the scan found something in them.
    """
    cited = {finding.file for finding in scan.findings}
    extras = (file for file in subject.extras if file.path in cited or not is_private(file.path))
    files = [*subject.folder.files, *extras]
    cited.update(scan.unread_files)
    legal = [file for file in files if TERMS.fullmatch(file.path) and file.path not in cited]
    choices = (combinations(legal[:_MOST_LEGAL], count) for count in range(_MOST_LEGAL + 1))
    return [
        content_hash(file for file in files if file not in added)
        for added in chain.from_iterable(choices)
    ]


def _ruling(subject: Subject, scan: Scan, hashes: list[str], terms: Terms) -> Applied | None:
    of_files = next(filter(None, map(terms.rulings.by_content.get, hashes)), None)
    ruling = terms.rulings.at(subject, "drop") or of_files
    if ruling and ruling.kind == "drop":
        return Applied("drop", ruling.reason)
    if ruling and pardons(ruling, ruling.value, scan.risk) and not scan.has_credential:
        return Applied("keep", ruling.reason)
    return None


def _withheld(result: CheckedSkill, scan: Scan, terms: Terms) -> str | None:
    """No ruling reaches a skill that does not parse."""
    if result.ruling and result.name:
        return "ruled_out" if result.ruling.kind == "drop" else None
    drop = scan.withheld_at(terms.settings.max_risk, min_safety=terms.settings.min_safety)
    return result.withheld or (drop.reason if drop else None)
