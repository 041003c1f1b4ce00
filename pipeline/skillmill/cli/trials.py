"""`skillmill eval check` and `skillmill eval run`."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from skillmill.cli import chains, options
from skillmill.cli.experiments import experiment_of, model_options, require_extra
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.resources import data_path

if TYPE_CHECKING:
    from skillmill.search.catalog import Filters
    from skillmill.trials.arms import Offers
    from skillmill.trials.sandbox.choice import Kind
    from skillmill.trials.tasks import Task


def named_task_folders(given: Sequence[str]) -> list[Path]:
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
                "`sample:stream`. `eval run` also takes one file of questions or chains, or "
                "`sample:switching`"
            )
        for folder in task_folders(root):
            if found.setdefault(folder.name, folder) != folder:
                raise UsageError(f"{folder} and {found[folder.name]} share a name: rename one")
    return list(found.values())


_tasks_argument = click.argument("tasks", metavar="TASKS...", nargs=-1, required=True)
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

    require_extra()
    return choose(wanted)


@click.command("check")
@_tasks_argument
@_sandbox_option
@_timeout_option
@options.number_option("--workers", click.IntRange(1, 256), 2, "Sandboxes to run at once.")
@options.format_option
def check_command(
    tasks: tuple[str, ...],
    sandbox: "Kind | None",
    timeout: int | None,
    workers: int,
    output_format: str,
) -> None:
    """Check that each task's oracle passes, and that an agent which does nothing fails.

    TASKS is a task in SkillsBench's layout, a stream in ContinualSkillBench's, a folder of them, or
    `sample` for the bundled ones. It needs no model and no warehouse.
    """
    folders, kind = named_task_folders(tasks), _sandbox(sandbox)

    from skillmill.trials.checking import Checked, check_tasks

    with progress.shown():
        rows = check_tasks(folders, kind, workers, timeout)
    print_rows(Checked._fields, rows, output_format)
    ok = sum(row.status == "ok" for row in rows)
    progress.note(f"{ok} of {len(rows)} tasks are ok in {kind}")


@click.command("run")
@_tasks_argument
@model_options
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
@options.number_option(
    "--pairs",
    click.IntRange(1, 10_000),
    5,
    "For questions: draws of each switch, in each direction.",
)
@click.option(
    "--agent",
    metavar="NAME",
    default="react",
    show_default=True,
    help="An agent in Inspect's registry, or FILE.py@NAME.",
)
@click.option("--grader", metavar="NAME", help="The model for rubrics, if not --model.")
@options.number_option("--max-turns", click.IntRange(1), 100, "The model's replies in one trial.")
@_timeout_option
@_sandbox_option
@options.format_option
@options.searcher_options
@options.filter_options
@options.budget_option
def run_command(
    tasks: tuple[str, ...],
    arms: tuple[str, ...],
    ablate: bool,
    library: str | None,
    nested: bool,
    trials: int,
    pairs: int,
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

    To measure what switching between skills costs a model, give one file instead: of labelled
    questions, such as `sample:switching`, or of the chains that `eval chains` wrote.
    """
    from skillmill.deliver.library.folder import Library
    from skillmill.deliver.library.toolbox import SAMPLE
    from skillmill.trials.arms import WRITING, read_names, selected
    from skillmill.trials.samples import harbours
    from skillmill.trials.streams.steps import is_stream
    from skillmill.warehouse.writing import locate

    if len(tasks) == 1 and chains.names_questions(tasks[0]):
        chains.run_file(tasks[0], pairs, output_format, attempts=trials, **settings)
        return
    if click.get_current_context().get_parameter_source("pairs") is ParameterSource.COMMANDLINE:
        raise UsageError("--pairs is for a file of questions, given alone")
    folders = named_task_folders(tasks)
    streams = any(map(is_stream, folders))
    usual = "none,history,learn" if streams else "none,bundled"
    if any(task.parent == harbours.home() for task in folders):
        usual, settings["tools"] = "none,craft", settings["tools"] or SAMPLE
    names = read_names(arms or [usual])
    if library and names.keys().isdisjoint(WRITING):
        raise UsageError(
            f"--library collects what the arms {', '.join(WRITING)} write, and none is run. "
            "To give the agent a library, name it in --arms"
        )
    layout = locate(click.get_current_context().params["warehouse"])
    experiment = experiment_of(sandbox=_sandbox(sandbox), attempts=trials, **settings)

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
        pooled = Library(Path(library)) if library else None
        rows = run_trials(
            experiment,
            folders,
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
    view = "learning" if streams else "savings" if settings["tools"] else "uplift"
    progress.note(f'for more: skillmill sql "FROM {view}"; for causes: "FROM failures"')
