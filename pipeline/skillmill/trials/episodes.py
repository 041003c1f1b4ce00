"""One trial, inside Inspect: install the arm's skills, let the agent work, and verify its files."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from inspect_ai.agent import Agent
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolCall

from skillmill.core.records import File, content_hash
from skillmill.trials import turns, workspace, written
from skillmill.trials.agents import opening
from skillmill.trials.arms import Arm, Offer
from skillmill.trials.benches import Bench
from skillmill.trials.crafting import Kit
from skillmill.trials.experiment import Experiment
from skillmill.trials.sandbox.needs import commands

UNUSED = dict.fromkeys(("offered", "read", "ran", "created", "changed", "leaks"), False)

_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".r")
_INTERPRETER = re.compile(r"python[\d.]*|(?:ba|z)?sh|node|tsx|ruby|perl|Rscript|uv|source|timeout")


async def play(
    state: TaskState, bench: Bench, arm: Arm, agent: Agent, experiment: Experiment, kit: Kit
) -> dict[str, Any]:
    """Return the columns of `trials` that tell what the agent did, and how it was scored."""
    await workspace.install(arm.skills)
    told = opening(bench.task.instruction, arm)
    turn = await turns.take_turn(state, bench, agent, experiment, told)
    edited = await workspace.written() if arm.skills or arm.writes else []
    if arm.writes:
        await written.take_out(kit.library, bench.task.name)
    outcome = turns.columns(await workspace.verify(bench), turn.stopped, [turn]) | kit.columns()
    return outcome | {"trial_skills": list(skill_rows(arm, turn.calls, edited, kit))}


def skill_rows(
    arm: Arm, calls: Sequence[ToolCall], edited: Sequence[File], kit: Kit
) -> Iterator[dict[str, Any]]:
    for skill in arm.skills:
        yield UNUSED | {
            "name": skill.name,
            "content_hash": skill.content_hash,
            "skill_id": skill.skill_id,
            "offered": True,
            "read": any(reads(call, skill) for call in calls),
            "ran": kit.ran(skill.folder.rpartition("/")[2])
            or any(runs(call, skill) for call in calls),
            "changed": bool(_within(skill.folder, edited)),
            "leaks": skill.leaks,
        }
    names = (file.path.rpartition("/") for file in edited)
    folders = {folder for folder, _, name in names if folder and name.lower() == "skill.md"}
    for folder in sorted(folders - {skill.folder for skill in arm.skills}):
        files = content_hash(_within(folder, edited))
        yield UNUSED | {"name": folder, "content_hash": files, "created": True}
    for name, files in kit.proved().items():
        yield UNUSED | {"name": name, "content_hash": files, "created": True, "ran": True}


def _within(folder: str, files: Sequence[File]) -> list[File]:
    inside = (file for file in files if file.path.startswith(f"{folder}/"))
    return [replace(file, path=file.path.removeprefix(f"{folder}/")) for file in inside]


def reads(call: ToolCall, skill: Offer) -> bool:
    """Whether a call names the skill's file, or activates it through an agent's own tool."""
    if "skill" in call.function.lower():
        return skill.name in call.arguments.values()
    text = json.dumps(call.arguments, ensure_ascii=False)
    folder = rf"skills/(?:{re.escape(skill.folder)}|\*)(?![\w.-])"
    return bool(re.search(folder, text) and re.search(r"(?i)skill\.md|\*\.md", text))


def runs(call: ToolCall, skill: Offer) -> bool:
    """Whether a call names the skill's folder, and starts or imports one of its scripts."""
    text = "\n".join(map(str, call.arguments.values()))
    scripts = [PurePosixPath(path) for path in skill.paths if path.lower().endswith(_SCRIPTS)]
    if not scripts or f"skills/{skill.folder}" not in text:
        return False
    started = {
        word.rpartition("/")[2]
        for words in commands(text)
        for word in (words if _INTERPRETER.fullmatch(words[0]) else words[:1])
    }
    imported = set(re.findall(r"\b(?:from|import) +(?:\w+\.)*(\w+)", text))
    return any(script.name in started or script.stem in imported for script in scripts)
