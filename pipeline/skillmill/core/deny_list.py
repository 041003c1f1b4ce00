"""Reading takedowns as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.places import QUOTES, read_place
from skillmill.core.text import read_file, unfenced

# A terminal's colours, and the byte order mark of each file that was joined to another.
_UNSEEN = re.compile("\x1b\\[[0-9;]*[mK]|\ufeff")
_BULLET = re.compile(r"^(?:[-*+•–]|\d+[.)])\s+")
_LABEL = re.compile(r"(repo|repository|path|content|id)(?:\s*[:=]\s*|\s+)(.*)", re.IGNORECASE)
_QUOTED = re.compile(rf"[{QUOTES}](.*?)[{QUOTES}][,;]?(?:\s+#.*)?")
# `sha256sum` prints the file's name after its hash.
_HASH = re.compile(r"(?:sha-?256:\s*)?(?:((?:[0-9a-f]{16}){1,2})|([0-9a-f]{64})(?:\s.*)?)")


@dataclass(frozen=True)
class Entry:
    text: str
    """As it was written, less a comment."""
    kind: Literal["place", "hash"]
    readings: tuple[str, ...]
    """What it may mean, likeliest first: in `notes #2`, the `#` may or may not start a comment."""


def parse_entry(line: str) -> Entry:
    """Read one takedown: a repository, a path, a skill's id or a hash, with or without a label."""
    text = _BULLET.sub("", line.strip())
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[1]
    labelled = _LABEL.fullmatch(text)
    label, value = (labelled[1].lower(), labelled[2]) if labelled else (None, text)
    start = text.removesuffix(value)
    if quoted := _QUOTED.fullmatch(value) or quoted:
        values = [value := quoted[1].removeprefix(start)]
        value = f'"{value}"' if "#" in value else value
    else:
        value = re.split(r"(?:^|\s+)#(?:\s|$)", value)[0].rstrip(",;")
        values = [value, re.split(r"\s+#", value)[0]]

    found = _HASH.fullmatch(values[-1].lower())
    if found and label in (None, "content", "id"):
        return Entry(start + value, "hash", (found[1] or found[2],))
    if label in ("content", "id"):
        raise UsageError(f"{value!r} is not a skill id, a content hash or a SHA-256")
    readings = tuple(dict.fromkeys(map(read_place, values)))
    if not all(readings):
        raise UsageError(f"{line!r} names no repository, path or content")
    return Entry(start + value, "place", readings)


def parse_entries(lines: Iterable[str]) -> list[Entry]:
    """Read each takedown once, passing over empty lines and comments."""
    seen = (_UNSEEN.sub("", line).strip() for line in lines)
    return list(dict.fromkeys(parse_entry(line) for line in seen if line[:1] not in ("", "#")))


def read_deny_file(path: str) -> tuple[str, ...]:
    """Return a deny file's entries, less comments, having checked each."""
    entries = []
    for number, line in enumerate(unfenced(read_file(path, "the deny file")).split("\n"), 1):
        try:
            entries += parse_entries([line])
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
    if not entries:
        progress.warn("deny_file_empty", f"the deny file {path} has no entries")
    return tuple(entry.text for entry in entries)
