"""What a publisher says of a release, in its card and CITATION.cff. It decides no row."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from skillmill.core.errors import UsageError
from skillmill.core.text import one_line, printable

if TYPE_CHECKING:
    from skillmill.core.settings import Settings

DEFAULT_TITLE = "Agent skills"
EMAIL = re.compile(r"[\w.+-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", re.ASCII)
WEB_ADDRESS = re.compile(r"https?://[^\s<>]+")


def card_of(settings: "Settings") -> dict[str, Any]:
    """Return these settings by name, tidied."""
    return {
        "title": one_line(settings.title) or DEFAULT_TITLE,
        "authors": list(filter(None, map(one_line, settings.authors))),
        "citation": printable(settings.citation or "").strip() or None,
        "languages": language_codes(settings.languages),
        "contact": one_line(settings.contact or "").removeprefix("mailto:") or None,
    }


def language_codes(typed: Iterable[str]) -> list[str]:
    """The Hub refuses a card whose languages are not ISO 639 codes, so a build does too."""
    codes = [code for text in typed for code in re.findall(r"[^\s,;]+", text.lower())]
    for code in codes:
        if not re.fullmatch(r"[a-z]{2,3}|multilingual|code", code):
            raise UsageError(f"languages must be ISO 639 codes such as en or zh, not {code[:40]!r}")
    return list(dict.fromkeys(codes))
