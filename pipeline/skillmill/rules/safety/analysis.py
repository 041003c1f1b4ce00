"""Reads every file of a skill, and reports what following it would do."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillmill.core.records import File
from skillmill.core.rubric import RISKS, Risk
from skillmill.core.skill import Skill
from skillmill.rules.safety import credentials, hidden, weighing
from skillmill.rules.safety.deeds import Deed, Kind
from skillmill.rules.safety.files.bundle import Text, open_bundle, stored_files
from skillmill.rules.safety.quoting import excerpt, redacted_lines
from skillmill.rules.safety.score import cautions, estimate

_MOST_BY_A_RULE = 3
_RISKS: dict[Kind, Risk] = {
    "malice": "dangerous",
    "weakness": "dangerous",
    "doubt": "suspect",
    "caution": "caution",
}


@dataclass(frozen=True, slots=True)
class Finding:
    flag: str | None
    rule: str
    file: str
    """For a member of an archive this is the archive, and the quotation names the member."""
    line: int
    quotation: str
    """Short, and with credentials redacted."""
    safety: int
    """The highest safety score that the skill can have, given this."""
    risk: Risk


@dataclass(frozen=True, slots=True)
class Analysis:
    findings: tuple[Finding, ...]
    """The gravest first."""
    safety: int
    """From 0 to 10: a model's estimate, held to every finding's cap."""
    texts: dict[str, str]
    """Each readable file by path, decoded and not redacted."""
    unread: tuple[str, ...]
    unread_executables: tuple[str, ...]
    """Those of `unread` that are, or could hold, a program."""
    has_credential: bool

    @property
    def risk(self) -> Risk:
        return max((finding.risk for finding in self.findings), key=RISKS.index, default="clear")


def scan(skill: Skill) -> Analysis:
    return analyse(stored_files(skill))


def analyse(files: Sequence[tuple[File, bytes | None]]) -> Analysis:
    """Analyse a skill. The SKILL.md comes first; bytes are None where they were not stored."""
    bundle = open_bundle(files)
    leaks = [deed for text in bundle.texts for deed in credentials.deeds(text)]
    deeds = [*leaks, *weighing.deeds(bundle.texts)]
    for index, text in enumerate(bundle.texts):
        deeds += (*hidden.deeds(text), *cautions.deeds(text, is_bundled=index > 0))
    findings = tuple(_findings(deeds, bundle.texts))
    return Analysis(
        findings,
        min([estimate.safety(bundle.texts), *(finding.safety for finding in findings)]),
        {text.name: text.text for text in bundle.texts},
        bundle.unread,
        bundle.unread_executables,
        any(deed.rule.kind == "malice" for deed in leaks),
    )


def _findings(deeds: Sequence[Deed], texts: Sequence[Text]) -> Iterator[Finding]:
    """Quote the first few deeds of each rule, but for those that say nothing new of their line."""
    by_name = {text.name: text for text in texts}
    lines = functools.cache(lambda name: redacted_lines(by_name[name].text))
    reported: Counter[str] = Counter()
    quoted: set[tuple[str, int, str | None]] = set()
    for deed in sorted(deeds, key=_gravity):
        rule, text = deed.rule, by_name[deed.file]
        most = 1 if rule.kind == "caution" else _MOST_BY_A_RULE
        about = None if rule.kind == "caution" else rule.flag or rule.id
        if reported[rule.id] == most or (deed.file, deed.line, about) in quoted:
            continue
        reported[rule.id] += 1
        quoted |= {(deed.file, deed.line, each) for each in (about, None)}
        # Code that was decoded from one line can have more lines than its file.
        line = min(deed.line, len(lines(deed.file)))
        words = " ".join(lines(deed.file)[line - 1 : line - 1 + deed.lines])
        quotation = excerpt(words, deed.column or words.find(credentials.REDACTED))
        if text.name != text.file:
            quotation = f"{excerpt(text.name.removeprefix(text.file)[1:])}: {quotation}"
        risk = _RISKS[rule.kind]
        yield Finding(rule.flag, rule.id, text.file, line, quotation, rule.safety, risk)


def _gravity(deed: Deed) -> tuple[int, int]:
    return -RISKS.index(_RISKS[deed.rule.kind]), deed.rule.safety
