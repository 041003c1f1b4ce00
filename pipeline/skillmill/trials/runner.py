"""`eval run`: plan the trials, skip those that are stored, build sandboxes, run, and sum up."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import apache_beam as beam
import filelock
from apache_beam.utils.shared import Shared
from inspect_ai.model import Model
from platformdirs import user_cache_path

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.records import digest
from skillmill.deliver.library.folder import Library
from skillmill.engine import runners
from skillmill.engine.run import Run
from skillmill.trials import agents, written
from skillmill.trials.arms import Offers, ablated, arms_by_task, with_nesting
from skillmill.trials.batches import run_batch
from skillmill.trials.benches import Bench, scratch_folder, set_up, status_of
from skillmill.trials.crafting import check_tools
from skillmill.trials.experiment import Experiment, Trial, plan
from skillmill.trials.tasks import Task, read_task
from skillmill.warehouse import gains, parquet, trials, writing
from skillmill.warehouse.layout import Layout

_Ready = tuple[Bench, list[Trial]]


class Summary(NamedTuple):
    """One arm's trials, whichever run paid for them."""

    arm: str
    tasks: int
    trials: int
    unfinished: int
    pass_rate: float | None
    """In percent: the mean over tasks of each task's mean reward."""
    gain: float | None
    """In points over the arm `none`, on the tasks that both have."""
    gain_low: float | None
    """With `gain_high`, its 95% interval."""
    gain_high: float | None
    tokens: int
    cost: float | None


def run_trials(
    experiment: Experiment,
    folders: Sequence[Path],
    arms: Mapping[str, Path | None],
    layout: Layout,
    from_corpus: Callable[[Sequence[Task], Path], Offers],
    *,
    ablate: bool = False,
    nested: bool = False,
    library: Library | None = None,
) -> list[Summary]:
    tasks = {task.name: task for task in _readable(folders)}
    with _alone(layout, experiment) as scratch:
        by_task = arms_by_task(arms, list(tasks.values()), scratch, from_corpus)
        if ablate:
            by_task = {name: ablated(given) for name, given in by_task.items()}
        if nested:
            by_task = {name: with_nesting(given) for name, given in by_task.items()}
        scripted = any(arm.runs_scripts for given in by_task.values() for arm in given)
        agents.agent_maker(experiment.agent, with_tools=scripted or bool(experiment.tools))
        planned = plan(experiment, list(tasks.values()), by_task)
        finished = set(_scored(layout)) & {trial.trial_id for trial in planned}
        progress.note(
            f"{len(planned)} trials in {experiment.sandbox}, {len(finished)} already done"
        )
        # A model cannot be pickled, and a wrong name should not wait for the sandboxes.
        model = partial(Shared().acquire, partial(agents.open_model, experiment))
        if len(finished) < len(planned):
            model()
            asyncio.run(check_tools(experiment.tools))
            writing.mark(layout)

        def wire(pipeline: Any) -> None:
            _ = (
                pipeline
                | "Plan" >> beam.Create(planned)
                | "Skip finished" >> beam.Filter(lambda trial: trial.trial_id not in finished)
                | "By task" >> beam.GroupBy(lambda trial: trial.task)
                | "Build sandboxes" >> beam.FlatMap(_built, tasks, experiment, scratch)
                # Inspect allows one evaluation in a process, and the budget is one too.
                | "Gather" >> beam.combiners.ToList()
                | "Run" >> beam.Map(_run, experiment, model, layout)
            )

        runners.execute(Run(layout=layout), wire)
    scored = _scored(layout)
    if library:
        written.pool(layout, (it.trial_id for it in planned if it.trial_id in scored), library)
    return _summaries(planned, scored)


def _readable(folders: Iterable[Path]) -> Iterator[Task]:
    for folder in folders:
        try:
            yield read_task(folder)
        except UsageError as error:
            progress.note(f"{folder.name} is broken: {error}")


@contextmanager
def _alone(layout: Layout, experiment: Experiment) -> Iterator[Path]:
    """Keep a second run from paying for the same trials, and give a scratch folder."""
    scratch = user_cache_path("skillmill") / "trials" / digest(layout.root, experiment.model)
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(scratch.with_suffix(".lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{experiment.model} is already on trial in {layout.root}") from None
    with lock, scratch_folder(scratch):
        yield scratch


def _built(
    group: tuple[str, Iterable[Trial]],
    tasks: Mapping[str, Task],
    experiment: Experiment,
    scratch: Path,
) -> Iterator[_Ready]:
    name, pending = group
    progress.expect("building sandboxes", len(tasks))
    try:
        bench = set_up(tasks[name], experiment.sandbox, scratch)
    except UsageError as error:
        progress.note(f"{name} is {status_of(error)}: {error}")
    else:
        if bench.lacking:
            lacking = ", ".join(bench.lacking)
            progress.note(f"{name} may need {lacking}, which this machine lacks: see `eval check`")
        yield bench, list(pending)
    progress.advance("building sandboxes")


def _run(
    ready: list[_Ready], experiment: Experiment, model: Callable[[], Model], layout: Layout
) -> None:
    batch = [trial for _, pending in ready for trial in pending]
    # With a task's arms side by side, a run that is cut short leaves pairs.
    batch.sort(key=lambda trial: (trial.attempt, trial.task))
    if batch:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        benches = {bench.task.name: bench for bench, _ in ready}
        run_batch(batch, benches, experiment, model(), layout, name)


def _scored(layout: Layout) -> dict[str, dict[str, Any]]:
    columns = ["trial_id", "task", "arm", "reward", "tokens", "cost"]
    rows = (row for file in trials.files(layout) for row in parquet.read(file, columns).to_pylist())
    return {row["trial_id"]: row for row in rows if row["reward"] is not None}


def _summaries(planned: Sequence[Trial], scored: Mapping[str, dict[str, Any]]) -> list[Summary]:
    arms: dict[str, list[Trial]] = defaultdict(list)
    for trial in planned:
        arms[trial.arm.name].append(trial)
    done = [scored[trial.trial_id] for trial in planned if trial.trial_id in scored]
    uplifts = {row["arm"]: row for row in gains.overall_uplift(done)}
    summaries = []
    for name, its_trials in arms.items():
        rows = [row for row in done if row["arm"] == name]
        means, uplift = _task_means(rows), uplifts.get(name, {})
        costs = [row["cost"] for row in rows]
        summaries.append(
            Summary(
                arm=name,
                tasks=len(means),
                trials=len(rows),
                unfinished=len(its_trials) - len(rows),
                pass_rate=round(100 * fmean(means.values()), 1) if means else None,
                gain=uplift.get("gain"),
                gain_low=uplift.get("gain_low"),
                gain_high=uplift.get("gain_high"),
                tokens=sum(row["tokens"] for row in rows),
                cost=round(sum(costs), 6) if costs and None not in costs else None,
            )
        )
    return summaries


def _task_means(rows: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    rewards = defaultdict(list)
    for row in rows:
        rewards[row["task"]].append(row["reward"])
    return {task: fmean(values) for task, values in rewards.items()}
