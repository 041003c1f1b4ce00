"""Where a readable skill departs from the Agent Skills specification. Nothing here drops one."""

import unicodedata
from enum import StrEnum

from skillmill.rules.parse.codes import Repair
from skillmill.rules.parse.strict import Value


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
_LIMITS = {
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
    for key, (limit, issue) in _LIMITS.items():
        faults[issue] = len(str(fields.get(key, "")).strip()) > limit
    return tuple(issue for issue in SpecIssue if faults[issue])


def _normal(name: str) -> str:
    # macOS stores folder names decomposed.
    return unicodedata.normalize("NFKC", name.strip())


def _well_formed(name: str) -> bool:
    """Lower-case letters and digits of any script, with single hyphens between them."""
    return name == name.lower() and all(word.isalnum() for word in name.split("-"))
