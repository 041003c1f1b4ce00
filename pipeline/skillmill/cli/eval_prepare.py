"""`skillmill eval prepare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from skillmill.cli.llm_options import llm_options
from skillmill.cli.options import format_option
from skillmill.cli.output import print_rows
from skillmill.cli.search_options import budget_option, filter_options, searcher_options
from skillmill.core import progress
from skillmill.core.settings import LLM

if TYPE_CHECKING:
    from skillmill.search.catalog import Filters


@click.command("prepare")
@click.argument("tasks", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--to",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the skills, the reports and run.sh.",
)
@click.option(
    "--runner",
    type=click.Choice(["benchflow", "harbor"]),
    default="benchflow",
    show_default=True,
    help="Whose commands to write.",
)
@click.option("--agent", metavar="NAME", help="The runner's agent; else run.sh reads $AGENT.")
@click.option("--model", metavar="NAME", help="The agent's model; else run.sh reads $MODEL.")
@click.option(
    "--trials",
    metavar="N",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    help="Runs of each task in each condition.",
)
@click.option("--keep-leaks", is_flag=True, help="Let skills that give a task away be selected.")
@filter_options
@budget_option
@format_option
@searcher_options
@llm_options
def command(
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
    warehouse: str,
    release: str | None,
    embedding_model: str | None,
    reranker: str | None,
    llm: LLM | None,
) -> None:
    """Select skills for a folder of SkillsBench TASKS, and write the paired runs' commands."""
    from skillmill.search.searcher import Searcher
    from skillmill.trials.prepare import Prepared, Runner, prepare
    from skillmill.trials.tasks import read_tasks
    from skillmill.warehouse.reader import open_warehouse

    found = read_tasks(tasks)
    with open_warehouse(warehouse, release) as opened, progress.shown():
        searcher = Searcher(opened, embedding_model=embedding_model, reranker=reranker, llm=llm)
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
