"""What the specification or a host would refuse in a SKILL.md, with its line and its mend."""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

from skillmill.check.results import Problem
from skillmill.core.records import Drop
from skillmill.core.skill import Skill
from skillmill.core.text import decode, unix_line_ends
from skillmill.rules.parse import lenient
from skillmill.rules.parse.codes import Reason, Repair
from skillmill.rules.parse.fences import split
from skillmill.rules.parse.fields import LIMITS, SpecIssue
from skillmill.rules.parse.strict import Invalid, Loader
from skillmill.rules.safety.credentials import redact

_TEXT_FIELDS = ("name", "description", "license", "compatibility")
_FIELDS = {*_TEXT_FIELDS, "metadata", "allowed-tools"}
# Claude Code reads these at the top level, so moving them would turn them off.
_FIELDS |= {"when_to_use", "argument-hint", "arguments", "disable-model-invocation", "shell"}
_FIELDS |= {"user-invocable", "disallowed-tools", "model", "effort", "context", "agent"}
_FIELDS |= {"hooks", "paths"}

_HEADER = "Start the file with `---`, a name, a description and `---`, each on its own line."
_QUOTE = "Put the value in quotes, or write `>-` after the key and indent the text below."
_UTF8 = "Save the file as UTF-8, without a byte order mark."
_SIMPLER = "Keep the front matter to a few plain fields, and move the rest to a file."
_REFUSALS = {
    Reason.UNKNOWN_ENCODING: _UTF8,
    Reason.BINARY_FILE: _UTF8,
    Reason.LFS_POINTER: "Run `git lfs pull`, or keep the file out of Git LFS.",
    Reason.SYMLINK_STUB: "Replace it with the file that it names.",
    Reason.UNCLOSED_FRONT_MATTER: "Add a line with `---` after the last field.",
    Reason.MISSING_DESCRIPTION: "Add `description:`, with what the skill does and when to use it.",
    Reason.UNKNOWN_TAG: _QUOTE,
    Reason.FRONT_MATTER_TOO_LARGE: _SIMPLER,
    Reason.YAML_TOO_DEEP: _SIMPLER,
    Reason.ALIAS_EXPANSION: _SIMPLER,
    Reason.FILE_TOO_LARGE: "Move most of the text to files under references/.",
    "bundle_too_large": "Take the largest files out, or check a smaller folder.",
    "symlink": "Mend the link, or remove it.",
    "unreadable": "Make it readable, or remove it.",
}
# The message, the mend, and a pattern for the line.
_REPAIRS = {
    Repair.BYTE_ORDER_MARK: ("a byte order mark hides the front matter", _UTF8, ""),
    Repair.ENCODING: ("the file is not UTF-8", _UTF8, ""),
    Repair.CONTROL_CHARACTERS: (
        "the front matter has a control character",
        "Remove it.",
        r"[\x01-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff]|\\0",
    ),
    Repair.LEADING_BLANKS: ("blank lines stand above the front matter", "Remove them.", ""),
    Repair.LEADING_TEXT: ("text stands above the front matter", "Move it below.", ""),
    Repair.FENCE: (
        "a fence of the front matter is not `---` alone",
        "Write exactly `---`, at the start of its own line.",
        r"^(?:[ \t]+---|\.\.\.|---[ \t]*\S)",
    ),
    Repair.TABS: ("the front matter is indented by tabs", "Use spaces.", r"^ *[\t\xa0\u3000]"),
    Repair.HASH_IN_VALUE: ("YAML cuts the value off at ` #`", _QUOTE, r"\S.*\s#"),
    Repair.WRAPPED_VALUE: (
        "YAML takes the rest of a value for a key",
        "Indent the line.",
        r"^\w+ [^:\n]*:",
    ),
    Repair.KEY_SPELLING: (
        "hosts do not know this spelling of a key",
        "Write it in lower case with hyphens, as in `license` and `allowed-tools`.",
        r"^(?=[\w-]*[A-Z_]|licence)(?i:name|description|licen[cs]e|compatibility|metadata"
        r"|allowed.?tools|tags|version|author|argument.hint) *:",
    ),
}


def of_refusal(drop: Drop, file: str) -> Problem:
    line = re.search(r"\bline (\d+)", drop.detail)
    mend = _REFUSALS.get(drop.reason, _HEADER)
    return Problem(drop.reason, file, int(line[1]) if line else 1, redact(drop.detail), mend)


def of_skill(skill: Skill, folder: str | None) -> list[Problem]:
    """`folder` is the name that the skill's own must equal, if its folder has one."""
    main = skill.files[0]
    header = _Header(unix_line_ends(decode(skill.read(main) or b"") or "").lstrip("\ufeff"))
    found = [*_repairs(skill, header), *_departures(skill, header, folder)]
    return [Problem(code, main.path, at, redact(said), mend) for code, at, said, mend in found]


class _Header:
    def __init__(self, text: str) -> None:
        self.block, self.first, _ = split(text, set())
        self._text = "\n".join(text.split("\n")[: self.first + self.block.count("\n")])
        self.entries = lenient.entries(self.block)

    def line(self, pattern: str) -> int:
        found = re.search(pattern, self._text, re.MULTILINE)
        return self._text.count("\n", 0, found.start()) + 1 if found else 1

    def line_of(self, key: str) -> int:
        return self.line(rf"(?i)^[\"']?{re.escape(key)}[\"']?[ \t]*[:：]")


_Found = tuple[str, int, str, str]


def _repairs(skill: Skill, header: _Header) -> Iterator[_Found]:
    # UTF-16 always has a byte order mark.
    implied = Repair.BYTE_ORDER_MARK if Repair.ENCODING in skill.repairs else None
    for repair, (message, mend, pattern) in _REPAIRS.items():
        if repair in skill.repairs and repair != implied:
            yield repair.value, header.line(pattern), message, mend
    if Repair.INVALID_YAML in skill.repairs:
        yield Repair.INVALID_YAML.value, *_yaml_error(header), _QUOTE
    elif Repair.DUPLICATE_KEY in skill.repairs:
        at = _second_key(header.block)
        yield Repair.DUPLICATE_KEY.value, header.first + at, "a key is given twice", "Remove one."
    # `argument-hint: [file]` is how the hosts' own manuals write it.
    for key, inline, lines in header.entries if Repair.VALUE_AS_TEXT in skill.repairs else ():
        with suppress(Invalid):
            value = Loader(set()).load("\n".join(lines)) if key in _TEXT_FIELDS[:2] else {}
            if isinstance(value, dict) and not isinstance(value.get(key, inline), str):
                message = f"YAML reads the {key} as a list or a map"
                yield Repair.VALUE_AS_TEXT.value, header.line_of(key), message, _QUOTE


def _yaml_error(header: _Header) -> tuple[int, str]:
    try:
        list(yaml.parse(header.block, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context and error.context.startswith(("while scanning", "while parsing a flow")):
            mark = error.context_mark or mark
        return header.first + (mark.line if mark else 0), f"invalid YAML: {error.problem}"
    except yaml.YAMLError:
        pass
    return header.line(r": +(?:[*!]|\{\{)"), "YAML does not read a value as the text that it is"


def _second_key(block: str) -> int:
    """Count the lines above the first key that its mapping has already."""
    keys: dict[int, set[str]] = {}
    for at, line in enumerate(block.split("\n")):
        if key := re.match(r"( *)(- +)?[\"']?([^\s:#\"'][^:\"']*)[\"']?:(?: |$)", line):
            depth = len(key[1])
            keys = {indent: seen for indent, seen in keys.items() if indent <= depth}
            if key[3] in (seen := keys.setdefault(depth + len(key[2] or ""), set())):
                return at
            seen.add(key[3])
    return 0


def _departures(skill: Skill, header: _Header, folder: str | None) -> Iterator[_Found]:
    fields, issues, name = skill.front_matter, set(skill.spec_issues), redact(skill.name)

    def at(issue: SpecIssue, key: str, message: str, mend: str) -> Iterator[_Found]:
        if issue in issues:
            yield issue.value, header.line_of(key), message, mend

    fit = "-".join(re.findall(r"[^\W_]+", name.lower()))[:64].strip("-") or "my-skill"
    if folder is None or (SpecIssue.NAME_FORMAT in issues and fit == folder):
        issues.discard(SpecIssue.NAME_NOT_FOLDER)
    yield from at(SpecIssue.FILE_NAME, "", "hosts look for exactly SKILL.md", "Rename the file.")
    yield from at(SpecIssue.NAME_MISSING, "name", "there is no name", f"Add `name: {fit}`.")
    message = "the name is not lower-case letters and digits, joined by single hyphens"
    mend = f"Write `name: {fit}`{', and rename the folder too' * (folder == name)}."
    yield from at(SpecIssue.NAME_FORMAT, "name", message, mend)
    message = f"the name, {name[:80]}, is not that of its folder, {folder}"
    yield from at(SpecIssue.NAME_NOT_FOLDER, "name", message, "Rename one of the two.")
    for key, (limit, issue) in LIMITS.items():
        message = f"the {key} has {len(str(fields.get(key, '')).strip()):,} characters"
        yield from at(issue, key, message, f"Shorten it to {limit:,}.")
    for key in _TEXT_FIELDS[2:]:
        if not isinstance(fields.get(key, ""), str):
            message = f"{key} is a list or a map"
            yield from at(SpecIssue.FIELD_TYPE, key, message, "Write it as one line of text.")
    is_valid = Repair.INVALID_YAML not in skill.repairs
    if is_valid and not isinstance(fields.get("metadata") or {}, dict):
        mend = "Write its keys and values on indented lines below it."
        yield from at(SpecIssue.FIELD_TYPE, "metadata", "metadata is not a map", mend)
    if unknown := [key for key in fields if key not in _FIELDS]:
        message = f"the specification does not define {redact(', '.join(unknown))[:200]}"
        mend = f"Move {'it' if len(unknown) == 1 else 'them'} under `metadata:`."
        yield from at(SpecIssue.UNKNOWN_FIELD, unknown[0], message, mend)
