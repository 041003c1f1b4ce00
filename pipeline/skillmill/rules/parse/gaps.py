"""What a skill lacks: files that could not be had, and files that it points to and does not hold.

Most paths in a skill belong to the user's project or to an example, so one counts only where the
way that it is written shows it to be the skill's own.
"""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from skillmill.core.skill import Skill
from skillmill.rules.parse.blocks import fences

MOST_REFERENCES = 100
_LONGEST_LINE = 2_000

_SPAN = re.compile(r"``.{1,400}?``|`[^`]{1,400}`")
_LINK = re.compile(r"\[[^\[\]]*+\]\(<?((?<=<)[^<>#?]++|[^()<>\s#?]++)[^()]*+\)")
_DEFINITION = re.compile(r"^ {0,3}\[[^\]^]+\]: *<?([^<>\s#?]+)")
_PATH = re.compile(
    r"(?:(?P<own>[$<{]{1,2}(?:baseDir|(?:CLAUDE_)?SKILL[-_](?:DIR|ROOT|PATH))[}>]{0,2})/"
    r"|(?<![\w./~$<>{}\]\\:=-]))"
    r"(?P<path>(?:[\w.-]++/)*+[\w.-]++)(?![/<{\[$]|\*[^*])",
    re.ASCII | re.IGNORECASE,
)
_RUNS = re.compile(r"(?:^[\s$]*|\b(?:python3?|node|bun|tsx|run|bash|sh|source|cat|cp|[Ss]ee) \"?)$")
_FILE = re.compile(r"(?:[\w.][\w .+-]*+/)*+\w[\w .+-]*\.[a-z][a-z0-9]{0,7}")
_STAND_IN = re.compile(
    r"(?i)(?:^|/)(?:(?:path|your|my|some|foo|bar)(?:[-_][^/]*)?|file(?:name)?\d?|name|topic|[xy]"
    r"|example|script)(?:/|\.\w+$)|xxx|yyyy|nnn|-(?:name|file-\d)\."
    r"|\.\.\.|^www\.|^[^/]+\.(?:com|org|net|io|dev|ai)\b"
)
_SUPPOSED = re.compile(
    r"(?i)\be\.g\b|\bexamples?\W{0,3}:|\b(?:for example|such as|would|exists|if present)\b"
    r"|例如|比如|❌"
)
_WRITES = re.compile(
    r"(?i)\b(?:(?:creat|writ|sav|generat|stor)(?:e|es|ed|ing)|written|(?:add|output|move)s?)"
    r"(?: (?:\w+ ){0,4}(?:to|in|into|at|as))?:? [`*\"]*$"
)


def missing_files(skill: Skill) -> list[str]:
    """Return their paths from the skill's folder."""
    held = [unicodedata.normalize("NFC", file.path).split("/") for file in skill.files]
    # Authors leave out leading folders, and an agent finds the file all the same.
    endings = {"/".join(parts[start:]) for parts in held for start in range(len(parts))}
    folders = {parts[0] for parts in held if len(parts) > 1}
    unstored = {file.path for file in skill.files if not file.sha256}
    beneath = tuple(f"{path}/" for path in unstored)
    own_folder = re.compile(rf"^(?:\.\./)?{re.escape(skill.name)}/")
    absent = {
        path
        for path in _references(skill.body, folders)
        if not {path, own_folder.sub("", path)} & endings and not path.startswith(beneath)
    }
    return sorted({*unstored, *sorted(absent)[:MOST_REFERENCES]})


def _references(body: str, folders: set[str]) -> Iterator[str]:
    for line, in_code in _lines(body):
        # A heading, like code, often names a file that the reader is to write.
        is_bare = in_code or line.startswith("#")
        written = list(_paths(line, is_bare, folders)) if "/" in line else []
        if not in_code and "]" in line:
            prose = _SPAN.sub("`", line)
            links = (link[1] for link in _LINK.finditer(prose) if not _is_sample_image(link))
            written += map(unquote, (*links, *_DEFINITION.findall(prose)))
        if written and not _SUPPOSED.search(line):
            paths = (unicodedata.normalize("NFC", posixpath.normpath(path)) for path in written)
            yield from (p for p in paths if _FILE.fullmatch(p) and not _STAND_IN.search(p))


def _is_sample_image(link: re.Match[str]) -> bool:
    return link.string[: link.start()].endswith("!") and "/" not in link[1]


def _paths(line: str, in_code: bool, folders: set[str]) -> Iterator[str]:
    """Yield the paths outside links that start from the skill's folder, or one that it has."""
    line = _LINK.sub("", line)
    for match in _PATH.finditer(line):
        path = match["path"].rstrip(".").removeprefix("./")
        if "/" not in path and not match["own"]:
            continue
        top, before = path.partition("/")[0], line[max(0, match.start() - 60) : match.start()]
        is_own = (
            match["own"]
            or top == "references"
            or ((top in folders or top == "assets") and (not in_code or _RUNS.search(before)))
            or (not in_code and (top == "scripts" or (top == ".." and path.endswith(".md"))))
        )
        if is_own and not _WRITES.search(before):
            yield path


def _lines(body: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is in a code block. A sample of Markdown is left out."""
    parts, position = [], 0
    for fence in fences(body):
        parts.append((body[position : fence.start], False))
        if fence.label not in ("markdown", "md"):
            parts.append((body[fence.start : fence.end], True))
        position = fence.end
    for part, in_code in (*parts, (body[position:], False)):
        yield from ((line, in_code) for line in part.split("\n") if len(line) <= _LONGEST_LINE)
