"""Which of a skill's files something leads an agent or a host to."""

import functools
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from skillmill.rules.safety.files.bundle import Text

_NAME = re.compile(r"[\w.-]+")
_IMPORT = re.compile(
    r"^.*\b(?:import|from|require)\b.*|\bpython3? -m \S+| [\w.]++:\w", re.MULTILINE
)
_MODULE = re.compile(r"[\w-]+")
_ENTRIES = frozenset({"package.json", "hooks.json", "plugin.json", ".mcp.json", "settings.json"})
_FOLDER = re.compile(r"(?<![\w-])([\w-]++)(?:/(?![\w-]|\.\w)|`? (?:folder|directory))")


def reached(texts: Sequence[Text]) -> set[str]:
    """Name the SKILL.md, the files that a host loads, and all that those name or import in turn."""
    paths = {text.name: PurePosixPath(text.name) for text in texts}
    pending = [*texts[:1], *(text for text in texts if paths[text.name].name in _ENTRIES)]
    found = {text.name for text in pending}
    while pending:
        source = pending.pop().text
        names = {name.rstrip(".") for name in _NAME.findall(source)}
        modules = set(_MODULE.findall(" ".join(_IMPORT.findall(source))))
        for text in texts:
            path = paths[text.name]
            module = path.parent.name if path.stem in ("__init__", "index") else path.stem
            if text.name not in found and (path.name in names or module in modules):
                found.add(text.name)
                pending.append(text)
    return found


def is_hinted_at(text: Text, entry: Text) -> bool:
    """Say whether the SKILL.md points to a file's folder, and to no one file in it."""
    return PurePosixPath(text.name).parent.name in _folders(entry.text)


@functools.lru_cache(maxsize=1)
def _folders(source: str) -> frozenset[str]:
    return frozenset(_FOLDER.findall(source))
