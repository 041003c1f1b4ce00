"""Many trials in one call of Inspect. Each is admitted within the budget, and stored as it ends."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Any, ClassVar

import inspect_ai
from inspect_ai import hooks
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import EarlyStop, LimitExceededError
from platformdirs import user_cache_dir

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.core.records import digest
from skillmill.trials.budget import Budget
from skillmill.trials.experiment import Experiment, Trial, step_key
from skillmill.trials.inspecting import evaluate
from skillmill.trials.players import Player, Row
from skillmill.warehouse import storage, trials
from skillmill.warehouse.layout import Layout

_FAULTS_IN_A_ROW = 3
"""After so many, a task is left alone."""
_FAILING_TASKS = 5
"""Errors in so many tasks running, or in all, are the model's or the sandbox's, and end the run."""
_PASSED_ON = "outcome"


def run_batch(
    batch: Sequence[Trial], player: Player, experiment: Experiment, model: Model, layout: Layout
) -> None:
    steward = _Steward(batch, player, experiment, layout)

    @solver
    def episode() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            trial = steward.trials[str(state.sample_id)]
            try:
                state.store.set(_PASSED_ON, await player.play(state, trial))
            except TimeoutError as error:
                # Inspect would pass over this one kind of error.
                raise RunError(str(error) or "the sandbox stopped answering") from error
            return state

        return solve

    samples = [_sample(trial, player) for trial in batch]
    task = inspect_ai.Task(
        samples, name="trials", solver=episode(), scorer=_reward(), early_stopping=steward
    )
    progress.expect("running trials", len(batch))
    _Events.steward = steward
    try:
        evaluate(task, model, steward.logs, experiment.workers, log_buffer=1)
    finally:
        _Events.steward = None
        progress.note(f"this run spent {steward.budget}")
    if steward.fault:
        raise RunError(f"{steward.fault}. Finished trials are kept: run the same command to go on")
    if steward.unaffordable:
        progress.note("stopped at the budget: run the same command to spend as much again")


def _sample(trial: Trial, player: Player) -> Sample:
    about = {"task": trial.task, "arm": trial.arm.name, "attempt": trial.attempt}
    return player.sample(trial).model_copy(update={"id": trial.key, "metadata": about})


@scorer(metrics=[mean()], name="reward")
def _reward() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        rows = state.store.get(_PASSED_ON) or [{"reward": None}]
        reward = _mean_reward(rows)
        return Score(
            value=float("nan") if reward is None else reward, explanation=rows[0].get("detail")
        )

    return score


def _mean_reward(rows: Sequence[Row]) -> float | None:
    return None if rows[0]["reward"] is None else fmean(row["reward"] for row in rows)


class _Steward:
    """Admits trials, through Inspect's protocol for early stopping, and stores their rows."""

    def __init__(
        self, batch: Sequence[Trial], player: Player, experiment: Experiment, layout: Layout
    ) -> None:
        run = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        self.trials = {trial.key: trial for trial in batch}
        self.budget = Budget(experiment)
        self.fault: str | None = None
        self.unaffordable = False
        # Inspect would reach an object store by a client and credentials of its own.
        local = Layout(user_cache_dir("skillmill")) if storage.is_remote(layout.root) else layout
        self.logs = local.private("trials", "logs", run)
        self._player, self._experiment, self._layout, self._run = player, experiment, layout, run
        self._tasks = len({trial.task for trial in batch})
        self._running: set[str] = set()
        self._settled = {key: asyncio.Event() for key in self.trials}
        self._halted: set[str] = set()
        """Trials with a step that was not scored, and from which the next cannot go on."""
        self._faults: Counter[str] = Counter()
        self._streak: list[str] = []
        self._queue, self._ended = asyncio.Lock(), asyncio.Condition()

    async def start_task(self, task: object, samples: object, epochs: int) -> str:
        return "skillmill"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        trial = self.trials[str(id)]
        before = step_key(trial.trial_id, trial.step - 1)
        if trial.arm.remembers and before in self._settled:
            await self._settled[before].wait()
        if trial.trial_id in self._halted or not await self._admits(trial):
            self._settle(trial, scored=False)
            return EarlyStop(id=id, epoch=epoch)
        self._running.add(trial.key)
        return None

    async def _admits(self, trial: Trial) -> bool:
        async with self._queue, self._ended:
            await self._ended.wait_for(
                lambda: not self._running or self.budget.covers(len(self._running) + 1)
            )
        self.unaffordable |= not self.budget.covers(1)
        return not (self.fault or self.unaffordable or self._faults[trial.task] >= _FAULTS_IN_A_ROW)

    def _settle(self, trial: Trial, *, scored: bool) -> None:
        if trial.arm.remembers and not scored:
            self._halted.add(trial.trial_id)
        self._settled[trial.key].set()

    async def complete_sample(self, id: str | int, epoch: int, scores: object) -> None:
        pass

    async def complete_task(self) -> dict[str, Any]:
        return {}

    async def end(self, sample: EvalSample) -> None:
        trial, scored = self.trials[str(sample.id)], False
        try:
            if not (sample.error and "Cancel" in sample.error.message):
                rows = self._rows(trial, sample)
                self._store(trial, rows, erred=bool(sample.error))
                scored = rows[0]["reward"] is not None
        except Exception as error:  # Inspect would log it, and go on paying for trials.
            self.fault = f"cannot store a trial in {self._layout.root}: {error}"
        self._settle(trial, scored=scored)
        self._running.discard(trial.key)
        async with self._ended:
            self._ended.notify_all()

    def _store(self, trial: Trial, rows: Sequence[Row], *, erred: bool) -> None:
        trials.write(self._layout, rows)
        row, reward = rows[0], _mean_reward(rows)
        if row["tokens"]:
            self.budget.note_trial(row["tokens"], row["cost"])
        self._faults[trial.task] = self._faults[trial.task] + 1 if reward is None else 0
        self._streak = [*self._streak, trial.task] if erred else []
        widespread = len(set(self._streak)) >= min(_FAILING_TASKS, self._tasks)
        if widespread and len(self._streak) >= _FAULTS_IN_A_ROW:
            self.fault = self.fault or f"trials keep failing: {row['detail']}"
        result = row["detail"] if reward is None else f"reward {reward:g}"
        failure = next((each["failure"] for each in rows if each["failure"]), "passed")
        name = f"{trial.task}, {trial.arm.name}, attempt {trial.attempt}"
        name += f", step {trial.step}" if row.get("steps") else ""
        progress.note(f"{name}: {result} ({failure}); so far {self.budget}")
        progress.advance("running trials")

    def _rows(self, trial: Trial, sample: EvalSample) -> list[Row]:
        usages = list(sample.model_usage.values())
        cause = _cause(sample.error.message) if sample.error else "the budget ran out"
        unscored = {"reward": None, "valid": False, "failure": "infrastructure", "detail": cause}
        shared = self._player.columns(trial) | {
            "trial_id": trial.trial_id,
            "step": trial.step,
            "run": self._run,
            "task": trial.task,
            "task_hash": trial.task_hash,
            "arm": trial.arm.name,
            "skills": len(trial.arm.skills),
            "skills_hash": trial.arm.skills_hash,
            "model": self._experiment.model,
            "setup_hash": digest(*self._experiment.conditions()),
            "attempt": trial.attempt,
            "sandbox": self._experiment.sandbox,
            "finished_at": datetime.now(UTC).isoformat(),
            "log": storage.join(self.logs, next(iter(storage.names(self.logs)), "")),
        }
        spent = {
            "tokens": sum(usage.total_tokens for usage in usages),
            "output_tokens": sum(usage.output_tokens for usage in usages),
            "cost": self.budget.cost(usages),
        }
        first, *rest = sample.store.get(_PASSED_ON, [unscored])
        return [shared | row for row in (spent | first, *rest)]


def _cause(error: str) -> str:
    """Inspect may quote a whole request before it names the cause, and a service may echo a key."""
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN")) and len(value) >= 8:
            error = error.replace(value, f"${name}")
    if quoted := re.fullmatch(r"(?s)\w+\((['\"])(.*)\1\)", error):
        error = quoted[2]
    return " ".join(re.split(r"\\n\\n|\n\n", error)[-1].split())[:300]


@hooks.hooks("skillmill", "Stores trials as they end, and keeps their budget.")
class _Events(hooks.Hooks):
    """Inspect keeps one of these for the life of the process."""

    steward: ClassVar[_Steward | None] = None

    def enabled(self) -> bool:
        return self.steward is not None

    async def on_before_model_generate(self, data: hooks.BeforeModelGenerate) -> None:
        if self.steward and self.steward.budget.is_spent:
            self.steward.unaffordable = True
            raise LimitExceededError("custom", value=1, limit=1, message="the budget ran out")

    async def on_model_usage(self, data: hooks.ModelUsageData) -> None:
        if self.steward:
            self.steward.budget.spend(data.usage)

    async def on_sample_end(self, data: hooks.SampleEnd) -> None:
        if self.steward:
            await self.steward.end(data.sample)
