"""The front matter's fields: read strictly where that works, and by layout where it does not."""

import re
import textwrap

from skillmill.rules.parse import lenient
from skillmill.rules.parse.codes import Reason, Rejection, Repair
from skillmill.rules.parse.strict import Invalid, Loader, Value

_KNOWN_KEYS = frozenset(
    {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    | {"tags", "version", "author", "argument-hint"}
)
_SPELLINGS = {"licence": "license", "allowedtools": "allowed-tools"}
_TEXT_KEYS = frozenset({"name", "description", "argument-hint"})

# YAML forbids most control characters, and breaks lines at the others here.
_CONTROLS = re.compile("[\x01-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_INDENT = re.compile(r"^[ \t\xa0\u3000]+", re.M)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.M)
_HEADING = re.compile(r"^#{1,6} \S", re.M)


def read_fields(block: str, first_line: int, repairs: set[Repair]) -> dict[str, Value]:
    block, controls = _CONTROLS.subn(lambda c: " " if c[0].isspace() else "", block)
    if controls:
        repairs.add(Repair.CONTROL_CHARACTERS)
    if block.startswith((" ", "\t")):
        block = textwrap.dedent(block)
    fields = _valid_mapping(block, repairs)
    if fields is None:
        spaced = _INDENT.sub(lambda indent: " " * len(indent[0].expandtabs(2)), block)
        if spaced != block:
            repairs.add(Repair.TABS)
            fields = _valid_mapping(block := spaced, repairs)
    if fields is None:
        _refuse_ambiguous(block, first_line)
        repairs.add(Repair.INVALID_YAML)
        fields = lenient.read_mapping(block, Loader(repairs))
    _restore_text(fields, block, repairs)
    return _respell(fields, repairs)


def _valid_mapping(block: str, repairs: set[Repair]) -> dict[str, Value] | None:
    try:
        value = Loader(repairs).load(block)
    except Invalid:
        return None
    if value == "":
        return {}
    return value if isinstance(value, dict) else None


def _refuse_ambiguous(block: str, first_line: int) -> None:
    """Stop where reading by layout would make up a skill that nobody wrote."""
    if conflict := _CONFLICT.search(block):
        line = first_line + block.count("\n", 0, conflict.start())
        detail = f"invalid YAML: an unresolved merge conflict on line {line}"
        raise Rejection(Reason.INVALID_YAML, detail)
    entries = lenient.entries(block)
    if not entries:
        detail = f"the front matter from line {first_line} is not a YAML mapping of fields"
        raise Rejection(Reason.INVALID_YAML, detail)
    # Prose under a heading, or set off by blank lines, is a body that runs on to a rule.
    heading = _HEADING.search(block, block.find(entries[0].lines[0]))
    suspects = block[heading.start() :].split("\n") if heading else []
    if block.endswith("\n\n") and "" in (last := entries[-1].lines):
        suspects += last[last.index("") :]
    if any(map(lenient.is_prose, suspects)):
        detail = "the front matter is never closed: the next --- is a rule in the body"
        raise Rejection(Reason.UNCLOSED_FRONT_MATTER, detail)


def _restore_text(fields: dict[str, Value], block: str, repairs: set[Repair]) -> None:
    """Undo valid YAML that the author did not mean: `[file]` as a list, `#412` as a comment."""
    last = {entry.key: entry for entry in lenient.entries(block) if entry.key in fields}
    for key, entry in last.items():
        if key in fields and (repair := _misreading(entry, fields)):
            for stray in _stray_keys(entry):
                fields.pop(stray, None)
            fields[key] = lenient.as_text(entry)
            repairs.add(repair)


def _misreading(entry: lenient.Entry, fields: dict[str, Value]) -> Repair | None:
    key, value = entry.key.lower(), fields[entry.key]
    if not isinstance(value, str):
        bracketed = key in _TEXT_KEYS and entry.inline.startswith(("[", "{"))
        has_colon = key == "description" and isinstance(value, dict)
        return Repair.VALUE_AS_TEXT if bracketed or has_colon else None
    if key not in lenient.PROSE_KEYS or entry.inline.startswith((*"\"'|>&*", "# ")):
        return None
    if any(stray in fields for stray in _stray_keys(entry)):
        return Repair.WRAPPED_VALUE
    if any("#" in line for line in entry.lines):
        text = lenient.as_text(entry)
        if text.startswith(value) and text[len(value) :].lstrip().startswith("#"):
            return Repair.HASH_IN_VALUE
    return None


def _stray_keys(entry: lenient.Entry) -> list[str]:
    """What YAML takes for keys, where a value is wrapped at column 0 and has a colon."""
    wrapped = filter(lenient.is_prose, entry.lines[1:])
    return [words for line in wrapped if " " in (words := line.partition(":")[0].strip())]


def _respell(fields: dict[str, Value], repairs: set[Repair]) -> dict[str, Value]:
    """Give the keys that hosts know their usual spelling, unless that is there as well."""
    result: dict[str, Value] = {}
    for key, value in fields.items():
        usual = key.lower().replace("_", "-")
        usual = _SPELLINGS.get(usual, usual)
        if usual in _KNOWN_KEYS and usual not in fields and usual not in result:
            repairs.add(Repair.KEY_SPELLING)
            key = usual
        result[key] = value
    return result
