"""Trials in Harbor's and BenchFlow's `result.json`."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.core.records import digest
from skillmill.core.text import read_file
from skillmill.trials.outcomes import (
    Condition,
    Trials,
    amount,
    checked_reward,
    condition_in,
    storable,
    warn,
)

RESULT = "result.json"


def files_at(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from _results_under(path)
    elif path.name == RESULT and _is_job(_load(path)):
        yield from _results_under(path.parent)
    else:
        yield path


def _results_under(folder: Path) -> Iterator[Path]:
    result = folder / RESULT
    record = _load(result) if result.is_file() else None
    if _at(record, "task_name"):
        yield result  # Below a trial are the agent's own files, which may have any name.
    elif (folder / "config.json").is_file() and (folder / "agent").is_dir():
        warn(f"{folder} is a trial that never finished: it has no result, and is not counted")
    else:
        children = sorted(c for c in folder.iterdir() if c.is_dir() and not c.is_symlink())
        below = [file for child in children for file in _results_under(child)]
        # A job's summary may repeat its trials, and stands in for them if their folders are gone.
        yield from below or ([result] if _at(record, "trial_results") else [])


def _is_job(record: Any) -> bool:
    return isinstance(record, dict) and bool({"n_total_trials", "trial_results"} & record.keys())


def _load(path: Path) -> Any:
    try:
        return json.loads(read_file(path, "the result"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None


def read_json(path: Path, condition: Condition | None) -> Iterator[Trials]:
    loaded = _load(path)
    records = _at(loaded, "trial_results") or loaded
    for number, record in enumerate(records if isinstance(records, list) else [records]):
        if not isinstance(_at(record, "task_name"), str):
            raise UsageError(f"{path} is not a Harbor or BenchFlow result: it has no task_name")
        reward = _reward(_at(record, "verifier_result.rewards", "rewards"), path)
        error = _at(
            record, "exception_info.exception_type", "exception_info", "error", "verifier_error"
        )
        task = _text(record, "task_name")
        agent = _text(record, "config.agent.name", "agent_info.name", "agent")
        model = _text(record, "config.agent.model_name", "agent_info.model_info.name", "model")
        name = _text(record, "id", "rollout_name") or f"{path.resolve()} {number}"
        mode, started = _text(record, "skill_mode"), _text(record, "started_at")
        skills = _at(record, "config.agent.skills")
        is_benchflow = "rewards" in record and record is loaded
        yield Trials(
            key=digest(name, started, task, agent, model, mode),
            file=path,
            job=path.resolve().parent.parent if is_benchflow else None,
            started=started,
            agent=agent,
            model=model,
            task=task,
            condition=condition or _condition(record, path),
            reward=reward,
            failed=int(bool(error) or reward is None),
            error=storable(error),
            timed_out=error == "AgentTimeoutError" or _at(record, "error_category") == "timeout",
            test_report=path.parent / "verifier" / "ctrf.json",
            void=_at(record, "reward_valid") is False,
            skill_source=_text(record, "skill_source"),
            skills=len(skills) if skills and isinstance(skills, list) else None,
            tokens=_tokens(_at(record, "agent_result")),
            cost=amount(_at(record, "agent_result.cost_usd")),
        )


def without_retries(found: Iterable[Trials]) -> Iterator[Trials]:
    """BenchFlow tries a task again after an error, and leaves a folder for each attempt.

    The attempts make one trial: the scored one, or else the newest. It keeps the key of the first,
    so that it is the same trial whenever the job is read.
    """
    groups = defaultdict(list)
    for each in found:
        if each.job:
            same = each.task, each.agent, each.model, each.condition, each.skill_source
            groups[each.job, same].append(each)
        else:
            yield each
    for attempts in groups.values():
        attempts.sort(key=lambda each: each.started)
        best = max(reversed(attempts), key=lambda each: each.reward is not None)
        # What ended well is never tried again, so a second such result is a trial of its own.
        first, *others = [each for each in attempts if not each.failed] or [best]
        yield replace(first, key=attempts[0].key)
        yield from others


def _tokens(usage: Any) -> float | None:
    """BenchFlow gives a total. Harbor does not, and counts cached tokens among the input."""
    total, read, written = (
        amount(_at(usage, f"{kind}_tokens")) for kind in ("total", "n_input", "n_output")
    )
    return total or (read and read + (written or 0))


def _reward(rewards: Any, path: Path) -> float | None:
    if isinstance(rewards, dict) and rewards:
        if "reward" not in rewards and len(rewards) > 1:
            raise UsageError(f"{path} has several rewards, and none is called `reward`")
        rewards = rewards.get("reward", next(iter(rewards.values())))
    return None if rewards in (None, {}) else checked_reward(rewards, str(path))


def _condition(record: Any, path: Path) -> Condition:
    if mode := _at(record, "skill_mode"):
        if condition := condition_in(str(mode)):
            return condition
        raise UsageError(f"{path} has an unknown skill_mode: {mode!r:.40}")
    # Harbor records no condition. The nearest name that spells one does, unless the task's own.
    for name in reversed(Path(os.path.abspath(path)).parts):
        if condition := condition_in(name.replace(record["task_name"], "")):
            return condition
    if _at(record, "config.agent.skills"):
        return "with_skills"
    raise UsageError(
        f"cannot tell whether {path} ran with skills: name a folder above it no-skills or "
        "with-skills, or pass it with --no-skills or --with-skills"
    )


def _at(record: Any, *paths: str) -> Any:
    """The first value that is not null, of those at the dotted `paths`."""
    for path in paths:
        value = record
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _text(record: Any, *paths: str) -> str:
    return storable(_at(record, *paths))
