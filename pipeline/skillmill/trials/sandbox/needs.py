"""What a task's shell scripts would fetch. A sandbox has no network, so this is read beforehand."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise
from pathlib import Path, PurePosixPath

import tree_sitter
import tree_sitter_bash

from skillmill.core.text import read_file
from skillmill.rules.safety.shell import syntax
from skillmill.trials.tasks import Unsupported

_BASH = tree_sitter.Language(tree_sitter_bash.language())
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)(\[[\w,. -]*\])? *([<>=!~][<>=!~\w.*+, ]*)?(;.*)?")
_PIP = re.compile(r"(?:pip[\d.]*|python[\d.]* -m pip|uv pip) install |uv add ")
_APT = re.compile(r"apt(?:-get)? (?:-\S+ )*install ")
_ADDRESS = re.compile(r"https?://(?!localhost\b|127\.|astral\.sh/uv/)([\w.-]+)")
_FETCHER = re.compile(r"(?:curl|wget|git clone) ")
_INSTALLER = re.compile(
    r"(?:python[\d.]* -m |npx )?((?:npm|yarn|pnpm|conda|cargo|gem|playwright) (?:install|add|ci))\b"
)
_WITH_VALUE = frozenset(
    {"-c", "-f", "-i", "-p", "-t", "--constraint", "--extra-index-url", "--find-links"}
    | {"--index-url", "--no-binary", "--only-binary", "--python", "--retries", "--target"}
    | {"--timeout", "--default-timeout", "--trusted-host", "--upgrade-strategy"}
)


@dataclass
class Needs:
    folder: Path
    """The task's, in which to look for requirements files."""
    python: dict[str, str] = field(default_factory=dict)
    """Requirements by name. The first to name a package settles its version."""
    system: list[str] = field(default_factory=list)

    def add(self, script: str, where: str) -> None:
        """Note a script's packages, or refuse it for a download that nothing can stand in for."""
        for words in commands(script):
            line = " ".join(words) + " "
            # An address that is not spelt out is likely to be in one of the script's variables.
            address = _FETCHER.match(line) and _ADDRESS.search(line if "://" in line else script)
            if download := address or _INSTALLER.match(line):
                raise Unsupported(f"{where} needs a network, for {download[1]}")
            if start := _APT.match(line):
                self.system += [w for w in words[start[0].count(" ") :] if w[:1].isalnum()]
            for wanted in self._requirements(words, line, where):
                if not (plain := _REQUIREMENT.fullmatch(wanted)) or wanted.endswith(".whl"):
                    raise Unsupported(f"{where} installs {wanted}, which no package index holds")
                self.python.setdefault(re.sub(r"[-_.]+", "-", plain[1].lower()), wanted)

    def _requirements(self, words: list[str], line: str, where: str) -> Iterator[str]:
        if start := _PIP.match(line):
            for before, word in pairwise(words[start[0].count(" ") - 1 :]):
                if before in ("-r", "--requirement"):
                    yield from self._listed(word, where)
                elif before not in _WITH_VALUE and not word.startswith("-"):
                    yield word
        elif line.startswith(("uvx ", "uv run ")):
            yield from (word for before, word in pairwise(words) if before in ("--with", "-w"))
            yield from (word[7:] for word in words if word.startswith("--with="))
            yield from {"pytest"} & set(words)

    def _listed(self, path: str, where: str) -> Iterator[str]:
        name = PurePosixPath(path).name
        files = [file for file in self.folder.glob("*/**/*") if file.name == name]
        files = [file for file in files if "skills" not in file.relative_to(self.folder).parts]
        if not files:
            raise Unsupported(f"{where} installs from {path}, which is not among the task's files")
        for file in sorted(files):
            lines = (line.partition("#")[0].strip() for line in read_file(file, name).split("\n"))
            yield from (line for line in lines if line and not line.startswith("--"))


def commands(script: str) -> Iterator[list[str]]:
    """Give the words of each simple command, from its program's name without a folder."""
    try:
        nodes = [syntax.parse(_BASH, script.encode(errors="replace"))]
    except syntax.TooLarge:
        return
    while nodes:
        node = nodes.pop()
        nodes += reversed(node.children)
        if node.type == "command":
            parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            words = [
                _unquoted((part.text or b"").decode(errors="replace")) for part in parts if part
            ]
            if words := list(dropwhile(lambda word: word in ("sudo", "exec", "time"), words)):
                yield [words[0].rpartition("/")[2], *words[1:]]


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
