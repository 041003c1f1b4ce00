import itertools
import json
import os
import shutil
import subprocess

import pytest

from search_corpus import REFERENCE, SKILLS, shared_warehouse
from skillmill.core.records import skill_id
from skillmill.trials.tasks import read_tasks
from support import cli, prose

DOCKERFILE = """FROM python:3.12
COPY skills /root/.claude/skills
copy --chown=1:1 ./skills/ \\
    /root/.codex/skills
COPY ["skills/one", "/root/.gemini/skills/one"]
COPY skills.csv /root/
COPY --from=tools skills /opt/skills
"""
HOSTILE = "it's $(touch run) `touch run`"


@pytest.fixture
def warehouse(tmp_path_factory):
    return shared_warehouse(tmp_path_factory)


@pytest.fixture
def prepare(warehouse, tmp_path):
    def run(*options, to="out"):
        where = ("--to", tmp_path / to, "--warehouse", warehouse)
        return cli("eval", "prepare", tmp_path / "tasks", *where, "--format", "json", *options)

    return run


@pytest.fixture
def task(tmp_path):
    def write(name, instruction, *, older=True):
        folder = tmp_path / "tasks" / name
        (folder / "environment" / "skills").mkdir(parents=True)
        (folder / "environment" / "Dockerfile").write_text(DOCKERFILE)
        if older:
            (folder / "instruction.md").write_text(instruction)
            (folder / "task.toml").write_text('version = "1.0"\nunknown = true\n')
        else:
            text = f"---\nsandbox:\n  cpus: 1\n---\n\n## prompt\n\n{instruction}\n"
            (folder / "task.md").write_text(text, "utf-8-sig", newline="\r\n")
        return folder

    return write


def skills(outcome):
    return {row["task"]: row["skills"] for row in json.loads(outcome.out)}


def commands(script, program, **variables):
    """Run the script with a runner that only records its arguments."""
    tools = script.parent.parent / "bin"
    tools.mkdir()
    (tools / program).write_text('#!/bin/sh\nprintf "%s\\t" "$@"; echo\n')
    (tools / program).chmod(0o755)
    environment = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", **variables}
    printed = subprocess.run([script], env=environment, capture_output=True, text=True, check=True)
    calls = [line.split("\t") for line in printed.stdout.splitlines()]
    return [{a: b for a, b in itertools.pairwise(c) if a.startswith("--")} for c in calls]


def test_both_layouts_give_the_same_instruction(task, tmp_path):
    task("old", "Bake bread.\n\n---\nTwice.")
    task("new", "Bake bread.\n\n---\nTwice.", older=False)
    for root in (tmp_path, tmp_path / "tasks"):
        assert [found.instruction for found in read_tasks(root)] == [
            "Bake bread.\n\n---\nTwice."
        ] * 2


def test_benchflow_runs_are_paired(prepare, task, tmp_path, warehouse):
    folder = task(HOSTILE, "Bake a sourdough loaf.", older=False)
    task("parrot", "Teach my parrot to whistle.")
    assert skills(prepare("--agent", "an agent", "--trials", 2)) == {
        HOSTILE: ["sourdough"],
        "parrot": [],
    }
    out = tmp_path / "out"
    original = warehouse.parent / "main" / "sourdough" / "SKILL.md"
    assert (out / "skills" / HOSTILE / "sourdough/SKILL.md").read_bytes() == original.read_bytes()

    calls = commands(out / "run.sh", "bench", MODEL="a model")
    assert len({call["--jobs-dir"] for call in calls}) == 8
    both = {
        "--tasks-dir": str(folder),
        "--sandbox": "docker",
        "--agent": "an agent",
        "--model": "a model",
    }
    assert calls[:2] == [
        both | {"--skill-mode": "no-skill", "--jobs-dir": f"{out}/jobs/no-skills/{HOSTILE}/1"},
        both
        | {"--skill-mode": "with-skill", "--jobs-dir": f"{out}/jobs/with-skills/{HOSTILE}/1"}
        | {"--skills-dir": f"{out}/skills/{HOSTILE}"},
    ]
    assert not (out / "run").exists()


def test_harbor_gets_a_task_without_its_own_skills(prepare, task, tmp_path):
    folder = task("loaf", "Bake a sourdough loaf.")
    prepare("--runner", "harbor", "--trials", 1)
    out = tmp_path / "out"
    without, given = commands(out / "run.sh", "harbor", AGENT="a", MODEL="m")
    assert without["--path"] == given["--path"] == f"{out}/tasks/loaf"
    assert (without.get("--skill"), given["--skill"]) == (None, f"{out}/skills/loaf/sourdough")
    assert os.listdir(out / "tasks/loaf/environment") == ["Dockerfile"]
    assert (out / "tasks/loaf/environment/Dockerfile").read_text() == (
        "FROM python:3.12\nCOPY skills.csv /root/\nCOPY --from=tools skills /opt/skills\n"
    )
    assert (folder / "environment" / "Dockerfile").read_text() == DOCKERFILE


def test_leaks_are_reported_and_left_out_of_their_own_task_alone(
    prepare, task, tmp_path, warehouse
):
    own = task("own", "Bake a sourdough loaf.") / "environment" / "skills" / "baking"
    shutil.copytree(warehouse.parent / "main" / "sourdough", own)
    (own / "SKILL.md").write_text((own / "SKILL.md").read_text() + "\nA later addition.\n")
    task("other", "Bake a sourdough loaf.")
    task("quoted", SKILLS["lease-review"][1].upper())
    task("quoted-in-a-file", REFERENCE[:300])
    solved = task("solved", "Teach my parrot to whistle.") / "solution"
    solved.mkdir()
    (solved / "solve.sh").write_text(prose("git-bisect"))

    chosen = skills(prepare())
    assert (chosen["own"], chosen["other"], chosen["quoted"]) == ([], ["sourdough"], [])
    leaks = map(json.loads, (tmp_path / "out" / "leaks.jsonl").read_text().splitlines())
    assert [(leak["task"], leak["kind"], leak["skill_id"]) for leak in leaks] == [
        ("own", "bundled", skill_id("main", "sourdough/SKILL.md")),
        ("quoted", "instruction", skill_id("main", "lease-review/SKILL.md")),
        ("quoted-in-a-file", "instruction", skill_id("main", "pdf-tables/SKILL.md")),
        ("solved", "solution", skill_id("main", "git-bisect/SKILL.md")),
    ]
    assert skills(prepare("--keep-leaks", to="kept"))["own"] == ["sourdough"]


def test_mistakes_write_nothing(prepare, task, tmp_path):
    (tmp_path / "tasks").mkdir()
    assert "holds no task" in prepare().err
    task("new", "Bake bread.", older=False)
    assert "Harbor cannot read" in prepare("--runner", "harbor").err
    assert "is not empty" in prepare(to="tasks").err
    assert "inside the task" in prepare(to="tasks/new/out").err
    task("blank", "", older=False)
    assert "blank/task.md: the task is empty" in prepare().err
    assert os.listdir(tmp_path) == ["tasks"]
