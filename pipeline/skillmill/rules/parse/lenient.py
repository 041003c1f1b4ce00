"""Read front matter that is not valid YAML by its layout, as its author did.

The block is cut into entries by indentation. Each is offered to the strict loader, and only one
that it refuses is taken apart, so a stray colon in one value costs the others nothing.
"""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from skillmill.rules.parse.strict import Invalid, Loader, Value, check_depth

PROSE_KEYS = frozenset({"description", "when_to_use", "when-to-use", "compatibility", "summary"})

_KEY = re.compile(
    # "Last updated:" is a key, and "Use when:" is the rest of a description.
    r"""(?P<quote>["']?)(?P<key>(?:(?!Use )[A-Z]\w*+ )?\w[\w./-]*+|<<)(?P=quote)"""
    r"[ \t]*+:(?:[ \t\xa0]+|$)"
    # For the keys that every skill has, a missing space or a full-width colon leaves no doubt.
    r"|(?P<core>(?i:name|description|license|version))[ \t]*+[:：][ \t]*"
)
_CORE_KEY = re.compile(r"(?:name|description|license):\s")
_BLOCK_HEADER = re.compile(r"([|>])(?:[+-]?\d?[+-]?$|[+-]?[ \t]+)")
_ITEM = re.compile(r"-(?:[ \t]|$)")
_COMMENT = re.compile(r"(?<=\s)#(?:\s|$)")
# A sentence cannot end on these words, so " # " is a word of it: "count the # of rows".
_UNFINISHED = re.compile(r"\b(?:a|an|the|of|by|with|using) $")
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\nt]')
_SURROGATE_PAIR = re.compile(r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


class Entry(NamedTuple):
    key: str
    inline: str
    """What follows the colon on the key's line."""
    lines: list[str]
    """The key's line, and all below it up to the next key."""


def is_prose(line: str) -> bool:
    """True for an unindented line that is no key, comment, list item or end of some JSON."""
    return line[:1] not in " #}]" and not _ITEM.match(line) and not _KEY.match(line)


def entries(block: str) -> list[Entry]:
    """Cut a mapping at its unindented keys. Anything above the first is left out."""
    found: list[Entry] = []
    for line in block.split("\n"):
        last = found[-1] if found else None
        if last and last.inline and last.key == "name" and _CORE_KEY.match(line.lstrip()):
            line = line.lstrip()  # Indented by mistake: a name has nothing below it.
        in_json = last and last.inline == "{" and line.startswith('"')
        if not in_json and (key := _KEY.match(line)):
            found.append(Entry(key["key"] or key["core"], line[key.end() :].strip(), [line]))
        elif last:
            last.lines.append(line)
    return found


def read_mapping(block: str, loader: Loader, depth: int = 0) -> dict[str, Value]:
    check_depth(depth + 1)
    mapping: dict[str, Value] = {}
    for entry in entries(block):
        try:
            loaded = loader.load("\n".join(entry.lines), depth)
        except Invalid:
            loaded = ""
        if not isinstance(loaded, dict) or entry.key not in {*loaded, "<<"}:
            loaded = {entry.key: _read_entry(entry, loader, depth + 1)}
        for key, value in loaded.items():
            loader.put(mapping, key, value)
    return mapping


def as_text(entry: Entry) -> str:
    """The entry's value as the words that were written, whatever YAML would make of them."""
    below = entry.lines[1:]
    if header := _BLOCK_HEADER.match(entry.inline):
        lines = [_uncommented(" " + entry.inline[header.end() :]), *below]
        return _fold(lines) if header[1] == ">" else "\n".join(map(str.strip, lines)).strip()
    lines = [entry.inline, *(line for line in below if not line.startswith("#"))]
    text = _fold(lines)
    if (unquoted := _unquote(text)) is not None:
        return unquoted
    # A tool that rewrote the key's line has left the rest of the old value below it.
    if (unquoted := _unquote(_uncommented(entry.inline))) is not None:
        return _fold([unquoted, *lines[1:]])
    return _fold([_uncommented(line if n else " " + line) for n, line in enumerate(lines)])


def _read_entry(entry: Entry, loader: Loader, depth: int) -> Value:
    if entry.key.lower() in PROSE_KEYS:
        return as_text(entry)
    if not entry.inline or entry.inline.startswith("# "):
        return _read_block(entry.lines[1:], loader, depth)
    if entry.key.lower() == "name":
        return as_text(entry._replace(lines=entry.lines[:1]))
    if entry.inline.startswith(("{", "[")):
        # JSON may be laid out anyhow, and may escape an emoji in a way that libyaml refuses.
        flow = _fold([entry.inline, *entry.lines[1:]])
        with suppress(Invalid):
            return loader.load(_SURROGATE_PAIR.sub(_unescape, flow), depth)
    return as_text(entry)


def _read_block(lines: list[str], loader: Loader, depth: int) -> Value:
    check_depth(depth)
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if not lines:
        return ""
    margin = len(lines[0]) - len(lines[0].lstrip())
    lines = [line[:margin].lstrip() + line[margin:] for line in lines]
    block = "\n".join(lines)
    with suppress(Invalid):
        return loader.load(block, depth)
    if _ITEM.match(block):
        items: list[list[str]] = []
        for line in lines:
            if _ITEM.match(line):
                items.append([" " + line[1:]])
            else:
                items[-1].append(line)
        return [_read_block(item, loader, depth + 1) for item in items]
    if _KEY.match(block):
        return read_mapping(block, loader, depth)
    return as_text(Entry("", lines[0].strip(), lines))


def _fold(lines: list[str]) -> str:
    """Join wrapped lines with a space and paragraphs with a line break, as YAML does."""
    paragraphs = "\n".join(line.strip() for line in lines).strip().split("\n\n")
    return "\n".join(paragraph.strip().replace("\n", " ") for paragraph in paragraphs)


def _uncommented(line: str) -> str:
    """Cut a comment off. A hash glued to a word, as in `#412`, does not start one."""
    for mark in _COMMENT.finditer(line):
        if not _UNFINISHED.search(line, max(0, mark.start() - 8), mark.start()):
            return line[: mark.start()].strip()
    return line.strip()


def _unquote(text: str) -> str | None:
    """Take off quotes that wrap the whole text, even if those within are not escaped."""
    quote = text[:1]
    if quote not in ('"', "'"):
        return None
    inner = text[1:]
    if marks := len(re.findall(rf"(?<!\\){quote}", inner)):
        # In `"tidy" or "clean"`, the first quotation ends long before the text does.
        ends_early = re.match(rf"[^{quote}]*[^\s{quote}]{quote}[ ,.:;]", inner)
        if not inner.endswith(quote) or (ends_early and marks % 2):
            return None
        inner = inner[:-1]
    if quote == "'":
        return inner.replace("''", "'")
    if "\\" in _ESCAPE.sub("", inner):
        # One backslash is no escape, so this is a Windows path or a pattern, and none is.
        return inner.replace('\\"', '"')
    return _ESCAPE.sub(_unescape, inner)


def _unescape(escape: re.Match[str]) -> str:
    text: str = json.loads(f'"{escape[0]}"')
    return text.encode("utf-8", "ignore").decode().replace("\0", "")
