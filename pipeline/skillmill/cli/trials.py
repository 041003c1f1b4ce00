"""`skillmill eval check` and `skillmill eval run`."""

import gc
import importlib.util
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skillmill.cli import options
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.resources import data_path

if TYPE_CHECKING:
    from skillmill.search.catalog import Filters
    from skillmill.trials.arms import Offers
    from skillmill.trials.sandbox.choice import Kind
    from skillmill.trials.tasks import Task


def _task_folders(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Path]:
    from skillmill.trials.tasks import task_folders

    found: dict[str, Path] = {}
    for name in given:
        root = Path(name).expanduser()
        if name == "sample" and not root.is_dir():
            root = data_path("registry", "tasks")
        elif name == "sample:stream":
            root = data_path("registry", "streams")
        elif name == "sample:craft":
            from skillmill.trials.samples import harbours

            root = harbours.write_tasks()
        if not root.is_dir():
            raise UsageError(
                f"{name} is not a folder: give one of tasks, `sample`, `sample:craft` or "
                "`sample:stream`"
            )
        for folder in task_folders(root):
            if found.setdefault(folder.name, folder) != folder:
                raise UsageError(f"{folder} and {found[folder.name]} share a name: rename one")
    return list(found.values())


_tasks_argument = click.argument(
    "tasks", metavar="TASKS...", nargs=-1, required=True, callback=_task_folders
)
_sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(["docker", "bubblewrap"]),
    help="By default, Docker if an engine answers, and otherwise bubblewrap.",
)
_timeout_option = click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.IntRange(1, 7 * 86_400),
    help="An agent's time for a task, instead of the task's own limit.",
)


def _sandbox(wanted: "Kind | None") -> "Kind":
    from skillmill.trials.sandbox.choice import choose

    if not all(map(importlib.util.find_spec, ("inspect_ai", "pydantic_monty"))):
        raise UsageError(
            "trials need Inspect AI and pydantic-monty: pip install 'skillmill[trials]'"
        )
    return choose(wanted)


@click.command("check")
@_tasks_argument
@_sandbox_option
@_timeout_option
@options.number_option("--workers", click.IntRange(1, 256), 2, "Sandboxes to run at once.")
@options.format_option
def check_command(
    tasks: list[Path], sandbox: "Kind | None", timeout: int | None, workers: int, output_format: str
) -> None:
    """Check that each task's oracle passes, and that an agent which does nothing fails.

    TASKS is a task in SkillsBench's layout, a stream in ContinualSkillBench's, a folder of them, or
    `sample` for the bundled ones. It needs no model and no warehouse.
    """
    kind = _sandbox(sandbox)

    from skillmill.trials.checking import Checked, check_tasks

    with progress.shown():
        rows = check_tasks(tasks, kind, workers, timeout)
    print_rows(Checked._fields, rows, output_format)
    ok = sum(row.status == "ok" for row in rows)
    progress.note(f"{ok} of {len(rows)} tasks are ok in {kind}")


def _options(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    values = {}
    for key, equals, text in (pair.partition("=") for pair in given):
        if not equals:
            raise click.BadParameter(f"{key} has no value: write {key}=VALUE")
        value = text.strip()
        with suppress(ValueError):
            value = json.loads(value.lower() if value in ("True", "False") else value)
        values[key.strip().replace("-", "_")] = value
    return values


@click.command("run")
@_tasks_argument
@click.option("--model", metavar="NAME", required=True, help="As Inspect names it: PROVIDER/MODEL.")
@click.option(
    "--arms",
    metavar="ARM,...",
    multiple=True,
    show_default="none,bundled; for streams, none,history,learn",
    help="Any of none, bundled, corpus, self, craft, history, learn, and folders of skills.",
)
@click.option("--ablate", is_flag=True, help="Add arms that each leave out one skill.")
@options.library_options("Put the skills that the agent writes in this folder.")
@options.number_option("--trials", click.IntRange(1, 1000), 3, "Runs of each task in each arm.")
@click.option(
    "--agent",
    metavar="NAME",
    default="react",
    show_default=True,
    help="An agent in Inspect's registry, or FILE.py@NAME.",
)
@click.option("--grader", metavar="NAME", help="The model for a stream's rubrics, if not --model.")
@click.option("--model-url", metavar="URL", help="Where the model is, if not at its usual address.")
@click.option(
    "--model-option",
    "model_options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_options,
    help="A setting of the model or its provider, such as temperature=0; repeatable.",
)
@options.price_option(
    "Dollars for a million tokens. Cache reads and writes may follow; else they cost IN."
)
@click.option(
    "--max-cost",
    metavar="DOLLARS",
    type=options.ABOVE_ZERO,
    help="This run's budget; needs --price.",
)
@click.option("--max-tokens", metavar="N", type=click.IntRange(1), help="Its budget in tokens.")
@options.number_option("--max-turns", click.IntRange(1), 100, "The model's replies in one trial.")
@_timeout_option
@_sandbox_option
@options.number_option("--workers", click.IntRange(1, 256), 4, "Trials to run at once.")
@options.format_option
@options.searcher_options
@options.filter_options
@options.budget_option
def run_command(
    tasks: list[Path],
    arms: tuple[str, ...],
    ablate: bool,
    library: Path | None,
    nested: bool,
    trials: int,
    sandbox: "Kind | None",
    output_format: str,
    open_searcher: options.OpenSearcher,
    filters: "Filters",
    budget: int,
    **settings: Any,
) -> None:
    """Run an agent on TASKS with and without skills, and store each trial in the warehouse.

    TASKS is as for `eval check`. A trial that is already stored is not run again. The options from
    --release on are for the arm `corpus`, which selects skills as `search --select` does.
    """
    from skillmill.deliver.library.folder import Library
    from skillmill.trials.arms import read_names, selected
    from skillmill.trials.experiment import Experiment
    from skillmill.trials.samples import harbours
    from skillmill.trials.streams.steps import is_stream
    from skillmill.warehouse.writing import locate

    if settings["max_cost"] and math.isnan(settings["max_cost"]):
        raise UsageError("--max-cost must be a number of dollars")
    if settings["max_cost"] and not settings["price"]:
        raise UsageError("--max-cost needs the model's --price, such as 3,15; or use --max-tokens")
    streams = any(map(is_stream, tasks))
    names = read_names(arms or ["none,history,learn" if streams else "none,bundled"])
    if not settings["tools"] and any(task.parent == harbours.home() for task in tasks):
        settings["tools"] = "sample"
    layout = locate(click.get_current_context().params["warehouse"])
    experiment = Experiment(sandbox=_sandbox(sandbox), attempts=trials, **settings)

    # Beam and Inspect make a great many lasting objects, which the collector need not reread.
    gc.disable()
    from skillmill.trials.runner import run_trials

    gc.freeze()
    gc.enable()

    def from_corpus(found: "Sequence[Task]", scratch: Path) -> "Offers":
        with open_searcher() as (opened, searcher):
            return selected(
                opened,
                lambda task, leaks: searcher.select(task, budget, **filters | {"exclude": leaks}),
                found,
                scratch,
            )

    with progress.shown():
        pooled = Library(library) if library else None
        rows = run_trials(
            experiment,
            tasks,
            names,
            layout,
            from_corpus,
            ablate=ablate,
            nested=nested,
            library=pooled,
        )
    if all(row.pass_rate is None for row in rows):
        raise RunError("no trial was scored, for the reasons above")
    print_rows(rows[0]._fields, rows, output_format)
    view = (
        'by quarter: skillmill sql "FROM learning"'
        if streams
        else 'by domain: skillmill sql "FROM uplift"'
    )
    progress.note(f'{view}; for causes: "FROM failures"')
