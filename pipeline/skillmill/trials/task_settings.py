"""What a task asks of its sandbox, from `task.toml` or the front matter of `task.md`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
from pydantic import AliasChoices, BaseModel, ByteSize, ConfigDict, Field

from skillmill.core.text import read_file
from skillmill.core.toml_files import read_toml
from skillmill.core.validation import first_mistake
from skillmill.core.yaml_files import parse_yaml
from skillmill.trials.streams.steps import TESTS
from skillmill.trials.tasks import FRONT_MATTER, Broken, Task, Unsupported

_LONGEST_SECONDS = 7 * 86_400


class _Table(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Phase(_Table):
    timeout_sec: float = Field(default=600, gt=0, le=_LONGEST_SECONDS)
    env: dict[str, str] = {}


class _Metadata(_Table):
    category: str | None = None


class _Environment(_Table):
    docker_image: str = "python:3.12-slim"
    build_timeout_sec: float = Field(default=600, gt=0, le=_LONGEST_SECONDS)
    cpus: float = Field(default=1, gt=0, le=1024)
    gpus: int = 0
    memory_mb: int = Field(default=2048, ge=64, le=2**30)
    memory: ByteSize | None = Field(default=None, ge=64 << 20, le=2**50)
    env: dict[str, str] = {}

    @property
    def memory_bytes(self) -> int:
        return int(self.memory or self.memory_mb << 20)


class TaskSettings(_Table):
    """Tasks carry many other keys, which are ignored."""

    metadata: _Metadata = _Metadata()
    agent: Phase = Phase()
    verifier: Phase = Phase()
    solution: Phase = Field(Phase(), validation_alias=AliasChoices("solution", "oracle"))
    environment: _Environment = Field(
        _Environment(), validation_alias=AliasChoices("environment", "sandbox")
    )


@dataclass(frozen=True)
class Script:
    """A verifier or an oracle. In a sandbox, its folder is found under each of `places`."""

    file: Path
    places: tuple[str, ...]


def read_settings(task: Task) -> TaskSettings:
    file = task.folder / "task.md"
    values: Any = None
    if file.is_file() and (front := FRONT_MATTER.match(read_file(file, "the task"))):
        values = parse_yaml(f"\n{front[1] or ''}", file)
    elif (file := task.folder / "task.toml").is_file():
        values = read_toml(str(file), "the task's settings")[0]
    try:
        settings = TaskSettings.model_validate(values or {})
    except pydantic.ValidationError as error:
        raise Broken(f"{file.name}: {first_mistake(error)}") from None
    if settings.environment.gpus:
        raise Unsupported("it needs a GPU")
    for name, value in (settings.environment.env | settings.verifier.env).items():
        if "${" in value:
            raise Unsupported(f"it needs {name} from this machine, and a sandbox gets no keys")
    return settings


def verifier_of(task: Task) -> Script:
    if task.steps:
        return Script(task.folder / TESTS, ("/tests", "/verifier"))
    if script := _script(task, ("tests", "verifier"), "test.sh"):
        return script
    raise Broken("it has no tests/test.sh or verifier/test.sh")


def oracle_of(task: Task) -> Script | None:
    return _script(task, ("solution", "oracle"), "solve.sh")


def _script(task: Task, folders: tuple[str, ...], name: str) -> Script | None:
    places = tuple(f"/{folder}" for folder in folders)
    files = (task.folder / folder / name for folder in folders)
    return next((Script(file, places) for file in files if file.is_file()), None)
