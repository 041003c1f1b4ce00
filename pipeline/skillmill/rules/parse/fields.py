"""The known fields: one type for each, and where they depart from the Agent Skills specification.

No such departure drops a skill.
"""

import re
import unicodedata
from enum import StrEnum

from skillmill.rules.parse.codes import Repair
from skillmill.rules.parse.strict import Value

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_LICENSE_KEYS = frozenset({"license", "licence", "licenses", "licences", "spdx-license-identifier"})
_LICENSE_PARTS = ("spdx", "spdx_id", "spdx-id", "id", "type", "name", "file", "url")


def text_of(value: Value | None) -> str:
    """Flatten a value to prose. YAML's words for nothing give the empty string."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {text}" for key in value if (text := text_of(value[key])))
    text = (value or "").strip()
    return "" if text in _NULLS else text


def license_of(fields: dict[str, Value]) -> str | None:
    """What the front matter says of its licence. Several statements must all hold."""
    for scope in (fields, fields.get("metadata")):
        if isinstance(scope, dict):
            stated = [value for key, value in scope.items() if key.lower() in _LICENSE_KEYS]
            if text := _license_text(stated):
                return text
    return None


def _license_text(value: Value) -> str:
    if isinstance(value, dict):
        named = (_license_text(value[part]) for part in _LICENSE_PARTS if part in value)
        return next(filter(None, named), "") or _license_text(list(value.values()))
    if isinstance(value, list):
        parts = list(dict.fromkeys(filter(None, map(_license_text, value))))
        if len(parts) == 1:
            return parts[0]
        return " AND ".join(f"({part})" if " or " in part.lower() else part for part in parts)
    return text_of(value)


def tags_of(value: Value | None) -> list[str]:
    if isinstance(value, dict):
        return tags_of(list(value.values()))
    if isinstance(value, list):
        return list(dict.fromkeys(tag for item in value for tag in tags_of(item)))
    words = re.split(r"[,;，、\n]|\s(?=#\w)", text_of(value).strip("[]"))
    tags = (word.strip().strip("\"'").removeprefix("#") for word in words)
    return list(dict.fromkeys(filter(None, tags)))


def tools_of(value: Value | None) -> list[str]:
    """Split at commas and spaces, except within the parentheses of `Bash(git log:*)`."""
    if isinstance(value, dict):
        return list(value)
    if isinstance(value, list):
        # Joined first, since YAML cuts `[Bash(a, b)]` at the comma.
        value = ", ".join(map(text_of, value))
    text = text_of(value).strip("[]")
    tools, start, depth = [], 0, 0
    for mark in re.finditer(r"[(),\s]", text):
        if mark[0] in "()":
            depth = max(0, depth + (1 if mark[0] == "(" else -1))
        elif not depth:
            tools.append(text[start : mark.start()])
            start = mark.end()
    tools.append(text[start:])
    return list(dict.fromkeys(filter(None, (tool.strip("\"'") for tool in tools))))


class SpecIssue(StrEnum):
    FILE_NAME = "file_name"
    SYNTAX = "syntax"
    NAME_MISSING = "name_missing"
    NAME_FORMAT = "name_format"
    NAME_TOO_LONG = "name_too_long"
    NAME_NOT_FOLDER = "name_not_folder"
    DESCRIPTION_TOO_LONG = "description_too_long"
    COMPATIBILITY_TOO_LONG = "compatibility_too_long"
    FIELD_TYPE = "field_type"
    UNKNOWN_FIELD = "unknown_field"


_TEXT_FIELDS = ("name", "description", "license", "compatibility", "allowed-tools")
LIMITS = {
    "name": (64, SpecIssue.NAME_TOO_LONG),
    "description": (1024, SpecIssue.DESCRIPTION_TOO_LONG),
    "compatibility": (500, SpecIssue.COMPATIBILITY_TOO_LONG),
}
# After any other repair, a strict reader would have refused the file or read something else.
_CONFORMING_REPAIRS = {Repair.LINE_ENDS, Repair.NAME_FROM_FOLDER, Repair.VALUE_AS_TEXT}


def spec_issues(
    fields: dict[str, Value], file_name: str, folder: str, repairs: set[Repair]
) -> tuple[SpecIssue, ...]:
    name = "" if Repair.NAME_FROM_FOLDER in repairs else _normal(str(fields["name"]))
    metadata = fields.get("metadata") or {}
    faults = {
        SpecIssue.FILE_NAME: file_name != "SKILL.md",
        SpecIssue.SYNTAX: not repairs <= _CONFORMING_REPAIRS,
        SpecIssue.NAME_MISSING: not name,
        SpecIssue.NAME_FORMAT: name and not _well_formed(name),
        SpecIssue.NAME_NOT_FOLDER: name and name != _normal(folder),
        SpecIssue.FIELD_TYPE: not isinstance(metadata, dict)
        or not all(isinstance(value, str) for value in metadata.values())
        or not all(isinstance(fields.get(key, ""), str) for key in _TEXT_FIELDS),
        SpecIssue.UNKNOWN_FIELD: fields.keys() - {*_TEXT_FIELDS, "metadata"},
    }
    for key, (limit, issue) in LIMITS.items():
        faults[issue] = len(str(fields.get(key, "")).strip()) > limit
    return tuple(issue for issue in SpecIssue if faults[issue])


def _normal(name: str) -> str:
    # macOS stores folder names decomposed.
    return unicodedata.normalize("NFKC", name.strip())


def _well_formed(name: str) -> bool:
    """Lower-case letters and digits of any script, with single hyphens between them."""
    return name == name.lower() and all(word.isalnum() for word in name.split("-"))
