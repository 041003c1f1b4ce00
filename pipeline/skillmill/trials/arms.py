"""The arms of an experiment: which skills each gives the agent for a task."""

import os
import posixpath
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillmill.check.folders import read_skills
from skillmill.core import progress, provenance
from skillmill.core.errors import UsageError
from skillmill.core.records import Drop, content_hash, digest
from skillmill.deliver.export import export_skills
from skillmill.deliver.library.scripts import SCRIPT
from skillmill.trials.leaks import compare
from skillmill.trials.prepare import Select, choose
from skillmill.trials.tasks import SKILLS, Task, text_to_compare
from skillmill.warehouse.reader import Warehouse, database_of

NAMED = ("none", "bundled", "corpus", "self", "craft", "history", "learn")
WRITING = ("self", "craft", "learn")
"""The arms in which the agent writes skills."""
_NOT_FOR = {"a stream": ("corpus", "self", "craft"), "a single task": ("history", "learn")}


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A skill, ready to be installed."""

    name: str
    description: str
    folder: str
    """Its place among the installed skills."""
    files: Path
    """A copy, which an edit during the run cannot change."""
    paths: tuple[str, ...]
    """Of its files, with the SKILL.md first."""
    content_hash: str
    skill_id: str | None = None
    leaks: bool = False

    def read(self) -> dict[str, bytes]:
        return {path: (self.files / path).read_bytes() for path in self.paths}


@dataclass(frozen=True)
class Arm:
    name: str
    skills: tuple[Offer, ...] = ()
    writes: bool = False
    """Whether the agent is told to write skills before it starts."""
    crafts: bool = False
    """Whether it may save its tool calls as scripts."""
    nested: bool = False
    """Whether such scripts may call each other."""

    @property
    def remembers(self) -> bool:
        """Whether the conversation goes on from one step of a stream to the next."""
        return self.name in ("history", "learn")

    @property
    def learns(self) -> bool:
        """Whether the skills that it writes do too."""
        return self.name == "learn"

    @property
    def runs_scripts(self) -> bool:
        """If it does and cannot save them, that is frozen reuse."""
        return self.crafts or any({SCRIPT, provenance.FILE} <= set(s.paths) for s in self.skills)

    @property
    def skills_hash(self) -> str | None:
        hashes = sorted(skill.content_hash for skill in self.skills)
        return digest(*hashes) if hashes else None


Offers = Mapping[str, tuple[Offer, ...]]
"""By the name of a task."""


def read_names(given: Sequence[str]) -> dict[str, Path | None]:
    """Map the name of each arm to its folder, if it is one. `given` holds lists with commas."""
    typed = (word.strip() for words in given for word in words.split(","))
    paths = {word: _path(word) for word in typed if word}
    if not paths:
        raise UsageError("give at least one arm, as in --arms none,./my-skill")
    uses = Counter([*NAMED, *(path.name for path in set(paths.values()) if path)])
    arms: dict[str, Path | None] = {}
    for word, path in paths.items():
        if not path:
            arms[word.lower()] = None
        elif path not in arms.values():
            arms[path.name if uses[path.name] == 1 else word] = path
    return arms


def _path(word: str) -> Path | None:
    if word.lower() in NAMED:
        return None
    path = Path(os.path.abspath(os.path.expanduser(word)))
    if not os.path.exists(path):
        raise UsageError(f"the arm {word} is neither a folder nor one of {', '.join(NAMED)}")
    return path.parent if path.name.lower() == "skill.md" else path


def arms_by_task(
    names: Mapping[str, Path | None],
    tasks: Sequence[Task],
    scratch: Path,
    from_corpus: Callable[[Sequence[Task], Path], Offers],
) -> dict[str, list[Arm]]:
    kinds = {"a stream" if task.steps else "a single task": task.name for task in tasks}
    if len(kinds) > 1:
        raise UsageError(" and ".join(f"{kinds[it]} is {it}" for it in kinds) + ": run them apart")
    for kind, example in kinds.items():
        if unfit := [name for name in names if name in _NOT_FOR[kind]]:
            raise UsageError(f"the arm {unfit[0]} is not for {kind}, such as {example}")
    arms: dict[str, list[Arm]] = {task.name: [] for task in tasks}
    for name, folder in names.items():
        skills: Offers = {}
        if folder:
            if not (found := offers(folder, scratch)):
                raise UsageError(f"{folder} holds no SKILL.md, so it cannot be an arm")
            skills = _marking_leaks(found, tasks)
        elif name == "bundled":
            for task in tasks:
                skills = {**skills, **_marking_leaks(bundled(task, scratch), [task])}
        elif name == "corpus":
            skills = from_corpus(tasks, scratch)
        for task in tasks:
            given = skills.get(task.name, ())
            arms[task.name].append(Arm(name, given, writes=name == "self", crafts=name == "craft"))
    return arms


def ablated(arms: Sequence[Arm]) -> list[Arm]:
    """Add, for each skill of an arm, an arm that lacks only that skill."""
    added = []
    for arm in arms:
        for skill in arm.skills:
            rest = tuple(other for other in arm.skills if other is not skill)
            added.append(Arm(f"{arm.name} without {skill.folder}", rest) if rest else Arm("none"))
    return list(dict.fromkeys([*arms, *added]))


def with_nesting(arms: Sequence[Arm]) -> list[Arm]:
    """An arm in which scripts may call scripts has a name of its own, so both can be compared."""
    return [replace(a, name=f"{a.name} nested", nested=True) if a.runs_scripts else a for a in arms]


def selected(warehouse: Warehouse, select: Select, tasks: Sequence[Task], scratch: Path) -> Offers:
    """The skills that `eval prepare` would choose, as `export` writes them."""
    chosen = choose(warehouse, tasks, select)[0]
    ids = [skill_id for task in chosen for skill_id in task.skill_ids]
    query = "SELECT skill_id, content_hash FROM skills WHERE skill_id IN (SELECT unnest(?))"
    hashes = dict(database_of(warehouse).stream(query, [ids])[1]) if ids else {}
    found = {}
    for skill_id, folder in export_skills(warehouse, ids, scratch / "corpus").items():
        skill = min(offers(folder, scratch), key=lambda skill: skill.folder != folder.name)
        # An exported folder also holds licences, which are no part of the release's hash.
        found[skill_id] = replace(skill, skill_id=skill_id, content_hash=hashes[skill_id])
    return {task.task: tuple(found[skill_id] for skill_id in task.skill_ids) for task in chosen}


def _marking_leaks(skills: Sequence[Offer], tasks: Sequence[Task]) -> Offers:
    files = ((skill.folder, skill.files / path) for skill in skills for path in skill.paths)
    leaks = compare(((folder, text_to_compare(file)) for folder, file in files), tasks)
    # To be one of the task's own skills is no fault here: that is what the user asked to try.
    leaking = {(leak.task, leak.skill_id) for leak in leaks if leak.kind != "bundled"}
    for task_name, folder in sorted(leaking):
        progress.note(f"{folder} repeats the instruction or the solution of {task_name}")
    return {
        task.name: tuple(
            replace(s, leaks=s.leaks or (task.name, s.folder) in leaking) for s in skills
        )
        for task in tasks
    }


def bundled(task: Task, scratch: Path) -> tuple[Offer, ...]:
    return offers(task.folder / SKILLS, scratch, task.name) if task.bundled else ()


def offers(root: Path, scratch: Path, task: str | None = None) -> tuple[Offer, ...]:
    """Read a folder's skills. One that cannot be read is an error, unless it is a `task`'s own."""
    found = []
    for path, skill in read_skills(root).items():
        if isinstance(skill, Drop):
            if not task:
                raise UsageError(f"cannot read the skill {root / path}: {skill.detail}")
            progress.note(f"{task}: its skill {path} is left out: {skill.detail}")
            continue
        copy = Path(tempfile.mkdtemp(dir=scratch))
        for file in skill.files:
            if (data := skill.read(file)) is None:
                progress.note(f"{skill.name}: {file.path} is left out ({file.problem})")
                continue
            (copy / file.path).parent.mkdir(parents=True, exist_ok=True)
            (copy / file.path).write_bytes(data)
            (copy / file.path).chmod(0o755 if file.mode & 0o100 else 0o644)
        found.append(
            Offer(
                name=skill.name,
                description=skill.description,
                folder=posixpath.dirname(path) or root.resolve().name,
                files=copy,
                paths=tuple(file.path for file in skill.files if file.sha256),
                content_hash=content_hash(skill.files),
                leaks=provenance.repeats_answer(skill),
            )
        )
    return tuple(found)
