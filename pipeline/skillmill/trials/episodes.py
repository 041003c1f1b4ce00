"""One trial, inside Inspect: install the arm's skills, let the agent work, and verify its files."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from inspect_ai.agent import Agent, AgentState
from inspect_ai.model import ChatMessageAssistant
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolCall
from inspect_ai.util import apply_limits, sample_limits, span, time_limit, turn_limit

from skillmill.core.records import File, content_hash
from skillmill.trials import workspace
from skillmill.trials.agents import opening
from skillmill.trials.arms import Arm, Offer
from skillmill.trials.benches import Bench
from skillmill.trials.crafting import Kit
from skillmill.trials.experiment import Experiment
from skillmill.trials.sandbox.needs import commands
from skillmill.trials.verdicts import Verdict

_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".r")
_INTERPRETER = re.compile(r"python[\d.]*|(?:ba|z)?sh|node|tsx|ruby|perl|Rscript|uv|source|timeout")


async def play(
    state: TaskState, bench: Bench, arm: Arm, agent: Agent, experiment: Experiment, kit: Kit
) -> dict[str, Any]:
    """Return the columns of `trials` that tell what the agent did, and how it was scored."""
    await workspace.install(arm.skills)
    seconds = experiment.timeout or bench.settings.agent.timeout_sec
    work = AgentState(messages=opening(bench.task.instruction, arm))
    start, waited = time.monotonic(), _waited()
    limits = [time_limit(seconds), turn_limit(experiment.max_turns)]
    try:
        with apply_limits(limits, catch_errors=True) as scope:
            async with span("agent", type="agent"):
                work = await agent(work)
    finally:
        state.messages = work.messages
    took, waited = time.monotonic() - start, _waited() - waited
    replies = [message for message in work.messages if isinstance(message, ChatMessageAssistant)]
    calls = [call for reply in replies for call in reply.tool_calls or []]
    limit = scope.limit_error.type if scope.limit_error else None
    if limit == "time" and (not replies or waited > seconds / 4):
        raise TimeoutError(
            f"the model's service kept the agent waiting until {seconds:g} s were up"
        )

    written = await workspace.written() if arm.skills or arm.writes else []
    verdict = await workspace.verify(bench)
    valid = verdict.failure not in ("infrastructure", "timeout", "no_output", "format")
    if limit and verdict.reward is not None and verdict.failure:
        spent = f"{seconds:g} s" if limit == "time" else f"{experiment.max_turns} turns"
        verdict = Verdict(verdict.reward, "timeout", f"the agent was stopped after {spent}")
    return verdict._asdict() | {
        "valid": valid,
        "turns": len(replies),
        "tool_calls": len(calls),
        "seconds": took,
        "trial_skills": list(_skill_rows(arm, calls, written, kit)),
        **kit.columns(),
    }


def _waited() -> float:
    """The time that this sample has lost to retries and rate limits."""
    limits = sample_limits()
    return limits.time.usage - limits.working.usage


def _skill_rows(
    arm: Arm, calls: Sequence[ToolCall], written: Sequence[File], kit: Kit
) -> Iterator[dict[str, Any]]:
    unused = dict.fromkeys(("offered", "read", "ran", "created", "changed", "leaks"), False)
    for skill in arm.skills:
        yield unused | {
            "name": skill.name,
            "content_hash": skill.content_hash,
            "skill_id": skill.skill_id,
            "offered": True,
            "read": any(reads(call, skill) for call in calls),
            "ran": kit.ran(skill.folder.rpartition("/")[2])
            or any(runs(call, skill) for call in calls),
            "changed": bool(_within(skill.folder, written)),
            "leaks": skill.leaks,
        }
    names = (file.path.rpartition("/") for file in written)
    folders = {folder for folder, _, name in names if folder and name.lower() == "skill.md"}
    for folder in sorted(folders - {skill.folder for skill in arm.skills}):
        files = content_hash(_within(folder, written))
        yield unused | {"name": folder, "content_hash": files, "created": True}
    for name, files in kit.proved().items():
        yield unused | {"name": name, "content_hash": files, "created": True, "ran": True}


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
