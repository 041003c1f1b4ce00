"""What `eval run` was asked to do, and the trials that this comes to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skillmill.core.prices import Price
from skillmill.core.records import digest
from skillmill.core.text import read_file
from skillmill.trials.arms import Arm
from skillmill.trials.sandbox.choice import Kind
from skillmill.trials.tasks import Task, task_hash

DEFAULT_AGENT = "react"


@dataclass(frozen=True, kw_only=True)
class Experiment:
    model: str
    model_url: str | None = None
    model_options: Mapping[str, Any] = field(default_factory=dict)
    agent: str = DEFAULT_AGENT
    """A name in Inspect's registry, or `FILE.py@NAME`."""
    tools: str | None = None
    """The file that lists MCP servers for every arm, or `sample`."""
    grader: str | None = None
    """The model that scores rubrics, if not `model`."""
    sandbox: Kind | None = None
    """None for questions, which are put to the model with no agent."""
    attempts: int
    timeout: int | None = None
    """None leaves it to each task."""
    max_turns: int | None = None
    workers: int
    price: Price | None = None
    max_cost: float | None = None
    max_tokens: int | None = None

    def conditions(self) -> list[str]:
        """All that can change a trial's outcome. A budget, a price or an address cannot."""
        file, _, name = self.agent.rpartition("@")
        source = Path(file).read_bytes().hex() if file else ""
        options = json.dumps(self.model_options, sort_keys=True)
        limits = f"{self.timeout} {self.max_turns}"
        tools = [self.tools] if self.tools else []
        tools = [read_file(it, "the tools' file") if Path(it).is_file() else it for it in tools]
        grader = [self.grader] if self.grader else []
        return [self.model, options, name, source, self.sandbox or "", limits, *tools, *grader]

    @property
    def agent_name(self) -> str:
        return self.agent.rpartition("@")[2]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What one sandbox is for: a whole trial, or one step of a stream's."""

    trial_id: str
    task: str
    task_hash: str
    arm: Arm
    attempt: int
    step: int = 1

    @property
    def key(self) -> str:
        return step_key(self.trial_id, self.step)


def step_key(trial_id: str, step: int) -> str:
    return trial_id if step == 1 else f"{trial_id}/{step}"


def trial_of(task: str, files: str, arm: Arm, attempt: int, conditions: Sequence[str]) -> Trial:
    key = digest(task, files, arm.name, arm.skills_hash or "", str(attempt), *conditions)
    return Trial(trial_id=key, task=task, task_hash=files, arm=arm, attempt=attempt)


def plan(
    experiment: Experiment, tasks: Sequence[Task], arms: Mapping[str, Sequence[Arm]]
) -> list[Trial]:
    hashes, conditions = {task.name: task_hash(task) for task in tasks}, experiment.conditions()
    lengths, trials = {task.name: len(task.steps) or 1 for task in tasks}, []
    for attempt in range(1, experiment.attempts + 1):
        for task, files in hashes.items():
            for arm in arms[task]:
                trial = trial_of(task, files, arm, attempt, conditions)
                trials += [replace(trial, step=step + 1) for step in range(lengths[task])]
    return trials
