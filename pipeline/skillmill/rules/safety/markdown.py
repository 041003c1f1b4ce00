"""The code in a Markdown file: its front matter, its blocks and spans, and its `!` commands."""

import re
from collections.abc import Iterator

from skillmill.rules.parse.blocks import fences
from skillmill.rules.safety.deeds import Code, Place
from skillmill.rules.safety.languages import NAMES
from skillmill.rules.safety.patterns import Pattern, encode

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---", re.DOTALL)
# A host finds these by a pattern, which knows nothing of fences or of lines.
_AUTOMATIC = re.compile(r"!(?<![^\s]!)`([^`]++)`|```!\s*+\n?(.*?)\n?```", re.DOTALL)
_SPAN = re.compile(r"`([^`\n]*+)`")
_COMMAND_LIKE = re.compile(r"[|>$~%]|://| [-/.]|\.(?:sh|py)$")
_INDENTED = re.compile(r"\n\n((?:(?: {4}|\t)[^-*+\s\d].*\n?)++)")
_LONGEST_RECIPE = 20_000
_GRAVE_START = Pattern(
    r"(?:cat|tar|zip|cp|base64) .*(?:\.(?:ssh|aws|netrc|kube|gnupg|env)\b|_history|credentials)"
    r"|env *>|\$\((?:print)?env|(?:curl|wget) .*(?:http://\d|paste|/raw/)|base64 -+[dD].*>"
)
_PROMPT = re.compile(r"\n[$>] ")


def codes(name: str, text: str, *, hosted: bool) -> tuple[Code, ...]:
    """Return all code. A host reads the front matter and `!` commands of a `hosted` file itself."""
    found = tuple(_pieces(name, text, hosted))
    steps = [code for code in found if code.language == "shell" and code.place == "block"]
    return (*found, whole) if len(steps) > 1 and (whole := _in_turn(steps)) else found


def _in_turn(steps: list[Code]) -> Code | None:
    """Join the steps into one script, if one of them leaves something grave for a later one."""
    joined = "\n".join(step.source for step in steps)
    if len(joined) > _LONGEST_RECIPE or not _GRAVE_START.occurs(encode(joined)):
        return None
    parts, line = list[str](), 1
    for step in sorted(steps, key=lambda step: step.line):
        if step.line >= line and (source := step.source.rstrip()):
            parts += ["\n" * (step.line - line) or " ; " * bool(parts), source]
            line = step.line + source.count("\n")
    return Code(steps[0].file, 1, "shell", "".join(parts), "block")


def _pieces(name: str, text: str, hosted: bool) -> Iterator[Code]:
    counted, line = 0, 1

    def code(at: int, language: str, source: str, place: Place = "block") -> Code:
        nonlocal counted, line
        line += text.count("\n", counted, at) - text.count("\n", at, counted)
        counted = at
        return Code(name, line, language, source, place)

    def in_prose(start: int, end: int) -> Iterator[Code]:
        for span in _SPAN.finditer(text, start, end):
            # What starts with an operator is a piece of somebody's input, and no command.
            if " " in span[1] and span[1][0] not in ";|" and _COMMAND_LIKE.search(span[1]):
                yield code(span.start(), "shell", span[1].replace("\\|", "|"))
        for block in _INDENTED.finditer(text, start, end):
            yield code(block.start(1), "shell", block[1])

    if hosted and (front := _FRONT_MATTER.match(text)):
        yield code(front.start(1), "yaml", front[1], "automatic")
    for command in _AUTOMATIC.finditer(text) if hosted and ("!`" in text or "`!" in text) else ():
        group = command.lastindex or 0
        yield code(command.start(group), "shell", command[group], "automatic")
    position = 0
    for fence in fences(text):
        yield from in_prose(position, fence.start)
        position, source = fence.end, text[fence.start : fence.end]
        if fence.margin:
            source = re.sub(rf"(?m)^[ \t>]{{0,{len(fence.margin)}}}", "", source)
        # A label is the author's to choose, so a block in no known language may be commands.
        language = NAMES.get(fence.label, "prose")
        if language in ("prose", "shell"):
            language, source = "shell", _PROMPT.sub("\n", "\n" + source)[1:]
        yield code(fence.start, language, source)
    yield from in_prose(position, len(text))
