"""Quotations for findings, with no part of a credential in them."""

from skillmill.rules.safety.credentials import redact
from skillmill.rules.safety.hidden import spelled

_CHARACTERS = 300


def excerpt(line: str, column: int = 0) -> str:
    start = max(0, min(column - _CHARACTERS // 3, len(line) - _CHARACTERS))
    return line[start : start + _CHARACTERS].strip()


def redacted_lines(text: str) -> list[str]:
    """Redact a text whole before it is cut, so that no cut can expose part of a secret."""
    return redact(spelled(text)).split("\n")
