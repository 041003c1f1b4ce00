"""A task made ready to run: its settings and scripts read, and its sandbox's image built."""

import asyncio
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inspect_ai.util import SandboxEnvironmentSpec
from pydantic import BaseModel

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file
from skillmill.trials.sandbox import docker, dockerfile, replay
from skillmill.trials.sandbox.bubblewrap import remove
from skillmill.trials.sandbox.choice import Kind
from skillmill.trials.sandbox.needs import Needs
from skillmill.trials.streams.steps import SPEC, has_tests, uses_pytest
from skillmill.trials.task_settings import (
    Script,
    TaskSettings,
    oracle_of,
    read_settings,
    verifier_of,
)
from skillmill.trials.tasks import Broken, Task, Unsupported, task_hash
from skillmill.warehouse import storage

_COMPOSE = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")


@dataclass(frozen=True, kw_only=True)
class Bench:
    task: Task
    settings: TaskSettings
    verifier: Script
    oracle: Script | None
    sandbox: SandboxEnvironmentSpec
    lacking: list[str]
    """System packages that the task installs, and that bubblewrap cannot find on this machine."""


def set_up(task: Task, kind: Kind, scratch: Path) -> Bench:
    """Build a task's image, or raise a `UsageError` that says why it cannot run."""
    try:
        return _set_up(task, kind, Path(tempfile.mkdtemp(dir=scratch)))
    except OSError as error:
        raise Broken(str(error)) from None


def status_of(error: UsageError) -> str:
    return "unsupported" if isinstance(error, Unsupported) else "broken"


@contextmanager
def scratch_folder(folder: Path | None = None) -> Iterator[Path]:
    """A private folder for images and sandboxes. One that is named is first cleared."""
    folder = folder or Path(tempfile.mkdtemp(prefix="skillmill-"))
    remove(folder)
    folder.mkdir(0o700, parents=True)
    try:
        yield folder
    finally:
        remove(folder)


def _set_up(task: Task, kind: Kind, folder: Path) -> Bench:
    settings, verifier, oracle = read_settings(task), verifier_of(task), oracle_of(task)
    source = task.folder / "environment"
    if name := next((name for name in _COMPOSE if (source / name).exists()), None):
        raise Unsupported(f"its {name} may ask for services, mounts or keys, which a trial lacks")
    if (source / "Dockerfile").exists():
        steps = dockerfile.parse(read_file(source / "Dockerfile", "the Dockerfile"))
    else:
        steps = dockerfile.parse(f"FROM {settings.environment.docker_image}\nWORKDIR /root")

    needs = Needs(task.folder)
    if kind == "bubblewrap":
        replay.review(steps, source, needs)
    for script in filter(None, (None if task.steps else verifier, oracle)):
        where = script.file.relative_to(task.folder).as_posix()
        needs.add(read_file(script.file, "the script"), where)
    if has_tests(task.steps) and uses_pytest(task.folder):
        needs.python.setdefault("pytest", "pytest")

    context = _context(source, folder / "context")
    if task.steps:
        # Some Dockerfiles copy it in, with every answer.
        storage.write(str(context / Path(SPEC).name), b"[]")
    image: BaseModel
    if kind == "docker":
        image = docker.build(steps, context, needs, settings, task_hash(task))
    else:
        image = asyncio.run(replay.replay(steps, context, needs, settings, folder))
    remove(context)
    return Bench(
        task=task,
        settings=settings,
        verifier=verifier,
        oracle=oracle,
        sandbox=SandboxEnvironmentSpec(kind, image),
        lacking=replay.lacking(needs.system) if kind == "bubblewrap" else [],
    )


def _context(source: Path, target: Path) -> Path:
    """Copy what a Dockerfile may copy from, without the task's skills, and make it writable."""
    target.mkdir()
    if source.is_dir():
        shutil.copytree(
            source,
            target,
            symlinks=True,
            ignore=lambda parent, _: ["skills"] if Path(parent) == source else [],
            dirs_exist_ok=True,
        )
    subprocess.run(["chmod", "-R", "u+w", target], check=True)
    return target
