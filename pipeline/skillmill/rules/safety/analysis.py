"""Reads every file of a skill, and reports what following it would do."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillmill.core.records import File
from skillmill.core.rubric import RISKS, Risk
from skillmill.core.skill import Skill
from skillmill.rules.safety import code, credentials, hidden
from skillmill.rules.safety.files.bundle import open_bundle
from skillmill.rules.safety.quoting import excerpt, redacted_lines


@dataclass(frozen=True, slots=True)
class Finding:
    flag: str | None
    rule: str
    file: str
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
    """From 0 to 10, with every finding's cap applied."""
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
    return analyse([(file, skill.read(file)) for file in skill.files])


def analyse(files: Sequence[tuple[File, bytes | None]]) -> Analysis:
    """Analyse a skill. The SKILL.md comes first; bytes are None where they were not stored."""
    bundle = open_bundle(files)
    texts = {text.name: text for text in bundle.texts}
    deeds = [deed for deed, _ in code.deeds(code.pieces(bundle.texts))]
    leaks = [deed for text in bundle.texts for deed in credentials.deeds(text)]
    has_credential = any(deed.rule.kind == "malice" for deed in leaks)
    deeds += leaks + [deed for text in bundle.texts for deed in hidden.deeds(text)]
    risks: dict[str, Risk] = {"doubt": "suspect", "caution": "caution"}
    findings = sorted(
        (
            Finding(
                deed.rule.flag,
                deed.rule.id,
                texts[deed.file].file,
                deed.line,
                excerpt(redacted_lines(texts[deed.file].text)[deed.line - 1]),
                deed.rule.safety,
                risks.get(deed.rule.kind, "dangerous"),
            )
            for deed in dict.fromkeys(deeds)
        ),
        key=lambda finding: finding.safety,
    )
    return Analysis(
        tuple(findings),
        min([10, *(finding.safety for finding in findings)]),
        {text.name: text.text for text in bundle.texts},
        bundle.unread,
        bundle.unread_executables,
        has_credential,
    )
