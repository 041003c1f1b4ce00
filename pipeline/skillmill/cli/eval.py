"""`skillmill eval` and its subcommands."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from skillmill.cli import chains, judges, options, results, trials
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.settings import LLM
from skillmill.search.queries import read_queries
from skillmill.warehouse.reader import database_of

if TYPE_CHECKING:
    from skillmill.search.catalog import Filters


@click.group("eval")
def eval_command() -> None:
    """Measure a judge, search, and whether skills help an agent."""


eval_command.add_command(judges.judge_command)
eval_command.add_command(trials.check_command)
eval_command.add_command(trials.run_command)
eval_command.add_command(chains.chains_command)
eval_command.add_command(results.import_command)
eval_command.add_command(results.uplift_command)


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
