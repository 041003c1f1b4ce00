"""A task's Dockerfile as a list of steps, less those that would copy its skills into every arm."""

import itertools
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from skillmill.core.hosts import HOSTS
from skillmill.trials.tasks import Broken

SKILLS = "/skills"

_LINK = f"""
mkdir -p {SKILLS}
while [ "$1" ]; do
  if [ -d "$1" ]; then rmdir "$1"; else mkdir -p "${{1%/*}}/"; fi && ln -s "$2" "$1"
  shift 2
done
"""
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
        words = " ".join(self.source.split())
        return f"Dockerfile, line {self.line} ({words[:80]}{'...' * (len(words) > 80)})"

    @property
    def source(self) -> str:
        return " ".join([self.instruction, *self.flags, self.text])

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


Dockerfile = list[Step]


def parse(text: str) -> Dockerfile:
    """In place of the skills, a last step links to `SKILLS` from wherever they may be sought."""
    links = {f"/root/{host.reads[0]}/skills": SKILLS for host in HOSTS.values()}
    steps, workdir = [], "/"
    for step in _steps(text):
        if step.instruction == "WORKDIR":
            workdir = posixpath.join(workdir, step.text)
        if step.instruction in ("COPY", "ADD") and "--from" not in "".join(step.flags):
            words = step.words({}) if "\n" not in step.text else []
            sources = [PurePosixPath(word.lstrip("/")) for word in words[:-1]]
            if sources and all(source.parts[:1] == ("skills",) for source in sources):
                place = posixpath.normpath(posixpath.join(workdir, words[-1]))
                links[place] = f"/{sources[0]}".removesuffix("/*")
                continue
        steps.append(step)
    if not any(step.instruction == "FROM" for step in steps):
        raise Broken("its Dockerfile has no FROM line")
    links.pop(SKILLS, None)
    linking = ["sh", "-c", _LINK, "link", *itertools.chain(*links.items())]
    end = steps[-1].line + 1
    last = Step(end, "USER", (), "root"), Step(end + 1, "RUN", (), json.dumps(linking))
    return [*steps, *last]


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
