"""`skillmill eval` and its subcommands."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from skillmill.cli import options, trials
from skillmill.cli.output import print_rows, print_text
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.settings import LLM
from skillmill.core.text import one_line
from skillmill.search.queries import read_queries
from skillmill.trials.outcomes import Condition
from skillmill.warehouse.reader import database_of

if TYPE_CHECKING:
    from skillmill.search.catalog import Filters

_PATH = click.Path(exists=True, path_type=Path)


@click.group("eval")
def eval_command() -> None:
    """Measure search, and whether the skills that it finds help an agent."""


eval_command.add_command(trials.check_command)
eval_command.add_command(trials.run_command)


@eval_command.command("retrieval")
@click.argument("queries", type=options.FILE)
@options.format_option
@options.searcher_options
def retrieval_command(
    queries: Path, output_format: str, open_searcher: options.OpenSearcher
) -> None:
    """Score search beside BM25, with 95% intervals.

    Each line of QUERIES is a JSON object with an `id`, a `text`, and `relevant`: the skills that
    the task needs, each by its id, path, folder or name.
    """
    labelled = read_queries(queries, labelled=True)

    from skillmill.search.metrics import Figure
    from skillmill.trials.retrieval import evaluate_retrieval

    with progress.shown(), open_searcher() as (opened, searcher):
        figures = evaluate_retrieval(database_of(opened), searcher, labelled)
    print_rows(Figure._fields, figures, output_format)


@eval_command.command("prepare")
@click.argument("tasks", type=options.FOLDER)
@options.to_option("A new folder for the skills, the reports and run.sh.")
@click.option(
    "--runner",
    type=click.Choice(["benchflow", "harbor"]),
    default="benchflow",
    show_default=True,
    help="Whose commands to write.",
)
@click.option("--agent", metavar="NAME", help="The runner's agent; else run.sh reads $AGENT.")
@click.option("--model", metavar="NAME", help="The agent's model; else run.sh reads $MODEL.")
@options.number_option(
    "--trials", click.IntRange(1, 1000), 3, "Runs of each task in each condition."
)
@click.option("--keep-leaks", is_flag=True, help="Let skills that give a task away be selected.")
@options.filter_options
@options.budget_option
@options.format_option
@options.searcher_options
@options.llm_options
def prepare_command(
    tasks: Path,
    to: Path,
    runner: Literal["benchflow", "harbor"],
    agent: str | None,
    model: str | None,
    trials: int,
    keep_leaks: bool,
    filters: "Filters",
    budget: int,
    output_format: str,
    open_searcher: options.OpenSearcher,
    llm: LLM | None,
) -> None:
    """Select skills for a folder of SkillsBench TASKS, and write the paired runs' commands."""
    from skillmill.trials.prepare import Prepared, Runner, prepare
    from skillmill.trials.tasks import read_tasks

    found = read_tasks(tasks)
    with progress.shown(), open_searcher(llm) as (opened, searcher):
        prepared = prepare(
            opened,
            found,
            lambda task, leaks: searcher.select(task, budget, **filters | {"exclude": leaks}),
            to,
            Runner(name=runner, agent=agent, model=model, trials=trials),
            keep_leaks=keep_leaks,
        )
    print_rows(Prepared._fields, prepared, output_format)
    if leaked := sum(bool(task.leaks) for task in prepared):
        fate = "kept" if keep_leaks else "left out"
        progress.note(
            f"skills that give {leaked} of the tasks away were {fate}: see {to / 'leaks.jsonl'}"
        )
    progress.note(f"next: run {to / 'run.sh'}, then `skillmill eval uplift {to / 'jobs'}`")


@eval_command.command("uplift")
@click.argument("files", metavar="FILE...", nargs=-1, type=_PATH)
@click.option(
    "--no-skills", multiple=True, type=_PATH, help="Results to take as run without skills."
)
@click.option("--with-skills", multiple=True, type=_PATH, help="Results to take as run with them.")
@options.format_option
@click.option("--warehouse", metavar="DIR", hidden=True, expose_value=False)
def uplift_command(
    files: tuple[Path, ...],
    no_skills: tuple[Path, ...],
    with_skills: tuple[Path, ...],
    output_format: str,
) -> None:
    """Compare pass rates with and without skills, for each agent and model.

    FILE is a result.json of Harbor or BenchFlow, a folder that holds them at any depth, or a CSV
    with the columns task, agent, model, condition and reward. Rates are in percent.
    """
    from skillmill.trials.importing import read_trials
    from skillmill.trials.uplift import Uplift, label, measure_uplift

    given: dict[Condition | None, tuple[Path, ...]] = {
        None: files,
        "no_skills": no_skills,
        "with_skills": with_skills,
    }
    inputs = [(path, condition) for condition, paths in given.items() for path in paths]
    if not inputs:
        raise UsageError("give the result files, their folder, or a CSV")
    results = measure_uplift(read_trials(inputs))
    if output_format != "table":
        print_rows(Uplift._fields, results, output_format)
        return

    columns = ["agent", "model", "no_skills", "with_skills", "delta", "95% interval"]
    columns += ["normalized_gain", "tasks", "worse", "trials", "failed"]
    rows = [
        (
            *(r.agent, r.model, r.no_skills, r.with_skills, r.delta),
            None if r.delta_low is None else f"{r.delta_low} to {r.delta_high}",
            *(r.normalized_gain, r.tasks, len(r.tasks_worse), r.trials),
            r.failed_no_skills + r.failed_with_skills,
        )
        for r in results
    ]
    print_rows(columns, rows, output_format)
    for result in results:
        if result.tasks_worse:
            who = label(result.agent, result.model)
            print_text("\n" + one_line(f"Made worse for {who}: {', '.join(result.tasks_worse)}"))
