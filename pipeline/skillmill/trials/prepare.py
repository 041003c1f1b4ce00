"""Lay out a paired experiment: each task once without skills and once with those selected."""

import json
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.deliver.export import export_skills
from skillmill.search.searcher import Match
from skillmill.trials.leaks import Leak, find_leaks
from skillmill.trials.tasks import Task, copy_without_skills
from skillmill.warehouse.reader import Warehouse, database_of

Select = Callable[[str, Collection[str]], list[Match]]
"""From an instruction and the ids to leave out, to the skills for it."""


@dataclass(frozen=True, kw_only=True)
class Runner:
    name: Literal["benchflow", "harbor"]
    agent: str | None
    """None leaves it to the variable AGENT when the commands are run; likewise `model`."""
    model: str | None
    trials: int


class Prepared(NamedTuple):
    task: str
    skills: list[str]
    skill_ids: list[str]
    tokens: int
    leaks: list[str]
    """Ids of the corpus skills that give this task away."""


def prepare(
    warehouse: Warehouse,
    tasks: Sequence[Task],
    select: Select,
    to: Path,
    runner: Runner,
    *,
    keep_leaks: bool = False,
) -> list[Prepared]:
    """Write `skills/`, `selection.jsonl`, `leaks.jsonl` and `run.sh` into an empty folder."""
    _check(tasks, to, runner)
    prepared, leaks = choose(warehouse, tasks, select, keep_leaks=keep_leaks)
    try:
        _write(warehouse, tasks, prepared, leaks, to, runner)
    except BaseException:
        # The folder was empty, and half an experiment would only block the next attempt.
        shutil.rmtree(to, ignore_errors=True)
        raise
    return prepared


def choose(
    warehouse: Warehouse, tasks: Sequence[Task], select: Select, *, keep_leaks: bool = False
) -> tuple[list[Prepared], list[Leak]]:
    """Select each task's skills from a release, passing over those that give the task away."""
    leaks = find_leaks(database_of(warehouse), tasks)
    leaking: dict[str, set[str]] = defaultdict(set)
    for leak in leaks:
        leaking[leak.task].add(leak.skill_id)

    prepared = []
    progress.expect("selecting", len(tasks))
    for task in tasks:
        chosen = select(task.instruction, () if keep_leaks else leaking[task.name])
        prepared.append(
            Prepared(
                task=task.name,
                skills=[match.name for match in chosen],
                skill_ids=[match.skill_id for match in chosen],
                tokens=sum(match.tokens for match in chosen),
                leaks=sorted(leaking[task.name]),
            )
        )
        progress.advance("selecting")
    return prepared, leaks


def _check(tasks: Sequence[Task], to: Path, runner: Runner) -> None:
    if to.exists() and any(to.iterdir()):
        raise UsageError(f"{to} is not empty: give a new folder, so that no results are mixed")
    for task in tasks:
        if to.resolve().is_relative_to(task.folder):
            raise UsageError(f"{to} is inside the task {task.name}: give a folder outside it")
        if runner.name == "harbor" and not (task.folder / "instruction.md").is_file():
            raise UsageError(f"Harbor cannot read the task.md of {task.name}: use BenchFlow")


def _write(
    warehouse: Warehouse,
    tasks: Sequence[Task],
    prepared: Sequence[Prepared],
    leaks: Sequence[Leak],
    to: Path,
    runner: Runner,
) -> None:
    commands: list[str] = []
    for task, choice in zip(tasks, prepared, strict=True):
        folder = to / "skills" / task.name
        folder.mkdir(parents=True)
        exported = export_skills(warehouse, choice.skill_ids, folder)
        if runner.name == "harbor":
            copy_without_skills(task, to / "tasks" / task.name)
            commands += _harbor(task, [path.name for path in exported.values()])
        else:
            commands += _benchflow(task)

    reports: dict[str, Sequence[Prepared | Leak]] = {"selection": prepared, "leaks": leaks}
    for name, records in reports.items():
        lines = (json.dumps(record._asdict()) + "\n" for record in records)
        (to / f"{name}.jsonl").write_text("".join(lines), "utf-8")
    script = to / "run.sh"
    script.write_text(_script(commands, runner, warehouse.release), "utf-8", "surrogateescape")
    script.chmod(0o755)


def _benchflow(task: Task) -> Iterator[str]:
    """BenchFlow takes a task's own skills out itself, in either condition."""
    start = f"bench eval run --tasks-dir {shlex.quote(str(task.folder))} --sandbox docker"
    yield f"{start} --skill-mode no-skill {_rest('no-skills', task)}"
    skills = _here(f"skills/{task.name}")
    yield f"{start} --skill-mode with-skill --skills-dir {skills} {_rest('with-skills', task)}"


def _harbor(task: Task, skills: Sequence[str]) -> Iterator[str]:
    start = f"harbor run --path {_here(f'tasks/{task.name}')}"
    yield f"{start} {_rest('no-skills', task)}"
    mounts = [f"--skill {_here(f'skills/{task.name}/{skill}')}" for skill in skills]
    yield " ".join([start, *mounts, _rest("with-skills", task)])


def _rest(condition: str, task: Task) -> str:
    # Harbor records a trial's condition nowhere but in the name of this folder.
    jobs = _here(f"jobs/{condition}/{task.name}")
    return f'--agent "$AGENT" --model "$MODEL" --jobs-dir {jobs}/"$trial" "$@"'


def _here(path: str) -> str:
    """Harbor would take a relative `a/b` for a repository on GitHub."""
    return f'"$PWD"/{shlex.quote(path)}'


def _script(commands: Sequence[str], runner: Runner, release: str) -> str:
    variables: Mapping[str, str | None] = {"AGENT": runner.agent, "MODEL": runner.model}
    lines = [
        "#!/bin/sh",
        f"# Paired runs with skills from release {release!r}. Arguments go to {runner.name}.",
        'cd "$(dirname "$0")" || exit',
        *(
            f"{name}={shlex.quote(value)}" if value else f': "${{{name}:?set {name} first}}"'
            for name, value in variables.items()
        ),
        "status=0",
        f"for trial in {' '.join(map(str, range(1, runner.trials + 1)))}; do",
        *(f"  {command} || status=1" for command in commands),
        "done",
        'exit "$status"',
    ]
    return "\n".join(lines) + "\n"
