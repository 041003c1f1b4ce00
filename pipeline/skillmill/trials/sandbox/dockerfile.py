"""A task's Dockerfile as a list of steps, less those that would copy its skills into every arm."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from skillmill.trials.tasks import Broken

_HEREDOC = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)["']?""")
_VARIABLE = re.compile(r"(?<!\\)\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})")
_FLAG = re.compile(r"\s*(--\S+)")


@dataclass(frozen=True)
class Step:
    line: int
    instruction: str
    flags: tuple[str, ...]
    text: str
    """What follows the flags, on one line but for any here-document."""

    def __str__(self) -> str:
        words = " ".join([self.instruction, *self.flags, *self.text.split()])
        return f"Dockerfile, line {self.line} ({words[:80]}{'...' * (len(words) > 80)})"

    def words(self, variables: Mapping[str, str]) -> list[str]:
        try:
            words = self._array() or shlex.split(self.text)
        except ValueError as error:
            raise Broken(f"{self}: {error}") from None
        return [
            _VARIABLE.sub(lambda use: variables.get(use[1] or use[2]) or use[3] or "", word)
            for word in words
        ]

    @property
    def script(self) -> str:
        """What a RUN step gives the shell."""
        first, _, rest = self.text.partition("\n")
        if _HEREDOC.fullmatch(first):
            return rest.rpartition("\n")[0]
        return shlex.join(self._array()) or self.text

    def _array(self) -> list[str]:
        try:
            return list(map(str, json.loads(self.text))) if self.text.startswith("[") else []
        except (ValueError, RecursionError):
            return []


@dataclass(frozen=True)
class Dockerfile:
    steps: tuple[Step, ...]
    skill_links: dict[str, str]
    """From each place where the task expects its skills, to the path among them that goes there."""

    def __str__(self) -> str:
        lines = (" ".join([step.instruction, *step.flags, step.text]) for step in self.steps)
        return "\n".join(lines) + "\n"


def parse(text: str) -> Dockerfile:
    steps, links, workdir = [], {}, "/"
    for step in _steps(text):
        if step.instruction == "WORKDIR":
            workdir = posixpath.join(workdir, step.text)
        if step.instruction in ("COPY", "ADD") and "--from" not in "".join(step.flags):
            words = step.words({}) if "\n" not in step.text else []
            sources = [PurePosixPath(word.lstrip("/")) for word in words[:-1]]
            if sources and all(source.parts[:1] == ("skills",) for source in sources):
                place = posixpath.normpath(posixpath.join(workdir, words[-1]))
                links[place] = str(sources[0].relative_to("skills")).replace("*", ".")
                continue
        steps.append(step)
    if not any(step.instruction == "FROM" for step in steps):
        raise Broken("its Dockerfile has no FROM line")
    return Dockerfile(tuple(steps), links)


def _steps(text: str) -> Iterator[Step]:
    lines = enumerate(text.split("\n"), 1)
    start, joined = 0, ""
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        start, joined = start or number, joined + line.rstrip()
        if joined.endswith("\\"):
            joined = joined[:-1]
            continue
        instruction, rest = [*joined.split(None, 1), ""][:2]
        flags = []
        while flag := _FLAG.match(rest):
            flags.append(flag[1])
            rest = rest[flag.end() :]
        for end in _HEREDOC.findall(rest):
            for _, inner in lines:
                rest += f"\n{inner}"
                if inner.strip() == end:
                    break
        yield Step(start, instruction.upper(), tuple(flags), rest.strip())
        start, joined = 0, ""
