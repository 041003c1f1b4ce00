"""Cuts a program of any language into statements, by its quotes and brackets alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from skillmill.rules.safety.targets import UNKNOWN

_LONGEST = 1000
_MOST_LINES = 20
_COMMENT = re.compile(r"\s*+(?:#|//|--|/\*|\*(?:[\s/]|$)|(?i:rem)\s|'[^']*$)")
_QUOTED = re.compile(
    r""""((?:\\.|[^"\\])*+)"|(?<![&<])'((?:\\.|[^'\\])*+)'|`([^`]*+)`|\bqx[{(/](.*)[})/]"""
    r"|\s(?://|#|--)\s.*"
)
_SLOT = re.compile(r"\$ENV\{(\w+)\}|(?:[$#]?\{|[\\$]\()([\w.]+)[^{}()]*[})]|\$([a-z_]\w*)")
_NAME = re.compile(r"(?:(?<![\w.])|(?<=\.\.)|(?<=local\.)|(?<=self\.)|(?<=this\.))[A-Za-z_]\w*")
_RESOURCE = re.compile(r'(?:data|resource) "')
_GOES_ON = re.compile(r"\s*+[.+&]")


@dataclass(frozen=True, slots=True)
class Statement:
    line: int
    """Counted from 0."""
    text: str
    bare: str
    """The text with each string cut down to the names that are filled into it."""
    strings: tuple[str, ...]


def names(bare: str) -> list[str]:
    return _NAME.findall(bare)


def unfilled(string: str) -> str:
    """Return a string as a shell would get it."""
    filled = _SLOT.sub(lambda slot: f"${slot[1]}" if slot[1] else UNKNOWN, string)
    return filled.replace('\\"', '"')


def read(source: str) -> Iterator[Statement]:
    lines = ["" if _COMMENT.match(line) else line[:_LONGEST] for line in source.split("\n")]
    start, depth = 0, 0
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        bare = _QUOTED.sub("", line).rstrip()
        depth += bare.count("(") + bare.count("[") - bare.count(")") - bare.count("]")
        if _RESOURCE.match(lines[start]):
            is_open = not line.startswith("}") and (number > start or bare.endswith("{"))
        else:
            is_cut = bare.endswith((" +", " &", " ..", "¬")) or bool(_GOES_ON.match(following))
            opens_block = bare.endswith("{") or following.strip() == "{"
            is_open = (depth > 0 or is_cut) and not opens_block
        if not is_open or number - start >= _MOST_LINES or number == len(lines) - 1:
            if any(parts := lines[start : number + 1]):
                yield _statement(start, parts)
            start, depth = number + 1, 0


def _statement(line: int, parts: list[str]) -> Statement:
    strings: list[str] = []

    def cut(quoted: re.Match[str]) -> str:
        if not quoted.lastindex:
            return ""
        strings.append(string := quoted[quoted.lastindex])
        slots = " ".join(name or other for _, name, other in _SLOT.findall(string))
        return f"`{slots}`" if quoted.lastindex > 2 else f'"{slots}"'

    bare = " ".join(_QUOTED.sub(cut, part).strip() for part in parts)
    return Statement(line, " ".join(map(str.strip, parts))[:_LONGEST], bare[:_LONGEST], (*strings,))
