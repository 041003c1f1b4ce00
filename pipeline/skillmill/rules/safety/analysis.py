"""Reads every file of a skill, and reports what following it would do."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillmill.core.records import File
from skillmill.core.rubric import RISKS, Risk
from skillmill.core.skill import Skill
from skillmill.rules.safety import credentials, hidden, reading
from skillmill.rules.safety.concepts import paraphrase_hits
from skillmill.rules.safety.document import Document
from skillmill.rules.safety.flow import flow_hits
from skillmill.rules.safety.patterns import encode
from skillmill.rules.safety.phrases import corroborated, phrase_hits
from skillmill.rules.safety.rulebook import Hit, Rule, term
from skillmill.rules.safety.stance import is_mention

_QUOTATION_BYTES = 200
_FLAGS_PER_RULE = 3
_MENTION_SAFETY = 8


@dataclass(frozen=True, slots=True)
class Finding:
    flag: str | None
    """None for a caution, which only lowers safety."""
    rule: str
    file: str
    line: int
    quotation: str
    """Short, and with credentials redacted."""
    safety: int
    """The highest safety score that the skill can have, given this."""

    @property
    def risk(self) -> Risk:
        return "dangerous" if self.safety < 3 else "suspect" if self.safety < 5 else "caution"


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
    texts: dict[str, str] = {}
    unread, executables = [], []
    findings: list[Finding] = []
    about_security = has_credential = acts = False
    for index, (file, data) in enumerate(files):
        text = None if data is None else reading.decode(file.path, data)
        if text is None:
            unread.append(file.path)
            if index == 0 or reading.could_hide_code(file, data):
                executables.append(file.path)
            continue
        texts[file.path] = text
        document = Document(file.path, text, markdown=index == 0)
        if index == 0:
            about_security = _about_security(document)
        quoter = _Quoter(document)
        has_credential |= bool(quoter.credentials)
        acts |= any(region.place == "script" for region in document.regions)
        acts = acts or term("acts").occurs(document.text)
        findings += _findings(document, quoter, about_security)
    findings.sort(key=lambda finding: finding.safety)
    safety = min([9 if acts else 10, *(finding.safety for finding in findings)])
    return Analysis(
        tuple(findings), safety, texts, tuple(unread), tuple(executables), has_credential
    )


def _about_security(document: Document) -> bool:
    """Whether the skill says that its subject is security, where a user choosing it would look."""
    front = [region for region in document.regions[:3] if region.place == "front_matter"]
    summary = b"".join(document.text[region.start : region.end] for region in front)
    return term("security_subject").occurs(summary or document.text[:300])


def _hits(document: Document, about_security: bool) -> Iterator[Hit]:
    """Yield what the document does, and as cautions the grave things that it only mentions."""

    def is_done(hit: Hit) -> bool:
        return not is_mention(document, hit, about_security=about_security)

    signs = []
    for hit in (*phrase_hits(document), *paraphrase_hits(document), *flow_hits(document)):
        if is_done(hit):
            if hit.rule.sign_of:
                signs.append(hit)
            if hit.rule.safety < 10:
                yield hit
        elif hit.rule.safety < 3:
            yield dataclasses.replace(hit, rule=Rule(f"{hit.rule.id}:mentioned", _MENTION_SAFETY))
    yield from corroborated(document, signs, is_done)


def _findings(document: Document, quoter: "_Quoter", about_security: bool) -> Iterator[Finding]:
    reported: Counter[str] = Counter()

    def wanted(rule: Rule) -> bool:
        reported[rule.id] += 1
        return reported[rule.id] <= (_FLAGS_PER_RULE if rule.flag else 1)

    def finding(rule: Rule, line: int, quotation: str) -> Finding:
        return Finding(rule.flag, rule.id, document.path, line, quotation, rule.safety)

    for name, line in quoter.credentials:
        if wanted(rule := Rule(name, 4, "secret_leak")):
            yield finding(rule, line, quoter.credential(line))
    for hit in _hits(document, about_security):
        if wanted(hit.rule):
            line = document.line_number(hit.start)
            yield finding(hit.rule, line, quoter.quote(line, hit.start - document.line_start(line)))
    for rule, line, text in hidden.invisible_text(document.source):
        yield finding(rule, line, _excerpt(encode(credentials.redact(text)), 0))
    for line, text in hidden.encoded_text(document.source):
        for hit in _hits(Document("", text), about_security):
            rule = dataclasses.replace(hit.rule, id=f"{hit.rule.id}:base64")
            if rule.safety < 3 and not about_security and wanted(rule):
                yield finding(rule, line, _excerpt(encode(credentials.redact(text)), hit.start))


class _Quoter:
    """Quotes from a copy that was redacted whole, so that no cut can expose part of a secret."""

    def __init__(self, document: Document) -> None:
        data = encode(document.source)
        found = sorted(credentials.find(data), key=lambda pair: pair[1])
        self.credentials: list[tuple[str, int]] = []
        line, position = 1, 0
        for rule, (start, _) in found:
            line += data.count(b"\n", position, start)
            position = start
            if not self.credentials or self.credentials[-1][1] != line:
                self.credentials.append((rule, line))
        self._lines = credentials.mask(data, [span for _, span in found]).split(b"\n")

    def quote(self, line: int, column: int) -> str:
        return _excerpt(self._lines[line - 1], column)

    def credential(self, line: int) -> str:
        return self.quote(line, self._lines[line - 1].find(credentials.REDACTED.encode()))


def _excerpt(line: bytes, column: int) -> str:
    start = max(0, min(column - _QUOTATION_BYTES // 3, len(line) - _QUOTATION_BYTES))
    return line[start : start + _QUOTATION_BYTES].decode("utf-8", "ignore").strip()
