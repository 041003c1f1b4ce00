"""Where a skill that an agent wrote came from. It is a file in the skill, and travels with it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from skillmill.core.records import File
from skillmill.core.skill import Skill

FILE = "agent-provenance.json"


@dataclass(frozen=True, kw_only=True)
class Provenance:
    agent: str | None = None
    model: str | None = None
    task: str | None = None
    repeats_answer: bool = False
    """It holds the answer to its task in place of a method, so a build drops it."""

    def encode(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"


def is_by_agent(files: Iterable[File]) -> bool:
    return any(file.path == FILE for file in files)


def repeats_answer(skill: Skill) -> bool:
    data = next((skill.read(file) for file in skill.files if file.path == FILE), None)
    try:
        return bool(data and json.loads(data)["repeats_answer"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
