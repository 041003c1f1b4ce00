"""The files that other files lead to, by spelling their paths or by importing them."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from skillmill.rules.safety.languages import of_file
from skillmill.sources import limits
from skillmill.sources.files import Files
from skillmill.sources.trees import folder_of

_WORD = re.compile(r"[\w@./-]+")
_IMPORT = re.compile(r"(?:\b(?:import|from|require)\b| -m )[ (\"']*([\w@./-]+)")
_MODULES = ("", ".js", ".cjs", ".mjs", ".ts", ".py", "/index.js", "/__init__.py", "/package.json")


def led_to(
    files: Files, home: str, starts: Iterable[str], may_take: Callable[[str, bool], bool]
) -> list[str]:
    """Follow from `starts`, and on through code but not through prose.

    `may_take` is asked about each path, and told whether it is a package's, imported by name.
    """
    pending = list(starts)
    seen, found = set(pending), list[str]()
    while pending and len(found) < limits.BUNDLE_FILES:
        named = {each for path in pending for each in _named(files, home, path)}
        new = sorted({path for path, by_name in named if may_take(path, by_name)} - seen)
        files.prepare(new)
        seen.update(new)
        found += new
        pending = [path for path in new if of_file(path, files.text(path)) != "prose"]
    return found


def _named(files: Files, home: str, path: str) -> Iterator[tuple[str, bool]]:
    text, here = files.text(path), folder_of(path)
    # A bare `README.md` is nearly always the one in the user's own project.
    words = {w for w in _WORD.findall(text) if "/" in w or not w.rstrip(".").endswith(".md")}
    spelt = {start + tail for word in words for tail in _tails(word) for start in (home, here)}
    imported, packages = set[str](), set[str]()
    for module in {*_IMPORT.findall(text)}:
        spellings = (module, module.replace(".", "/").lstrip("/"))
        imported |= {
            start + one + end for start in (home, here) for one in spellings for end in _MODULES
        }
        packages |= {f"{home}node_modules/{module}{end}" for end in _MODULES}
    for paths, by_name in ((spelt | imported, False), (packages, True)):
        yield from ((p, by_name) for p in map(posixpath.normpath, paths) if p in files.modes)


def _tails(word: str) -> Iterator[str]:
    """A path may start with a variable, or with the place where the skill is installed."""
    parts = word.rstrip(".").split("/")[-limits.DEPTH :]
    return ("/".join(parts[start:]) for start in range(len(parts)))
