"""Sorts the cells of a Jupyter notebook by language. What they printed is plain text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from skillmill.core.text import unix_line_ends
from skillmill.rules.safety import languages
from skillmill.rules.safety.files import markup

_CELL_MAGIC = re.compile(r"\s*+%%(\S++)(.*)\n?")
_LINE_MAGIC = re.compile(
    r"(?m)^([ \t]*+)(\w[\w, ]*+= *+)?(!(?!=)!?|%[a-z]\w*+)[ \t]*+((?:.*\\\n)*+.*)"
)
_SHELLS = frozenset({"!", "!!", "sx", "system"})
_COMMANDS = frozenset({"pip", "conda", "uv", "rm", "cp", "mv", "cat"})
_WRAPPERS = frozenset({"time", "timeit", "prun", "capture", "debug"})


def sources(notebook: str) -> dict[str, str] | None:
    """Return all that a notebook holds in each language, or None if Jupyter could not open it."""
    found = defaultdict(list)
    try:
        root = json.loads(notebook)
        kernel = _kernel(root)
        # Version 3 of the format has worksheets, and calls the source of code its input.
        sheets = [root] if "cells" in root else root["worksheets"]
        for cell in (cell for sheet in sheets for cell in sheet["cells"]):
            source = _text(cell.get("source") or cell.get("input"))
            is_code = cell.get("cell_type") == "code"
            for language, piece in _code(source, kernel) if is_code else [("prose", source)]:
                found[language].append(piece)
            for output in cell.get("outputs") or ():
                printed = output.get("text") or output.get("data", {}).get("text/plain")
                found["other"].append(_text(printed))
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return None
    return {
        language: ("\n\n" if language == "prose" else "\n").join(pieces)
        for language, pieces in found.items()
    }


def _kernel(root: Any) -> str:
    match root:
        case {"metadata": {"kernelspec": {"name": str(name), "language": str(language)}}}:
            if not name.startswith("python"):
                return languages.NAMES.get(language.lower(), "python")
    return "python"


def _text(source: Any) -> str:
    text = "".join(map(str, source)) if isinstance(source, list) else str(source or "")
    # JSON can spell half of a surrogate pair, which no encoder takes.
    return unix_line_ends(text.encode(errors="replace").decode())


def _code(source: str, kernel: str) -> Iterator[tuple[str, str]]:
    if kernel != "python":
        yield kernel, source
        return
    position = 0
    while magic := _CELL_MAGIC.match(source, position):
        name, words, position = magic[1], magic[2].split(), magic.end()
        if name not in _WRAPPERS:
            yield _foreign(name, words, source[position:])
            return
    commands = []

    def as_python(line: re.Match[str]) -> str:
        indent, target, name, rest = line[1], line[2] or "", line[3].lstrip("%"), line[4]
        if name in _WRAPPERS:
            return indent + target + re.sub(r"^(?:-\w+ +(?:\d+ +)?)++", "", rest)
        if name in _SHELLS | _COMMANDS:
            commands.append(rest if name in _SHELLS else f"{name} {rest}")
        return f"{indent}{target}None"

    yield "python", _LINE_MAGIC.sub(as_python, source[position:])
    yield from (("shell", command) for command in commands)


def _foreign(magic: str, words: list[str], body: str) -> tuple[str, str]:
    """Return the language and source of a cell that hands its body to another program."""
    operand = next((word for word in words if not word.startswith("-")), "")
    if magic in ("writefile", "file"):
        return languages.of_file(operand, body), body
    if magic in ("html", "HTML", "svg"):
        return "javascript", markup.scripts(body)
    if magic == "script":
        return languages.NAMES.get(operand.rpartition("/")[2], "shell"), body
    return "shell" if magic in _SHELLS else languages.NAMES.get(magic, "other"), body
