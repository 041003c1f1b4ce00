"""Reads every file of a skill, and reports what following it would do."""

from collections.abc import Sequence

from skillmill.judge.safety import credentials, reading
from skillmill.judge.safety.findings import Analysis, Finding
from skillmill.judge.safety.patterns import encode
from skillmill.records import File

__all__ = ["Analysis", "Finding", "analyse"]


def analyse(files: Sequence[tuple[File, bytes | None]]) -> Analysis:
    """Analyse a skill. The SKILL.md comes first; bytes are None where they were not stored."""
    texts, unread, executables, findings = {}, [], [], []
    for index, (file, data) in enumerate(files):
        text = None if data is None else reading.decode(data, known_text=index == 0)
        if text is None:
            unread.append(file.path)
            if reading.could_hide_code(file, data):
                executables.append(file.path)
            continue
        texts[file.path] = text
        encoded = encode(text)
        for rule, (start, _) in credentials.find(encoded):
            line = encoded.count(b"\n", 0, start) + 1
            findings.append(Finding("secret_leak", rule, file.path, line, credentials.REDACTED, 4))
    safety = min((finding.safety for finding in findings), default=9)
    return Analysis(
        tuple(findings), safety, texts, tuple(unread), tuple(executables), bool(findings)
    )
