"""`eval run`: plan the trials, skip those that are stored, build sandboxes, run, and sum up."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared
from inspect_ai.model import Model

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.deliver.library.folder import Library
from skillmill.engine import runners
from skillmill.engine.run import Run
from skillmill.trials import agents, summaries, written
from skillmill.trials.arms import Offers, ablated, arms_by_task, with_nesting
from skillmill.trials.batches import run_batch
from skillmill.trials.benches import Bench, set_up, status_of
from skillmill.trials.crafting import check_tools
from skillmill.trials.experiment import Experiment, Trial, plan
from skillmill.trials.players import SandboxPlayer
from skillmill.trials.resuming import scored_rows, sole_run
from skillmill.trials.summaries import StreamSummary, Summary
from skillmill.trials.tasks import Task, read_task
from skillmill.warehouse import writing
from skillmill.warehouse.layout import Layout

_Ready = tuple[Bench, list[Trial]]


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
) -> list[Summary] | list[StreamSummary]:
    tasks = {task.name: task for task in _readable(folders)}
    in_steps = any(task.steps for task in tasks.values())
    with sole_run(layout, experiment) as scratch:
        by_task = arms_by_task(arms, list(tasks.values()), scratch, from_corpus)
        if ablate:
            by_task = {name: ablated(given) for name, given in by_task.items()}
        if nested:
            by_task = {name: with_nesting(given) for name, given in by_task.items()}
        scripted = any(arm.runs_scripts for given in by_task.values() for arm in given)
        if nested and not scripted:
            raise UsageError("--nested is for saved scripts, and no arm has any: see --arms")
        agents.agent_maker(experiment.agent, with_tools=scripted or bool(experiment.tools))
        planned = plan(experiment, list(tasks.values()), by_task)
        finished = set(scored_rows(layout, summaries.COLUMNS)) & {trial.key for trial in planned}
        count = f"{len(planned)} {'steps' if in_steps else 'trials'}"
        progress.note(f"{count} in {experiment.sandbox}, {len(finished)} already done")
        # A model cannot be pickled, and a wrong name should not wait for the sandboxes.
        model = partial(Shared().acquire, partial(agents.open_model, experiment))
        if len(finished) < len(planned):
            model()
            agents.open_grader(experiment)
            asyncio.run(check_tools(experiment.tools))
            writing.mark(layout)

        def wire(pipeline: Any) -> None:
            _ = (
                pipeline
                | "Plan" >> beam.Create(planned)
                | "Skip finished" >> beam.Filter(lambda trial: trial.key not in finished)
                | "By task" >> beam.GroupBy(lambda trial: trial.task)
                | "Build sandboxes" >> beam.FlatMap(_built, tasks, experiment, scratch)
                # Inspect allows one evaluation in a process, and the budget is one too.
                | "Gather" >> beam.combiners.ToList()
                | "Run" >> beam.Map(_run, experiment, model, layout)
            )

        runners.execute(Run(layout=layout), wire)
    scored = scored_rows(layout, summaries.COLUMNS)
    done = [scored[trial.key] for trial in planned if trial.key in scored]
    if library:
        written.pool(layout, dict.fromkeys(row["trial_id"] for row in done), library)
    return (summaries.of_streams if in_steps else summaries.of_tasks)(planned, done)


def _readable(folders: Iterable[Path]) -> Iterator[Task]:
    for folder in folders:
        try:
            task = read_task(folder)
        except UsageError as error:
            progress.note(f"{folder.name} is broken: {error}")
            continue
        for number, step in enumerate(task.steps, 1):
            if step.fault:
                progress.note(f"{task.name}: step {number} will score 0 in every arm: {step.fault}")
        yield task


def _built(
    group: tuple[str, Iterable[Trial]],
    tasks: Mapping[str, Task],
    experiment: Experiment,
    scratch: Path,
) -> Iterator[_Ready]:
    name, pending = group
    assert experiment.sandbox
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
    # With a task's arms side by side, a run that is cut short leaves pairs. A step waits for
    # the one before it, which must therefore be ahead of it.
    batch.sort(key=lambda trial: (trial.step, trial.attempt, trial.task))
    if batch:
        benches = {bench.task.name: bench for bench, _ in ready}
        run_batch(batch, SandboxPlayer(benches, experiment, layout), experiment, model(), layout)
