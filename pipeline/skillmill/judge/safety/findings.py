"""What the analysis reports."""

from dataclasses import dataclass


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
