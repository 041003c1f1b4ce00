"""Scripts that cannot run: those that do not parse, and those that are not there."""

import functools
import posixpath
import re
import symtable
import warnings
from collections.abc import Iterator, Mapping

from tree_sitter import Language, Node

from skillmill.core.legal_files import is_legal_file
from skillmill.core.skill import Skill
from skillmill.rules.judge.scans import Evidence
from skillmill.rules.parse.gaps import missing_files
from skillmill.rules.safety.credentials import redact
from skillmill.rules.safety.languages import NAMES
from skillmill.rules.safety.patterns import encode
from skillmill.rules.safety.programs.trees import grammar
from skillmill.rules.safety.shell import bash, syntax

_LONGEST_SCRIPT = 100_000
_NOT_TO_RUN = re.compile(r"(?:^|/)(?:tests?|fixtures?|examples?|templates?)/")
_SCRIPT = r"\.(?:py|sh|[cm]?js|ts)"

# Errors in every version of Python, unlike syntax that only a newer one than ours accepts.
_CERTAIN_ERROR = re.compile(
    r"unexpected indent|unindent does not|expected an indented block|unmatched|closing paren"
    r"|'.' was never closed|unterminated (?:triple-quoted )?string|invalid character"
)
_INTERPOLATED = re.compile(r"""(?i)\br?[ft]r?["']|\{\{""")
_OPENS_SHELL = re.compile(r"\n[ \t]*+(?:if|for|while|until|case) ")
_CLOSES_SHELL = re.compile(r"[\n;][ \t]*+(?:fi|done|esac)\b")

_RUN = re.compile(
    r"(?m)(?:^[ \t]*+(?:\$ )?|`)(?:(?:uv run )?python3?|uv run|node|bun|bash|sh) \"?"
    rf"(?P<own>[$<{{][^\s/]{{1,30}}/)?(?:\./)?(?P<path>\w[\w./-]{{0,200}}{_SCRIPT})(?![\w.])"
)
_TOLERATED = 1 / 3
"""A smaller share of missing scripts is a stale line in a skill that works."""


def broken_scripts(skill: Skill, texts: Mapping[str, str]) -> Iterator[Evidence]:
    """Parse, and never run, those in `scripts/` and those that the body names."""
    for path, source in texts.items():
        if not re.search(f"{_SCRIPT}$", path) or len(source) > _LONGEST_SCRIPT:
            continue
        is_run = path.startswith("scripts/") or posixpath.basename(path) in skill.body
        language = NAMES[path.rpartition(".")[2]]
        if is_run and not _NOT_TO_RUN.search(path) and (line := _broken_line(language, source)):
            quotation = redact(source).split("\n")[line - 1].strip()[:160]
            yield Evidence("syntax_error", f"{language}-syntax", path, line, quotation)


def missing_scripts(skill: Skill) -> list[str]:
    """Return the commands that run a script of the skill's own, which its bundle lacks.

    A SKILL.md that comes alone may have been copied without its bundle, and proves nothing.
    """
    held = [file.path for file in skill.files[1:] if not is_legal_file(file.path)]
    runs = {run["path"]: run for run in _RUN.finditer(skill.body)} if held else {}
    names, kinds = set(map(posixpath.basename, held)), set(map(_kind, held))
    # The user's project has scripts too, so a plain path needs others of its kind beside it.
    absent = [
        path
        for path, run in runs.items()
        if posixpath.basename(path) not in names and (run["own"] or _kind(path) in kinds)
    ]
    missing = missing_files(skill) if absent else []
    commands = [runs[path][0].strip("` \t") for path in absent if path in missing]
    return commands if len(commands) >= _TOLERATED * len(runs) else []


def _kind(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


@functools.lru_cache(maxsize=256)
def _broken_line(language: str, source: str) -> int | None:
    """Most of what tree-sitter cannot parse is sound, so only a block left open counts there.

    Counting the marks first spares nearly every script a second parse.
    """
    if "{%" in source:
        return None
    if language == "python":
        return _python_error(source)
    if language == "shell":
        is_open = len(_OPENS_SHELL.findall(source)) > len(_CLOSES_SHELL.findall(source))
        return _left_open(bash.GRAMMAR, source, {"fi", "done", "esac"}) if is_open else None
    is_open = source.count("{") > source.count("}")
    return _left_open(grammar(language), source, {"}"}) if is_open else None


def _python_error(source: str) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # This parses as `ast.parse` does, in less time, since it makes no objects of the tree.
            symtable.symtable(source, "<script>", "exec")
    except SyntaxError as error:
        # Newer versions nest quotes in an f-string, and a template is not meant to parse.
        if _CERTAIN_ERROR.match(error.msg) and not _INTERPOLATED.search(error.text or ""):
            return min(error.lineno or 1, source.count("\n") + 1)
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _left_open(language: Language, source: str, closers: set[str]) -> int | None:
    """Return the line that opens a block, if a missing closer is all that is wrong."""
    try:
        pending = [syntax.parse(language, encode(source))]
    except syntax.TooLarge:
        return None
    opened: list[Node] = []
    for node in pending:
        if node.is_error or (node.is_missing and node.type not in closers):
            return None
        if any(child.is_missing for child in node.children):
            opened.append(node)
        pending += (child for child in node.children if child.has_error or child.is_missing)
    return opened[0].start_point[0] + 1 if opened else None
