"""Notices as SARIF 2.1.0, and as the workflow commands of GitHub Actions."""

import importlib.metadata
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skillmill.check.disk import git_top
from skillmill.check.notices import Notice
from skillmill.core.text import one_line

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_SEVERITIES = {"dangerous": "9.0", "suspect": "6.0", "caution": "3.0"}
"""GitHub calls these critical, medium and low."""


def sarif(notices: Sequence[Notice]) -> dict[str, Any]:
    firsts = {notice.rule: notice for notice in reversed(notices)}
    driver = {
        "name": "skillmill",
        "version": importlib.metadata.version("skillmill"),
        "rules": [_rule(firsts[rule]) for rule in sorted(firsts)],
    }
    run = {"tool": {"driver": driver}, "results": list(map(_result, notices))}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def annotation(notice: Notice) -> str:
    level = "notice" if notice.level == "note" else notice.level
    place = {"file": _from_the_top(notice.path), "line": str(notice.line), "title": notice.rule}
    properties = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in place.items())
    return (
        f"::{level} {properties}::{_escaped(one_line(notice.message))}%0A{_escaped(notice.advice)}"
    )


def inert(line: str) -> str:
    """A runner obeys a line of any log that starts with `::`, and `##[command]` anywhere in one."""
    return re.sub(r"^(\s*)::", r"\1./::", line).replace("##[", "## [")


def _escaped(text: str, also: str = "") -> str:
    return inert(re.sub(f"[%\r\n{also}]", lambda found: quote(found[0]), text))


def _rule(first: Notice) -> dict[str, Any]:
    severity = _SEVERITIES.get(first.risk or "")
    return {
        "id": first.rule,
        "shortDescription": {"text": re.sub("[-_]", " ", first.rule).capitalize()},
        "properties": {"tags": ["security"], "security-severity": severity} if severity else {},
    }


def _result(notice: Notice) -> dict[str, Any]:
    # In a message, square brackets make a link and braces a placeholder.
    text = re.sub(r"[\\\[\]]", r"\\\g<0>", f"{one_line(notice.message)}\n{one_line(notice.advice)}")
    place = {"artifactLocation": {"uri": _uri(notice.path)}, "region": {"startLine": notice.line}}
    result = {
        "ruleId": notice.rule,
        "level": notice.level,
        "message": {"text": re.sub("[{}]", r"\g<0>\g<0>", text)},
        "locations": [{"physicalLocation": place}],
    }
    pardon = {"kind": "external", "justification": notice.pardon}
    return result | {"suppressions": [pardon]} if notice.pardon else result


def _uri(path: str) -> str:
    if re.match(r"\w+://", path):
        return quote(path, safe="/:")
    path = _from_the_top(path)
    return Path(path).as_uri() if os.path.isabs(path) else quote(path)


def _from_the_top(path: str) -> str:
    """A forge wants a file's path in its repository, wherever the check was started."""
    if not os.path.lexists(path):
        return path
    real = os.path.realpath(path)
    top = git_top(os.path.dirname(real))
    return os.path.relpath(real, top) if top else path
