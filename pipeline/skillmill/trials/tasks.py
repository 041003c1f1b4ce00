"""SkillsBench tasks on disk, in the first release's layout or the present one."""

import hashlib
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from skillmill.core.errors import UsageError
from skillmill.core.records import digest
from skillmill.core.text import decode, read_file
from skillmill.search.queries import checked_task
from skillmill.trials.streams.steps import Step, read_steps

SKILLS = "environment/skills"
FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)

_CLUTTER = frozenset({"__pycache__", ".pytest_cache", ".DS_Store", ".git"})
_LARGEST_COMPARED = 1_000_000
_PROMPT_HEADING = re.compile(r"\A\s*## prompt[ \t]*\n")
_DOCKER_COPY = re.compile(rb"(?im)^[ \t]*(?:COPY|ADD)[ \t]+((?:.*\\\r?\n)*.*)\n?")


class Broken(UsageError):
    """A task that no sandbox could run as it stands."""


class Unsupported(UsageError):
    """A task that needs something which this sandbox does not give."""


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path
    instruction: str
    bundled: dict[str, str]
    """The SKILL.md of each skill that the task ships, by its folder's name."""
    solutions: dict[str, str]
    """The text of each file of the reference solution, by its path in the task."""
    steps: tuple[Step, ...] = ()
    """Those of a stream."""


def task_folders(root: Path) -> list[Path]:
    """Find one task's folder, a folder of tasks, or a checkout that has them under `tasks/`."""
    for folders in ([root], sorted(root.glob("*")), sorted(root.glob("tasks/*"))):
        if found := [folder.resolve() for folder in folders if _instruction_file(folder)]:
            return found
    raise UsageError(f"{root} holds no task: a task's folder has instruction.md or task.md")


def read_tasks(root: Path) -> list[Task]:
    return [read_task(folder) for folder in task_folders(root)]


def task_hash(task: Task) -> str:
    """Hash every file of a task but its skills, and what running it by hand leaves behind."""
    parts = []
    for file in sorted(task.folder.rglob("*")):
        path = file.relative_to(task.folder)
        if file.is_file() and not path.is_relative_to(SKILLS) and _CLUTTER.isdisjoint(path.parts):
            with open(file, "rb") as stream:
                parts += [path.as_posix(), hashlib.file_digest(stream, "sha256").hexdigest()]
    return digest(*parts)


def copy_without_skills(task: Task, target: Path) -> None:
    """Copy a task less its own skills, which its Dockerfile would put into every run."""
    skills = task.folder / SKILLS
    shutil.copytree(
        task.folder,
        target,
        symlinks=True,
        ignore=lambda parent, names: [name for name in names if Path(parent, name) == skills],
    )
    dockerfile = target / "environment" / "Dockerfile"
    if dockerfile.resolve().is_relative_to(target.resolve()) and dockerfile.is_file():
        text = dockerfile.read_bytes()
        kept = _DOCKER_COPY.sub(lambda line: b"" if _copies_skills(line[1]) else line[0], text)
        # Replaced, not rewritten: the copy of a read-only file is read-only.
        dockerfile.unlink()
        dockerfile.write_bytes(kept)


def _copies_skills(arguments: bytes) -> bool:
    try:
        words = shlex.split(re.sub(r"\\\r?\n|[\[\],]", " ", decode(arguments) or ""))
    except ValueError:
        return False
    if any(word.startswith("--from") for word in words):
        return False
    sources = [word for word in words if not word.startswith("--")][:-1]
    return bool(sources) and all(Path(source).parts[:1] == ("skills",) for source in sources)


def _instruction_file(folder: Path) -> Path | None:
    files = (folder / name for name in ("task.md", "instruction.md"))
    return next((file for file in files if file.is_file()), None)


def read_task(folder: Path) -> Task:
    file = _instruction_file(folder) or folder / "instruction.md"
    text = read_file(file, "the task")
    if file.name == "task.md":
        text = _PROMPT_HEADING.sub("", FRONT_MATTER.sub("", text))
    steps = read_steps(folder, text)
    try:
        instruction = text.strip() if steps else checked_task(text.strip())
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    skills = sorted(folder.glob(f"{SKILLS}/**/[Ss][Kk][Ii][Ll][Ll].md"))
    solutions = sorted([*folder.glob("solution/**/*"), *folder.glob("oracle/**/*")])
    return Task(
        name=folder.name,
        folder=folder,
        instruction=instruction,
        bundled={skill.parent.name: text_to_compare(skill) for skill in skills},
        solutions={
            file.relative_to(folder).as_posix(): text_to_compare(file) for file in solutions
        },
        steps=steps,
    )


def text_to_compare(file: Path) -> str:
    """Folders, and the data files that some solutions ship, have no text to compare."""
    if not file.is_file() or file.stat().st_size > _LARGEST_COMPARED:
        return ""
    text = decode(file.read_bytes()) or ""
    return "" if "\0" in text else text
